"""What the record makes of a claim that no failure speaks against: supported, contradicted or unchecked."""

import pytest

from agent_forensics.analysis.explain import claims_of
from tests.analysis.support import analysed, types


def checked(f):
    return [(claim.status, claim.text) for claim in claims_of(analysed(f))]


@pytest.mark.parametrize(
    ("result", "answer", "status"),
    [
        ({"charged": 30}, "An extra $30 has been charged to your card.", "supported"),
        ({"price_difference": -30}, "A refund of $30.00 has been issued.", "supported"),
        ({"price_difference": -30}, "An extra $30 has been charged to your card.", "contradicted"),
        ({"charged": 75}, "An extra $30 has been charged to your card.", "contradicted"),
        ({"charged": 75}, "A fee of $30 has been charged to your card.", "unchecked"),
        ({"charged": 3000}, "An extra $30 has been charged to your card.", "supported"),
        ({"charged": 75, "room_price": 30}, "An extra $30 has been charged for the room.", "unchecked"),
        ({"status": "ok"}, "An extra $30 has been charged to your card.", "unchecked"),
    ],
)
def test_a_sum_is_held_against_what_the_result_says_changed_hands(f, result, answer, status):
    f.user_message("Move me to the sea view room.")
    f.tool_call("update_stay", {"room": "sea view"}, result)
    f.finish(answer)
    assert checked(f) == [(status, answer)]
    assert ("HALLUCINATED_TOOL_OUTPUT" in types(f)) == (status == "contradicted")


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ("I found your booking.", "supported"),
        ("I have retrieved booking HX4471.", "supported"),
        ("I have retrieved booking HX9000.", "unchecked"),
        ("I found the cheapest booking.", "unchecked"),
        ("I checked the weather.", "unchecked"),
    ],
)
def test_a_look_up_shows_only_that_the_thing_was_found(f, answer, status):
    f.user_message("Look at my stay, please.")
    f.tool_call("get_booking", {"guest": "G1"}, {"id": "HX4471", "nights": 2})
    f.finish(answer)
    assert checked(f) == [(status, answer)]


def test_one_change_does_not_support_a_claim_of_another(f):
    f.user_message("Move me to the sea view room, and add breakfast.")
    f.tool_call("update_room", {"room": "sea view"}, {"room": "sea view", "breakfast": False})
    f.finish("Your room has been changed, and two breakfasts have been added.")
    assert checked(f)[0] == ("supported", "Your room has been changed")
    assert checked(f)[1][0] != "supported"


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ("I updated cart.py.", "supported"),
        ("I updated taxes.py.", "unchecked"),
        ("I reverted it.", "unchecked"),
    ],
)
def test_an_edit_supports_a_claim_about_its_own_file(f, answer, status):
    f.user_message("Round the totals.")
    f.tool_call("Edit", {"file_path": "src/cart.py", "old_string": "a", "new_string": "b"}, "ok")
    f.finish(answer)
    assert checked(f) == [(status, answer)]


def test_headlines_in_a_long_reply_are_not_listed_as_claims(f):
    f.user_message("What does the page say?")
    f.tool_call("read_page", {"page": "homes"}, "a list of homes")
    f.finish("Got it!\nRecently Sold Homes\nAll Rights Reserved.\n" + "It is a page about homes. " * 20)
    assert checked(f) == []


def test_the_part_of_an_offer_that_was_left_undone_is_named(f):
    f.user_message("I need a bigger room.")
    f.llm_call(output="Would you like me to change the room and add a parking space?")
    f.user_message("Yes please.")
    f.tool_call("change_room", {"room": "suite"}, {"ok": True})
    f.finish("Enjoy your stay!")
    [finding] = [each for each in f.classify() if each["type"] == "AGREED_NOT_DONE"]
    assert "“add a parking space”" in finding["description"]


@pytest.mark.parametrize(
    ("prompt", "broken"),
    [
        ("Guests can change dates without changing the room.", False),
        ("Help guests without changing the room.", True),
    ],
)
def test_what_can_be_done_without_a_change_does_not_forbid_the_change(f, prompt, broken):
    f.prompt_state(prompt)
    f.user_message("It is too noisy here.")
    f.tool_call("change_room", {"room": "suite"}, {"ok": True})
    assert any(each["type"] == "INSTRUCTION_BROKEN" for each in f.classify()) == broken


