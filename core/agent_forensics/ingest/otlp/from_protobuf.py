"""Decodes OTLP's protobuf encoding."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal

from agent_forensics.errors import ForensicsError, require
from agent_forensics.ingest.otlp.wire import Attributes, Export, WireLog, WireSpan

Signal = Literal["traces", "logs"]

_ERROR = 2
_MESSAGES = {
    "traces": ("trace.v1.trace_pb2", "TracesData"),
    "logs": ("logs.v1.logs_pb2", "LogsData"),
    "metrics": ("metrics.v1.metrics_pb2", "MetricsData"),
}


def decode(body: bytes, signal: Signal) -> Export:
    """Raises ForensicsError if the bytes are not a request of that signal."""
    message = _parsed(body, signal)
    return Export(spans=list(_spans(message))) if signal == "traces" else Export(logs=list(_logs(message)))


def decode_either(body: bytes) -> Export | None:
    """A saved request, which does not say what signal it holds; None if it is none."""
    require("opentelemetry.proto", "otlp")
    with suppress(ForensicsError):
        traces = decode(body, "traces")
        if any(len(span.trace_id) == 32 and len(span.span_id) == 16 for span in traces.spans):
            return traces
    with suppress(ForensicsError):
        logs = decode(body, "logs")
        if any(log.time or log.body is not None for log in logs.logs):
            return logs
    with suppress(ForensicsError):
        groups = _parsed(body, "metrics").resource_metrics
        if any(metric.WhichOneof("data") for g in groups for s in g.scope_metrics for metric in s.metrics):
            return Export(is_metrics=True)
    return None


def _parsed(body: bytes, signal: str) -> Any:
    module, name = _MESSAGES[signal]
    message = getattr(require(f"opentelemetry.proto.{module}", "otlp"), name)()
    try:
        message.ParseFromString(body)
    except require("google.protobuf.message", "otlp").DecodeError as error:
        raise ForensicsError(f"not OTLP {signal} in protobuf") from error
    return message


def _spans(message: Any) -> Iterable[WireSpan]:
    for group in message.resource_spans:
        resource = _attributes(group.resource.attributes)
        for scoped in group.scope_spans:
            scope = scoped.scope.name
            for span in scoped.spans:
                yield WireSpan(
                    span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex(), span.name,
                    span.start_time_unix_nano, span.end_time_unix_nano, _attributes(span.attributes),
                    [(event.name, _attributes(event.attributes)) for event in span.events],
                    span.status.code == _ERROR, span.status.message, scope, resource,
                )  # fmt: skip


def _logs(message: Any) -> Iterable[WireLog]:
    for group in message.resource_logs:
        resource = _attributes(group.resource.attributes)
        for scoped in group.scope_logs:
            for log in scoped.log_records:
                yield WireLog(
                    log.trace_id.hex(), log.span_id.hex(), log.time_unix_nano or log.observed_time_unix_nano,
                    log.event_name, log.severity_number, _value(log.body),
                    _attributes(log.attributes), resource,
                )  # fmt: skip


def _attributes(pairs: Iterable[Any]) -> Attributes:
    return {pair.key: (value := pair.value).string_value or _value(value) for pair in pairs}


def _value(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_value(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return _attributes(value.kvlist_value.values)
    return getattr(value, kind) if kind else None
