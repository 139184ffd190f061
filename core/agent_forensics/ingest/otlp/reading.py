"""Reads a decoded request with every vocabulary that we know."""

from dataclasses import dataclass, field

from agent_forensics.ingest.otlp import genai, openinference, openllmetry
from agent_forensics.ingest.otlp.wire import Attributes, Export, WireLog, WireSpan
from agent_forensics.ingest.traces.content import fail, unwrap_result
from agent_forensics.ingest.traces.model import OWN_SESSION, Exchange, Log, Span
from agent_forensics.ingest.values import first, word
from agent_forensics.model.events import Level

_VOCABULARIES = (openinference, openllmetry, genai)  # an earlier one has the say
_ACCOUNTED_FOR = (*openinference.PREFIXES, *openllmetry.PREFIXES, *genai.PREFIXES)
_USER_KEYS = ("user.id", "enduser.id")
_LEVELS: tuple[Level, ...] = ("DEBUG", "DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")
_MISSHAPEN = (TypeError, ValueError, AttributeError, LookupError, RecursionError)


@dataclass(slots=True)
class Reading:
    spans: list[Span] = field(default_factory=list)
    logs: list[Log] = field(default_factory=list)
    rejected: int = 0


def read(export: Export) -> Reading:
    """Spans without ids, and anything malformed, are counted as rejected."""
    reading = Reading(rejected=export.malformed)
    for span in export.spans:
        if _id(span.trace_id) and _id(span.span_id):
            reading.spans.append(_span(span))
        else:
            reading.rejected += 1
    reading.logs = list(map(_log, export.logs))
    return reading


def _span(wire: WireSpan) -> Span:
    attributes = wire.attributes
    span = _plain_span(wire)
    try:
        for vocabulary in _VOCABULARIES:
            vocabulary.read(span, attributes)
        others = [
            {"event": name} | fields
            for name, fields in wire.events
            if not genai.read_event(span.exchange, name, None, fields)
            and not (wire.failed and name == "exception")
        ]
    except _MISSHAPEN:  # what cannot be understood is still evidence
        span = _plain_span(wire)
        span.attributes = attributes
    else:
        span.attributes = {
            key: value for key, value in attributes.items() if not key.startswith(_ACCOUNTED_FOR)
        }
        if others:
            span.attributes["events"] = others
    span.attributes = _with_headers_nested(span.attributes)
    if span.session:
        span.attributes[OWN_SESSION] = span.session
    if span.kind == "tool":
        unwrap_result(span)
    cache = (span.cached_tokens or 0) + (span.cache_write_tokens or 0)
    if span.input_tokens is not None and span.input_tokens < cache:  # then the input was counted without it
        span.input_tokens += cache
    if wire.failed:
        raised = next((fields for name, fields in reversed(wire.events) if name == "exception"), {})
        kind = word(raised.get("exception.type") or attributes.get("error.type"))
        message = word(raised.get("exception.message")) or wire.status_message
        fail(span, kind, message, word(raised.get("exception.stacktrace")))
    return span


def _plain_span(wire: WireSpan) -> Span:
    start = _micros(wire.start)
    return Span(
        wire.trace_id, wire.span_id, _id(wire.parent_id), wire.name,
        start, _micros(wire.end), reporter=wire.scope, service=_service(wire.resource),
        session=word(wire.attributes.get("session.id") or wire.resource.get("session.id")),
        user_id=_user(wire.attributes, wire.resource),
    )  # fmt: skip


def _log(wire: WireLog) -> Log:
    attributes, exchange = wire.attributes, Exchange()
    name = wire.name or str(attributes.get("event.name") or "")
    try:
        genai.read_event(exchange, name, wire.body, attributes)
    except _MISSHAPEN:
        exchange = Exchange()
    session = first(attributes, "session.id", "gen_ai.conversation.id") or wire.resource.get("session.id")
    return Log(
        _id(wire.trace_id), _id(wire.span_id),
        wire.time if _micros(wire.time) else 0, name, _service(wire.resource), word(session),
        _user(attributes, wire.resource), exchange,
        {} if exchange else {"message": wire.body} | _with_headers_nested(attributes),
        _LEVELS[(wire.severity - 1) // 4] if 1 <= wire.severity <= 24 else None,
    )  # fmt: skip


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
