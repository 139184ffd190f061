import gzip
import sqlite3
import time
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.demo.file import write_demo
from agent_forensics.retention import archive
from agent_forensics.retention.policy import Policy
from agent_forensics.retention.prune import plan_prune, prune
from agent_forensics.retention.scrub import UnfinishedError
from agent_forensics.store.event_store import EventStore
from agent_forensics.triage.notes import add_note
from tests.retention.support import (
    PROMPT,
    as_json,
    conversation,
    false_claim,
    intact,
    omissions,
    places_holding,
    record,
    resolve_all,
    session_of,
)  # fmt: skip

WHOLE = {("llm", None), ("tool", None)}
WARM = {("llm", "pruned"), ("tool", None)}
COLD = {("llm", "pruned"), ("tool", "pruned")}


def quietly(*_):
    pass


def test_each_tier_keeps_what_it_should(db, cli):
    lucky = next(name for n in range(99) if Policy().keeps_llm_content(name := f"lucky{n}"))
    for name, age in (("hot", 6.9), ("tepid", 7.1), (lucky, 89), ("cold", 90.1)):
        record(db, name, age)
    before = {name: session_of(db, name).events for name in ("hot", lucky)}
    totals = as_json(cli("sessions", "--db", db, "--json"))

    result = cli("prune", "--db", db, "--yes")

    assert "model content goes from 4 events in 1 session" in result.output
    assert "all content goes from 8 events in 1 session" in result.output
    assert (omissions(db, "tepid"), omissions(db, "cold")) == (WARM, COLD)
    assert {name: session_of(db, name).events for name in before} == before
    for gone in ("asked-tepid", "said-tepid", "asked-cold", "said-cold", "found-cold"):
        assert places_holding(db, gone) == []
    assert "compressed" in places_holding(db, "found-tepid")
    assert "compressed" in places_holding(db, f"asked-{lucky}")
    assert places_holding(db, "asked-hot") == places_holding(db, PROMPT) == [db.name]
    emptied = {"tepid", "cold"}  # a title is content, and goes with it
    kept = [row | {"title": ""} if row["session_id"] in emptied else row for row in totals]
    assert as_json(cli("sessions", "--db", db, "--json")) == kept
    assert intact(db)
    assert "Nothing to prune" in cli("prune", "--db", db).output


def test_nothing_goes_unasked(db, cli):
    record(db, "cold", 100)
    before = db.read_bytes()
    assert as_json(cli("prune", "--db", db, "--dry-run", "--json"))["sessions"] == [
        {"session_id": "cold", "warm_events": 0, "cold_events": 8}
    ]
    refused = cli("prune", "--db", db, input="y\n")
    assert refused.exit_code == 2
    assert "--yes" in refused.output
    assert db.read_bytes() == before


def test_twenty_megabytes_shrink(db, cli):
    record(
        db,
        "big",
        100,
        lambda f: [f.tool_call("read", input={"n": n}, output="x " * 500_000) for n in range(20)],
    )
    resolve_all(db)
    result = as_json(cli("prune", "--db", db, "--yes", "--json"))
    assert result["bytes_before"] > 20_000_000
    assert db.stat().st_size < 100_000


def test_a_long_lived_session_loses_only_its_old_part(db, cli):
    for name, age in (("old", 100), ("middle", 30), ("new", 1)):
        record(db, "forever", age, lambda f, name=name: conversation(f, name, turns=1))
    cli("prune", "--db", db, "--yes", "--llm-share", 0)
    assert [op.omitted for op in session_of(db, "forever").operations] == ["pruned"] * 3 + [None] * 3
    assert intact(db)
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("UPDATE events SET body = NULL WHERE seq = 12")
    assert "was removed" in cli("verify", "--db", db).output  # the erasure excuses nothing newer


def test_events_without_times_age_from_when_they_were_stored(db):
    record(db, "imported", None)
    record(db, "clock-ran-ahead", -400)
    record(db, "other-spelling", 0, timestamp="2020-03-01T10:00:00Z")
    with Casefile(db) as casefile:
        assert list(plan_prune(casefile, Policy(), quietly).losses) == ["other-spelling"]
        assert len(plan_prune(casefile, Policy(), quietly, now=time.time() + 91 * 86400).losses) == 3


def test_an_open_incident_a_note_or_a_hold_keeps_content(db, cli):
    record(db, "failed", 100, false_claim)
    record(db, "noted", 100)
    record(db, "held", 100)
    with Casefile(db) as casefile:
        add_note(casefile, casefile.session("noted"), 1, "look at this")
    cli("hold", "held", "--reason", "dispute", "--db", db)
    assert "dispute" in cli("hold", "--db", db).output

    result = as_json(cli("prune", "--db", db, "--yes", "--json"))

    assert result["kept"] == {"failed": "an open incident", "noted": "a note", "held": "a hold"}
    assert omissions(db, "noted") == omissions(db, "held") == WHOLE
    cli("hold", "held", "--release", "--db", db)
    cli("prune", "--db", db, "--yes")
    assert omissions(db, "held") == COLD


