"""A widget that is a list of lines, and repaints only those that changed."""

from typing import ClassVar, Protocol, cast

from textual import events
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from forensics_tui.bindings import Scoped
from forensics_tui.drawing.lines import Line
from forensics_tui.services import Services


class Host(Protocol):
    """What a widget can ask of its screen."""

    @property
    def active(self) -> "Canvas": ...
    def rearrange(self) -> None: ...
    def clicked(self, widget: "Canvas") -> bool: ...
    def prompt_cancelled(self) -> None: ...
    def prompt_left(self) -> None: ...
    def action_previous_pane(self) -> None: ...


class Canvas(Scoped, Widget, inherit_bindings=False):
    """Subclasses give `draw`, and call `redraw` whenever their state may have changed."""

    ALLOW_SELECT: ClassVar[bool] = False
    FOCUS_ON_CLICK: ClassVar[bool] = False  # its screen decides that

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.lines: list[Line] = []
        self.columns = self.height = 0

    @property
    def investigator(self) -> Services:
        return cast(Services, self.app)

    @property
    def host(self) -> Host:
        return cast(Host, self.screen)

    @property
    def active(self) -> bool:
        """Whether the keys go here."""
        return self.host.active is self

    @property
    def focus_target(self) -> Widget:
        """What has Textual's focus while this is active."""
        return self

    def on_hide(self, event: events.Hide) -> None:
        event.prevent_default()  # Textual would move the focus, though a pane may be active with no room

    def draw(self) -> list[Line]:
        """`height` lines, each of exactly `columns` cells."""
        raise NotImplementedError

    def place(self, columns: int, height: int) -> None:
        """Takes a size from the layout, which repaints after it; no size means hidden."""
        if (columns, height) != (self.columns, self.height):
            self.columns, self.height = columns, height
            self.resized()
            self.lines = self.draw() if columns and height else []

    def resized(self) -> None:
        """For subclasses that keep something that depends on the size."""

    def redraw(self) -> None:
        if not (self.columns and self.height):
            return
        old, self.lines = self.lines, self.draw()
        changed = [y for y, line in enumerate(self.lines) if y >= len(old) or line != old[y]]
        if len(changed) > 4:
            self.refresh(Region(0, changed[0], self.columns, changed[-1] - changed[0] + 1))
        elif changed:
            self.refresh(*(Region(0, y, self.columns, 1) for y in changed))

    def render_lines(self, crop: Region) -> list[Strip]:
        strip, lines = self.investigator.palette.strip, self.lines
        blank: Line = ((" " * self.columns, ""),)
        strips = [strip(lines[y] if y < len(lines) else blank, self.columns) for y in crop.line_range]
        return (
            strips if crop.column_span == (0, self.columns) else [s.crop(*crop.column_span) for s in strips]
        )
