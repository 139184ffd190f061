"""Copies what can still be read out of a damaged or cut-off evidence file."""

import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from agent_forensics.errors import StoreError
from agent_forensics.model.records import decode_body, decode_json
from agent_forensics.store import contents, schema
from agent_forensics.store.database import MALFORMED, beside, connect, create_private
from agent_forensics.store.log_owner import LOG, file_id_of, owner_of
from agent_forensics.store.stray_logs import fetch_log

_MAX_ID = 2**62


class Recovered(NamedTuple):
    """`missing` counts gaps between the events that were read; more may have been cut from the end."""

    events: int
    missing: int


def recover(
    source: Path, target: Path, progress: Callable[[int, int], None] | None = None, log: Path | None = None
) -> Recovered:
    """Rows keep their links, so `verify` on the copy still says what is genuine.

    `log` is the file's write-ahead log, if that is not beside it.
    """
    if target.exists():
        raise StoreError(f"{target} already exists")
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        damaged, draft = Path(folder, "damaged.db").resolve(), Path(folder, "draft.db").resolve()
        shutil.copyfile(source, damaged)
        if log := log or _own_log(source):
            shutil.copyfile(log, beside(damaged, LOG))
        create_private(draft)
        with closing(connect(damaged, "rw")) as old, closing(connect(draft, "rw")) as new:
            old.execute(
                "PRAGMA writable_schema = ON"
            )  # or SQLite refuses a file shorter than its header says
            old.text_factory = lambda data: data.decode(errors="replace")
            try:
                if schema.identify(old, source) != "evidence":
                    raise StoreError(f"{source} is not an evidence file")
                identity = old.execute("SELECT id, key_check, generation FROM file").fetchone()
            except sqlite3.Error as error:
                raise StoreError(f"nothing can be read from {source}: its first pages are damaged") from error
            new.execute("BEGIN")
            schema.create(new, None)
            new.execute("UPDATE file SET id = ?, key_check = ?, generation = ?", identity)
            for table, is_sound in (("contents", _sound_content), ("events", _sound_event)):
                for row in _rows(old, table, is_sound):
                    new.execute(f"INSERT OR IGNORE INTO {table} VALUES ({','.join('?' * len(row))})", row)
                    if progress:
                        progress(row[0], 0)
            new.execute("COMMIT")
            events, last = new.execute("SELECT count(*), coalesce(max(seq), 0) FROM events").fetchone()
        draft.replace(target)
    return Recovered(events, last - events)


def _own_log(source: Path) -> Path | None:
    fetch_log(source)
    owner, log = owner_of(source), beside(source, LOG)
    replaced = owner and file_id_of(source) not in (owner.contents.file_id, None)
    return log if log.exists() and not replaced else None


def _rows(
    connection: sqlite3.Connection, table: str, is_sound: Callable[[tuple[Any, ...]], bool]
) -> Iterator[tuple[Any, ...]]:
    """Walks by row id, stepping over damaged pages in ever longer strides."""
    after, stride = 0, 0
    while after < _MAX_ID:
        try:
            # One row a query, since a cursor that fails while reading ahead loses the row that it had.
            row = connection.execute(f"SELECT * FROM {table} WHERE rowid > ? LIMIT 1", (after,)).fetchone()
            if row is None:
                return
            if row[0] <= after or not is_sound(row):
                raise ValueError(row[0])
        except (sqlite3.Error, MemoryError, *MALFORMED):
            stride += 1
            after += 1 if stride < 10_000 else stride * after // 500_000 + 1
        else:
            after, stride = row[0], 0
            yield row


def _sound_content(row: tuple[Any, ...]) -> bool:
    decode_json(contents.inflate(row[2]))
    return isinstance(row[1], bytes)


def _sound_event(row: tuple[Any, ...]) -> bool:
    _, stored_at, ledger, session, key, _, *names, meta, digest, link, parts, body = row
    if body is not None:
        decode_body(contents.inflate(body))
    contents.decode_parts(parts or "{}")
    return (
        isinstance(decode_json(meta or "{}"), dict)
        and isinstance(stored_at, int)
        and ledger in (0, 1)
        and all(isinstance(text, str) for text in (session, key, *names))
        and all(isinstance(value, bytes) for value in (digest, link))
    )
