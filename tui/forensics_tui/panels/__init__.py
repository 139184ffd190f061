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
    """A panel has a tab only where `applies`, but its key opens it anywhere."""

    title: str
    applies: Callable[[SessionView], object] = lambda _: True
    badge: Callable[[SessionView], tuple[int, str]] = lambda _: (0, "")  # a count, and its style
    rows: int = 0  # if it is about the selected operation, how many of them share a page
    early: bool = False  # it is true of a session that has not all been read
    slow: bool = False  # it reads all of a long session again, and is given up if the user moves on


CHAT_ROWS = 5000
PANELS = {
    "detail": Panel("Detail", rows=1),  # needs no reading, so it is built as the cursor moves
    "why": Panel("Why", rows=1),
    "failures": Panel(
        "Failures", lambda view: view.findings,
        lambda view: (view.summary.findings, "bad" if view.summary.high else "warn"), early=True,
    ),
    "guardrails": Panel(
        "Guardrails", lambda view: view.insight.checks, lambda view: (view.insight.checks, "")
    ),
    "drift": Panel("Drift", lambda view: view.drifts, lambda view: (view.drifts, "warn")),
    "agents": Panel("Agents", lambda view: len(view.summary.agents) > 1, slow=True),
    "chat": Panel(
        "Chat", lambda view: view.summary.title or view.summary.llm_calls, rows=CHAT_ROWS, early=True
    ),
    "claims": Panel(
        "Claims", lambda view: view.insight.claims,
        lambda view: (view.insight.false_claims, "bad") if view.insight.false_claims else (0, ""),
    ),
    "changes": Panel(
        "Changes", lambda view: view.insight.changes, lambda view: (view.insight.files, ""), slow=True
    ),
    "context": Panel("Context", lambda view: view.summary.llm_calls, rows=1, early=True),
}  # fmt: skip


def build(name: str, subject: Subject) -> Page:
    """A panel's page; its module is imported when it is first opened."""
    page: Page = importlib.import_module(f"{__name__}.{name}").page(subject)
    return page
