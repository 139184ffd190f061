"""Prompt history: which version came in when, and how sessions fared before and after."""

from typing import ClassVar

from agent_forensics.model.text import plural
from agent_forensics.query.prompts import PromptEra, prompt_history
from forensics_tui import clock
from forensics_tui.drawing import signs
from forensics_tui.drawing.diffs import diff_blocks
from forensics_tui.drawing.lines import Span
from forensics_tui.drawing.page import Cell, Column, Page, Place, heading, table, text
from forensics_tui.drawing.values import value_blocks
from forensics_tui.reading.jobs import Job
from forensics_tui.screens.browser import Browser
from forensics_tui.widgets.page_pane import PagePane

_COLUMNS = [
    Column("Agent", 20),
    Column("Version"),
    Column("Came in (UTC)"),
    Column("Last used", right=True, needs=96),
    Column("Sessions", right=True),
    Column("Failed", right=True),
    Column("Failure rate", None),
]


class PromptsScreen(Browser):
    SCOPES: ClassVar[tuple[str, ...]] = ("prompts",)

    def __init__(self) -> None:
        super().__init__(PagePane("prompts", "Prompt history"), "What changed")
        self._side_by_side = False

    def opened(self, *, returning: bool = False) -> None:
        def work(job: Job) -> Page:
            job.exhaust(job.casefile.catch_up())
            eras = prompt_history(job.casefile)
            empty = "No system prompt was recorded. Record one with forensics.prompt_state(prompt)."
            page = table(_COLUMNS, eras, _cells, _place, empty)
            changes = [at for at, reread in enumerate(eras) if reread.earlier]
            page.start = max(changes, key=lambda at: eras[at].first_seen, default=0)
            return page

        if not returning:
            self.load("Reading the prompts", work, self.fill)

    def describe(self, item: PromptEra) -> Page:
        before, place = item.previous, _place(item)
        arrival = (
            (f"v{item.number} came in {clock.ago(item.first_seen)}, in ", ""),
            (f"{item.first_session}, step {item.first_step}", "accent"),
        )
        blocks = [text(*arrival, place=place)]
        if before is None:
            return Page([*blocks, heading("The first version", value=item.text), *value_blocks(item.text)])
        worse = "bad bold" if item.failure_rate > before.failure_rate else "bold"
        blocks += [
            text(("Before  ", "muted"), _fared(before, "")),
            text(("After   ", "muted"), _fared(item, worse)),
        ]
        blocks.append(heading(f"v{before.number} → v{item.number}", value=item.text))
        return Page(
            blocks
            + diff_blocks(before.text, item.text, side_by_side=self._side_by_side, place=place, context=1)
        )

    def action_side_by_side(self) -> None:
        self._side_by_side = not self._side_by_side
        self.update_preview()


def _place(reread: PromptEra) -> Place:
    return Place(reread.first_session, reread.first_step, "drift")


def _fared(reread: PromptEra, style: str) -> Span:
    sessions = f"{reread.failed:,} of {plural(reread.sessions, 'session')} that had v{reread.number}"
    return f"{reread.failure_rate:>4.0%} failed: {sessions}", style


def _cells(reread: PromptEra) -> list[Cell]:
    style = "bad" if reread.failed else "faint"
    return [
        (reread.agent, "bold"),
        (f"v{reread.number}", "warn" if reread.earlier else ""),
        (clock.moment(reread.first_seen, "%Y-%m-%d %H:%M"), "muted"),
        (clock.age(reread.last_seen), "muted"),
        (f"{reread.sessions:,}", ""),
        (f"{reread.failed:,}", style),
        lambda width: (
            (f"{reread.failure_rate:>4.0%} ", style),
            (signs.bar(reread.failure_rate, min(width - 5, 30)), "bad"),
        ),
    ]
