"""Notes and bookmarks across the file."""

from collections.abc import Callable

from agent_forensics.errors import UnknownSessionError
from agent_forensics.triage.notes import Mark, marked_sessions, marks
from forensics_tui import clock
from forensics_tui.drawing import signs
from forensics_tui.drawing.page import Cell, Column, Page, Place, table
from forensics_tui.panels.detail import detail_page
from forensics_tui.reading.jobs import Job
from forensics_tui.screens.browser import Browser
from forensics_tui.views import Insight, view_of
from forensics_tui.widgets.page_pane import PagePane

_COLUMNS = [
    Column(""),
    Column("Session"),
    Column("Step", right=True),
    Column("Age", right=True),
    Column("Note", None),
]


class MarksScreen(Browser):
    def __init__(self) -> None:
        super().__init__(PagePane("marks", "Notes and bookmarks"), "Detail")

    def opened(self, *, returning: bool = False) -> None:
        key = self.investigator.keymap.first
        empty = (
            f"None yet. On a step of a timeline, {key('note')} adds a note and {key('bookmark')} a bookmark."
        )

        def work(job: Job) -> Page:
            found, session_ids = [], marked_sessions(job.casefile)
            for done, session_id in enumerate(session_ids):
                job.progress(done, len(session_ids))
                try:
                    found += marks(job.casefile, job.casefile.session(session_id))
                except UnknownSessionError:
                    continue  # a note outlives a session that was left out of a copy
            found.sort(key=lambda mark: -mark.at)
            return table(
                _COLUMNS, found, _cells, lambda mark: Place(mark.session_id, mark.step, "detail"), empty
            )

        self.load("Reading the notes", work, lambda page: self.fill(page, keep=returning))

    def describe(self, item: Mark) -> Callable[[Job], Page]:
        def read(job: Job) -> Page:
            session = job.casefile.session(item.session_id)
            operation = session.operation_at(item.step)
            return detail_page(
                view_of(session, Insight(marks={operation: item})), operation, side_by_side=False
            )

        return read


def _cells(mark: Mark) -> list[Cell]:
    return [
        signs.BOOKMARK if mark.bookmarked else signs.NOTE,
        (mark.session_id, ""),
        (f"{mark.step:,}", "accent"),
        (clock.age(mark.at), "faint"),
        (mark.note, "italic"),
    ]
