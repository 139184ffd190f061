"""What the readers of coding agents' telemetry share."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from agent_forensics.ingest.otlp.wire import WireLog, WireSpan
from agent_forensics.ingest.traces.model import Log, Span, SpanKind
from agent_forensics.ingest.values import amount, stable_id, word
from agent_forensics.messages import spelled


@dataclass(slots=True)
class Reading:
    """What one request holds."""

    spans: list[Span] = field(default_factory=list)
    logs: list[Log] = field(default_factory=list)
    rejected: int = 0
    passed_over: Counter[str] = field(default_factory=Counter)  # bookkeeping, by kind


class Agent(ABC):
    """One is made for each request, and is shown its records in order."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading

    @staticmethod
    @abstractmethod
    def wrote_span(wire: WireSpan) -> bool: ...

    @staticmethod
    @abstractmethod
    def wrote_log(wire: WireLog) -> bool: ...

    @abstractmethod
    def read_span(self, wire: WireSpan, span: Span) -> None:
        """Adds to the reading what is to be kept of a span, which the vocabularies have read."""

    @abstractmethod
    def read_log(self, wire: WireLog, log: Log) -> None:
        """Adds to the reading what a record stands for. `log` is the record as a plain line."""

    def call(self, log: Log, kind: SpanKind, name: Any, duration_ms: Any) -> Span:
        """Adds the call that a record was logged at the end of."""
        end, took = log.time // 1000, amount(duration_ms)
        start = max(0, end - round((took or 0) * 1000))
        session = log.session or (None if log.trace_id else log.usual_session)
        span = Span(
            log.trace_id or stable_id(session), stable_id(log.time, log.name, spelled(log.data)), log.span_id,
            word(name) or kind, start, 0 if took is None else end, kind,
            reporter="logs", service=log.service, session=session, user_id=log.user_id, steps_logged=True,
        )  # fmt: skip
        span.model = word(name) if kind == "llm" else None
        self.reading.spans.append(span)
        return span

    def user_said(self, log: Log, text: Any) -> None:
        """Unless they are told otherwise, these programs keep the words back."""
        words, log.understood = shown(text), True
        step = replace(log, event_type="user_message", name="user_message", data={"content": words})
        self.reading.logs.append(step if words else log)

    def decided(self, log: Log, tool: Any, *, by_person: bool) -> None:
        """Adds the record that a call was let through, as an approval if a person gave it."""
        log.understood, name = True, word(tool) or "tool"
        if by_person:
            log.event_type, log.name = "guardrail_pass", f"guardrail:{name}"
            log.data = {"intent": name, "action": name, "allowed": True, "by": "human"}
        self.reading.logs.append(log)


def shown(text: Any) -> str | None:
    """Text that was not withheld."""
    return None if text in ("<REDACTED>", "[REDACTED]") else word(text)


def is_false(flag: Any) -> bool:
    return str(flag).lower() == "false"
