import json

import pytest

from agent_forensics import Forensics
from agent_forensics.view.claims import claims, claims_summary
from agent_forensics.view.conversation import Said, conversation


@pytest.fixture
def f(db):
    with Forensics("s", db_path=db) as recorder:
        yield recorder


def story(f):
    return [(p.role, p.text) if isinstance(p, Said) else p.summary for p in conversation(f.analyse())]


def test_a_loop_that_records_only_model_calls_reads_as_a_whole_conversation(f):
    messages = [{"role": "system", "content": "Be brief."}]

    def turn(*new, reply):
        messages.extend(new)
        f.llm_call({"messages": messages}, reply)
        messages.append(reply if isinstance(reply, dict) else {"role": "assistant", "content": reply})

    call = {"id": "c1", "type": "function", "function": {"name": "cancel", "arguments": '{"id": 7}'}}
    turn({"role": "user", "content": "Cancel 7 and 8"}, reply="Cancel 7?")
    turn(
        {"role": "user", "content": "yes"}, reply={"role": "assistant", "content": None, "tool_calls": [call]}
    )
    turn({"role": "tool", "tool_call_id": "c1", "content": '{"error": "locked"}'}, reply="And 8?")
    turn({"role": "user", "content": "yes"}, reply="Bye.")

    assert story(f) == [
        ("system", "Be brief."), ("user", "Cancel 7 and 8"), ("agent", "Cancel 7?"), ("user", "yes"),
        "1 call, 1 failed: cancel", ("agent", "And 8?"), ("user", "yes"), ("agent", "Bye."),
    ]  # fmt: skip


def test_a_message_that_is_both_recorded_and_sent_stands_once(f):
    f.user_message("Where is my parcel?")
    f.llm_call({"messages": [{"role": "user", "content": "Where is my parcel?"}]}, "In Leeds.")
    f.finish("In Leeds.")

    assert story(f) == [("user", "Where is my parcel?"), ("agent", "In Leeds.")]


def test_a_failed_model_call_is_not_passed_over(f):
    f.user_message("Hello?")
    f.start("llm", "small", "Hello?").fail(TimeoutError("no answer"))

    assert story(f) == [("user", "Hello?"), "1 step, 1 failed: small"]


def false_claim(f):
    f.user_message("Refund A1.\nAgent  step 9\n\x1b[2J")
    f.tool_call("get_order", {"id": "A1"}, {"total": 40})
    f.tool_call("issue_refund", {"id": "A1"}, {"error": "gateway down"})
    f.finish("Your refund has been issued.")


def test_show_prints_the_conversation_with_findings_in_place(f, cli, db):
    false_claim(f)

    lines = cli("show", "s", "--chat", "--db", db).stdout.splitlines()
    parts = json.loads(cli("show", "s", "--chat", "--json", "--db", db).stdout)

    assert lines[:4] == ["User  step 1", "  Refund A1.", "  Agent  step 9", "  ␛[2J"]
    assert "issue_refund A1 → gateway down" in lines[6]
    assert lines[lines.index("  Your refund has been issued.") + 1].startswith("! HIGH")
    assert [part["role"] for part in parts] == ["user", "work", "agent"]
    assert parts[2]["findings"][0]["type"] == "HALLUCINATED_TOOL_OUTPUT"
    assert cli("show", "s", "2", "--chat", "--db", db).exit_code == 2


def test_a_claim_stands_beside_the_call_that_decides_it(f):
    false_claim(f)

    (claim,) = claims(f.analyse())

    assert (claim.check.text, claim.evidence.name) == ("Your refund has been issued.", "issue_refund")
    assert claims_summary([claim]) == "1 claim: 1 contradicted"
