"""What screens and widgets can ask of the app: colours, reading threads, messages and the clipboard."""

import gc
import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from textual.app import App
from textual.theme import Theme

from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError
from agent_forensics.model.text import plural, size
from forensics_tui import settings
from forensics_tui.bindings import Scoped, scopes_at, textual_keymap
from forensics_tui.drawing.lines import Span
from forensics_tui.drawing.page import Place
from forensics_tui.drawing.palette import DARK, LIGHT, Palette, widget_colours
from forensics_tui.drawing.values import as_text
from forensics_tui.keys import Keymap
from forensics_tui.reading.follower import Follower
from forensics_tui.reading.jobs import Job, Lane
from forensics_tui.reading.overview import Overview
from forensics_tui.source import Source

_MESSAGE_SECONDS = 8
_LONGEST_COPY = 1 << 20  # terminals drop, or choke on, more


class FrontScreen(Protocol):
    def rearrange(self) -> None: ...
    def repaint(self) -> None: ...
    def redraw_top_bar(self) -> None: ...


class Services(Scoped, App[None], inherit_bindings=False):
    """It knows no screen. `Investigator` adds them, and the methods that are left open here."""

    follower: Follower
    _styled_for = ""  # the theme that the style sheet has the colours of

    def __init__(self, source: Source, keymap: Keymap) -> None:
        super().__init__(ansi_color="NO_COLOR" in os.environ or None)  # or Textual would draw in greys
        self.source, self.keymap = source, keymap
        self.message: Span | None = None
        self.painted = False  # what can wait does so until the first screen is up
        self.queries: list[str] = []  # for this run only, as a query may hold a real name or address
        self.overview = Overview(source, self.lane, self.tick)
        self._message_until = 0.0
        self._sixteen_colours = False
        self._keys_applied: dict[str, str] = {}
        self._lanes: dict[str, Lane] = {}
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        remembered = settings.remembered_theme()
        self.use_theme(remembered if remembered in self.themes else DARK.name)
        self._styled_for = self.theme
        self.stylesheet.set_variables(self.get_css_variables())

    @property
    def front(self) -> FrontScreen:
        raise NotImplementedError

    def deliver(self, call: Callable[[], object]) -> None:
        raise NotImplementedError

    def tick(self) -> None:
        raise NotImplementedError

    def tick_for_now(self) -> None:
        raise NotImplementedError

    def animate_for_now(self) -> None:
        raise NotImplementedError

    async def show(self, name: str, *, returning: bool = False) -> Any:
        raise NotImplementedError

    def show_main(self) -> None:
        raise NotImplementedError

    def visit(self, place: Place) -> None:
        raise NotImplementedError

    def on_ready(self) -> None:
        def painted() -> None:
            self.painted = True
            gc.enable()  # the command starts without it
            self.front.rearrange()

        self.call_after_refresh(painted)

    @property
    def themes(self) -> dict[str, Theme]:
        """Without those in the terminal's own colours, from which no shade can be mixed."""
        return {name: theme for name, theme in self.available_themes.items() if not theme.ansi}

    def use_theme(self, name: str) -> None:
        """With few colours or none, the terminal's own take the place of any theme."""
        self.theme = "ansi-dark" if self.no_color or self._sixteen_colours else name
        self.palette = Palette(None if self.no_color else self.current_theme, basic=self._sixteen_colours)

    def get_css_variables(self) -> dict[str, str]:
        """Textual's footer and lists take the same shades of a theme as the panes do."""
        if not self._styled_for:  # Textual asks before a theme can have been chosen
            return {}
        return super().get_css_variables() | widget_colours(self.current_theme)

    def refresh_css(self, animate: bool = True) -> None:
        """Textual would parse all styles again for the theme that it started with."""
        if self.theme != self._styled_for:
            self._styled_for = self.theme
            super().refresh_css(animate)

    def choose_theme(self, name: str) -> None:
        self.use_theme(name)
        settings.remember_theme(name)
        self.front.repaint()

    def apply_keymap(self) -> None:
        """Gives Textual the user's keys as they work for what has the focus."""
        keys = textual_keymap(self.keymap, scopes_at(self.focused or self.screen))
        if keys != self._keys_applied:
            self._keys_applied = keys
            self.set_keymap(keys)

    def lane(self, name: str) -> Lane:
        if name not in self._lanes:
            self._lanes[name] = Lane(self.source, self.deliver, self.complain)
        return self._lanes[name]

    @property
    def running_job(self) -> Job | None:
        """The newest of the jobs that the user asked for."""
        jobs = [lane.job for lane in self._lanes.values() if lane.job and lane.job.label]
        return max(jobs, key=lambda job: job.started, default=None)

    def stop_job(self) -> bool:
        """Stops the job whose progress is on screen, if one is."""
        job = self.running_job if self.running_job and self.running_job.slow else None
        for lane in self._lanes.values():
            if job and lane.job is job:
                lane.cancel()
                self.say(f"Stopped: {job.label.lower()}.", "warn")
        return job is not None

    def save(self, write: Callable[[Casefile], None], done: str) -> None:
        """Adds to the ledger, and says how that went."""

        def work(casefile: Casefile) -> None:
            try:
                write(casefile)
                next(casefile.catch_up())  # a false alarm changes what the index counts
            except ForensicsError as error:
                self.deliver(partial(self.complain, error))
            else:
                self.deliver(saved)

        def saved() -> None:
            self.overview.count_incidents()
            if self.source.mirror and not self.source.mirror.notes.keeps:
                self.say(f"{done} It lasts until you quit, as a pipe cannot be opened again.", "warn")
            else:
                self.say(done, "good")

        self.follower.run_soon(work)

    def say(self, text: str, style: str = "") -> None:
        self.message, self._message_until = (text, style), time.monotonic() + _MESSAGE_SECONDS
        self.tick_for_now()
        self.front.rearrange()

    def complain(self, error: ForensicsError) -> None:
        text = str(error)
        self.say(
            f"{text[0].upper()}{text[1:]}" if text.startswith(("this ", "no ", "the ", "cannot ")) else text,
            "bad",
        )

    def copy(self, value: Any) -> None:
        text = as_text(value).encode(errors="replace").decode()
        if len(text) > _LONGEST_COPY:
            pager = self.keymap.first("pager")
            self.say(f"{size(len(text))} is too much for a terminal's clipboard; {pager} opens it.", "warn")
        else:
            self.copy_to_clipboard(text)
            self.say(f"Sent {plural(len(text), 'character')} to the terminal's clipboard.", "good")

    def page(self, value: Any) -> None:
        from forensics_tui.pager import page

        try:
            page(self, as_text(value))
        except ForensicsError as error:
            self.complain(error)
