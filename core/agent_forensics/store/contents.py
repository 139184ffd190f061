"""Content that is stored once, and the references to it in an event's `parts` column."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator

import msgspec

Reference = int | list[int | tuple[int, int]]

decode_parts = msgspec.json.Decoder(dict[str, Reference]).decode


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


def ids_in(reference: Reference) -> list[int]:
    """The content ids behind a reference, in order."""
    if isinstance(reference, int):
        return [reference]
    ids: list[int] = []
    for run in reference:
        if isinstance(run, int):
            ids.append(run)
        elif run[1] - run[0] > 10_000_000:
            raise ValueError("a run of content ids is impossibly long")
        else:
            ids += range(run[0], run[1] + 1)
    return ids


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
