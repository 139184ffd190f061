"""Sends an evidence file on in batches, and remembers in the file how far the target has confirmed."""

import math
import random
import socket
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator

from agent_forensics.analysis.assessment import Session
from agent_forensics.casefile import Casefile
from agent_forensics.errors import MissingFileError, StoreError, UnknownSessionError
from agent_forensics.fleet.address import OutageError
from agent_forensics.fleet.target import Batch, Change, Target
from agent_forensics.model.events import Event
from agent_forensics.model.text import plural
from agent_forensics.query.logs import touched
from agent_forensics.retention.imports import IMPORT
from agent_forensics.retention.scrub import SCRUB
from agent_forensics.retention.shipped import UNSETTLED
from agent_forensics.store import ledger
from agent_forensics.store.database import is_busy
from agent_forensics.store.event_store import EventStore
from agent_forensics.wakeups import Wakeups, database_files

FOLLOW_SECONDS = 1.0  # between batches that are not full, as both stores prefer few large writes
_LONGEST_PAUSE = 30.0
_LONGEST_WAIT = 3600  # when not following, a target that asks for more is left to the next run
_FURTHEST = 86_400  # a verdict due later than this comes from a clock that ran ahead
_SHIPPED_STEP = "SELECT 1 FROM events WHERE session_id = ? AND ledger = 0 AND seq <= ? LIMIT 1"
_SAVE = "INSERT INTO cursors VALUES (?, ?) ON CONFLICT DO UPDATE SET seq = excluded.seq"


class Shipper:
    """The position is saved after the target confirms, so a crash repeats a batch and never skips one."""

    def __init__(self, casefile: Casefile, name: str, target: Target) -> None:
        self.events = 0  # confirmed since this object was made
        self.notices: list[str] = []  # for the caller to show, and clear
        self.position = 0
        self._casefile = casefile
        self._name = name
        self._target = target
        self._store = EventStore(casefile.path)
        self._file_id = ""
        self._sent_at = -math.inf
        self._wakeups = Wakeups()
        # Sessions whose verdict may change as a call comes to count as hung: when, and their last seq.
        self._unsettled: dict[str, tuple[float, int]] = {}

    def close(self) -> None:
        self._wakeups.close()
        self._target.close()
        self._store.close()

    def rest(self) -> None:
        """Returns when there may be more to send, and not too soon after a batch."""
        if not self._wakeups.files:
            self._wakeups.watch(database_files(self._casefile.path))
        time.sleep(max(self._sent_at + FOLLOW_SECONDS - time.monotonic(), 0))
        self._wakeups.sleep()

    def step(self) -> bool:
        """Sends one batch if there is any, and says whether there is more."""
        try:
            head = self._casefile.head()
        except MissingFileError as error:  # the evidence file is being rotated
            raise OutageError(str(error)) from error
        if head.file_id != self._file_id or head.seq < self.position:  # at first, or the file was replaced
            self._target.connect()
            self._resume()
            self._file_id = head.file_id
        through, now = min(head.seq, self.position + self._target.batch_events), time.time()
        due = [key for key, (when, _) in self._unsettled.items() if when <= now]
        if through > self.position or due:
            self._send(through, due)
            self._sent_at = time.monotonic()
        return through < head.seq

    def _resume(self) -> None:
        reader = self._casefile.reader
        saved = dict(reader.query("SELECT name, seq FROM cursors"))
        self.position = saved.get(self._name, 0)
        since = saved.get(self._name + UNSETTLED, self.position)
        self._unsettled = {key: (0, seq) for key, seq in reader.sessions_between(since, self.position)}
        self._save(self.position, self._unsettled)  # from now on, prune waits for this target

    def _send(self, through: int, due: list[str]) -> None:
        reader, span = self._casefile.reader, (self.position, through)
        counts = reader.query(
            """SELECT session_id, count(*) FROM events NOT INDEXED WHERE seq > ? AND seq <= ? AND NOT ledger
               GROUP BY 1 ORDER BY min(seq)""",
            span,
        )
        logged = reader.select("ledger = 1 AND seq > ? AND seq <= ?", span)
        entries = list(filter(_is_shipped, logged))
        erased = {e.session_id for e in entries if e.event_type == ledger.ERASURE}
        moved = {e.session_id for e in logged if e.event_id.startswith(ledger.MOVED)}
        for session_id in erased | moved:  # their notes were shipped with text
            entries += (
                e for e in reader.ledger(session_id) if _is_shipped(e) and (e.seq or 0) <= self.position
            )
        if self._casefile.config.rules:  # a tag that comes after a session's steps can change its verdict
            tagged = {e.session_id for e in entries if e.event_type == ledger.TAGS}
            due = [*due, *(key for key in tagged if reader.query(_SHIPPED_STEP, (key, self.position)))]
        reviewed = [e.session_id for e in logged if e.event_type == ledger.REVIEW]
        unsettled = dict(self._unsettled)

        def changes() -> Iterator[Change]:
            for session_id in dict.fromkeys([*dict(counts), *erased, *moved, *reviewed, *due]):
                unsettled.pop(session_id, None)
                try:
                    session = self._casefile.session(session_id)
                except UnknownSessionError:  # it has only ledger entries
                    continue
                known, last = _steps_up_to(session, self.position), _steps_up_to(session, through)
                # Asked before the target reads the verdict, so that a change in between is not missed.
                when = session.recheck_at
                if when and last and when < time.time() + _FURTHEST:
                    unsettled[session_id] = when, session.events[last - 1].seq or 0
                again = session_id in erased or session_id in moved
                operations = touched(session, 0 if again else known, last)
                yield Change(session, range(known + 1, last + 1), operations)

        self.notices += self._target.send(
            Batch(self._file_id, socket.gethostname(), erased, moved, entries, changes())
        )
        self._save(through, unsettled)
        self.events += sum(count for _, count in counts)
        if erased:
            erasures = plural(len(erased - {ledger.WHOLE_FILE}) or 1, "erasure")
            unable = f"{erasures} cannot be passed on: erase at the target too."
            self.notices.append(f"Passed on {erasures}." if self._target.erases else unable)

    def _save(self, position: int, unsettled: dict[str, tuple[float, int]]) -> None:
        settled = min((seq - 1 for _, seq in unsettled.values()), default=position)
        try:
            with self._store.edit() as connection:
                connection.executemany(_SAVE, [(self._name, position), (self._name + UNSETTLED, settled)])
        except StoreError as error:
            cause = error.__cause__
            if isinstance(cause, Exception) and is_busy(cause):  # a prune is rebuilding it
                raise OutageError(str(error)) from error
            raise
        self.position, self._unsettled = position, unsettled


