"""Compares redacted data with what was stored, in which a session's earlier secrets are masked too."""

from typing import Any
from urllib.parse import unquote

import msgspec

from agent_forensics.capture.redaction import NAMED_PLACEHOLDER, named_placeholder
from agent_forensics.capture.scanner import MAX_NAMED_CHARS

_sorted_json = msgspec.json.Encoder(order="sorted").encode


def is_alike(one: Any, other: Any) -> bool:
    """Whether two plain values are equal but for secrets that only one of them has masked."""
    return one == other or revealed(*(_sorted_json(value).decode() for value in (one, other))) is not None


def revealed(one: str, other: str) -> list[tuple[str, str]] | None:
    """The kinds and values of the secrets that only one of two texts has masked; None if they differ in more.

    What is stored depends on what its session had named by then, which a later process cannot know. But it
    can check a value against a tag.
    """
    secrets: list[tuple[str, str]] = []
    here = there = 0
    marks = NAMED_PLACEHOLDER.search(one), NAMED_PLACEHOLDER.search(other)
    while any(marks):
        ours, theirs = marks
        if not ours or (theirs and theirs.start() - there < ours.start() - here):
            one, other, here, there, marks = other, one, there, here, (theirs, ours)
            continue
        if not other.startswith(one[here : ours.start()], there):
            return None
        here, there = ours.end(), there + ours.start() - here
        if other.startswith(ours[0], there):
            there += len(ours[0])
        elif found := _value_at(other, there, ours[1], ours[0]):
            secrets.append((ours[1], found[0]))
            there = found[1]
        else:
            return None
        if theirs and theirs.start() < there:
            theirs = NAMED_PLACEHOLDER.search(other, there)
        marks = NAMED_PLACEHOLDER.search(one, here), theirs
    return secrets if one[here:] == other[there:] else None


def _value_at(text: str, start: int, kind: str, placeholder: str) -> tuple[str, int] | None:
    """The value that starts here and has this placeholder, and where it ends."""
    word = text[start : start + 3 * MAX_NAMED_CHARS].partition(" ")[0]
    for length in range(1, len(word) + 1):
        spelling = word[:length]
        once = spelling.replace('\\"', '"').replace("\\\\", "\\")
        for value in {spelling, unquote(spelling), once, once.replace('\\"', '"').replace("\\\\", "\\")}:
            if named_placeholder(kind, value) == placeholder:
                return value, start + length
    return None
