"""Passes over the whole file: deleting messages that no event uses, and compressing old content."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator

from agent_forensics.retention.policy import HAPPENED
from agent_forensics.retention.removal import ROWS_PER_COMMIT, Progress, rewriting
from agent_forensics.store.contents import decode_parts
from agent_forensics.store.event_store import EventStore

COMPRESSIBLE = "typeof(body) = 'text' AND length(body) >= 160"  # zlib gains nothing on less

_PAGE = 20_000
_BYTES_PER_COMMIT = 4 << 20


def pages(last: int, label: str, progress: Progress, size: int = _PAGE) -> Iterator[tuple[int, int]]:
    """Ranges `(after, through)` up to `last`, each short enough to read without holding the log back."""
    for after in range(0, last, size):
        progress(label, after, last)
        yield after, min(after + size, last)


def delete_unused_contents(store: EventStore, progress: Progress) -> None:
    """Deletes the messages and prompts that no event refers to any more."""
    used, seen = _used_contents(store, progress)
    unused = (
        content_id
        for after, through in pages(len(used) - 1, "Deleting messages", progress)
        for (content_id,) in store.reader.query(
            "SELECT id FROM contents WHERE id > ? AND id <= ?", (after, through)
        )
        if not used[content_id]
    )
    while batch := [content_id for _, content_id in zip(range(ROWS_PER_COMMIT), unused, strict=False)]:
        with rewriting(store) as connection:
            # An agent may have sent one of them again since we looked.
            seen = _mark_since(connection, used, seen)
            connection.executemany("DELETE FROM contents WHERE id = ?", ((i,) for i in batch if not used[i]))


def compress(store: EventStore, before: float, progress: Progress) -> None:
    """Compresses the steps from before a time, and the messages that no later step uses."""
    old = f"""SELECT seq FROM events
              WHERE seq > ? AND seq <= ? AND NOT ledger AND {COMPRESSIBLE} AND {HAPPENED} < ?"""
    for page in pages(store.reader.head().seq, "Compressing steps", progress, ROWS_PER_COMMIT):
        _compress(store, "events", "seq", [row[0] for row in store.reader.query(old, (*page, before))])
    hot, _ = _used_contents(store, progress, since=before)
    plain = f"SELECT id FROM contents WHERE id > ? AND id <= ? AND {COMPRESSIBLE}"
    for page in pages(len(hot) - 1, "Compressing messages", progress, ROWS_PER_COMMIT):
        _compress(store, "contents", "id", [i for (i,) in store.reader.query(plain, page) if not hot[i]])


def _compress(store: EventStore, table: str, key: str, keys: list[int]) -> None:
    read = f"SELECT CAST(body AS BLOB), digest FROM {table} WHERE {key} = ? AND typeof(body) = 'text'"
    # Compressed outside the write lock, so by then the row may have been erased, or its id used again.
    write = f"UPDATE {table} SET body = ? WHERE {key} = ? AND digest = ? AND body IS NOT NULL"
    while keys:
        rows, size = [], 0
        with store.reader.snapshot() as connection:
            while keys and size < _BYTES_PER_COMMIT:
                row_key = keys.pop()
                for body, digest in connection.execute(read, (row_key,)).fetchall():
                    rows.append((body, row_key, digest))
                    size += len(body)
        packed = [(zlib.compress(body), row_key, digest) for body, row_key, digest in reversed(rows)]
        with rewriting(store) as connection:
            connection.executemany(write, packed)


def _used_contents(store: EventStore, progress: Progress, since: float = -1e18) -> tuple[bytearray, int]:
    """A flag for each content id, set if an event from `since` on refers to it; and the last event seen."""
    with store.reader.snapshot():
        last = store.reader.head().seq
        used = bytearray(store.reader.query("SELECT coalesce(max(id), 0) + 1 FROM contents")[0][0])
    sql = f"SELECT parts FROM events WHERE seq > ? AND seq <= ? AND parts IS NOT NULL AND {HAPPENED} >= ?"
    for page in pages(last, "Finding shared messages", progress):
        _mark(used, store.reader.query(sql, (*page, since)))
    return used, last


def _mark_since(connection: sqlite3.Connection, used: bytearray, seen: int) -> int:
    _mark(used, connection.execute("SELECT parts FROM events WHERE seq > ? AND parts IS NOT NULL", (seen,)))
    return int(connection.execute("SELECT max(seq) FROM events").fetchone()[0])


def _mark(used: bytearray, rows: Iterable[tuple[str]]) -> None:
    for (parts,) in rows:
        for reference in decode_parts(parts).values():
            for run in [reference] if isinstance(reference, int) else reference:
                first, last = (run, run) if isinstance(run, int) else run
                end = min(last + 1, len(used))
                used[first:end] = b"\1" * (end - first)
