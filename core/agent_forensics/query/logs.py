"""`agent_logs`: an operation as one row, under the field names that agent logs commonly use."""

from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from agent_forensics.model.events import to_epoch, to_iso
from agent_forensics.model.operations import Kind, Operation, operation_name

if TYPE_CHECKING:
    from agent_forensics.analysis.assessment import Session

OPERATIONS: dict[Kind, str] = {kind: operation_name(kind) for kind in get_args(Kind)}
KINDS = {name: kind for kind, name in OPERATIONS.items()}

COLUMNS = {
    "timestamp": "when it started, as ISO 8601 in UTC",
    "session_id": "its session",
    "step": "the position of its first event in the session",
    "operation": "llm_call, tool_call, agent_decision, agent_spawn and so on",
    "name": "the tool, model, agent, source or action",
    "tool_name": "the tool, for a tool call",
    "model": "the model, for a model call",
    "agent_id": "the agent that did it",
    "status": "success, error, timeout, running, cancelled, blocked, paused or unknown",
    "level": "DEBUG, INFO, WARNING, ERROR or CRITICAL",
    "duration_ms": "how long it took, if that was measured",
    "error_type": "the exception's class",
    "error_message": "why it failed",
    "input_tokens": "its share of the input tokens, cached ones included",
    "output_tokens": "its share of the output tokens",
    "cached_tokens": "its share of the input tokens read from a cache",
    "cost_usd": "its share of the cost",
    "model_version": "the model's full name, as the provider gave it",
    "provider": "who served the model",
    "finish_reason": "why the model stopped",
    "user_id": "the user on whose behalf it ran",
    "retry_attempt": "1 for the first retry",
    "cached": "1 if the answer came from a cache",
    "trace_id": "its trace",
    "span_id": "its span",
    "parent_span_id": "the span that it ran inside",
    "event_id": "its first event",
    "omitted": "why content is missing: sampled, truncated, pruned or erased",
    "at": "when it started, in epoch seconds",
    "input": "what went in, as JSON",
    "output": "what came out, as JSON",
    "reasoning": "the reasoning that was recorded with it",
    "first_token_ms": "how long a streamed answer took to begin",
}


class LogRow(NamedTuple):
    """The columns but for the payloads. Tokens and cost are shares, so that any sum of them is right."""

    timestamp: str | None
    session_id: str
    step: int
    operation: str
    name: str
    tool_name: str | None
    model: str | None
    agent_id: str
    status: str
    level: str
    duration_ms: float | None
    error_type: str | None
    error_message: str | None
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None
    cost_usd: float | None
    model_version: str | None
    provider: str | None
    finish_reason: str | None
    user_id: str | None
    retry_attempt: int | None
    cached: bool | None
    trace_id: str | None
    span_id: str | None
    parent_span_id: str | None
    event_id: str
    omitted: str | None
    at: float | None
    first_token_ms: float | None

    @property
    def tokens(self) -> int | None:
        if self.input_tokens is None and self.output_tokens is None:
            return None
        return (self.input_tokens or 0) + (self.output_tokens or 0)


def log_row(session: "Session", operation: Operation) -> LogRow:
    """An operation as analysis judged it."""
    start, kind, name = operation.start, operation.kind, operation.name
    end = operation.end or start
    timestamp: str | None = start.timestamp
    at = to_epoch(start.timestamp)
    if at is None or len(start.timestamp) != 32 or not start.timestamp.endswith("+00:00"):
        timestamp = _spelled(at)
    error_type = end.error.get("type") if end.error else None
    return LogRow(
        timestamp, session.id, operation.step, OPERATIONS[kind], name, name if kind == "tool" else None,
        (name if kind == "llm" else None) or end.model or start.model, start.agent_id,
        operation.status, operation.level, operation.duration_ms,
        str(error_type) if error_type else None, operation.failure, *session.usage(operation),
        end.model_version or start.model_version, end.provider or start.provider, end.finish_reason,
        end.user_id or start.user_id, end.retry_attempt or start.retry_attempt,
        start.cached if end.cached is None else end.cached,
        start.trace_id, start.span_id, start.parent_span_id, start.event_id, start.omitted or end.omitted, at,
        end.first_token_ms,
    )  # fmt: skip


def log_record(session: "Session", operation: Operation) -> dict[str, Any]:
    """Every column of an operation, with the payloads as they were recorded."""
    payloads = {"input": operation.input, "output": operation.output, "reasoning": reasoning_of(operation)}
    return log_row(session, operation)._asdict() | payloads


def reasoning_of(operation: Operation) -> str:
    """The reasoning on an operation's start and end, without saying anything twice."""
    first, last = operation.start.reasoning, operation.end.reasoning if operation.end else ""
    return f"{first}\n{last}" if first and last and first != last else first or last


def touched(session: "Session", known_events: int, until: int | None = None) -> list[Operation]:
    """The operations whose rows are added or changed by the steps after `known_events`, up to `until`."""
    until = len(session.events) if until is None else until
    if not known_events and until == len(session.events):
        return list(session.operations)
    found: set[Operation] = set()
    for step in range(known_events + 1, until + 1):
        operation: Operation | None = session.operation_at(step)
        while operation and operation not in found:  # a late child takes its usage out of its parent's share
            found.add(operation)
            operation = operation.parent
    return sorted(found, key=lambda operation: operation.step)


def _spelled(at: float | None) -> str | None:
    try:
        return None if at is None else to_iso(at)
    except (ValueError, OverflowError, OSError):  # a year at the edge of the calendar
        return None
