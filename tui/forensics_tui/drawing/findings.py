"""Findings and steps, the same wherever they are listed."""

from agent_forensics.analysis.describe import gist, label
from agent_forensics.analysis.patterns import pattern_title
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation
from forensics_tui.drawing import signs
from forensics_tui.drawing.lines import Line, Span, cut, joined, wrap
from forensics_tui.drawing.page import Block, Place

INDENT: Line = (("  ", ""),)


def operation_line(operation: Operation, width: int) -> Line:
    """Kind, name and gist, such as `tool issue_refund A1 → timeout`."""
    name = label(operation)
    said = gist(operation, max(width, 20)), "bad" if operation.failed else ""
    return signs.kind(operation.kind), (f" {name} " if name else " ", "bold"), said


def step_block(session_id: str, operation: Operation, first: Line = INDENT) -> Block:
    """A step in one line; Enter goes there."""
    step: Span = (f"step {operation.step:<4}", "accent")
    return Block(
        lambda width: [cut((*first, step, (" ", ""), *operation_line(operation, width)), width)],
        Place(session_id, operation.step),
    )


def finding_block(session_id: str, finding: Finding, state: str = "open", *, gap: bool = True) -> Block:
    """Severity and title, then the sentence."""
    sign, style = signs.severity(finding.severity)
    facts = [
        (pattern_title(finding.type), "bold"),
        (f"step {finding.step}", "accent"),
        (finding.agent, "muted"),
    ]
    if state != "open":
        facts.append(signs.STATES[state])
    head: Line = ((f"{sign} ", "muted" if state == "false_alarm" else f"{style} bold"),)

    def draw(width: int) -> list[Line]:
        return wrap(joined(facts), width, head, INDENT) + wrap(
            [(finding.description[:2000], "")], width, INDENT
        )

    return Block(draw, Place(session_id, finding.step), finding.description, finding, gap=gap)
