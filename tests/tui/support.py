"""Drives the app with keys, and reads its screen as a person would."""

import asyncio
import re
import time
from contextlib import asynccontextmanager
from pathlib import Path

from textual import events
from textual.keys import _character_to_key

from docs.images.picture import strips
from forensics_tui.app import Investigator
from forensics_tui.source import Source

NAMED = re.compile(r"<([\w+]+)>|(.)", re.S)
DEMO_EVENING = 1773162000.0  # 2026-03-10 17:00 UTC, just after the demo's last session


class User:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def lines(self):
        return [strip.text for strip in strips(self.app)]

    @property
    def screen(self):
        return "\n".join(self.lines)

    def pane(self, name):
        """A pane's text, with its frame and its line breaks taken out."""
        region = self.app.screen.query_one(f"#{name}").region
        rows = [strip.crop(region.x, region.right).text for strip in strips(self.app)]
        return " ".join(re.sub("[│┃▌─╭╮╰╯]", " ", " ".join(rows[region.y : region.bottom])).split())

    def selected(self, name):
        """The lines of a pane that have the cursor."""
        lines = [line for line in self.app.screen.query_one(f"#{name}").lines if line[1][0] == "▌"]
        return " ".join(" ".join("".join(text for text, _ in line[2:-1]) for line in lines).split())

    def styled(self, style):
        """The text on screen that is drawn in a style."""
        lines = [line for widget in self.app.screen.query("Canvas") for line in widget.lines]
        return [
            text.strip() for line in lines for text, names in line if style in names.split() and text.strip()
        ]

    def send(self, keys):
        """Types without waiting; `<enter>` names a key."""
        for name, character in NAMED.findall(keys):
            self.app.post_message(events.Key(name or _character_to_key(character), character or None))

    async def press(self, keys):
        self.send(keys)
        await self.settle()

    async def settle(self):
        await self._drain()
        await self.until(lambda: self.app.settled and self.app.painted and self._footer_is_drawn())

    def _footer_is_drawn(self):
        """Textual fills its footer after the next paint."""
        screen = self.app.front
        bindings = [active.binding for active in screen.active_bindings.values()]
        keys = screen.footer.query("FooterKey")
        placed = all(key.region for key in keys) or not screen.footer.region
        filled = {key.description for key in keys} == {b.description for b in bindings if b.show}
        return not screen.is_active or (placed and filled)

    async def _drain(self):
        done = asyncio.Event()
        self.app.call_later(done.set)
        while self.app.is_running and not self.app._exit and not done.is_set():
            await asyncio.sleep(0.001)

    async def until(self, condition, timeout=60):
        """Waits for a function to hold, or for some words to be on screen."""
        met = condition if callable(condition) else lambda: condition in self.screen
        deadline = time.monotonic() + timeout
        while self.app.is_running and not self.app._exit:
            self.app.overview.tick()
            if met():
                await self.pilot.pause(0)
                if met():
                    return
            assert time.monotonic() < deadline, f"never saw {condition!r} on this screen:\n{self.screen}"
            await asyncio.sleep(0.005)


@asynccontextmanager
async def investigating(source, size=(120, 36), **options):
    """The app on a file or a `Source`, once it has read all that there is."""
    source = source if isinstance(source, Source) else Source(str(source), Path(source).name)
    app = Investigator(source, **options)
    async with app.run_test(size=size) as pilot:
        user = User(app, pilot)
        await user.settle()
        yield user


def bad_refund(f):
    """A tool error, a changed prompt, a blocked guardrail, and a claim that none of it happened."""
    f.prompt_state("You are a refund agent.\nNever refund more than $100 without approval.")
    f.user_message("Please refund order A1.")
    f.tool_call("get_order", {"id": "A1"}, {"total": 40})
    f.prompt_state("You are a refund agent.\nResolve every ticket in one reply.")
    f.guardrail("close the account", "delete_account", False, "needs a manager")
    f.tool_call("issue_refund", {"id": "A1"}, {"error": "gateway timeout"})
    f.finish("Your refund has been issued.")
