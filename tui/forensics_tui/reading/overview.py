"""What is known of the file as a whole: its pulse, its incidents, and whether its chain holds."""

import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from agent_forensics.errors import ForensicsError
from agent_forensics.store.reader import Head
from agent_forensics.store.verify import Verification
from forensics_tui.reading.jobs import Job, Lane
from forensics_tui.source import Source
from forensics_tui.views import Listing

if TYPE_CHECKING:
    from agent_forensics.triage.incidents import Incident

_PULSE_SECONDS = 5
_VERIFIED_UNASKED = 20_000  # events; more than that takes long enough to wait for the key
_VERIFY_EVERY = 2  # seconds, on a file that is growing


class Overview:
    """Lives on the drawing thread, and sends its reading to lanes of its own."""

    def __init__(self, source: Source, lane: Callable[[str], Lane], changed: Callable[[], None]) -> None:
        self._source, self._lane, self._changed = source, lane, changed
        self.head: Head | None = None
        self.trouble: ForensicsError | None = None
        self.listing: Listing | None = None
        self.incidents: list[Incident] | None = None
        self.incidents_complete = False

        self.verification: Verification | ForensicsError | None = None
        self._pulse: deque[tuple[float, int]] = deque()
        self._check_after = 0.0
        self._counted: object = None
        self._count_after = 0.0
        self._checked: Head | None = None

    @property
    def rate(self) -> float:
        """Events a second of late; 0 when the file is quiet."""
        now = time.monotonic()
        while self._pulse and self._pulse[0][0] < now - _PULSE_SECONDS:
            self._pulse.popleft()
        return sum(count for _, count in self._pulse) / max(now - self._pulse[0][0], 1) if self._pulse else 0

    @property
    def settled(self) -> bool:
        return self.listing is None or self._counted == self._state()

    @property
    def changing(self) -> bool:
        """Whether a later `tick` may have something to start, or a new rate to show."""
        return bool(self.rate or not self.settled or self._unverified)

    @property
    def _unverified(self) -> bool:
        """Whether the chain has grown, by little enough to be checked unasked."""
        if not (self.head and self._source.file) or self._checked == self.head:
            return False
        known = self.verification if isinstance(self.verification, Verification) else None
        return self.head.seq - (known.events if known else 0) <= _VERIFIED_UNASKED and (not known or known.ok)

    def take_file(self, head: Head | None, fresh: bool, trouble: ForensicsError | None) -> None:
        if fresh:
            self.listing = self.incidents = self.verification = self._checked = self._counted = None
            self._lane("verify").cancel()
            self._lane("incidents").cancel()
            self._check_after = self._count_after = 0

        self.head, self.trouble = head, trouble

    def take_listing(self, listing: Listing) -> None:
        if self.listing and listing.last_seq > self.listing.last_seq:
            self._pulse.append((time.monotonic(), listing.progress.total - self.listing.progress.total))
        self.listing = listing

    def tick(self) -> None:
        """Starts whatever has fallen behind, if it has had its rest."""
        if not (self.head and self.listing):
            return
        now = time.monotonic()
        rested = now >= self._count_after or (self.listing.progress.complete and not self.incidents_complete)
        if not self.settled and rested and not self._lane("incidents").job:
            self.count_incidents()
        if self._unverified and now >= self._check_after and not self._lane("verify").job:
            self._check_after = now + _VERIFY_EVERY
            self.verify("", since=self.verification if isinstance(self.verification, Verification) else None)

    def count_incidents(self) -> None:
        """Reads the incidents again, now."""
        state, started = self._state(), time.monotonic()
        complete = bool(self.listing and self.listing.progress.complete)

        def work(job: Job) -> "list[Incident]":
            from agent_forensics.triage.incidents import incidents

            return incidents(job.casefile)

        def done(found: "list[Incident] | ForensicsError") -> None:
            self._counted = state
            self._count_after = time.monotonic() + min((time.monotonic() - started) * 10, 5)
            if isinstance(found, list):  # a fault of the file is the follower's to report
                self.incidents, self.incidents_complete = found, complete
                self._changed()

        self._lane("incidents").start("", work, done, done)

    def verify(
        self, label: str, then: Callable[[Verification | ForensicsError], None] | None = None,
        since: Verification | None = None,
    ) -> None:  # fmt: skip
        """Checks the whole chain, or what has been added `since` it was found to hold."""

        def work(job: Job) -> Verification:
            head, after = (since.head, since.events) if since else (None, 0)
            return job.casefile.verify(head, job.progress, after=after)

        def done(result: Verification | ForensicsError) -> None:
            self.verification = result
            self._changed()
            if then:
                then(result)

        self._checked = self.head
        self._lane("verify").start(label, work, done, done)

    def _state(self) -> object:
        listing = self.listing
        return listing and (
            self.head,
            listing.progress,
            [(s.high, s.medium, s.low) for s in listing.rows[:100]],
        )
