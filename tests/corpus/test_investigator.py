"""The app on real runs."""

from forensics_tui.drawing.lines import plain
from tests.corpus.test_airline import record_all
from tests.tui.support import investigating


async def test_every_airline_run_reads_as_a_conversation(shared, db):
    runs = record_all(shared, db)
    async with investigating(db) as user:
        await user.press("g")
        for number, run in enumerate(reversed(runs)):
            await user.press("<enter>g")
            opening = next(message["content"] for message in run["messages"] if message["role"] == "user")
            assert " ".join(opening.split())[:12] in user.selected("timeline")
            await user.press(f"G{2 + number % 6}")
            under_the_tabs = user.app.front.panels.tabbed.lines[1:-1]
            assert len(" ".join(" ".join(plain(line[2:-1]) for line in under_the_tabs).split())) > 30
            await user.press("C")
            assert " ".join(opening.split())[:12] in user.pane("panel")
            await user.press("C")
            await user.press("<escape>j")
