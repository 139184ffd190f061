"""The thread that follows the evidence, and keeps what the first screen shows up to date."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError
from agent_forensics.store.reader import Head
from forensics_tui.reading.first_screen import FirstScreen
from forensics_tui.reading.jobs import Deliver, reraise
from forensics_tui.reading.listing import Lister
from forensics_tui.reading.open_session import OpenSession
from forensics_tui.reading.pace import Pace
from forensics_tui.source import Source
from forensics_tui.views import Listing, ViewRequest

_BEHIND_SECONDS, _UNSEEN_SECONDS = 0.004, 0.03  # until the next turn, with work or messages waiting
_PROGRESS_POLL = 0.25  # for what nothing reports: a fleet's news, and how far the index's workers are
_TROUBLE_POLL = 2
_TAIL_START_SECONDS = 0.25  # the first screen comes before its imports
_MOST_UNSEEN = 30  # messages that the screen has yet to take
_CAN_WAIT = ("index", "list", "insight")  # the tasks that give way to a paint
_RECHECK_SECONDS = 10  # a verdict can change with time alone, as a running call comes to count as hung
_IDLE_RECHECK_SECONDS = 60  # when no session in sight is running


class Follower(threading.Thread):
    """Sleeps until something is asked of it, or the file's tail, which runs on the event loop, has news."""

    def __init__(self, source: Source, request: ViewRequest, screen: FirstScreen, deliver: Deliver) -> None:
        super().__init__(name="follower", daemon=True)
        self._source, self._screen, self._deliver = source, screen, deliver
        self.request = request
        self._served: ViewRequest | None = None
        self._wake = threading.Event()
        self._stopping = False
        self._short_jobs: deque[Callable[[Casefile], None]] = deque()
        self._left_to_workers: int | None = None
        self._head: Head | None = None
        self._trouble = ""
        self._tail: asyncio.Task[None] | None = None
        self._rechecked_at = self._reread_at = time.monotonic()
        self._listing: Listing | None = None
        self._edition = 0  # raised when something other than the evidence changes what is to be shown
        self._prices: threading.Thread | None = None
        self._priced = False
        self._paces = {
            "session": Pace(0.06, 4),
            "index": Pace(0.04, 3),
            "list": Pace(0.15, 10),
            "insight": Pace(0.5, 15),
            "panel": Pace(0.2, 10),
            "matches": Pace(0.1, 4),
        }
        self._open = OpenSession(screen, deliver, partial(self._paces["insight"].done, None))

    @property
    def settled(self) -> bool:
        """Whether all that was asked for has been sent."""
        return self._served is self.request and not self._short_jobs

    def want(self, **changes: Any) -> None:
        request = replace(self.request, **changes)
        if request != self.request:
            self.request = request
            self._wake.set()

    def run_soon(self, work: Callable[[Casefile], None]) -> None:
        """Runs short work that needs the open session. It is never cancelled, not even by quitting."""
        self._short_jobs.append(work)
        self._wake.set()

    def wake(self) -> None:
        """Has it look at the evidence and the settings now."""
        self._wake.set()

    def start(self) -> None:
        """Call it on the event loop."""
        if file := self._source.file:
            self._tail = asyncio.create_task(self._follow(file), name="tail")
        super().start()

    async def _follow(self, file: Path) -> None:
        """A file that appears, is replaced or is pruned has a new head too."""
        await asyncio.sleep(_TAIL_START_SECONDS)
        from agent_forensics.store.tail import Tail

        try:
            async with Tail(file) as tail:
                head = await tail.head()
                while True:
                    self.wake()
                    head = await tail.change_from(head)
        except Exception as error:
            self._deliver(partial(reraise, error))

    async def stop(self) -> None:
        if self._tail:
            self._tail.cancel()
            await asyncio.wait([self._tail])
        self._stopping = True
        self._wake.set()
        if self.is_alive():
            self.join(30 if self._short_jobs else 0.3)

    @property
    def _wanted(self) -> bool:
        return not self._stopping or bool(self._short_jobs)

    def run(self) -> None:
        try:
            while self._wanted:
                with self._source.open(priced=self._priced) as casefile, ExitStack() as stack:
                    self._lister = Lister(casefile, self._source.file)
                    stack.callback(self._lister.stop_workers)
                    while self._wanted and casefile.config is self._source.config:
                        self._wake.clear()
                        self._wake.wait(self._turn(casefile))
                self._head = self._served = None
        except Exception as error:
            self._deliver(partial(reraise, error))

    def _turn(self, casefile: Casefile) -> float:
        """Does what is due, and says how long to wait."""
        while self._short_jobs:
            self._served = None
            self._edition += 1
            try:
                self._short_jobs[0](casefile)
            finally:
                self._short_jobs.popleft()
            for pace in self._paces.values():
                pace.reset()
        if self._screen.message_queue_size > _MOST_UNSEEN:  # as while a pager has the terminal
            return _UNSEEN_SECONDS
        request = self.request
        try:
            self._notice(casefile)
            self._recheck(casefile)
            busy, behind = self._serve(casefile, request)
        except ForensicsError as error:
            if str(error) != self._trouble:
                self._deliver(partial(self._screen.show_file, None, True, error))
            self._trouble, self._head, self._served = str(error), None, request
            return _TROUBLE_POLL
        self._served = None if behind else request
        if busy:
            return 0.001
        if behind:
            return _BEHIND_SECONDS
        if not self._tail or self._left_to_workers is not None:
            return _PROGRESS_POLL
        return self._rechecked_at + _RECHECK_SECONDS - time.monotonic()

    def _notice(self, casefile: Casefile) -> None:
        head, last = casefile.head(), self._head
        if head == last:
            return
        fresh = last is None or not (
            casefile.reader.continues(last) if self._source.file else head[:2] == last[:2]
        )
        self._head, self._served = head, None
        if fresh:
            self._open.forget()
            listing, opening = self._lister.begin(self.request, head)
            for pace in self._paces.values():
                pace.reset()
            self._trouble = ""
            self._deliver(partial(self._screen.show_file, head, True, None))
            self._deliver(partial(self._screen.show_listing, listing, opening))
            if last is None and not self.request.session_id and opening:
                self._wake.wait(1)  # the first session comes before the rest of the index

    def _recheck(self, casefile: Casefile) -> None:
        """Has everything read again if something may have changed with no new event."""
        now, listing = time.monotonic(), self._listing
        if now < self._rechecked_at + _RECHECK_SECONDS:
            return
        self._rechecked_at = now
        if (
            not listing
            or now >= self._reread_at + _IDLE_RECHECK_SECONDS
            or casefile.config.detectors  # which may read files of their own
            or (self._open.session and not self._open.loading and self._open.session.recheck_at)
            or any(row.activity == "running" for row in listing.rows)
            or (self._source.file and casefile.reader.waiting() != listing.waiting)
        ):
            self._reread_at = now

    def _tasks(
        self, request: ViewRequest
    ) -> Iterator[tuple[str, object, object, Callable[[Casefile, ViewRequest], bool]]]:
        """Each with what was asked of it and what is new for it, which the one before may have changed."""
        reread = self._edition, self._reread_at
        yield "session", (request.session_id, request.opening), (self._head, reread), self._open.read
        panel = request.session_id, request.panel, request.step, request.side_by_side
        yield "panel", panel, self._open.stamp, partial(self._open.read_panel, self._is_latest)
        yield "matches", (request.session_id, request.query), self._open.stamp, self._open.read_matches
        left = self._left_to_workers = self._lister.left_to_workers
        yield "index", None, (self._head, reread, left is None), self._index
        indexed = self._lister.steps, left
        yield (
            "list",
            (request.order, request.rows, request.only),
            (indexed, reread),
            partial(self._read_list, reread),
        )
        yield "insight", None, self._open.stamp, self._open.read_insight

    def _is_latest(self, request: ViewRequest) -> bool:
        return self.request is request and not (self._short_jobs or self._stopping)

    def _serve(self, casefile: Casefile, request: ViewRequest) -> tuple[bool, bool]:
        """Returns whether there is work to go on with at once, and whether any is waiting its turn."""
        busy = behind = False
        for name, asked, news, work in self._tasks(request):
            if self.request is not request:
                return True, True
            if self._open.loading and name != "session" and (name == "insight" or not self._open.in_part):
                continue  # it would have to read the rest of the session at one go
            pace = self._paces[name]
            giving_way = name in _CAN_WAIT and self._open.painting
            if pace.due(asked, news) and not giving_way:
                with pace.doing(asked, news):
                    unfinished = work(casefile, request)
                if unfinished:
                    pace.reset()
                    busy = True
            behind |= pace.behind(asked, news)
        return busy, behind | self._price(casefile) | self._open.loading

    def _index(self, casefile: Casefile, request: ViewRequest) -> bool:
        lister, head = self._lister, self._head
        if self._open.loading and self._open.session:  # the index would come to this one, and want all of it
            return lister.step_around(self._open.session.id)
        if self._left_to_workers is None or (head and head.seq > lister.progress.total):
            lister.step()
        if lister.progress.complete:
            return False
        # Until there is one session to show, another process would only read what this one has to.
        handed_over = casefile.session_count() and lister.hand_over()
        self._left_to_workers = lister.left_to_workers
        return not handed_over

    def _read_list(self, reread: object, casefile: Casefile, request: ViewRequest) -> bool:
        listing = self._lister.read(request, reread)
        if self._source.file:
            listing = replace(listing, waiting=casefile.reader.waiting())
        self._listing = listing
        self._deliver(partial(self._screen.show_file, self._head, False, None))
        self._deliver(partial(self._screen.show_listing, listing, None))
        return False

    def _price(self, casefile: Casefile) -> bool:
        """Loads the price list, which is slow, on the side and only once it matters. True while it loads."""
        if self._priced or not (self._prices or self._open.session):
            return False
        if self._prices is None:
            if not (self._open.session and self._open.session.unpriced) and not self._lister.has_tokens:
                return False
            self._prices = threading.Thread(target=_load_prices, name="prices", daemon=True)
            self._prices.start()
        if not self._prices.is_alive():
            casefile.enable_prices()
            self._priced = True
            self._edition += 1
        return True


def _load_prices() -> None:
    from genai_prices.data_snapshot import get_snapshot

    get_snapshot()
