"""Diffs of files of which only some lines are known."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import compress, count
from operator import ne
from typing import NamedTuple

from agent_forensics.analysis.facts.writes.kinds import Hunk
from agent_forensics.model.alignment import blocks
from agent_forensics.model.placeholders import PLACEHOLDER

UNKNOWN = "\0\0?\n"  # stands for a line that the record never showed
_CONTEXT = 3
_SHARED = 20  # lines
# What redaction, a size limit or bytes that were not text left in place of the real thing.
_ALTERED = re.compile(rf"{PLACEHOLDER.pattern}|\[cut: |\ufffd|\0")


class Change(NamedTuple):
    """`new` in place of the lines from `start` up to `stop`."""

    start: int
    stop: int
    new: list[str]


def is_exact(line: str) -> bool:
    """Whether a line is known, and is just as the file had it."""
    return not _ALTERED.search(line)


def alike(one: str, other: str) -> bool:
    """Tools show a line with other indentation and line ends than it has, and redaction masks by context."""
    return one == other or one.split() == other.split() or not (is_exact(one) and is_exact(other))


def changes_between(old: list[str], new: list[str], start: int = 0) -> Iterator[Change]:
    """Only the lines that differ. `start` is the position of `old` in its file."""
    if old == new:
        return
    shared = next(compress(count(), map(ne, reversed(old), reversed(new))), min(len(old), len(new)))
    if shared > _SHARED:  # an edit in a long file; aligning all the rest would take most of the time
        old, new = old[: _SHARED - shared], new[: _SHARED - shared]
    for same, before, after in blocks(old, new):
        if not same:
            yield Change(start, start + len(before), after)
        start += len(before)


def hunks_of(lines: list[str], changes: Sequence[Change], usable: Callable[[str], bool]) -> list[Hunk]:
    """Changes in order, each with the `usable` lines around it, and joined where those meet."""
    hunks: list[Hunk] = []
    done = 0  # the lines before this one are in a hunk, or will be in none
    for at, (start, stop, new) in enumerate(changes):
        first = start
        while first > max(done, start - _CONTEXT) and usable(lines[first - 1]):
            first -= 1
        if not hunks or first > done:
            hunks.append(Hunk([], first))
        limit, done = (
            min(stop + _CONTEXT, changes[at + 1].start if at + 1 < len(changes) else len(lines)),
            stop,
        )
        while done < limit and usable(lines[done]):
            done += 1
        parts = (" ", lines[first:start]), ("-", lines[start:stop]), ("+", new), (" ", lines[stop:done])
        hunks[-1].lines.extend(sign + line for sign, part in parts for line in part)
        hunks[-1] = hunks[-1]._replace(at_end=done == len(lines))
    return hunks


def hunk_between(old: list[str], new: list[str]) -> Hunk:
    """Two texts whose place in their file is not known."""
    lines: list[str] = []
    for same, before, after in blocks(old, new):
        lines += (
            [f" {line}" for line in before] if same else [f"-{x}" for x in before] + [f"+{x}" for x in after]
        )
    return Hunk(lines)
