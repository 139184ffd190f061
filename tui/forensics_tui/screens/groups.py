"""Two groups of sessions side by side, what sets them apart, and examples of each difference."""

from collections.abc import Callable, Sequence
from functools import partial, partialmethod
from typing import ClassVar

from textual.geometry import Region

from agent_forensics.model.text import plural
from agent_forensics.query.comparing.groups import Comparison, Difference, compare_groups, usual_queries
from agent_forensics.query.label_terms import Pair, label_pairs
from agent_forensics.query.language import parse
from agent_forensics.query.session_terms import session_terms
from forensics_tui.drawing.groups import differences_page, examples_page, figures_page
from forensics_tui.drawing.lines import joined, wrap
from forensics_tui.drawing.page import Page
from forensics_tui.keys import Key
from forensics_tui.reading.jobs import Job
from forensics_tui.screens.browser import Browser
from forensics_tui.screens.querying import names_in_file, query_question
from forensics_tui.widgets.canvas import Canvas
from forensics_tui.widgets.choice import Choice
from forensics_tui.widgets.page_pane import PagePane
from forensics_tui.widgets.tiles import Plan

_EXAMPLES = 100
_BESIDE = 150  # columns from which the figures stand beside the differences
_LEAST = 5  # lines that make a pane worth showing
_TITLE = ("What sets them apart", "bold")
_ANY_FILE: list[Pair] = [
    ("verdict:failed", None),
    ("status:error", None),
    ("since:24h", None),
    ("since:7d", None),
]


