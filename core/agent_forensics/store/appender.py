"""Inserts records and extends the chain, inside a transaction that the caller holds."""

import sqlite3
import time
from collections.abc import Iterable
from operator import attrgetter

import msgspec

from agent_forensics.model.records import Content, Record
from agent_forensics.store.chain import LINKED, first_link, next_link
from agent_forensics.store.contents import Reference, to_runs
from agent_forensics.store.schema import HEAD

# The sqlite3 module binds None and bytes slowly, so it is given empty strings and bytearrays.
_INSERT = f"""INSERT INTO events ({LINKED}, digest, link, parts, body)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, ''), ?, ?, nullif(?, ''), ?) ON CONFLICT DO NOTHING"""
_EXISTS = "SELECT 1 FROM events WHERE session_id = ? AND ledger = ? AND event_id = ?"
_KNOWN_CONTENTS = 100_000

_columns = attrgetter("session_id", "event_id", "timestamp", "event_type", "agent_id", "action")
_to_json = msgspec.json.Encoder().encode


class Appender:
    """Remembers which contents a file holds, until they may have been removed."""

    def __init__(self, key: bytes | None) -> None:
        self._key = key
        self._ids: dict[bytes, int] = {}
        self._valid_for: tuple[int, str] | None = None

    def append(self, connection: sqlite3.Connection, records: Iterable[Record], ledger: int = 0) -> int:
        """Returns how many were new: an id that its session already has is skipped."""
        cursor = connection.cursor()
        file_id, generation, seq, link = cursor.execute(HEAD).fetchone()
        if (generation, file_id) != self._valid_for or len(self._ids) > _KNOWN_CONTENTS:
            self._ids, self._valid_for = {}, (generation, file_id)
        first = seq = seq or 0
        link = link or first_link(file_id)
        now = time.time_ns() // 1_000_000
        for r in records:
            parts = ""
            if r.parts:
                # Asked first, so that importing an erased session again does not bring its messages back.
                if generation and cursor.execute(_EXISTS, (r.session_id, ledger, r.event_id)).fetchone():
                    continue
                references = {key: self._refer(cursor, part) for key, part in r.parts.items()}
                parts = _to_json(references).decode()
            columns = (seq + 1, now, 1 if r.ledger else ledger, *_columns(r))
            new_link = next_link(link, (*columns, r.meta), r.digest, self._key)
            row = (*columns, r.meta or "", bytearray(r.digest), bytearray(new_link), parts, r.body)
            if cursor.execute(_INSERT, row).rowcount:
                seq, link = seq + 1, new_link
        return int(seq - first)

    def forget(self) -> None:
        """Call after a rollback, which takes back the contents that were inserted."""
        self._valid_for = None

    def _refer(self, cursor: sqlite3.Cursor, part: Content | list[Content]) -> Reference:
        known = self._ids.get
        if isinstance(part, list):
            return to_runs([known(content.digest) or self._store(cursor, content) for content in part])
        return known(part.digest) or self._store(cursor, part)

    def _store(self, cursor: sqlite3.Cursor, content: Content) -> int:
        digest = bytearray(content.digest)
        cursor.execute(
            "INSERT INTO contents (digest, body) VALUES (?, ?) ON CONFLICT DO NOTHING", (digest, content.json)
        )
        content_id = cursor.lastrowid if cursor.rowcount else None
        if content_id is None:
            (content_id,) = cursor.execute("SELECT id FROM contents WHERE digest = ?", (digest,)).fetchone()
        self._ids[content.digest] = content_id
        return content_id
