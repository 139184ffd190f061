"""Each session's totals and findings, worked out once and newest first."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import msgspec

from agent_forensics.analysis.session import Session
from agent_forensics.index.sidecar import Sidecar, built_to, mark_built, transaction
from agent_forensics.model.events import to_epoch
from agent_forensics.model.summary import SessionSummary
from agent_forensics.store import ledger
from agent_forensics.store.reader import Head, Reader

Order = Literal["newest", "oldest", "worst"]

_FIELDS = [field.name for field in fields(SessionSummary)]
_TABLES = f"""
    CREATE TABLE sessions (
        session_id TEXT PRIMARY KEY, {", ".join(_FIELDS[1:])},
        through INTEGER, -- the row is right up to this seq
        recheck_at REAL  -- or until this time, where 0 means until prices are loaded
    );
    CREATE INDEX newest ON sessions (last_seq);
    CREATE INDEX worst ON sessions (high > 0, medium > 0, last_seq);
    CREATE INDEX due ON sessions (recheck_at) WHERE recheck_at IS NOT NULL;
    CREATE TABLE findings ( -- false alarms too
        session_id TEXT, fingerprint TEXT, type TEXT, severity TEXT, subject TEXT, description TEXT,
        step INTEGER, event_id TEXT, agent TEXT,
        seq INTEGER, at REAL, -- of the finding's event, and `at` is when it was stored if it has no time
        dismissed INTEGER
    );
    CREATE INDEX findings_by_session ON findings (session_id);
    CREATE INDEX findings_by_kind ON findings (fingerprint);
    CREATE TABLE todo (after INTEGER, through INTEGER PRIMARY KEY); -- ranges of seq not yet taken in
    CREATE TABLE stale (session_id TEXT PRIMARY KEY) WITHOUT ROWID -- triage changed what counts in these
"""
_ORDERS: dict[Order, str] = {
    "newest": "last_seq DESC",
    "oldest": "last_seq",
    "worst": "high > 0 DESC, medium > 0 DESC, last_seq DESC",
}
_STEP_EVENTS = 1500
_STEP_SESSIONS = 40
_summary_values = attrgetter(*_FIELDS)


class Progress(NamedTuple):
    """How many of the file's events the index has taken in. Until `complete`, its answers are partial."""

    done: int
    total: int
    complete: bool


