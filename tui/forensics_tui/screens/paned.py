"""What every screen has: a top bar, panes that take turns with the keys, a prompt and a footer."""

from collections.abc import Callable, Sequence
from typing import ClassVar, cast

from textual import events
from textual.app import ComposeResult
from textual.binding import ActiveBinding
from textual.geometry import Region, Size
from textual.screen import Screen

from forensics_tui.bindings import Scoped, scopes_at
from forensics_tui.drawing.page import Page
from forensics_tui.keys import Key
from forensics_tui.services import Services
from forensics_tui.widgets.bars import StatusBar, TopBar
from forensics_tui.widgets.canvas import Canvas
from forensics_tui.widgets.choice import Choice
from forensics_tui.widgets.footer import KeyFooter
from forensics_tui.widgets.pane import Pane
from forensics_tui.widgets.prompt import Prompt, Question
from forensics_tui.widgets.tiles import Plan, Tiles

_SHORTEST = 12  # lines; fewer have room for only one pane


class PanedScreen(Scoped, Screen[None], inherit_bindings=False):
    """Subclasses give their panes, and `tile` them. The `active` pane or prompt has the focus."""

    BLANK: ClassVar[bool] = True
    AUTO_FOCUS: ClassVar[str | None] = ""
    SCOPES: ClassVar[tuple[str, ...]] = ("screen",)
    STANDING_PROMPT: ClassVar[bool] = False  # at the top and always there, as against called up at the bottom

    def __init__(self, *panes: Pane) -> None:
        super().__init__()
        self.panes = panes
        self.pane = panes[0]  # the active one, or the one to go back to from the prompt
        self.active: Canvas = self.pane
        self.top_bar, self.status_bar, self.prompt, self.footer = TopBar(), StatusBar(), Prompt(), KeyFooter()
        self._tiles = Tiles(self._plan, self.top_bar, *panes, self.prompt, self.status_bar)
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

    def on_mount(self) -> None:
        self.focus_active()
        self._add_footer()

    def _add_footer(self) -> None:
        """Its keys are many widgets, which the first paint does not wait for."""
        if self.investigator.painted and not self.footer.parent:
            self._tiles.mount(self.footer)

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        """The first screen has only just been styled."""
        if not self.investigator.painted:
            event.refresh_styles = False

    def focus_active(self) -> None:
        self.set_focus(self.active.focus_target, scroll_visible=False)
        self.investigator.apply_keymap()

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

    def _footer_keys(self) -> list[tuple[str, Key]]:
        idle = ["complete"] * (not self.prompt.offering) + ["leave"] * (not self.STANDING_PROMPT)
        keys = [(scope, key._replace(footer=self.footer_label(key))) for scope, key in self.bound_keys()]
        return [(scope, key) for scope, key in keys if key.footer and key.action not in idle]

    def bound_keys(self) -> list[tuple[str, Key]]:
        """The keys that work now, each with its scope."""
        return self.investigator.keymap.resolve(scopes_at(self.active))

    @property
    def active_bindings(self) -> dict[str, ActiveBinding]:
        return self.footer.labelled(super().active_bindings)

    def redraw_top_bar(self) -> None:
        self.top_bar.redraw()

    def _plan(self, size: Size) -> Plan:
        width, height = size
        said = min(self.status_bar.height_at(width), max(height - 1, 0))
        area = Region(0, 1, width, max(height - 1 - max(said, 1), 0))
        plan: Plan = {
            self.top_bar: Region(0, 0, width, 1),
        }
        if self.footer.parent:
            self.footer.offer(self._footer_keys(), width)
            plan[self.footer] = Region(0, height - 1, width, 1)
        plan[self.status_bar] = Region(0, height - said, width, said)
        if self.STANDING_PROMPT or self.active is self.prompt:
            need = min(self.prompt.height_at(width), area.height)
            if self.STANDING_PROMPT:
                plan[self.prompt], area = area.split_horizontal(need)
            else:
                area, plan[self.prompt] = area.split_horizontal(area.height - need)
        plan |= {self.pane: area} if self.zoomed or height < _SHORTEST else self.tile(area)
        self._planned = size, plan
        return plan

    def rearrange(self) -> None:
        """Redraws everything, and moves the panes if they now belong elsewhere."""
        if self._planned:
            self._add_footer()
            size, before = self._planned
            if self._plan(size) != before:
                self._tiles.rearrange(size)
            for widget in self._planned[1]:
                if isinstance(widget, Canvas):
                    widget.redraw()

    def repaint(self) -> None:
        """The same lines now have other colours."""
        for widget in self._tiles.children:
            widget.refresh()

    def activate(self, widget: Canvas) -> None:
        self.active = widget
        if isinstance(widget, Pane) and widget in self.panes:
            self.pane = widget
        self.focus_active()
        self.rearrange()

    def clicked(self, widget: Canvas) -> bool:
        """Gives a widget the keys, and says whether the click is to count in it as well."""
        if widget.active:
            return True
        if self.active is self.prompt and not self.STANDING_PROMPT:
            return False
        self.activate(widget)
        return True

    def ask(self, question: Question) -> None:
        self.prompt.ask(question)
        self.activate(self.prompt)

    def choose(self, title: str, choices: Sequence[Choice], start: int = 0, above: str = "") -> None:
        """Opens a short menu."""
        from forensics_tui.screens.popups import Menu

        self.app.push_screen(Menu(title, choices, start, above))

    def pick(
        self, title: str, choices: Sequence[Choice], otherwise: Callable[[str], object] | None = None
    ) -> None:
        """Opens a long menu, which narrows as one types."""
        from forensics_tui.screens.picker import Picker

        self.app.push_screen(Picker(title, choices, otherwise))

    def present(self, title: str, page: Page, width: int) -> None:
        """Opens a page to read."""
        from forensics_tui.screens.popups import PagePopup

        self.app.push_screen(PagePopup(title, page, width))

    def leave_prompt(self) -> None:
        self.activate(self.pane)

    def prompt_cancelled(self) -> None:
        if not self.STANDING_PROMPT:
            self.leave_prompt()
        elif self.investigator.stop_job():
            self.stopped()
        else:
            self.investigator.show_main()

    def prompt_left(self) -> None:
        if self.STANDING_PROMPT:
            self.leave_prompt()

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
