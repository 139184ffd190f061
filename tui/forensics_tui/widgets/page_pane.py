"""A pane that shows a page."""

from collections.abc import Callable, Hashable
from typing import Any, ClassVar

from forensics_tui.drawing.lines import Line
from forensics_tui.drawing.page import Block, Page
from forensics_tui.widgets.pane import Pane


class PagePane(Pane):
    """Enter unfolds a block, or hands it to `when_opened`, which by default goes to its place."""

    SCOPES: ClassVar[tuple[str, ...]] = ("page", "pane")

    def __init__(self, id: str, label: str = "", empty: str = "") -> None:
        super().__init__(id)
        self.page = Page(empty=empty)
        self.label: Line = ((label, "bold"),) if label else ()
        self.footnote: Line = ()
        self.unfolded = False  # the user has opened something on this page
        self.when_moved: Callable[[], None] = lambda: None
        self.when_opened: Callable[[Block], None] = self._visit

    @property
    def selected(self) -> Block | None:
        return self.page.blocks[self.cursor] if self.cursor < self.count else None

    @property
    def selected_item(self) -> Any:
        return self.selected.item if self.selected else None

    def show(self, page: Page, *, keep: bool = False) -> None:
        """With `keep`, the page is a later state of the last one, and the view stays where it is."""
        keep = keep and self.count > 0
        self.page, self.unfolded = page, False
        if keep:
            self.forget()
            self.redraw()
        else:
            self.rewind()
            if page.show_end:
                self.put_cursor(self.count - 1)
            self.put_cursor(page.start, centre=page.rows)

    def go_near(self, step: int) -> None:
        """On a page that is in order of steps, puts the cursor where that step is."""
        steps = [(block.place.step or 0) if block.place else 0 for block in self.page.blocks]
        reached = max((each for each in steps if each <= step), default=0)
        self.put_cursor(steps.index(reached) if reached else 0, centre=True)

    @property
    def count(self) -> int:
        return len(self.page.blocks)

    def item(self, index: int, width: int) -> list[Line]:
        block = self.page.blocks[index]
        lines = [line or ((" ", ""),) for line in block.draw(width)]
        return [(), *lines] if block.gap and index else lines

    def item_key(self, index: int) -> Hashable:
        return self.page.blocks[index]

    def title(self) -> Line:
        return self.label

    def remark(self) -> Line:
        return self.footnote

    def heading(self, width: int) -> list[Line]:
        return self.page.heading(width) if self.page.heading else []

    def empty(self) -> str:
        return self.page.empty

    @property
    def cursor_is_bar(self) -> bool:
        return self.page.rows

    def selected_value(self) -> Any:
        value = self.page.blocks[self.cursor].value
        return super().selected_value().strip() if value is None else value

    def moved(self) -> None:
        self.when_moved()

    def activate(self) -> None:
        self.action_jump()

    def action_jump(self) -> None:
        block = self.selected
        if block and block.more:
            self.page.blocks[self.cursor : self.cursor + 1] = block.more()
            self.unfolded = True
            self.redraw()
        elif block:
            self.when_opened(block)

    def _visit(self, block: Block) -> None:
        if block.place:
            self.investigator.visit(block.place)
