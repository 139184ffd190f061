"""The operation: a call's start and end taken together, or a single event that stands alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from agent_forensics.model.events import Event, Level, Omission, Status, to_epoch

Kind = Literal[
    "llm", "tool", "agent", "span",  # these have a start and an end
    "user", "decision", "guardrail", "approval", "context", "prompt", "handoff", "error", "final",
    "gap", "unread", "other",
]  # fmt: skip

FAILED: frozenset[Status] = frozenset({"error", "timeout"})

_LOG_NAMES = {"llm": "llm_call", "tool": "tool_call", "decision": "agent_decision", "agent": "agent_spawn"}


def operation_name(kind: Kind) -> str:
    """What agent logs call an operation of this kind."""
    return _LOG_NAMES.get(kind, kind)


class Origin(NamedTuple):
    """What the released operations of one agent share."""

    events: Sequence[Event]
    agent: str


@dataclass(slots=True, eq=False)
class Operation:
    """One row of the timeline. For a single event, `step` and `end_step` are the same.

    In a long session, `start` and `end` are read from the file when asked for, as is all that comes of them
    but `agent`. So a walk over every operation should keep to the other fields.
    """

    index: int  # position among the session's operations
    kind: Kind
    name: str  # the tool, model, agent, source or action, without its prefix
    step: int  # 1-based position of `start` among the session's events
    start: Event
    end: Event | None = None  # None until the call ends
    end_step: int | None = None
    status: Status = "running"
    failure: str | None = None  # what went wrong, in a few words
    cost_usd: float | None = None  # the caller's figure, else the list price
    parent: "Operation | None" = field(default=None, repr=False)
    _origin: Origin = field(init=False, repr=False)

    def release(self, origin: Origin) -> None:
        """Lets go of the events of an operation that has ended. Another thread may be reading it."""
        # A change of class, so that the operations of short sessions pay nothing for this.
        self._origin, self.__class__ = origin, _Released
        _drop_start(self)
        _drop_end(self)

    @property
    def agent(self) -> str:
        return self.start.agent_id

    @property
    def failed(self) -> bool:
        return self.status in FAILED

    @property
    def input(self) -> Any:
        """What went in. A failed call's end repeats an input that sampling left out of its start."""
        if self.start.omitted and self.end and self.end.input_data:
            return self.end.input_data
        return self.start.input_data

    @property
    def output(self) -> Any:
        return self.end.output_data if self.end else {}

    @property
    def started_at(self) -> float | None:
        return to_epoch(self.start.timestamp)

    @property
    def duration_ms(self) -> float | None:
        """Only what the source measured: a call recorded after the fact has no duration."""
        return self.end.duration_ms if self.end else None

    @property
    def omitted(self) -> Omission | None:
        return self.start.omitted or (self.end.omitted if self.end else None)

    @property
    def level(self) -> Level:
        """The level that the caller gave, else the one that the outcome calls for."""
        given: Level | None = self.detail("level")
        if given:
            return given
        if self.failed:
            return "ERROR"
        troubled = self.status in ("blocked", "cancelled", "unknown") or self.kind in ("gap", "unread")
        return "WARNING" if troubled or self.detail("retry_attempt") else "INFO"

    def detail(self, name: str) -> Any:
        """An `Event` field such as `input_tokens`, from the end if it is there, else from the start."""
        value = getattr(self.end, name) if self.end else None
        return getattr(self.start, name) if value is None else value


_drop_start, _drop_end = (vars(Operation)[name].__delete__ for name in ("start", "end"))


class _Released(Operation):
    __slots__ = ()

    @property
    def start(self) -> Event:  # type: ignore[override]
        return self._origin.events[self.step - 1]

    @property
    def end(self) -> Event:  # type: ignore[override]
        return self._origin.events[(self.end_step or self.step) - 1]

    @property
    def agent(self) -> str:
        return self._origin.agent