def ship(
    shipper: Shipper, *, follow: bool, patience: float, report: Callable[[OutageError | None, float], None]
) -> None:
    """Ships all that there is. `report` hears of each batch, or of an outage and the next pause."""
    pause, failing_since = 0.0, time.monotonic()
    while True:
        try:
            more = shipper.step()
        except OutageError as error:
            if not pause:
                failing_since = time.monotonic()
            if not follow and (
                time.monotonic() - failing_since >= patience or error.retry_after > _LONGEST_WAIT
            ):
                raise
            pause = min(max(pause * 2, 0.5), _LONGEST_PAUSE if follow else patience / 4)
            # At random, so that a fleet does not return all at once.
            jittered = max(error.retry_after, pause / 2) + random.uniform(0, pause / 2)
            report(error, jittered)
            time.sleep(jittered)
            continue
        pause = 0
        report(None, 0)
        if not more:
            if not follow:
                return
            shipper.rest()


def remove_target(casefile: Casefile, name: str) -> bool:
    """Drops a target's position, and says whether there was one."""
    with EventStore(casefile.path) as store, store.edit() as connection:
        sql = "DELETE FROM cursors WHERE name IN (?, ?)"
        return bool(connection.execute(sql, (name, name + UNSETTLED)).rowcount)


def _is_shipped(entry: Event) -> bool:
    """A prune is this file's own business, as each target keeps content for a time of its own."""
    if entry.event_type == ledger.ERASURE:
        return entry.action.startswith("erased:")
    return entry.event_type not in (SCRUB, IMPORT, ledger.FINDINGS)


def _steps_up_to(session: Session, seq: int) -> int:
    return bisect_right(session.events, seq, key=lambda event: event.seq or 0)
