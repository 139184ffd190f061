"""Statistics: tools by latency and error rate, models by tokens and cost, scores, tags and fallbacks."""

from collections.abc import Sequence
from functools import partial, partialmethod
from typing import ClassVar

from textual.geometry import Region

from agent_forensics.errors import ForensicsError
from agent_forensics.model.text import duration, money, plural
from agent_forensics.query.engine import Occurrence, ToolStats
from agent_forensics.query.label_terms import Pair
from agent_forensics.query.language import quote
from agent_forensics.query.stats import ModelStats, Statistics, statistics
from forensics_tui import clock
from forensics_tui.drawing import signs
from forensics_tui.drawing.charts import spark, time_chart
from forensics_tui.drawing.labels import labels_page
from forensics_tui.drawing.lines import Line, fit, joined
from forensics_tui.drawing.page import Block, Cell, Column, Page, Place, table
from forensics_tui.reading.jobs import Job
from forensics_tui.screens.paned import PanedScreen
from forensics_tui.screens.querying import names_in_file, query_question
from forensics_tui.widgets.canvas import Canvas
from forensics_tui.widgets.choice import Choice
from forensics_tui.widgets.page_pane import PagePane
from forensics_tui.widgets.tiles import Plan

_PERIODS = [
    ("a", "all time", None),
    ("h", "the last hour", 3600),
    ("d", "the last 24 hours", 86400),
    ("w", "the last 7 days", 7 * 86400),
]
_TOOLS = [
    Column("Tool", 30),
    Column("Calls", right=True),
    Column("Errors", right=True),
    Column("Rate", right=True),
    Column("p50", right=True),
    Column("p95", right=True),
    Column("Max", right=True, needs=90),
    Column("p50 ━ p95 ─", None),
]
_MODELS = [
    Column("Model", 30),
    Column("Calls", right=True),
    Column("Errors", right=True, needs=70),
    Column("In", right=True),
    Column("Out", right=True),
    Column("Cost", right=True),
    Column("Tokens over time", None),
]
_FALLBACKS = [Column("Age", right=True), Column("Session", 24), Column("What happened", None)]


