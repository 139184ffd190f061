"""The app: opens the screens, and carries results from the reading threads."""

import asyncio
import importlib
import sys
import time
from collections.abc import Callable
from typing import Any, ClassVar

from rich.console import Console
from textual import events
from textual.screen import Screen
from textual.widgets import Input

from agent_forensics.analysis.config import Config
from agent_forensics.analysis.session.paging import blank_if_unreadable
from agent_forensics.errors import ForensicsError
from agent_forensics.model.text import plural
from agent_forensics.store.verify import Verification
from forensics_tui.drawing.lines import inert
from forensics_tui.drawing.page import Place
from forensics_tui.drawing.palette import DARK, LIGHT
from forensics_tui.keys import SCOPES, Keymap
from forensics_tui.reading.config_watch import ConfigWatch
from forensics_tui.reading.follower import Follower
from forensics_tui.screens.paned import PanedScreen
from forensics_tui.screens.session import SessionScreen
from forensics_tui.services import Services
from forensics_tui.source import Source
from forensics_tui.typeahead import TypeAhead, Typed
from forensics_tui.views import ViewRequest

_TYPE_AHEAD_SECONDS = 1
_FIRST_PAINT_SECONDS = 0.2
_LAST_REPORT_SECONDS = 5
_LONGEST_PASTE = 20_000
_LEAVING = {"next_session", "previous_session", "back", *(key.action for key in SCOPES["app"][1])}


async def _while(busy: Callable[[], object], seconds: float) -> None:
    until = time.monotonic() + seconds
    while busy() and time.monotonic() < until:
        await asyncio.sleep(0.002)


