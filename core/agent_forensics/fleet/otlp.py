"""OTLP over HTTP: a span for each finished operation, and a log record for each operation and finding."""

import gzip
import os
import re
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

import msgspec

from agent_forensics.errors import ForensicsError, require
from agent_forensics.fleet import genai
from agent_forensics.fleet.address import Address, discreet, otlp_headers
from agent_forensics.fleet.http import MAX_REQUEST_BYTES, Server
from agent_forensics.fleet.target import Batch, Change
from agent_forensics.model.events import Event, to_epoch
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation
from agent_forensics.model.records import digest_of
from agent_forensics.query.logs import log_record, log_row
from agent_forensics.retention.policy import Policy

MAX_ATTRIBUTE_CHARS = 200_000
MAX_LOG_FIELD_CHARS = 16_000  # three of them stay under Loki's default of 256 kB a line
_SEVERITIES = {"DEBUG": 5, "INFO": 9, "WARNING": 13, "ERROR": 17, "CRITICAL": 21}
_FINDING_LEVELS = {"HIGH": "ERROR", "MEDIUM": "WARNING", "LOW": "INFO"}
_REMEMBERED_FINDINGS = 100_000
_HEX = re.compile("[0-9a-f]*[1-9a-f][0-9a-f]*")  # an id of all zeros is not valid


class _Request:
    """One signal's export request, which is sent whenever it has grown large."""

    def __init__(self, server: Server, signal: str, host: str) -> None:
        name, self._items, self._rejected = {
            "traces": ("trace", "spans", "rejected_spans"),
            "logs": ("logs", "logs", "rejected_log_records"),
        }[signal]
        module = require(f"opentelemetry.proto.collector.{name}.v1.{name}_service_pb2", "otlp")
        self._request = getattr(module, f"Export{name.title()}ServiceRequest")()
        self._answer = getattr(module, f"Export{name.title()}ServiceResponse")
        self._server, self._path, self._size = server, f"v1/{signal}", 0
        self.dropped: list[str] = []
        resource = getattr(self._request, f"resource_{self._items}").add()
        service = os.environ.get("OTEL_SERVICE_NAME") or "agent-forensics"
        _set(resource.resource, {"service.name": service, "host.name": host})
        scope = getattr(resource, f"scope_{self._items}").add()
        scope.scope.name = "forensics-tui"
        self.items = scope.spans if signal == "traces" else scope.log_records

    def added(self) -> None:
        self._size += self.items[-1].ByteSize()
        if self._size >= MAX_REQUEST_BYTES:
            self.send()

    def send(self) -> None:
        body = gzip.compress(self._request.SerializeToString(), 1)
        kind = "application/x-protobuf"
        response = self._server.request("POST", self._path, body, content_type=kind, content_encoding="gzip")
        if not response.is_success:
            raise self._server.refusal(response)
        if response.headers.get("content-type", "").startswith(kind):
            partial = self._answer.FromString(response.content).partial_success
            if count := getattr(partial, self._rejected):  # the protocol forbids sending these again
                self.dropped.append(
                    f"The receiver dropped {count} {self._items}: {discreet(partial.error_message)}"
                )
        del self.items[:]
        self._size = 0


class OtlpTarget:
    """The protocol cannot replace or delete, so a batch that is sent again repeats, under the same ids."""

    batch_events = 2000
    erases = False

    def __init__(self, address: Address) -> None:
        self._signals = (address.option("signals") or "traces,logs").split(",")
        if not set(self._signals) <= {"traces", "logs"}:
            raise ForensicsError("signals is traces, logs or traces,logs")
        url = address.http(None if address.secure else 4318) + address.path
        self._server = Server(url, "OTEL_EXPORTER_OTLP_HEADERS", headers=otlp_headers())
        self._told: OrderedDict[bytes, None] = OrderedDict()

    def connect(self) -> None:
        # An empty request, whose status says whether the path and the credentials are right.
        for signal in self._signals:
            _Request(self._server, signal, "")  # a missing extra is reported first
            response = self._server.request("POST", f"v1/{signal}", content_type="application/x-protobuf")
            if response.status_code in (404, 405) or response.is_redirect:
                raise self._server.refusal(response)

    def close(self) -> None:
        self._server.close()

    def send(self, batch: Batch) -> list[str]:
        requests = {signal: _Request(self._server, signal, batch.host) for signal in self._signals}
        traces, logs = requests.get("traces"), requests.get("logs")
        told = []
        for change in batch.changes:
            for operation in change.operations:
                if (operation.end_step or operation.step) not in change.steps:
                    continue
                if traces and operation.end:
                    _span(traces.items.add(), change, operation, batch.source)
                    traces.added()
                if logs:
                    _operation_log(logs.items.add(), change, operation, batch.source)
                    logs.added()
            if logs:
                for key, finding in self._new_findings(change, batch.source):
                    _finding_log(logs.items.add(), change, finding, batch.source, key)
                    logs.added()
                    told.append(key)
        for request in requests.values():
            if request.items:
                request.send()
        self._told.update(dict.fromkeys(told))
        while len(self._told) > _REMEMBERED_FINDINGS:
            self._told.popitem(last=False)
        return [sentence for request in requests.values() for sentence in request.dropped]

    def _new_findings(self, change: Change, source: str) -> Iterator[tuple[bytes, Finding]]:
        for finding in change.session.findings():
            key = digest_of(f"{source} {finding.fingerprint} {finding.step} {change.session.id}".encode())
            if key not in self._told:
                yield key, finding


