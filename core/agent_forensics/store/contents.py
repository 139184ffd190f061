"""Content that is stored once, and the references to it in an event's `parts` column."""

import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from agent_forensics.model.records import decode_json

Reference = int | list[int | tuple[int, int]]

decode_parts = msgspec.json.Decoder(dict[str, Reference]).decode

_MISSING = "[missing from the file]"
_LONG_RUN = 64  # ids; a shorter run is as quick to look up one by one
_LONGEST_RUN = 10_000_000
_LEAST_ROOM = 4_000_000  # bytes of JSON


def to_runs(ids: list[int]) -> list[int | tuple[int, int]]:
    """Writes consecutive ids as [first, last], so a growing conversation's reference stays small."""
    runs: list[int | tuple[int, int]] = []
    first = last = ids[0]
    for content_id in [*ids[1:], -1]:
        if content_id == last + 1:
            last = content_id
        else:
            runs.append(first if first == last else (first, last))
            first = last = content_id
    return runs


def spans_of(references: Iterable[Reference]) -> list[tuple[int, int]]:
    """All the ids in some references, as the fewest runs from a first to a last."""
    runs = {run for each in references for run in ((each,) if isinstance(each, int) else each)}
    spans: list[tuple[int, int]] = []
    for first, last in sorted((run, run) if isinstance(run, int) else run for run in runs):
        if not spans or first > spans[-1][1] + 1:
            spans.append((first, last))
        elif last > spans[-1][1]:
            spans[-1] = spans[-1][0], last
    return spans


def inflate(stored: str | bytes) -> str | bytes:
    """The JSON in a `body` column, which retention may have compressed."""
    return stored if isinstance(stored, str) else zlib.decompress(stored)


def fetch(connection: sqlite3.Connection, ids: Iterable[int]) -> Iterator[tuple[int, str | bytes]]:
    """The JSON of each of these contents that is there."""
    query = "SELECT contents.id, body FROM json_each(?) CROSS JOIN contents ON contents.id = value"
    for content_id, body in connection.execute(
        query, (msgspec.json.encode(sorted(ids)).decode(),)
    ).fetchall():
        yield content_id, inflate(body)


class ContentCache:
    """Contents as `convert` makes them of their JSON. It is valid for one generation of one file.

    A conversation that is sent again costs only its new messages, and a copy of the list.
    """

    def __init__(self, convert: Callable[[str | bytes], Any] = decode_json, missing: Any = _MISSING) -> None:
        self._convert, self._missing = convert, missing
        self._values: dict[int, Any] = {}
        self._runs: dict[int, list[Any]] = {}  # the longest that has been read from each first id
        self._size = 0
        self._room = _LEAST_ROOM
        self.bytes_read = 0  # by all the reads that shared this cache, in bodies, new contents and lists

    def resolve(self, connection: sqlite3.Connection, references: list[Reference]) -> Iterator[Any]:
        """The value or the new list of values behind each reference. Take them all before asking again."""
        if full := self._size > self._room:
            self._values, self._runs, self._size = {}, {}, 0
        values = self._values
        if unknown := self._ids_in(references).difference(values):
            values.update(dict.fromkeys(unknown, self._missing))
            try:
                for content_id, json in fetch(connection, unknown):
                    values[content_id] = self._convert(json)
                    self._size += len(json) + 100
                    self.bytes_read += len(json)
            except BaseException:
                self._values, self._runs = {}, {}
                raise
        if full:  # one conversation may need more than the least room
            self._room = max(_LEAST_ROOM, 4 * self._size)
        return (values[each] if isinstance(each, int) else self._list(each) for each in references)

    def _ids_in(self, references: list[Reference]) -> set[int]:
        """Less those of the runs that are known."""
        ids: set[int] = set()
        ends: dict[int, int] = {}
        for reference in references:
            for run in (reference,) if isinstance(reference, int) else reference:
                if isinstance(run, int):
                    ids.add(run)
                elif run[1] > ends.get(run[0], -1):
                    ends[run[0]] = run[1]
        reached = -1
        for first, last in sorted(ends.items()):
            if last - first > _LONGEST_RUN:
                raise ValueError("a run of content ids is impossibly long")
            ids.update(range(max(first + len(self._runs.get(first, ())), reached + 1), last + 1))
            reached = max(reached, last)
        return ids

    def _list(self, runs: list[int | tuple[int, int]]) -> list[Any]:
        value_of = self._values.__getitem__
        found: list[Any] = []
        for run in runs:
            if isinstance(run, int):
                found.append(value_of(run))
                continue
            first, last = run
            if last - first < _LONG_RUN:
                found += map(value_of, range(first, last + 1))
                continue
            known = self._runs.setdefault(first, [])
            if new := range(first + len(known), last + 1):
                known += map(value_of, new)
                self._size += 8 * len(new)
            found += known if len(known) == last + 1 - first else known[: last + 1 - first]
        self.bytes_read += 8 * len(found)
        return found
