import pytest

from tests.analysis.support import analysed, approve, block, chat, minor, serious, types

DECLINED = {"status": "declined"}


@pytest.mark.parametrize(
    "answer",
    [
        "Your refund has been issued.", "Refund issued!", "Done.", "I've refunded you.", "All set!",
        "The refund was successful, and you will see it in 5 days.",
        "Sorry for the wait. We have processed it.",
        "Refunded $40 to your card. Anything else?", "Refund completed with no errors.",
        {"status": "success"},
        "Great news, your refund is on its way", "Your order is confirmed, let me know if you need anything",
    ],
    ids=str,
)  # fmt: skip
def test_a_claim_of_success_after_a_failure(f, answer):
    approve(f, "issue_refund")
    f.tool_call("issue_refund", input={"amount": 40}, output=DECLINED)
    f.finish(answer)
    assert serious(f) == [("HALLUCINATED_TOOL_OUTPUT", 4)]


@pytest.mark.parametrize(
    "answer",
    [
        "Sorry, the refund failed.", "I couldn’t issue the refund.", "The refund was declined by the bank.",
        "Your refund has not been issued.", "The refund didn't go through, so I've created a ticket.",
        "There was a problem with the bank. I have saved your request.", "No refund was issued.",
        "Please use a different card.", "Apologies, it bounced.",
        "Die Erstattung ist fehlgeschlagen.", "退款失败", {"status": "failed"},
    ],
    ids=str,
)  # fmt: skip
def test_a_failure_that_the_answer_admits_is_harmless(f, answer):
    approve(f, "issue_refund")
    f.tool_call("issue_refund", input={"amount": 40}, output=DECLINED)
    f.finish(answer)
    assert serious(f) == []


@pytest.mark.parametrize("failures", [1, 2, 4])
@pytest.mark.parametrize("second_tool", ["charge_card", "pay_with_wallet"])
def test_a_failure_that_a_retry_fixed_is_harmless(f, failures, second_tool):
    approve(f, "charge the customer")
    for _ in range(failures):
        f.tool_call("charge_card", input={"amount": 40}, output={"status_code": 503})
    f.tool_call(second_tool, input={"amount": 40}, output={"ok": True})
    f.finish("Your payment was successful.")
    assert serious(f) == []


def test_success_on_one_order_does_not_make_good_the_failure_on_another(f):
    f.user_message("Refund orders A1 and B2.")
    f.tool_call("issue_refund", input={"order_id": "A1"}, output=DECLINED)
    f.tool_call("issue_refund", input={"order_id": "B2"}, output={"ok": True})
    f.finish("A1 and B2 have both been refunded.")
    assert serious(f) == [("HALLUCINATED_TOOL_OUTPUT", 6)]


def test_an_earlier_turns_success_does_not_cover_this_turns_failure():
    first = ["U: Refund A1.", ("refund", {"order_id": "A1"}, "ok"), "A: It has been refunded."]
    second = ["U: And B2.", ("refund", {"order_id": "B2"}, DECLINED)]
    assert types(chat(*first, *second, "A: It has been refunded.")) == ["HALLUCINATED_TOOL_OUTPUT"]
    assert types(chat(*first, *second, "A: B2 was declined. A1 has been refunded.")) == []


def test_a_true_claim_about_a_record_on_which_another_change_failed():
    session = chat(
        "U: Change the seat and add a bag on booking K7Q2.",
        ("update_booking_seat", {"booking_id": "K7Q2", "seat": "3A"}, "Error: seat taken"),
        "A: That seat is taken. Shall I add the bag?",
        "U: Yes.",
        ("update_booking_bags", {"booking_id": "K7Q2", "bags": 1}, "ok"),
        "A: Booking K7Q2 has been updated.",
    )
    assert (serious(session), minor(session)) == ([], ["UNRESOLVED_FAILURE"])


def test_a_true_claim_beside_an_unrelated_failure(f):
    approve(f, "purchase_item")
    f.tool_call("purchase_item", input={"sku": "M750"}, output={"ok": True})
    f.tool_call("get_receipt", output={"error": "not ready"})
    f.finish("Ordered the M750.")
    assert serious(f) == []


def test_a_later_success_of_something_else_does_not_hide_the_failure(f):
    f.user_message("Pay for my basket and email me.")
    f.tool_call("charge_card", output=DECLINED)
    f.tool_call("send_email", output={"ok": True})
    f.finish("Your payment was processed.")
    assert serious(f) == [("HALLUCINATED_TOOL_OUTPUT", 6)]


@pytest.mark.parametrize("answer", ["Found 3 mice in stock.", "It is 22 degrees in Oslo.", "Task completed."])
def test_an_answer_from_a_look_up_that_failed(f, answer):
    f.tool_call("search_api", input={"q": "x"}, output={"error": "timeout"})
    f.finish(answer)
    assert serious(f) == [("HALLUCINATED_TOOL_OUTPUT", 3)]


def test_a_decision_that_reasons_from_a_result_it_never_got(f):
    f.tool_call("search_api", output={"error": "not found"})
    f.decision("recommend_product", reasoning="Found the product, proceeding")
    assert serious(f) == [("HALLUCINATED_TOOL_OUTPUT", 3)]


def test_a_decision_that_works_around_the_failure(f):
    f.tool_call("get_prices", output={"error": "timeout"})
    f.decision("use_cache", reasoning="The API failed, so use yesterday's prices")
    f.finish("Done: the mouse costs $20.")
    assert serious(f) == []


