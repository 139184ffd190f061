"""The case file: a session's steps as JSON that a person can read, and edit."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

import msgspec

from agent_forensics.analysis.session.pairing import name_at_start
from agent_forensics.errors import ForensicsError
from agent_forensics.model.events import Event, Status, end_id, stable_id
from agent_forensics.model.operations import Kind, Operation
from agent_forensics.model.text import to_json
from agent_forensics.recording.spans import SHAPES, SpanKind

FORMAT = 1
STAND_IN_ADDRESS = r"user-([0-9a-f]{6,16})@example\.com"

_MASKED_ADDRESS = re.compile(r"\[EMAIL:([0-9a-f]{6,16})\]")
_DETAILS = (
    "provider", "output_type", "finish_reason", "input_tokens", "output_tokens", "cached_tokens",
    "cache_write_tokens", "effect", "omitted",
)  # fmt: skip
_WIDTH = 110
_REMEMBERED = 8  # conversations that may be going on side by side


class Step(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """One operation. Its number is the one that the timeline shows."""

    step: int
    kind: Kind
    name: str = ""
    type: str = ""  # the event's, for a step that is not a call
    agent: str = ""
    inside: int | None = None
    continues: int | None = None  # the input is that step's, with these items added to its lists
    input: Any = {}
    output: Any = {}
    error: dict[str, Any] | None = None
    status: Status = "success"
    reasoning: str = ""
    details: dict[str, Any] = {}


class CaseFile(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    format: int
    session: str
    recorded: str
    project: str  # the folder that the agent runs in, from this file's
    agent: str = ""
    findings: list[str] = []
    crashed: bool = False  # an exception ended the run
    scores: dict[str, Any] = {}
    tags: dict[str, Any] = {}
    steps: list[Step] = []
    asked_since: list[Step] = []  # model calls that the fixed agent made, with a live model's replies


def read(path: Path) -> CaseFile:
    try:
        text = path.read_text(encoding="utf-8-sig")
        data = msgspec.json.decode(text)
        if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise ForensicsError(f"{path} was made by a newer forensics-tui: upgrade it")
        return msgspec.convert(data, CaseFile)
    except OSError as error:
        raise ForensicsError(f"cannot read the case {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise ForensicsError(f"{path} is not a case that `forensics case` wrote: {error}") from error


def spell(case: CaseFile) -> str:
    """The file's text. What fits on a line is not spread over many."""
    return _spelled(msgspec.to_builtins(case), "", 0) + "\n"


def with_addresses(value: Any) -> Any:
    """Gives a masked address the form of an address, for an agent that parses or validates it."""
    text = _MASKED_ADDRESS.sub(r"user-\1@example.com", msgspec.json.encode(value).decode())
    return msgspec.json.decode(text)


def steps_of(operations: Iterable[Operation], agent: str) -> list[Step]:
    steps, requests = [], list[tuple[int, Any]]()
    for operation in operations:
        start, end = operation.start, operation.end or operation.start
        is_call, action = operation.kind in SHAPES, "" if start.action == start.event_type else start.action
        step = Step(
            operation.step, operation.kind, name_at_start(operation.kind, start) if is_call else action,
            "" if is_call else start.event_type, "" if operation.agent == agent else operation.agent,
            operation.parent.step if operation.parent else None, None, operation.input, operation.output,
            {key: value for key, value in end.error.items() if key != "traceback"} if end.error else None,
            operation.status if operation.end else "running", start.reasoning,
            {name: value for name in _DETAILS if (value := operation.detail(name)) is not None},
        )  # fmt: skip
        if operation.kind == "llm" and operation.input:
            for earlier, request in reversed(requests[-_REMEMBERED:]):
                if (added := _added(request, operation.input)) is not None:
                    step.continues, step.input = earlier, added
                    break
            requests.append((operation.step, operation.input))
        elif operation.kind == "prompt":
            step.output = {}  # it names the redaction key
        steps.append(step)
    return steps


def operations_of(steps: list[Step], agent: str) -> list[Operation]:
    """The inverse of `steps_of`."""
    made: dict[int, Operation] = {}
    for step in msgspec.convert(with_addresses(steps), list[Step]):
        if step.continues is not None:
            if step.continues not in made:
                raise ForensicsError(
                    f"step {step.step} continues step {step.continues}, which is not before it"
                )
            step.input = _extended(made[step.continues].input, step.input)
        made[step.step] = operation_of(step, agent, made.get(step.inside or 0))
    return list(made.values())


def operation_of(step: Step, agent: str = "", parent: Operation | None = None) -> Operation:
    id = stable_id("case", step.step)
    start = end = Event(
        "", step.type, step.agent or agent, step.name or step.type, step.input, {}, step.reasoning, "", id,
        span_id=id, parent_span_id=parent.start.span_id if parent else None,
    )  # fmt: skip
    if shape := SHAPES.get(cast(SpanKind, step.kind)):
        start.event_type, start.action = shape[0], f"{step.kind}:{step.name}"
        end = Event("", shape[1], start.agent_id, shape[2], {}, {}, "", "", end_id(id), span_id=id)
        if step.kind == "llm":
            start.action, start.model = "llm_call", step.name
    end.output_data, end.error, end.status = step.output, step.error, step.status
    for name in _DETAILS:
        setattr(start if name in ("provider", "effect") else end, name, step.details.get(name))
    has_ended = step.status != "running"
    return Operation(
        0, step.kind, step.name, step.step, start, end if has_ended else None,
        step.step + (end is not start) if has_ended else None, step.status, parent=parent,
    )  # fmt: skip


def _added(before: Any, now: Any) -> dict[str, Any] | None:
    """The items by which a request's lists have grown, if nothing else has changed."""
    if not (isinstance(before, dict) and isinstance(now, dict) and before.keys() == now.keys()):
        return None
    added = {}
    for key, value in now.items():
        if value != (old := before[key]):
            if not (isinstance(old, list) and isinstance(value, list) and value[: len(old)] == old):
                return None
            added[key] = value[len(old) :]
    return added


def _extended(before: Any, added: Any) -> Any:
    try:
        return before | {key: before[key] + items for key, items in added.items()}
    except (TypeError, KeyError, AttributeError):
        raise ForensicsError("a step that continues another may only add to that one's lists") from None


def _spelled(value: Any, indent: str, taken: int) -> str:
    if not (isinstance(value, dict | list) and value):
        return to_json(value)
    line = msgspec.json.format(to_json(value), indent=0)
    if len(indent) + taken + len(line) <= _WIDTH or len(indent) > 60:
        return line
    inner = indent + "  "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + _spelled(item, inner, 0) for item in value) + f"\n{indent}]"
    lines = (f"{inner}{to_json(key)}: {_spelled(item, inner, len(key) + 4)}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
