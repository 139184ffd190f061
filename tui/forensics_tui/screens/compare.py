"""Two sessions side by side, aligned so that one extra step does not shift the rest."""

from functools import partial
from itertools import chain
from typing import ClassVar

from agent_forensics.analysis.compare import Comparison, Pair, compare
from agent_forensics.analysis.session.describe import field_of
from agent_forensics.model.findings import verdict_word
from agent_forensics.model.operations import Operation
from agent_forensics.model.summary import SessionSummary
from agent_forensics.model.text import plural
from agent_forensics.query.closest import closest_good_run
from forensics_tui import clock
from forensics_tui.drawing import signs
from forensics_tui.drawing.diffs import diff_blocks
from forensics_tui.drawing.findings import operation_line, step_block
from forensics_tui.drawing.lines import Line, fit, joined
from forensics_tui.drawing.page import Block, Page, Place, heading, text
from forensics_tui.drawing.values import as_text, value_blocks
from forensics_tui.reading.jobs import Job
from forensics_tui.screens.browser import Browser
from forensics_tui.widgets.choice import Choice
from forensics_tui.widgets.page_pane import PagePane

_SIGNS = {
    "same": (" = ", "faint"), "diverged": (" ≠ ", "warn bold"), "extra_in_replay": (" + ", "good bold"),
    "missing_in_replay": (" − ", "bad bold"),
}  # fmt: skip
_LONGEST_DIFF = 200_000


class CompareScreen(Browser):
    """The other session is on the left, as what came before; the open one is on the right."""

    SCOPES: ClassVar[tuple[str, ...]] = ("compare",)
    SHARE: ClassVar[float] = 0.6
    BESIDE: ClassVar[bool] = False

    def __init__(self) -> None:
        super().__init__(PagePane("pairs", "Compare"), "What differs")
        self._own = self._other = ""
        self._recent: list[SessionSummary] = []
        self._side_by_side = False

    def begin(self, session_id: str, other: str | None = None) -> None:
        """Compares with a session, or else with the closest that went well."""

        def work(
            job: Job,
        ) -> tuple[list[SessionSummary], tuple[SessionSummary, SessionSummary, Comparison] | None]:
            casefile = job.casefile
            if other is None:
                next(casefile.catch_up())
            own = casefile.session(session_id)
            name = other or closest_good_run(casefile, own)
            job.progress(0, 0)
            recent = casefile.sessions("newest", 0, 5000)
            if name is None:
                return recent, None
            theirs = casefile.session(name)
            return recent, (theirs.summary(), own.summary(), compare(theirs, own, job.progress))

        def done(
            result: tuple[list[SessionSummary], tuple[SessionSummary, SessionSummary, Comparison] | None],
        ) -> None:
            self._recent, found = result
            if found:
                self._show(*found, offered=other is None)
            else:
                key = self.investigator.keymap.first("compare")
                self.fill(
                    Page(empty=f"No session that went well is like this one. Press {key} to name another.")
                )

        self._own, self.items.label = session_id, (("Compare", "bold"),)
        self.activate(self.items)
        self.fill(Page())
        self.load("Comparing", work, done)

    def _show(
        self, left: SessionSummary, right: SessionSummary, comparison: Comparison, *, offered: bool
    ) -> None:
        self._other = left.session_id
        differences = sum(pair.type != "same" for pair in comparison.pairs)
        self.items.label = joined(
            [
                ("Compare", "bold"),
                (
                    plural(differences, "difference") if differences else "no differences",
                    "warn" if differences else "good",
                ),
                (
                    f"{comparison.uncompared:,} not compared: content is missing"
                    if comparison.uncompared
                    else "",
                    "warn",
                ),
            ]
        )

        def name(summary: SessionSummary, remark: str) -> Line:
            sign, style = signs.VERDICTS[summary.verdict]
            return (f"{sign} ", style), *joined([(summary.session_id, "bold"), (remark, "muted")])

        def names(width: int) -> list[Line]:
            half = (width - 3) // 2
            return [
                (
                    *fit(name(left, "closest good run" if offered else ""), half),
                    ("   ", ""),
                    *name(right, "open session"),
                )
            ]

        blocks = [Block(partial(_row, pair), self._place(pair), item=pair) for pair in comparison.pairs]
        self.fill(Page(blocks, heading=names, start=comparison.first or 0, rows=True))

    def _place(self, pair: Pair) -> Place:
        return (
            Place(self._own, pair.replay.step)
            if pair.replay
            else Place(self._other, pair.original.step if pair.original else None)
        )

    def describe(self, item: Pair) -> Page:
        if item.type == "same":
            return Page(
                empty=f"The same in both. {self.investigator.keymap.first('next')} finds a difference."
            )
        if operation := None if item.original and item.replay else item.original or item.replay:
            session_id = self._own if item.replay else self._other
            blocks = [text((f"Only in {session_id}", "bold")), step_block(session_id, operation, ())]
            if isinstance(lines := field_of(operation.input, "diff"), dict) and operation.kind == "prompt":
                old, new = ("\n".join(map(str, lines.get(key) or ())) for key in ("removed", "added"))
                return Page([*blocks, *diff_blocks(old, new, side_by_side=self._side_by_side)])
            for title, value in (("Input", operation.input), ("Output", operation.output)):
                blocks += [heading(title, value=value), *value_blocks(value)] if value else []
            return Page(blocks)
        blocks = []
        for change in item.changes[:50]:
            before, after = (
                "" if value is None else as_text(value)[:_LONGEST_DIFF]
                for value in (change.before, change.after)
            )
            blocks.append(heading(change.field, value={self._other: change.before, self._own: change.after}))
            blocks += diff_blocks(
                before, after, side_by_side=self._side_by_side, place=self._place(item), context=1
            )
        return Page(blocks)

    def _seek(self, direction: int) -> None:
        blocks, at = self.items.page.blocks, self.items.cursor
        order = (
            chain(range(at + 1, len(blocks)), range(at))
            if direction > 0
            else chain(range(at - 1, -1, -1), range(len(blocks) - 1, at, -1))
        )
        found = next((index for index in order if blocks[index].item.type != "same"), None)
        if found is None:
            self.investigator.say("No other difference.")
        else:
            self.items.put_cursor(found, centre=True)
            self.update_preview()

    def action_next(self) -> None:
        self._seek(1)

    def action_previous(self) -> None:
        self._seek(-1)

    def action_side_by_side(self) -> None:
        self._side_by_side = not self._side_by_side
        self.update_preview()

    def action_compare(self) -> None:
        choices = [
            Choice(
                "", summary.session_id, _standing(summary), partial(self.begin, self._own, summary.session_id)
            )
            for summary in self._recent
            if summary.session_id != self._own
        ]
        self.pick(f"Compare {self._own} with", choices, partial(self.begin, self._own))


def _standing(summary: SessionSummary) -> str:
    verdict = f"{signs.VERDICTS[summary.verdict][0]} {verdict_word(summary.verdict):<10}"
    return f"{verdict}{clock.age(summary.ended_at):>4}  {plural(summary.events, 'event')}"


def _row(pair: Pair, width: int) -> list[Line]:
    half = (width - 3) // 2

    def side(operation: Operation | None) -> Line:
        if operation is None:
            return fit((), half)
        line = ((f"{operation.step:>3} ", "faint"), *operation_line(operation, half - 4))
        return fit([(text, "faint") for text, _ in line] if pair.type == "same" else line, half)

    return [(*side(pair.original), _SIGNS[pair.type], *side(pair.replay))]
