"""Decodes a span that is one object, as console exporters, Phoenix, Jaeger and Zipkin write it."""

import re
from typing import Any

from agent_forensics.ingest.otlp import from_json
from agent_forensics.ingest.otlp.wire import Attributes, WireLog, WireSpan
from agent_forensics.ingest.values import amount, count, first, listing, mapping, micros, word
from agent_forensics.messages import parsed
from agent_forensics.messages.values import keyword

_STARTS = ("starttimeunixnano", "starttimens", "starttime", "timestamp", "startedat", "start")
_ENDS = ("endtimeunixnano", "endtimens", "endtime", "endedat", "end")
_ATTRIBUTES = ("attributes", "spanattributes", "tags")
_MICROSECONDS = {"durationms": 1000, "latencyms": 1000, "durationns": 0.001, "durationnano": 0.001}
_ISO_DURATION = re.compile(r"PT(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
# Phoenix nests attributes by the dots in their names. These are the values that were objects to begin with.
_WHOLE = re.compile(
    r"(?:^|\.)(?:metadata|value|json_schema|arguments|invocation_parameters|parameters|result|definitions"
    r"|system_instructions)$|^(?:mlflow|langfuse|ai)\.|^gen_ai\.(?:in|out)put\.messages$"
)
_INDEXED = ("llm.", "retrieval.", "embedding.", "reranker.", "gen_ai.prompt", "gen_ai.completion")
_NAMESPACES = (
    "llm",
    "input",
    "output",
    "tool",
    "openinference",
    "gen_ai",
    "session",
    "user",
    "tag",
    "retrieval",
)


def is_span(record: Any) -> bool:
    fields = _fields(record)
    described = fields.keys() & {
        "attributes",
        "spanattributes",
        "context",
        "contextspanid",
        "localendpoint",
        "references",
    }
    return bool(described and all(_ids(fields)) and _name(fields) and first(fields, *_STARTS))


def is_log(record: Any) -> bool:
    return {"body", "attributes"} <= (fields := _fields(record)).keys() and "severitynumber" in fields


def decode_span(record: dict[str, Any]) -> WireSpan:
    fields = _fields(record)
    attributes = _attributes(first(fields, *_ATTRIBUTES))
    for key, value in record.items():  # a table has a column for each
        if key.startswith("attributes."):
            _flatten(attributes, key.removeprefix("attributes."), value)
    kind = str(fields.get("spankind")).upper()
    if kind in ("LLM", "TOOL", "AGENT", "CHAIN", "RETRIEVER", "GUARDRAIL", "EMBEDDING", "RERANKER"):
        attributes.setdefault("openinference.span.kind", kind)
    status = _fields(parsed(fields.get("status"))) or {"code": fields.get("status")}
    code = (
        first(status, "code", "statuscode") or fields.get("statuscode") or attributes.get("otel.status_code")
    )
    message = first(status, "message", "description") or fields.get("statusmessage")
    tagged = "attributes" not in fields and attributes.get("error", False)  # as Jaeger and Zipkin mark one
    start = _moment(first(fields, *_STARTS))
    return WireSpan(
        *_ids(fields), _parent(fields), _name(fields), start * 1000, _end(fields, start) * 1000, attributes,
        [_event(_fields(event)) for event in listing(parsed(first(fields, "events", "spanevents", "logs")))],
        from_json.is_error(code) or tagged not in (False, "false"),
        str(message or attributes.get("otel.status_description") or ""), _scope(fields), _resource(fields),
    )  # fmt: skip


def decode_log(record: dict[str, Any]) -> WireLog:
    fields = _fields(record)
    severity = re.search(r"\d+", str(fields["severitynumber"]))  # older SDKs print the enum
    return WireLog(
        *_ids(fields), _moment(first(fields, "timestamp", "observedtimestamp")) * 1000,
        word(fields.get("eventname")) or "", count(severity and severity[0]) or 0, fields["body"],
        _attributes(fields["attributes"]), _resource(fields),
    )  # fmt: skip


def _fields(record: Any) -> dict[str, Any]:
    """Each exporter has its own case for the same keys."""
    return {keyword(key): value for key, value in mapping(record).items()}


def _name(fields: dict[str, Any]) -> str:
    return word(first(fields, "name", "spanname", "operationname")) or ""


def _ids(fields: dict[str, Any]) -> tuple[str, str]:
    context = _fields(first(fields, "context", "spancontext"))
    trace = context.get("traceid") or first(fields, "contexttraceid", "traceid")
    return _id(trace), _id(context.get("spanid") or first(fields, "contextspanid", "spanid", "id"))


def _parent(fields: dict[str, Any]) -> str:
    parent = first(fields, "parentspanid", "parentid", "parentspancontext", "parent")
    parent = parent or next(iter(listing(fields.get("references"))), None)
    return _id(_fields(parent).get("spanid") if isinstance(parent, dict) else parent)


def _id(value: Any) -> str:
    return from_json.hex_id(f"{value:016x}" if type(value) is int else (word(value) or "").removeprefix("0x"))


def _moment(value: Any) -> int:
    if isinstance(value, list) and len(value) == 2:  # JavaScript's seconds and nanoseconds
        return int(value[0]) * 10**6 + int(value[1]) // 1000
    return micros(value) or 0


def _end(fields: dict[str, Any], start: int) -> int:
    """0 if there is only a duration, in a unit that nothing tells."""
    if (end := _moment(first(fields, *_ENDS))) or not start:
        return end
    for key, unit in _MICROSECONDS.items():
        if (took := amount(fields.get(key))) is not None:
            return start + round(took * unit)
    duration = fields.get("duration")
    if spelled := _ISO_DURATION.fullmatch(str(duration)):
        return start + round(
            sum(float(n or 0) * unit for n, unit in zip(spelled.groups(), (3600e6, 60e6, 1e6), strict=True))
        )
    if (took := amount(duration)) is not None:
        if (
            abs((amount(first(fields, *_STARTS)) or 0) - start) <= 1
        ):  # JavaScript, Jaeger and Zipkin: microseconds
            return start + round(took)
        if "spanattributes" in fields:  # the collector's ClickHouse tables: nanoseconds
            return start + round(took / 1000)
    return 0


def _event(fields: dict[str, Any]) -> tuple[str, Attributes]:
    attributes = mapping(fields.get("body")) | _attributes(first(fields, "attributes", "fields"))
    return str(first(fields, "name", "eventname") or attributes.pop("event", "")), attributes


def _scope(fields: dict[str, Any]) -> str:
    scope = first(fields, "scope", "instrumentationscope", "instrumentationlibrary", "scopename")
    return word(_fields(scope).get("name") if isinstance(scope, dict) else scope) or ""


def _resource(fields: dict[str, Any]) -> Attributes:
    given = first(fields, "resource", "resourceattributes")
    resource = _attributes(mapping(given).get("attributes", given))
    service = fields.get("servicename") or _fields(first(fields, "process", "localendpoint")).get(
        "servicename"
    )
    return {"service.name": service} | resource


def _attributes(given: Any) -> Attributes:
    given, flat = parsed(given), dict[str, Any]()
    if isinstance(given, list):
        pairs = map(_fields, given)
        return {str(pair["key"]): _typed(pair.get("value")) for pair in pairs if "key" in pair}
    for key, value in mapping(given).items():
        if isinstance(value, dict | list) and key.partition(".")[0] in _NAMESPACES:
            _flatten(flat, key, value)
        elif value is not None:
            flat[key] = value
    return flat


def _typed(value: Any) -> Any:
    return value["Value"] if mapping(value).keys() == {"Type", "Value"} else from_json.any_value(value)


def _flatten(flat: Attributes, key: str, value: Any) -> None:
    if isinstance(value, dict) and not _WHOLE.search(key):
        for name, inner in value.items():
            _flatten(flat, f"{key}.{name}", inner)
    elif value and isinstance(value, list) and key.startswith(_INDEXED) and all(map(mapping, value)):
        for number, inner in enumerate(value):
            _flatten(flat, f"{key}.{number}", inner)
    elif value is not None and value == value:  # an empty cell is null or NaN
        flat[key] = value
