"""The first page: what happened, the likely cause, and what to do."""

from collections.abc import Sequence
from itertools import zip_longest

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.patterns import pattern_title
from agent_forensics.model.findings import Explanation, Finding, Suspect, Trail
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line
from agent_forensics.outputs.report.document import Actions, Block, Entries, Entry, Paragraph
from agent_forensics.outputs.report.drift import change_at
from agent_forensics.outputs.report.findings import proof_of, worst_first
from agent_forensics.outputs.report.wording import step_entries
from agent_forensics.view.causes import is_guess, is_self_evident

_STORY_STEPS = 7
_SUSPECTS = 3
_TRAILS = 2
_ACTIONS = 6


def cited_steps(session: Session, explanation: Explanation, findings: list[Finding]) -> list[Operation]:
    """The operations that the report's claims rest on, the most important first."""
    likely = [each for each in explanation.suspects[:_SUSPECTS] if explanation.guessing or not is_guess(each)]
    suspects = [session.operation_at(suspect.step) for suspect in likely]
    proofs = [proof_of(session, finding) for finding in worst_first(findings)]
    # All of the worst finding's proof, then one step of each other finding before a second of any.
    rest = [operation for steps in zip_longest(*proofs[1:]) for operation in steps if operation]
    return list(dict.fromkeys([*suspects[:1], *(proofs[0] if proofs else ()), *rest, *suspects[1:]]))


def what_happened(
    session: Session, explanation: Explanation, findings: list[Finding], turning: Sequence[int] = ()
) -> list[Block]:
    """The request, the steps that matter most, and the end. The `turning` steps fill any room left."""
    operations = session.operations
    if not operations:
        return [Paragraph("Nothing has been recorded in this session yet.")]
    opening = next((op for op in operations if op.kind == "user"), operations[0])
    ends = (op for op in reversed(operations) if op.kind not in ("agent", "span", "user"))
    closing = next(ends, operations[-1])
    if findings:
        middle = cited_steps(session, explanation, worst_first(findings)[:_STORY_STEPS])
    else:
        work = [op for op in operations if op.kind in ("tool", "decision", "guardrail", "handoff", "error")]
        middle = [op for op in work if op.status != "success"][:2] + work[::-1] * (not turning)
    turns = list(map(session.operation_at, turning))
    chosen = list(dict.fromkeys([opening, closing, *(middle + turns if findings else turns + middle)]))
    entries = step_entries(session, sorted(chosen[:_STORY_STEPS], key=lambda operation: operation.step))
    if closing.kind == "final" and len(entries) > 1 and entries[-1].text == entries[-2].text:
        entries.pop()  # an answer that repeats the model's reply
    return [Entries(entries)]


def likely_cause(session: Session, explanation: Explanation) -> tuple[str, list[Block]]:
    """A title, and the best suspect with the trail of its values. Nothing, if the summary says it all."""
    if explanation.guessing:
        caution = "No rule fired, so these rest on weak signals. Start here only if the outcome was wrong."
        guesses = _suspected(explanation.suspects[:_SUSPECTS])
        return "Where to look", [Paragraph(caution, tone="quiet"), Entries(guesses)] if guesses else []
    best, *others = (suspect for suspect in explanation.suspects[:_SUSPECTS] if not is_guess(suspect))
    entries = [
        Entry("Trail", _followed(trail)) for trail in explanation.trails[:_TRAILS] if _tells(session, trail)
    ]
    blocks: list[Block] = []
    if not (
        is_self_evident(session, best)
        and best.reason in explanation.summary
        and not entries + _suspected(others)
    ):
        by = f", {one_line(best.agent, 60)}" * (len(session.events_by_agent) > 1)
        blocks = [
            Paragraph(one_line(best.reason, 500), f"Step {best.step}{by}:"),
            *change_at(session, best.step),
        ]
    blocks += [Entries(entries)] if entries else []
    blocks += [Paragraph("", "Other suspects"), Entries(_suspected(others))] if others else []
    return "Likely cause", blocks


def _suspected(suspects: list[Suspect]) -> list[Entry]:
    return [Entry(f"Step {s.step}", one_line(s.reason, 500), step=s.step) for s in suspects]


def _tells(session: Session, trail: Trail) -> bool:
    """A value that only goes from one call of a tool to the next has no story."""
    names = [session.operation_at(seen.step).name for seen in trail.sightings]
    return len(names) == 1 or len(set(names)) > 1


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
