"""Spans and log records once their vocabulary has been read."""

from dataclasses import dataclass, field
from typing import Any, Literal

from agent_forensics.messages import Message
from agent_forensics.model.events import Level, Status

OWN_SESSION = "session.id"  # the stored attribute which shows that a span named its session itself

SpanKind = Literal["llm", "tool", "agent", "span", "retrieval", "guardrail", "handoff"]


@dataclass(slots=True)
class Exchange:
    """What a model was sent and what it answered, as far as that was captured."""

    messages: list[Any] = field(default_factory=list)
    system: str = ""
    reply: Message | None = None
    finish_reason: str | None = None

    def __bool__(self) -> bool:
        return bool(self.messages or self.system or self.reply)

    def fill_from(self, other: "Exchange") -> None:
        """Takes what is missing from another account of the same call."""
        if not self.messages:
            self.messages, self.system = other.messages, self.system or other.system
        self.reply = self.reply or other.reply
        self.finish_reason = self.finish_reason or other.finish_reason


@dataclass(slots=True, eq=False)
class Span:
    """Times are epoch microseconds, and 0 if unknown."""

    trace_id: str
    id: str
    parent_id: str | None
    name: str
    start: int
    end: int
    kind: SpanKind = "span"
    finished: bool = True
    reporter: str = ""  # the instrumentation that made it
    service: str | None = None
    session: str | None = None  # as named for this very span
    conversation: str | None = None  # names the session of the whole trace
    agent: str | None = None
    user_id: str | None = None
    input: Any = None
    output: Any = None
    attributes: dict[str, Any] = field(default_factory=dict)  # those that no vocabulary accounts for
    status: Status | None = None
    error: dict[str, Any] | None = None
    tripped: str | None = None  # the guardrail that stopped it
    call_id: str | None = None

    exchange: Exchange = field(default_factory=Exchange)
    settings: dict[str, Any] = field(default_factory=dict)
    tools: list[Any] = field(default_factory=list)
    model: str | None = None
    model_version: str | None = None
    provider: str | None = None
    response_id: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost_usd: float | None = None


@dataclass(slots=True)
class Log:
    """A log record: some of a model call's content, or else a line of the program's own log."""

    trace_id: str | None
    span_id: str | None
    time: int  # epoch nanoseconds, which tell records apart
    name: str
    service: str | None
    session: str | None
    user_id: str | None
    exchange: Exchange
    data: dict[str, Any]
    level: Level | None
