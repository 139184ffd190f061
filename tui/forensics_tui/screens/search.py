"""Search across all sessions, as it is typed."""

import time
from collections.abc import Callable
from functools import partial
from typing import ClassVar, cast

from agent_forensics.errors import ForensicsError
from agent_forensics.model.text import plural
from agent_forensics.query.fields import FIELDS
from agent_forensics.query.language import Query
from agent_forensics.query.matching import buried_lines
from agent_forensics.query.probes import Probes
from agent_forensics.query.search import Hit, Match, Results, search
from agent_forensics.query.text import search_text
from forensics_tui.drawing.hits import finder, sessions_page, steps_page
from forensics_tui.drawing.lines import Span, joined
from forensics_tui.drawing.page import Block, Page, heading, text
from forensics_tui.panels.detail import detail_page
from forensics_tui.reading.jobs import Job
from forensics_tui.reading.ranked import rankings
from forensics_tui.screens.browser import Browser
from forensics_tui.screens.querying import names_in_file, query_question
from forensics_tui.screens.session_search import set_query
from forensics_tui.screens.session_state import SessionState
from forensics_tui.views import Insight, view_of
from forensics_tui.widgets.page_pane import PagePane

_MOST_SESSIONS, _MOST_STEPS = 200, 1000
_QUICK_SECONDS = 0.1  # an answer that comes this soon takes the last one's place, with nothing in between
_SCREENFUL, _PAINT_SECONDS = 20, 0.025  # so many sessions are painted before the others' snippets are read
_NOTHING = "Nothing matches. Text is literal and ignores case; try fewer words, or part of one."
_SO_FAR = ("so far", "warn")


class SearchScreen(Browser):
    SCOPES: ClassVar[tuple[str, ...]] = ("found", "results")
    STANDING_PROMPT: ClassVar[bool] = True
    SHARE: ClassVar[float] = 0.6

    def __init__(self) -> None:
        super().__init__(PagePane("hits", "Matches"), "Detail")
        self.items.when_opened = self._open
        self._query: Query | None = None
        self._by_step = False
        self._hits: list[Hit] = []
        self._found = 0
        self._outdated = False  # what is listed answers an earlier query

    @property
    def list_lines(self) -> int:
        return self.items.count + (0 if self._by_step else self._found - 1)

    def opened(self, *, returning: bool = False) -> None:
        if not returning:
            question = query_question(
                self, "Search all sessions", self.prompt.text, self._search, self.leave_prompt,
                names_in_file(self),
            )  # fmt: skip
            question.selected = True
            self.ask(question)
            self._search(self._query)

    def stopped(self) -> None:
        self._say(("stopped: there may be more", "warn"))
        if not self._found:
            self.fill(Page(empty="Stopped before anything was found. Change the query to search again."))

    def action_edit(self) -> None:
        self.activate(self.prompt)

    def action_by_step(self) -> None:
        self._by_step = not self._by_step
        self._search(self._query)

    def _search(self, query: Query | None) -> None:
        self._query, self._hits, self._found, self.pane = query, [], 0, self.items
        self.items.finder = self.preview.finder = finder(query)
        if query is None:
            self.investigator.lane("screen").cancel()
            self.items.label = (("What can be asked", "bold"),)
            self.fill(Page(empty=_fields()))
            return

        def find_sessions(job: Job) -> None:
            for ranking in rankings(job, query):
                totals = len(ranking), ranking.progress.complete
                if self._outdated and len(ranking) > _SCREENFUL:
                    job.send(self._take_sessions, (ranking.best(_SCREENFUL), *totals))
                    time.sleep(_PAINT_SECONDS)
                    job.progress(ranking.progress.done, ranking.progress.total)
                job.send(self._take_sessions, (ranking.best(_MOST_SESSIONS), *totals))

        def find_steps(job: Job) -> None:
            for results in search(job.casefile, query, _MOST_STEPS):
                job.progress(results.done, results.total)
                if results.hits or results.complete or results.more:
                    job.send(self._take_steps, results)

        def failed(error: ForensicsError) -> None:
            self._show_no_hits(f"✗ {error}")

        lane, self._outdated = self.investigator.lane("screen"), True
        lane.start("Searching", find_steps if self._by_step else find_sessions, lambda _: None, failed)
        self.set_timer(_QUICK_SECONDS, partial(self._say_searching, lane.job))

    def _say_searching(self, job: Job | None) -> None:
        if job is self.investigator.lane("screen").job:
            self.investigator.animate_for_now()
            if self._outdated:
                self._show_no_hits("Searching…", ("searching…", "warn"))

    def _show_no_hits(self, why: str, *state: Span) -> None:
        self.items.label = joined([("Matches", "bold"), *state])
        self.fill(Page(empty=why))

    def _show_hits(self, page: Page) -> None:
        """Those of a new query begin at the top."""
        more_of_the_same, self._outdated = not self._outdated, False
        self.fill(page, keep=more_of_the_same)

    def _take_sessions(self, found: tuple[list[Match], int, bool]) -> None:
        matches, self._found, complete = found
        if complete and self._found > _MOST_SESSIONS:
            self._say((f"the best {_MOST_SESSIONS}; narrow the query to see others", "warn"))
        else:
            self._say(("best first", "muted") if complete else _SO_FAR)
        page = sessions_page(matches, _NOTHING)
        # A cursor that was moved stays on its hit while better ones come in above.
        if self.items.cursor and not self._outdated:
            hits = [block.item for block in page.blocks]
            if self.items.selected_item in hits:
                self.items.shift(hits.index(self.items.selected_item) - self.items.cursor)
        self._show_hits(page)

    def _take_steps(self, results: Results) -> None:
        self._hits += results.hits
        self._found = len(self._hits)
        if results.more:
            self._say(("the newest; narrow the query to see others", "warn"))
        else:
            self._say(("newest first", "muted") if results.complete else _SO_FAR)
        empty = f"No one step has all of that. {self.investigator.keymap.first('by_step')} lists sessions."
        self._show_hits(steps_page(self._hits, empty))

    def _say(self, state: Span) -> None:
        count = plural(self._found, "step" if self._by_step else "session")
        self.items.label = joined([(count, "bold"), state])
        self.items.redraw()

    def describe(self, item: Hit) -> Callable[[Job], Page]:
        query = self._query

        def read(job: Job) -> Page:
            session = job.casefile.session(item.session_id)
            view = view_of(session, Insight())
            operation = view.operation_at(item.step)
            page = detail_page(view, operation, side_by_side=False)
            if query and (lines := buried_lines(query, search_text(session, operation))):
                page.blocks[1:1] = heading("Match"), text((lines, ""))
            return page

        return read

    def _open(self, block: Block) -> None:
        if block.place and self._query:
            self.investigator.visit(block.place)
            query = self._query if self._by_step else Probes(self._query).telling_steps()
            set_query(cast(SessionState, self.app.screen_stack[0]), query)


def _fields() -> str:
    entries = [
        ('refund "wrong card"', "words, parts of words and phrases, anywhere in a session"),
        ("timeout OR 503", "either"),
        ("-word -tool:search", "leaves out what matches"),
        *((field.example, field.help) for field in FIELDS.values()),
    ]
    return "\n".join(f"{example:<24}{meaning}" for example, meaning in entries)
