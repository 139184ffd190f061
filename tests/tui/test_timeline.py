"""Moving about in a session, and among sessions."""

import json
import random
import re

from hypothesis import given
from hypothesis import strategies as st

from agent_forensics import Event, EventStore, Forensics, LLMCallLogConfig
from agent_forensics.analysis.assessment import Session
from agent_forensics.model.events import now_iso
from forensics_tui import clock
from forensics_tui.drawing.signs import VERDICTS
from forensics_tui.widgets.outline import Outline
from tests.tui.support import DEMO_EVENING, bad_refund, investigating


def span(name, parent=None, session="order-1"):
    return Event(
        now_iso(), "span_start", "a", f"span:{name}", {}, {}, "", session, span_id=name, parent_span_id=parent
    )


async def test_keys_jump_to_findings_errors_and_step_numbers(db, f):
    bad_refund(f)
    async with investigating(db) as user:
        await user.press("<enter>gx")
        assert "✗ issue_refund" in user.selected("timeline")
        await user.press("n")
        assert "answer" in user.selected("timeline") and "HIGH" in user.selected("timeline")
        await user.press(":4<enter>")
        assert user.selected("timeline").startswith("3 tool get_order")
        await user.press(":99<enter>")
        assert "This session has steps 1 to 9." in user.screen


async def test_nested_steps_fold_and_a_jump_unfolds_them(db, f):
    with f.spawn("billing"), f.span("checks"):
        f.tool_call("lookup", {}, {"error": "down"})
    f.decision("give up")
    async with investigating(db) as user:
        await user.press("<enter>g<space>")
        assert "▸ agent" in user.selected("timeline") and "✗ lookup" not in user.pane("timeline")
        await user.press("x")
        assert "└ tool ✗ lookup" in user.selected("timeline")
        await user.press("-")
        assert "▸ agent" in user.selected("timeline")
        await user.press("+jjh")
        assert "checks" in user.selected("timeline")


async def test_a_child_shows_at_once_and_moves_under_its_parent_when_that_comes(db):
    with EventStore(db) as store:
        store.save(span("child", "parent"))
        async with investigating(db) as user:
            await user.press("<enter>g")
            assert "child" in user.selected("timeline") and "└" not in user.selected("timeline")
            store.save(span("parent"))
            await user.until(lambda: "└ span ● child" in user.selected("timeline"))


@given(st.integers(), st.integers(1, 80))
def test_an_outline_grown_in_pieces_is_the_one_made_at_once(seed, count):
    rng = random.Random(seed)
    session, grown = Session("s"), Outline()
    for number in range(count):
        event = span(str(number), rng.choice([None, str(rng.randrange(count))]))
        if rng.random() < 0.2:
            event.event_type = "user_message"
        session.extend([event])
        if rng.random() < 0.4 or number == count - 1:
            grown.grow(session.operations, number + 1, session.late_parents)
            grown.fold([rng.choice(session.operations)], rng.random() < 0.3)
    whole = Outline()
    whole.grow(session.operations, count, session.late_parents)
    assert len(whole.rows) == count
    whole.fold(list(grown.folded), True)
    assert grown.rows == whole.rows


async def test_running_paused_blocked_and_unfinished_calls_look_different(db, f, monkeypatch):
    with EventStore(db) as store:
        store.save(Event("2020-01-01T00:00:00+00:00", "tool_call_start", "a", "tool:hang", {}, {}, "", "old"))
    f.tool_call("pay", {}, None, status="paused")
    f.tool_call("wipe", {}, None, status="blocked")
    f.start("tool", "crawl")
    async with investigating(db, session_id="order-1") as user:
        assert all(words in user.pane("timeline") for words in ("‖ pay", "⊘ wipe", "● crawl"))
        later = clock.now() + 90
        monkeypatch.setattr(clock, "now", lambda: later)
        await user.until(lambda: re.search(r"1m [3-5]\d", user.selected("timeline")))
        assert re.search(r"RUNNING · 1m [3-5]\d", user.pane("timeline"))
        await user.press("J")
        assert "◌ hang → never finished" in user.pane("timeline")


async def test_missing_content_and_lost_events_are_named(db, cli):
    keep_nothing = LLMCallLogConfig(log_full_input_sample_rate=0, log_full_output_sample_rate=0)
    with Forensics(session="order-1", db_path=db, llm_log=keep_nothing) as f:
        f.llm_call({"messages": [{"role": "user", "content": "private"}]}, "reply")
        f.record("gap", "events_lost", {"lost": 12, "reason": "disk full"})
        f.tool_call("get_order", {"id": "SECRET-1"}, "ok")
        f.finish("done")
    async with investigating(db) as user:
        await user.press("<enter>g")
        assert "sampled out" in user.pane("panel") and "12 events lost: disk full" in user.pane("timeline")
        await user.press("jj")
        assert "SECRET-1" in user.pane("panel")
        assert cli("forget", "--db", db, "--session", "order-1", "--yes").exit_code == 0
        await user.until("erased on request")
        assert "SECRET-1" not in user.screen


async def test_content_that_was_not_understood_is_named_and_can_be_read(db, f):
    f.record("unread", "unread:hologram", {"of": "a cat"})
    async with investigating(db) as user:
        await user.press("<enter>g")
        assert re.search(r"unread +hologram not understood: a cat", user.pane("timeline"))
        assert "a cat" in user.pane("panel")


async def test_sessions_sort_by_worst_and_a_long_list_is_read_as_needed(db, f):
    bad_refund(f)
    for number in range(260):
        f.finish("fine", session_id=f"fine-{number}")
    async with investigating(db) as user:
        await user.press("g")
        assert "fine-259" in user.selected("sessions") and "1 of 261" in user.pane("sessions")
        await user.press("G")
        assert "order-1" in user.selected("sessions") and "order A1. · ✖ FAILED" in user.pane("timeline")
        await user.press("o")
        assert "order-1" in user.selected("sessions") and "1 of 261" in user.pane("sessions")


async def test_every_verdict_is_the_one_that_the_command_gives(demo, cli):
    listed = json.loads(cli("sessions", "--db", demo, "--json").stdout)
    async with investigating(demo) as user:
        await user.press("g")
        for row in listed:
            sign = VERDICTS[row["verdict"]][0]
            assert user.selected("sessions").startswith(f"{sign} {(row['title'] or '')[:20].strip()}")
            assert row["session_id"] in user.selected("sessions") and row["session_id"] in user.pane(
                "timeline"
            )
            word = row["verdict"].upper().replace("OK", "UNFLAGGED")
            assert f" · {sign} {word}" in user.pane("timeline")
            await user.press("j")
    assert {row["verdict"] for row in listed} >= {"failed", "warning", "ok"}


async def test_the_mouse_picks_sessions_steps_tabs_and_footer_keys(demo):
    async with investigating(demo, (120, 50)) as user:

        async def click(words):
            y = max(at for at, line in enumerate(user.lines) if words in line)
            await user.pilot.click(offset=(user.lines[y].index(words), y))
            await user.settle()

        await click("track-48113")
        assert "▲ WARNING" in user.pane("timeline") and "track-48113" in user.pane("timeline")
        await click("answer")
        assert "answer" in user.selected("timeline")
        await click("Failures")
        assert "Repeated failure" in user.pane("panel")
        await click("incidents")
        assert "worst first" in user.screen


async def test_the_age_of_an_old_session_is_whole_on_a_narrow_terminal(demo, monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: DEMO_EVENING + 296 * 86400)
    async with investigating(demo, size=(100, 30)) as user:
        assert re.search("refund-48129.* 296d$", user.selected("sessions"))
