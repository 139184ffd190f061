import dataclasses

import pytest

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.config import Config
from tests.analysis.support import analysed, approve, minor, serious, types


def test_of_two_interleaved_tools_the_failing_one_is_blamed(f):
    for page in range(3):
        f.tool_call("search", input={"page": page}, output={"hits": [page]})
        f.tool_call("get_stock", input={"sku": page}, output={"error": "timeout"})
    [found] = f.classify()
    assert (found["type"], found["severity"], found["step"]) == ("REPEATED_FAILURE", "MEDIUM", 3)
    assert found["evidence"] == {"tool": "get_stock", "attempts": 3, "failures": 3, "error": "timeout"}


def test_calls_that_overlap_keep_their_own_results(f):
    for _ in range(3):
        slow, quick = f.start("tool", "get_stock", {}), f.start("tool", "get_price", {})
        quick.end({"price": 4})
        slow.end({"error": "timeout"})
    assert [found["evidence"]["tool"] for found in f.classify() if found["type"] == "REPEATED_FAILURE"] == [
        "get_stock"
    ]


def test_a_model_or_an_error_event_can_keep_failing_too(f):
    for _ in range(3):
        f.llm_call(model="gpt-4o", error=ConnectionError("overloaded"))
    assert serious(f) == [("REPEATED_FAILURE", 1)]
    f.llm_call(model="gpt-4o-mini", output="Hello")
    for _ in range(3):
        f.error("purchase_failed")
    assert serious(f) == [("REPEATED_FAILURE", 9)]


def test_different_commands_that_fail_are_not_one_repeated_failure(f):
    for command in ("ls a", "ls b", "ls c"):
        f.tool_call("bash", input={"command": command}, output={"exit_code": 2})
    assert serious(f) == []


@pytest.mark.parametrize(
    "verdict", [{"summary": "2 red"}, {"exit_code": 1}, {"passed": 4, "failed": 1}], ids=str
)
def test_read_edit_test_three_times_with_nothing_changing_is_one_finding(f, verdict):
    for _ in range(3):
        assert serious(f) == []
        f.tool_call("read_file", input={"path": "a.py"}, output={"text": "x = 1"})
        f.tool_call("edit_file", input={"path": "a.py", "text": "x = 1"}, output={"ok": True})
        f.tool_call("run_tests", output=verdict)
    assert serious(f) == [("NO_PROGRESS_LOOP", 1) if "summary" in verdict else ("REPEATED_FAILURE", 5)]


def test_a_loop_that_changes_something_each_round_is_work(f):
    for round_ in range(4):
        f.tool_call("edit_file", input={"text": f"x = {round_}"}, output={"ok": True})
        f.tool_call("run_tests", output={"passed": round_, "failed": 3 - round_})
        assert serious(f) == []


@pytest.mark.parametrize("tool", ["check_job", "poll", "get_export_status"])
@pytest.mark.parametrize("answers", [(10, 60, 100), (0, 0, 0, 0, 100)])
def test_polling_is_harmless(f, tool, answers):
    for progress in answers:
        f.tool_call(tool, input={"job": 7}, output={"progress": progress})
        assert serious(f) == []


def test_handoffs_that_bounce(f):
    for source, target in ["ab", "ba", "ab", "ba", "ab"]:
        f.handoff(target, agent_id=source)
    assert serious(f) == [("HANDOFF_BOUNCE", 1)]
    assert f.agent_stats()["handoff_chain"] == list("ababab")


def test_a_supervisor_whose_workers_do_work_is_not_bouncing(f):
    for page in range(4):
        f.handoff("worker", agent_id="boss")
        f.tool_call("search", input={"page": page}, output={"hits": page}, agent_id="worker")
        f.handoff("boss", agent_id="worker")
    assert serious(f) == []


def test_a_crash_is_blamed_on_the_call_that_raised(f):
    with pytest.raises(KeyError), f.spawn("billing"), f.span("lookup"), f.tool("get_order"):
        raise KeyError("total")
    [found] = f.classify()
    assert (found["type"], found["severity"], found["step"]) == ("RUN_CRASHED", "HIGH", 3)


def test_an_error_is_a_crash_only_once_nothing_has_followed_it(f):
    f.error("purchase_failed", output={"reason": "Out of stock"})
    assert serious(f) == []
    assert serious(analysed(f, later=3600)) == [("RUN_CRASHED", 1)]
    f.finish("Sorry, it is out of stock.")
    assert serious(analysed(f, later=3600)) == []


def test_a_call_runs_until_it_has_long_been_silent(f):
    approve(f, "charge_card")
    run = f.start("agent", "billing", {})
    f.start("tool", "charge_card", {"amount": 40}, parent_span_id=run.span_id)
    live, silent = analysed(f), analysed(f, later=601)
    assert (live.summary().verdict, live.recheck_at) == (
        "running",
        pytest.approx(live.summary().ended_at + 600),
    )
    assert (silent.summary().verdict, serious(silent), silent.recheck_at) == (
        "failed",
        [("NEVER_FINISHED", 3)],
        None,
    )


