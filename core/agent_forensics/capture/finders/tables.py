"""Cells under a telling column head, or beside a telling row head, however the table is drawn."""

import re
from collections.abc import Iterable, Iterator

from agent_forensics.capture.finders.base import HIDDEN, Hit, Span, line_before
from agent_forensics.capture.finders.extent import Label
from agent_forensics.capture.finders.looks import fits, is_ordinary, looks_secret
from agent_forensics.capture.finders.names import Field, field_named
from agent_forensics.model.regex import regex

_WIDEST = 4000  # characters in a line of column heads
_BARS = r"(?<!\\)[|│┃║｜┆]"
_ENDS_CELL = regex(
    r"""(?: ?\([^()\n]{1,30}\))?(?:\\*["'`]|\*\*)?(?: *[|│┃║｜┆]|\f*[,;\t，\])<]|  | ?[\f\r\n])| \S"""
)
_RULE = regex(r"[-=+:|\s\u2500-\u257f]*[-=\u2500-\u257f]{2}[-=+:|\s\u2500-\u257f]*\Z")
_GUTTER = regex(r" *\d+→| {2,}\d+\f*\t|[+>] ?(?![-=\d])")  # a viewer's line number, a diff or a quotation
_OPENS_STRING = regex(r""".*(?:: ?|[=(\[] ?b?)\\*["']""")
_ROW_COUNT = regex(r"\(\d+ rows?\)")
_HEAD = regex(r"[\w#(][^=\n{}<>\[\]'\"|:]{0,47}:?|")
_QUOTED_OR = r"""(?:(?<![^\s{0}])\\*"(?:[^"]|"")*"(?=\s*(?:{0}|\Z)))|({0})"""
_SEPARATORS = {
    "bars": regex(f"({_BARS})"),
    "\t": regex("(\t)"),
    ",": regex(_QUOTED_OR.format(",")),
    ";": regex(_QUOTED_OR.format(";")),
    "，": regex("(，)"),
    "columns": regex(r"(?<=\S)( {2,})(?=\S)"),
    "words": regex(r"(?<=\S)( +)(?=\S)"),
}
_ITEM = (
    r"""\\*"(?:[^"\\]|\\+[^"\\]|\\"(?!\s*[,\])]))*+\\*"|"""
    r"""'(?:[^'\\]|\\.|'')*+'|[\w.`+\x1a-]++(?:\([^()]{0,80}\))?"""
)
_ITEMS = regex(_ITEM)
_LIST = regex(rf"[\[(]\s*+(?:(?:{_ITEM})\s*+,\s*+)*+(?:{_ITEM})?\s*+(?:[\])]|\Z)")
_TO_ROWS = regex(r"(?i)\s*values\s*(?=\()|[^\[\]()]{0,80}(?:\[\s*(?=[\[(])|(?<=[,\s])(?=[\[(]))")
_DUMP = regex(r" FROM stdin;[\f\r]*(?=\n)")
_TO_NEXT_ROW = regex(r"[\s,]*")
_HTML_ROW = regex(r"(?is)<tr\b.*?(?=<tr\b|</table|\Z)")
_HTML_CELL = regex(r"(?i)<t[dh]\b[^<>]*+>(?:\s*+<(?!/?t[dhr]\b)[^<>]*+>)*+([^<]*+)")

Row = list[Span]


def below(label: Label) -> tuple[int, list[Hit]]:
    """Where the table that this name is a head of ends, and its cells to mask."""
    text, ending = label.text, _ENDS_CELL.match(label.text, label.end)
    if not ending or (ending[0][0] == " " and ending[0][-1].isalnum() and not _may_be_aligned(label)):
        return 0, []
    if ending[0][-1] == "<":
        return _html(label)
    opening = max(text.rfind(bracket, max(0, label.start - 600), label.start) for bracket in "[(")
    if opening >= 0 and (heads := _LIST.match(text, opening, opening + _WIDEST)) and heads.end() > label.end:
        return _lists(text, heads, named=text[label.start - 1] in "\"'")
    return _lines(label)


def columns_of(heads: Iterable[str]) -> dict[int, Field]:
    """The columns to mask, by position."""
    return {at: field for at, head in enumerate(heads) if (field := field_named(head))}


def _may_be_aligned(label: Label) -> bool:
    return "  " in label.lead.strip() or label.name.isupper()


