"""Keeps the panels in step with the timeline."""

from collections.abc import Callable

from agent_forensics.model.operations import Operation
from forensics_tui.drawing.lines import Line
from forensics_tui.drawing.page import Page
from forensics_tui.panels import PANELS
from forensics_tui.panels.detail import detail_page
from forensics_tui.services import Services
from forensics_tui.views import SessionView, Wish
from forensics_tui.widgets.page_pane import PagePane
from forensics_tui.widgets.panel_pane import PanelPane


class Panels:
    """Detail is one of the tabs, or on a wide screen a pane of its own."""

    def __init__(self, touched: Callable[[], None]) -> None:
        self.tabbed = PanelPane("panel", self.pick)
        self.side = PagePane("side", "Detail")
        self.tabbed.when_moved = self.side.when_moved = touched
        self.side_by_side = False
        self.wide = False
        self._picked = "detail"
        self._view: SessionView | None = None
        self._operation: Operation | None = None
        self._detailed: tuple[object, object] | None = None  # which detail is shown, and in what state
        self._shown: object = None

    @property
    def _app(self) -> Services:
        return self.tabbed.investigator

    @property
    def open(self) -> str:
        return "why" if self.wide and self._picked == "detail" else self._picked

    @property
    def detail(self) -> PagePane:
        return self.side if self.wide else self.tabbed

    @property
    def loading(self) -> bool:
        awaited = self._view and self._operation and self.open != "detail"
        return bool(awaited) and self._shown != _asked(self._app.follower.wish)

    def pick(self, name: str) -> None:
        if not (self.wide and name == "detail"):
            self._picked = name
        self.update(self._view, self._operation)

    def resize(self, wide: bool) -> None:
        if wide != self.wide:
            self.wide, self._detailed = wide, None
            self.update(self._view, self._operation)

    def toggle_diffs(self) -> None:
        self.side_by_side = not self.side_by_side
        self.update(self._view, self._operation)

    def update(self, view: SessionView | None, operation: Operation | None, *, stay: bool = False) -> None:
        """With `stay`, a panel that led to the step is not itself moved to it."""
        self._view, self._operation = view, operation
        tabbed, name, follower = self.tabbed, self.open, self._app.follower
        if name != tabbed.tab or not (view and operation):
            tabbed.tab, self._shown = name, None
            tabbed.show(Page())
            self._detailed = None
        tabbed.tabs = [(key, _label(key, view)) for key in PANELS if not (self.wide and key == "detail")]
        tabbed.numbers = {key: self._app.keymap.first(f"panel_{key}") for key in PANELS}
        if name == "detail" or not (view and operation):
            follower.want(panel=None, step=None)
        elif not (stay and follower.wish.panel == name):
            step = operation.step if PANELS[name].per_step else None
            follower.want(panel=name, step=step, side_by_side=self.side_by_side)
        if self.wide or name == "detail":
            self._show_detail(view, operation)
        tabbed.redraw()

    def _show_detail(self, view: SessionView | None, operation: Operation | None) -> None:
        if not (view and operation):
            self.detail.show(Page())
            return
        which = view.id, operation.step
        state = (
            operation, operation.status, view.over, view.findings.get(operation), view.dismissed,
            view.insight.marks.get(operation), self.side_by_side,
        )  # fmt: skip
        if self._detailed != (which, state):
            same = bool(self._detailed and self._detailed[0] == which)
            self._detailed = which, state
            self.detail.show(detail_page(view, operation, self.side_by_side), keep=same)

    def take(self, wish: Wish, page: Page) -> None:
        """A page from the reading thread, which may be for something that is no longer wanted."""
        asked = _asked(wish)
        if asked[:2] != _asked(self._app.follower.wish)[:2]:
            return
        again = asked == self._shown
        # News must not fold up what the user has unfolded and is reading.
        if not (again and self.tabbed.unfolded and self.tabbed.active):
            self.tabbed.show(page, keep=again)
        self._shown = asked


def _asked(wish: Wish) -> tuple[object, ...]:
    return wish.session_id, wish.panel, wish.step, wish.side_by_side


def _label(name: str, view: SessionView | None) -> Line:
    panel = PANELS[name]
    if not view or not (count := panel.badge(view)):
        return ((panel.title, ""),)
    style = "bad" if name == "failures" and view.summary.high else "" if name == "guardrails" else "warn"
    return (panel.title, ""), (f"·{count}" if count < 1000 else "·999+", style)
