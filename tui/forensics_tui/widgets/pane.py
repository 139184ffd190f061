"""A framed list with a cursor. It lays out only the items in view, so its length does not matter."""

from collections.abc import Hashable
from typing import Any, ClassVar

from textual import events

from forensics_tui.drawing.lines import Finder, Line, fit, highlighted, plain, styled, wrap
from forensics_tui.widgets.canvas import Canvas
from forensics_tui.widgets.frame import framed

_KEPT_ITEMS = 400
_WHEEL_LINES = 3


class Pane(Canvas, can_focus=True):
    """Subclasses give `count` and `item`. An item may be several lines, and taller than the pane."""

    SCOPES: ClassVar[tuple[str, ...]] = ("pane",)

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id)
        self.cursor = 0
        self.finder: Finder | None = None
        self._top = (0, 0)  # the first item in view, and how many of its lines are above the view
        self._laid_out: dict[Hashable, list[Line]] = {}
        self._owners: list[int] = []  # the item on each line of the view
        self._heading: list[Line] = []

    @property
    def count(self) -> int:
        raise NotImplementedError

    def item(self, index: int, width: int) -> list[Line]:
        """An item's lines. A first one that is empty is a gap, and no part of the selection."""
        raise NotImplementedError

    def item_key(self, index: int) -> Hashable:
        """Equal for as long as the item looks the same."""
        raise NotImplementedError

    def title(self) -> Line:
        return ()

    def remark(self) -> Line:
        """What the bottom edge says."""
        return ()

    def heading(self, width: int) -> list[Line]:
        """Lines that stay put above the items."""
        return []

    def empty(self) -> str:
        """What to say in place of no items."""
        return ""

    def selected_value(self) -> Any:
        return "\n".join(plain(line).rstrip() for line in self.item(self.cursor, 1000) if line)

    def moved(self) -> None:
        """The user moved the cursor."""

    def activate(self) -> None:
        """What a double click does."""

    @property
    def cursor_is_bar(self) -> bool:
        return True

    @property
    def has_selection(self) -> bool:
        return True

    @property
    def last_in_view(self) -> int:
        return self._top[0] + self.view_height

    @property
    def inner_width(self) -> int:
        return max(self.columns - 4, 1)

    @property
    def view_height(self) -> int:
        return max(self.height - 2 - len(self._heading), 1)

    def forget(self) -> None:
        """Drops what was laid out."""
        self._laid_out.clear()

    def resized(self) -> None:
        self.forget()
        self._top = (self._top[0], 0)
        self._reveal()

    def put_cursor(self, index: int, *, centre: bool = False) -> None:
        """Moves the cursor into view; with `centre`, some way from the edge."""
        self.cursor = max(min(index, self.count - 1), 0)
        self._reveal(centre=centre)
        self.redraw()

    def shift(self, items: int) -> None:
        """Items came or went above the cursor, which stays on its item. A view of the top stays there."""
        self.cursor += items
        top, hidden = self._top
        if top or self.cursor >= self.view_height:
            self._top = (max(top + items, 0), hidden)

    def rewind(self) -> None:
        self.cursor, self._top = 0, (0, 0)
        self.forget()

    def draw(self) -> list[Line]:
        if self.columns < 6 or self.height < 3:
            return [fit((), self.columns)] * self.height
        width = self.inner_width
        self._measure_heading()
        body = [((" ", ""), *fit(line, width + 1)) for line in self._heading] + self._view()
        body += [fit((), width + 2)] * (self.height - 2 - len(body))
        return framed(
            body, self.columns, self.title(), self.remark(), focused=self.active, thumb=self._thumb()
        )

    def _measure_heading(self) -> None:
        self._heading = self.heading(self.inner_width)[: max(self.height - 3, 0)]

    def _view(self) -> list[Line]:
        width, height = self.inner_width, self.view_height
        self._owners = []
        if not self.count:
            why = self.empty()
            said = wrap([(why, "bad" if why.startswith("✗") else "muted")], width)
            return [
                fit(((" ", ""), *line), width + 2) for line in ([()] if height > len(said) else []) + said
            ][:height]
        self._clamp()
        index, hidden = self._top
        view: list[Line] = []
        cursor = self.cursor if self.has_selection else None
        while index < self.count and len(view) < height:
            for line in self._lines(index)[hidden : hidden + height - len(view)]:
                view.append(self._decorated(line, index == cursor))
                self._owners.append(index)
            index, hidden = index + 1, 0
        return view

    def _decorated(self, line: Line, selected: bool) -> Line:
        if not line:
            return fit((), self.inner_width + 2)
        if self.finder:
            line = highlighted(line, self.finder)
        if not selected or not (self.cursor_is_bar or self.active):
            return ((" ", ""), *line, (" ", ""))
        line = (("▌", "focus" if self.active else "faint"), *line, (" ", ""))
        if not self.cursor_is_bar:
            return line
        bar = "cursor" if self.active else "resting"
        return tuple(span if "match" in span[1] else styled([span], bar)[0] for span in line)

    def _lines(self, index: int) -> list[Line]:
        key = self.item_key(index)
        if (lines := self._laid_out.get(key)) is None:
            if len(self._laid_out) > _KEPT_ITEMS:
                self.forget()
            width = self.inner_width
            drawn = self.item(index, width)
            lines = [fit(line, width) if line or at else () for at, line in enumerate(drawn)] or [()]
            self._laid_out[key] = lines
        return lines

    def _thumb(self) -> range:
        """The part of the right edge that shows where the view is."""
        if not self._owners or (self._top == (0, 0) and self._end() == (0, 0)):
            return range(0)
        height = self.view_height
        size = min(max(height * len(set(self._owners)) // self.count, 1), max(height - 1, 1))
        last = self._top >= self._end()
        start = height - size if last else min(height * self._top[0] // self.count, height - size)
        return range(len(self._heading) + start, len(self._heading) + start + size)

    def _back(self, index: int, lines: int) -> tuple[int, int]:
        """The position so many lines above the start of an item."""
        while lines > 0 and index > 0:
            index -= 1
            lines -= len(self._lines(index))
        return index, max(-lines, 0)

    def _end(self) -> tuple[int, int]:
        """The position from which the last line is at the bottom. Far from it, there is no need to know."""
        if self.count - self._top[0] > self.view_height:
            return self.count, 0
        return self._back(self.count, self.view_height)

    def _clamp(self) -> None:
        self.cursor = max(min(self.cursor, self.count - 1), 0)
        self._top = min(self._top, self._end())

    def _reveal(self, *, centre: bool = False) -> None:
        if not self.count or not self.height:
            return
        self._measure_heading()
        self.cursor = min(self.cursor, self.count - 1)
        spare = max(self.view_height - len(self._lines(self.cursor)), 0)  # a taller item shows its start
        latest = (self.cursor, 0)
        earliest = self._back(self.cursor, spare)
        if centre:  # what followed a step matters as much as what led to it
            earliest = self._back(self.cursor, max(spare - self.view_height // 2, 0))
        if not earliest <= self._top <= latest:
            nearest = latest if self._top > latest else earliest
            self._top = self._back(self.cursor, min(self.view_height // 4, spare)) if centre else nearest

    def scroll_lines(self, lines: int) -> None:
        index, hidden = self._top
        hidden += lines
        if hidden < 0:
            index, hidden = self._back(index, -hidden)
        while index < self.count - 1 and hidden >= len(self._lines(index)):
            index, hidden = index + 1, hidden - len(self._lines(index))
        self._top = (index, hidden)
        self._clamp()

    def _go(self, index: int) -> None:
        self.put_cursor(index)
        self.moved()

    def _hidden_below(self) -> bool:
        """Whether the selected item runs on past the bottom."""
        if not self._owners or self._owners[-1] != self.cursor:
            return False
        above = self._top[1] if self._top[0] == self.cursor else 0
        return above + self._owners.count(self.cursor) < len(self._lines(self.cursor))

    def action_down(self) -> None:
        if self._hidden_below():
            self.scroll_lines(1)
            self.redraw()
        else:
            self._go(self.cursor + 1)

    def action_up(self) -> None:
        if self._top[0] == self.cursor and self._top[1]:
            self.scroll_lines(-1)
            self.redraw()
        else:
            self._go(self.cursor - 1)

    def _turn_page(self, direction: int) -> None:
        if not self._owners:
            return
        before = self._top
        line = self._owners.index(self.cursor) if self.cursor in self._owners else 0
        self.scroll_lines(direction * max(self.view_height - 1, 1))
        self._view()
        edge = self.count - 1 if direction > 0 else 0
        self.cursor = edge if self._top == before else self._owners[min(line, len(self._owners) - 1)]
        self.redraw()
        self.moved()

    def action_page_down(self) -> None:
        self._turn_page(1)

    def action_page_up(self) -> None:
        self._turn_page(-1)

    def action_top(self) -> None:
        self._top = (0, 0)
        self._go(0)

    def action_bottom(self) -> None:
        self._go(self.count - 1)
        if self.count:
            self.scroll_lines(len(self._lines(self.cursor)))
            self.redraw()

    def action_copy(self) -> None:
        if self.count:
            self.investigator.copy(self.selected_value())

    def action_pager(self) -> None:
        if self.count:
            self.investigator.page(self.selected_value())

    def on_click(self, event: events.Click) -> None:
        if not self.host.clicked(self):
            return
        line = event.y - 1 - len(self._heading)
        if event.y == 0:
            self.title_clicked(event.x - 3)
        if not 0 <= line < len(self._owners):
            return
        if event.x == self.columns - 1:
            self._go(line * (self.count - 1) // max(self.view_height - 1, 1))
        elif event.chain > 1:
            self.activate()
        else:
            self._go(self._owners[line])

    def title_clicked(self, x: int) -> None:
        """The user clicked so many cells into the title."""

    def scrolled(self) -> None:
        """The user turned the wheel."""

    def _wheel(self, event: events.MouseEvent, lines: int) -> None:
        event.stop()
        if self.count:
            self.scroll_lines(lines)
            self.scrolled()
            self.redraw()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._wheel(event, _WHEEL_LINES)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._wheel(event, -_WHEEL_LINES)