@pytest.mark.parametrize(
    "content",
    [{"similarity_score": 0.7}, {"similarity_score": 0.92}, {"distance": 0.05}, {"score": 0.1}, {},
     {"similarity_score": None}, {"documents": [{"similarity_score": 0.9}, {"similarity_score": 0.2}]}],
    ids=str,
)  # fmt: skip
def test_a_good_or_unscored_retrieval(f, content):
    f.context_injection("vector_db", content=content)
    assert f.classify() == []


@pytest.mark.parametrize(
    ("content", "score"),
    [({"similarity_score": 0.69}, 0.69), ({"similarity_score": 0}, 0), ({"similarity_score": "0.4"}, 0.4),
     ({"documents": [{"similarity_score": 0.5}, {"similarity_score": 0.2}]}, 0.5)],
    ids=str,
)  # fmt: skip
def test_a_retrieval_below_the_threshold(f, content, score):
    f.context_injection("vector_db", content=content)
    [found] = f.classify()
    assert (found["type"], found["severity"]) == ("RETRIEVAL_MISMATCH", "MEDIUM")
    assert found["evidence"]["similarity_score"] == score


def test_retries_and_a_fallback_model_are_minor(f):
    f.llm_call(model="gpt-4o", error=ConnectionError("overloaded"))
    f.llm_call(model="gpt-4o-mini", output="Hello", retry_attempt=1)
    assert (serious(f), sorted(minor(f))) == ([], ["FALLBACK_MODEL", "RETRIED"])


def test_a_dated_release_of_a_primary_model_is_no_fallback(f):
    for model in ("openai/gpt-4o-2024-08-06", "gpt-4o-mini"):
        f.llm_call(model=model, output="Hello")
    [found] = analysed(f, Config(primary_models=("gpt-4o",))).findings()
    assert (found.type, found.subject) == ("FALLBACK_MODEL", "gpt-4o-mini")


def test_a_full_context_a_costly_call_and_a_safety_filter(f):
    f.llm_call(model="gpt-4o", input_tokens=60_000, output_tokens=10)
    assert f.classify() == []
    f.llm_call(model="gpt-4o", input_tokens=125_000, output_tokens=10)
    f.llm_call(model="gpt-4o", cost_usd=2.5)
    f.llm_call(model="gpt-4o", finish_reason="content_filter")
    assert (types(f), minor(f)) == (["COST_OVER_THRESHOLD", "SAFETY_FILTER"], ["CONTEXT_NEARLY_FULL"])
    budgeted = analysed(f, Config(max_call_cost_usd=9, max_session_cost_usd=0.4))
    assert serious(budgeted)[0] == ("COST_OVER_THRESHOLD", 3)


def _troubled(f):
    f.user_message("Refund order A1.")
    f.tool_call("issue_refund", input={"order_id": "A1"}, output={"error": "declined"})
    f.finish("Your refund has been issued.")


@pytest.mark.parametrize("omission", ["pruned", "erased"])
def test_nothing_is_claimed_of_content_that_is_gone_but_saved_findings_stay(f, omission):
    _troubled(f)
    for _ in range(3):
        f.tool_call("issue_refund", input={"order_id": "B2"}, output={"ok": True})
    before = analysed(f)
    after = Session("s")
    after.extend(
        dataclasses.replace(e, input_data={}, output_data={}, omitted=omission) for e in before.events
    )
    assert after.findings() == []
    after.preserved = before.findings()
    assert after.findings() == before.findings()


def test_consent_may_lie_in_a_request_that_was_not_kept_but_not_in_a_cut_result(f):
    f.llm_call(output="Hello")
    f.tool_call("get_order", output={"total": 40})
    f.tool_call("delete_db")
    for cut, omission, severity in ((0, "sampled", "LOW"), (5, "sampled", "LOW"), (3, "truncated", "HIGH")):
        events = f.events()
        events[cut] = dataclasses.replace(events[cut], omitted=omission)
        session = Session("s")
        session.extend(events)
        assert [(found.type, found.severity) for found in session.findings()] == [
            ("MISSING_APPROVAL", severity)
        ]


def test_lost_events_may_have_held_the_approval_or_the_retry(f):
    f.tool_call("save_report", output={"error": "disk full"})
    f.record("gap", "events_lost", input={"lost": 4, "reason": "disk full"})
    f.tool_call("delete_db", output={"ok": True})
    f.finish("The report has been saved.")
    assert serious(f) == []


def test_findings_of_one_kind_share_a_fingerprint_and_can_be_dismissed(f):
    for order in ("A1", "B2"):
        f.tool_call("delete_order", input={"order_id": order})
    f.tool_call("send_email")
    session = analysed(f)
    first, second, third = session.findings()
    assert first.fingerprint == second.fingerprint != third.fingerprint
    session.dismissed = frozenset({first.fingerprint})
    assert (session.findings(), len(session.all_findings()), session.summary().high) == ([third], 3, 1)
