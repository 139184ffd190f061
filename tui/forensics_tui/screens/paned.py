"""What every screen has: the two bars, panes that take turns with the keys, a prompt and a popup."""

import inspect
from collections.abc import Callable, Sequence
from typing import ClassVar, cast

from textual import events
from textual.app import ComposeResult
from textual.geometry import Region, Size
from textual.screen import Screen

from forensics_tui.drawing.page import Page
from forensics_tui.keys import Key
from forensics_tui.services import Services
from forensics_tui.widgets.bars import BottomBar, TopBar
from forensics_tui.widgets.canvas import Canvas
from forensics_tui.widgets.pane import Pane
from forensics_tui.widgets.picker import Picker
from forensics_tui.widgets.popup import Choice, Popup
from forensics_tui.widgets.prompt import Prompt, Question
from forensics_tui.widgets.tiles import Plan, Tiles

_SHORTEST = 12  # lines; fewer have room for only one pane


class PanedScreen(Screen[None], inherit_bindings=False):
    """Subclasses give their panes, and `tile` them. `active` stands in for focus, and changes at once."""

    BLANK: ClassVar[bool] = True
    AUTO_FOCUS: ClassVar[str | None] = ""
    SCOPES: ClassVar[tuple[str, ...]] = ()
    STANDING_PROMPT: ClassVar[bool] = False  # at the top and always there, as against called up at the bottom

    def __init__(self, *panes: Pane) -> None:
        super().__init__()
        self.panes = panes
        self.pane = panes[0]  # the active one, or the one to go back to from a prompt or popup
        self.active: Canvas = self.pane
        self.top_bar, self.bottom_bar, self.prompt, self.popup = TopBar(), BottomBar(), Prompt(), Popup()
        self.picker = Picker(self.popup)
        self._tiles = Tiles(
            self._plan, self.top_bar, *panes, self.prompt, self.bottom_bar, self.popup, self.picker
        )
        self.zoomed = False
        self._planned: tuple[Size, Plan] | None = None

    @property
    def investigator(self) -> Services:
        return cast(Services, self.app)

    @property
    def loading_for_keys(self) -> bool:
        """Whether a key pressed now would act on something that is about to arrive."""
        return bool(self.investigator.lane("screen").job)

    def compose(self) -> ComposeResult:
        yield self._tiles

    def tile(self, area: Region) -> Plan:
        """Where the panes go; those left out are hidden."""
        raise NotImplementedError

    def opened(self, *, returning: bool = False) -> None:
        """The screen has come to the front, perhaps on the way back from a step that it led to."""

    def stopped(self) -> None:
        """The user has stopped a job."""

    def tick(self) -> None:
        """Time has passed, or what is known of the file has changed."""
        self.rearrange()

    def footer_label(self, key: Key) -> str:
        """What the footer calls a key here and now; empty to leave it out."""
        return "" if key.action in ("close", "stats") else key.footer

    def footer_keys(self) -> list[Key]:
        """The keys that the footer offers here and now."""
        prompting = self.active is self.prompt
        idle = ["jump"] if self.active is self.popup and not self.popup.is_menu else []
        idle += [] if prompting and self.prompt.offering else ["complete"]
        idle += [] if prompting and self.STANDING_PROMPT else ["leave"]
        keys = [key._replace(footer=self.footer_label(key)) for _, key in self.bound_keys()]
        return [key for key in keys if key.footer and key.action not in idle]

    def redraw_top_bar(self) -> None:
        self.top_bar.redraw()

    def _plan(self, size: Size) -> Plan:
        width, height = size
        foot = min(self.bottom_bar.height_at(width), max(height - 1, 0))
        area = Region(0, 1, width, max(height - 1 - foot, 0))
        plan: Plan = {
            self.top_bar: Region(0, 0, width, 1),
            self.bottom_bar: Region(0, height - foot, width, foot),
        }
        if self.STANDING_PROMPT or self.active is self.prompt:
            need = min(self.prompt.height_at(width), area.height)
            if self.STANDING_PROMPT:
                plan[self.prompt], area = area.split_horizontal(need)
            else:
                area, plan[self.prompt] = area.split_horizontal(area.height - need)
        plan |= {self.pane: area} if self.zoomed or height < _SHORTEST else self.tile(area)
        if self.active is self.popup:
            plan[self.popup] = self.popup.region_in(size)
        elif self.active is self.picker:
            plan |= self.picker.plan(size)
        self._planned = size, plan
        return plan

    def rearrange(self) -> None:
        """Redraws everything, and moves the panes if they now belong elsewhere."""
        if self._planned:
            size, before = self._planned
            if self._plan(size) != before:
                self._tiles.rearrange(size)
            for widget in self._planned[1]:
                cast(Canvas, widget).redraw()

    def repaint(self) -> None:
        """The same lines now have other colours."""
        for widget in self._tiles.children:
            widget.refresh()

    def activate(self, widget: Canvas) -> None:
        covered, self.active = self.popup.active, widget
        if covered != self.popup.active:
            self.repaint()
        if isinstance(widget, Pane) and widget in self.panes:
            self.pane = widget
        self.rearrange()

    def clicked(self, widget: Canvas) -> bool:
        """Gives a widget the keys, and says whether the click is to count in it as well."""
        if widget.active:
            return True
        if self.popup.active:
            self.close_overlay()
            return False
        if self.active is self.prompt and not self.STANDING_PROMPT:
            return False
        self.activate(widget)
        return True

    def ask(self, question: Question) -> None:
        self.prompt.ask(question)
        self.activate(self.prompt)

    def choose(self, title: str, choices: Sequence[Choice], start: int = 0) -> None:
        self.popup.menu(title, choices, start)
        self.activate(self.popup)

    def pick(
        self, title: str, choices: Sequence[Choice], otherwise: Callable[[str], object] | None = None
    ) -> None:
        self.picker.begin(title, choices, otherwise)
        self.activate(self.picker)

    def present(self, title: str, page: Page, width: int) -> None:
        self.popup.present(title, page, width)
        self.activate(self.popup)

    def close_overlay(self) -> None:
        self.activate(self.pane)

    def prompt_cancelled(self) -> None:
        if not self.STANDING_PROMPT:
            self.close_overlay()
        elif self.investigator.stop_job():
            self.stopped()
        else:
            self.investigator.show_main()

    def prompt_left(self) -> None:
        if self.STANDING_PROMPT:
            self.close_overlay()

    def _owners(self) -> list[tuple[object, tuple[str, ...]]]:
        active = self.active
        if active in (self.prompt, self.popup, self.picker):
            return [(active, active.SCOPES)]
        return [(active, active.SCOPES), (self, (*self.SCOPES, "screen")), (self.app, ("app",))]

    def bound_keys(self) -> list[tuple[str, Key]]:
        """The keys that work now, each with its scope."""
        scopes = tuple(scope for _, own in self._owners() for scope in own)
        return self.investigator.keymap.resolve(scopes)

    def action_for(self, key: str) -> str | None:
        return next((found.action for _, found in self.bound_keys() if key in found.keys.split()), None)

    async def perform(self, action: str) -> None:
        """Runs an action on the innermost of the pane, the screen and the app that has it."""
        for owner, _ in self._owners():
            if method := getattr(owner, f"action_{action}", None):
                if inspect.isawaitable(result := method()):
                    await result
                return

    async def take_key(self, key: str) -> None:
        if self.active is self.popup and self.popup.hotkey(key):
            return
        typed = " " if key == "space" else key
        if isinstance(self.active, Prompt) and len(typed) == 1:
            self.active.insert(typed)
        elif action := self.action_for(key):
            await self.perform(action)
        elif isinstance(self.active, Prompt):
            self.active.edit(key)

    def on_paste(self, event: events.Paste) -> None:
        if isinstance(self.active, Prompt):
            self.active.insert(event.text)

    def cycle(self) -> Sequence[Canvas]:
        """What Tab goes through."""
        return (self.prompt, *self.panes) if self.STANDING_PROMPT else self.panes

    def _step_pane(self, by: int) -> None:
        cycle = list(self.cycle())
        self.activate(cycle[(cycle.index(self.active) + by) % len(cycle) if self.active in cycle else 0])

    def action_next_pane(self) -> None:
        self._step_pane(1)

    def action_previous_pane(self) -> None:
        self._step_pane(-1)

    def action_zoom(self) -> None:
        self.zoomed = not self.zoomed
        self.rearrange()

    async def action_back(self) -> None:
        if self.investigator.stop_job():
            self.stopped()
        elif self.zoomed:
            self.action_zoom()
        else:
            await self.go_back()

    async def go_back(self) -> None:
        """What Esc does when there is nothing to stop."""
        if self.pane is self.panes[0]:
            self.investigator.show_main()
        else:
            self.activate(self.panes[0])