class GroupsScreen(Browser):
    SCOPES: ClassVar[tuple[str, ...]] = ("groups",)

    def __init__(self) -> None:
        self.figures = PagePane("figures")
        self.figures.label = joined([("Compare groups", "bold"), ("with 95% intervals", "muted")])
        super().__init__(PagePane("differences", _TITLE[0]), "Examples", self.figures)
        self.items.when_opened = lambda _: self.activate(self.preview)
        self._chosen: Pair | None = None  # until the user chooses, it is what suits the file at each visit
        self._shown: Pair = ("", None)

    @property
    def loading_for_keys(self) -> bool:
        return any(self.investigator.lane(name).job for name in ("screen", "preview", "names"))

    def cycle(self) -> Sequence[Canvas]:
        return [pane for pane in self.panes if pane.count or pane is self.items]

    def footer_label(self, key: Key) -> str:
        if key.action == "jump" and self.pane is not self.preview:
            return "examples" if self.pane is self.items and self.items.count else ""
        return super().footer_label(key)

    def tile(self, area: Region) -> Plan:
        plan: Plan = {}
        has_figures, has_examples = bool(self.figures.page.heading), bool(self.items.count)
        if has_figures and area.width >= _BESIDE:
            left = min(area.width // 2, 84)
            top = max(_height(self.figures, left), _height(self.items, area.width - left))
            if has_examples:
                area, plan[self.preview] = area.split_horizontal(min(top, area.height * 3 // 5))
            plan[self.figures], plan[self.items] = area.split_vertical(left)
            return plan
        wanted = _height(self.items, area.width)
        if has_figures and (self.pane is not self.preview or area.height >= 30):
            others = _LEAST if self.pane is self.figures else wanted + _LEAST * has_examples
            room = max(area.height - others, area.height * 2 // 5)
            plan[self.figures], area = area.split_horizontal(min(_height(self.figures, area.width), room))
        if has_examples and self.pane is self.preview:
            area, plan[self.preview] = area.split_horizontal(min(wanted, max(area.height // 3, _LEAST)))
        elif has_examples and (own := min(wanted, max(area.height * 2 // 3, 12))) <= area.height - _LEAST:
            area, plan[self.preview] = area.split_horizontal(own)
        return plan | {self.items: area}

    def opened(self, *, returning: bool = False) -> None:
        if not returning:
            self.compare(self._chosen)

    def compare(self, queries: Pair | None) -> None:
        """None stands for bad against good outcomes, or what comes nearest in this file."""

        def work(job: Job) -> Comparison:
            job.exhaust(job.casefile.catch_up())
            a, b = queries or usual_queries(job.casefile)
            if not all(session_terms(parse(a)) + session_terms(parse(b or ""))):
                job.exhaust(job.casefile.engine.catch_up())
            return compare_groups(job.casefile, a, b, examples=_EXAMPLES)

        self._chosen, self._shown = queries, queries or self._shown
        self.items.label = (_TITLE,)
        self.figures.show(Page())
        self.fill(Page())
        self.load("Comparing", work, self._take)
        self.activate(self.items)

    def _take(self, found: Comparison) -> None:
        self._shown = found.a.query or "", found.b.query
        tested = f"beyond chance in {plural(found.tested, 'test')}" if found.differences else ""
        self.items.label = joined([_TITLE, (tested, "muted")])
        self.figures.show(figures_page(found))
        self.fill(differences_page(found, self._advice(found)))

    def _advice(self, found: Comparison) -> str:
        key = self.investigator.keymap.first
        advice = (
            f"{key('edit_a')} and {key('edit_b')} change the queries, and {key('suggest')} suggests some."
        )
        if found.a.bad.sessions or found.b.bad.sessions:
            return advice
        return (
            f"{advice} To set bad outcomes against good ones, score sessions: with {key('rate_good')} and "
            f"{key('rate_bad')} on a timeline, or with forensics score --file ratings.csv."
        )

    def describe(self, item: Difference) -> Callable[[Job], Page]:
        side, count = ("A", item.a_sessions) if item.a > item.b else ("B", item.b_sessions)
        which = (
            f"the newest {len(item.examples)} of {count:,}" if count > len(item.examples) else f"{count:,}"
        )
        self.preview.label = joined([("Examples", "bold"), (f"{which} in {side}", "muted")])
        session_ids = [example.session_id for example in item.examples]
        return lambda job: examples_page(item, job.casefile.summaries(session_ids))

    def _edit(self, letter: str) -> None:
        def accepted() -> None:
            text = self.prompt.text.strip()
            self.compare((text, b) if letter == "A" else (a, text or None))

        a, b = self._shown
        empty, text = ("every session", a) if letter == "A" else ("the rest", b or "")
        title = f"Group {letter}: a query, or nothing for {empty}"
        question = query_question(self, title, text, lambda _: None, accepted, names_in_file(self))
        question.hint = "outcome:bad  tag.release=2.4  score.quality<0.5  model:mini  since:24h"
        self.ask(question)

    action_edit_a = partialmethod(_edit, "A")
    action_edit_b = partialmethod(_edit, "B")

    def action_swap(self) -> None:
        a, b = self._shown
        if b is not None:
            self.compare((b, a))
        elif a:
            self.compare((f"-({a})", a))

    def action_suggest(self) -> None:
        def offer(pairs: list[Pair]) -> None:
            choices = [
                Choice("", f"{a}  against  {b or 'the rest'}", "", partial(self.compare, (a, b)))
                for a, b in pairs + _ANY_FILE
            ]
            if self.is_active:
                self.pick("Compare", choices)

        def work(job: Job) -> list[Pair]:
            labels = job.casefile.labels()
            return label_pairs([labels[session.session_id] for session in job.casefile.sessions()])

        self.investigator.lane("names").start("Reading the tags and scores", work, offer)


def _height(pane: PagePane, columns: int) -> int:
    """What a pane needs to show its page. Past the first blocks, it has to scroll anyway."""
    width = max(columns - 4, 1)
    if not pane.count:
        return 4 + len(pane.heading(width)) + len(wrap([(pane.empty(), "")], width))
    return 2 + len(pane.heading(width)) + sum(len(pane.item(at, width)) for at in range(min(pane.count, 30)))
