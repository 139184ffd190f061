"""Spans and log records once their vocabulary has been read."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from agent_forensics.messages import Message, Usage
from agent_forensics.model.events import Level, Status

OWN_SESSION = "session.id"  # the stored attribute which shows that a span named its session itself

NO_USAGE = Usage()

SpanKind = Literal["llm", "tool", "agent", "span", "retrieval", "guardrail", "handoff"]


class Score(NamedTuple):
    name: str
    value: Any
    comment: Any = None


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
    tags: dict[str, Any] = field(default_factory=dict)  # these, like the scores, belong to its session
    scores: list[Score] = field(default_factory=list)

    understood: bool = False  # it is written in a vocabulary that we know
    suspect: bool = False  # it is not, yet looks like a call; it is unread unless it only wraps known ones
    unread: str | None = None  # what it holds that could not be read
    steps_logged: bool = False  # its program reports each step itself, so none is rebuilt from messages
    redundant: bool = False  # it is such a program's second report of a call, and adds nothing
    settles_parent: bool = False  # its status is that of the tool call which it is part of

    exchange: Exchange = field(default_factory=Exchange)
    settings: dict[str, Any] = field(default_factory=dict)
    tools: list[Any] = field(default_factory=list)
    model: str | None = None
    model_version: str | None = None
    provider: str | None = None
    response_id: str | None = None
    usage: Usage = field(default_factory=Usage)
    first_token_ms: float | None = None
    hosted_results: list[Message] = field(default_factory=list)  # of the tools that the provider ran

    @property
    def tokens(self) -> tuple[int | None, int | None]:
        return self.usage.input_tokens, self.usage.output_tokens

    def take_usage(self, usage: Usage) -> None:
        """Takes the figures that are still unknown."""
        if self.usage == NO_USAGE:
            self.usage = usage
        elif usage != NO_USAGE:
            self.usage = Usage(**usage.stated() | self.usage.stated())


@dataclass(slots=True)
class Log:
    """A log record: some of a model call's content, labels for its session, or else a step of its own."""

    trace_id: str | None
    span_id: str | None = None
    time: int = 0  # epoch nanoseconds, which tell records apart
    name: str = ""
    service: str | None = None
    session: str | None = None
    user_id: str | None = None
    exchange: Exchange = field(default_factory=Exchange)
    data: dict[str, Any] = field(default_factory=dict)
    level: Level | None = None
    event_type: Literal["log", "user_message", "guardrail_pass", "unread"] = "log"
    understood: bool = False
    scores: list[Score] = field(default_factory=list)
    replied_at: int = 0  # if it has gathered the later records of its model call

    @property
    def usual_session(self) -> str:
        """Where it goes if it names neither a session nor a trace."""
        return f"{self.service or 'otlp'}-logs"
