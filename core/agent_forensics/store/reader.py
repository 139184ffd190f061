"""Reads an evidence file, and never changes it."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from agent_forensics.errors import LegacyFileError, MissingFileError
from agent_forensics.model.events import Event
from agent_forensics.model.records import Record
from agent_forensics.store import decoding, ledger, log_owner, schema, spool, stray_logs
from agent_forensics.store.chain import first_link
from agent_forensics.store.contents import ContentCache
from agent_forensics.store.database import (
    MALFORMED,
    Database,
    beside,
    connect,
    explain_error,
    identity,
    stamp,
)
from agent_forensics.store.places import Scratch

_STEPS = f"SELECT 1 FROM events WHERE ledger = 0 AND {ledger.NOT_MOVED}"
_MOVES = f"""SELECT session_id, json_extract(body, '$.input.to') FROM events
             WHERE ledger = 1 AND event_type = '{ledger.ERASURE}'"""
SESSIONS_BETWEEN = f"""SELECT session_id, max(seq) FROM events NOT INDEXED
    WHERE seq > ? AND seq <= ? AND NOT (ledger AND event_type IN ('{ledger.SCORE}', '{ledger.TAGS}'))
    GROUP BY 1 ORDER BY 2 DESC"""


class Head(NamedTuple):
    """Where the file stands. Two equal heads mean the same evidence."""

    file_id: str
    generation: int
    seq: int
    link: str  # hex; what `verify --head` takes


def head_of(row: Sequence[Any]) -> Head:
    """From the row of `schema.HEAD`."""
    file_id, generation, seq, link = row
    return Head(file_id, generation, seq or 0, (link or first_link(file_id)).hex())


class Reader:
    """Safe to share between threads. Each method is one short read, so none holds the log back."""

    def __init__(self, path: str | os.PathLike[str], timeout: float = 5) -> None:
        self.path = Path(path).expanduser().resolve()
        self.database = Database(self._connect)
        self._name = str(self.path)
        self._seen: object = None
        self._timeout = timeout
        self._copy: Scratch | None = None
        self.edition: tuple[str, int] | None = None  # the file's id and generation when `head` last looked
        self._frozen = False  # opened in a way that cannot see later writes

    def close(self) -> None:
        """Releases the file; a later read opens it again."""
        self.database.close()

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """One consistent view, with any fault raised as a StoreError. Fetch whole results inside it."""
        try:
            with self.database.lock:
                connection = self.database.connection
                if connection and connection.in_transaction:
                    yield connection
                    return
                if self._seen != self._stamp():
                    self.close()
                connection = self.database.open()
                connection.execute("BEGIN")
                try:
                    yield connection
                finally:
                    connection.rollback()
        except (sqlite3.Error, OSError, *MALFORMED) as error:
            self.close()
            raise explain_error(error, self.path) from error

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """The rows of one statement."""
        with self.snapshot() as connection:
            return connection.execute(sql, parameters).fetchall()

    def head(self) -> Head:
        """Cheap enough to poll, and it follows a file that was replaced."""
        with self.snapshot() as connection:
            head = head_of(connection.execute(schema.HEAD).fetchone())
            self.edition = head.file_id, head.generation
            return head

    def continues(self, earlier: Head) -> bool:
        """Whether the file is what it was at `earlier`, with at most more events."""
        with self.snapshot():
            return self.head()[:2] == earlier[:2] and self.has_chain_of(earlier)

    def has_chain_of(self, earlier: Head) -> bool:
        """Whether the file still has the rows that it had at `earlier`, if perhaps without their content."""
        rows = self.query("SELECT link FROM events WHERE seq = ?", (earlier.seq,))
        return bool(rows[0][0] == bytes.fromhex(earlier.link)) if rows else not earlier.seq

    def session_ids(self) -> list[str]:
        """Every session, oldest first."""
        sql = f"""SELECT session_id FROM events AS listed WHERE NOT ledger GROUP BY session_id
                  HAVING EXISTS ({_STEPS} AND session_id = listed.session_id) ORDER BY min(seq)"""
        return [row[0] for row in self.query(sql)]

    def newest_ids(self, count: int) -> list[str]:
        """The sessions with the newest events."""
        sql = f"""SELECT DISTINCT session_id FROM events NOT INDEXED
                  WHERE NOT ledger AND {ledger.NOT_MOVED} ORDER BY seq DESC LIMIT ?"""
        return [row[0] for row in self.query(sql, (count,))]

    def has_session(self, session_id: str) -> bool:
        return bool(self.query(f"{_STEPS} AND session_id = ? LIMIT 1", (session_id,)))

    def moved_to(self, session_id: str, trace_id: str | None = None) -> str | None:
        """The session that a trace went to from this one; by default, the trace that went last."""
        sql = f"{_MOVES} AND session_id = ? AND event_id BETWEEN ? AND ? ORDER BY +seq DESC LIMIT 1"
        key = ledger.MOVED + (trace_id or "")
        rows = self.query(sql, (session_id, key, key + "\U0010ffff" * (trace_id is None)))
        return rows[0][1] if rows else None

    def moved_from(self, after: int) -> set[str]:
        """The sessions that lost a trace past a seq. What was read of them before is out of date."""
        sql = f"{_MOVES} AND seq > ? AND action LIKE '{ledger.MOVED}%'"
        return {row[0] for row in self.query(sql, (after,))}

    def sessions_between(self, after: int, through: int) -> list[tuple[str, int]]:
        """The sessions with more than labels in a range of `seq`, each with its last row, newest first."""
        return self.query(SESSIONS_BETWEEN, (after, through))

    def events(self, session_id: str) -> list[Event]:
        """A session's events in recorded order."""
        rows = "SELECT seq FROM events INDEXED BY events_by_session WHERE session_id = ? AND ledger = 0"
        return self.select(f"seq IN ({rows})", (session_id,))

    def event_types(self, session_id: str, after: int) -> list[str]:
        """The types of a session's events after a seq, in recorded order."""
        sql = "SELECT event_type FROM events WHERE session_id = ? AND seq > ? AND ledger = 0 ORDER BY seq"
        return [row[0] for row in self.query(sql, (session_id, after))]

    def events_after(self, after: int, limit: int) -> list[Event]:
        """The next events of all sessions, for following the file."""
        return self.select("seq > ? AND NOT ledger", (after,), limit=limit)

    def ledger(self, session_id: str | None = None, after: int = 0) -> list[Event]:
        """Ledger entries in order: one session's, or all."""
        if session_id is None:
            return self.select("ledger = 1 AND seq > ?", (after,))
        rows = "SELECT seq FROM events INDEXED BY events_by_session WHERE session_id = ? AND ledger = 1"
        return self.select(f"seq IN ({rows}) AND seq > ?", (session_id, after))

    def last_prompt(self, session_id: str, agent_id: str) -> Event | None:
        """The agent's latest `prompt_state` or `prompt_drift` in a session."""
        last = f"""SELECT max(seq) FROM events INDEXED BY prompts
                   WHERE session_id = ? AND agent_id = ? AND {schema.PROMPT_EVENTS}"""
        return next(iter(self.select(f"seq = ({last})", (session_id, agent_id))), None)

    def holds_another(self, record: Record) -> bool:
        """Whether the record's id is already that of a different event in its session."""
        sql = """SELECT timestamp, event_type, agent_id, action, meta, digest FROM events
                 WHERE session_id = ? AND ledger = 0 AND event_id = ?"""
        same = (
            record.timestamp,
            record.event_type,
            record.agent_id,
            record.action,
            record.meta,
            record.digest,
        )
        return any(row != same for row in self.query(sql, (record.session_id, record.event_id)))

    def waiting(self) -> int:
        """How many events a recorder could not store yet, and left beside the file."""
        sql = "SELECT 1 FROM events WHERE session_id = ? AND ledger = ? AND event_id = ?"
        files = spool.files_for(self.path)
        keys = {(r.session_id, r.ledger, r.event_id) for path in files for r in spool.read(path)}
        return sum(not self.query(sql, key) for key in keys)

    def select(
        self, where: str, parameters: Sequence[Any] = (), cache: ContentCache | None = None, limit: int = -1
    ) -> list[Event]:
        """The rows of `events` that meet an SQL condition, in order, as events with their content.

        Reads that share a `cache` share their messages.
        """
        with self.snapshot() as connection:
            where = f"({where}) AND {ledger.NOT_MOVED}"
            sql = f"SELECT {decoding.COLUMNS} FROM events WHERE {where} ORDER BY seq LIMIT {limit}"
            return decoding.events_in(connection, connection.execute(sql, parameters), cache)

    def _stamp(self) -> object:
        """Changes when the connection may no longer show the file that has this name."""
        return stamp(self._name), (stamp if self._frozen else identity)(self._name + log_owner.LOG)

    def _connect(self) -> sqlite3.Connection:
        if not self.path.exists():
            raise MissingFileError(f"{self.path} does not exist")
        stray_logs.fetch_log(self.path)
        self._frozen = False
        self._seen = self._stamp()
        if (owner := log_owner.owner_of(self.path)) and log_owner.is_foreign(self.path, owner):
            self._frozen = True  # until a recorder sets that log aside
            self._seen = self._stamp()
            return self._checked(connect(self.path, "ro&immutable=1"))
        try:
            return self._checked(connect(self.path, "ro", self._timeout))
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY):
                raise
        # A WAL file in a read-only folder, where SQLite cannot make its shared-memory file.
        self._frozen = True
        self._seen = self._stamp()
        if not beside(self.path, log_owner.LOG).exists():
            return self._checked(connect(self.path, "ro&immutable=1"))
        import shutil

        self._copy = Scratch()  # since `immutable` would skip the log
        folder = self._copy.path
        for source in (self.path, beside(self.path, log_owner.LOG)):
            shutil.copyfile(source, folder / source.name)
        return self._checked(connect(folder / self.path.name, "ro"))

    def _checked(self, connection: sqlite3.Connection) -> sqlite3.Connection:
        try:
            kind = schema.identify(connection, self.path)
            if kind == "empty":
                raise MissingFileError(f"{self.path} holds no events yet")
            if kind == "legacy":
                raise LegacyFileError(
                    f"{self.path} is an agent-forensics 0.4 database: `forensics import` reads it"
                )
        except BaseException:
            connection.close()
            raise
        return connection