@pytest.mark.parametrize("meanwhile", [("hold", "cold"), ("forget", "--yes", "--session", "other")])
def test_a_change_made_while_the_question_is_on_screen_stops_it(db, cli, meanwhile):
    record(db, "cold", 100)
    record(db, "other", 0)
    with Casefile(db) as casefile:
        plan = plan_prune(casefile, Policy(), quietly)
        cli(*meanwhile, "--db", db)
        with pytest.raises(UnfinishedError, match="meanwhile"):
            prune(casefile, plan, quietly)
    assert omissions(db, "cold") == WHOLE


def test_findings_and_failures_survive_without_their_text(db, cli):
    record(db, "failed", 100, false_claim)
    before = session_of(db, "failed")
    assert "Wilhelmina" in repr(before.findings())
    resolve_all(db)

    cli("prune", "--db", db, "--yes")

    after = session_of(db, "failed")
    facts = [[(f.fingerprint, f.severity, f.steps) for f in s.findings()] for s in (before, after)]
    assert facts[0] == facts[1]
    assert (after.summary().verdict, after.summary().failed_tool_calls) == ("failed", 1)
    assert "the details were pruned" in after.summary().headline
    assert places_holding(db, "Wilhelmina") == places_holding(db, "gateway-said-no") == []


def test_what_waits_to_be_shipped_stays(db, cli):
    record(db, "sent", 100)
    record(db, "waiting", 100)
    with EventStore(db) as store, store.edit() as connection:
        connection.execute("INSERT INTO cursors VALUES ('opensearch://logs:9200/agents', 8)")
    result = cli("prune", "--db", db, "--yes")
    assert "Kept until shipped to opensearch://logs:9200/agents: 8 events" in result.output
    assert (omissions(db, "sent"), omissions(db, "waiting")) == (COLD, WHOLE)


def test_an_archive_has_the_metadata_and_imports(db, cli, tmp_path):
    record(db, "failed", 100, false_claim)
    record(db, "cold", 100)
    resolve_all(db)
    cli("prune", "--db", db, "--yes", "--warm-days", 365)  # so model calls are empty before they are cold
    folder, restored = tmp_path / "archive", tmp_path / "restored.db"

    cli("prune", "--db", db, "--yes", "--archive", folder)

    (file,) = folder.iterdir()
    assert not any(text in gzip.decompress(file.read_bytes()) for text in (b"Wilhelmina", b"found-cold"))
    assert cli("import", file, "--db", restored).exit_code == 0
    assert as_json(cli("sessions", "--db", restored, "--json")) == as_json(
        cli("sessions", "--db", db, "--json")
    )
    assert omissions(restored, "cold") == COLD
    assert "Nothing to prune" in cli("prune", "--db", db, "--yes", "--archive", folder).output


def test_nothing_goes_unless_the_archive_reads_back(db, cli, tmp_path, monkeypatch):
    record(db, "cold", 100)
    (blocked := tmp_path / "a-file").write_text("")
    assert "nothing was pruned" in cli("prune", "--db", db, "--yes", "--archive", blocked).output
    monkeypatch.setattr(archive._Folder, "read", lambda *_: blocked.open("rb"))
    result = cli("prune", "--db", db, "--yes", "--archive", tmp_path / "faulty")
    assert (result.exit_code, "did not read back" in result.output) == (2, True)
    assert omissions(db, "cold") == WHOLE


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--hot-days", 100), "before the hot tier"),
        (("--warm-days", "nan"), "an age is between"),
        (("--llm-share", 10), "between 0 and 1"),
        (("--archive", "ftp://host/x"), "a folder or to s3://"),
        (("--archive", ""), "a folder or to s3://"),
    ],
)
def test_bad_settings_are_named(db, cli, arguments, cause):
    record(db, "cold", 100)
    result = cli("prune", "--db", db, "--yes", *arguments)
    assert (result.exit_code, cause in result.output) == (2, True)


def test_a_tenth_of_sessions_keep_their_model_content():
    assert 900 < sum(Policy().keeps_llm_content(f"run-{n}") for n in range(10_000)) < 1100


@given(st.text(), st.floats(0, 1), st.floats(0, 1))
def test_raising_the_share_only_adds_sessions(name, a, b):
    low, high = (Policy(llm_share=share).keeps_llm_content(name) for share in sorted((a, b)))
    assert high or not low


def test_no_finding_of_the_demo_is_lost_or_gained_in_any_tier(db, cli):
    def findings():
        with Casefile(db) as casefile:
            sessions = map(casefile.session, casefile.reader.session_ids())
            return [(s.id, f.fingerprint, f.severity, f.step) for s in sessions for f in s.findings()]

    write_demo(db)
    before = findings()
    resolve_all(db)
    for tier in (("--warm-days", 20_000, "--llm-share", 0), ("--warm-days", 0)):
        assert as_json(cli("prune", "--db", db, "--yes", "--json", "--hot-days", 0, *tier))["kept"] == {}
        assert sorted(findings()) == sorted(before) != []


def test_a_hold_finds_a_session_that_was_recorded_unredacted(db, cli):
    with Forensics(session="ann@example.com", db_path=db, redact=False) as f:
        conversation(f, "ann")
    cli("hold", "ann@example.com", "--db", db)
    cli("prune", "--db", db, "--yes", "--hot-days", 0, "--warm-days", 0)
    assert omissions(db, "ann@example.com") == WHOLE
