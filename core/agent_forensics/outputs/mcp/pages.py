"""Answers of bounded size, which say where the rest begins."""

from collections.abc import Callable, Iterable
from typing import Any

from agent_forensics.messages import spelled
from agent_forensics.model.text import one_line, visible

Answer = dict[str, Any]

MOST_ITEMS = 100
PAGE_CHARS = 8000
_PAGE_BUDGET = 24_000  # characters in one page of a list


def text_page(text: str, offset: int) -> Answer:
    text, start = visible(text), max(offset, 0)
    end = start + PAGE_CHARS
    return {"text": text[start:end], "next_offset": end if end < len(text) else None}


def bounded(limit: int) -> int:
    return min(max(limit, 1), MOST_ITEMS)


def sliced(items: list[Any], offset: int, limit: int) -> list[Any]:
    return items[max(offset, 0) :][: bounded(limit)]


def clipped(value: Any, room: int = 12_000) -> Any:
    """A value of roughly bounded size. Whatever is cut ends in an ellipsis."""
    if isinstance(value, str):
        return one_line(value, min(room, 600))
    if not isinstance(value, dict | list):
        return value
    kept: list[tuple[str, Any]] = []
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if room < 40 or len(kept) == 40:
            kept.append(("…", "…"))
            break
        kept.append((one_line(str(key), 80), clipped(item, room // 2)))
        room -= len(spelled(kept[-1]))
    return dict(kept) if isinstance(value, dict) else [item for _, item in kept]


def page_of(
    name: str, rows: Iterable[Any], offset: int, total: int, shape: Callable[[Any], Any] = clipped
) -> Answer:
    """As many rows as the budget allows, and where the rest begin."""
    page: list[Any] = []
    room = _PAGE_BUDGET
    for row in map(shape, rows):
        if (room := room - len(spelled(row))) < 0 and page:
            break
        page.append(row)
    end = max(offset, 0) + len(page)
    return {name: page, "total": total, "next_offset": end if end < total else None}
