"""Two groups of sessions side by side, and outcomes in the other screens."""

import pytest

from agent_forensics import Forensics
from tests.scores.support import two_releases
from tests.tui.support import bad_refund, investigating


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
async def test_from_bad_outcomes_to_an_example_and_back(db, size):
    two_releases(db)
    async with investigating(db, size) as user:
        await user.press("A")
        assert "A outcome:bad B outcome:good 23 sessions 37 sessions" in user.pane("figures")
        assert "With a finding ≠ 87% 68% – 95% 11% 4% – 25%" in user.pane("figures")
        assert user.selected("differences").replace("━", "").split()[:4] == ["87%", "0%", "source", "old.md,"]
        await user.press("<enter>")
        assert "20 of 23 against 0 of 37" in user.pane("preview")
        await user.press("j<enter>")
        assert "s48" in user.pane("timeline") and "kb" in user.selected("timeline")
        await user.press("<escape>")
        assert user.selected("preview").startswith("s48 step 6")


async def test_the_queries_are_typed_completed_swapped_or_chosen(db):
    two_releases(db)
    async with investigating(db) as user:
        await user.press("<ctrl+p>two groups<enter>")
        await user.press("a<ctrl+u>outcome:awful<enter>")
        assert "✗" in user.pane("prompt") and "A outcome:bad" in user.pane("figures")
        await user.press("<ctrl+u>tag.rel")
        await user.press("<tab><enter>")
        await user.press("b<ctrl+u><enter>")
        assert "A tag.release=2.3 B the rest 30 sessions 30" in user.pane("figures")
        await user.press("x")
        assert "Bad outcome ≠ 67%" in user.pane("figures")
        assert user.selected("differences").replace("━", "").split()[:4] == ["100%", "0%", "prompt", "“Guess"]
        await user.press("c")
        await user.press("quality<enter>")
        assert "A score.quality<0.648 B score.quality>=0.648 30" in user.pane("figures")
        await user.press("a<ctrl+u>tool:delete_db<enter>")
        await user.press("qA")
        assert "A tool:delete_db B score.quality>=0.648 6 sessions" in user.pane("figures")


async def test_without_scores_each_screen_says_how_to_get_them(f, db):
    bad_refund(f)
    async with investigating(db, (80, 24)) as user:
        await user.press("A")
        assert "No session is in B" in user.pane("differences")
        assert "with u and b on a timeline" in user.pane("differences")
        await user.press("<enter><tab><tab>qio")
        assert "No session with an incident has an outcome" in user.screen and "Bad:" not in user.screen
        await user.press("s")
        assert "Scores and tags" not in user.screen


async def test_incidents_are_sorted_by_how_well_they_predict(db):
    two_releases(db)
    async with investigating(db, (80, 24)) as user:
        await user.press("i")
        assert "delete_db" in user.selected("incidents") and "33% vs 39%?" in user.selected("incidents")
        await user.press("o")
        assert "Poor retrieval: kb 20 100% vs 8%" in user.selected("incidents")
        assert "bad in 20 of 20 scored sessions with it" in user.pane("preview")
        with Forensics(db_path=db) as f:
            f.score("helpful", True, session_id="s30")
        await user.until("95% vs 8%")
        assert "Poor retrieval" in user.selected("incidents")


async def test_statistics_are_narrowed_by_a_query_and_lead_to_a_comparison(db):
    two_releases(db)
    async with investigating(db) as user:
        await user.press("s")
        assert "release=2.4 30 67% bad 49% – 81%" in user.pane("labels")
        await user.press("&outcome:bad<enter>")
        assert "lookup 21" in user.pane("tools") and "outcome:bad" in user.pane("tools")
        await user.press("<shift+tab><shift+tab>jj<enter>")
        await user.until("A tag.release=2.4")


@pytest.mark.parametrize("size", [(30, 10), (40, 13), (200, 60)])
async def test_awkward_labels_stay_text_at_any_size(db, size):
    for number in range(40):
        odd = number % 2 == 1
        tags = {"[bold]\x1b[2J": "[/x]\x1b]0;t\x07" * odd, "long": "界" * 5000 * odd, 'q"': {"deep": [odd]}}
        with Forensics(f"s{number}\x1b[31m", db_path=db, tags=tags) as f:
            f.prompt_state("Be kind." + " Ring \x07 [red]" * odd + "界" * 900)
            f.score("[link]\x1b[1m", odd)
            f.score("huge", 1.7e308 if odd else -1.7e308)
    async with investigating(db, size) as user:
        for keys in ("A", "<enter>", "<tab>", "z", "zx", "c", "<down><down><enter>", "atag.", "<escape>qs"):
            await user.press(keys)
            assert user.app.is_running and not {"\x1b", "\x07"} & set(user.screen), keys
        await user.press("A")
        assert user.selected("differences").split()[0] in ("100%", "0%")
