"""The app on real runs."""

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
            assert len(user.pane("panel")) > 100
            await user.press("<escape>j")