class Investigator(Services, inherit_bindings=False):
    """A terminal app for one source of evidence."""

    TITLE = "forensics"
    SCOPES: ClassVar[tuple[str, ...]] = ("app",)
    CSS: ClassVar[str] = """
    Screen { overflow: hidden hidden; }
    *:ansi > .input--cursor { color: ansi_default; background: ansi_default; text-style: reverse; }
    *:nocolor > .option-list--option-highlighted { text-style: bold underline; }
    """

    def __init__(self, source: Source, session_id: str | None = None, keymap: Keymap | None = None) -> None:
        super().__init__(source, keymap or Keymap())
        # Textual's report of a fault shows local variables, which here would be prompts and payloads.
        self.error_console = Console(quiet=True)
        self.fault: BaseException | None = None
        self._typeahead = TypeAhead(self, self._hand_over)
        self._keys_wait = True
        self._visited: dict[str, PanedScreen] = {}
        self.main = SessionScreen(session_id)
        self.follower = Follower(source, ViewRequest(session_id), self.main, self.deliver)
        self._config_watch = ConfigWatch(source, self.deliver, self._take_config)

    def get_default_screen(self) -> Screen[Any]:
        return self.main

    async def on_mount(self) -> None:
        if self.console.color_system == "standard" and not self.is_headless:
            self._sixteen_colours = True
            self.use_theme(self.theme)
        blank_if_unreadable()  # the follower notices a file that has gone, and says so
        self.follower.start()
        self._config_watch.start()
        self.set_interval(60, self.tick)  # ages are shown to the minute
        self._each_second = self.set_interval(1, self._second_tick, pause=True)
        self._fast = self.set_interval(0.1, self._fast_tick, pause=True)
        # Nothing is painted until this returns, so a quick file appears whole, with no empty frames first.
        await _while(lambda: self.main.loading_for_keys, _FIRST_PAINT_SECONDS)

    async def on_unmount(self) -> None:
        self._config_watch.stop()
        await self.follower.stop()
        for lane in list(self._lanes.values()):
            await lane.close()

    def _take_config(self, config: Config | ForensicsError) -> None:
        """A file that cannot be used leaves the last good settings in force."""
        if isinstance(config, ForensicsError):
            self.source.config_problem = str(config)
            self.say(str(config), "bad")
        else:
            self.source.config_problem = ""
            if config != self.source.config:
                self.source.config = config
                self.follower.wake()
                if self.front is not self.main:
                    self.front.opened(returning=True)
            self.say(f"Read {self.source.config_path}: {plural(len(config.rules), 'rule')}.", "good")
        self.front.redraw_top_bar()

    def bell(self) -> None:
        """Textual rings as it gives up on an exception, and has no other public way to tell which."""
        self.fault = self.fault or sys.exception()
        super().bell()

    @property
    def front(self) -> PanedScreen:
        """The screen in front, or the one under a popup."""
        return next((s for s in reversed(self.screen_stack) if isinstance(s, PanedScreen)), self.main)

    @property
    def settled(self) -> bool:
        """Whether everything that was asked for has been read and handed to the screen."""
        reading = not self.follower.settled or any(lane.job for lane in self._lanes.values())
        handing_over = self.main.message_queue_size or not self._typeahead.done
        return not reading and not handing_over and self.overview.settled

    def deliver(self, call: Callable[[], object]) -> None:
        """From any thread. It goes by the first screen's queue, as the app's own may be waiting on it."""

        def unless_quitting() -> None:
            if self.is_running:
                call()
                self.tick_for_now()

        self.main.post_message(events.Callback(callback=unless_quitting))

    def tick(self) -> None:
        if not self.is_running:  # timers outlive the screens by a moment
            return
        if self.message and time.monotonic() > self._message_until:
            self.message = None
        self.overview.tick()
        self.front.tick()

    def tick_for_now(self) -> None:
        """Ticks each second, until nothing is left that changes with time."""
        self._each_second.resume()

    def _second_tick(self) -> None:
        mirror = self.source.mirror
        if not (self.message or self.overview.changing or (mirror and mirror.status().loading)):
            self._each_second.pause()
        self.tick()

    def animate_for_now(self) -> None:
        """Redraws often for as long as a call or a job is running."""
        self._fast.resume()

    def _fast_tick(self) -> None:
        if self.is_running:
            self.front.rearrange()
        if not (self.is_running and (self.running_job or self.main.in_motion)):
            self._fast.pause()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, Typed) and not event.is_forwarded:
            await self._typeahead.add(event)
        else:
            await super().on_event(event)

    async def _hand_over(self, event: Typed) -> None:
        if isinstance(event, events.Key):
            await self._wait_for_loading(event.key)
        if self.message:
            self.message = None
            self.front.rearrange()
        if self.screen is self.front:
            self.front.focus_active()  # Textual drops the focus when the mouse leaves the window
        self.apply_keymap()
        if isinstance(event, events.Key):
            await super().on_event(event)
        elif len(event.text) > _LONGEST_PASTE:
            self.say(f"That is too long to paste: the most is {_LONGEST_PASTE:,} characters.", "warn")
        else:
            between = " " if isinstance(self.focused, Input) else "\n"  # an Input would keep only one line
            await super().on_event(events.Paste(between.join(map(inert, event.text.splitlines()))))

    async def _wait_for_loading(self, key: str) -> None:
        """Keys typed ahead of a quick load are meant for what it brings. A slow one is waited for once."""
        screen = self.front
        if not screen.loading_for_keys:
            self._keys_wait = True
        elif self._keys_wait and screen.is_active and screen.active in screen.panes:
            bound = screen.active_bindings.get(key)
            action = bound and bound.binding.action.rpartition(".")[2]
            if action in _LEAVING or (screen.active is self.main.sessions and action in ("down", "up")):
                return
            await _while(lambda: self.front.loading_for_keys, _TYPE_AHEAD_SECONDS)
            self._keys_wait = not self.front.loading_for_keys

    async def show(self, name: str, *, returning: bool = False) -> Any:
        """Brings the screen in `screens/NAME.py` to the front. It keeps its state between visits."""
        if name not in self._visited:
            module = importlib.import_module(f"forensics_tui.screens.{name}")
            self._visited[name] = getattr(module, f"{name.title()}Screen")()
            self.install_screen(self._visited[name], name)
        screen = self._visited[name]
        if self.front is not screen:
            self.show_main()
            await self.push_screen(screen)
        screen.opened(returning=returning)
        screen.repaint()
        screen.rearrange()
        return screen

    def show_main(self) -> None:
        if self.front is not self.main:
            if self.lane("screen").job:
                self.lane("screen").cancel()
                self.front.stopped()
            while self.screen is not self.main:
                self.pop_screen()
            self.main.repaint()
            self.main.rearrange()

    def visit(self, place: Place) -> None:
        """Shows a step on the first screen, from which Esc then leads back."""
        origin = next((name for name, screen in self._visited.items() if screen is self.front), None)
        self.show_main()
        self.main.visit(place, origin)

    def action_command_palette(self) -> None:
        from forensics_tui.screens.commands import commands

        self.front.pick("Search the commands and themes", commands(self.front))

    async def action_incidents(self) -> None:
        await self.show("incidents")

    async def action_search(self) -> None:
        await self.show("search")

    async def action_groups(self) -> None:
        await self.show("groups")

    async def action_stats(self) -> None:
        await self.show("stats")

    async def action_sql(self) -> None:
        await self.show("sql")

    async def action_prompts(self) -> None:
        await self.show("prompts")

    async def action_guardrails(self) -> None:
        await self.show("guardrails")

    async def action_marks(self) -> None:
        await self.show("marks")

    def action_verify(self) -> None:
        def tell(result: Verification | ForensicsError) -> None:
            if isinstance(result, ForensicsError):
                self.complain(result)
            elif result.problem:
                self.say(f"The chain is broken: {result.problem}.", "bad")
            else:
                self.say(f"The chain holds for {plural(result.events, 'event')}. Head: {result.head}", "good")

        self.overview.verify("Verifying the chain", tell)

    def action_light_or_dark(self) -> None:
        self.choose_theme(LIGHT.name if self.current_theme.dark else DARK.name)

    def action_help(self) -> None:
        from forensics_tui.screens.help import help_page

        self.front.present("Help", help_page(self.front.bound_keys(), self.source), 96)

    async def action_close(self) -> None:
        if self.front is self.main:
            await _while(lambda: self.lane("export").job, _LAST_REPORT_SECONDS)
            self.exit()
        else:
            self.show_main()
