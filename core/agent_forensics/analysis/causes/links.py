"""Follows the links in a finding's evidence from the symptom back to its cause."""

from collections.abc import Iterator

import msgspec

from agent_forensics.analysis.causes.trails import origins
from agent_forensics.analysis.facts.reader import Facts
from agent_forensics.analysis.payloads import plain
from agent_forensics.analysis.session.describe import called, fate, label, quoted
from agent_forensics.analysis.words import stems_in, vocabulary
from agent_forensics.model.findings import SEVERITY_RANK, Finding
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line

# These follow from some earlier trouble more often than they start any.
SYMPTOMS = frozenset(
    {"NO_PROGRESS_LOOP", "HANDOFF_BOUNCE", "COST_OVER_THRESHOLD", "RUN_CRASHED", "UNREAD_CONTENT"}
)
# These set the scene for later trouble, if the two have something in common.
_CONDITIONS = frozenset({"PROMPT_DRIFT_CAUSED", "RETRIEVAL_MISMATCH", "CONFLICTING_INSTRUCTIONS"})
_UNSANCTIONED = frozenset({"MISSING_APPROVAL", "GUARDRAIL_BYPASSED"})
_CAUTION = vocabulary("approval approve confirm confirmation consent permission ask guardrail")
_MOST_FINDINGS = 12
# Each kind of link: how far ahead of the finding's own step it ranks, and what it says.
_LINKS = {
    "injected_at": (4, "Brought in the order {order}, which step {step} followed."),
    "failed_at": (1, "{name} {fate}, and step {step} went on as if it had worked."),
    "changed_at": (1, "{call} left the record in a state that made step {step} fail."),
    "dropped_at": (1, "This handoff left out what the user required, and step {step} went against it."),
    "invented_at": (
        1,
        "{value} first appears here, in the agent's own words, and step {step} gave it as a fact.",
    ),
    "went_on_at": (1, "Went on as if the call at step {step} had worked, though it had no result."),
    "picked_at": (-1, "{call} picked the record that step {step} then changed."),
    "forgotten_at": (-1, "This left out the instruction that step {step} broke."),
    "not_found_at": (-1, "{name} did not find what was asked for, which led to the substitute."),
    "quoted_at": (-1, "Quoted a sum that step {step} did not keep to."),
}


class Cause(msgspec.Struct):
    """A step to suspect. A finding's own step weighs ten times its severity's rank."""

    operation: Operation
    weight: float
    reason: str
    says_all: bool = False  # the reason names its own step, and can stand in a summary


def causes_of(facts: Facts, findings: list[Finding]) -> Iterator[Cause]:
    """Suspects for the worst findings; one step may come up more than once."""
    worst = sorted(findings, key=lambda finding: -SEVERITY_RANK[finding.severity])[:_MOST_FINDINGS]
    conditions = [finding for finding in findings if finding.type in _CONDITIONS]
    for finding in worst:
        at = facts.timeline.operation_of(finding)
        weight = 10.0 * SEVERITY_RANK[finding.severity] - 5 * (finding.type in SYMPTOMS)
        weight -= finding.type == "REPEATED_FAILURE"  # what the agent then made of it matters more
        if finding.type == "PROMPT_DRIFT_CAUSED":
            yield Cause(_step(facts, finding, "changed_at") or at, weight, finding.description, says_all=True)
            continue
        yield Cause(at, weight, finding.description)
        yield from _linked(facts, finding, weight)
        if finding.type not in _CONDITIONS:
            deed = _step(facts, finding, "failed_at") or at
            yield from _value_sources(facts, finding, deed, weight)
            for condition in [earlier for earlier in conditions if earlier.step <= finding.step][-3:]:
                yield from _set_the_scene(facts, condition, finding, deed, weight)


def _linked(facts: Facts, finding: Finding, weight: float) -> Iterator[Cause]:
    evidence = finding.evidence
    for key, (lead, sentence) in _LINKS.items():
        if earlier := _step(facts, finding, key):
            reason = sentence.format(
                step=finding.step, name=label(earlier), fate=fate(earlier), call=called(earlier),
                order=quoted(str(evidence.get("order"))), value=one_line(str(evidence.get("value")), 40),
            )  # fmt: skip
            yield Cause(earlier, weight + lead, reason)


def _value_sources(facts: Facts, finding: Finding, deed: Operation, weight: float) -> Iterator[Cause]:
    """Where a bad action got its arguments. It is the cause if the tool named that value as the fault."""
    if deed.kind not in ("tool", "decision") or finding.type in SYMPTOMS:
        return
    for key, value, seen in origins(facts, deed)[:4]:
        if not seen or seen[0].operation is deed:
            continue
        first = seen[0]
        rejected = any(
            word in (deed.failure or "").lower() for word in ("invalid", "not found", "unknown", "no such")
        )
        blamed = (
            rejected
            and len(value) > 2
            and value in (deed.failure or "")
            and "changed_at" not in finding.evidence
        )
        planted = first.source == "context" and first.name != "summary" and finding.type in _UNSANCTIONED
        if blamed or first.source not in ("user", "prompt"):  # it is no fault to use what the user gave
            reason = (
                f"The {one_line(key, 30) or 'value'} {one_line(value, 40)} first appears here, in"
                f" {one_line(first.where, 60)}. {label(deed)} used it at step {deed.step}."
            )
            yield Cause(first.operation, weight + 2 if blamed or planted else weight / 2, reason)


def _set_the_scene(
    facts: Facts, condition: Finding, finding: Finding, deed: Operation, weight: float
) -> Iterator[Cause]:
    source = _step(facts, condition, "changed_at") or facts.timeline.operation_at(condition.step)
    if condition.agent != deed.agent or source.step > deed.step:
        return
    topic = facts.action_of(deed).deed.topic | (_CAUTION if finding.type in _UNSANCTIONED else frozenset())
    if condition.type == "RETRIEVAL_MISMATCH":
        linked = any(seen and seen[0].operation is source for _, _, seen in origins(facts, deed))
    else:
        linked = not topic.isdisjoint(stems_in(plain(list(condition.evidence.values()))))
    if linked:
        # A prompt does not make a tool fail, so the failure behind a false claim still comes first.
        lead = 0.5 if "failed_at" in finding.evidence else 3
        reason = condition.description
        if f"was {label(deed)}" not in reason:
            reason += f" {label(deed) or 'The answer'} followed at step {deed.step}."
        yield Cause(source, weight + lead, reason, says_all="changed_at" in condition.evidence)


def _step(facts: Facts, finding: Finding, key: str) -> Operation | None:
    step, timeline = finding.evidence.get(key), facts.timeline
    return timeline.operation_at(step) if isinstance(step, int) and 0 < step <= len(timeline.events) else None
