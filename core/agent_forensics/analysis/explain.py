"""One verdict, a short summary and the likely causes, best first."""

from collections.abc import Mapping
from itertools import chain

from agent_forensics.analysis.assessment import Session, worst_of
from agent_forensics.analysis.causes import Cause, causes_of
from agent_forensics.analysis.ranking import WEIGHTS, guesses
from agent_forensics.analysis.session.describe import label
from agent_forensics.analysis.session.unrecorded import UnrecordedCalls
from agent_forensics.analysis.signals import is_echo
from agent_forensics.analysis.trails import trails
from agent_forensics.model.events import Event
from agent_forensics.model.findings import Explanation, Finding, Suspect
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import plural

__all__ = ["explain", "trails"]

_SUSPECTS = 5
_ENOUGH = 3  # with this many suspects from findings, no guess is added
_NAMES = {
    "prompt": "the prompt",
    "llm": "the model call",
    "final": "the answer",
    "user": "the user's message",
}
_UNDER_WAY = {"running": "Still running. ", "paused": "Waiting for a person's approval. "}


def explain(session: Session, weights: Mapping[str, float] = WEIGHTS) -> Explanation:
    """Ranks the steps behind the findings; where no rule fired, it guesses and says so."""
    findings = session.findings()
    serious = [finding for finding in findings if finding.severity != "LOW"]
    causes = sorted(causes_of(session, serious), key=lambda cause: (-cause.weight, cause.operation.step))
    reasons: dict[Operation, str] = {}
    for cause in causes:
        reasons.setdefault(_author(session, cause.operation), cause.reason)
    proven = bool(reasons)
    if len(reasons) < _ENOUGH:
        for operation, reason in guesses(session, weights, only_marked=proven):
            reasons.setdefault(operation, reason)
            if len(reasons) == (_ENOUGH if proven else _SUSPECTS):
                break
    ranked = list(reasons)[:_SUSPECTS]
    suspects = [
        Suspect(step.step, step.start.event_id, step.agent, reasons[step], step.start.source_index)
        for step in ranked
    ]
    worst = worst_of(serious)
    # The values to follow are those of the action that went wrong, which need not be the cause.
    involved = (
        [session.operation_at(step) for step in worst.steps if step <= len(session.events)] if worst else []
    )
    deed = next(
        (step for step in chain(reversed(involved), ranked[:1]) if step.kind in ("tool", "decision")), None
    )
    summary = (
        f"{worst.description} {_blame(worst, causes[0], ranked[0])}".strip()
        if worst
        else _all_clear(session, findings, suspects)
    )
    return Explanation(
        session.summary().verdict, summary, suspects, not proven, trails(session, deed) if deed else []
    )


def _author(session: Session, operation: Operation) -> Operation:
    """A tool that only ran what a speaker wrote passes the blame to that speaker."""
    before = session.operations[max(0, operation.index - 1)]
    return before if is_echo(operation) and before.kind == "llm" else operation


def _is_hole(event: Event) -> bool:
    return bool(event.omitted) or event.event_type == "gap"


def _blame(worst: Finding, cause: Cause, culprit: Operation) -> str:
    """What a summary adds to its worst finding."""
    if cause.says_all:
        return "" if cause.reason.startswith(worst.description) else f"Likely cause: {cause.reason}"
    for call in UnrecordedCalls().within(culprit) if culprit.kind == "llm" else ():
        if call.name == worst.subject:
            return f"Likely cause: {label(call)}, in the messages at step {culprit.step}."
    if culprit.step == worst.step:
        return f"Likely cause: step {culprit.step} itself."
    return (
        f"Likely cause: {_NAMES.get(culprit.kind) or label(culprit) or 'the event'} at step {culprit.step}."
    )


def _all_clear(session: Session, findings: list[Finding], suspects: list[Suspect]) -> str:
    if not session.events:
        return "Nothing has been recorded."
    minor = f" beyond {plural(len(findings), 'minor finding')}" if findings else ""
    partial = " on what was kept of this session" if any(map(_is_hole, session.events)) else ""
    guess = " If the run went wrong all the same, the suspects are guesses." if suspects else ""
    return f"{_UNDER_WAY.get(session.activity, '')}No rule fired{partial}{minor}.{guess}"
