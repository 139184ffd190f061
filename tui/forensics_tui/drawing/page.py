"""A page is a list of blocks. Each is laid out only when it comes into view, so length costs little."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec

from forensics_tui.drawing.lines import Line, Span, cut, fit, width_of, wrap

T = TypeVar("T")
Draw = Callable[[int], list[Line]]

_SAMPLED_ROWS = 300
_LONGEST_TEXT = 4000  # anything that may be longer goes through `values`, which folds it


class Place(NamedTuple):
    """Where Enter leads. Without a step, it is the session's likely cause."""

    session_id: str
    step: int | None = None
    panel: str | None = None


class Block(msgspec.Struct, eq=False):
    """What the cursor rests on."""

    draw: Draw
    place: Place | None = None
    value: Any = None  # what is copied or paged, if not the text as shown
    item: Any = None  # the finding, incident or row that it stands for
    more: "Callable[[], list[Block]] | None" = None  # what Enter puts in its stead
    gap: bool = False  # a blank line above


class Page(msgspec.Struct):
    """`empty` is shown in place of no blocks, and says what to do next."""

    blocks: list[Block] = []
    empty: str = ""
    heading: Draw | None = None  # stays put above the blocks
    start: int = 0  # the block to open on
    show_end: bool = False  # with as much as fits of what comes after that block
    rows: bool = False  # a table, whose cursor is a bar


def text(*spans: Span, first: Line = (), rest: Line | None = None, **details: Any) -> Block:
    """A wrapped paragraph."""
    short = [(t if len(t) <= _LONGEST_TEXT else t[:_LONGEST_TEXT] + "…", style) for t, style in spans]
    return Block(lambda width: wrap(short, width, first, rest), **details)


def row(*spans: Span, **details: Any) -> Block:
    """One line, cut to fit."""
    return Block(lambda width: [cut(spans, width)], **details)


def heading(title: str, *after: Span, **details: Any) -> Block:
    """A section's title, with a rule to the edge."""

    def draw(width: int) -> list[Line]:
        line = cut(((title, "bold"), *(((" ", ""), *after) if after else ()), (" ", "")), width)
        return [(*line, ("─" * (width - width_of(line)), "border"))]

    return Block(draw, gap=True, **details)


class Column(NamedTuple):
    """Columns are as wide as their cells, up to `most`. One without a limit takes what is left."""

    title: str
    most: int | None = 28
    right: bool = False
    needs: int = 0  # left out of a table narrower than this


Cell = Span | list[Span] | Callable[[int], Line]  # the last is a chart, drawn at the column's width


class Table:
    """Lays out rows of cells. Widths come from the first rows, so that a long table costs no more."""

    def __init__(self, columns: Sequence[Column], sample: Sequence[Sequence[Cell]]) -> None:
        self._columns = columns
        self._natural = [
            max([len(column.title), *(width_of(_line(cells[at], 0, 200)) for cells in sample)])
            for at, column in enumerate(columns)
        ]

    def heading(self, width: int) -> list[Line]:
        return self.draw([(column.title, "muted bold") for column in self._columns], width)

    def draw(self, cells: Sequence[Cell], width: int) -> list[Line]:
        line: list[Span] = []
        for at, size in self._widths(width).items():
            line += [*fit(_line(cells[at], size, size), size, right=self._columns[at].right), ("  ", "")]
        return [cut(line[:-1], width)]

    def _widths(self, width: int) -> dict[int, int]:
        shown = {at: column for at, column in enumerate(self._columns) if width >= column.needs}
        sizes = {at: min(self._natural[at], column.most or 12) for at, column in shown.items()}
        spare = width - sum(sizes.values()) - 2 * (len(sizes) - 1)
        flexible = [at for at, column in shown.items() if column.most is None]
        for at in flexible if spare > 0 else ():
            sizes[at] += spare // len(flexible)
        while spare < 0 and sizes[widest := max(sizes, key=sizes.__getitem__)] > 6:
            sizes[widest] -= 1
            spare += 1
        return sizes


def table(
    columns: Sequence[Column],
    items: Sequence[T],
    cells: Callable[[T], Sequence[Cell]],
    place: Callable[[T], Place | None] = lambda _: None,
    empty: str = "",
) -> Page:
    """A page with one row for each item."""
    layout = Table(columns, [cells(item) for item in items[:_SAMPLED_ROWS]])

    def block(item: T) -> Block:
        return Block(lambda width: layout.draw(cells(item), width), place(item), item=item)

    return Page(list(map(block, items)), empty, layout.heading if items else None, rows=True)


def inline(page: Page) -> list[Block]:
    """A table as part of another page."""
    return [Block(page.heading), *page.blocks] if page.heading else page.blocks


def _line(cell: Cell, width: int, most: int) -> Line:
    if callable(cell):
        return cell(width)
    return cut(cell if isinstance(cell, list) else [cell], most)
