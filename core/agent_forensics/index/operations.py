"""Every operation as a row, with its text and words. Only search, SQL and statistics wait for this."""

import sqlite3
from dataclasses import replace
from hashlib import sha256
from operator import itemgetter
from pathlib import Path
from typing import Any

from agent_forensics.analysis.facts.early_title import early_title
from agent_forensics.index import words
from agent_forensics.index.cache import PAGE, SessionCache
from agent_forensics.index.derived import Batch, DerivedIndex, Known
from agent_forensics.index.sidecar import insert
from agent_forensics.query import logs, text
from agent_forensics.query.fields import FIELDS
from agent_forensics.query.logs import LogRow, log_row, touched
from agent_forensics.store.lists import LISTED

_TYPES = dict.fromkeys(("duration_ms", "first_token_ms", "cost_usd", "at"), "REAL")
_TYPES |= dict.fromkeys(("step", "cached"), "INTEGER")
_TYPES |= dict.fromkeys(("input_tokens", "output_tokens", "cached_tokens", "retry_attempt"), "INTEGER")
_TABLES = f"""
    CREATE TABLE operations (
        id INTEGER PRIMARY KEY, end_seq INTEGER, -- the seq of its first event, and of its last
        {", ".join(f"{name} {_TYPES.get(name, 'TEXT')}" for name in LogRow._fields)}
    );
    CREATE INDEX operations_by_session ON operations (session_id, step);
    CREATE TABLE titles (session_id TEXT PRIMARY KEY, title, last_seq) WITHOUT ROWID;
    CREATE TABLE texts (
        id INTEGER PRIMARY KEY,
        folded BLOB, -- only where SQLite's lower() would not give it
        text BLOB    -- UTF-8, as text functions stop at a NUL
    );
    CREATE TABLE names (field, value, folded, PRIMARY KEY (field, value) ON CONFLICT IGNORE) WITHOUT ROWID;
    {words.TABLES}
"""
_NAMED = {field.column: LogRow._fields.index(field.column) + 2 for field in FIELDS.values() if field.column}


class OperationIndex(DerivedIndex):
    """A live session costs only its new events."""

    def __init__(self, sessions: SessionCache) -> None:
        # As for the detectors, the source of what makes the rows stands for its version.
        code = b"".join(Path(str(module.__file__)).read_bytes() for module in (logs, text, words))
        signature = (
            replace(sessions.config, detectors=(), rules=(), let={}).signature + sha256(code).hexdigest()
        )
        super().__init__(sessions, "operations", _TABLES, signature)
        self._words = words.WordWriter()

    def _planning(self) -> None:
        self._sessions.enable_prices()

    def _delete(self, connection: sqlite3.Connection, session_ids: str) -> None:
        """Their words stay, since a search checks each candidate against its text."""
        ids = f"SELECT id FROM operations WHERE {LISTED}"
        for table in ("texts", "operations"):
            connection.execute(f"DELETE FROM {table} WHERE id IN ({ids})", (session_ids,))
        connection.execute(f"DELETE FROM titles WHERE {LISTED}", (session_ids,))

    def _batch(self, sessions: Known) -> Batch:
        rows: list[tuple[Any, ...]] = []
        texts, folded_texts, counts, titles = [], [], [], []
        for session, known in sessions:
            count = min(len(session.events), known + PAGE) if len(rows) < PAGE else known
            counts.append(count)
            if count == len(session.events):
                titles.append((session.id, early_title(session, session.config), session.events[-1].seq))
            for operation in touched(session, known, count):
                key, end = operation.start.seq or 0, operation.end
                rows.append((key, end.seq if end else None, *log_row(session, operation)))
                if (operation.end_step or operation.step) > known:
                    whole = text.search_text(session, operation)
                    data, folded = whole.encode(), whole.casefold().encode()
                    texts.append((key, None if whole.isascii() or folded == data.lower() else folded, data))
                    folded_texts.append((key, folded))
        rows.sort(key=itemgetter(0))
        texts.sort()
        names = [
            (column, value, value.casefold().encode())
            for column, at in _NAMED.items()
            for value in filter(None, set(map(itemgetter(at), rows)))
        ]
        split = words.split(folded_texts)

        def write(connection: sqlite3.Connection) -> None:
            insert(connection, "REPLACE INTO operations", rows)
            insert(connection, "REPLACE INTO texts", texts)
            insert(connection, "REPLACE INTO titles", titles)
            insert(connection, "INSERT INTO names", names)
            self._words.add(connection, split)

        return Batch(counts, write)
