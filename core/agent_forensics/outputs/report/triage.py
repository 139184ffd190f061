"""What the investigator has added: notes, bookmarks and the states of incidents."""

from dataclasses import dataclass

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.patterns import pattern_title
from agent_forensics.casefile import Casefile
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line
from agent_forensics.outputs.report import steps
from agent_forensics.outputs.report.document import Block, Paragraph, Quote
from agent_forensics.store import ledger
from agent_forensics.triage.incidents import state_of
from agent_forensics.triage.notes import Mark, marks, note_in


@dataclass(slots=True)
class Decision:
    """The last thing decided about an incident."""

    fingerprint: str
    title: str
    state: str
    note: str


@dataclass(slots=True)
class Review:
    marks: list[Mark]
    incidents: list[Decision]


def review_of(casefile: Casefile, session: Session) -> Review:
    """The marks on a session's steps, and the decisions about its findings."""
    decided = ledger.triage_entries(casefile.ledger(ledger.WHOLE_FILE))
    kinds = {finding.fingerprint: finding for finding in session.all_findings()}
    incidents = [
        Decision(key, pattern_title(finding.type), decided[key][0], note_in(decided[key][1]))
        for key, finding in kinds.items()
        if key in decided
    ]
    return Review(marks(casefile, session), incidents)


def states_of(casefile: Casefile, session: Session, findings: list[Finding]) -> dict[tuple[str, int], str]:
    """The state of each finding that is no longer simply open, by fingerprint and step."""
    decided = ledger.triage_entries(casefile.ledger(ledger.WHOLE_FILE))
    known = (finding for finding in findings if finding.fingerprint in decided)
    return {(finding.fingerprint, finding.step): state_of(casefile, session, finding) for finding in known}


def notes(review: Review, note: str) -> list[Block]:
    """The investigator's own words: on the whole, on each incident, and on each step."""
    blocks: list[Block] = [Quote("On this session", note.strip(), "info")] if note.strip() else []
    for decision in review.incidents:
        caption = f"{one_line(decision.title)}, marked {one_line(decision.state).replace('_', ' ')}"
        blocks.append(Quote(caption, decision.note, "info") if decision.note else Paragraph(f"{caption}."))
    return blocks + [Quote(f"On step {mark.step}", mark.note, "info") for mark in review.marks if mark.note]


def noted_steps(session: Session, review: Review) -> dict[Operation, Block]:
    """Each step that has a note or a bookmark, in full."""
    operations = (session.operation_at(mark.step) for mark in review.marks)
    return {operation: steps.card(session, operation, steps.WHOLE_CHARS) for operation in operations}
