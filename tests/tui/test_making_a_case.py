"""One key turns the open session into a regression case."""

from pathlib import Path

from tests.tui.support import bad_refund, investigating

TEST = Path("tests/cases/test_order_1.py")


async def test_the_test_is_shown_then_written_and_replaced_only_on_request(f, db):
    bad_refund(f)
    async with investigating(db) as user:
        await user.press("B")
        assert "def test_order_1" in user.pane("popup") and not TEST.exists()
        await user.press("<enter>")
        await user.until(f"pytest {TEST}")
        assert "HALLUCINATED_TOOL_OUTPUT" in TEST.read_text() and TEST.with_name("order_1.json").exists()

        TEST.write_text("mine")
        await user.press("B")
        await user.press("<enter>")
        assert TEST.read_text() == "mine" and "def test_order_1" in user.app.clipboard
        await user.press("B")
        await user.press("r")
        assert TEST.read_text() == user.app.clipboard


async def test_a_session_with_nothing_to_replay_is_explained(f, db):
    f.decision("wait")
    async with investigating(db) as user:
        await user.press("B")
        await user.until("nothing to replay")
