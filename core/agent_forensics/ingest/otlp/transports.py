"""How OTLP over HTTP and over gRPC name a signal, pack a body and answer."""

import gzip
import io
import zlib
from typing import Literal
from urllib.parse import quote

import msgspec
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.trace.v1.trace_pb2 import Status
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from agent_forensics.ingest.json_records import parse
from agent_forensics.ingest.otlp import from_json, from_protobuf
from agent_forensics.ingest.otlp.wire import Export

Signal = Literal["traces", "logs", "metrics"]

MAX_BODY_BYTES = 64 << 20  # as sent, and again after decompression
_PROTOBUF, _JSON, _GRPC = "application/x-protobuf", "application/json", "application/grpc"
_PATHS: dict[str, Signal] = {"traces": "traces", "logs": "logs", "metrics": "metrics"}
_METHODS: dict[str, Signal] = {
    "/opentelemetry.proto.collector.trace.v1.TraceService/Export": "traces",
    "/opentelemetry.proto.collector.logs.v1.LogsService/Export": "logs",
    "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export": "metrics",
}
_REJECTED = "some spans or log records had no ids, or the wrong shape"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    405: {"Allow": "POST"},
    429: {"Retry-After": "2"},
    503: {"Retry-After": "2"},
}
# Of these, exporters try again only after 14, UNAVAILABLE.
_GRPC_CODES = {400: 3, 401: 16, 403: 7, 404: 12, 405: 12, 413: 8, 415: 12, 429: 14, 503: 14}


class RefusalError(Exception):
    """A request that is not stored, with its HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Http:
    """One request."""

    def __init__(self, headers: Headers) -> None:
        self._headers = headers
        self._media = headers.get("content-type", "").partition(";")[0].strip().lower()

    def signal(self, path: str) -> Signal:
        """Any base path will do, since some SDKs add their vendor's to the address."""
        _, versioned, name = path.rpartition("/v1/")
        if not (versioned and name in _PATHS):
            raise RefusalError(404, "only /v1/traces, /v1/logs and /v1/metrics are served")
        return _PATHS[name]

    def check_media(self) -> None:
        if self._media not in (_PROTOBUF, _JSON):
            raise RefusalError(415, f"the content type is {_PROTOBUF} or {_JSON}")

    def decode(self, body: bytes, signal: from_protobuf.Signal) -> Export:
        body = _inflated(body, self._headers.get("content-encoding", ""))
        if self._media == _PROTOBUF:
            return from_protobuf.decode(body, signal)
        try:
            record = parse(body or b"{}")
        except ValueError as error:
            raise RefusalError(400, "the body is not valid JSON") from error
        return from_json.decode(record)

    def success(self, signal: Signal, rejected: int) -> ASGIApp:
        if self._media == _PROTOBUF:
            return Response(_protobuf_answer(rejected), media_type=_PROTOBUF)
        field = "rejectedSpans" if signal == "traces" else "rejectedLogRecords"
        answer = {"partialSuccess": {field: str(rejected), "errorMessage": _REJECTED}} if rejected else {}
        return Response(msgspec.json.encode(answer), media_type=_JSON)

    def failure(self, refusal: RefusalError) -> ASGIApp:
        headers = _HEADERS.get(refusal.status)
        if self._media == _PROTOBUF:
            # The body is a google.rpc.Status, whose message is field 2 just as in this class.
            body = Status(message=str(refusal)).SerializeToString()
            return Response(body, refusal.status, headers, _PROTOBUF)
        return Response(msgspec.json.encode({"message": str(refusal)}), refusal.status, headers, _JSON)


class Grpc(Http):
    """One unary call. Its message has five bytes before it: whether it is compressed, and its length."""

    def signal(self, path: str) -> Signal:
        if path not in _METHODS:
            raise RefusalError(404, "only the Export methods for traces, logs and metrics are served")
        return _METHODS[path]

    def check_media(self) -> None:
        if self._media not in (_GRPC, f"{_GRPC}+proto"):
            raise RefusalError(415, "over gRPC, the messages are protobuf")

    def decode(self, body: bytes, signal: from_protobuf.Signal) -> Export:
        if int.from_bytes(body[1:5]) != len(body) - 5:
            raise RefusalError(400, "the body is not one gRPC message")
        encoding = self._headers.get("grpc-encoding", "") if body[0] else ""
        return from_protobuf.decode(_inflated(body[5:], encoding), signal)

    def success(self, signal: Signal, rejected: int) -> ASGIApp:
        message = _protobuf_answer(rejected)
        return _grpc_answer(len(message).to_bytes(5) + message, 0, "")

    def failure(self, refusal: RefusalError) -> ASGIApp:
        return _grpc_answer(b"", _GRPC_CODES[refusal.status], str(refusal))


def transport_of(scope: Scope) -> Http:
    """gRPC needs HTTP/2, which alone has the trailers that carry its status."""
    headers = Headers(scope=scope)
    is_grpc = scope["http_version"] == "2" and headers.get("content-type", "").startswith(_GRPC)
    return Grpc(headers) if is_grpc else Http(headers)


def check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise RefusalError(413, f"a request may hold up to {MAX_BODY_BYTES >> 20} MiB: send smaller batches")


def _inflated(body: bytes, encoding: str) -> bytes:
    encoding = encoding.strip().lower()
    try:
        if encoding == "gzip":
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
        elif encoding == "deflate":
            inflater = zlib.decompressobj()
            body = inflater.decompress(body, MAX_BODY_BYTES + 1)
            if len(body) <= MAX_BODY_BYTES and not inflater.eof:
                raise EOFError
        elif encoding not in ("", "identity"):
            raise RefusalError(415, "the content encoding is gzip, deflate or none")
    except (OSError, EOFError, zlib.error) as error:
        raise RefusalError(400, f"the body is not valid {encoding} data") from error
    check_size(len(body))
    return body


def _protobuf_answer(rejected: int) -> bytes:
    """In protobuf only spans can be rejected, and every signal's plain success is empty."""
    if not rejected:
        return b""
    response = ExportTraceServiceResponse()
    response.partial_success.rejected_spans, response.partial_success.error_message = rejected, _REJECTED
    return bytes(response.SerializeToString())


def _grpc_answer(body: bytes, code: int, message: str) -> ASGIApp:
    headers = [(b"content-type", _GRPC.encode()), (b"grpc-accept-encoding", b"identity,deflate,gzip")]
    trailers = [(b"grpc-status", b"%d" % code), (b"grpc-message", quote(message).encode())]

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": headers, "trailers": True})
        await send({"type": "http.response.body", "body": body})
        await send({"type": "http.response.trailers", "headers": trailers})

    return answer
