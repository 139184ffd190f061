"""Textual's `Input`, for a query or a number."""

import asyncio
from collections.abc import Callable

from rich.highlighter import Highlighter
from rich.style import Style
from rich.text import Text
from textual.suggester import Suggester
from textual.widgets import Input

from forensics_tui.drawing.lines import masked


class _Suggestion(Suggester):
    def __init__(self, suggest: Callable[[], str | None]) -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self._suggest = suggest

    async def get_suggestion(self, value: str) -> str | None:
        await asyncio.sleep(0)  # Textual asks before it has moved the cursor
        return self._suggest()


class _Marks(Highlighter):
    def __init__(self, field: "LineField") -> None:
        self._field = field

    def highlight(self, text: Text) -> None:
        text.plain = masked(self._field.value)
        text.stylize(*self._field.fault)


class LineField(Input):
    """`suggest` gives the text as it might go on, which is shown faintly for → to take."""

    DEFAULT_CSS = "LineField, LineField:focus { background: $background; background-tint: transparent; }"
    rows = 1

    def __init__(self, edited: Callable[[], None], suggest: Callable[[], str | None]) -> None:
        super().__init__(suggester=_Suggestion(suggest), select_on_focus=False, compact=True)
        self._edited = edited
        self.fault = Style(), 0, 0
        self.highlighter, self.cursor_blink = _Marks(self), False

    def typed(self) -> tuple[str, int]:
        """The text, and the cursor's place in it."""
        return self.value, self.cursor_position

    def put(self, text: str, at: int) -> None:
        self.value = text
        self.cursor_position = at

    def mark_fault(self, style: Style, start: int, end: int) -> None:
        self.fault = style, start, end
        self.refresh()

    def on_input_changed(self) -> None:
        self._edited()

    def watch_selection(self) -> None:
        self.call_later(self._edited)
