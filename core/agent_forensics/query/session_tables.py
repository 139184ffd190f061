"""The tables that a user's SQL has beside `agent_logs`. An engine is handed their rows."""

import re
from collections.abc import Iterator
from typing import Any

from agent_forensics.query.engine import Evidence
from agent_forensics.store import ledger
from agent_forensics.store.labels import tag_text

_COUNTS = (
    "events",
    "llm_calls",
    "tool_calls",
    "failed_tool_calls",
    "input_tokens",
    "output_tokens",
    "findings",
    "high",
    "medium",
    "low",
)

TABLES: dict[str, dict[str, type]] = {
    "sessions": {
        **dict.fromkeys(("session_id", "title", "verdict", "outcome"), str),
        **dict.fromkeys(_COUNTS, int),
        **dict.fromkeys(("cost_usd", "started_at", "ended_at"), float),
        "headline": str,
    },
    "findings": {
        "session_id": str,
        "step": int,
        **dict.fromkeys(("event_id", "agent", "type", "severity", "subject", "description"), str),
    },
    "scores": {"session_id": str, "name": str, "value": float, "comment": str},
    "tags": {"session_id": str, "name": str, "value": str},
}


def named_in(statement: str) -> list[str]:
    """The tables that a statement may read. They take work, so no others are made."""
    return [name for name in TABLES if re.search(rf"\b{name}\b", statement, re.I)]


def rows_of(table: str, casefile: Evidence) -> Iterator[tuple[Any, ...]]:
    """A table's rows, without false alarms. A true-or-false score is 1 or 0."""
    if table == "findings":
        dismissed = ledger.false_alarms(casefile.ledger(ledger.WHOLE_FILE))
        for found in casefile.engine.occurrences():
            if found.fingerprint not in dismissed:
                yield tuple(getattr(found, name) for name in TABLES[table])
    elif table == "sessions":
        labels = casefile.labels()
        for summary in casefile.sessions("oldest"):
            outcome = labels[summary.session_id].outcome
            yield tuple(outcome if name == "outcome" else getattr(summary, name) for name in TABLES[table])
    else:
        for key, own in casefile.labels().items():
            if table == "scores":
                yield from ((key, name, +own.scores[name], own.comments[name] or None) for name in own.scores)
            else:
                yield from ((key, name, tag_text(value)) for name, value in own.tags.items())
