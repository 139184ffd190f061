"""Decodes OTLP's JSON encoding, and the variations on it that Tempo and protobuf libraries write."""

import base64
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.otlp.wire import Attributes, Export, WireLog, WireSpan
from agent_forensics.ingest.values import count, first, listing, mapping

T = TypeVar("T")

_SPAN_GROUPS = ("resourceSpans", "resource_spans", "batches")
_LOG_GROUPS = ("resourceLogs", "resource_logs")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "scopeLogs", "scope_logs")
_SEVERITIES = {"TRACE": 1, "DEBUG": 5, "INFO": 9, "WARN": 13, "ERROR": 17, "FATAL": 21}
_MISSHAPEN = (TypeError, ValueError, AttributeError, LookupError, OverflowError, RecursionError)


def recognises(record: Any) -> bool:
    """Whether a JSON value is a request body, or Tempo's answer for a trace."""
    return isinstance(record, dict) and isinstance(first(_body(record), *_SPAN_GROUPS, *_LOG_GROUPS), list)


def decode(record: Any) -> Export:
    """Raises ForensicsError if the envelope is wrong; a wrong span or log record is only counted."""
    export = Export()
    try:
        body = _body(record)
        export.spans = list(_members(first(body, *_SPAN_GROUPS), _span, export))
        export.logs = list(_members(first(body, *_LOG_GROUPS), _log, export))
    except _MISSHAPEN as error:
        raise ForensicsError("not shaped as an OTLP request") from error
    return export


def _body(record: dict[str, Any]) -> dict[str, Any]:
    return mapping(record.get("trace")) or record


def _members(groups: Any, read: Callable[[Any, str, Attributes], T], export: Export) -> Iterator[T]:
    for group in groups or ():
        resource = _attributes(mapping(group.get("resource")).get("attributes"))
        for scoped in first(group, *_SCOPES) or ():
            scope = str(mapping(first(scoped, "scope", "instrumentationLibrary")).get("name") or "")
            for member in first(scoped, "spans", "logRecords", "log_records") or ():
                try:
                    yield read(member, scope, resource)
                except _MISSHAPEN:
                    export.malformed += 1


def _span(span: dict[str, Any], scope: str, resource: Attributes) -> WireSpan:
    status = mapping(span.get("status"))
    return WireSpan(
        hex_id(first(span, "traceId", "trace_id")),
        hex_id(first(span, "spanId", "span_id")),
        hex_id(first(span, "parentSpanId", "parent_span_id")),
        str(span.get("name") or ""),
        int(first(span, "startTimeUnixNano", "start_time_unix_nano") or 0),
        int(first(span, "endTimeUnixNano", "end_time_unix_nano") or 0),
        _attributes(span.get("attributes")),
        [
            (str(event.get("name")), _attributes(event.get("attributes")))
            for event in span.get("events") or ()
        ],
        is_error(status.get("code")),
        str(status.get("message") or ""),
        scope,
        resource,
    )


def _log(log: dict[str, Any], scope: str, resource: Attributes) -> WireLog:
    severity = first(log, "severityNumber", "severity_number")
    named = str(severity).removeprefix("SEVERITY_NUMBER_").rstrip("234")
    return WireLog(
        hex_id(first(log, "traceId", "trace_id")),
        hex_id(first(log, "spanId", "span_id")),
        int(first(log, "timeUnixNano", "time_unix_nano") or 0)
        or int(first(log, "observedTimeUnixNano", "observed_time_unix_nano") or 0),
        str(first(log, "eventName", "event_name") or ""),
        count(severity) or _SEVERITIES.get(named, 0),
        any_value(log.get("body")),
        _attributes(log.get("attributes")),
        resource,
    )


def is_error(code: Any) -> bool:
    """Whether a span's status code, as a number or by any of its names, is that of an error."""
    return str(code).upper() in ("2", "2.0", "STATUS_CODE_ERROR", "STATUSCODE.ERROR", "ERROR")


def hex_id(text: str | None) -> str:
    """The specification asks for hex, but protobuf's own JSON mapping gives base64."""
    if not text:
        return ""
    if len(text) in (12, 24) and text.endswith("="):
        return base64.b64decode(text, altchars=b"-_").hex()
    return text.lower()


def _attributes(pairs: Any) -> Attributes:
    return {str(pair["key"]): any_value(pair.get("value")) for pair in pairs or ()}


def any_value(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    for kind, inner in value.items():
        if kind in ("stringValue", "string_value", "boolValue", "bool_value", "bytesValue", "bytes_value"):
            if inner is not None:
                return inner
        elif kind in ("intValue", "int_value") and inner is not None:
            return int(inner)
        elif kind in ("doubleValue", "double_value") and inner is not None:
            return float(inner)
        elif kind in ("arrayValue", "array_value") and inner is not None:
            return [any_value(item) for item in listing(inner.get("values"))]
        elif kind in ("kvlistValue", "kvlist_value") and inner is not None:
            return _attributes(inner.get("values"))
    return None
