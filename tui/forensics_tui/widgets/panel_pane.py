"""The pane under the timeline, whose title is a row of tabs."""

from collections.abc import Callable
from typing import ClassVar

from forensics_tui.drawing.lines import Line, Span, width_of
from forensics_tui.widgets.page_pane import PagePane

Tab = tuple[str, Line]  # a name, and what the tab says


class TabbedPane(PagePane):
    """When the tabs do not all fit, those around the open one do."""

    def __init__(self, id: str, picked: Callable[[str], None]) -> None:
        super().__init__(id)
        self._picked = picked
        self.tabs: list[Tab] = []
        self.tab = ""
        self.numbers: dict[str, str] = {}  # the key of each tab, shown where there is room

    def _cells(self) -> list[Tab]:
        room = self.columns - 6
        for numbered, pad in ((True, " "), (True, ""), (False, "")):
            cells = [(name, self._cell(name, label, numbered, pad)) for name, label in self.tabs]
            if sum(width_of(cell) for _, cell in cells) <= room:
                return cells
        while len(cells) > 1 and sum(width_of(cell) for _, cell in cells) > room:
            cells.pop(0 if self.tab in [name for name, _ in cells[len(cells) // 2 :]] else -1)
        return cells

    def _cell(self, name: str, label: Line, numbered: bool, pad: str) -> Line:
        number: list[Span] = (
            [(self.numbers[name] + (pad or ":"), "faint")] if numbered and name in self.numbers else []
        )
        spans = [(pad, ""), *number, *label, (" ", "")]
        return tuple(
            (text, f"{style} tab" if name == self.tab else style or "muted") for text, style in spans
        )

    def title(self) -> Line:
        return tuple(span for _, cell in self._cells() for span in cell)

    def title_clicked(self, x: int) -> None:
        for name, cell in self._cells():
            if 0 <= x < width_of(cell):
                self._picked(name)
            x -= width_of(cell)

    def step_tab(self, by: int) -> None:
        names = [name for name, _ in self.tabs]
        if self.tab in names:
            self._picked(names[(names.index(self.tab) + by) % len(names)])


class PanelPane(TabbedPane):
    SCOPES: ClassVar[tuple[str, ...]] = ("panel", "pane")

    def action_panel_left(self) -> None:
        self.step_tab(-1)

    def action_panel_right(self) -> None:
        self.step_tab(1)
