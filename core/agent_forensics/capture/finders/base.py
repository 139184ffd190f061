"""What every way of finding secrets in text has in common."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import re2

Span = tuple[int, int]
Hit = tuple[int, int, str]  # where a value starts and ends, and the name of its placeholder

HIDDEN = "\x1a"  # stands for each character of a placeholder that is already there
BOUNDARY = r"(?:^|[^A-Za-z0-9])"  # RE2 has no lookbehind, and its \b takes an underscore for a letter
QUOTE = r"""(?:\\*["'`])"""
# What a viewer, a diff, a search or a quotation puts before each line of a file.
GUTTER = r"(?:[ \t]*(?:[\w./-]{1,80}[:-]\d+[:-]|\d+[→\t:|]|[>*+-]|#{1,6}|//))?[ \t]*"


class Finder(NamedTuple):
    """An RE2 pattern, and what to mask given the spans of its last group, or else of its whole matches."""

    pattern: str
    find: Callable[[str, Iterator[Span]], Iterable[Hit]]
    # Something simpler that every match holds. All text is searched for all of these at once, and that is
    # quick only while they have few long or counted repeats.
    hint: str = ""


def form(
    kind: str, pattern: str, accepts: Callable[[str, str, str], object] | None = None, *, hint: str = ""
) -> Finder:
    """Masks what a pattern finds, if `accepts` agrees given the text before, the value and the text after."""

    def find(text: str, spans: Iterator[Span]) -> Iterator[Hit]:
        for start, end in spans:
            if not accepts or accepts(text[max(0, start - 8) : start], text[start:end], text[end : end + 8]):
                yield start, end, kind

    return Finder(pattern, find, hint)


def line_before(text: str, position: int, limit: int = 160) -> str:
    """What stands on a line before a position, up to a limit that keeps work on one long line linear."""
    return text[max(0, position - limit) : position].rpartition("\n")[2]


def re2_options() -> Any:
    options = re2.Options()
    options.log_errors = False
    options.max_mem = 64 << 20  # with half of this, the search for names keeps dropping the states it built
    return options


@lru_cache(maxsize=256)
def linear(pattern: str) -> Any:
    """A pattern compiled by RE2, whose every search is linear in the text."""
    return re2.compile(pattern.encode(), re2_options())
