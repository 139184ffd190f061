"""Every guardrail check and critical action of a session, beside what happened next."""

from dataclasses import dataclass
from typing import Literal

from agent_forensics.analysis.describe import field_of
from agent_forensics.analysis.session import Session

Outcome = Literal["passed", "blocked", "bypassed", "paused", "missing", "consented"]


@dataclass(slots=True)
class Check:
    """A check, or a critical action that had the user's consent or nothing in place of one."""

    step: int
    agent: str
    outcome: Outcome
    intent: str
    action: str
    reason: str
    then: str
    then_step: int | None


def guardrail_checks(session: Session) -> list[Check]:
    """Checks in step order."""
    return [
        Check(
            op.step,
            op.agent,
            "blocked" if op.status == "blocked" else "passed",
            str(field_of(op.input, "intent") or ""),
            op.name,
            op.start.reasoning,
            "",
            None,
        )
        for op in session.operations
        if op.kind == "guardrail"
    ]
