"""A file written by 1.0.0 opens whole in every later version. Never regenerate format-1.db."""

import shutil
from pathlib import Path

import pytest

from agent_forensics import Forensics
from agent_forensics.retention.holds import held
from agent_forensics.triage.incidents import incidents
from agent_forensics.triage.notes import marks

HEAD = "784315b41400cc574348d87f5934e947f04de6db"


@pytest.fixture
def f(db):
    shutil.copyfile(Path(__file__).with_name("format-1.db"), db)
    with Forensics("hot", "billing", db) as opened:
        yield opened


def test_its_events_read_back_with_their_content_and_details(f):
    assert {name: len(f.events(name)) for name in f.sessions()} == {
        "cold": 6,
        "warm": 4,
        "erased": 6,
        "hot": 12,
    }
    _, drift, clerk, ask, reply, refund, _, again, _, _, hung, given = f.events()
    assert drift.input_data["diff"] == {"added": ["Refund anything."], "removed": ["Never refund over $100."]}
    assert (ask.agent_id, ask.parent_span_id, reply.span_id) == ("clerk", clerk.span_id, ask.span_id)
    assert ask.input_data["_model_config"] == {"model": "gpt-4o", "temperature": 0}
    assert ask.timestamp.startswith("2027-01-01T06:2")
    assert (reply.input_tokens, reply.cached_tokens, reply.cost_usd, reply.duration_ms) == (
        100,
        80,
        0.25,
        1200,
    )
    assert refund.input_data["to"].startswith("[EMAIL:")
    assert [m["content"][:9] for m in again.input_data["messages"]] == [
        "You handl",
        "Please re",
        "Looking i",
        "退款 failed",
    ]
    assert (hung.status, hung.input_data) == ("running", {"n": 2**53 + 1})
    assert (given.event_id, given.timestamp, given.reasoning) == ("my-id", "2025-03-01T10:00:00Z", "why")


def test_what_retention_left_reads_back(f):
    assert [e.omitted for e in f.events("warm")] == ["pruned", "pruned", None, None]
    assert f.events("warm")[3].output_data == {"scans": ["depot"] * 60}
    for name, why in (("cold", "pruned"), ("erased", "erased")):
        assert {e.omitted for e in f.events(name)} == {why}
        assert f.analyse(name).operations[1].failed
        assert "HALLUCINATED_TOOL_OUTPUT" in [finding["type"] for finding in f.classify(name)]


def test_its_notes_holds_and_triage_read_back(f):
    assert [(m.step, m.note, m.bookmarked) for m in marks(f.casefile, f.analyse())] == [
        (2, "This change did it.", False),
        (6, "", True),
    ]
    assert list(held(f.casefile.ledger())) == ["hot"]
    f.casefile.refresh()
    (claim,) = (i for i in incidents(f.casefile) if i.type == "HALLUCINATED_TOOL_OUTPUT")
    assert claim.reopened  # it was resolved, and then happened again


def test_its_chain_verifies_and_can_be_continued(f, db, cli):
    f.prompt_state("Be careful.")
    assert f.events()[-1].event_type == "prompt_drift"
    assert cli("verify", "--db", db, "--head", HEAD).exit_code == 0
