"""Guardrail checks across the file: passes, blocks, bypasses and missing approvals."""

from typing import ClassVar

from agent_forensics.query.engine import FileChecks, SessionCheck
from agent_forensics.query.guardrails import checks_across
from forensics_tui import clock
from forensics_tui.drawing.page import Cell, Column, Page, Place, table
from forensics_tui.panels.guardrails import OUTCOMES, check_block
from forensics_tui.reading.jobs import Job
from forensics_tui.screens.browser import Browser
from forensics_tui.widgets.panel_pane import TabbedPane

_ALL = "all"
_COLUMNS = [
    Column("Outcome"), Column("Action", 28), Column("Session", 24), Column("Step", right=True, needs=90),
    Column("Age", right=True), Column("What happened next", None),
]  # fmt: skip


class GuardrailsScreen(Browser):
    SCOPES: ClassVar[tuple[str, ...]] = ("guardrails",)
    SHARE: ClassVar[float] = 0.7

    def __init__(self) -> None:
        self._tabbed = TabbedPane("checks", self._pick)
        self._tabbed.tabs, self._tabbed.tab = [(_ALL, (("Guardrails", ""),))], _ALL
        super().__init__(self._tabbed, "The check")

    def opened(self, *, returning: bool = False) -> None:
        if not returning:
            self._pick(self._tabbed.tab)

    def _pick(self, outcome: str) -> None:
        def work(job: Job) -> FileChecks:
            job.exhaust(job.casefile.catch_up())
            return checks_across(job.casefile, None if outcome == _ALL else outcome, limit=500)

        self._tabbed.tab = outcome
        self.load("Reading the guardrails", work, self._take)

    def _take(self, found: FileChecks) -> None:
        counts = {_ALL: sum(found.counts.values())} | {
            name: found.counts[name] for name in OUTCOMES if found.counts.get(name)
        }
        words = {_ALL: "Guardrails"} | {name: said[2:] for name, (said, _) in OUTCOMES.items()}
        self._tabbed.tabs = [
            (name, ((words[name], ""), (f"·{count:,}", OUTCOMES.get(name, ("", ""))[1])))
            for name, count in counts.items()
        ]
        empty = "No checks and no critical actions so far. Record a check with forensics.guardrail()."
        self.only_newest = len(found.checks) < counts.get(self._tabbed.tab, 0)
        self.fill(
            table(
                _COLUMNS,
                found.checks,
                _cells,
                lambda c: Place(c.session_id, c.check.step, "guardrails"),
                empty,
            )
        )

    def describe(self, item: SessionCheck) -> Page:
        return Page([check_block(item.session_id, item.check)])

    def action_next_panel(self) -> None:
        self._tabbed.step_tab(1)

    def action_previous_panel(self) -> None:
        self._tabbed.step_tab(-1)


def _cells(found: SessionCheck) -> list[Cell]:
    check = found.check
    return [
        OUTCOMES[check.outcome], (check.action, "bold"), (found.session_id, ""), (f"{check.step:,}", "faint"),
        (clock.age(found.at), "faint"), (check.then, "muted"),
    ]  # fmt: skip
