"""A line is a run of spans, each a text and the names of its styles. No markup is ever parsed."""

import re
from collections.abc import Callable, Iterable

from rich.cells import cell_len, chop_cells, set_cell_size

from agent_forensics.model.text import visible

Span = tuple[str, str]
Line = tuple[Span, ...]
Finder = Callable[[str], list[tuple[int, int]]]  # where a search matches in a text

_WORDS = re.compile(r"\n|[^ \n]+ *| +")
# Terminals disagree on the width of an emoji with a joiner, a variant or a skin tone, which tears the frames.
_EMOJI_GLUE = re.compile("[\u200d\ufe0f\U0001f3fb-\U0001f3ff]")


def width_of(line: Iterable[Span]) -> int:
    """How many cells a line covers."""
    return sum(cells(text) for text, _ in line)


def cells(text: str) -> int:
    """How many cells a text covers."""
    return len(text) if text.isascii() else cell_len(text)


def plain(line: Iterable[Span]) -> str:
    """A line without its styles."""
    return "".join(text for text, _ in line)


def inert(text: str) -> str:
    """Text that cannot move the cursor, or leave its line."""
    return text if text.isprintable() else visible(text).replace("\n", " ").replace("\t", " ")


def masked(text: str) -> str:
    """Inert text of the same length, for where a cursor counts the characters."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "·" for c in text)


def _drawable(text: str) -> str:
    return text if text.isascii() else _EMOJI_GLUE.sub("", text)


def cut(line: Iterable[Span], width: int) -> Line:
    """At most `width` cells of inert text, ending in an ellipsis if there was more."""
    return tuple(_cut(line, width)[0])


def fit(line: Iterable[Span], width: int, *, right: bool = False) -> Line:
    """Exactly `width` cells of inert text."""
    kept, spare = _cut(line, width)
    if spare > 0:
        kept.insert(0 if right else len(kept), (" " * spare, ""))
    return tuple(kept)


def _cut(line: Iterable[Span], width: int) -> tuple[list[Span], int]:
    """What fits, and how many cells are left."""
    kept: list[Span] = []
    room = width
    for text, style in line if width > 0 else ():
        text = _drawable(inert(text[: width * 4 + 8]))
        need = cells(text)
        if need > room:
            while not room or (room == 1 and kept and kept[-1][0].endswith("…")):  # one ellipsis, with a cell
                text, style = kept.pop()
                room += cells(text)
            kept.append((set_cell_size(text, room - 1) + "…", style))
            return kept, 0
        if text:
            kept.append((text, style))
            room -= need
    return kept, room


def shortened(name: str, width: int) -> str:
    """Names tend to differ at their ends, so the cut is in the middle."""
    tail = width // 2
    return name if len(name) <= width or width < 5 else f"{name[: width - tail - 1]}…{name[-tail:]}"


def spread(left: Iterable[Span], right: Line, width: int) -> Line:
    """One part at each end; the left one gives way."""
    if not right:
        return fit(left, width)
    right = cut(right, width - 1)
    return (*fit(left, width - width_of(right) - 1), (" ", ""), *right)


def wrap(spans: Iterable[Span], width: int, first: Line = (), rest: Line | None = None) -> list[Line]:
    """Breaks text at spaces. `first` opens the first line and `rest` the others, which otherwise hang."""
    if rest is None:
        rest = ((" " * width_of(first), ""),) if first else ()
    lines: list[Line] = []
    line = list(first)
    full = max(width - width_of(rest), 4)
    room, empty = max(width - width_of(first), 4), True

    def end_line() -> None:
        nonlocal line, room, empty
        lines.append(tuple(line))
        line, room, empty = list(rest), full, True

    for text, style in spans:
        for word in _WORDS.findall(_drawable(visible(text)).expandtabs(4)):
            if word == "\n":
                end_line()
                continue
            need = cells(word.rstrip(" "))
            if need > room and not empty:
                end_line()
            if need > room:
                *whole, word = chop_cells(word, min(room, full))
                for piece in whole:
                    line.append((piece, style))
                    end_line()
            if cells(word) > room:  # only trailing spaces are over
                word = word.rstrip(" ")
                word += " " * (room - cells(word))
            if not empty and line[-1][1] == style:
                line[-1] = (line[-1][0] + word, style)
            else:
                line.append((word, style))
            room, empty = room - cells(word), False
    lines.append(tuple(line))
    return lines


def joined(parts: Iterable[Span], between: str = " · ") -> Line:
    """The parts that have any text, with a separator."""
    line: list[Span] = []
    for part in parts:
        if part[0]:
            line += [(between, "faint"), part] if line else [part]
    return tuple(line)


def styled(line: Iterable[Span], style: str) -> Line:
    """A line with one more style on all of it."""
    return tuple((text, f"{own} {style}") for text, own in line)


def highlighted(line: Line, find: Finder) -> Line:
    """A line with a search's matches marked, even those that cross spans."""
    found = sorted(find(plain(line)))
    if not found:
        return line
    marked: list[Span] = []
    base = 0
    for text, style in line:
        done = 0
        for start, end in found:
            start, end = max(start - base, done), min(end - base, len(text))
            if start < end:
                marked += [(text[done:start], style), (text[start:end], f"{style} match")]
                done = end
        marked.append((text[done:], style))
        base += len(text)
    return tuple(span for span in marked if span[0])
