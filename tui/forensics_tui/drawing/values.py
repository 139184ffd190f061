"""Recorded values as a tree with a block for each node, so that any can be copied. Large ones are folded."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import msgspec

from agent_forensics.messages import parsed
from agent_forensics.model.text import one_line, plural, size, visible
from forensics_tui.drawing.lines import Line, Span, width_of, wrap
from forensics_tui.drawing.page import Block, row

_FIRST_NODES, _MORE_NODES = 40, 400
_FIRST_TEXT, _MORE_TEXT = 1200, 12_000  # characters
_FIRST_LINES, _MORE_LINES = 24, 400
_DEEPEST = 12  # levels that are indented
_LARGEST_JSON = 500_000  # text that spells more JSON than this stays text
_LANGUAGES = {
    "code": "python", "python": "python", "script": "bash", "command": "bash", "cmd": "bash", "sql": "sql",
    "patch": "diff", "diff": "diff", "traceback": "pytb",
}  # fmt: skip
_SQL = re.compile(r"\s*(?:SELECT|INSERT|UPDATE|DELETE|DROP|CREATE|ALTER|WITH) ")
_DATA_URI = re.compile(r"data:[\w.+-]+/[\w.+-]+(?:;[\w=-]+){0,4};base64,")
_NOT_BLANK = re.compile(r"[^\n]")
_BASE64 = re.compile(r"[A-Za-z0-9+/=]*")


def value_blocks(value: Any, indent: int = 0, style: str = "") -> list[Block]:
    """The first nodes of a value, and a block that brings the next."""
    return folded(_nodes(None, value, indent, style), _FIRST_NODES)


def prose_blocks(words: str, style: str = "") -> list[Block]:
    """A message that is there to be read, and so is folded only if it is very long."""
    return _text(words.strip("\n"), 0, (("  ", ""),), (), style, "", long=True)


def field_blocks(name: str, value: Any, indent: int = 0) -> list[Block]:
    """The same under a key."""
    return folded(_nodes(((f"{one_line(name, 60)}: ", "accent"),), value, indent, "", name), _FIRST_NODES)


def folded(blocks: Iterator[Block], count: int) -> list[Block]:
    """Takes only so many blocks; the rest are made when asked for."""
    shown = list(islice(blocks, count))
    if (following := next(blocks, None)) is not None:
        rest = chain([following], blocks)
        shown.append(row(("… more (Enter)", "accent"), more=lambda: folded(rest, _MORE_NODES)))
    return shown


def as_text(value: Any) -> str:
    """A value for the clipboard or a pager: text as it is, anything else as JSON."""
    if isinstance(value, str):
        return value
    return msgspec.json.format(msgspec.json.encode(value, enc_hook=str), indent=2).decode()


def _nodes(key: Line | None, value: Any, indent: int, style: str, name: str = "") -> Iterator[Block]:
    """Walks with a stack of its own, since a value may be nested more deeply than Python recurses."""
    stack: list[tuple[Iterator[tuple[Line | None, str, Any]], int]] = [(iter([(key, name, value)]), indent)]
    while stack:
        entries, depth = stack[-1]
        entry = next(entries, None)
        if entry is None:
            stack.pop()
            continue
        key, name, node = entry
        margin: Line = (("  " * min(depth, _DEEPEST), ""),)
        node = parsed(node) if isinstance(node, str) and len(node) < _LARGEST_JSON else node
        if isinstance(node, str):
            yield from _text(node, 0, margin, key or (), style, _language(name, node))
        elif not isinstance(node, dict | list) or not node or (key and _is_short_list(node)):
            yield _scalar(node, margin, key or ())
        else:
            if key:
                count = plural(len(node), "item") if isinstance(node, list) else ""
                yield row(*margin, *key, (count, "faint"), value=node)
            stack.append((_children(node), depth + bool(key)))


def _children(node: dict[Any, Any] | list[Any]) -> Iterator[tuple[Line | None, str, Any]]:
    if isinstance(node, dict):
        return ((((f"{one_line(str(k), 60)}: ", "accent"),), str(k), v) for k, v in node.items())
    return ((((f"[{at}] ", "faint"),), "", item) for at, item in enumerate(node))


def _is_short_list(node: Any) -> bool:
    return isinstance(node, list) and len(node) <= 8 and all(isinstance(item, int | float) for item in node)


def _scalar(node: Any, margin: Line, key: Line) -> Block:
    spelled = msgspec.json.encode(node, enc_hook=str).decode().replace(",", ", ")
    style = "warn" if isinstance(node, int | float | list) and node != [] else "muted"
    spans = [(spelled, "model" if isinstance(node, bool) else style)]
    return Block(lambda width: wrap(spans, width, (*margin, *key)), value=spelled)


def _text(
    whole: str, start: int, margin: Line, key: Line, style: str, language: str, *, long: bool = False
) -> list[Block]:
    most, most_lines = (_MORE_TEXT, _MORE_LINES) if start or long else (_FIRST_TEXT, _FIRST_LINES)
    part = whole[start : start + most]
    part = "\n".join(part.split("\n", most_lines)[:most_lines])
    if start + len(part) < len(whole) and (space := part.rfind(" ", -40)) > 0 and len(part) == most:
        part = part[: space + 1]
    end = start + len(part)
    for uri in _DATA_URI.finditer(whole, start, end + 200):  # it is shown as type and size, so is never split
        if uri.start() < end:
            end = max(end, next(_BASE64.finditer(whole, uri.end())).end())
    part = whole[start:end]

    def draw(width: int) -> list[Line]:
        shown = visible(part).removeprefix("\n" if start else "").rstrip("\n")
        spans: Iterable[Span] = [(shown, style) if whole else ('""', "muted")]
        if language or "```" in shown:
            from forensics_tui.drawing.code import highlighted_code

            spans = highlighted_code(shown, language, style)
        if key and "\n" not in shown and width_of((*margin, *key)) < width // 2:
            return wrap(spans, width, (*margin, *key))
        if not key:
            return wrap(spans, width, margin)
        return [(*margin, *key), *wrap(spans, width, (*margin, ("  ", "")))]

    blocks = [Block(draw, value=whole)]
    if _NOT_BLANK.search(whole, end):
        inner = (*margin, ("  ", "")) if key else margin
        more = f"… {size(len(whole) - end)} more (Enter)"
        blocks.append(
            row(
                *inner,
                (more, "accent"),
                value=whole,
                more=lambda: _text(whole, end, inner, (), style, language),
            )
        )
    return blocks


def _language(key: str, value: str) -> str:
    if _SQL.match(value[:40]):
        return "sql"
    if value.startswith(("diff --git ", "--- a/", "*** Begin Patch")):
        return "diff"
    # A "code" without a space or a bracket is an error code or a coupon.
    return _LANGUAGES.get(key.lower(), "") if re.search(r"[\s(]", value[:200]) else ""
