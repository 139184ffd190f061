"""Guardrail checks across all sessions."""

from agent_forensics.query.engine import Evidence, FileChecks, SessionCheck

__all__ = ["FileChecks", "SessionCheck", "checks_across"]


def checks_across(casefile: Evidence, outcome: str | None = None, limit: int | None = None) -> FileChecks:
    """How often each outcome occurs in what the index holds, and the newest checks with one or any."""
    return casefile.engine.checks(outcome, 2**62 if limit is None else limit)
