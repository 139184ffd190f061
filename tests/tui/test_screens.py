"""Compare, statistics, SQL, and the views across the file."""

from agent_forensics import Forensics
from tests.tui.support import investigating

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


async def test_compare_offers_the_closest_good_run_and_selects_the_first_divergence(db):
    for session, amount in (("good", 10), ("bad", 9999)):
        with Forensics(session=session, db_path=db) as f:
            f.tool_call("get_order", {"id": "A1"}, "ok")
            if session == "bad":
                f.tool_call("delete_db", {}, "ok")
            f.tool_call("quote", {"amount": amount}, "ok")
            f.finish("Done.")
    async with investigating(db) as user:
        await user.press("c")
        assert "good · closest good run" in user.pane("pairs") and "2 differences" in user.pane("pairs")
        assert "delete_db" in user.selected("pairs") and "Only in bad" in user.pane("preview")
        await user.press("n")
        assert "input.amount" in user.pane("preview") and "- 10 + 9999" in user.pane("preview")
        await user.press("<enter>")
        assert "quote 9999" in user.selected("timeline")


async def test_compare_takes_another_session_by_part_of_its_name(demo):
    async with investigating(demo) as user:
        await user.press("cc48103<enter>")
        assert "○ refund-48103" in user.pane("pairs")
        await user.press("cno such thing<enter>")
        assert "no session named 'no such thing'" in user.pane("pairs")


async def test_stats_rank_tools_and_answer_the_guides_queries_in_two_keys(demo):
    async with investigating(demo) as user:
        await user.press("s")
        assert user.selected("tools").startswith("track_parcel 9 5 56%")
        assert "gpt-4o" in user.pane("models") and "Cost" in user.pane("chart")
        await user.press("1")
        assert "session_id = 'refund-48129'" in user.pane("prompt") and "issue_refund" in user.pane("rows")
        await user.press("s3")
        assert "claude-sonnet-4-5" in user.pane("rows")
        await user.press("s<enter>")
        assert "tool:track_parcel" in user.pane("prompt") and "5 sessions" in user.pane("hits")


async def test_the_slowest_tools_of_today_have_percentiles(db, f):
    for ms in (100, 200, 300):
        f.tool_call("crawl", {}, "ok", duration_ms=ms)
    async with investigating(db) as user:
        await user.press("s2")
        assert "p95_ms" in user.pane("rows") and user.selected("rows").startswith("crawl shop 3 290.0 200.0")


async def test_the_slowest_tools_of_an_old_file_are_those_of_all_time(demo):
    async with investigating(demo) as user:
        await user.press("s2")
        assert user.selected("rows").startswith("track_parcel") and "24 hours" not in user.screen


async def test_sql_only_reads_can_be_stopped_and_leads_to_steps(demo):
    async with investigating(demo) as user:
        await user.press(";DELETE FROM agent_logs<enter>")
        assert "✗" in user.pane("prompt")
        user.send(f"<ctrl+u>{ENDLESS}<enter>")
        await user.until("Running the query")
        await user.press("<escape>")
        assert "Stopped" in user.lines[-1]
        await user.press(
            "<ctrl+u>SELECT session_id, step FROM agent_logs WHERE tool_na<tab> = 'get_reviews'<enter>"
        )
        await user.press("<enter>")
        assert "get_reviews" in user.selected("timeline")


async def test_prompt_history_shows_failure_rates_before_and_after(demo):
    async with investigating(demo) as user:
        await user.press("P")
        assert user.selected("prompts").startswith("billing v2 2026-03-10 15:10")
        assert "Before 50% failed" in user.pane("preview") and "After 100% failed" in user.pane("preview")
        await user.press("<enter>")
        assert "refund-48118" in user.pane("timeline") and "v1 → v2" in user.pane("panel")


async def test_guardrails_across_the_file_are_listed_by_outcome(demo):
    async with investigating(demo) as user:
        await user.press("R")
        assert "bypassed·1" in user.pane("checks") and "no approval·4" in user.pane("checks")
        await user.press("]")
        await user.press("<enter>")
        assert "cancel-48120" in user.pane("timeline") and "✖ bypassed" in user.pane("panel")
