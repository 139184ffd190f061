"""The evidence file's tables, and the check that a file is one of ours."""

import os
import sqlite3
from pathlib import Path
from typing import Literal

from agent_forensics.errors import StoreError

APPLICATION_ID = 0x46524E53  # "FRNS"
FORMAT_VERSION = 1

HEAD = """SELECT id, generation, seq, CAST(link AS BLOB)
          FROM file LEFT JOIN events ON seq = (SELECT max(seq) FROM events)"""
PROMPT_EVENTS = "event_type IN ('prompt_state', 'prompt_drift')"

_TABLES = (
    """CREATE TABLE file (
        id TEXT NOT NULL,           -- random; the chain starts from it
        key_check BLOB,             -- set when the chain is keyed
        generation INTEGER NOT NULL -- goes up in every transaction that removes or rewrites content
    )""",
    """CREATE TABLE events (
        seq INTEGER PRIMARY KEY,
        stored_at INTEGER NOT NULL, -- epoch milliseconds
        ledger INTEGER NOT NULL,    -- 1 for a note, triage state or erasure, which is not a step
        session_id TEXT NOT NULL,
        event_id TEXT NOT NULL,
        timestamp NOT NULL,         -- epoch microseconds; or text as given, which is empty if unknown
        event_type TEXT NOT NULL,
        agent_id TEXT NOT NULL,
        action TEXT NOT NULL,
        meta TEXT,                  -- JSON: ids, status, tokens and cost
        digest BLOB NOT NULL,       -- of the body and its parts
        link BLOB NOT NULL,         -- the hash chain
        parts TEXT,                 -- JSON: input key to a content id, or to a list of ids and [first, last]
        body                        -- JSON text; a zlib blob once compressed; NULL once removed
    )""",
    "CREATE UNIQUE INDEX events_by_session ON events (session_id, ledger, event_id)",
    f"CREATE INDEX prompts ON events (session_id, agent_id) WHERE {PROMPT_EVENTS}",
    "CREATE INDEX ledger ON events (ledger) WHERE ledger = 1",
    """CREATE TABLE contents (
        id INTEGER PRIMARY KEY,
        digest BLOB NOT NULL UNIQUE,
        body NOT NULL               -- one message or prompt: JSON text, or a zlib blob
    )""",
    """CREATE TABLE cursors (
        name TEXT PRIMARY KEY,      -- a place that events are shipped to
        seq INTEGER NOT NULL        -- the last event that it has confirmed
    ) WITHOUT ROWID""",
)

FileKind = Literal["evidence", "empty", "legacy"]


def identify(connection: sqlite3.Connection, path: Path) -> FileKind:
    """What an open database is; raises StoreError if we can make nothing of it."""
    application, version, objects, legacy = connection.execute(
        """SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master),
                  (SELECT count(*) FROM pragma_table_info('events') WHERE name IN ('input_data', 'event_id'))
           FROM pragma_application_id, pragma_user_version"""
    ).fetchone()
    if application == APPLICATION_ID:
        if version > FORMAT_VERSION:
            raise StoreError(f"{path} comes from a newer version (format {version}): upgrade forensics-tui")
        return "evidence"
    if not objects:
        return "empty"
    if legacy == 2:
        return "legacy"
    raise StoreError(f"{path} is an SQLite database, but not one of agent events")


def create(connection: sqlite3.Connection, key_check: bytes | None) -> None:
    """Adds the tables, inside the caller's transaction."""
    for statement in _TABLES:
        connection.execute(statement)
    connection.execute("INSERT INTO file VALUES (?, ?, 0)", (os.urandom(16).hex(), key_check))
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
