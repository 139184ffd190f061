"""Keeps the index up to date, and reads the session list from it."""

import time
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from agent_forensics.casefile import Casefile
from agent_forensics.index.folders import sidecar_folder
from agent_forensics.model.progress import Progress
from agent_forensics.model.summary import Order, SessionSummary
from agent_forensics.store.reader import Head
from forensics_tui.reading.loading import AT_ONCE
from forensics_tui.views import Listing, ViewRequest

if TYPE_CHECKING:
    from agent_forensics.index.workers import Workers

_WORKERS_EVERY = 5  # seconds at least between two starts, in case they end without helping
_NEWS = 40  # sessions; if more than these have changed, the list is read again
_LARGE = 20_000  # events; the first steps of an index would say little of so many
_FIRST_STEPS = 3  # taken before the first screen, unless a session with a problem turns up sooner


class Lister:
    """A session keeps the place it was first seen in, so that running ones do not shuffle the list."""

    def __init__(self, casefile: Casefile, file: Path | None) -> None:
        self._casefile, self._file = casefile, file
        self._unindexed: Listing | None = None  # stands in until the index has a session
        self._workers: Workers | None = None
        self._workers_due = 0.0
        self._places: dict[str, int] = {}
        self._rows: dict[str, SessionSummary] = {}
        self._order: Order | None = None
        self._reread: object = None
        self._last_seq = self._total = 0
        self._at_least = 0  # the newest step's seq, if its session was too long to be in at the start
        self._around: tuple[str, Iterator[Progress]] | None = None
        self.progress = Progress(0, 0, False)
        self.steps = 0
        self.has_tokens = False  # so that there is something to put a price on

    def begin(self, request: ViewRequest, head: Head) -> tuple[Listing, str | None]:
        """Just enough for a first screen, and the session to open: the newest with a problem, if any."""
        self._order = self._around = self._unindexed = None
        if self._file and head.seq >= _LARGE and not sidecar_folder(self._file).exists():
            return self._newest_alone(head)
        for _ in range(_FIRST_STEPS):
            self.step()
            worst = self._casefile.sessions("worst", 0, 1)  # none, if the newest is too long for one step
            if self.progress.complete or not worst or worst[0].high or worst[0].medium:
                break
        self._at_least = 0 if worst else self.progress.total
        listing = self.read(request, None)
        candidates = [*listing.rows, *worst]
        problems = (row for row in candidates if row.high or row.medium)
        unread = () if candidates or self.progress.complete else self._casefile.reader.newest_ids(1)
        return listing, next(chain((row.session_id for row in (*problems, *candidates[:1])), unread), None)

    def _newest_alone(self, head: Head) -> tuple[Listing, str | None]:
        """Shows the newest session before any index is begun. It gets a row if it is quick to read."""
        casefile = self._casefile
        newest = next(iter(casefile.reader.newest_ids(1)), None)
        first_page = islice(casefile.pages(newest), 1) if newest else ()
        rows = [session.summary() for session, read in first_page if read.complete and read.total <= AT_ONCE]
        self.progress, self._at_least = Progress(0, head.seq, False), 0 if rows else head.seq
        self._unindexed = Listing(
            rows, len(rows), False, self.progress, rows[0].last_seq if rows else head.seq
        )
        return self._unindexed, newest

    def step(self) -> None:
        """Takes in the newest events that the index lacks, or some of them."""
        self.progress = next(self._casefile.catch_up())
        self.steps += 1

    def step_around(self, session_id: str) -> bool:
        """Works on the newest sessions but one, which is slow to read. False once they are in."""
        if self.progress.complete:
            return False
        if not self._around or self._around[0] != session_id:
            others = [key for key in self._casefile.reader.newest_ids(_NEWS) if key != session_id]
            self._around = session_id, self._casefile.index.take_in(others)
        working = next(self._around[1], None) is not None
        self.steps += working
        return working

    @property
    def left_to_workers(self) -> int | None:
        """How many events other processes have still to index; None if none is at work."""
        return self._workers.left if self._workers and self._workers.running else None

    def hand_over(self) -> bool:
        """Leaves a large backlog to other processes, as this thread would take turns from the keys."""
        if self.left_to_workers is None and time.monotonic() >= self._workers_due:
            self.stop_workers()
            self._workers = self._casefile.index_in_background()
            self._workers_due = time.monotonic() + _WORKERS_EVERY * bool(self._workers)
        return self.left_to_workers is not None

    def stop_workers(self) -> None:
        if self._workers:
            self._workers.stop()

    def read(self, request: ViewRequest, reread: object) -> Listing:
        """While `reread` stays the same, new events change only the rows of their own sessions."""
        casefile, progress = self._casefile, self.progress
        if (left := self.left_to_workers) is not None:
            progress = Progress(max(progress.total - left, 0), progress.total, False)
        newest, total = casefile.sessions("newest", 0, _NEWS), casefile.session_count()
        if self._unindexed and not total and not progress.complete:
            return replace(self._unindexed, progress=progress)
        last_seq = newest[0].last_seq if newest else 0
        if request.order != self._order:
            self._places = {}
        enough = len(self._rows) >= (total if request.rows < 0 or request.only is not None else request.rows)
        only_news = newest and newest[-1].last_seq <= self._last_seq < last_seq and reread == self._reread
        added = sum(row.last_seq > self._last_seq and row.session_id not in self._rows for row in newest)
        vanished = total < self._total + added  # as one does whose trace has moved to another
        if only_news and not vanished and enough and request.order == self._order == "newest":
            self._rows.update((row.session_id, row) for row in newest)
            for row in newest:
                self._places.setdefault(row.session_id, row.last_seq)
        else:
            read = casefile.sessions(request.order, 0, request.rows if request.only is None else -1)
            self._rows = {row.session_id: row for row in read}
            self._places = {key: self._places.get(key, row.last_seq) for key, row in self._rows.items()}
            self.has_tokens |= any(row.input_tokens or row.output_tokens for row in read)
        self._order, self._reread, self._last_seq, self._total = request.order, reread, last_seq, total
        rows = [self._rows[key] for key in sorted(self._places, key=self._places.__getitem__, reverse=True)]
        if request.order == "worst":
            rows.sort(key=lambda row: (not row.high, not row.medium))
        if request.only is not None:
            rows = [row for row in rows if row.session_id in request.only]
        outcomes = {
            key: own.outcome for key, own in casefile.labels([row.session_id for row in rows]).items()
        }
        return Listing(
            rows, total, len(self._rows) >= total, progress, max(last_seq, self._at_least), outcomes=outcomes
        )
