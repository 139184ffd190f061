"""agent-forensics 0.4 databases: reading one, and upgrading one in place."""

import json
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from agent_forensics.capture.encoder import Encoder
from agent_forensics.errors import StoreError
from agent_forensics.model.events import Event
from agent_forensics.store import schema
from agent_forensics.store.appender import Appender
from agent_forensics.store.chain import key_check
from agent_forensics.store.database import connect, explain_error
from agent_forensics.store.kept_notes import KeptNotes

_PATIENT_SECONDS = 600  # another process may be upgrading a large file
_PAGE = 500
_COLUMNS = (
    "timestamp", "event_type", "agent_id", "action", "input_data", "output_data", "reasoning",
    "session_id", "event_id",
)  # fmt: skip
_SELECTED = ", ".join(f"CAST({column} AS TEXT)" for column in _COLUMNS)


def events_after(
    connection: sqlite3.Connection, rowid: int, table: str = "events"
) -> list[tuple[int, Event]]:
    """The next page of events in recorded order, each with its rowid."""
    connection.text_factory = lambda data: data.decode(errors="replace")
    sql = f"SELECT rowid, {_SELECTED} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT {_PAGE}"
    page = []
    for number, *row in connection.execute(sql, (rowid,)).fetchall():
        fields: list[Any] = [value or "" for value in row]
        event = Event(*fields)
        event.input_data, event.output_data = _value(event.input_data), _value(event.output_data)
        event.event_id = event.event_id or f"row-{number}"
        page.append((number, event))
    return page


def upgrade(path: Path, encoder: Encoder, key: bytes | None) -> None:
    """Makes it an evidence file in one transaction, unless another process just has. Raises StoreError."""
    try:
        with closing(connect(path, "rw", timeout=_PATIENT_SECONDS)) as connection:
            connection.execute("PRAGMA secure_delete = ON")  # the old rows were never redacted
            connection.execute("BEGIN IMMEDIATE")
            if schema.identify(connection, path) == "legacy":
                _convert(connection, encoder, key, path)
                connection.execute("COMMIT")
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # if its owner had turned the log on
    except (sqlite3.Error, OSError) as error:
        raise explain_error(error, path) from error


def _convert(connection: sqlite3.Connection, encoder: Encoder, key: bytes | None, path: Path) -> None:
    connection.execute("ALTER TABLE events RENAME TO old_events")
    schema.create(connection, key_check(key))
    appender, rowid = Appender(key), -(2**63)
    while page := events_after(connection, rowid, "old_events"):
        appender.append(connection, (encoder.encode(event) for _, event in page))
        rowid = page[-1][0]
    with suppress(StoreError):  # notes that cannot be read must not keep an agent from recording
        sessions = {name for (name,) in connection.execute("SELECT DISTINCT session_id FROM events")}
        notes = KeptNotes([path]).load(sessions.__contains__)
        appender.append(connection, map(encoder.encode, notes), ledger=1)
    # Pages that were free already may hold deleted rows. Using and freeing them again wipes them.
    (page_size,) = connection.execute("PRAGMA page_size").fetchone()
    connection.execute("CREATE TABLE filler (zeros)")
    while free := connection.execute("PRAGMA freelist_count").fetchone()[0]:
        connection.execute("INSERT INTO filler VALUES (zeroblob(?))", (min(free, 1000) * page_size,))
    connection.execute("DROP TABLE filler")
    connection.execute("DROP TABLE old_events")


def _value(text: str) -> Any:
    try:
        return json.loads(text or "{}")  # the standard parser, because 0.4 writes NaN
    except (ValueError, RecursionError):
        return text
