"""The panels under the timeline. Each is a file with a `page(subject)`, and a line here."""

import importlib
from collections.abc import Callable
from typing import NamedTuple

from agent_forensics.analysis.assessment import Session
from agent_forensics.casefile import Casefile
from agent_forensics.model.operations import Operation
from forensics_tui.drawing.page import Page
from forensics_tui.views import SessionView


class Subject(NamedTuple):
    """What a panel is about. Its page is built on the reading thread and drawn on the other, so blocks
    may keep operations and findings, but never the session or the casefile."""

    casefile: Casefile
    session: Session
    operation: Operation
    side_by_side: bool


class Panel(NamedTuple):
    title: str
    per_step: bool = False  # it changes with the selected step
    badge: Callable[[SessionView], int] = lambda _: 0


PANELS = {
    "detail": Panel("Detail", per_step=True),  # needs no reading, so it is built as the cursor moves
    "why": Panel("Why", per_step=True),
    "failures": Panel("Failures", badge=lambda view: view.summary.findings),
    "guardrails": Panel("Guardrails", badge=lambda view: view.insight.checks),
    "drift": Panel("Drift", badge=lambda view: view.drifts),
    "agents": Panel("Agents"),
    "chat": Panel("Chat", per_step=True),
}


def build(name: str, subject: Subject) -> Page:
    """A panel's page; its module is imported when it is first opened."""
    page: Page = importlib.import_module(f"{__name__}.{name}").page(subject)
    return page
