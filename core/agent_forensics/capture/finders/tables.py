"""Cells under a telling column head, or beside a telling row head, however the table is written."""

import re
from collections.abc import Iterable, Iterator

from agent_forensics.capture.finders.base import Hit, line_before
from agent_forensics.capture.finders.extent import Label
from agent_forensics.capture.finders.looks import fits, is_ordinary, looks_secret
from agent_forensics.capture.finders.names import SECRET, Field, field_named
from agent_forensics.capture.finders.rows import Row, Style, cells_of, is_rule, rows_after, style_of, trimmed
from agent_forensics.model.regex import regex

Columns = dict[int, Field]
Read = tuple[int, list[Hit]]  # how far the text was read, and what to mask

_WIDEST = 4000  # characters in a line of column heads
_ENDS_CELL = regex(
    r"""(?: ?\([^()\n]{1,30}\))?(?:\\*["'`]|\*\*)?(?: *[|│┃║｜┆]|\f*[,;\t，\])<]|  | ?[\f\r\n])| (\w)"""
)
_HEAD = regex(r"""[\w#(][^=\n{}<>\[\]'"|:]{0,47}:?|""")
_OPENS_STRING = regex(r""".*(?:: ?|[=(\[] ?b?)\\*["']""")
_CODE = regex(r".*(?:[;(:]\s*\Z|\) )|(?=\s|.*, ).*(?:,\s*\Z|')")
_HEADS_VALUES = regex(r"(?i)[|│,;\t] *\**(?:value|wert|valeur|valor|值)\b")
_WHO = regex(r"(?i).*(?:user|login|mail|account)")
_ITEM = (
    r"""\\*"(?:[^"\\]|\\+[^"\\]|\\"(?!\s*[,\])]))*+\\*"|"""
    r"""'(?:[^'\\]|\\.|'')*+'|[\w.`+\x1a-]++(?:\([^()]{0,80}\))?"""
)
_ITEMS = regex(_ITEM)
_LIST = regex(rf"[\[(]\s*+(?:(?:{_ITEM})\s*+,\s*+)*+(?:{_ITEM})?\s*+(?:[\])]|\Z)")
_TO_ROWS = regex(r"(?i)\s*(values)\s*(?=\()|[^\[\]()]{0,80}(?:\[\s*(?=[\[(])|(?<=[,\s])(?=[\[(]))")
_TO_NEXT_ROW = regex(r"[\s,]*")
_DUMP = regex(r" FROM stdin;[\f\r]*(?=\n)")
_HTML_ROW = regex(r"(?is)<tr\b.*?(?=<tr\b|</table|\Z)")
_HTML_CELL = regex(r"(?i)<t[dh]\b[^<>]*+>(?:\s*+<(?!/?t[dhr]\b)[^<>]*+>)*+([^<]*+)")


def below(label: Label) -> Read:
    """Reads the table that this name is a head of, if it is one."""
    text, ending = label.text, _ENDS_CELL.match(label.text, label.end)
    if not ending or (ending[1] and not ("  " in label.lead.strip() or label.name.isupper())):
        return 0, []
    if ending[0][-1] == "<":
        return _in_html(label)
    opening = max(text.rfind(bracket, max(0, label.start - 600), label.start) for bracket in "[(")
    if opening >= 0 and (heads := _LIST.match(text, opening, opening + _WIDEST)) and heads.end() > label.end:
        return _in_lists(text, heads, quoted=text[label.start - 1] in "\"'")
    return _in_lines(label)


def columns_of(heads: Iterable[str]) -> Columns:
    """The columns to mask, by position."""
    names = list(heads)
    columns = {at: field for at, name in enumerate(names) if (field := field_named(name))}
    if columns and any(map(_WHO.match, names)):  # beside a user, these can only be passwords
        columns |= {at: SECRET for at in columns if names[at].lower() in ("pass", "pwd", "pw")}
    return columns


def _masked(text: str, rows: Iterable[Row], heads: list[str], *, plainly: bool) -> Iterator[Hit]:
    columns = columns_of(heads)
    for cells in rows:
        spare = max(0, len(cells) - len(heads))  # a password may hold the very character that parts cells
        for at, field in columns.items():
            if at < len(cells):
                start, end = cells[at][0], cells[at + spare][1]
                if fits(field, text[start:end], plainly=plainly and not is_ordinary(text[start:end])):
                    yield start, end, field.kind


