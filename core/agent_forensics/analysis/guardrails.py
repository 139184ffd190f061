"""Every guardrail check and critical action of a session, beside what happened next."""

from typing import Literal

import msgspec

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.facts.authority import Ruling
from agent_forensics.analysis.session.describe import called, fate, field_of, gist, label
from agent_forensics.model.operations import Operation

Outcome = Literal["passed", "blocked", "bypassed", "paused", "missing", "consented"]
_LOOK_AHEAD = 50


class Check(msgspec.Struct):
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
    rulings = session.facts.authority.rulings
    governed: dict[int | None, Ruling] = {}
    for ruling in rulings:
        if ruling.outcome in ("passed", "bypassed"):
            known = governed.setdefault(ruling.basis, ruling)
            if ruling.action.is_call and not known.action.is_call:
                governed[ruling.basis] = ruling
    checks = [
        _check(session, operation, governed.get(operation.step))
        for operation in session.operations
        if operation.kind in ("guardrail", "approval")
    ]
    checks += [_unchecked(ruling) for ruling in rulings if ruling.outcome in ("missing", "consented")]
    return sorted(checks, key=lambda check: check.step)


def _check(session: Session, check: Operation, ruling: Ruling | None) -> Check:
    outcome: Outcome = "paused" if check.kind == "approval" else "passed"
    if check.status == "blocked":
        outcome = "bypassed" if ruling else "blocked"
    following = session.operations[check.index + 1 : check.index + _LOOK_AHEAD]
    kinds = (
        ("guardrail", "user") if outcome == "paused" else ("tool", "decision", "final", "handoff", "error")
    )
    then = (
        ruling.action.operation
        if ruling
        else next((later for later in following if later.kind in kinds), None)
    )
    nothing = "no answer yet" if outcome == "paused" else "no further action"
    return Check(
        check.step,
        check.agent,
        outcome,
        str(field_of(check.input, "intent") or ""),
        str(field_of(check.input, "action") or check.name),
        check.start.reasoning,
        _happened(then) if then else nothing,
        then.step if then else None,
    )


def _unchecked(ruling: Ruling) -> Check:
    deed, reason = ruling.action.operation, ruling.reason or "no check or consent on record"
    intent = deed.start.reasoning if deed.kind == "decision" else ""
    action = ruling.action.deed.command or deed.name
    return Check(deed.step, deed.agent, ruling.outcome, intent, action, reason, _happened(deed), deed.step)


def _happened(operation: Operation) -> str:
    if operation.kind == "tool":
        ending = {"success": "ran", "running": "started"}.get(operation.status, f"was {operation.status}")
        return f"{called(operation)} {fate(operation) if operation.failed else ending}"
    openings = {
        "decision": f"decided on {called(operation)}",
        "handoff": f"handoff {label(operation)}",
        "error": f"error {label(operation)}",
        "final": f"answered “{gist(operation, 60)}”",
        "user": f"the user said “{gist(operation, 60)}”",
    }
    return openings.get(operation.kind) or gist(operation, 60)
