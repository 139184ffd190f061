"""A step as a rule sees it. Each field is worked out when a rule first reads it."""

import weakref
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import msgspec

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.figures import numbers_in
from agent_forensics.analysis.facts.prose import PROSE_LIMIT
from agent_forensics.analysis.facts.turns import wording_of
from agent_forensics.analysis.session.conversation import turn_of
from agent_forensics.model.events import Event
from agent_forensics.model.operations import Operation
from agent_forensics.policy.cel.frame import Record, UndecidedError
from agent_forensics.query.text import search_text

_GONE = {"sampled": "left out by sampling", "pruned": "pruned", "erased": "erased"}
_SPOKEN = ("user", "llm", "final")


class Source:
    """What the steps of one session share. It holds the session weakly, so that it is freed once let go."""

    def __init__(self, session: Session) -> None:
        self._session = weakref.ref(session)
        self._actions: dict[Operation, Action] = {}

    @property
    def session(self) -> Session:
        session = self._session()
        assert session
        return session

    def action(self, operation: Operation) -> Action:
        facts = self.session.facts
        self._actions.update((action.operation, action) for action in facts.actions[len(self._actions) :])
        return self._actions.get(operation) or facts.action_of(operation)


class Step(Record):
    __slots__ = ("operation", "source")

    def __init__(self, operation: Operation, source: Source) -> None:
        self.operation, self.source = operation, source

    def __missing__(self, name: str) -> Any:
        value = self[name] = FIELDS[name](self)
        return value

    @property
    def action(self) -> Action | None:
        if self.operation.kind not in ("tool", "decision"):
            return None
        self["input"]  # without it, nothing is known of what a call did
        return self.source.action(self.operation)


def missing_from(operation: Operation, *events: Event | None) -> str:
    """Why some of an operation's events have no content; empty if they all have theirs."""
    for event in events:
        if event and event.omitted in _GONE:
            return f"the content of step {operation.step} was {_GONE[event.omitted]}"
    return ""


def _require(operation: Operation, *events: Event | None) -> None:
    if why := missing_from(operation, *events):
        raise UndecidedError(why)


def as_data(payload: Any) -> Any:
    """What JSON text stands for, also where an MCP server's one block of text holds it."""
    text = payload
    if type(text) is dict and type(text.get("content")) is list and text.keys() <= {"content", "isError"}:
        text = text["content"]
    if type(text) is list and len(text) == 1 and type(text[0]) is dict and text[0].get("type") == "text":
        text = text[0].get("text")
    try:
        return msgspec.json.decode(text) if type(text) is str else payload
    except (ValueError, RecursionError):
        return payload


def _input(step: Step) -> Any:
    operation = step.operation
    if not operation.input:
        _require(operation, operation.start)
    return as_data(operation.input)


def _output(step: Step) -> Any:
    operation = step.operation
    if not operation.end:
        raise UndecidedError(f"step {operation.step} never ended, so it has no output")
    _require(operation, operation.end)
    return as_data(operation.output)


def _text(step: Step) -> str:
    operation = step.operation
    if operation.kind in _SPOKEN:
        _require(operation, operation.end)
        return turn.text if (turn := turn_of(operation)) else ""
    _require(operation, operation.start, operation.end)
    return search_text(step.source.session, operation)


def _paths(step: Step) -> list[str]:
    if not (action := step.action):
        return []
    named = [path for deed in action.doings.deeds if deed.changes for path in deed.paths]
    return list(dict.fromkeys([*named, *(edit.path for edit in action.doings.edits)]))


def _tests(step: Step) -> dict[str, Any] | None:
    if not (action := step.action) or "test" not in action.checks or action.operation.status == "blocked":
        return None
    _require(action.operation, action.operation.end)
    tally = action.tally
    ok = action.succeeded and (not tally or tally.ok)
    return {"ok": ok, "passed": tally and tally.passed, "failed": tally and tally.failed}


def _time(step: Step) -> datetime:
    if (epoch := step.operation.started_at) is None:
        raise UndecidedError(f"step {step.operation.step} has no time on record")
    return datetime.fromtimestamp(epoch, UTC)


FIELDS: dict[str, Callable[[Step], Any]] = {
    "name": lambda step: step.operation.name,
    "input": _input,
    "output": _output,
    "status": lambda step: step.operation.status,
    "agent": lambda step: step.operation.agent,
    "step": lambda step: step.operation.step,
    "text": _text,
    "numbers": lambda step: sorted(numbers_in(step["text"], len(step["text"]))),
    "tags": lambda step: step.source.session.tags,
    "kind": lambda step: step.operation.kind,
    "time": _time,
    "duration_ms": lambda step: step.operation.duration_ms,
    "cost_usd": lambda step: step.source.session.usage(step.operation).cost_usd,
    "effects": lambda step: sorted({deed.effect for deed in a.doings.deeds}) if (a := step.action) else [],
    "command": lambda step: action.doings.script if (action := step.action) else "",
    "paths": _paths,
    "paths_read": lambda step: list(action.doings.shown) if (action := step.action) else [],
    "tests": _tests,
    "agrees": lambda step: step.operation.kind == "user" and wording_of(step["text"][:PROSE_LIMIT]).agrees,
}
