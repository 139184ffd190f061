"""The rows that the commands print with `--json`, and that `agent_forensics.open()` returns."""

from typing import Any

from agent_forensics.casefile import Casefile
from agent_forensics.model.summary import SessionSummary
from agent_forensics.query.engine import Table

Row = dict[str, Any]

_SESSION_FIELDS = (
    "session_id", "title", "verdict", "events", "llm_calls", "tool_calls", "failed_tool_calls",
    "input_tokens", "output_tokens", "cost_usd", "findings", "high", "medium", "low",
    "headline", "agents", "started_at", "ended_at",
)  # fmt: skip


def session_rows(casefile: Casefile, sessions: list[SessionSummary]) -> list[Row]:
    """Each session's totals, with its tags and scores."""
    labels = casefile.labels([session.session_id for session in sessions])
    return [
        {name: getattr(session, name) for name in _SESSION_FIELDS}
        | {name: getattr(labels[session.session_id], name) for name in ("tags", "scores", "outcome")}
        for session in sessions
    ]


def table_rows(table: Table) -> list[Row]:
    """A column whose name is taken already has its position added to it."""
    columns = table.columns
    names = [name if name not in columns[:at] else f"{name}:{at + 1}" for at, name in enumerate(columns)]
    return [dict(zip(names, row, strict=True)) for row in table.rows]