class StatsScreen(PanedScreen):
    SCOPES: ClassVar[tuple[str, ...]] = ("stats",)

    def __init__(self) -> None:
        self.tools, self.models, self.fallbacks = (
            PagePane(name, name.title()) for name in ("tools", "models", "fallbacks")
        )
        self.chart = PagePane("chart", "Over time")
        self.labels = PagePane("labels", "Scores and tags")
        self.labels.footnote = (("Enter compares", "muted"),)
        super().__init__(self.tools, self.models, self.chart, self.labels, self.fallbacks)
        self.labels.when_opened = lambda block: self.app.call_next(self._show_groups, block.item.queries)
        self.tools.when_opened = lambda block: self._search("tool", block.item.tool)
        self.models.when_opened = lambda block: self._search("model", block.item.model)
        self.models.when_moved = self._draw_chart
        self._period = _PERIODS[0]
        self._query = ""
        self._figures: Statistics | None = None

    def cycle(self) -> Sequence[Canvas]:
        return [pane for pane in self.panes if pane.count or pane is not self.labels]

    def tile(self, area: Region) -> Plan:
        def wanted(pane: PagePane, share: float) -> int:
            return min(max(pane.count + 3, 3), max(round(area.height * share), 4))

        plan: Plan = {}
        rest, plan[self.fallbacks] = area.split_horizontal(
            -wanted(self.fallbacks, 0.3 if self.pane is self.fallbacks else 0.15)
        )
        if self.labels.count:
            rest, plan[self.labels] = rest.split_horizontal(
                -wanted(self.labels, 0.45 if self.pane is self.labels else 0.22)
            )
        if area.width >= 170:
            plan[self.tools], rest = rest.split_vertical(area.width // 2)
        elif area.height < 30 and self.pane in (self.models, self.chart):
            plan[self.tools], rest = rest.split_horizontal(4)
        else:
            room = rest.height - wanted(self.models, 0.25) - (0 if area.height < 30 else 9)
            plan[self.tools], rest = rest.split_horizontal(max(min(self.tools.count + 3, room), 3))
        plan[self.models], plan[self.chart] = rest.split_horizontal(wanted(self.models, 0.25))
        if plan[self.chart].height < 5 and self.pane is not self.chart:
            plan[self.models] = rest
            del plan[self.chart]
        return plan

    def opened(self, *, returning: bool = False) -> None:
        if not returning:
            self._load(self._period)

    def stopped(self) -> None:
        self._show_no_figures("Stopped. Open this screen again to carry on from there.")

    def _show_no_figures(self, why: str | ForensicsError) -> None:
        self._figures = None
        for pane in (self.tools, self.models, self.chart, self.labels, self.fallbacks):
            pane.show(Page(empty=str(why) if pane is self.tools else ""))
        if self.pane is self.labels:
            self.activate(self.tools)
        self.rearrange()

    def _load(self, period: tuple[str, str, int | None]) -> None:
        def work(job: Job) -> Statistics:
            job.exhaust(job.casefile.engine.catch_up(findings=True))
            return statistics(job.casefile, clock.now() - period[2] if period[2] else None, query=query)

        self._period, query = period, self._query
        self.tools.label = joined([("Tools", "bold"), (period[1], "accent"), (query, "accent")])
        self._show_no_figures("Counting…")
        self.investigator.lane("screen").start("Counting", work, self._take, self._show_no_figures)

    def _take(self, figures: Statistics) -> None:
        self._figures = figures
        if any(tool.p95_ms is not None for tool in figures.tools):
            self.tools.label = joined(
                [
                    ("Tools", "bold"),
                    ("slowest first", "muted"),
                    (self._period[1], "accent"),
                    (self._query, "accent"),
                ]
            )
        slowest = max((tool.p95_ms or 0 for tool in figures.tools), default=0)
        advice = f" {self.investigator.keymap.first('period')} changes the period." if self._period[2] else ""
        advice += f" {self.investigator.keymap.first('filter_sessions')} changes the query." * bool(
            self._query
        )
        self.labels.show(labels_page(figures))
        self.tools.show(
            table(_TOOLS, figures.tools, partial(_tool, slowest), empty=f"No tool calls.{advice}")
        )
        self.models.show(table(_MODELS, figures.models, _model, empty="No model calls."))
        none = "No call is known to have fallen back to another model."
        self.fallbacks.show(
            table(_FALLBACKS, figures.fallbacks, _fallback, lambda o: Place(o.session_id, o.step), none)
        )
        self.fallbacks.label = joined(
            [
                ("Fallbacks", "bold"),
                (plural(len(figures.fallbacks), "finding") if figures.fallbacks else "", "warn"),
            ]
        )
        self._draw_chart()
        self.rearrange()

    def _draw_chart(self) -> None:
        figures, model = self._figures, self.models.selected_item
        if not (
            figures
            and model
            and figures.start is not None
            and any(model.tokens_over_time + model.cost_over_time)
        ):
            self.chart.show(Page(empty="No tokens or cost were recorded with a time."))
            return
        start, step = figures.start, figures.bucket_seconds
        self.chart.label = joined(
            [
                (model.model or "unknown model", "bold"),
                (f"one bar is {duration(step * 1000).split(' 00')[0]}", "muted"),
                (f"from {clock.moment(start, '%Y-%m-%d')}, UTC", "muted"),
            ]
        )

        def draw(width: int) -> list[Line]:
            beside = width >= 70 and self.chart.height < 16
            rows = self.chart.height - 4 if beside else (self.chart.height - 2) // 2 - 3
            size = (width // 2 if beside else width, min(max(rows, 1), 22))
            tokens = [
                (("Tokens", "model bold"),),
                *time_chart(
                    model.tokens_over_time, start, step, lambda n: signs.tokens(int(n)), size, "model"
                ),
            ]
            cost = [
                (("Cost", "tool bold"),),
                *time_chart(model.cost_over_time, start, step, money, size, "tool"),
            ]
            if model.cost_usd is None:
                return tokens
            return (
                [(*fit(left, size[0]), *right) for left, right in zip(tokens, cost, strict=True)]
                if beside
                else [*tokens, (), *cost]
            )

        self.chart.show(
            Page([Block(draw, value={"tokens": model.tokens_over_time, "cost_usd": model.cost_over_time})])
        )

    def _search(self, field: str, name: str) -> None:
        if name:
            self.app.call_next(self._show_search, f"{field}:{quote(name)}")

    async def _show_search(self, query: str) -> None:
        screen = await self.investigator.show("search")
        screen.prompt.set_text(query)
        screen.leave_prompt()

    async def _show_groups(self, queries: Pair) -> None:
        (await self.investigator.show("groups")).compare(queries)

    def action_filter_sessions(self) -> None:
        def accepted() -> None:
            self._query = self.prompt.text.strip()
            self.leave_prompt()
            self._load(self._period)

        title = "Count only the sessions that match"
        self.ask(query_question(self, title, self._query, lambda _: None, accepted, names_in_file(self)))

    def action_period(self) -> None:
        choices = [
            Choice(period[0], period[1].capitalize(), "", partial(self._load, period)) for period in _PERIODS
        ]
        self.choose("Period", choices, _PERIODS.index(self._period))

    async def _example(self, number: int) -> None:
        (await self.investigator.show("sql")).run_example(number)

    action_example_1 = partialmethod(_example, 0)
    action_example_2 = partialmethod(_example, 1)
    action_example_3 = partialmethod(_example, 2)


def _tool(slowest: float, tool: ToolStats) -> list[Cell]:
    def chart(width: int) -> Line:
        typical = signs.bar((tool.p50_ms or 0) / (slowest or 1), width)
        return (typical, "tool"), (
            "─" * (round((tool.p95_ms or 0) / (slowest or 1) * width) - len(typical)),
            "tool",
        )

    style = "bad" if tool.errors else "faint"
    return [
        (tool.tool, "bold"),
        (f"{tool.calls:,}", ""),
        (f"{tool.errors:,}", style),
        ("<1%" if 0 < tool.error_rate < 0.01 else f"{tool.error_rate:.0%}", style),
        (duration(tool.p50_ms), ""),
        (duration(tool.p95_ms), ""),
        (duration(tool.max_ms), "muted"),
        chart,
    ]


def _model(model: ModelStats) -> list[Cell]:
    return [
        (model.model or "unknown", "bold"),
        (f"{model.calls:,}", ""),
        (f"{model.errors:,}", "bad" if model.errors else "faint"),
        (signs.tokens(model.input_tokens), ""),
        (signs.tokens(model.output_tokens), ""),
        (money(model.cost_usd), ""),
        (spark(model.tokens_over_time), "model"),
    ]


def _fallback(found: Occurrence) -> list[Cell]:
    return [(clock.age(found.at), "faint"), (found.session_id, ""), (found.description, "muted")]
