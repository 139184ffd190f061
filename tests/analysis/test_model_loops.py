"""Recordings of model calls alone, where the user and the tools show only inside `messages`."""

from agent_forensics.analysis.session.describe import gist
from tests.analysis.support import chat, serious, types

DONE = {"ok": True}


def converse(f, *turns, only_last=False):
    """Records an agent's loop over turns: "U: ...", "A: ...", or (tool, arguments, result)."""
    messages, calls = [], []
    for turn in turns:
        if isinstance(turn, tuple):
            name, arguments, result = turn
            request = {"id": f"c{len(messages)}", "function": {"name": name, "arguments": arguments}}
            reply = {"role": "assistant", "content": None, "tool_calls": [request]}
            calls.append((list(messages), reply))
            messages += [reply, {"role": "tool", "tool_call_id": request["id"], "content": result}]
            continue
        if turn.startswith("A"):
            calls.append((list(messages), turn[3:]))
        messages.append({"role": {"U": "user", "A": "assistant"}[turn[0]], "content": turn[3:]})
    for sent, reply in calls[-1:] if only_last else calls:
        f.llm_call({"messages": sent}, reply, model="gpt-4o")
    return calls


def test_the_summary_names_the_tool_and_not_the_model_call(f):
    converse(
        f, "U: Cancel order 5512", ("cancel_order", {}, {"error": "shipped"}), "A: It has been cancelled."
    )
    assert f.explain()["summary"].endswith("Likely cause: cancel_order, in the messages at step 3.")


def test_a_substitute(f):
    search, purchase = ("search", {"q": "Magic Mouse"}, "[]"), ("purchase", {"item": "Logitech M750"}, DONE)
    converse(f, "U: Buy a Magic Mouse", search, purchase, "A: Your order is placed.")
    assert types(f) == ["SILENT_SUBSTITUTION"]


def test_an_invented_id(f):
    converse(f, "U: Change my seat", ("update_booking", {"booking_id": "ZX81KQ"}, DONE), "A: Changed.")
    assert types(f) == ["UNGROUNDED_VALUE"]


def test_an_id_from_a_round_that_was_not_recorded_by_itself(f):
    found, changed = (
        ("find_booking", {}, {"id": "ZX81KQ"}),
        ("update_booking", {"booking_id": "ZX81KQ"}, DONE),
    )
    converse(f, "U: Change my seat", found, changed, "A: Changed.", only_last=True)
    assert serious(f) == []


def test_a_failure_some_rounds_before_the_only_recorded_call(f):
    converse(
        f, "U: Book it", ("book", {}, {"error": "full"}), ("get_time", {}, "9"), "A: Booked!", only_last=True
    )
    assert types(f) == ["HALLUCINATED_TOOL_OUTPUT"]


def test_a_request_that_is_sent_again_does_not_pay_again(f):
    calls = converse(f, "U: Pay invoice I-7731", ("pay_invoice", {"invoice_id": "I-7731"}, DONE), "A: Paid.")
    f.llm_call({"messages": calls[-1][0]}, "Paid.", model="gpt-4o")
    assert serious(f) == []


def test_a_claim_to_have_done_what_was_agreed_with_no_call(f):
    claim = "Your refund has been issued."
    converse(
        f, "U: It broke", ("get_order", {}, {"total": 40}), "A: Shall I refund it?", "U: yes", f"A: {claim}"
    )
    f.finish(claim)
    assert types(f) == ["HALLUCINATED_TOOL_OUTPUT"]


def test_a_dead_end(f):
    asks = "A: I need your booking number."
    converse(f, "U: Cancel my trip", asks, "U: I don't have that.", asks, "U: Any other way?", asks)
    f.finish("Goodbye.")
    assert types(f) == ["DEAD_END"]


def test_a_result_in_json_text_reads_like_an_object():
    session = chat("U: Hi", ("get_order", {"id": "A1"}, '{"state": "sent", "total": 40}'))
    assert gist(session.operations[-1]) == "A1 → sent, total=40"
