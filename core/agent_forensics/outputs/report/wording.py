"""Steps, values and moments in a report's words."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from agent_forensics.analysis.session.conversation import said_by
from agent_forensics.analysis.session.describe import brief, field_of, gist, label, parties_to, why_failed
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line, plural, visible
from agent_forensics.outputs.report.document import Block, Entry, Paragraph, Tone

_ENDINGS = {
    "running": "had not ended", "blocked": "was blocked", "paused": "was paused",
    "unknown": "ended with a status that we do not know",
}  # fmt: skip
_BOLD = re.compile(r"(?<!\S)\*\*(\w[^*]*)\*\*")
_LINE = 84
_DEEPEST = 6
_NOUNS = {"tool": "called", "agent": "ran the agent", "span": "ran", "other": "recorded"}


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
    if most is None:
        return text
    lines = text.split("\n")
    head = "\n".join(lines[: most // 100])[: most * 2 // 3]
    tail = "\n".join(lines[-(most // 300) :])[-(most // 3) :]
    cut = len(text) - len(head) - len(tail)
    return f"{head}\n[… {plural(cut, 'character')} not shown …]\n{tail}" if cut > 200 else text


def plain_gist(operation: Operation, width: int) -> str:
    """An operation in one line, without the Markdown emphasis that models write."""
    text = gist(operation, width)
    return _unbolded(text) if operation.kind in ("llm", "final", "prompt") else text


def tone_of(operation: Operation) -> Tone:
    if operation.failed:
        return "bad"
    return "warn" if operation.status != "success" or operation.kind in ("gap", "unread") else ""


def step_entries(operations: Iterable[Operation]) -> list[Entry]:
    """What happened at each of these steps, a sentence each."""
    return [Entry(f"Step {op.step}", sentence(op), tone_of(op), op.step) for op in operations]


def sentence(operation: Operation) -> str:
    """An operation as a line of a story."""
    kind, name, agent = operation.kind, label(operation), one_line(operation.agent, 60)
    if kind in _NOUNS:
        given = brief(operation.input, 100)
        return f"{agent} {_NOUNS[kind]} {name}{f' ({given})' if given else ''}{_ending(operation)}"
    said = plain_gist(operation, 240)
    if kind == "llm":
        if operation.status != "success":
            return f"{agent} called the model{_ending(operation)}"
        words, requests = (
            _unbolded(one_line(said_by(operation), 240)),
            field_of(operation.output, "tool_calls"),
        )
        tools = [str(field_of(r, "name") or "a tool") for r in requests] if isinstance(requests, list) else []
        deeds = [f"chose to call {listed(tools, 4)}"] * bool(tools) + [f"said: “{words}”"] * bool(words)
        return f"{agent} {' and '.join(deeds) or 'called the model'}{'' if words else '.'}"
    if kind == "handoff":
        source, target = (one_line(party, 60) for party in parties_to(operation))
        return f"{source} handed the work to {target}{f': {said}' if said else '.'}"
    if kind == "prompt":
        changed = operation.start.event_type == "prompt_drift"
        return f"{agent}’s system prompt {f'changed ({said}).' if changed else f'was: “{said}”'}"
    opening = {
        "user": f"{name or 'The user'} said",
        "final": f"{agent} answered",
        "decision": f"{agent} decided on {name}",
        "guardrail": f"A guardrail checked {name}",
        "approval": f"{agent} paused before {name}",
        "context": f"{agent} was given context from {name}",
        "error": f"{agent} hit the error {name}",
        "gap": "The record has a gap",
        "unread": f"The record has content of the kind {name}",
    }[kind]
    if not said:
        return f"{opening}."
    return f"{opening}: “{said}”" if kind in ("user", "final") else f"{opening}: {said}"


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


def _unbolded(text: str) -> str:
    return _BOLD.sub(r"\1", text)


def _ending(operation: Operation) -> str:
    if operation.failed:
        return f", which failed: {why_failed(operation)}.".replace("….", "…")
    if operation.status != "success":
        return f", which {_ENDINGS.get(operation.status, 'was cancelled')}."
    result = brief(operation.output, 120)
    return f", which returned: {result}" if result else "."
