"""One verdict, a short summary, the likely causes, and each claim with what the record makes of it."""

from itertools import chain

from agent_forensics.analysis.assessment import Session, worst_of
from agent_forensics.analysis.causes.guesses import author_of, guesses
from agent_forensics.analysis.causes.links import Cause, causes_of
from agent_forensics.analysis.causes.trails import trails
from agent_forensics.analysis.facts.closing import closing_claims
from agent_forensics.analysis.facts.support import Checked
from agent_forensics.analysis.session.describe import fate, label
from agent_forensics.model.findings import ClaimCheck, Explanation, Finding, Suspect
from agent_forensics.model.operations import Operation
from agent_forensics.model.reviews import MODEL_REVIEW
from agent_forensics.model.text import one_line, plural

_SUSPECTS = 5
_ENOUGH = 3  # with this many suspects from findings, no guess is added
_NAMES = {
    "prompt": "the prompt",
    "llm": "the model call",
    "final": "the answer",
    "user": "the user's message",
}
_STATUSES = ("unchecked", "supported", "contradicted")
_UNDER_WAY = {"running": "Still running. ", "paused": "Waiting for a person's approval. "}


def explain(session: Session, *, with_claims: bool = True) -> Explanation:
    """Ranks the steps behind the findings; where no rule fired, it guesses and says so."""
    findings, facts = session.findings(), session.facts
    serious = [finding for finding in findings if finding.severity != "LOW"]
    causes = sorted(causes_of(facts, serious), key=lambda cause: (-cause.weight, cause.operation.step))
    causes[:0] = _reviewed(session, findings)
    reasons: dict[Operation, str] = {}
    for cause in causes:
        reasons.setdefault(author_of(facts, cause.operation), cause.reason)
    proven = bool(reasons)
    for operation, reason in guesses(facts) if len(reasons) < _ENOUGH else ():
        reasons.setdefault(session.operation_at(operation.step), reason)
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
        f"{worst.description} {_blame(session, worst, causes[0], ranked[0])}".strip()
        if worst
        else _all_clear(session, findings, suspects)
    )
    verdict = session.summary().verdict
    return Explanation(
        verdict,
        summary,
        suspects,
        not proven,
        trails(facts, deed) if deed else [],
        claims_of(session) if with_claims else [],
    )


def _reviewed(session: Session, findings: list[Finding]) -> list[Cause]:
    """What models blame, in their own order. They have read all that the rules found."""
    opinions = [
        f for f in findings if f.type == MODEL_REVIEW and (f.severity != "LOW" or "summary" in f.evidence)
    ]
    opinions.sort(key=lambda finding: finding.evidence.get("rank", 0))
    return [Cause(session.operation_at(f.step), 0, f.description, says_all=True) for f in opinions]


def claims_of(session: Session) -> list[ClaimCheck]:
    """What the agent said that it did or found."""
    return list(map(claim_check, standing_claims(session)))


def standing_claims(session: Session) -> list[Checked]:
    """A clause stands once, with the worst that is known of it. This reads no event again."""
    claims: dict[tuple[int, str], Checked] = {}
    # A remark between calls is thinking aloud, and is worth listing only where it is false.
    said = [each for each in session.facts.claims if each.reply.is_answer or each.status == "contradicted"]
    for checked in said + (closing_claims(session.facts) if session.over else []):
        known = claims.get(key := (checked.reply.operation.step, checked.text))
        if not known or _STATUSES.index(checked.status) > _STATUSES.index(known.status):
            claims[key] = checked
    return list(claims.values())


def claim_check(checked: Checked) -> ClaimCheck:
    """A claim in words, with its reason."""
    reply, shown_by = checked.reply.operation, checked.edit or checked.action
    step = shown_by.step if shown_by and checked.status != "unchecked" else None
    text = one_line(checked.text.strip(" -*"), 300)
    return ClaimCheck(reply.step, reply.agent, text, checked.status, step, _reason(checked))


def _reason(checked: Checked) -> str:
    action, detail = checked.action, one_line(checked.detail, 80)
    if checked.status == "unchecked":
        return detail or "nothing on record decides it"
    if checked.edit:
        return (
            f"{detail} was changed after the last run"
            if action
            else f"{detail} was changed, and nothing was run"
        )
    if not action:
        return "no call could have done it"
    if action.checks and action.tally:
        return f"{action.shown_as()}: {action.tally}"
    if detail:
        return f"the result of {label(action.operation)} says that {detail}"
    return f"{action.shown_as()} {'succeeded' if checked.status == 'supported' else fate(action.operation)}"


def _blame(session: Session, worst: Finding, cause: Cause, culprit: Operation) -> str:
    """What a summary adds to its worst finding."""
    if cause.says_all:
        return "" if cause.reason.startswith(worst.description) else f"Likely cause: {cause.reason}"
    for action in session.facts.actions if culprit.kind == "llm" else ():
        if (action.step, action.name) == (culprit.step, worst.subject):
            return f"Likely cause: {label(action.operation)}, in the messages at step {culprit.step}."
    if culprit.step == worst.step:
        return ""
    return (
        f"Likely cause: {_NAMES.get(culprit.kind) or label(culprit) or 'the event'} at step {culprit.step}."
    )


def _all_clear(session: Session, findings: list[Finding], suspects: list[Suspect]) -> str:
    if not session.events:
        return "Nothing has been recorded."
    minor = f" beyond {plural(len(findings), 'minor finding')}" if findings else ""
    partial = " on what was kept of this session" if session.facts.passages.first_hole else ""
    guess = " If the run went wrong all the same, the suspects are guesses." if suspects else ""
    opinions = "".join(f" {review.opinion()}" for review in session.opinions() if not review.findings)
    return f"{_UNDER_WAY.get(session.activity, '')}No rule fired{partial}{minor}.{guess}{opinions}"
