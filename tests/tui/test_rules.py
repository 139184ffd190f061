"""Rules in the app: saving forensics.toml, and drafting a rule from a step."""

from pathlib import Path

from tests.policy.support import REFUND, refund
from tests.tui.support import investigating

FILE = Path("forensics.toml")


async def test_saving_updates_the_app_and_a_broken_file_keeps_the_last_good_rules(f, db):
    refund(f, 120)
    async with investigating(db) as user:
        await user.press(":4<enter>")
        FILE.write_text(REFUND)
        await user.until("Refunded more")
        assert "issue_refund" in user.selected("timeline")

        Path("saved").write_text(REFUND.replace("input.amount", "inptu.amount"))
        Path("saved").replace(FILE)
        await user.until("forensics.toml has a problem")
        await user.press("?")
        assert "did you mean input?" in user.pane("popup")
        await user.press("qi")
        await user.until("refund-within-total")

        FILE.write_text(REFUND.replace("refund-within-total", "renamed"))
        await user.until(lambda: "renamed" in user.screen and "refund-within-total" not in user.screen)
        assert "has a problem" not in user.screen
        FILE.unlink()
        await user.until(lambda: "renamed" not in user.screen)


async def test_one_key_drafts_a_rule_which_another_adds(f, db):
    FILE.write_text("repeats = 4")
    refund(f, 120)
    async with investigating(db) as user:
        await user.press(":4<enter>p")
        assert 'on = "tool=issue_refund" when = "input.amount >= 120"' in user.pane("popup")
        await user.press("y")
        assert user.app.clipboard.startswith("[[rule]]") and FILE.read_text() == "repeats = 4"
        await user.press("p")
        await user.press("a")
        await user.until("Policy violated")
        await user.press("p")
        assert "issue-refund-2" in user.pane("popup")
