"""Read-only SQL on `agent_logs`, and on the tables of sessions, findings, scores and tags."""

import re
import time
from functools import partial
from itertools import chain
from typing import Any, ClassVar

from textual.geometry import Region

from agent_forensics.errors import ForensicsError
from agent_forensics.model.text import one_line, plural
from agent_forensics.query.engine import Table
from agent_forensics.query.logs import COLUMNS
from agent_forensics.query.session_tables import TABLES, named_in
from agent_forensics.query.sql import EXAMPLES, PreparedSql, example, prepare_sql
from forensics_tui.drawing.lines import Span, cells, fit, joined
from forensics_tui.drawing.page import Block, Column, Page, Place, heading, table, text
from forensics_tui.drawing.values import value_blocks
from forensics_tui.reading.jobs import Job
from forensics_tui.screens.paned import PanedScreen
from forensics_tui.widgets.page_pane import PagePane
from forensics_tui.widgets.prompt import Offer, Question
from forensics_tui.widgets.tiles import Plan

_MOST_ROWS = 1000
_WIDEST = 48
_TABLE_NAMES = ("agent_logs", *TABLES)
_COLUMN_NAMES = tuple(dict.fromkeys(chain(COLUMNS, *TABLES.values())))
_HINT = "Enter runs it. ↑ brings back earlier queries, and the examples."