class SessionIndex:
    """Several viewers can share one: each step is a transaction, and doing one twice does no harm."""

    def __init__(
        self, reader: Reader, signature: str, analyse: Callable[[str], Session | None], *, shared: bool
    ) -> None:
        self.sidecar = Sidecar(reader, "sessions", _TABLES, signature, shared=shared)
        self._reader = reader
        self._analyse = analyse

    def catch_up(self, *, priced: bool) -> Iterator[Progress]:
        """Works in short steps, yielding after each, until all that the file held at the start is in."""
        head = self._reader.head()
        if self.sidecar.current() != head:
            self.sidecar.run(lambda connection: self._plan(connection, head))
        started = time.time()
        while True:
            todo = self.sidecar.query("SELECT after, through FROM todo ORDER BY through DESC")
            if todo:
                self._take_range(*todo[0])
            elif due := self._due(started, priced):
                self._store(due, head.seq)
            elif self.sidecar.run(built_to):
                yield Progress(head.seq, head.seq, True)
                return
            else:  # deleted or damaged meanwhile
                self.sidecar.run(lambda connection: self._plan(connection, head))
            ((left,),) = self.sidecar.query("SELECT coalesce(sum(through - after), 0) FROM todo")
            if left or self._due(started, priced):
                yield Progress(max(0, head.seq - left), head.seq, False)

    def count(self, where: str = "1", parameters: Sequence[Any] = ()) -> int:
        """How many sessions meet an SQL condition."""
        return int(self.sidecar.query(f"SELECT count(*) FROM sessions WHERE {where}", parameters)[0][0])

    def select(
        self,
        order: Order = "newest",
        offset: int = 0,
        limit: int = -1,
        where: str = "1",
        parameters: Sequence[Any] = (),
    ) -> list[SessionSummary]:
        """A page of the sessions that meet an SQL condition."""
        sql = f"SELECT {', '.join(_FIELDS)} FROM sessions WHERE {where} ORDER BY {_ORDERS[order]} LIMIT ? OFFSET ?"
        summaries = [SessionSummary(*row) for row in self.sidecar.query(sql, (*parameters, limit, offset))]
        for summary in summaries:
            summary.agents = msgspec.json.decode(str(summary.agents))
        return summaries

    def _plan(self, connection: sqlite3.Connection, head: Head) -> None:
        with transaction(connection):
            built = built_to(connection)
            after = built.seq if built else 0
            if built and after >= head.seq:
                return  # another viewer is ahead of us
            mark_built(connection, head)
            connection.execute("INSERT OR REPLACE INTO todo VALUES (?, ?)", (after, head.seq))
            for fingerprint in ledger.triage_entries(self._reader.ledger(after=after)) if built else ():
                connection.execute(
                    "INSERT OR IGNORE INTO stale SELECT session_id FROM findings WHERE fingerprint = ?",
                    (fingerprint,),
                )

    def _due(self, now: float, priced: bool) -> list[str]:
        sql = """SELECT session_id FROM stale UNION ALL
                 SELECT session_id FROM sessions WHERE recheck_at BETWEEN ? AND ? LIMIT ?"""
        return [row[0] for row in self.sidecar.query(sql, (0 if priced else 1, now, _STEP_SESSIONS))]

    def _take_range(self, after: int, through: int) -> None:
        start = max(after, through - _STEP_EVENTS)
        touched = self._reader.sessions_between(start, through)
        sql = "SELECT session_id, through FROM sessions WHERE session_id IN (SELECT value FROM json_each(?))"
        known = dict(self.sidecar.query(sql, (msgspec.json.encode([key for key, _ in touched]).decode(),)))
        behind = [(key, seq) for key, seq in touched if known.get(key, 0) < seq]
        if len(behind) > _STEP_SESSIONS:
            start = behind[_STEP_SESSIONS][1]

        def shorten(connection: sqlite3.Connection) -> None:
            if (
                connection.execute("DELETE FROM todo WHERE through = ?", (through,)).rowcount
                and start > after
            ):
                connection.execute("INSERT OR REPLACE INTO todo VALUES (?, ?)", (after, start))

        self._store([key for key, _ in behind[:_STEP_SESSIONS]], through, shorten)

    def _store(
        self, session_ids: list[str], through: int, also: Callable[[sqlite3.Connection], None] | None = None
    ) -> None:
        rows = [_rows(session, through) for session in map(self._analyse, session_ids) if session]

        def write(connection: sqlite3.Connection) -> None:
            with transaction(connection):
                connection.executemany("DELETE FROM stale WHERE session_id = ?", zip(session_ids))
                for summary, findings in rows:
                    newer = "SELECT 1 FROM sessions WHERE session_id = ? AND last_seq > ?"
                    if connection.execute(newer, (summary[0], summary[_FIELDS.index("last_seq")])).fetchone():
                        continue  # another viewer has stored a later state
                    connection.execute(
                        f"INSERT OR REPLACE INTO sessions VALUES ({','.join('?' * len(summary))})", summary
                    )
                    connection.execute("DELETE FROM findings WHERE session_id = ?", summary[:1])
                    connection.executemany(f"INSERT INTO findings VALUES ({','.join('?' * 12)})", findings)
                if also:
                    also(connection)

        self.sidecar.run(write)


def _rows(session: Session, through: int) -> tuple[list[Any], list[tuple[Any, ...]]]:
    summary = session.summary()
    values = list(_summary_values(summary))
    values[_FIELDS.index("agents")] = msgspec.json.encode(summary.agents).decode()
    findings = []
    for f in session.all_findings():
        event = session.events[min(max(f.step, 1), len(session.events)) - 1]
        findings.append((
            session.id, f.fingerprint, f.type, f.severity, f.subject, f.description, f.step, f.event_id, f.agent,
            event.seq, to_epoch(event.timestamp) or event.stored_at, f.fingerprint in session.dismissed,
        ))  # fmt: skip
    return [*values, max(through, summary.last_seq), 0 if session.unpriced else session.recheck_at], findings