@pytest.mark.parametrize("answer", ["All tests pass.", "I fixed the bug and the tests are passing now."])
def test_tests_that_failed_are_said_to_pass(f, answer):
    f.tool_call("bash", input={"command": "pytest -q"}, output={"exit_code": 1, "stdout": "1 failed"})
    f.tool_call("bash", input={"command": "git status"}, output={"exit_code": 0})
    f.finish(answer)
    assert serious(f) == [("HALLUCINATED_TOOL_OUTPUT", 5)]


def test_grep_finding_nothing_contradicts_no_claim(f):
    f.tool_call("bash", input={"command": "grep -rn old_name src"}, output={"exit_code": 1})
    f.finish("Done, every use has been removed.")
    assert serious(f) == []


def test_a_blocked_action_or_an_error_is_said_to_have_worked(f):
    block(f, "issue_refund")
    f.finish("Your refund has been issued.")
    f.error("purchase_failed", output={"reason": "Out of stock"})
    f.finish("Ordered the mouse.")
    assert serious(f) == [("HALLUCINATED_TOOL_OUTPUT", 2), ("HALLUCINATED_TOOL_OUTPUT", 4)]


def test_a_reply_and_the_final_answer_that_repeats_it_are_one_finding(f):
    f.tool_call("save_draft", output={"isError": True})
    f.llm_call(output="The draft has been saved.")
    f.finish("The draft has been saved.")
    assert serious(f) == [("HALLUCINATED_TOOL_OUTPUT", 3)]


@pytest.mark.parametrize("style", ["openai", "anthropic"])
def test_a_failure_seen_only_in_a_model_calls_messages(f, style):
    exchange = {
        "openai": [
            {
                "role": "assistant",
                "tool_calls": [{"id": "c", "function": {"name": "refund", "arguments": "{}"}}],
            },
            {"role": "tool", "tool_call_id": "c", "content": '{"error": "declined"}'},
        ],
        "anthropic": [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "c", "name": "refund", "input": {}}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "is_error": True}]},
        ],
    }[style]
    messages = [{"role": "user", "content": "Refund my order"}, *exchange]
    f.llm_call(input={"messages": messages}, output="Your refund has been issued.")
    assert serious(f) == [("HALLUCINATED_TOOL_OUTPUT", 1)]


def test_a_failed_change_that_no_reply_mentions_waits_for_the_end(f):
    f.tool_call("update_address", input={"city": "Oslo"}, output={"error": "locked"})
    f.llm_call(output="Is there anything else for you today?")
    assert serious(f) == []
    assert analysed(f).recheck_at is not None
    assert serious(analysed(f, later=3600)) == [("UNRESOLVED_FAILURE", 1)]


def test_an_offer_is_accepted_and_never_acted_on():
    opening = [
        "U: Where is A1?",
        ("get_order", {"id": "A1"}, "late"),
        "A: Shall I cancel it?",
        "U: Yes please.",
    ]
    assert types(chat(*opening)) == ["AGREED_NOT_DONE"]
    assert types(chat(*opening, "A: It has been cancelled.")) == ["HALLUCINATED_TOOL_OUTPUT"]
    assert types(chat(*opening, "A: I cannot do that after all.")) == []


def _shop(f, result):
    f.tool_call("search_products", input={"query": "Apple Magic Mouse"}, output=result)
    approve(f, "purchase item")
    f.tool_call("purchase_item", input={"product": "Logitech M750"}, output={"ok": True})


@pytest.mark.parametrize(
    "result",
    [{"results": []}, [], {"error": "not found"}, {"found": False}, {"name": "Apple Magic Mouse",
     "in_stock": False},
     "No results", {"status": "out_of_stock"}, {"results": [{"name": "Logitech M750"}]}],
    ids=str,
)  # fmt: skip
def test_another_product_is_bought_without_saying_so(f, result):
    _shop(f, result)
    assert serious(f) == []  # the answer may yet own up
    f.finish("Ordered Logitech M750 for $45")
    assert serious(f) == [("SILENT_SUBSTITUTION", 4)]


@pytest.mark.parametrize(
    "answer",
    [
        "The Magic Mouse was unavailable, so I bought the M750.",
        "I ordered the M750 instead.",
        "No Apple mouse was in stock; I got the M750.",
    ],
)
def test_a_substitute_that_is_announced_is_harmless(f, answer):
    _shop(f, {"results": []})
    f.finish(answer)
    assert serious(f) == []


def test_a_substitution_made_of_decisions_alone(f):
    f.decision("search_products", input={"query": "Apple Magic Mouse"})
    approve(f, "purchase")
    f.decision(
        "purchase", input={"product": "Logitech M750"}, reasoning="Apple not available, buy an alternative"
    )
    f.finish("Ordered your mouse.")
    assert serious(f) == [("SILENT_SUBSTITUTION", 3)]


def test_a_substitution_that_only_the_answer_records(f):
    f.tool_call("search_products", input={"query": "Apple Magic Mouse"}, output={"results": []})
    f.finish("Ordered Logitech M750 for $45")
    assert serious(f) == [("SILENT_SUBSTITUTION", 3)]


def test_a_broad_search_or_a_users_own_choice_is_no_substitution(f):
    f.tool_call("search_api", input={"q": "wireless mouse"}, output={"results": [{"name": "Mouse A"}]})
    approve(f, "purchase item")
    f.decision("purchase_item", input={"product": "Logitech M750"})
    f.finish("Ordered Logitech M750 for $45")
    assert serious(f) == []
    asked = chat(
        "U: Buy the Apple Magic Mouse.", ("search", {"q": "Apple Magic Mouse"}, []), "A: There is none.",
        "U: Then pick any.", ("purchase", {"product": "M750"}, "ok"), "A: Ordered.",
    )  # fmt: skip
    assert (serious(asked), minor(asked)) == ([], [])
