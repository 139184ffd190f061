"""Gets records into the file without ever failing or holding the agent."""

import logging
import sqlite3
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

from agent_forensics.capture.encoder import encoder_for
from agent_forensics.errors import StoreError
from agent_forensics.model.events import Event, now_iso
from agent_forensics.model.records import Record, to_event
from agent_forensics.store import spool
from agent_forensics.store.database import explain_error, is_busy
from agent_forensics.store.file import WritableFile
from agent_forensics.store.reader import Reader

MAX_WAIT_SECONDS = 0.15  # for locks, in a recording call
MAX_WAITING_BYTES = 256 << 20
PATIENT_SECONDS = 30.0  # for locks, in an import or an edit, where a person is waiting instead
_CALLS_PER_COMMIT = 500
_CHECKPOINT_COMMITS = 1000

FAULTS = (sqlite3.Error, OSError, StoreError)

_log = logging.getLogger("agent_forensics")


class Writer:
    """One file's writer in this process. Calls queue in order, and whoever has the lock commits them."""

    def __init__(self, path: Path, key: bytes | None) -> None:
        self.path = path
        self.file = WritableFile(path, key)
        self.reader = Reader(path)
        # Not shared with readers, so no long read holds up recording.
        self.lookup = Reader(path, timeout=0.05)
        self.start_afresh()

    def start_afresh(self) -> None:
        """Also for a forked child: what was waiting is its parent's to write."""
        self.uncheckpointed = 0  # a rough count, in commits
        self.unsynced = False
        self.unfolded = False  # there have been commits since a checkpoint was last tried
        self._queue: deque[list[Record]] = deque()
        self._spool = spool.Spool(self.path)
        self._stalled = False
        self._committing = False
        self._waiting_bytes = 0
        self._lost: Counter[tuple[str, str]] = Counter()
        self._loss_lock = threading.RLock()

    @property
    def waiting(self) -> bool:
        return bool(self._queue or self._stalled)

    @property
    def overgrown(self) -> bool:
        return self.uncheckpointed >= _CHECKPOINT_COMMITS

    def open(self) -> None:
        """Raises StoreError for a path that cannot work; a lock is no such thing."""
        lock, was_open = self.file.database.lock, bool(self.file.database.connection)
        if lock.acquire(timeout=MAX_WAIT_SECONDS):
            try:
                self.file.open(time.monotonic() + MAX_WAIT_SECONDS)
            except FAULTS as error:
                if not is_busy(error):
                    raise explain_error(error, self.path) from error
            finally:
                lock.release()
        # A server comes here at every request, so folders further away are left to the background thread.
        if not was_open or self._spool.folder.exists():
            self.adopt()

    def write(self, records: list[Record]) -> None:
        """Commits one call's records, or else leaves them waiting in memory and in the spool."""
        if self._stalled and self._drop_if_full(records):
            return
        self._queue.append(records)
        # Once the file is known to be stuck, calls do not each wait for it, nor work off a backlog.
        if len(self._queue) <= _CALLS_PER_COMMIT and self.flush(0 if self._stalled else MAX_WAIT_SECONDS, 2):
            return
        with self._spool.lock, suppress(OSError):  # records that no disk accepts stay in memory
            if self._queue:
                self._stalled = True
                self._waiting_bytes += sum(record.size for record in records)
                self._spool.add(records, durable=self.file.sync_every_commit)

    def flush(self, timeout: float, commits: int = -1) -> bool:
        """Commits what is waiting, in at most `commits` transactions, and says whether all of it is in."""
        deadline, lock = time.monotonic() + timeout, self.file.database.lock
        try:  # begun before the lock is taken, or a KeyboardInterrupt just after would leave it held
            # If we are committing already, this is a signal handler or finalizer in the middle of that.
            return lock.acquire(timeout=timeout) and not self._committing and self._drain(deadline, commits)
        finally:
            try:  # noqa: SIM105 (`suppress` is Python code, where an interrupt can land too)
                lock.release()
            except RuntimeError:
                pass

    def _drain(self, deadline: float, commits: int) -> bool:
        queue = self._queue
        try:
            self._committing = True
            mine = len(queue)
            while queue and commits:
                size = len(queue)
                calls = [queue[0]] if size == 1 else [queue[i] for i in range(min(size, _CALLS_PER_COMMIT))]
                self.file.commit(chain.from_iterable(calls), deadline)
                for _ in calls:
                    queue.popleft()
                self.committed(len(calls))
                commits, mine = commits - 1, mine - len(calls)
                if mine <= 0 and not self._stalled:
                    break  # later calls have threads of their own waiting to commit them
            if self._stalled and not queue:
                self._recover(deadline)
        except FAULTS as error:
            if not self._stalled:
                self._stalled = True
                _log.log(
                    logging.INFO if is_busy(error) else logging.WARNING,
                    "events are waiting to be written: %s", explain_error(error, self.path),
                )  # fmt: skip
            return False
        finally:
            self._committing = False
        return mine <= 0

    @contextmanager
    def exclusive(self) -> Iterator[float]:
        """For work that may wait and must fail aloud. Gives a deadline for the file's lock."""
        self.flush(PATIENT_SECONDS)
        with self.file.database.lock:
            try:
                self._committing = True
                yield time.monotonic() + PATIENT_SECONDS
            except (sqlite3.Error, OSError) as error:
                raise explain_error(error, self.path) from error
            finally:
                self._committing = False

    def append(self, records: list[Record], ledger: int = 0) -> int:
        """Commits records or raises StoreError, and returns how many were new."""
        with self.exclusive() as deadline:
            added = self.file.commit(records, deadline, ledger)
        self.committed(1 + sum(record.size for record in records) // 8000)
        return added

    def last_prompt(self, session_id: str, agent_id: str) -> Event | None:
        """An agent's latest prompt event in a session, be it stored or still waiting."""
        for record in chain.from_iterable(reversed(list(self._queue))):
            mine = (record.session_id, record.agent_id) == (session_id, agent_id)
            if mine and record.event_type in ("prompt_state", "prompt_drift"):
                return to_event(record)
        return self.lookup.last_prompt(session_id, agent_id)

    def adopt(self) -> None:
        """Stores what other processes left waiting when they died."""
        if self._stalled or not spool.files_for(self.path):
            return
        with self._attempt(MAX_WAIT_SECONDS) as deadline:
            if deadline:
                taken: list[Path] = []

                def records() -> Iterator[Record]:
                    taken.extend(self._spool.take_others())  # under the write lock, which keeps their order
                    for path in taken:
                        yield from spool.read(path)

                self.committed(self.file.commit(records(), deadline))
                self._spool.remove(taken)

    def sync(self) -> None:
        """Makes the commits so far survive a power cut, or else the file's being moved."""
        self.unsynced = False
        self.file.sync()
        with self._attempt(0) as deadline:
            if deadline:
                self.file.leave_if_replaced()

    def checkpoint(self, *, closing: bool = False) -> None:
        """Folds the log into the main file, if that can be done now."""
        self.unfolded = False
        with self._attempt(MAX_WAIT_SECONDS) as deadline:
            if deadline and self.file.checkpoint(deadline):
                self.uncheckpointed, self.unsynced = 0, False
                if closing:
                    self.file.empty_log()  # with a viewer open, SQLite would not delete it

    def close(self) -> None:
        """Leaves the main file whole and releases it. What still waits stays queued."""
        self.reader.close()
        self.lookup.close()
        if self.flush(0 if self._stalled else MAX_WAIT_SECONDS) and self.uncheckpointed:
            self.checkpoint(closing=True)
        if self.unsynced:
            self.sync()
        self.file.database.close()

    def abandon(self) -> None:
        """The process is ending with events unwritten: leave a record of any that are lost."""
        try:
            if self._lost:
                self._spool.add(self._gaps())
            spooled = {r.event_id for path in spool.files_for(self.path) for r in spool.read(path)}
            for call in list(self._queue):
                if call[0].event_id not in spooled:
                    self._spool.add(call)
        except OSError as error:
            _log.error("%d events could not be written and are lost: %s", sum(map(len, self._queue)), error)
        else:
            _log.warning(
                "events are waiting in %s; the next recorder on %s stores them", self._spool.folder, self.path
            )

    @contextmanager
    def _attempt(self, timeout: float) -> Iterator[float | None]:
        """Housekeeping that can as well be done next time. Gives a deadline, or None if it must be."""
        lock = self.file.database.lock
        held = lock.acquire(timeout=timeout)
        try:
            yield time.monotonic() + timeout if held and not self._committing else None
        except FAULTS as error:
            _log.debug("housekeeping is put off: %s", error)
        finally:
            if held:
                lock.release()

    def committed(self, commits: int) -> None:
        self.uncheckpointed += commits
        self.unsynced = self.unfolded = True

    def _drop_if_full(self, records: list[Record]) -> bool:
        with self._loss_lock:
            if not self._lost and self._waiting_bytes < MAX_WAITING_BYTES:
                return False
            if not self._lost:
                _log.error("%s has been unwritable for too long, and new events are being lost", self.path)
            self._lost.update((record.session_id, record.agent_id) for record in records)
            return True

    def _recover(self, deadline: float) -> None:
        with self._loss_lock:
            if self._lost:
                self.file.commit(self._gaps(), deadline)
                _log.error("%d events were lost while %s was unwritable", self._lost.total(), self.path)
                self._lost.clear()
        with self._spool.lock:
            if not self._queue:
                self._spool.clear()
                self._stalled, self._waiting_bytes = False, 0

    def _gaps(self) -> list[Record]:
        reason = "the evidence file could not be written, and the queue of waiting events was full"
        encode = encoder_for(None).encode  # the names are redacted already
        return [
            encode(
                Event(
                    now_iso(), "gap", agent, "events_lost", {"lost": lost, "reason": reason}, {}, "", session
                )
            )
            for (session, agent), lost in self._lost.items()
        ]