def _lines(label: Label) -> tuple[int, list[Hit]]:
    text = label.text
    lead = line_before(text, label.start, _WIDEST)
    start, end = label.start - len(lead), text.find("\n", label.end, label.end + _WIDEST)
    if end < 0 and len(text) - start > _WIDEST:
        return label.end + _WIDEST, []
    end = len(text) if end < 0 else end
    escaped = text[end - 1] == "\f"
    if escaped and (opening := _OPENS_STRING.match(lead)):
        start += opening.end()  # the table is a string inside JSON
    line = text[start:end]
    body = line[_gutter_end(line, 0) :].strip()
    style = "bars" if re.search(_BARS, body) else next((s for s in "\t,;，" if s in body), None)
    style = style or ("columns" if "  " in body else "words")
    if style in ",;" and (body.endswith((",", ";", "(", ":")) or ") " in body or "'" in body):
        return end, []  # code
    heads = _cells(text, start, end, style)
    names = [text[slice(*cell)] for cell in heads]
    names[0] = names[0].rpartition(": ")[2]  # a sentence may lead up to the table
    at = next((at for at, cell in enumerate(heads) if cell[1] >= label.end), None)
    if at is None or not (_HEAD.fullmatch(names[at]) and field_named(names[at])):
        return end * (len(line) > 300), []
    ruled = _is_rule(text, end + 1)
    is_head = all(map(_HEAD.fullmatch, names)) and not any(map(looks_secret, names[at + 1 : at + 2]))
    if is_head and (
        style == "words" or _is_first(text, start, style, len(heads)) or (ruled and _is_markdown(text, end))
    ):
        # Code and prose have commas and spaces too, so there a value has to look like a secret.
        if style == "columns":
            plainly = len(heads) > 2 or line.isupper()
        else:
            plainly = style in ("bars", "\t") or (style != "words" and f"{style} " not in body)
        rows = list(
            _rows(text, _following_lines(text, end, escaped), style, [cell[0] - start for cell in heads])
        )
        columns = columns_of(names)
        hits = [hit for cells in rows for hit in _masked(text, cells, columns, len(heads), plainly or ruled)]
        if rows:
            return rows[-1][-1][1], hits
    return end, list(_beside(label, heads[at + 1 :], names, style)) if not any(
        names[: max(0, at - 1)]
    ) else []


def _is_rule(text: str, start: int) -> bool:
    return bool(_RULE.match(text[start : start + 200].partition("\n")[0].lstrip("0123456789→ ")))


def _is_markdown(text: str, end: int) -> bool:
    """Whether the rule after this line is one that only a row of heads has under it."""
    return "|" in text[end : end + 40].split("\n")[1]


def _is_first(text: str, start: int, style: str, width: int) -> bool:
    """Whether no row of the same table stands above this line."""
    above = line_before(text, start - 1, _WIDEST) if start and text[start - 1] == "\n" else ""
    if _is_rule(above, 0):
        above = line_before(text, max(0, start - len(above) - 2), _WIDEST)
    return len(_cells(above, 0, len(above), style)) != width or above.rstrip().endswith(":")


def _rows(text: str, lines: Iterator[Span], style: str, offsets: list[int]) -> Iterator[Row]:
    """The rows under heads that start at these places in their line, until a line is not one."""
    width, seen = len(offsets), False
    for start, end in lines:
        if _is_rule(text, start):
            continue
        cells = _cells(text, start, end, style)
        if style in ("columns", "words") and len(cells) != width:
            numbered = (
                len(cells) == width + 1 and offsets[0] and text[slice(*cells[0])].isdigit()
            )  # a data frame
            cells = (
                cells[1:] if numbered else _aligned(text, start, end, offsets) if style == "columns" else []
            )
        cut_off = (seen or end >= len(text) - 1) and len(cells) > 1 + (style == "bars")
        is_prose = len(cells) > width and style == "," and ", " in text[start:end]
        if (len(cells) < width and not cut_off) or is_prose or _ROW_COUNT.match(text, start):
            return
        seen = True
        yield cells


def _following_lines(text: str, end: int, escaped: bool) -> Iterator[Span]:
    while end < len(text) and text[end] == "\n":
        start, end = end + 1, text.find("\n", end + 1)
        end = len(text) if end < 0 else end
        if escaped and text[end - 1] != "\f":  # the last line of a string, which its quote ends
            closing = re.compile(r"""(?<!\\)["'](?=[,}\])]|\s*\Z)|\\"(?=[}\]]|, ?\\"\w+\\":)""").search(
                text, start, end
            )
            yield start, closing.start() if closing else end
            return
        if not text[start:end].strip():
            return
        yield start, end


def _gutter_end(text: str, start: int) -> int:
    return gutter.end() if (gutter := _GUTTER.match(text, start)) else start


def _cells(text: str, start: int, end: int, style: str) -> Row:
    start = min(_gutter_end(text, start), end)
    cuts = [found.span(1) for found in _SEPARATORS[style].finditer(text, start, end) if found[1]]
    starts, ends = [start, *(cut[1] for cut in cuts)], [*(cut[0] for cut in cuts), end]
    return [_trimmed(text, *cell) for cell in zip(starts, ends, strict=True)]


