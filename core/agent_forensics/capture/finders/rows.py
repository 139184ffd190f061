"""Tables made of lines, whether bars, commas, tabs or alignment part their cells."""

import re
from collections.abc import Iterator
from typing import Literal

from agent_forensics.capture.finders.base import HIDDEN, Span
from agent_forensics.model.regex import regex

Row = list[Span]
Style = Literal["bars", "\t", ",", ";", "，", "columns", "words"]

_BARS = r"(?<!\\)(?:\|\|(?=[A-Za-z]|\s*\Z)|[|│┃║｜┆])"
_QUOTED_OR = r"""(?:(?<![^\s{0}])\\*"(?:[^"]|"")*+\\*"(?=\s*(?:{0}|\Z)))|({0})"""
_SEPARATORS: dict[Style, re.Pattern[str]] = {
    "bars": regex(f"({_BARS})"),
    "\t": regex("(\t)"),
    ",": regex(_QUOTED_OR.format(",")),
    ";": regex(_QUOTED_OR.format(";")),
    "，": regex("(，)"),
    "columns": regex(r"(?<=\S)( {2,})(?=\S)"),
    "words": regex(r"(?<=\S)( +)(?=\S)"),
}
_RULE = regex(r"(?=.*[-=\u2500-\u257f]{2}|.*\|-\|)[-=+:|\s\u2500-\u257f]*\Z")
_GUTTER = regex(r" *\d+→| {2,}\d+\f*\t|[+>] ?(?![-=\d])")  # a viewer's line number, a diff or a quotation
_ROW_COUNT = regex(r"\(\d+ rows?\)")
_ENDS_STRING = regex(r"""(?<!\\)["'](?=[,}\])]|\s*\Z)|\\"(?=[}\]]|, ?\\"\w+\\":)""")
_OPEN_CELL = regex(r'(?m)(?:^|[,;])\\*"[^"]*\Z')
_CLOSES_CELL = regex(r'(?:[^"]|""){0,2000}"[^\n]*')
_WRAPPED = regex(r"""(?s)(\\*["'`]|\*\*(?!\*))(.*?)\1?""")


def style_of(line: str) -> Style:
    """What parts the cells of a line."""
    body = line[_after_gutter(line, 0) :].strip()
    return next((style for style, parts in _SEPARATORS.items() if any(parts.findall(body))), "words")


def is_rule(text: str, start: int) -> bool:
    """Whether the line that starts here is only drawn across a table."""
    return bool(_RULE.match(text[start : start + 200].partition("\n")[0].lstrip("0123456789→ ")))


def cells_of(text: str, start: int, end: int, style: Style) -> Row:
    start = min(_after_gutter(text, start), end)
    cuts = [found.span(1) for found in _SEPARATORS[style].finditer(text, start, end) if found[1]]
    starts, ends = [start, *(cut[1] for cut in cuts)], [*(cut[0] for cut in cuts), end]
    return [trimmed(text, *cell) for cell in zip(starts, ends, strict=True)]


def trimmed(text: str, start: int, end: int) -> Span:
    """A cell without the blanks, quotes or emphasis around it."""
    cell = text[start:end]
    value = cell.strip()
    start += len(cell) - len(cell.lstrip())
    if value[:1] in "\\\"'`*" and (wrapped := _WRAPPED.fullmatch(value)):
        return start + wrapped.start(2), start + wrapped.end(2)
    return start, start + len(value)


def rows_after(text: str, end: int, style: Style, offsets: list[int]) -> Iterator[Row]:
    """The rows after the line of heads that ends here, whose cells start at these offsets."""
    width, follows_row, after_blank = len(offsets), False, False
    for start, stop in _lines_after(text, end, csv=style in (",", ";")):
        if is_rule(text, start):
            continue
        line = text[start:stop]
        if not line.strip():
            if after_blank or style not in (",", ";", "\t"):
                return
            follows_row, after_blank = False, True
            continue
        cells = cells_of(text, start, stop, style)
        if style in ("columns", "words") and len(cells) != width:
            cells = _realigned(text, (start, stop), cells, offsets, style)
        cut_off = (follows_row or stop >= len(text) - 1) and len(cells) > 1 + (style == "bars")
        is_prose = style == "," and ", " in line and (len(cells) > width or after_blank)
        if (len(cells) < width and not cut_off) or is_prose or _ROW_COUNT.match(line):
            return
        follows_row, after_blank = True, False
        yield cells


def _lines_after(text: str, end: int, *, csv: bool) -> Iterator[Span]:
    in_string = text[end - 1 : end] == "\f"
    while text[end : end + 1] == "\n":
        start, end = end + 1, text.find("\n", end + 1)
        end = len(text) if end < 0 else end
        if csv and text.count('"', start, end) % 2 and _OPEN_CELL.search(text, start, end):
            end = rest.end() if (rest := _CLOSES_CELL.match(text, end)) else end  # a cell of several lines
        if in_string and text[end - 1] != "\f":  # the last line of a string, which its quote ends
            yield start, closing.start() if (closing := _ENDS_STRING.search(text, start, end)) else end
            return
        yield start, end


def _after_gutter(text: str, start: int) -> int:
    return gutter.end() if (gutter := _GUTTER.match(text, start)) else start


def _realigned(text: str, line: Span, cells: Row, offsets: list[int], style: Style) -> Row:
    """The cells of a row that has a data frame's number before it, empty cells, or spaces inside cells."""
    if len(cells) == len(offsets) + 1 and offsets[0] and text[slice(*cells[0])].isdigit():
        return cells[1:]
    start, end = line
    edges = [min(start + offset, end) for offset in offsets]
    if style == "words" or HIDDEN in text[start:end] or any(text[at - 1].strip() for at in edges if at < end):
        return []
    return [trimmed(text, *cell) for cell in zip(edges, [*edges[1:], end], strict=True)]
