"""The text that a search looks in, for each operation."""

from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from agent_forensics.analysis.session.resent import Resent
from agent_forensics.messages import SYSTEM_KEYS
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import visible
from agent_forensics.query.logs import reasoning_of

if TYPE_CHECKING:
    from agent_forensics.analysis.assessment import Session

# Keys that the recorder or a model's API adds. Every step has them, so finding them would say nothing.
_ENVELOPE = frozenset({"response", "messages", "content", "text", "system_prompt", "_model_config", "model"})
_ROUTING = frozenset({"role", "type"})
_WRAPPED_KINDS = ("llm", "user", "final", "prompt")


class _Novelty:
    """Which of each model call's messages hold something that the session had not recorded before."""

    def __init__(self) -> None:
        self.read = 0
        self.inputs: dict[int, list[Any]] = {}  # by step
        self._values: set[int] = set()
        self._resent = Resent()

    def follow(self, session: "Session") -> None:
        events = session.events
        for at in range(self.read, len(events)):
            event = events[at]
            if event.event_type == "llm_call_start":
                self.inputs[at + 1] = self._new_in(event.input_data, event.agent_id)
            else:
                self._learn(event.input_data)
                self._learn(event.output_data)
        self.read = len(events)

    def _new_in(self, request: Any, agent: str) -> list[Any]:
        new: list[Any] = []
        for key, value in request.items() if type(request) is dict else [("messages", request)]:
            if type(value) is list:
                new += [item for item in self._resent.new_in(value, (agent, key)) if self._learn(item)]
            elif key not in SYSTEM_KEYS or self._learn(value):
                new.append({key: value})
        return new

    def _learn(self, value: Any) -> bool:
        """Remembers a payload's values, and says whether any was new."""
        known, before = self._values, len(self._values)
        if type(value) is dict:
            for key, item in value.items():
                if type(item) is not str:
                    self._learn(item)
                elif key not in _ROUTING:
                    known.add(hash(item))
        elif type(value) is list:
            for item in value:
                self._learn(item)
        elif value is not None:
            known.add(hash(str(value)))
        return len(known) > before


_novelties: "WeakKeyDictionary[Session, _Novelty]" = WeakKeyDictionary()


def search_text(session: "Session", operation: Operation) -> str:
    """Payloads, reasoning, error and names, a value a line. A resent message counts only where it is new."""
    start, end = operation.start, operation.end
    given = start.input_data
    if start.event_type == "llm_call_start":
        novelty = _novelties.get(session) or _novelties.setdefault(session, _Novelty())
        if operation.step > novelty.read:
            novelty.follow(session)
        given = novelty.inputs[operation.step]
    lines: list[str] = []
    wrapped = operation.kind in _WRAPPED_KINDS
    _spell(given, lines, wrapped)
    if start.output_data:
        _spell(start.output_data, lines, wrapped)
    if end and operation.end_step != operation.step:
        if end.input_data:
            _spell(end.input_data, lines, wrapped)
        _spell(end.output_data, lines, wrapped)
    if end and end.error:
        lines += map(str, filter(None, end.error.values()))
    lines += filter(None, (reasoning_of(operation), operation.failure, operation.name, start.agent_id))
    if not operation.index:
        lines.append(session.id)
    return "\n".join(lines)


def _spell(value: Any, lines: list[str], wrapped: bool, label: str = "") -> None:
    kind = type(value)
    if kind is str:  # the bytes of an image are no text, and nearly any short word occurs in them
        lines.append(label + (visible(value) if ";base64," in value else value))
    elif kind is dict or kind is list:
        if label:
            lines.append(label[:-1])
        if kind is list:
            for item in value:
                _spell(item, lines, wrapped)
        else:
            for key, item in value.items():
                if not (wrapped and key in _ROUTING and type(item) is str):
                    _spell(item, lines, wrapped, "" if wrapped and key in _ENVELOPE else f"{key}: ")
    elif kind is bool:
        lines.append(label + str(value).lower())
    elif value is not None or label:
        lines.append(label + ("null" if value is None else str(value)))