class SqlScreen(PanedScreen):
    SCOPES: ClassVar[tuple[str, ...]] = ("results", "columns")
    STANDING_PROMPT: ClassVar[bool] = True

    def __init__(self) -> None:
        self.results = PagePane("rows")
        super().__init__(self.results)
        self.results.when_opened = self._open
        self._history: list[str] = []
        self._table: Table | None = None
        self._first = 0  # column
        self._drawn_for = 0

    def tile(self, area: Region) -> Plan:
        if self._table and area.width != self._drawn_for:
            self._drawn_for = area.width
            self.call_later(self._draw)
        return {self.results: area}

    def opened(self, *, returning: bool = False) -> None:
        if returning:
            return
        self._history = self._history or [self._example(at) for at in reversed(range(len(EXAMPLES)))]
        self.ask(
            Question(
                "SQL on agent_logs (read-only)",
                self._run,
                self.prompt.text,
                _HINT,
                offers=_offers,
                history=self._history,
                multiline=True,
            )
        )
        if not self._table:
            self._guide()

    def _example(self, number: int) -> str:
        """In a file with nothing from the last day, that period would only give an empty answer."""
        app = self.investigator
        sessions = app.overview.listing.rows if app.overview.listing else []
        recent = any((session.ended_at or 0) > time.time() - 86400 for session in sessions)
        return example(list(EXAMPLES)[number], app.follower.request.session_id or "", recent=recent)

    def run_example(self, number: int) -> None:
        self.prompt.set_text(self._example(number))
        self.prompt.action_submit()

    def _guide(self) -> None:
        blocks = [heading("Examples", ("Enter on one runs it", "muted"))]
        blocks += [text((title, "accent"), item=number) for number, title in enumerate(EXAMPLES)]
        blocks.append(heading("Columns", ("one row for each operation", "muted")))
        blocks += [
            text((meaning, "muted"), first=fit([(name, "")], 20), value=name)
            for name, meaning in COLUMNS.items()
        ]
        blocks.append(heading("Other tables", ("each joins on session_id", "muted")))
        blocks += [
            text((", ".join(columns), "muted"), first=fit([(name, "")], 20), value=name)
            for name, columns in TABLES.items()
        ]
        self._table, self.results.label, self.results.footnote = None, (("agent_logs", "bold"),), ()
        self.results.show(Page(blocks, start=1))

    def stopped(self) -> None:
        self.activate(self.prompt)
        self._guide()

    def _run(self, statement: str) -> None:
        """A thread brings the index up to date, and then the statement runs on the event loop."""
        lane, label = self.investigator.lane("screen"), "Running the query"

        def prepare(job: Job) -> tuple[Job, PreparedSql]:
            job.exhaust(job.casefile.engine.catch_up(findings=bool(named_in(statement))))
            return job, prepare_sql(job.casefile, statement, _MOST_ROWS, lambda: job.cancelled)

        def prepared(result: tuple[Job, PreparedSql]) -> None:
            job, sql = result
            lane.continue_on_loop(job, sql.run_async, partial(answered, sql), failed)

        def answered(sql: PreparedSql, answer: Table | None) -> None:
            if answer:
                done(answer)
            else:
                lane.start(label, lambda job: sql.run(lambda: job.cancelled), done, failed)

        def done(answer: Table) -> None:
            self._table, self._first = answer, 0
            self.results.rewind()
            self._draw()
            self.leave_prompt()

        def failed(error: ForensicsError) -> None:
            self.stopped()
            self.prompt.complain(str(error))

        self._table, self.results.label, self.results.footnote = None, (("Rows", "bold"),), ()
        self.results.show(Page(empty="Running…"))
        self.prompt.drop_offers()
        lane.start(label, prepare, prepared, failed)

    def _draw(self) -> None:
        """Shows the columns that fit whole, from the first that was scrolled to."""
        if not (answer := self._table):
            return
        columns: dict[int, Column] = {}
        room = self.results.inner_width + 2
        for at in range(self._first, len(answer.columns)):
            sample = [row[at] for row in answer.rows[:300]]
            need = min(
                max(cells(answer.columns[at]), *(cells(_cell(value)[0]) for value in sample), 1), _WIDEST
            )
            if (room := room - need - 2) < 0 and columns:
                break
            numbers = any(isinstance(value, int | float) for value in sample)
            columns[at] = Column(
                answer.columns[at],
                None if at == len(answer.columns) - 1 and not numbers else _WIDEST,
                numbers,
            )
        empty = "No rows. If the query names a period, the file may hold nothing so recent."
        page = table(
            list(columns.values()), answer.rows, lambda row: [_cell(row[at]) for at in columns], empty=empty
        )
        for block in page.blocks:
            block.value = dict(zip(answer.columns, block.item, strict=True))
        self.results.label = joined(
            [
                (plural(len(answer.rows), "row"), "bold"),
                ("there are more: narrow the query" if answer.truncated else "", "warn"),
            ]
        )
        hidden = len(columns) < len(answer.columns)
        self.results.footnote = (
            ((f"← columns {self._first + 1}–{max(columns) + 1} of {len(answer.columns)} →", "accent"),)
            if hidden
            else ()
        )
        self.results.show(page, keep=True)

    def _open(self, block: Block) -> None:
        """A row that names a session leads there; any other is shown whole."""
        row = block.value
        if isinstance(block.item, int):
            self.run_example(block.item)
        elif isinstance(row, dict) and isinstance(row.get("session_id"), str):
            step = row.get("step")
            self.investigator.visit(Place(row["session_id"], step if isinstance(step, int) else None))
        elif isinstance(row, dict):
            self.present("Row", Page(value_blocks(row)), 90)

    def action_edit(self) -> None:
        self.activate(self.prompt)

    def _scroll_columns(self, by: int) -> None:
        if self._table:
            self._first = min(max(self._first + by, 0), len(self._table.columns) - 1)
            self._draw()

    def action_columns_right(self) -> None:
        self._scroll_columns(1)

    def action_columns_left(self) -> None:
        self._scroll_columns(-1)


def _cell(value: Any) -> Span:
    if value is None:
        return "NULL", "faint"
    if isinstance(value, float):
        return f"{value:.1f}" if abs(value) >= 100 else f"{value:.4g}", ""
    return one_line(str(value), 200), ""


def _offers(statement: str, at: int) -> list[Offer]:
    before = statement[max(at - 60, 0) : at]
    if not (begun := re.search(r"((?i:from|join)\s+)?([a-z_]{2,})$", before)):
        return []
    word, names = begun[2], _TABLE_NAMES if begun[1] else _COLUMN_NAMES
    return [Offer(name, at - len(word), at) for name in names if name.startswith(word) and name != word]
