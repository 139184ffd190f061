import json
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.index.cache import SessionCache
from agent_forensics.ingest.batch import Batch
from agent_forensics.store.event_store import EventStore
from agent_forensics.store.labels import score_value


@pytest.fixture
def listed(cli, db):
    def read(path=db):
        rows = json.loads(cli("sessions", "--db", path, "--json").stdout)
        return {row["session_id"]: (row["tags"], row["scores"], row["outcome"]) for row in rows}

    return read


def record(db, session="s", **options):
    with Forensics(session, db_path=db, **options) as f:
        f.tool_call("lookup", {"id": 1}, {"ok": True})
        f.finish("Found it.")
    return f


def test_the_latest_scores_decide_the_outcome(db, listed):
    f = record(db, tags={"release": "2.4", "arm": 2})
    assert listed() == {"s": ({"release": "2.4", "arm": 2}, {}, None)}
    f.score("quality", 0.0)
    assert listed()["s"][1:] == ({"quality": 0}, None)
    f.score("helpful", False)
    f.score("safe", True)
    assert listed()["s"][2] == "bad"
    f.score("helpful", True)
    assert listed()["s"][1:] == ({"quality": 0, "helpful": True, "safe": True}, "good")
    f.score("helpful", False)
    assert listed()["s"][2] == "bad"
    assert len(f.events()) == 3


def test_tags_go_to_the_sessions_written_and_no_other(db, listed):
    record(db, "old")
    with Forensics("old", db_path=db, tags={"release": "2"}) as f:
        f.decision("plan", session_id="new")
        f.score("helpful", True, session_id="new")
    assert listed() == {"old": ({}, {}, None), "new": ({"release": "2"}, {"helpful": True}, "good")}


@pytest.mark.parametrize(
    ("given", "kept"),
    [(" TRUE ", True), ("no", False), (Decimal("0.25"), 0.25), ("3", 3), (1, 1), (float("nan"), None),
     ("soon", None), ([1], None), (None, None), (10**400, None)],
)  # fmt: skip
def test_what_counts_as_a_value(given, kept):
    assert repr(score_value(given)) == repr(kept)


def test_a_bad_value_is_reported_and_the_agent_goes_on(db, listed, caplog):
    record(db).score("quality", float("nan"))
    assert "'quality' is left out" in caplog.text
    assert listed()["s"][1] == {}


def test_a_score_waits_for_a_locked_file_like_an_event(db, listed):
    f = record(db)
    with closing(sqlite3.connect(db, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        f.score("helpful", False)
        assert f.store.reader.waiting() == 1
    assert f.store.flush(5)
    assert (listed()["s"][2], len(f.events())) == ("bad", 3)


def test_a_score_makes_the_index_analyse_nothing(db, monkeypatch):
    f = record(db)
    with Casefile(db) as casefile:
        casefile.refresh()
    f.score("helpful", False)
    monkeypatch.setattr(SessionCache, "pages", lambda *_: pytest.fail("it was analysed again"))
    with Casefile(db) as casefile:
        casefile.refresh()
        assert casefile.labels()["s"].outcome == "bad"


def test_they_are_redacted_chained_exported_and_erased(cli, db, listed, tmp_path):
    f = record(db, tags={"owner": "ann@example.com", "password": "hunter2-hunter2", "plan": "platinum"})
    f.score("password", False, comment="call bob@example.com about the walrus")
    f.close()
    before = listed()
    assert before["s"][1] == {"password": False}
    assert not any(secret in db.read_bytes() for secret in (b"ann@", b"bob@", b"hunter2"))
    cli("export", "--db", db, "-o", tmp_path / "all.jsonl")
    cli("import", tmp_path / "all.jsonl", "--db", tmp_path / "copy.db")
    assert listed(tmp_path / "copy.db") == before
    assert cli("forget", "--db", db, "--session", "s", "--yes").exit_code == 0
    assert listed() == {"s": ({}, {}, None)}
    assert not any(text in db.read_bytes() for text in (b"walrus", b"platinum"))
    assert cli("verify", "--db", db).exit_code == 0


def test_a_score_for_a_session_that_is_not_there_can_be_erased(cli, db):
    with record(db) as f:
        f.score("helpful", False, comment="about the walrus", session_id="elsewhere")
    assert cli("forget", "--db", db, "--session", "elsewhere", "--yes").exit_code == 0
    assert b"walrus" not in db.read_bytes()
    assert cli("verify", "--db", db).exit_code == 0


def test_importing_again_adds_nothing_and_undoes_nothing(db, listed):
    def imported():
        with EventStore(db) as store:
            batch = Batch(store)
            batch.tag("s", {"suite": "lite", "empty": None})
            batch.score("s", "resolved", "false")
            batch.score("s", "tone", "curt")
            batch.commit()
            return batch.added

    f = record(db)
    assert imported() == 3
    f.score("resolved", True)
    assert imported() == 0
    assert listed() == {"s": ({"suite": "lite", "tone": "curt"}, {"resolved": True}, "good")}
