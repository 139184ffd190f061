"""What an engine says of a session in a search: which of its steps pass which tests."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from agent_forensics.query.logs import OPERATIONS

_LONG_BYTES = 4000


class Standing(IntEnum):
    """How much it says of a session that a step holds a word."""

    BULK = 0  # a prompt, added context or any other long text
    LONG_REQUEST = 1  # much of which is pasted, or from a template
    ORDINARY = 2
    FAILED = 3
    USER = 4


# The same SQL serves SQLite and ClickHouse.
STANDING = f"""CASE WHEN operation = '{OPERATIONS["user"]}'
        THEN CASE WHEN length(text) > {_LONG_BYTES} THEN {Standing.LONG_REQUEST} ELSE {Standing.USER} END
    WHEN operation IN ('{OPERATIONS["prompt"]}', '{OPERATIONS["context"]}') OR length(text) > {_LONG_BYTES}
        THEN {Standing.BULK}
    WHEN status IN ('error', 'timeout') THEN {Standing.FAILED} ELSE {Standing.ORDINARY} END"""


class Marks(NamedTuple):
    """A session's steps of one standing that pass just the tests in a mask."""

    mask: int
    standing: int
    steps: list[int]

    @property
    def are_long(self) -> bool:
        return self.standing <= Standing.LONG_REQUEST


class Marked(NamedTuple):
    """A session's first step, and all those that pass any test."""

    session_id: str
    title: str
    newest: int  # orders sessions by their last event
    marks: list[Marks]


def marked(rows: Iterable[Sequence[Any]]) -> list[Marked]:
    """From rows of a session's id, title and `newest`, then a mask, a standing and steps joined by commas."""
    sessions: dict[str, Marked] = {}
    for session_id, title, newest, mask, standing, steps in rows:
        if session_id not in sessions:
            sessions[session_id] = Marked(session_id, title, newest, [])
        sessions[session_id].marks.append(Marks(mask, standing, list(map(int, steps.split(",")))))
    return list(sessions.values())
