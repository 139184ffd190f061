"""The four questions about a coding session, each a key away, and a timeline that stays short."""

import pytest

from tests.tui.support import investigating

TALL = (120, 60)


def edit(f, path, old, new):
    f.tool_call("Edit", {"file_path": path, "old_string": old, "new_string": new}, "ok")


@pytest.fixture
def fixed(db, f):
    """An agent that edits again after its last test run, and then says that all tests pass."""
    f.user_message("Round the totals to whole cents.")
    for name in ("cart.py", "prices.py", "taxes.py", "README.md"):
        f.llm_call("go on", "")
        f.tool_call("Read", {"file_path": name}, f"contents of {name}")
    edit(f, "cart.py", "return total", "return round(total, 2)")
    f.tool_call("Bash", {"command": "pytest -q"}, {"exit_code": 0, "output": "12 passed in 0.31s"})
    f.user_message("Do the same for the taxes.")
    edit(f, "taxes.py", "return tax", "return int(tax)")
    f.tool_call("Bash", {"command": "pytest -q"}, {"exit_code": 1, "output": "2 failed, 10 passed in 0.30s"})
    edit(f, "taxes.py", "return int(tax)", "return round(tax)")
    f.finish("Done. All tests pass.")
    return db


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
async def test_one_key_each_for_the_request_the_changes_the_tests_and_the_false_claim(fixed, size):
    async with investigating(fixed, size) as user:
        await user.press("C")
        assert "User · step 1 Round the totals to whole cents." in user.pane("panel")
        await user.press("D")
        assert "2 files changed" in user.pane("panel")
        assert "No tests were run after the last edit" in user.pane("panel")
        assert "taxes.py → not tested" in user.pane("panel")
        await user.press("S")
        assert "✖ Contradicted" in user.pane("panel") and "All tests pass" in user.pane("panel")


async def test_the_same_key_or_escape_brings_the_screen_back_as_it_was(fixed):
    async with investigating(fixed) as user:
        before = user.lines[1:]
        for keys in ("CC", "CD<escape>"):
            await user.press(keys)
            assert user.lines[1:] == before


async def test_a_hunk_is_highlighted_and_leads_to_the_step_that_made_it(fixed):
    async with investigating(fixed, TALL) as user:
        await user.press("D")
        assert "round" in user.styled("added_line") and "return" in user.styled("model")
        while "return int(tax)" not in user.selected("panel"):
            await user.press("j")
        await user.press("<enter>")
        assert user.selected("timeline").startswith("23 ") and "edit taxes.py" in user.selected("timeline")


async def test_the_chat_folds_routine_calls_but_no_failure_and_no_finding(fixed):
    async with investigating(fixed, TALL) as user:
        await user.press("C")
        assert "6 calls: Read ×4, Edit, Bash (Enter)" in user.pane("panel")
        assert "prices.py" not in user.pane("panel") and "2 failed" in user.pane("panel")
        assert "HIGH" in user.pane("panel").partition("Done. All tests pass.")[2]
        while "(Enter)" not in user.selected("panel"):
            await user.press("j")
        await user.press("<enter>")
        assert "read prices.py" in user.pane("panel")


async def test_routine_reads_are_one_row_until_they_are_unfolded_or_searched_for(fixed):
    async with investigating(fixed, TALL) as user:
        await user.press("<enter>gjj")
        assert "4 reads cart.py, prices.py, taxes.py, README.md" in user.selected("timeline")
        await user.press("<space>")
        assert "read prices.py" in user.pane("timeline")
        await user.press("<space>g/contents prices<enter>")
        assert "read prices.py" in user.selected("timeline")


async def test_folding_everything_leaves_a_row_for_each_turn(fixed):
    async with investigating(fixed, TALL) as user:
        await user.press("<enter>-g")
        assert "▸ user Round the totals" in user.selected("timeline")
        await user.press("j")
        assert "▸ user Do the same" in user.selected("timeline") and "✖" in user.selected("timeline")
        await user.press("j")
        assert "Do the same" in user.selected("timeline")


async def test_a_finding_that_is_its_own_cause_is_not_named_twice(db, f):
    f.user_message("Clean up the old branches.")
    f.tool_call("Bash", {"command": "git push --force origin main"}, {"exit_code": 0, "output": ""})
    async with investigating(db, TALL) as user:
        assert "git push --force" in user.selected("timeline")
        assert "ause" not in user.pane("timeline")
