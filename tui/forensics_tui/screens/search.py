"""Search across all sessions, as it is typed."""

from collections.abc import Callable
from typing import ClassVar, cast

from agent_forensics.model.events import to_epoch
from agent_forensics.model.text import duration
from agent_forensics.query.engine import Hit, Results
from agent_forensics.query.fields import FIELDS
from agent_forensics.query.language import Query
from agent_forensics.query.search import search
from forensics_tui import clock
from forensics_tui.drawing import signs
from forensics_tui.drawing.lines import Span, joined
from forensics_tui.drawing.page import Block, Cell, Column, Page, Place, table
from forensics_tui.panels.detail import detail_page
from forensics_tui.reading.jobs import Job
from forensics_tui.screens.browser import Browser
from forensics_tui.screens.querying import finder, names_in_file, query_question
from forensics_tui.screens.session_search import set_query
from forensics_tui.screens.session_state import SessionState
from forensics_tui.views import Insight, view_of
from forensics_tui.widgets.page_pane import PagePane

_MOST_HITS = 1000
_COLUMNS = [
    Column("Session", 24),
    Column("Step", right=True),
    Column("Age", right=True, needs=90),
    Column("Operation", 26),
    Column("Took", right=True, needs=110),
    Column("Text", None),
]


class SearchScreen(Browser):
    SCOPES: ClassVar[tuple[str, ...]] = ("results",)
    STANDING_PROMPT: ClassVar[bool] = True

    def __init__(self) -> None:
        super().__init__(PagePane("hits", "Matches"), "Detail")
        self.items.when_opened = self._open
        self._query: Query | None = None
        self._hits: list[Hit] = []

    def opened(self, *, returning: bool = False) -> None:
        if not returning:
            self.ask(
                query_question(
                    self,
                    "Search all sessions",
                    self.prompt.text,
                    self._search,
                    self.close_overlay,
                    names_in_file(self),
                )
            )
            self._search(self._query)

    def stopped(self) -> None:
        self._say(("stopped: there may be more", "warn"))
        if not self._hits:
            self.fill(Page(empty="Stopped before anything was found. Change the query to search again."))

    def action_edit(self) -> None:
        self.activate(self.prompt)

    def _search(self, query: Query | None) -> None:
        self._query, self._hits, self.pane = query, [], self.items
        self.items.finder = self.preview.finder = finder(query)
        if query is None:
            self.investigator.lane("screen").cancel()
            self.items.label = (("What can be asked", "bold"),)
            self.fill(Page(empty=_fields()))
            return

        def work(job: Job) -> None:
            for results in search(job.casefile, query, _MOST_HITS):
                job.progress(results.done, results.total)
                if results.hits or results.complete or results.more:
                    job.send(self._take, results)

        self.load("Searching", work, lambda _: None)
        self.items.label = joined([("Matches", "bold"), ("searching…", "warn")])
        self.fill(Page(empty="Searching…"))

    def _take(self, results: Results) -> None:
        self._hits += results.hits
        empty = "Nothing matches. Text is literal and ignores case; try fewer words, or part of one."
        if results.more:
            self._say(("the newest; narrow the query to see others", "warn"))
        else:
            self._say(("newest first", "muted") if results.complete else ("so far", "warn"))
        self.fill(
            table(_COLUMNS, self._hits, _cells, lambda hit: Place(hit.session_id, hit.step, "detail"), empty),
            keep=True,
        )

    def _say(self, state: Span) -> None:
        count = len(self._hits)
        self.items.label = joined([(f"{count:,} {'match' if count == 1 else 'matches'}", "bold"), state])
        self.items.redraw()

    def describe(self, item: Hit) -> Callable[[Job], Page]:
        def read(job: Job) -> Page:
            view = view_of(job.casefile.session(item.session_id), Insight())
            return detail_page(view, view.operation_at(item.step), side_by_side=False)

        return read

    def _open(self, block: Block) -> None:
        if block.place:
            self.investigator.visit(block.place)
            set_query(cast(SessionState, self.app.screen_stack[0]), self._query)


def _cells(hit: Hit) -> list[Cell]:
    sign, style = signs.STATUSES.get(hit.status, (" ", ""))
    return [
        (hit.session_id, ""), (f"{hit.step:,}", "faint"), (clock.age(to_epoch(hit.timestamp or "")), "faint"),
        [signs.kind(hit.kind), (f" {sign}".rstrip(), style), (f" {hit.name}", "bold")],
        (duration(hit.duration_ms), "muted"), (hit.snippet, ""),
    ]  # fmt: skip


def _fields() -> str:
    entries = [
        ('refund "wrong card"', "words, parts of words and phrases, in any case"),
        ("timeout OR 503", "either"),
        ("-word -tool:search", "leaves out what matches"),
        *((field.example, field.help) for field in FIELDS.values()),
    ]
    return "\n".join(f"{example:<24}{meaning}" for example, meaning in entries)
