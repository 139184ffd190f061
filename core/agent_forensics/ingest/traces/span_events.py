"""The events that one span becomes, once its part in the session is settled."""

from typing import Any

from agent_forensics.ingest.conversation import unread_action
from agent_forensics.ingest.traces.model import NO_USAGE, Log, Span
from agent_forensics.ingest.values import mapping, stable_id
from agent_forensics.messages import reply_data, spelled
from agent_forensics.model.events import DEFAULT_AGENT, Event, end_id, from_micros

_PAIRS = {
    "llm": ("llm_call_start", "llm_call_end", "llm_response"),
    "tool": ("tool_call_start", "tool_call_end", "tool_result"),
    "agent": ("agent_start", "agent_end", "agent_result"),
    "span": ("span_start", "span_end", "span_result"),
}


def id_of(span: Span) -> str:
    """The id of a span's start event; `end_id` of it is on whichever event completes the span."""
    return stable_id(span.trace_id, span.id)


def spelled_time(time: int) -> str:
    return from_micros(time) if time else ""


def pair(span: Span, session_id: str) -> list[Event]:
    """A call's start, and its end if it has ended."""
    kind = span.kind if span.kind in _PAIRS else "span"
    start_type, end_type, end_action = _PAIRS[kind]
    action = "llm_call" if kind == "llm" else f"{kind}:{span.agent if kind == 'agent' else span.name}"
    start = _event(span, session_id, id_of(span), span.start, start_type, action)
    end = _event(span, session_id, end_id(start.event_id), span.end or span.start, end_type, end_action)
    start.call_id = end.call_id = span.call_id
    if kind == "llm":
        _model_call(span, start, end)
    elif kind == "tool":
        start.input_data = span.input if isinstance(span.input, dict) else _under("input", span.input)
        end.input_data = _under("attributes", span.attributes or None)
        end.output_data = span.output
        if span.input is None and span.output is None and not span.error:
            end.omitted = "sampled"
    else:
        start.input_data = _under("input", span.input) | span.attributes | _request(span)
        end.output_data = reply_data(span.exchange.reply) if span.output is None else span.output
    end.status, end.error = span.status, span.error
    if 0 < span.start <= span.end:
        end.duration_ms = (span.end - span.start) / 1000
    end.model, end.provider = span.model, span.provider
    end.model_version = span.model_version if span.model_version != span.model else None
    end.first_token_ms = span.first_token_ms
    for name, figure in span.usage.stated().items() if span.usage != NO_USAGE else ():
        setattr(end, name, figure)
    return [start, end] if span.finished else [start]


def single(span: Span, session_id: str, event_type: str, action: str, data: dict[str, Any]) -> Event:
    """The one event of a span that is not a call."""
    event = _event(span, session_id, end_id(id_of(span)), span.end or span.start, event_type, action)
    event.input_data = data
    return event


def unread(span: Span, session_id: str, kind: str) -> Event:
    """The step inside a span that holds what could not be read of it."""
    event = single(
        span, session_id, "unread", unread_action(kind), _under("input", span.input) | span.attributes
    )
    event.event_id = event.span_id = stable_id(event.event_id, "unread")
    event.parent_span_id = span.id
    return event


def of_log(log: Log, session_id: str) -> Event:
    """A log record as a step of its own."""
    key = stable_id(log.trace_id, log.span_id, log.time, log.name, spelled(log.data))
    name = log.name or "log"
    return Event(
        spelled_time(log.time // 1000), log.event_type, log.service or DEFAULT_AGENT,
        unread_action(name) if log.event_type == "unread" else name, log.data, None, "",
        session_id, key, log.trace_id, key, log.span_id, level=log.level, user_id=log.user_id,
    )  # fmt: skip


def user_named(span: Span, session_id: str) -> Event:
    """The step that says whose run it was, when a span is stored already without that."""
    event = single(span, session_id, "log", "user_identified", {"user_id": span.user_id})
    event.event_id = event.span_id = stable_id(span.trace_id, span.user_id)
    event.parent_span_id = span.id
    return event


def guardrail(span: Span, session_id: str, name: str, *, allowed: bool) -> Event:
    data = {"intent": "", "action": name, "allowed": allowed} | _under("checked", span.input)
    event = single(
        span, session_id, "guardrail_pass" if allowed else "guardrail_block", f"guardrail:{name}", data
    )
    event.output_data = span.output
    event.reasoning = "" if allowed else str(mapping(span.error).get("message", f"{name} tripped"))
    return event


def _event(span: Span, session_id: str, event_id: str, time: int, event_type: str, action: str) -> Event:
    return Event(
        spelled_time(time), event_type, span.agent or DEFAULT_AGENT, action, None, None, "",
        session_id, event_id, span.trace_id, span.id, span.parent_id, user_id=span.user_id,
    )  # fmt: skip


def _model_call(span: Span, start: Event, end: Event) -> None:
    exchange = span.exchange
    settings = span.settings | _under("model", span.model)
    start.input_data = _request(span) or _under("input", span.input)
    start.input_data |= _under("tools", span.tools or None) | _under("_model_config", settings or None)
    start.input_data |= _under("_attributes", span.attributes or None)
    start.model = span.model
    end.output_data = reply_data(exchange.reply) | _under("response_id", span.response_id)
    end.output_data |= _under("reported_by", span.reporter or None)
    end.output_data.setdefault("response", "")
    end.reasoning = exchange.reply.thinking if exchange.reply else ""
    end.finish_reason = exchange.finish_reason
    if span.input is None and not any(map(_has_content, exchange.messages)):
        start.omitted = "sampled"  # the instrumentor kept the content back, or sends it apart


def _has_content(message: Any) -> bool:
    return not isinstance(message, dict) or any(map(message.get, ("content", "parts", "output", "text")))


def _request(span: Span) -> dict[str, Any]:
    return _under("system", span.exchange.system or None) | _under("messages", span.exchange.messages or None)


def _under(key: str, value: Any) -> dict[str, Any]:
    return {} if value is None else {key: value}
