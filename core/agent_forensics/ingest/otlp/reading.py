"""Reads a decoded request with every vocabulary that we know."""

from agent_forensics.ingest.otlp.agents import AGENTS
from agent_forensics.ingest.otlp.agents.base import Reading
from agent_forensics.ingest.otlp.lookalikes import holds_messages, looks_like_agent_work
from agent_forensics.ingest.otlp.vocabularies import candidates_for, genai, mlflow
from agent_forensics.ingest.otlp.wire import Attributes, Export, WireLog, WireSpan
from agent_forensics.ingest.traces.content import fail, unwrap_result
from agent_forensics.ingest.traces.model import OWN_SESSION, Exchange, Log, Span
from agent_forensics.ingest.values import first, listing, mapping, micros, word
from agent_forensics.messages import parsed
from agent_forensics.model.events import Level

_USER_KEYS = ("user.id", "enduser.id")
_LEVELS: tuple[Level, ...] = ("DEBUG", "DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")
_MISSHAPEN = (TypeError, ValueError, AttributeError, LookupError, RecursionError)


def read(export: Export) -> Reading:
    """Spans without ids, and anything malformed, are counted as rejected."""
    reading = Reading(rejected=export.malformed)
    if export.is_metrics:
        reading.passed_over["metrics"] += 1
    agents = [agent(reading) for agent in AGENTS]
    for wire in export.spans:
        if not (_id(wire.trace_id) and _id(wire.span_id)):
            reading.rejected += 1
        elif agent := next((agent for agent in agents if agent.wrote_span(wire)), None):
            agent.read_span(wire, _span(wire))
        else:
            reading.spans.append(_span(wire))
    for record in export.logs:
        log = _plain_log(record)
        try:
            if agent := next((agent for agent in agents if agent.wrote_log(record)), None):
                agent.read_log(record, log)
            else:
                _read_log(record, log, reading)
        except _MISSHAPEN:  # what cannot be understood is still evidence
            reading.logs.append(log := _plain_log(record))
            log.event_type = "unread"
    for log in reading.logs:
        fields = log.data | mapping(parsed(log.data.get("message")))
        plain = log.event_type == "log" and not (log.understood or log.exchange or log.scores)
        if plain and looks_like_agent_work(log.name, fields):
            log.event_type = "unread"
    return reading


def _span(wire: WireSpan) -> Span:
    wire.attributes = mlflow.decoded(wire.attributes)
    span = _plain_span(wire)
    try:
        _read_attributes(span, wire)
    except _MISSHAPEN:
        span = _plain_span(wire)
        span.attributes, span.unread = wire.attributes, wire.name
    span.attributes = _with_headers_nested(span.attributes)
    if span.session:
        span.attributes[OWN_SESSION] = span.session
    if wire.failed:
        raised = next((fields for name, fields in reversed(wire.events) if name == "exception"), {})
        kind = word(raised.get("exception.type") or wire.attributes.get("error.type"))
        message = word(raised.get("exception.message")) or wire.status_message
        fail(span, kind, message, word(raised.get("exception.stacktrace")))
    return span


def _read_attributes(span: Span, wire: WireSpan) -> None:
    attributes, events = wire.attributes, wire.events
    accounted_for: tuple[str, ...] = ()
    for vocabulary in candidates_for(attributes):
        if vocabulary.read(span, attributes):
            span.understood = True
            accounted_for += vocabulary.PREFIXES
    if span.understood:
        accounted_for += ("traceloop.",)  # which OpenLLMetry puts on every span
    if span.kind == "llm" and "events" in attributes:  # older Logfire's way to send them
        listed = map(mapping, listing(parsed(attributes["events"])))
        events = events + [(str(fields.get("event.name")), fields) for fields in listed]
        accounted_for += ("events",)
    span.attributes |= {key: value for key, value in attributes.items() if not key.startswith(accounted_for)}
    for name, fields in events:
        if name == genai.EVALUATION:
            span.scores.append(genai.score_in(fields))
        elif not (
            genai.read_event(span.exchange, name, None, fields) or (wire.failed and name == "exception")
        ):
            span.attributes.setdefault("events", []).append({"event": name} | fields)
    if span.kind == "tool":
        unwrap_result(span)
    elif span.kind == "llm" and not span.exchange.messages and holds_messages(span.attributes):
        span.unread = f"messages of {wire.name}"
    elif not span.understood:
        in_events = any(holds_messages(fields) for _, fields in events)
        span.suspect = in_events or bool(span.exchange) or looks_like_agent_work(wire.name, attributes)


def _plain_span(wire: WireSpan) -> Span:
    return Span(
        wire.trace_id, wire.span_id, _id(wire.parent_id), wire.name,
        _micros(wire.start), _micros(wire.end), reporter=wire.scope, service=_service(wire.resource),
        session=word(wire.attributes.get("session.id") or wire.resource.get("session.id")),
        user_id=_user(wire.attributes, wire.resource),
    )  # fmt: skip


def _plain_log(wire: WireLog) -> Log:
    attributes = wire.attributes
    session = first(attributes, "session.id", "gen_ai.conversation.id") or wire.resource.get("session.id")
    name = str(first(attributes, "event.name", "otel.event.name") or "")
    time = wire.time if _micros(wire.time) else (micros(attributes.get("event.timestamp")) or 0) * 1000
    return Log(
        _id(wire.trace_id), _id(wire.span_id), time, wire.name or name,
        _service(wire.resource), word(session), _user(attributes, wire.resource), Exchange(),
        {"message": wire.body} | _with_headers_nested(attributes),
        _LEVELS[(wire.severity - 1) // 4] if 1 <= wire.severity <= 24 else None,
    )  # fmt: skip


def _read_log(wire: WireLog, log: Log, reading: Reading) -> None:
    if log.name == genai.EVALUATION:
        log.scores.append(genai.score_in(wire.attributes))
    elif genai.read_event(log.exchange, log.name, wire.body, wire.attributes) and not log.exchange:
        reading.passed_over["messages without their content"] += 1
        return
    reading.logs.append(log)


def _with_headers_nested(attributes: Attributes) -> Attributes:
    """Puts `http.request.header.NAME` under its bare name, by which redaction knows a secret header."""
    nested: Attributes = {}
    for key, value in attributes.items():
        message, found, name = key.partition(".header.")
        if found and f"{message}.headers" not in attributes:
            nested.setdefault(f"{message}.headers", {})[name] = value
        else:
            nested[key] = value
    return nested


def _user(attributes: Attributes, resource: Attributes) -> str | None:
    return word(first(attributes, *_USER_KEYS) or first(resource, *_USER_KEYS))


def _id(text: str) -> str | None:
    return text if text.strip("0") else None


def _service(resource: Attributes) -> str | None:
    name = word(resource.get("service.name"))
    return None if not name or name.startswith("unknown_service") else name


def _micros(nanoseconds: int) -> int:
    return nanoseconds // 1000 if 0 < nanoseconds < 2**64 else 0
