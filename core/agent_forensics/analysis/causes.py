"""Tells cause from symptom: which steps lie behind the findings, and how strongly."""

from collections.abc import Iterator

import msgspec

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.session.describe import called, fate, label, quoted
from agent_forensics.analysis.trails import origins
from agent_forensics.analysis.transcript import plain
from agent_forensics.analysis.verbs import action_named, words_for
from agent_forensics.analysis.words import stems_in, vocabulary
from agent_forensics.model.findings import SEVERITY_RANK, Finding
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line

# These follow from some earlier trouble more often than they start any.
SYMPTOMS = frozenset({"NO_PROGRESS_LOOP", "HANDOFF_BOUNCE", "COST_OVER_THRESHOLD", "RUN_CRASHED"})
# These set the scene for later trouble, if the two have something in common.
_CONDITIONS = frozenset({"PROMPT_DRIFT_CAUSED", "RETRIEVAL_MISMATCH", "CONFLICTING_INSTRUCTIONS"})
_UNSANCTIONED = frozenset({"MISSING_APPROVAL", "GUARDRAIL_BYPASSED"})
_CAUTION = vocabulary("approval approve confirm confirmation consent permission ask guardrail")
_MOST_FINDINGS = 12


class Cause(msgspec.Struct):
    """A step to suspect. A finding's own step weighs ten times its severity's rank."""

    operation: Operation
    weight: float
    reason: str
    says_all: bool = False  # the reason names its own step, and can stand in a summary


def causes_of(session: Session, findings: list[Finding]) -> Iterator[Cause]:
    """Suspects for the worst findings; one step may come up more than once."""
    worst = sorted(findings, key=lambda finding: -SEVERITY_RANK[finding.severity])[:_MOST_FINDINGS]
    conditions = [finding for finding in findings if finding.type in _CONDITIONS]
    for finding in worst:
        at = session.operation_at(min(finding.step, len(session.events)))
        weight = 10.0 * SEVERITY_RANK[finding.severity] - 5 * (finding.type in SYMPTOMS)
        if finding.type != "PROMPT_DRIFT_CAUSED":
            yield Cause(at, weight, finding.description)
        yield from _behind(session, finding, at, weight)
        if finding.type not in _CONDITIONS:
            deed = _step(session, finding, "failed_at") or at
            yield from _value_sources(session, finding, deed, weight)
            for condition in [earlier for earlier in conditions if earlier.step <= finding.step][-3:]:
                yield from _set_the_scene(session, condition, finding, deed, weight)


def _behind(session: Session, finding: Finding, at: Operation, weight: float) -> Iterator[Cause]:
    """The earlier step that a finding's own evidence names."""
    if failure := _step(session, finding, "failed_at"):
        yield Cause(
            failure,
            weight + 1,
            f"{label(failure)} {fate(failure)}, and step {at.step} went on as if it had worked.",
        )
    if source := _step(session, finding, "injected_at"):
        order = quoted(str(finding.evidence.get("order")))
        yield Cause(source, weight + 4, f"Brought in the order {order}, which step {at.step} followed.")
    if change := _step(session, finding, "changed_at"):
        if finding.type == "PROMPT_DRIFT_CAUSED":
            yield Cause(change, weight, finding.description, says_all=True)
        else:
            yield Cause(
                change,
                weight + 1,
                f"{called(change)} left the record in a state that made step {at.step} fail.",
            )
    if miss := _step(session, finding, "not_found_at"):
        yield Cause(
            miss, weight - 1, f"{label(miss)} did not find what was asked for, which led to the substitute."
        )
    if finding.type == "UNAGREED_AMOUNT" and finding.steps[0] < finding.step:
        yield Cause(
            session.operation_at(finding.steps[0]),
            weight - 1,
            f"Quoted a sum that step {at.step} did not keep to.",
        )


def _value_sources(session: Session, finding: Finding, deed: Operation, weight: float) -> Iterator[Cause]:
    """Where a bad action got its arguments. It is the cause if the tool named that value as the fault."""
    if deed.kind not in ("tool", "decision") or finding.type in SYMPTOMS:
        return
    for key, value, seen in origins(session, deed)[:4]:
        if not seen or seen[0].operation is deed:
            continue
        first = seen[0]
        blamed = len(value) > 2 and value in (deed.failure or "")
        planted = first.source == "context" and finding.type in _UNSANCTIONED
        if blamed or first.source != "user":  # it is no fault to use what the user gave
            reason = (
                f"The {one_line(key, 30) or 'value'} {one_line(value, 40)} first appears here, in"
                f" {one_line(first.where, 60)}. {label(deed)} used it at step {deed.step}."
            )
            yield Cause(first.operation, weight + 2 if blamed or planted else weight / 2, reason)


def _set_the_scene(
    session: Session, condition: Finding, finding: Finding, deed: Operation, weight: float
) -> Iterator[Cause]:
    source = _step(session, condition, "changed_at") or session.operation_at(condition.step)
    if condition.agent != deed.agent or source.step > deed.step:
        return
    action = action_named(deed.name)
    topic = (
        words_for(action.verb) | action.objects | (_CAUTION if finding.type in _UNSANCTIONED else frozenset())
    )
    if condition.type == "RETRIEVAL_MISMATCH":
        linked = any(seen and seen[0].operation is source for _, _, seen in origins(session, deed))
    else:
        linked = not topic.isdisjoint(stems_in(plain(list(condition.evidence.values()))))
    if linked:
        # A prompt does not make a tool fail, so the failure behind a false claim still comes first.
        lead = 0.5 if "failed_at" in finding.evidence else 3
        reason = condition.description
        if f"was {label(deed)}" not in reason:
            reason += f" {label(deed) or 'The answer'} followed at step {deed.step}."
        yield Cause(source, weight + lead, reason, says_all="changed_at" in condition.evidence)


def _step(session: Session, finding: Finding, key: str) -> Operation | None:
    step = finding.evidence.get(key)
    return session.operation_at(step) if isinstance(step, int) and 0 < step <= len(session.events) else None
