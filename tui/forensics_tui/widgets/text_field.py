"""Textual's `TextArea`, for SQL or a note, which may be longer than a line."""

from collections.abc import Callable
from typing import cast

from rich.style import Style
from rich.text import Text
from textual.widgets import TextArea
from textual.widgets.text_area import Document

from forensics_tui.drawing.lines import masked

_MOST_ROWS = 8


class TextField(TextArea):
    DEFAULT_CSS = f"""
    TextField {{
        height: auto; max-height: {_MOST_ROWS}; padding: 0; scrollbar-size: 0 0; background: $background;
    }}
    """

    def __init__(self, edited: Callable[[], None], rewrapped: Callable[[], None]) -> None:
        super().__init__(compact=True, highlight_cursor_line=False)
        self._edited, self._rewrapped = edited, rewrapped
        self.cursor_blink = False

    @property
    def rows(self) -> int:
        return min(self.wrapped_document.height, _MOST_ROWS)

    def typed(self) -> tuple[str, int]:
        """The text, and the cursor's place in it."""
        return self.text, cast(Document, self.document).get_index_from_location(self.cursor_location)

    def put(self, text: str, at: int) -> None:
        self.load_text(text)
        self.move_cursor(cast(Document, self.document).get_location_from_index(min(at, len(self.text))))

    def mark_fault(self, style: Style, start: int, end: int) -> None:
        """Neither SQLite nor a note says where a fault lies."""

    def get_line(self, line_index: int) -> Text:
        return Text(masked(self.document.get_line(line_index)), end="", no_wrap=True)

    def on_text_area_changed(self) -> None:
        self._edited()

    def on_text_area_selection_changed(self) -> None:
        self._edited()

    def on_resize(self) -> None:
        self.call_later(self._rewrapped)  # Textual wraps the text after this handler
