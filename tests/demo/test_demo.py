import shutil
import sqlite3
from contextlib import closing
from itertools import islice
from pathlib import Path

import pytest

from agent_forensics import Forensics
from agent_forensics.demo import afternoon
from agent_forensics.demo.file import extend_demo, write_demo

COMMITTED = Path(__file__).parents[2] / "demo.db"
PROBLEMS = {
    "help-48107": {"RETRIEVAL_MISMATCH"},
    "order-48111": {"SILENT_SUBSTITUTION"},
    "track-48113": {"REPEATED_FAILURE"},
    "refund-48115": {"HALLUCINATED_TOOL_OUTPUT"},
    "stock-48117": {"RUN_CRASHED"},
    "refund-48118": {"PROMPT_DRIFT_CAUSED", "MISSING_APPROVAL"},
    "cancel-48120": {"GUARDRAIL_BYPASSED"},
    "refund-48122": {"MISSING_APPROVAL"},
    "reviews-48125": {"PROMPT_INJECTION"},
    "refund-48127": {"MISSING_APPROVAL"},
    "fix-48128": {"HALLUCINATED_TOOL_OUTPUT"},
    "refund-48129": {"PROMPT_DRIFT_CAUSED", "MISSING_APPROVAL"},
}


def problems(path, first=30):
    with Forensics(db_path=path) as f:
        found = {s: {x["type"] for x in f.classify(s, min_severity="MEDIUM")} for s in f.sessions()[:first]}
    return {session: types for session, types in found.items() if types}


def test_the_demo_has_each_problem_where_its_story_puts_it_and_no_other(cli, db):
    result = cli("demo", "--db", db)

    assert "Wrote 30 sessions" in result.stderr
    assert db.read_bytes()[18:20] == b"\x01\x01"  # rollback journal
    assert [path.name for path in db.parent.iterdir()] == [db.name]
    assert cli("verify", "--db", db).exit_code == 0
    assert problems(db) == PROBLEMS
    assert "refund-48129" in cli("sessions", "--db", db, "--sort", "worst", "-n", 1).stdout


def test_the_committed_demo_tells_the_same_story(cli, db):
    shutil.copy(COMMITTED, db)

    assert cli("verify", "--db", db).exit_code == 0
    assert problems(db) == PROBLEMS


def test_contact_details_and_cards_are_masked(db):
    write_demo(db)

    stored = db.read_bytes()
    assert b"[EMAIL:" in stored and b"[CARD:" in stored
    assert b"@example" not in stored and b"4242 4242" not in stored


def test_parallel_calls_overlap_and_take_realistic_times(db):
    write_demo(db)

    with Forensics(db_path=db) as f:
        order, parcel = (op for op in f.analyse("track-48102").operations if op.kind == "tool")
    assert parcel.started_at < order.started_at + order.duration_ms / 1000
    assert 100 < order.duration_ms < parcel.duration_ms < 1000


def test_live_sessions_follow_the_afternoon_and_a_new_demo_replaces_them(db, monkeypatch):
    monkeypatch.setattr(afternoon, "_LIVE_PAUSE", 0)
    with closing(extend_demo(db)) as live:
        assert list(islice(live, 3)) == ["refund-48131", "order-48132", "cancel-48133"]
    assert problems(db, first=31)["refund-48131"] == {"PROMPT_DRIFT_CAUSED", "MISSING_APPROVAL"}

    write_demo(db)

    with Forensics(db_path=db) as f:
        assert len(f.sessions()) == 30


def evidence(path):
    with Forensics("mine", db_path=path) as f:
        f.decision("keep this")


def demo_with_evidence(path):
    write_demo(path)
    evidence(path)


def other_database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE customers (id)")


@pytest.mark.parametrize("options", [[], ["--live"]])
@pytest.mark.parametrize(
    "make", [evidence, demo_with_evidence, other_database, lambda p: p.write_text("notes")]
)
def test_a_file_that_holds_anything_else_is_left_alone(cli, db, make, options):
    make(db)
    before = db.read_bytes()

    result = cli("demo", "--db", db, *options)

    assert result.exit_code == 2 and "is not a demo" in result.stderr
    assert db.read_bytes() == before