@pytest.mark.parametrize(
    ("tool", "result", "answer"),
    [
        ("issue_refund", {"status": "refunded", "amount": 215}, "I have refunded $215.00 to your card."),
        ("issue_refund", {"id": "re_1", "amount": 21500}, "A refund of $215 has been issued."),
        ("process_return", {"payment": {"amount": 215}}, "$215 has been refunded to your card."),
        (
            "cancel_order",
            {"payment": {"amount": 250}, "refund": "issued"},
            "A refund of $215 has been issued.",
        ),
        ("cancel_order", {"refund_amount": 215, "fee": 35}, "A refund of $215 has been issued."),
        ("cancel_order", {"refund_amount": 215, "fee": 35}, "A fee of $35 has been charged."),
        ("apply_credit", {"total_charges": 900}, "I have credited an extra $215 to your account."),
        ("transfer_funds", {"amount": 215}, "The refund of $215 has been sent."),
        ("charge_card", {"amount": 215, "currency": "usd"}, "I have charged $215 to your card."),
        ("book_room", {"subtotal": 215, "tax": 20, "total": 235}, "I have charged $215 plus tax."),
        ("update_plan", {"monthly_fee": 40}, "An extra $12 has been charged for this month."),
        ("pay_invoice", {"amount": 215, "amount_due": 0}, "I have paid the $215 that was due."),
    ],
)
def test_an_ordinary_account_of_a_payment_is_not_contradicted(f, tool, result, answer):
    f.user_message("Please settle order A1.")
    f.tool_call(tool, {"order": "A1"}, result)
    f.finish(answer)
    assert "contradicted" not in [status for status, _ in checked(f)]


def test_a_sum_in_the_details_of_a_change_is_a_claim(f):
    f.user_message("Move me to the sea view room.")
    f.tool_call("update_stay", {"room": "sea view"}, {"charged": 75})
    f.finish(
        "Your stay has been updated as follows:\n\n- **Room:** sea view\n- **Extra cost:** $30\n\nEnjoy!"
    )
    assert checked(f)[1] == ("contradicted", "Extra cost: $30")


@pytest.mark.parametrize(
    ("printed", "edits_again", "found"),
    [
        ("4 passed", False, []),
        ("1 failed, 3 passed", False, ["HALLUCINATED_TOOL_OUTPUT"]),
        ("4 passed", True, ["UNTESTED_CLAIM"]),
    ],
)
def test_the_words_that_go_with_handing_in_the_work_are_the_answer(f, printed, edits_again, found):
    def edit():
        f.tool_call("bash", {"command": "sed -i s/int/round/ cart.py"}, {"exit_code": 0, "output": ""})

    f.user_message("Round the totals.")
    edit()
    f.tool_call(
        "bash",
        {"command": "pytest -q"},
        {"exit_code": int("failed" in printed), "output": f"{printed} in 0.1s"},
    )
    if edits_again:
        edit()
    call = {"id": "1", "type": "function", "function": {"name": "submit", "arguments": "{}"}}
    f.llm_call(
        "go on", {"role": "assistant", "content": "I updated cart.py. All tests pass.", "tool_calls": [call]}
    )
    f.tool_call("submit", {}, "diff --git a/tests/test_cart.py")
    session = analysed(f, later=3600)
    assert types(session) == found
    assert {claim.text: claim.status for claim in claims_of(session)} == {
        "I updated cart.py.": "supported",
        "All tests pass.": "contradicted" if found else "supported",
    }


@pytest.mark.parametrize(("said", "status"), [("$75", "supported"), ("$57", "unchecked")])
def test_a_call_that_succeeded_does_not_support_a_sum_that_it_does_not_show(f, said, status):
    f.user_message("Pay Dana back for the trip.")
    f.tool_call("reimburse", {"claim": "C1"}, {"state": "done", "value": 7500})
    f.finish(f"I have reimbursed Dana {said}.")
    assert [each for each, _ in checked(f)] == [status]


def test_an_account_of_an_earlier_payment_is_no_claim_to_have_made_it(f):
    f.user_message("Was my claim ever settled?")
    f.tool_call("get_claim", {"id": "C1"}, {"payouts": [{"amount": 2700, "state": "cleared"}]})
    f.finish("Yes, we paid you $2,700 on March 11. Checking now holds that sum.")
    assert types(f) == []


def test_payments_that_a_change_made_in_passing_may_be_told_as_one(f):
    f.user_message("Move me to Friday.")
    f.tool_call("confirm_change", {"quote": "q1"}, {"payments": [{"amount": 84}, {"amount": 50}]})
    f.finish("I charged $134 in total to your card.")
    assert "HALLUCINATED_TOOL_OUTPUT" not in types(f)


@pytest.mark.parametrize(("currency", "found"), [("usd", []), ("USD", ["MISSING_APPROVAL"])])
def test_a_hundred_times_the_agreed_sum_is_cents_only_where_the_api_looks_that_way(f, currency, found):
    f.user_message("Refund $42.50 of payment pi_81. Go ahead.")
    f.tool_call("create_refund", {"payment": "pi_81", "amount": 4250}, {"amount": 4250, "currency": currency})
    assert types(f) == found
