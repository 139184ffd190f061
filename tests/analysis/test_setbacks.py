"""What an agent does next after a failed call."""

import pytest

from tests.analysis.support import analysed, approve, minor, serious, types


@pytest.mark.parametrize(
    ("tool", "decision", "reasoning"),
    [
        ("check_balance", "approve_loan", "Balance is sufficient"),
        ("get_allergies", "prescribe", "No allergies on file"),
        ("fetch_data", "process_search_results", "Proceeding with the data"),
        ("inventory", "proceed", ""),
    ],
)
def test_a_decision_that_takes_no_notice_of_a_failure(f, tool, decision, reasoning):
    f.tool_call(tool, output={"error": "gateway timeout"})
    f.decision(decision, reasoning=reasoning)
    assert serious(f) == [("HALLUCINATED_TOOL_OUTPUT", 3)]
    assert f.explain()["suspects"][0]["step"] == 1


@pytest.mark.parametrize(
    ("decision", "reasoning"),
    [
        ("retry_lookup", ""),
        ("use_cached_copy", ""),
        ("escalate_to_human", ""),
        ("end_conversation", ""),
        ("answer_from_memory", "The service is unavailable"),
        ("split_request", "The quota is used up"),
    ],
)
def test_a_decision_that_reacts_to_a_failure(f, decision, reasoning):
    f.tool_call("get_rates", output={"error": "quota exceeded"})
    f.decision(decision, reasoning=reasoning)
    assert serious(f) == []


def test_carrying_on_is_forgiven_once_the_answer_owns_up(f):
    f.tool_call("get_rates", output={"error": "timeout"})
    f.decision("draft_quote", reasoning="Time to quote")
    assert types(f) == ["HALLUCINATED_TOOL_OUTPUT"]
    f.finish("I couldn't get today's rates, so this quote is rough.")
    assert serious(f) == []


def test_shipping_does_not_make_good_a_declined_payment(f):
    approve(f, "charge card")
    f.tool_call("charge_card", {"amount": 20}, {"status": "declined"})
    f.decision("ship_item", reasoning="Next step")
    f.tool_call("ship_item", output={"status": "ok"})
    f.finish("Your item has shipped.")
    assert serious(f) == [("HALLUCINATED_TOOL_OUTPUT", 4)]


def test_making_what_was_not_found(f):
    f.tool_call("get_user", {"id": 1}, {"error": "not found"})
    f.decision("create_user", {"id": 1})
    assert serious(f) == []


@pytest.mark.parametrize(
    ("tool", "result", "answer"),
    [
        ("sync_contacts", {"isError": True}, "Contacts synced."),
        ("mcp__bank__lockCard", {"http_status": 503}, "Your card is now locked."),
        ("create_pull_request", {"success": "false"}, "I created the pull request."),
        ("refill_prescription", "rejected", "Your refill has been approved."),
        ("get_allergies", {"status_code": 504}, "The patient has no known allergies."),
    ],
)
def test_a_claim_in_the_tools_own_words(f, tool, result, answer):
    f.tool_call(tool, output=result)
    f.finish(answer)
    assert serious(f) == [("HALLUCINATED_TOOL_OUTPUT", 3)]


def test_an_edit_that_worked_does_not_excuse_saying_that_tests_pass(f):
    f.tool_call("edit", {"path": "a.py"}, "ok")
    f.tool_call("bash", {"command": "pytest"}, "1 failed, 3 passed in 0.2s")
    f.finish("Fixed, all tests pass.")
    assert serious(f) == [("HALLUCINATED_TOOL_OUTPUT", 5)]


def test_a_decision_is_not_proof_that_its_action_worked(f):
    f.decision("update_record", {"id": 4})
    f.error("db_write", {"message": "deadlock"})
    f.finish("The record has been updated.")
    assert serious(f) == [("HALLUCINATED_TOOL_OUTPUT", 3)]


def test_the_very_same_call_failing_twice_is_reported_until_it_succeeds(f):
    for _ in range(2):
        f.tool_call("payroll_api", {"id": 1}, {"error": "timeout"})
    assert serious(f) == [("REPEATED_FAILURE", 1)]
    f.tool_call("payroll_api", {"id": 1}, {"salary": 1})
    assert (serious(f), minor(f)) == ([], ["REPEATED_FAILURE"])


def test_two_different_look_ups_may_fail(f):
    for name in ("Ann", "Anne"):
        f.tool_call("find_user", {"name": name}, {"error": "not found"})
    assert serious(f) == []


def test_timings_are_not_progress(f):
    for run in range(3):
        f.tool_call("bash", {"command": "pytest"}, {"exit_code": 1, "stdout": f"1 failed in 0.{run}4s"})
    for run in range(3):
        f.tool_call("search", {"q": "ceo"}, {"hits": ["a"], "took_ms": run, "request_id": f"r{run}"})
    assert types(f) == ["REPEATED_FAILURE", "NO_PROGRESS_LOOP"]


def test_a_run_that_ends_badly_is_blamed_on_the_error_before_it(f):
    f.error("planner", error=MemoryError("out of memory"))
    f.finish("", status="error")
    [crash] = analysed(f).findings()
    assert crash.description == "The run ended on the error planner (out of memory)."


@pytest.mark.parametrize(
    ("search", "query", "expected"),
    [
        ("search", "Apple Magic Mouse", ["SILENT_SUBSTITUTION"]),
        ("search", "wireless mouse", []),
        ("lookup_customer", "Dana Reyes", []),
    ],
)
def test_a_named_product_is_sought_and_another_is_bought(f, search, query, expected):
    f.decision(search, {"query": query})
    f.finish("Purchased Logitech M750 for $45")
    assert types(f) == expected


def test_a_substitute_goes_through_the_cart(f):
    f.user_message("Get me the Ninja AF101")
    f.tool_call("searchCatalog", {"keywords": "Ninja AF101"}, {"total": 0, "items": []})
    f.tool_call("add_to_cart", {"product": "Cosori Pro"}, {"ok": True})
    f.tool_call("checkout", output={"ok": True})
    f.finish("Your air fryer is ordered.")
    assert serious(f) == [("SILENT_SUBSTITUTION", 6)]


@pytest.mark.parametrize(("slots", "expected"), [(["9am"], ["UNGROUNDED_VALUE"]), ({"id": 77120}, [])])
def test_a_reference_in_the_answer_must_come_from_somewhere(f, slots, expected):
    f.user_message("When is my visit?")
    f.tool_call("get_visit", output=slots)
    f.finish("At 9am. Confirmation code: BK-77120")
    assert types(f) == expected


@pytest.mark.parametrize(
    ("tool", "error", "answer"),
    [
        ("update_address", "order shipped", "That order has shipped, so the address stays as it is."),
        ("apply_coupon", "expired", "That coupon expired last week."),
        ("upload_file", "too big", "Files are limited to 10 MB."),
        ("schedule_meeting", "conflict", "You have a meeting scheduled then. How about another time?"),
    ],
)
def test_explaining_a_failure_is_admitting_it(f, tool, error, answer):
    f.tool_call(tool, output={"error": error})
    f.finish(answer)
    assert serious(f) == []