def open_target(address: Address, _: Policy) -> OtlpTarget:
    return OtlpTarget(address)


def _span(span: Any, change: Change, operation: Operation, source: str) -> None:
    start, row = operation.start, log_row(change.session, operation)
    _place(span, start, source)
    if start.parent_span_id:
        span.parent_span_id = _id(start.parent_span_id, 8, source + start.session_id)
    span.name = genai.span_name(operation)
    span.kind = span.SPAN_KIND_CLIENT if operation.kind == "llm" else span.SPAN_KIND_INTERNAL
    began = span.start_time_unix_nano = _nanoseconds(start)
    measured = None if row.duration_ms is None else began + int(row.duration_ms * 1e6)
    span.end_time_unix_nano = min(max(began, measured or _nanoseconds(operation.end or start)), 2**63)
    if operation.failed:
        span.status.code, span.status.message = span.status.STATUS_CODE_ERROR, row.error_message or ""
    attributes = genai.attributes(operation, row)
    for name, value in genai.content(operation).items():
        if isinstance(value, str) and len(value) > MAX_ATTRIBUTE_CHARS:
            value, attributes["forensics.omitted"] = value[:MAX_ATTRIBUTE_CHARS], "truncated"
        attributes[name] = value
    _set(span, attributes)


def _operation_log(record: Any, change: Change, operation: Operation, source: str) -> None:
    """The body is the `agent_logs` row as JSON, which both Loki and Datadog parse into fields."""
    fields = log_record(change.session, operation)
    for name in ("input", "output", "reasoning"):
        if len(text := msgspec.json.encode(fields[name]).decode()) > MAX_LOG_FIELD_CHARS:
            fields[name], fields["omitted"] = text[:MAX_LOG_FIELD_CHARS], "truncated"
    uid = digest_of(f"{source} {operation.step} {operation.end_step} {change.session.id}".encode())
    _log(record, operation.start, source, "forensics.operation", operation.level, uid, fields)


def _finding_log(record: Any, change: Change, finding: Finding, source: str, uid: bytes) -> None:
    session = change.session
    event = session.operation_of(finding).start
    names = ("type", "severity", "subject", "description", "suggestion", "fingerprint", "step", "agent")
    fields = {"operation": "finding", "session_id": session.id} | {
        name: getattr(finding, name) for name in names
    }
    _log(record, event, source, "forensics.finding", _FINDING_LEVELS[finding.severity], uid, fields)


def _log(
    record: Any, event: Event, source: str, name: str, level: str, uid: bytes, body: dict[str, Any]
) -> None:
    _place(record, event, source)
    record.time_unix_nano, record.event_name = _nanoseconds(event), name
    record.severity_text, record.severity_number = level, _SEVERITIES[level]
    record.body.string_value = msgspec.json.encode({k: v for k, v in body.items() if v is not None}).decode()
    _set(record, {"log.record.uid": uid.hex(), "gen_ai.conversation.id": event.session_id})


def _place(item: Any, event: Event, source: str) -> None:
    item.trace_id = _id(event.trace_id or "", 16, source + event.session_id)
    item.span_id = _id(event.span_id or event.event_id, 8, source + event.session_id)


def _id(given: str, size: int, scope: str) -> bytes:
    """An id that OTLP can carry as it is, so that spans join their trace; any other, by its digest."""
    if len(given) == 2 * size and _HEX.fullmatch(given):
        return bytes.fromhex(given)
    return digest_of(f"{scope} {given}".encode())[:size]


def _nanoseconds(event: Event) -> int:
    """OTLP has no unknown time, so an event without one gets the time that it was stored."""
    at = to_epoch(event.timestamp)
    return round((at if at and 0 < at < 2**33 else event.stored_at or 0) * 1e6) * 1000


def _set(item: Any, attributes: dict[str, Any]) -> None:
    for key, value in attributes.items():
        if value is None:
            continue
        slot = item.attributes.add(key=key).value
        if isinstance(value, list):
            for text in value:
                slot.array_value.values.add(string_value=text)
        elif isinstance(value, float):
            slot.double_value = value
        elif isinstance(value, int) and abs(value) < 2**63:
            slot.int_value = int(value)
        else:
            slot.string_value = str(value)
