"""Failures: each finding with its proof, its evidence and what to try."""

from collections.abc import Iterator

from agent_forensics.model.findings import SEVERITY_RANK, Finding
from agent_forensics.model.operations import Operation
from agent_forensics.triage.incidents import state_of
from agent_forensics.view.rows import Rows
from forensics_tui.drawing.findings import INDENT, finding_block, step_block
from forensics_tui.drawing.page import Block, Page, Place, row, text
from forensics_tui.drawing.values import folded, value_blocks
from forensics_tui.panels import Subject

_SHOWN_PROOF = 6
_SHOWN_BLOCKS = 300


def page(subject: Subject) -> Page:
    session = subject.session
    findings = session.all_findings()
    latest = {finding.fingerprint: finding for finding in findings}
    states = {key: state_of(subject.casefile, session, finding) for key, finding in latest.items()}
    findings.sort(key=lambda f: (f.fingerprint in session.dismissed, -SEVERITY_RANK[f.severity]))
    session_id, at_step, events = session.id, session.operation_at, len(session.events)
    rows = Rows.of(session)

    def blocks() -> Iterator[Block]:
        for finding in findings:
            proof = list({at_step(step): None for step in finding.steps if 0 < step <= events})
            yield from _blocks(session_id, finding, states[finding.fingerprint], proof, rows)

    return Page(
        folded(blocks(), _SHOWN_BLOCKS),
        "No rule fired. If the session went wrong all the same, the Why panel ranks the likeliest steps.",
    )


def _blocks(session_id: str, finding: Finding, state: str, proof: list[Operation], rows: Rows) -> list[Block]:
    blocks = [finding_block(session_id, finding, state)]
    blocks += folded((step_block(session_id, operation, rows=rows) for operation in proof), _SHOWN_PROOF)
    if finding.suggestion:
        first, place = (*INDENT, ("Try: ", "good bold")), Place(session_id, finding.step)
        blocks.append(text((finding.suggestion, ""), first=first, place=place, value=finding.suggestion))
    if evidence := finding.evidence:
        label = f"  … evidence: {', '.join(map(str, evidence))} (Enter)"
        blocks.append(row((label, "faint"), value=evidence, more=lambda: value_blocks(evidence, 1)))
    for block in blocks:
        block.item = finding
    return blocks