def _in_lines(label: Label) -> Read:
    text, lead = label.text, line_before(label.text, label.start, _WIDEST)
    start, end = label.start - len(lead), text.find("\n", label.end, label.end + _WIDEST)
    if end < 0 and len(text) - start > _WIDEST:
        return label.end + _WIDEST, []
    end = len(text) if end < 0 else end
    if text[end - 1] == "\f" and (opening := _OPENS_STRING.match(lead)):
        start += opening.end()  # the table is a string inside JSON
    line = text[start:end]
    style = style_of(line)
    if " || " in line or (style in (",", ";") and _CODE.match(line)):
        return end, []
    heads = cells_of(text, start, end, style)
    names = [text[slice(*cell)] for cell in heads]
    names[0] = names[0].rpartition(": ")[2]  # a sentence may lead up to the table
    at = next((at for at, cell in enumerate(heads) if cell[1] >= label.end), 0)
    if not (_HEAD.fullmatch(names[at]) and field_named(names[at])):
        return end if len(line) > 300 else 0, []
    ruled = is_rule(text, end + 1)
    # Markdown draws a rule only under the heads. Other tables may have one under every row.
    on_top = (ruled and "|" in text[end : end + 40].split("\n")[1]) or _is_first(
        text, start, style, len(heads)
    )
    if on_top and all(map(_HEAD.fullmatch, names)) and not any(map(looks_secret, names[at + 1 : at + 2])):
        rows = list(rows_after(text, end, style, [cell[0] - start for cell in heads]))
        if rows:
            plainly = ruled or _is_surely_table(line, names, style)
            return rows[-1][-1][1], list(_masked(text, rows, names, plainly=plainly))
    return end, [] if any(names[: max(0, at - 1)]) else list(_beside(label, heads[at + 1 :], names, style))


def _is_first(text: str, start: int, style: Style, width: int) -> bool:
    """Whether no row of the same table stands above the line that starts here."""
    above = line_before(text, start - 1, _WIDEST) if text[start - 1 : start] == "\n" else ""
    if is_rule(above, 0):
        above = line_before(text, max(0, start - len(above) - 2), _WIDEST)
    is_prose = style == "words" or above.rstrip().endswith(":") or (style == "," and ", " in above)
    return is_prose or len(cells_of(above, 0, len(above), style)) != width


def _is_surely_table(line: str, heads: list[str], style: Style) -> bool:
    """Code and prose have commas and spaces too, so between those a value has to look like a secret."""
    if style == "columns":
        return (len(heads) > 2 or line.isupper()) and all(head.count(" ") < 3 for head in heads)
    titled = all(head[:1].isupper() and head.count(" ") < 2 for head in heads) and any(map(_WHO.match, heads))
    return style in ("bars", "\t") or (style != "words" and (titled or f"{style} " not in line))


def _beside(label: Label, cells: Row, names: list[str], style: Style) -> Iterator[Hit]:
    """The value in a row that starts with its name."""
    is_pair, framed = style in ("bars", "\t") and sum(map(bool, names)) == 2, names[0] == ""
    drawn = is_pair or style in ("\t", "columns") or (style == "bars" and framed)
    above = label.text[max(0, label.start - _WIDEST) : label.start].rpartition("\n\n")[2]
    for at, (start, end) in enumerate(cells[: 2 if drawn else len(names) < 4 and style != "words"]):
        value = label.text[start:end]
        one_word = is_pair and value.isalnum() and (framed or not value[0].isupper())
        is_value = at == 0 and style != "columns" and _HEADS_VALUES.search(above.partition("\n")[0])
        plainly = bool(one_word or is_value) and not is_ordinary(value) and not field_named(value)
        if fits(label.field, value, plainly=plainly) and not re.match(r"[\w.]+[(\[=]", value):
            yield start, end, label.field.kind


def _in_lists(text: str, heads: re.Match[str], *, quoted: bool) -> Read:
    """Rows as JSON or Python lists after a list of names, or the values that SQL inserts or dumps."""

    def items(found: re.Match[str]) -> Row:
        return [trimmed(text, *item.span()) for item in _ITEMS.finditer(text, found.start() + 1, found.end())]

    end = heads.end()
    dump, gap = _DUMP.match(text, end), _TO_ROWS.match(text, end)
    if not (dump or (gap and (quoted or gap[1]))):
        return end, []
    names = [text[slice(*cell)] for cell in items(heads)]
    if dump:
        rows = list(rows_after(text, dump.end(), "\t", [0] * len(names)))
        return rows[-1][-1][1] if rows else end, list(_masked(text, rows, names, plainly=True))
    if len(names) == 2 and field_named(names[0]) and heads[0][0] == "(" and quoted:
        return end, []  # one of several pairs of a name and a value
    plainly, rows = bool(gap and gap[1]) or (heads[0][0] == "[" and not field_named(names[0])), []
    while gap and (row := _LIST.match(text, gap.end())):
        if len(cells := items(row)) != len(names) and row.end() < len(text):
            break
        rows.append([cell if text[cell[0] - 1] in "\"'" else (cell[0], cell[0]) for cell in cells])
        gap = _TO_NEXT_ROW.match(text, end := row.end())
    return end, list(_masked(text, rows, names, plainly=plainly))


def _in_html(label: Label) -> Read:
    text, earliest = label.text, max(0, label.start - _WIDEST)
    start = max(text.rfind(tag, earliest, label.start) for tag in ("<tr", "<TR"))
    heads = _HTML_ROW.match(text, start) if start >= 0 else None
    if not heads or (end := heads.end()) < label.end:
        return 0, []
    if "</tr" in text[max(0, start - 40) : start].lower() or ("<td" in heads[0] and "<th" in heads[0]):
        return end, []  # not the first row, or one with its own head
    rows = []
    while row := _HTML_ROW.match(text, end):
        rows.append([trimmed(text, *cell.span(1)) for cell in _HTML_CELL.finditer(text, *row.span())])
        end = row.end()
    names = [cell[1].strip() for cell in _HTML_CELL.finditer(heads[0])]
    return end, list(_masked(text, rows, names, plainly=True))