def _aligned(text: str, start: int, end: int, offsets: list[int]) -> Row:
    """Cells by where their heads start, for a row with empty cells or with spaces in them."""
    line = text[start:end]
    if HIDDEN in line or any(line[at - 1 : at].strip() for at in offsets if at):
        return []
    edges = [min(start + at, end) for at in offsets]
    return [_trimmed(text, *cell) for cell in zip(edges, [*edges[1:], end], strict=True)]


def _trimmed(text: str, start: int, end: int) -> Span:
    cell = text[start:end]
    value = cell.strip()
    start += len(cell) - len(cell.lstrip())
    if value[:1] in "\\\"'`*" and (wrapped := re.fullmatch(r"""(?s)(\\*["'`]|\*\*(?!\*))(.*?)\1?""", value)):
        return start + wrapped.start(2), start + wrapped.end(2)
    return start, start + len(value)


def _masked(text: str, cells: Row, columns: dict[int, Field], width: int, plainly: bool) -> Iterator[Hit]:
    spare = max(0, len(cells) - width)  # a password may hold the very character that parts the cells
    for at, field in columns.items():
        if at < len(cells):
            start, end = cells[at][0], cells[at + spare][1]
            value = text[start:end]
            if fits(field, value, plainly=plainly and not is_ordinary(value)):
                yield start, end, field.kind


def _beside(label: Label, cells: Row, names: list[str], style: str) -> Iterator[Hit]:
    """The value in a row that starts with its name."""
    pair = style in ("bars", "\t") and sum(map(bool, names)) == 2
    drawn = style in ("\t", "columns") or (style == "bars" and (names[0] == "" or pair))
    for start, end in cells[:2] if drawn else cells[: len(names) < 4 and style != "words"]:
        value = label.text[start:end]
        plainly = pair and " " not in value and not is_ordinary(value) and not field_named(value)
        if fits(
            label.field,
            value,
            plainly=plainly and value.isalnum() and (names[0] == "" or not value[0].isupper()),
        ) and not re.match(r"[\w.]+[(\[=]", value):
            yield start, end, label.field.kind


def _lists(text: str, heads: re.Match[str], *, named: bool) -> tuple[int, list[Hit]]:
    """Rows as JSON or Python lists after a list of names, or the values of an SQL insert."""

    def items(found: re.Match[str]) -> Row:
        return [
            _trimmed(text, *item.span()) for item in _ITEMS.finditer(text, found.start() + 1, found.end())
        ]

    gap = _TO_ROWS.match(text, end := heads.end())
    if dump := _DUMP.match(text, end):
        columns = columns_of(text[slice(*cell)] for cell in items(heads))
        lines = _following_lines(text, dump.end(), text[dump.end() - 1] == "\f")
        rows = list(_rows(text, lines, "\t", [0] * len(items(heads))))
        return end, [hit for row in rows for hit in _masked(text, row, columns, len(row), True)]
    is_insert = bool(gap and "values" in gap[0].lower())
    if not (gap and (named or is_insert)):
        return end, []
    names = [text[slice(*cell)] for cell in items(heads)]
    columns, hits = columns_of(names), list[Hit]()
    while gap and (row := _LIST.match(text, gap.end())):
        cells = items(row)
        if len(cells) != len(names) and row.end() < len(text):
            break
        quoted = {
            at: field for at, field in columns.items() if at < len(cells) and text[cells[at][0] - 1] in "\"'"
        }
        plainly = is_insert or (
            heads[0][0] == "[" and not any(field_named(text[slice(*c)]) for c in cells[:1])
        )
        hits += _masked(text, cells, quoted, len(cells), plainly)
        end = row.end()
        gap = _TO_NEXT_ROW.match(text, end)
    return end, hits


def _html(label: Label) -> tuple[int, list[Hit]]:
    text = label.text
    earliest = max(0, label.start - _WIDEST)
    start = max(text.rfind("<tr", earliest, label.start), text.rfind("<TR", earliest, label.start))
    heads = _HTML_ROW.match(text, start) if start >= 0 else None
    if not heads or heads.end() < label.end:
        return 0, []
    names = [cell[1].strip() for cell in _HTML_CELL.finditer(heads[0])]
    columns, hits, end = columns_of(names), list[Hit](), heads.end()
    is_first = "</tr" not in text[max(0, start - 40) : start].lower()
    if not is_first or ("<td" in heads[0] and "<th" in heads[0]):
        return end, []
    while row := _HTML_ROW.match(text, end):
        cells = [_trimmed(text, *cell.span(1)) for cell in _HTML_CELL.finditer(text, *row.span())]
        hits += _masked(text, cells, columns, len(cells), True)
        end = row.end()
    return end, hits
