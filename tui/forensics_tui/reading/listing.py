"""Keeps the index up to date, and reads the session list from it."""

from agent_forensics.casefile import Casefile
from agent_forensics.model.progress import Progress
from agent_forensics.model.summary import Order, SessionSummary
from forensics_tui.reading.backlog import Backlog
from forensics_tui.views import Listing, Wish

_NEWS = 40  # sessions; if more than these have changed, the list is read again
_FIRST_STEPS = 3  # taken before the first screen, unless a session with a problem turns up sooner


class Lister:
    """A session keeps the place it was first seen in, so that running ones do not shuffle the list."""

    def __init__(self, casefile: Casefile, backlog: Backlog) -> None:
        self._casefile = casefile
        self._backlog = backlog
        self._places: dict[str, int] = {}
        self._rows: dict[str, SessionSummary] = {}
        self._order: Order | None = None
        self._era: object = None
        self._last_seq = self._total = 0
        self.progress = Progress(0, 0, False)
        self.steps = 0
        self.has_tokens = False  # so that there is something to put a price on

    def begin(self) -> None:
        """Indexes just enough for a first screen."""
        self._order = None
        for _ in range(_FIRST_STEPS):
            self.step()
            if self.progress.complete or any(
                s.high or s.medium for s in self._casefile.sessions("worst", 0, 1)
            ):
                break

    def step(self) -> None:
        """Takes in the newest events that the index lacks, or some of them."""
        self.progress = next(self._casefile.catch_up())
        self.steps += 1

    def read(self, wish: Wish, era: object) -> Listing:
        """Within one `era`, new events change only the rows of their own sessions."""
        casefile, progress = self._casefile, self.progress
        if self._backlog.running:
            progress = Progress(max(progress.total - self._backlog.left, 0), progress.total, False)
        newest, total = casefile.sessions("newest", 0, _NEWS), casefile.session_count()
        last_seq = newest[0].last_seq if newest else 0
        if wish.order != self._order:
            self._places = {}
        enough = len(self._rows) >= (total if wish.rows < 0 or wish.only is not None else wish.rows)
        only_news = newest and newest[-1].last_seq <= self._last_seq < last_seq and era == self._era
        added = sum(row.last_seq > self._last_seq and row.session_id not in self._rows for row in newest)
        vanished = total < self._total + added  # as one does whose trace has moved to another
        if only_news and not vanished and enough and wish.order == self._order == "newest":
            self._rows.update((row.session_id, row) for row in newest)
            for row in newest:
                self._places.setdefault(row.session_id, row.last_seq)
        else:
            read = casefile.sessions(wish.order, 0, wish.rows if wish.only is None else -1)
            self._rows = {row.session_id: row for row in read}
            self._places = {key: self._places.get(key, row.last_seq) for key, row in self._rows.items()}
            self.has_tokens |= any(row.input_tokens or row.output_tokens for row in read)
        self._order, self._era, self._last_seq, self._total = wish.order, era, last_seq, total
        rows = [self._rows[key] for key in sorted(self._places, key=self._places.__getitem__, reverse=True)]
        if wish.order == "worst":
            rows.sort(key=lambda row: (not row.high, not row.medium))
        if wish.only is not None:
            rows = [row for row in rows if row.session_id in wish.only]
        outcomes = {
            key: own.outcome for key, own in casefile.labels([row.session_id for row in rows]).items()
        }
        return Listing(rows, total, len(self._rows) >= total, progress, last_seq, outcomes=outcomes)
