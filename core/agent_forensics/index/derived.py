"""How an index follows the evidence: session by session, newest first, in short steps."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import filterfalse
from typing import Any, NamedTuple, TypeVar

import msgspec

from agent_forensics.analysis.assessment import Session
from agent_forensics.index.cache import SessionCache
from agent_forensics.index.sidecar import Sidecar, built_to
from agent_forensics.model.progress import Progress
from agent_forensics.store.reader import Head

T = TypeVar("T")

_TABLES = """
    CREATE TABLE todo (after INTEGER, through INTEGER PRIMARY KEY); -- ranges of seq not yet taken in
    CREATE TABLE taken (
        session_id TEXT PRIMARY KEY,
        events INTEGER, -- how many of its events are in
        through INTEGER -- it is all in up to this seq
    ) WITHOUT ROWID;
"""
LISTED = "session_id IN (SELECT value FROM json_each(?))"
_STEP_SECONDS = 0.08
_STEP_EVENTS = 4000
_STEP_SESSIONS = 200


class Step(NamedTuple):
    """Some sessions to take in, and the part of a `todo` range that they settle, if any."""

    session_ids: list[str]
    through: int
    settles: tuple[int, int] | None = None  # the range's `after`, and the `through` of what is left of it


class DerivedIndex:
    """Several viewers can share one: each write is a transaction, and doing one twice does no harm."""

    def __init__(
        self,
        sessions: SessionCache,
        name: str,
        tables: str,
        signature: str,
        private_to: Sequence[object] = (),
    ) -> None:
        self.sidecar = Sidecar(sessions.reader, name, _TABLES + tables, signature, private_to)
        self._sessions = sessions
        self.reader = sessions.reader
        self._pace = 8  # sessions in a step
        self._complete_in: int | None = None  # the opening of the sidecar that was last seen to be complete

    def catch_up(self) -> Iterator[Progress]:
        """Works in short steps, yielding after each, until all that the file held at the start is in."""
        self._complete_in = None
        head, started, done = self._plan(), time.time(), 0
        opening = self.sidecar.openings
        while True:
            step = self._next_range() or Step(self._due(started, self._pace), head.seq)
            if self.sidecar.openings != opening or not (step.settles or step.session_ids):
                if self.sidecar.current() and self.sidecar.openings == opening:
                    self._complete_in = opening
                    yield Progress(head.seq, head.seq, True)
                    return
                head, done = self._plan(), 0  # it was deleted or damaged, or the evidence was rewritten
                opening = self.sidecar.openings
                continue
            before = head.seq - self._left()
            for events in self._take(step, opening):
                done = max(done, min(before + events, head.seq - 1))
                yield Progress(done, head.seq, False)
            if (left := self._left()) or self._due(started, 1):
                done = max(done, head.seq - left)
                yield Progress(done, head.seq, False)

    def read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Reads one consistent state. An index that was lost since `catch_up` is made again first."""

        def consistently(connection: sqlite3.Connection) -> T:
            connection.execute("BEGIN")
            with connection:
                return work(connection)

        while True:
            result = self.sidecar.run(consistently)
            if self._complete_in is None or self._complete_in == self.sidecar.openings:
                return result
            for _ in self.catch_up():
                pass

    def query(self, sql: str, parameters: Any = ()) -> list[Any]:
        """The rows of one statement, as `read` gives them."""
        return self.read(lambda connection: connection.execute(sql, parameters).fetchall())

    def frontier(self) -> int:
        """All that the index was last asked to take in is in, past this seq."""
        return int(self.sidecar.query("SELECT coalesce(max(through), 0) FROM todo")[0][0])

    def _write(self, connection: sqlite3.Connection, sessions: list[tuple[Session, int]]) -> list[int]:
        """Stores sessions, given how many events of each are in already, and returns how many now are."""
        raise NotImplementedError

    def _delete(self, connection: sqlite3.Connection, session_ids: str) -> None:
        """Removes all that was stored of the sessions in a JSON list."""
        raise NotImplementedError

    def _drop(self, connection: sqlite3.Connection, session_ids: set[str]) -> None:
        if session_ids:
            listed = msgspec.json.encode(session_ids).decode()
            if connection.execute(f"DELETE FROM taken WHERE {LISTED}", (listed,)).rowcount:
                self._delete(connection, listed)

    def _prepare(self, session: Session) -> None:
        """Does the slow part of the work on a session's newest events, while no lock is held."""

    def _due(self, now: float, limit: int) -> list[str]:
        """Sessions to store again although they have no new events."""
        return []

    def _planned(self, connection: sqlite3.Connection, after: int) -> None:
        """Called as the events past a seq are added to `todo`."""

    def _plan(self) -> Head:
        built, head = self.sidecar.current(), self.reader.head()

        def plan(connection: sqlite3.Connection) -> None:
            with self.sidecar.transaction(connection):
                built = built_to(connection)
                if built and built.seq >= head.seq:
                    return  # another viewer is ahead of us
                # A sidecar keeps its first identity, so that it is emptied if the evidence has just changed.
                self.sidecar.mark_built(connection, Head(*built[:2], *head[2:]) if built else head)
                connection.execute("REPLACE INTO todo VALUES (?, ?)", (built.seq if built else 0, head.seq))
                if built:
                    self._drop(connection, self.reader.moved_from(built.seq))
                    self._planned(connection, built.seq)

        if built != head:
            self.sidecar.run(plan)
        return head

    def _left(self) -> int:
        return int(self.sidecar.query("SELECT coalesce(sum(through - after), 0) FROM todo")[0][0])

    def _next_range(self) -> Step | None:
        for after, through in self.sidecar.query("SELECT * FROM todo ORDER BY through DESC LIMIT 1"):
            start = max(after, through - min(_STEP_EVENTS, 50 * self._pace + 500))
            touched = self.reader.sessions_between(start, through)
            sql = "SELECT session_id, through FROM json_each(?) CROSS JOIN taken ON session_id = value"
            known = dict(
                self.sidecar.query(sql, (msgspec.json.encode([key for key, _ in touched]).decode(),))
            )
            behind = [(key, seq) for key, seq in touched if known.get(key, 0) < seq]
            if len(behind) > self._pace:
                start = behind[self._pace][1]
            return Step([key for key, _ in behind[: self._pace]], through, (after, start))
        return None

    def _take(self, step: Step, opening: int) -> Iterator[int]:
        """Yields, with a count of events, only where a session is too long for one step."""
        began, sessions, read_at = time.monotonic(), [], self.reader.head().seq
        for session_id in step.session_ids:
            for session, left in self._sessions.pages(session_id):
                self._prepare(session)
                if left:
                    yield len(session.events) // 2
                else:
                    sessions.append(session)
        while unfinished := self.sidecar.run(partial(self._store, step, sessions, read_at, opening)):
            sessions = [session for session, _ in unfinished]
            yield sum((len(session.events) + stored) // 2 for session, stored in unfinished)
        if step.session_ids:
            fitting = len(step.session_ids) * _STEP_SECONDS / max(time.monotonic() - began, 1e-3)
            self._pace = max(1, min(int(fitting), 2 * self._pace, _STEP_SESSIONS))

    def _store(
        self, step: Step, sessions: list[Session], read_at: int, opening: int, connection: sqlite3.Connection
    ) -> list[tuple[Session, int]]:
        if self.sidecar.openings != opening:
            return []  # what was read for an earlier sidecar may since have been erased
        with self.sidecar.transaction(connection):
            if not step.settles:  # one that was due may have been moved away since, and would stay due
                self._drop(connection, set(filterfalse(self.reader.has_session, step.session_ids)))
            moved = self.reader.moved_from(read_at)  # the plan that takes in the move reads these again
            sessions = [session for session in sessions if session.id not in moved]
            sql = "SELECT coalesce(max(events), 0) FROM taken WHERE session_id = ?"
            known = [(session, connection.execute(sql, (session.id,)).fetchone()[0]) for session in sessions]
            # Another viewer may have stored a later state.
            known = [(session, events) for session, events in known if events <= len(session.events)]
            unfinished = []
            for (session, _), events in zip(known, self._write(connection, known), strict=True):
                through = max(step.through, session.events[-1].seq or 0)
                if events < len(session.events):
                    unfinished.append((session, events))
                    through = 0
                connection.execute("REPLACE INTO taken VALUES (?, ?, ?)", (session.id, events, through))
            if step.settles and not unfinished:
                after, start = step.settles
                ours = connection.execute("DELETE FROM todo WHERE through = ?", (step.through,)).rowcount
                if ours and start > after:
                    connection.execute("REPLACE INTO todo VALUES (?, ?)", (after, start))
        return unfinished
