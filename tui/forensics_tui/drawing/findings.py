"""Findings and steps, the same wherever they are listed."""

from agent_forensics.analysis.config import Config
from agent_forensics.analysis.patterns import pattern_title
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation
from agent_forensics.view.rows import Row, Rows
from forensics_tui.drawing import signs
from forensics_tui.drawing.lines import Line, Span, cut, joined, width_of, wrap
from forensics_tui.drawing.page import Block, Place

INDENT: Line = (("  ", ""),)


_PLAIN = Rows(Config())  # where the session is not at hand
_GIVEN = {"user": "bold", "gap": "warn", "unread": "warn", "error": "bad", "span": "muted", "agent": "muted",
          "context": "muted", "read": "muted"}  # fmt: skip


def operation_line(operation: Operation, width: int, rows: Rows = _PLAIN) -> Line:
    """Such as `tool issue_refund A1 → timeout`."""
    row = rows.row(operation)
    return signs.kind(row.kind), (" ", ""), *row_spans(row, max(width - len(row.kind) - 1, 12))


def row_spans(row: Row, width: int) -> Line:
    """All of a row but its kind. What the agent only read, or only passed through, is set back."""
    kind, lead, given, outcome, tone = row.fitted(width)
    emphasis = "faint" if kind == "model" else "" if kind in ("read", "context") else "bold"
    return joined(
        [
            (lead, emphasis),
            (given, _GIVEN.get(kind, "")),
            (f"→ {outcome}" if outcome else "", signs.TONES[tone] or "muted"),
        ],
        " ",
    )


def step_block(session_id: str, operation: Operation, first: Line = INDENT, rows: Rows = _PLAIN) -> Block:
    """A step in one line; Enter goes there."""
    step: Span = (f"step {operation.step:<4}", "accent")
    return Block(
        lambda width: [
            cut(
                (*first, step, (" ", ""), *operation_line(operation, width - width_of(first) - 10, rows)),
                width,
            )
        ],
        Place(session_id, operation.step),
    )


def finding_block(
    session_id: str, finding: Finding, state: str = "open", *, gap: bool = True, margin: int = 0
) -> Block:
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
        room = width - margin
        lines = wrap(joined(facts), room, head, INDENT) + wrap(
            [(finding.description[:2000], "")], room, INDENT
        )
        return [((" " * margin, ""), *line) for line in lines]

    return Block(draw, Place(session_id, finding.step), finding.description, finding, gap=gap)
