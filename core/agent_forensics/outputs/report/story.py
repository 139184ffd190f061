"""The first page: what happened, the likely cause, and what to do."""

from itertools import zip_longest

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.patterns import pattern_title
from agent_forensics.model.findings import Explanation, Finding, Trail
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line
from agent_forensics.outputs.report.document import Actions, Block, Entries, Entry, Paragraph
from agent_forensics.outputs.report.drift import change_at
from agent_forensics.outputs.report.findings import proof_of, worst_first
from agent_forensics.outputs.report.wording import step_entries

_STORY_STEPS = 7
_SUSPECTS = 3
_TRAILS = 2
_ACTIONS = 4


def cited_steps(session: Session, explanation: Explanation, findings: list[Finding]) -> list[Operation]:
    """The operations that the report's claims rest on, the most important first."""
    suspects = [session.operation_at(suspect.step) for suspect in explanation.suspects[:_SUSPECTS]]
    proofs = [proof_of(session, finding) for finding in worst_first(findings)]
    # All of the worst finding's proof, then one step of each other finding before a second of any.
    rest = [operation for steps in zip_longest(*proofs[1:]) for operation in steps if operation]
    return list(dict.fromkeys([*suspects[:1], *(proofs[0] if proofs else ()), *rest, *suspects[1:]]))


def what_happened(session: Session, explanation: Explanation, findings: list[Finding]) -> list[Block]:
    """The request, the steps that matter most, and the end."""
    operations = session.operations
    if not operations:
        return [Paragraph("Nothing has been recorded in this session yet.")]
    opening = next((op for op in operations if op.kind == "user"), operations[0])
    closing = next((op for op in reversed(operations) if op.kind not in ("agent", "span")), operations[-1])
    if findings:
        middle = cited_steps(session, explanation, worst_first(findings)[:_STORY_STEPS])
    else:
        work = [op for op in operations if op.kind in ("tool", "decision", "guardrail", "handoff", "error")]
        middle = [op for op in work if op.status != "success"][:2] + work[::-1]
    chosen = list(dict.fromkeys([opening, closing, *middle]))[:_STORY_STEPS]
    return [Entries(step_entries(sorted(chosen, key=lambda operation: operation.step)))]


def cause_title(explanation: Explanation) -> str:
    return "Where to look" if explanation.guessing else "Likely cause"


def likely_cause(session: Session, explanation: Explanation) -> list[Block]:
    """The best suspect with the trail of its values, then the runners-up."""
    suspects = explanation.suspects[:_SUSPECTS]
    entries = [Entry(f"Step {s.step}", one_line(s.reason, 500), step=s.step) for s in suspects]
    if not entries:
        return []
    if explanation.guessing:
        caution = "No rule fired, so these rest on weak signals. Start here only if the outcome was wrong."
        return [Paragraph(caution, tone="quiet"), Entries(entries)]
    best = suspects[0]
    blocks: list[Block] = [Paragraph(entries[0].text, f"Step {best.step}, {one_line(best.agent, 60)}:")]
    blocks += change_at(session, best.step)
    if trails := [
        Entry("Trail", _followed(trail)) for trail in explanation.trails[:_TRAILS] if trail.sightings
    ]:
        blocks.append(Entries(trails))
    return [*blocks, Paragraph("", "Other suspects"), Entries(entries[1:])] if entries[1:] else blocks


def what_to_do(findings: list[Finding]) -> list[Block]:
    """One remedy for each kind of finding, the worst first."""
    remedies: dict[str, Paragraph] = {}
    for finding in worst_first(findings):
        if finding.suggestion and finding.type not in remedies:
            remedies[finding.type] = Paragraph(
                one_line(finding.suggestion, 500), f"{pattern_title(finding.type)}."
            )
    return [Actions(list(remedies.values())[:_ACTIONS])] if remedies else []


def _followed(trail: Trail) -> str:
    value = f"{one_line(trail.label, 40)} {one_line(trail.value, 60)}"
    *earlier, use = trail.sightings
    if not earlier:
        return f"{value} appears nowhere before step {use.step}."
    places = [earlier[0], use]
    return f"{value}: " + " → ".join(f"{one_line(seen.where, 60)} (step {seen.step})" for seen in places)
