"""Keeps the panels in step with the timeline."""

import time
from collections.abc import Callable, Sequence

from agent_forensics.model.operations import Operation
from forensics_tui.drawing.lines import Line
from forensics_tui.drawing.page import Page
from forensics_tui.panels import PANELS
from forensics_tui.panels.detail import detail_page, run_page
from forensics_tui.services import Services
from forensics_tui.views import SessionView, ViewRequest
from forensics_tui.widgets.page_pane import PagePane
from forensics_tui.widgets.panel_pane import PanelPane

_SLOW_SECONDS = 0.15  # a quicker page comes with no word before it


class Panels:
    """Detail is one of the tabs, or on a wide screen a pane of its own."""

    def __init__(self, touched: Callable[[], None]) -> None:
        self.tabbed = PanelPane("panel", self.pick)
        self.side = PagePane("side", "Detail")
        self.tabbed.when_moved = self.side.when_moved = touched
        self.side_by_side = False
        self.wide = False
        self._picked = "detail"
        self._picked_in: str | None = None  # the session that was open then
        self._from_start = False
        self._run: Sequence[Operation] = ()
        self._view: SessionView | None = None
        self._operation: Operation | None = None
        self._detailed: tuple[object, object] | None = None  # which detail is shown, and in what state
        self._shown: object = None
        self._blank_since: float | None = None

    @property
    def _app(self) -> Services:
        return self.tabbed.investigator

    @property
    def open(self) -> str:
        """The one that was picked, unless that was in another session and it has nothing to show in this."""
        view, name = self._view, self._picked
        if view and view.id != self._picked_in and not PANELS[name].applies(view):
            name = "detail"
        return "why" if self.wide and name == "detail" else name

    @property
    def detail(self) -> PagePane:
        return self.side if self.wide else self.tabbed

    @property
    def loading(self) -> bool:
        awaited = self._view and self._operation and self.open != "detail"
        return bool(awaited) and self._shown != _asked(self._app.follower.request)

    def pick(self, name: str, *, from_start: bool = False) -> None:
        """Unless it is read `from_start`, the conversation opens at the selected step."""
        self._from_start = from_start
        if from_start and name == self.tabbed.tab:
            self.tabbed.rewind()
        if not (self.wide and name == "detail"):
            self._picked, self._picked_in = name, self._app.follower.request.session_id
        self._refresh()

    def resize(self, wide: bool) -> None:
        if wide != self.wide:
            self.wide, self._detailed = wide, None
            self._refresh()

    def toggle_diffs(self) -> None:
        self.side_by_side = not self.side_by_side
        self._refresh()

    def update(
        self,
        view: SessionView | None,
        operation: Operation | None,
        run: Sequence[Operation] = (),
        *,
        stay: bool = False,
    ) -> None:
        """With `stay`, a panel that led to the step is not itself moved to it."""
        moved = operation is not self._operation
        self._view, self._operation, self._run = view, operation, run
        self._from_start &= not moved
        self._refresh(stay=stay)
        if moved and not stay:
            self._keep_chat_in_step()

    def _refresh(self, *, stay: bool = False) -> None:
        view, operation = self._view, self._operation
        tabbed, name, follower = self.tabbed, self.open, self._app.follower
        if name != tabbed.tab or not (view and operation):
            tabbed.tab, self._shown = name, None
            tabbed.show(Page())
            self._detailed, self._blank_since = None, time.monotonic()
            self._app.animate_for_now()
        tabbed.tabs = [(key, _label(key, view)) for key in PANELS if key == name or self.has_tab(key)]
        tabbed.numbers = {key: self._app.keymap.first(f"panel_{key}") for key in PANELS}
        if name == "detail" or not (view and operation):
            follower.want(panel=None, step=None)
        elif not (stay and follower.request.panel == name and PANELS[name].rows == 1):
            share = PANELS[name].rows
            index = 0 if self._from_start else operation.index
            step = view.operations[index // share * share].step if share else None
            follower.want(panel=name, step=step, side_by_side=self.side_by_side)
        if self.wide or name == "detail":
            self._show_detail(view, operation)
        tabbed.redraw()

    def say_if_slow(self) -> None:
        since = self._blank_since
        if since and self._shown is None and self.loading and time.monotonic() > since + _SLOW_SECONDS:
            self._blank_since = None
            self.tabbed.show(Page(empty="Reading…"))

    def has_tab(self, name: str) -> bool:
        return not (self.wide and name == "detail") and bool(self._view and PANELS[name].applies(self._view))

    def _keep_chat_in_step(self) -> None:
        if self.open == "chat" and self._operation and not self._from_start:
            self.tabbed.go_near(self._operation.step)

    def _show_detail(self, view: SessionView | None, operation: Operation | None) -> None:
        if not (view and operation):
            self.detail.show(Page())
            return
        which = view.id, operation.step
        state = (
            operation, operation.status, view.over, view.findings.get(operation), view.dismissed,
            view.insight.marks.get(operation), self.side_by_side, self._run,
        )  # fmt: skip
        if self._detailed != (which, state):
            same = bool(self._detailed and self._detailed[0] == which)
            self._detailed = which, state
            page = run_page(view, self._run) if self._run else detail_page(view, operation, self.side_by_side)
            self.detail.show(page, keep=same)

    def take(self, request: ViewRequest, page: Page) -> None:
        """A page from the reading thread, which may be for something that is no longer wanted."""
        asked = _asked(request)
        if asked[:2] != _asked(self._app.follower.request)[:2]:
            return
        again = asked == self._shown
        # News must not fold up what the user has unfolded and is reading.
        if not (again and self.tabbed.unfolded and self.tabbed.active):
            self.tabbed.show(page, keep=again)
        if not again:
            self._keep_chat_in_step()
        self._shown = asked


def _asked(request: ViewRequest) -> tuple[object, ...]:
    return request.session_id, request.panel, request.step, request.side_by_side


def _label(name: str, view: SessionView | None) -> Line:
    panel = PANELS[name]
    count, style = panel.badge(view) if view else (0, "")
    return (panel.title, ""), *([(f"·{count}" if count < 1000 else "·999+", style)] if count else [])
