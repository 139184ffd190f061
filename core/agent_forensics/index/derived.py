"""How an index follows the evidence: session by session, newest first, in short steps."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from agent_forensics.analysis.assessment import Session
from agent_forensics.index import backlog
from agent_forensics.index.backlog import LAPSE_SECONDS, Backlog, Step, new_name
from agent_forensics.index.cache import PAGE, SessionCache
from agent_forensics.index.sidecar import Sidecar, built_to, insert
from agent_forensics.model.progress import Progress
from agent_forensics.store.lists import LISTED, listed
from agent_forensics.store.reader import Head

if TYPE_CHECKING:
    from agent_forensics.index.workers import Workers

T = TypeVar("T")
Known = list[tuple[Session, int]]  # sessions, and how many events of each are in already

_FIRST_STEP_SECONDS, _STEP_SECONDS = 0.08, 0.3  # longer steps spend less on their transactions
_STEP_SESSIONS = 200
_WAIT_SECONDS = 0.005  # for the last steps of others
_SMALL = 2000  # events; no worker is started for fewer, however slow they are
_LARGE = 20_000  # events; this many are worth a worker, however quick they are
_WORTH_A_WORKER = 1.0  # seconds


class Batch(NamedTuple):
    """Rows that are ready to store, and how many events of each session will then be in."""

    counts: list[int]
    write: Callable[[sqlite3.Connection], None]


class DerivedIndex:
    """Viewers and workers share one: each write is a transaction, and doing one twice does no harm."""

    def __init__(
        self,
        sessions: SessionCache,
        name: str,
        tables: str,
        signature: str,
        private_to: Sequence[object] = (),
    ) -> None:
        self.name = name
        self.reader = sessions.reader
        self.sidecar = Sidecar(self.reader, name, backlog.TABLES + tables, signature, private_to)
        self.backlog = Backlog(self.sidecar, self.reader)
        self._sessions = sessions
        self._private = bool(private_to)
        self._most = 8  # sessions in the next step
        self._seconds_a_session = self._seconds_an_event = 0.0
        self._renewed = 0.0
        self._complete_in: int | None = None  # the opening of the sidecar that was last seen to be complete

    def catch_up(self, *along: "DerivedIndex", whole: bool = False) -> Iterator[Progress]:
        """Works in short steps, yielding after each, until all that the file held at the start is in.

        The sessions that it reads go into the indexes `along` too. Workers help while it is iterated:
        from the second step, or from the first if the caller means to wait for the `whole`.
        """
        indexes, started, done = (self, *along), time.time(), 0
        head, openings = self._plan_all(indexes)
        with ExitStack() as stack:
            helped = False
            for steps in count():
                pace = self._pace(_FIRST_STEP_SECONDS * (1 + steps / 4))
                step = self.backlog.claim(pace)
                if not (step and step.session_ids):
                    step = Step(self._due(started, pace), head.seq)
                left = self.backlog.left()
                if self.sidecar.openings != openings[self] or not (left or step.session_ids):
                    if self.sidecar.current() and self.sidecar.openings == openings[self]:
                        break
                    head, openings = self._plan_all(indexes)  # it was lost, or the evidence was rewritten
                    done = 0
                    continue
                if (steps or whole) and not helped and self._is_worth_workers(left, measured=steps > 1):
                    helped = True
                    stack.callback(self.start_workers(*along).stop)
                for events in self._take(step, openings):
                    done = max(done, min(head.seq - left + events, head.seq - 1))
                    yield Progress(done, head.seq, False)
                if (left_now := self.backlog.left()) or self._due(started, 1):
                    if left_now == left and not step.session_ids and self.backlog.is_all_claimed():
                        time.sleep(_WAIT_SECONDS)
                    done = max(done, head.seq - left_now)
                    yield Progress(done, head.seq, False)
        self._complete_in = openings[self]
        yield Progress(head.seq, head.seq, True)

    def take_in(self, session_ids: Sequence[str]) -> Iterator[Progress]:
        """Brings just these sessions up to date, whatever else is waiting. It counts sessions."""
        head, openings = self._plan_all((self,))
        sql = f"SELECT session_id, max(seq) FROM events WHERE {LISTED} AND +seq <= ? GROUP BY 1"
        behind = self.backlog.behind(dict(self.reader.query(sql, (listed(session_ids), head.seq))))
        waiting = list({*behind, *set(self._due(time.time(), -1)).intersection(session_ids)})
        while waiting:
            pace = self._pace(_FIRST_STEP_SECONDS)
            step, waiting = Step(waiting[:pace], head.seq), waiting[pace:]
            for _ in self._take(step, openings):
                yield Progress(len(session_ids) - len(waiting) - 1, len(session_ids), False)
            yield Progress(len(session_ids) - len(waiting), len(session_ids), False)
        if self.sidecar.openings != openings[self]:
            yield from self.take_in(session_ids)

    def waiting(self) -> int:
        """Roughly how many of the file's events are not in."""
        self._plan()
        return self.backlog.left()

    def is_far_behind(self) -> bool:
        """Whether the backlog is worth other processes, whatever it holds."""
        return self.waiting() >= _LARGE

    def start_workers(self, *along: "DerivedIndex", background: bool = False) -> "Workers":
        """Other processes that work off the backlog; perhaps none. Stop them in the end."""
        from agent_forensics.index.workers import Job, Workers, room_for_workers

        busy, indexes = self.backlog.others_at_work() + (not background), (self, *along)
        files = {index.name: index.sidecar.path for index in indexes}
        job = Job(
            self.reader.path, self._sessions.config, files, self.reader.head().seq, new_name(), background
        )
        return Workers(
            job, 0 if any(index._private for index in indexes) else room_for_workers(busy), self.backlog
        )

    def work_off(self, ceiling: int, owner: str, *along: "DerivedIndex") -> None:
        """A worker's whole job: to take in what was waiting up to a seq, until nothing is left to claim."""
        self.backlog.name = owner
        openings = {index: index.sidecar.openings for index in (self, *along) if index.sidecar.current()}
        while self in openings and (step := self.backlog.claim(self._pace(), ceiling=ceiling)):
            for _ in self._take(step, openings):
                pass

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

    def _batch(self, sessions: Known) -> Batch:
        """Makes the rows, as a rule while no lock is held, so that others can write meanwhile."""
        raise NotImplementedError

    def _premise(self) -> object:
        """What rows depend on besides their sessions. If it changes meanwhile, they are made again."""

    def _delete(self, connection: sqlite3.Connection, session_ids: str) -> None:
        """Removes all that was stored of the sessions in a JSON list."""
        raise NotImplementedError

    def _prepare(self, session: Session) -> bool:
        """Does a page of the slow part of the work on a long session, and says whether more is left."""
        return False

    def _due(self, now: float, limit: int) -> list[str]:
        """Sessions to store again although they have no new events."""
        return []

    def _planning(self) -> None:
        """Called before any work is planned."""

    def _planned(self, connection: sqlite3.Connection, after: int) -> None:
        """Called as the events past a seq are added to the backlog."""

    def _drop(self, connection: sqlite3.Connection, session_ids: set[str]) -> None:
        if (
            session_ids
            and connection.execute(f"DELETE FROM taken WHERE {LISTED}", (listed(session_ids),)).rowcount
        ):
            self._delete(connection, listed(session_ids))

    def _is_worth_workers(self, left: int, *, measured: bool) -> bool:
        """The first step says little of the pace, as it loads what analysis needs."""
        return left >= _LARGE or (
            measured and left >= _SMALL and left * self._seconds_an_event > _WORTH_A_WORKER
        )

    def _plan_all(self, indexes: Sequence["DerivedIndex"]) -> tuple[Head, dict["DerivedIndex", int]]:
        """The head that the first is to reach, and the opening of each one's sidecar."""
        heads = [index._plan() for index in indexes]
        return heads[0], {index: index.sidecar.openings for index in indexes}

    def _plan(self) -> Head:
        self._complete_in = None
        self._planning()
        built, head = self.sidecar.current(), self.reader.head()

        def plan(connection: sqlite3.Connection) -> None:
            with self.sidecar.transaction(connection):
                built = built_to(connection)
                if built and built.seq >= head.seq:
                    return  # another viewer is ahead of us
                # A sidecar keeps its first identity, so that it is emptied if the evidence has just changed.
                self.sidecar.mark_built(connection, Head(*built[:2], *head[2:]) if built else head)
                if head.seq:
                    connection.execute(
                        "REPLACE INTO todo VALUES (?, ?)", (built.seq if built else 0, head.seq)
                    )
                if built:
                    self._drop(connection, self.reader.moved_from(built.seq))
                    self._planned(connection, built.seq)

        if built != head:
            self.sidecar.run(plan)
        return head

    def _take(self, step: Step, openings: dict["DerivedIndex", int]) -> Iterator[int]:
        """Yields, with a count of events, only where a session is too long for one step."""
        if not step.session_ids:
            return
        sessions, read_at = [], self.reader.head().seq
        began = self._renewed = time.monotonic()
        for session_id in step.session_ids:
            for session, left in self._sessions.pages(session_id):
                self._keep_claim(step)
                if left:
                    self._prepare(session)
                    yield len(session.events) // 2
                    continue
                # One that was read before, as for the screen, has all its pages still to be prepared.
                while len(session.events) > PAGE and self._prepare(session):
                    self._keep_claim(step)
                    yield len(session.events) // 2
                sessions.append(session)
        for index, opening in reversed(openings.items()):  # ours last, as that ends the claim
            unfinished = index._store(step, sessions, read_at, opening)
            while unfinished:
                self._keep_claim(step)
                yield sum((len(session.events) + stored) // 2 for session, stored in unfinished)
                unfinished = index._store(step, [session for session, _ in unfinished], read_at, opening)
        took = max(time.monotonic() - began, 1e-3)
        self._seconds_an_event = took / max(sum(len(session.events) for session in sessions), 1)
        self._seconds_a_session = took / len(step.session_ids)
        self._most = min(max(2 * len(step.session_ids), 8), _STEP_SESSIONS)

    def _pace(self, seconds: float = _STEP_SECONDS) -> int:
        """How many sessions a step of about that length can take."""
        fitting = min(seconds, _STEP_SECONDS) / max(self._seconds_a_session, 1e-6)
        return max(1, min(int(fitting), self._most))

    def _keep_claim(self, step: Step) -> None:
        if time.monotonic() - self._renewed > LAPSE_SECONDS / 6:
            self.backlog.renew(step)
            self._renewed = time.monotonic()

    def _store(self, step: Step, sessions: list[Session], read_at: int, opening: int) -> Known:
        """Stores some or all of each session, and returns those that have more to store."""

        def state(connection: sqlite3.Connection) -> tuple[Known, object]:
            moved = self.reader.moved_from(read_at)  # the plan that takes in the move reads these again
            sql = f"SELECT session_id, events FROM taken WHERE {LISTED}"
            stored = dict(connection.execute(sql, (listed([session.id for session in sessions]),)))
            known = [(session, stored.get(session.id, 0)) for session in sessions if session.id not in moved]
            # Another viewer may have stored a later state.
            return [(s, events) for s, events in known if events <= len(s.events)], self._premise()

        def store(expected: object, ready: Batch, connection: sqlite3.Connection) -> Known:
            if self.sidecar.openings != opening:
                return []  # what was read for an earlier sidecar may since have been erased
            with self.sidecar.transaction(connection):
                # One that was due may have been moved away since, and would stay due.
                unread = set(step.session_ids).difference(session.id for session in sessions)
                self._drop(connection, {key for key in unread if not self.reader.has_session(key)})
                known, _ = now = state(connection)
                batch = ready if now == expected else self._batch(known)
                batch.write(connection)
                counts = [(session, events) for (session, _), events in zip(known, batch.counts, strict=True)]
                unfinished = [(session, events) for session, events in counts if events < len(session.events)]
                rows = [
                    (s.id, events, max(step.through, s.events[-1].seq or 0) * (events == len(s.events)))
                    for s, events in counts
                ]
                insert(connection, "REPLACE INTO taken", rows)
                if not unfinished:
                    self.backlog.settle(connection, step)
            return unfinished

        before = self.sidecar.run(state)
        return self.sidecar.run(partial(store, before, self._batch(before[0])))
