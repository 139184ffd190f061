"""Reads and judges a long session a little at a time, so that what there is of it can be shown meanwhile."""

import time

from agent_forensics.analysis.assessment import Session
from agent_forensics.casefile import Casefile
from forensics_tui.views import Loading

AT_ONCE = 2500  # events; so few are read before anything is shown
_SLICE = 100  # steps judged between two looks at the clock
_PAGE_SECONDS, _REST_SECONDS = 0.3, 0.06  # of judging: with a new page, and once all have been read


def load_more(casefile: Casefile, session_id: str, *, hurry: bool) -> tuple[Session, Loading] | None:
    """None once nothing is left that would be slow. In a `hurry`, judging waits until all has been read."""
    for session, progress in casefile.pages(session_id):
        if progress.total <= AT_ONCE:
            return None
        if progress.complete or not hurry:
            until = time.thread_time() + (_REST_SECONDS if progress.complete else _PAGE_SECONDS)
            while session.unjudged and time.thread_time() < until:
                session.catch_up(_SLICE)
        if not progress.complete or session.unjudged:
            return session, Loading(progress.total, progress.done - session.unjudged)
    return None
