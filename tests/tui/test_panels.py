"""What each panel says of a session."""

from tests.tui.support import bad_refund, investigating

TALL = (120, 60)


async def test_it_opens_on_the_cause_in_the_newest_session_with_a_problem(demo):
    async with investigating(demo) as user:
        assert user.selected("sessions").startswith("✖ ORD-48129 came today")
        assert "refund-48129 1 HIGH" in user.selected("sessions")
        assert "· ✖ FAILED" in user.pane("timeline") and "refund-48129 · step 20" in user.pane("timeline")
        assert "drift" in user.selected("timeline") and "◆ cause" in user.selected("timeline")


async def test_detail_shows_the_error_the_input_and_the_figures(db, f):
    f.llm_call(
        {"messages": [{"role": "user", "content": "Hi"}]},
        "Hello",
        reasoning="Be brief",
        model="gpt-4o",
        input_tokens=100,
        cached_tokens=80,
        output_tokens=20,
    )
    f.tool_call(
        "charge", {"card": {"brand": "visa"}, "amount": 2**53 + 1}, None, error=ValueError("declined")
    )
    async with investigating(db, TALL) as user:
        await user.press("<enter>g")
        for words in ("100 tokens in", "80 of them cached", "20 out", "$0.000", "Hello", "Be brief"):
            assert words in user.pane("panel")
        await user.press("x")
        for words in ("✗ failed", "ValueError", "declined", "brand: visa", "amount: 9007199254740993"):
            assert words in user.pane("panel")


async def test_detail_highlights_code_and_unfolds_a_long_value(db, f):
    f.tool_call(
        "run", {"code": "def total(items):\n    return 0"}, "\n".join(f"line {n}" for n in range(100))
    )
    async with investigating(db, TALL) as user:
        await user.press("<enter><enter>z")
        assert {"def", "return"} <= set(user.styled("model"))
        assert "line 23" in user.screen and "line 24" not in user.screen
        while "more (Enter)" not in user.selected("panel"):
            await user.press("j")
        await user.press("<enter>G")
        assert "line 99" in user.screen


async def test_any_value_can_be_copied(db, f):
    f.tool_call("get_order", {"id": "A1", "customer": {"tier": "gold"}}, "ok")
    async with investigating(db) as user:
        await user.press("y")
        assert user.app.clipboard == "order-1"
        await user.press("<enter>y")
        assert '"name": "get_order"' in user.app.clipboard
        await user.press("<enter>jjjy")
        assert user.app.clipboard == '{\n  "tier": "gold"\n}'
        await user.press("jy")
        assert user.app.clipboard == "gold"


async def test_why_ranks_suspects_and_follows_a_value_to_its_source(demo):
    async with investigating(demo, TALL) as user:
        await user.press("wz")
        assert "Likely cause · step 20" in user.pane("panel") and "2. Suspect" in user.pane("panel")
        assert "Trail of amount" in user.pane("panel") and "the result of get_order" in user.pane("panel")
        await user.press("z")
        while "Suspect" not in user.selected("panel"):
            await user.press("j")
        await user.press("<enter>")
        assert "issue_refund" in user.selected("timeline")


async def test_claims_stand_beside_the_record_and_lead_to_the_step_that_decides(db, f):
    bad_refund(f)
    async with investigating(db, (80, 40)) as user:
        await user.press("S")
        assert "✖ Contradicted Said step 9 “Your refund has been issued" in user.pane("panel")
        assert "Record step 7 issue_refund (A1) failed" in user.pane("panel")
        await user.press("<enter>")
        assert "issue_refund" in user.selected("timeline")


async def test_why_says_when_it_is_guessing(db, f):
    f.user_message("Where is my parcel?")
    f.tool_call("track", {"id": "P1"}, {"status": "on its way"})
    f.finish("It is on its way.")
    async with investigating(db) as user:
        await user.press("w")
        assert "No rule fired" in user.pane("panel") and "cause" not in user.screen


async def test_failures_give_a_sentence_evidence_and_advice_and_lead_to_the_step(db, f):
    bad_refund(f)
    async with investigating(db, TALL) as user:
        await user.press("<enter>g3<tab>")
        assert "✖ HIGH False claim" in user.selected("panel")
        assert "Try:" in user.pane("panel") and "evidence:" in user.pane("panel")
        await user.press("<enter>")
        assert "Your refund has been issued" in user.selected("timeline")


async def test_guardrails_show_each_check_beside_what_followed(db, f):
    f.guardrail("tidy up", "delete_account", False, "needs a manager")
    f.tool_call("delete_account", {"id": 7}, "done")
    f.tool_call("wire_money", {"amount": 900}, "sent")
    async with investigating(db, TALL) as user:
        await user.press("4")
        for words in ("✖ bypassed · delete_account", "intent tidy up", "reason needs a manager",
                      "then delete_account (7) ran", "✖ no approval · wire_money"):  # fmt: skip
            assert words in user.pane("panel")


async def test_drift_marks_the_words_that_changed_either_way(db, f):
    f.prompt_state("Be polite.\nRefund up to $100 without approval.")
    f.prompt_state("Be polite.\nRefund up to $5000 without approval.")
    f.tool_call("get_order", {"id": "A1"}, "ok")
    async with investigating(db, TALL) as user:
        await user.press("5")
        assert "shop v1 → v2" in user.pane("panel") and "then step 3 tool get_order" in user.pane("panel")
        assert "100" in user.styled("removed") and "5000" in user.styled("added")
        assert not any("$100" in line and "$5000" in line for line in user.lines[34:])
        await user.press("d")
        assert any("$100" in line and "$5000" in line for line in user.lines[34:])


async def test_agents_show_the_chain_and_count_nested_tokens_once(db, f):
    f.handoff("billing", reasoning="a refund")
    with f.spawn("billing", input_tokens=30):
        f.llm_call("a", "b", input_tokens=10)
        f.llm_call("c", "d", input_tokens=20)
    async with investigating(db, TALL) as user:
        await user.press("6")
        assert "Chain shop → billing" in user.pane("panel") and "billing 6 2 0 0 30" in user.pane("panel")
        assert "30 tokens" in user.pane("timeline")


async def test_context_is_what_the_model_saw_at_the_selected_step(db, f):
    first = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Is it in stock?"}]
    f.llm_call({"messages": first}, "Let me look.")
    f.llm_call({"messages": [*first, {"role": "user", "content": "Thanks, goodbye"}]}, "Bye now.")
    async with investigating(db, TALL) as user:
        await user.press("<enter>g0")
        assert "system Be kind. user Is it in stock? assistant" in user.pane("panel")
        assert "goodbye" not in user.pane("panel")
        await user.press("j")
        assert "goodbye" in user.pane("panel") and "Bye now." in user.pane("panel")


async def test_every_empty_panel_says_what_to_do(db, f):
    f.decision("wait")
    async with investigating(db) as user:
        assert not any(tab in user.pane("panel") for tab in ("Failures", "Drift", "Claims", "Changes"))
        for key, advice in zip(
            "345089",
            ("Why panel", "guardrail(", "prompt_state(", "Move down", "no claim", "changed nothing"),
            strict=True,
        ):
            await user.press(key)
            assert advice in user.pane("panel")


async def test_a_wide_screen_keeps_detail_in_view_and_gives_it_up_again(demo):
    async with investigating(demo, (200, 60)) as user:
        assert "Prompt change" in user.pane("side") and "Likely cause" in user.pane("panel")
        await user.press("<enter><enter>")
        await user.pilot.resize_terminal(80, 24)
        await user.until(lambda: "Prompt change" in user.pane("panel"))
