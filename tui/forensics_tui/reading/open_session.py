"""Reads the session that is on screen, its panel and its matches, on the follower's thread."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.session.paging import only_while
from agent_forensics.casefile import Casefile
from agent_forensics.errors import UnknownSessionError
from agent_forensics.store.ledger import WHOLE_FILE
from forensics_tui.drawing.page import Page
from forensics_tui.panels import PANELS, Subject, build
from forensics_tui.reading.first_screen import FirstScreen
from forensics_tui.reading.jobs import Deliver
from forensics_tui.reading.loading import load_more
from forensics_tui.views import Insight, Loading, SessionView, ViewRequest, insight_of, view_of

if TYPE_CHECKING:
    from forensics_tui.reading.matches import Scan

_PAINT_SECONDS, _PART_PAINT_SECONDS = 0.025, 0.15  # longer where much work is waiting
_PART_SECONDS, _ROWS_A_SECOND = 0.1, 300_000  # between views of a loading session, which cost by the row


class OpenSession:
    """Each `read` method sends what it has read to the screen, and returns whether there is more to do."""

    def __init__(self, screen: FirstScreen, deliver: Deliver, insight_read: Callable[[object], None]) -> None:
        """`insight_read` is told the stamp of a session whose insight was read along with it."""
        self._screen, self._deliver, self._insight_read = screen, deliver, insight_read
        self.session: Session | None = None
        self.stamp: object = None  # changes when anything about the session does
        self.loading = False  # it has more to be read or judged
        self._sent_at = -float("inf")
        self._view: SessionView | None = None
        self._opening = 0
        self._part_due = 0.0
        self._scan: Scan | None = None

    def forget(self) -> None:
        """The file is another one now."""
        self.stamp = self._scan = None

    @property
    def in_part(self) -> bool:
        """Whether the screen has a session that is still loading."""
        return bool(self.loading and self._view and self._view.loading)

    @property
    def painting(self) -> bool:
        """Whether it was sent so lately that the screen may still be drawing it."""
        return time.monotonic() < self._sent_at + (_PART_PAINT_SECONDS if self.in_part else _PAINT_SECONDS)

    def read(self, casefile: Casefile, request: ViewRequest) -> bool:
        if request.session_id is None:
            self.loading = False
            return False
        searching = self._scan and self._scan.behind  # if it keeps up, it finds its steps in memory
        if self.in_part and request.opening == self._opening and (searching or self.painting):
            return True
        part = load_more(casefile, request.session_id, hurry=request.hurry)
        self.loading = part is not None
        if part:
            self._show_part(casefile, request, *part)
            return True
        try:
            session = casefile.session(request.session_id)
        except UnknownSessionError as error:
            self.session = self._view = self.stamp = None
            if error.moved_to:
                self._deliver(partial(self._screen.show_move, request.session_id, error.moved_to))
                return False
        else:
            entries = len(casefile.ledger(session.id)), len(casefile.ledger(WHOLE_FILE))
            stamp = session, len(session.events), session.over, session.activity, entries
            if stamp == self.stamp and request.opening == self._opening:
                return False  # the news was of other sessions
            before = self._view if session is self.session and self._view and not self._view.loading else None
            self._view = view_of(session, before.insight if before else insight_of(casefile, session))
            self.session, self.stamp, self._opening = session, stamp, request.opening
            if not before:
                self._insight_read(stamp)
            # In a stream of events only some count, or the other work would never have a turn.
            if not before or time.monotonic() > self._sent_at + 3 * _PAINT_SECONDS:
                self._sent_at = time.monotonic()
        self._deliver(partial(self._screen.show_session, request.session_id, self._view))
        return False

    def _show_part(
        self, casefile: Casefile, request: ViewRequest, session: Session, loading: Loading
    ) -> None:
        """One that was shown whole, and has only fallen behind, stays as it is until it has caught up."""
        view, now = self._view, time.monotonic()
        if view and session is self.session and request.opening == self._opening:
            if not view.loading or now < self._part_due:
                return
        else:
            self._sent_at, self._scan = now, None
        with session.so_far():
            self._view = view_of(session, Insight(labels=casefile.labels_of(session.id)), loading)
        self.session, self._opening = session, request.opening
        self.stamp = session, self._view.count, loading
        self._part_due = now + _PART_SECONDS + self._view.count / _ROWS_A_SECOND
        self._deliver(partial(self._screen.show_session, request.session_id or "", self._view))

    def read_insight(self, casefile: Casefile, request: ViewRequest) -> bool:
        if self.session and self._view and request.session_id:
            insight: Insight = insight_of(casefile, self.session)
            if insight != self._view.insight:
                self._view = view_of(self.session, insight)
                self._deliver(partial(self._screen.show_session, request.session_id, self._view))
        return False

    def read_panel(
        self, wanted: Callable[[ViewRequest], bool], casefile: Casefile, request: ViewRequest
    ) -> bool:
        """A slow one is given up as soon as its request is no longer `wanted`."""
        if not ((session := self.session) and request.panel):
            return False
        panel, page = PANELS[request.panel], None
        operation = session.operation_at(min(request.step or 1, len(session.events)))
        subject = Subject(casefile, session, operation, request.side_by_side)
        if self.loading:
            with session.so_far():
                page = build(request.panel, subject) if panel.early else None
            if not (page and page.blocks):
                page = Page([], "This is shown once the whole session has been read.")
        else:
            with only_while(lambda: not panel.slow or wanted(request)):
                page = build(request.panel, subject)
        if page is not None:
            self._deliver(partial(self._screen.show_panel, request, page))
        return page is None

    def read_matches(self, casefile: Casefile, request: ViewRequest) -> bool:
        if not (self.session and request.query):
            self._scan = None
            return False
        from forensics_tui.reading.matches import Scan

        asked = self.session, request.query, casefile.labels_of(self.session.id)
        if not self._scan or (self._scan.session, self._scan.query, self._scan.labels) != asked:
            self._scan = Scan(*asked)
        with self.session.so_far() if self.loading else nullcontext():
            matches = self._scan.advance(more_to_come=self.loading)
        self._deliver(partial(self._screen.show_matches, matches))
        return not matches.complete
