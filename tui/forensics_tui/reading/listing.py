"""Keeps the index up to date, and reads the session list from it."""

from agent_forensics.casefile import Casefile
from agent_forensics.index.sessions import Order, Progress
from agent_forensics.model.summary import SessionSummary
from forensics_tui.reading.backlog import Backlog
from forensics_tui.reading.views import Listing, Wish

_FIRST_STEPS = 3  # taken before the first screen, unless a session with a problem turns up sooner


class Lister:
    """A session keeps the place it was first seen in, so that running ones do not shuffle the list."""

    def __init__(self, casefile: Casefile, backlog: Backlog) -> None:
        self._casefile = casefile
        self._backlog = backlog
        self._places: dict[str, int] = {}
        self._order: Order | None = None
        self.progress = Progress(0, 0, False)
        self.has_tokens = False  # so that there is something to put a price on

    def begin(self) -> None:
        """Indexes just enough for a first screen."""
        self._places.clear()
        for _ in range(_FIRST_STEPS):
            self.step()
            if self.progress.complete or any(
                s.high or s.medium for s in self._casefile.sessions("worst", 0, 1)
            ):
                break

    def step(self) -> None:
        """Takes in the newest events that the index lacks, or some of them."""
        self.progress = next(self._casefile.catch_up())

    def read(self, wish: Wish) -> Listing:
        casefile, progress = self._casefile, self.progress
        if self._backlog.running:
            progress = Progress(max(progress.total - self._backlog.left, 0), progress.total, False)
        rows = casefile.sessions(wish.order, 0, wish.rows if wish.only is None else -1)
        total = casefile.session_count()
        self.has_tokens |= any(row.input_tokens or row.output_tokens for row in rows)
        whole = len(rows) >= total
        if wish.only is not None:
            rows = [row for row in rows if row.session_id in wish.only]
        known = self._places if wish.order == self._order else {}
        self._order = wish.order
        self._places = {row.session_id: known.get(row.session_id, row.last_seq) for row in rows}
        rows.sort(key=self._rank, reverse=True)
        last_seq = max((row.last_seq for row in casefile.sessions("newest", 0, 1)), default=0)
        return Listing(rows, total, whole, progress, last_seq)

    def _rank(self, row: SessionSummary) -> tuple[bool, bool, float]:
        worst = self._order == "worst"
        return worst and row.high > 0, worst and row.medium > 0, self._places[row.session_id]
