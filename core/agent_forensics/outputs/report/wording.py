"""Steps, values and moments in a report's words."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from agent_forensics.analysis.assessment import Session
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line, plural, visible
from agent_forensics.outputs.report.document import Block, Entry, Paragraph, Tone
from agent_forensics.view.rows import Rows

_LINE = 84
_DEEPEST = 6


def moment(epoch: float | None) -> str:
    """A time in UTC; empty if unknown."""
    try:
        return "" if epoch is None else f"{datetime.fromtimestamp(epoch, UTC):%Y-%m-%d %H:%M:%S} UTC"
    except (OverflowError, OSError, ValueError):
        return ""


def count(number: int | None) -> str:
    return "" if number is None else f"{number:,}"


def listed(names: Sequence[str], most: int = 6, joint: str = ", ") -> str:
    """The first few names, and how many more there are."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return joint.join(one_line(name, 60) for name in names[:most]) + rest


def left_out(number: int, noun: str) -> list[Block]:
    """Says what a short report does not show."""
    if number <= 0:
        return []
    return [
        Paragraph(
            f"Not shown: {plural(number, noun)}. For all of it, run forensics report with --full.",
            tone="quiet",
        )
    ]


def as_text(value: Any, most: int | None = None) -> str:
    """A payload for reading: text as it is and anything else as JSON, with the middle cut if it is long."""
    if not isinstance(value, str):
        value = _laid_out(value, "")
    text = visible(value)
    if most is None or len(text) <= most:
        return text
    lines = text.split("\n")
    head = "\n".join(lines[: most // 100])[: most * 2 // 3]
    tail = "\n".join(lines[-(most // 300) :])[-(most // 3) :]
    cut = len(text) - len(head) - len(tail)
    return f"{head}\n[… {plural(cut, 'character')} not shown …]\n{tail}" if cut > 200 else text


def tone_of(operation: Operation) -> Tone:
    if operation.failed:
        return "bad"
    return "warn" if operation.status != "success" or operation.kind in ("gap", "unread") else ""


def step_entries(session: Session, operations: Iterable[Operation]) -> list[Entry]:
    """What happened at each of these steps, as the timeline words it."""
    rows, entries, agents = Rows.of(session), [], len(session.events_by_agent) > 1
    for operation in operations:
        row = rows.row(operation)
        by = f" ({one_line(operation.agent, 40)})" * (agents and operation.kind != "user")
        tone = row.tone if row.tone in ("bad", "warn") else tone_of(operation)
        lead = row.kind.capitalize() + by
        entries.append(
            Entry(
                f"Step {operation.step}",
                row.text(240 if operation.kind != "tool" else 160),
                tone,
                operation.step,
                lead,
            )
        )
    return entries


def _laid_out(value: Any, indent: str) -> str:
    """JSON in which whatever fits on a line stays on one."""
    flat = msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
    if len(flat) + len(indent) <= _LINE or not isinstance(value, dict | list) or len(indent) > _DEEPEST * 2:
        return flat
    inner = f"{indent}  "
    if isinstance(value, dict):
        items = [f"{_laid_out(key, '')}: {_laid_out(item, inner)}" for key, item in value.items()]
    else:
        items = [_laid_out(item, inner) for item in value]
    return f"{flat[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{flat[-1]}"
