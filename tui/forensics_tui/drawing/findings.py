"""Findings and steps, the same wherever they are listed."""

from agent_forensics.analysis.patterns import pattern_title
from agent_forensics.analysis.session.describe import brief, gist, label
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line
from forensics_tui.drawing import signs
from forensics_tui.drawing.lines import Line, Span, cut, joined, width_of, wrap
from forensics_tui.drawing.page import Block, Place

INDENT: Line = (("  ", ""),)


def operation_line(operation: Operation, width: int) -> Line:
    """Kind, name and gist, such as `tool issue_refund A1 → timeout`."""
    name = label(operation)
    head = signs.kind(operation.kind), (f" {name} " if name else " ", "bold")
    return *head, (said(operation, max(width - width_of(head), 12)), "bad" if operation.failed else "")


def said(operation: Operation, width: int) -> str:
    """The operation's gist, in which a tool's failure is the last thing to be cut."""
    if operation.kind == "tool" and operation.failure:
        return outcome_first(operation, one_line(operation.failure, width), width)
    whole = gist(operation, max(width * 2, 100))
    # With some room, the input is cut to let the result in. With little, two stumps would say nothing.
    crowded = len(whole) > width >= 44 and operation.kind == "tool" and operation.output
    return gist(operation, width) if crowded else whole


def outcome_first(operation: Operation, outcome: str, width: int) -> str:
    """An outcome, after as much of the input as there is room for."""
    spare = width - len(outcome) - 3
    given = brief(operation.input, max(spare, 8)) if operation.kind != "llm" else ""
    return f"{given if len(given) <= spare else ''} → {outcome}".lstrip()


def step_block(session_id: str, operation: Operation, first: Line = INDENT) -> Block:
    """A step in one line; Enter goes there."""
    step: Span = (f"step {operation.step:<4}", "accent")
    return Block(
        lambda width: [
            cut((*first, step, (" ", ""), *operation_line(operation, width - width_of(first) - 10)), width)
        ],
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
