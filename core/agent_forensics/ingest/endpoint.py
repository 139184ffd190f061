"""The OTLP/HTTP endpoint: checks a request, commits it, and answers as the specification says."""

import gzip
import hmac
import io
import ipaddress
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress

import msgspec
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.proto.trace.v1.trace_pb2 import Status
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from agent_forensics.errors import ForensicsError, StoreError
from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.json_records import parse
from agent_forensics.ingest.otlp import from_json, from_protobuf, reading
from agent_forensics.ingest.otlp.from_protobuf import Signal
from agent_forensics.ingest.otlp.wire import Export
from agent_forensics.store.event_store import EventStore

MAX_BODY_BYTES = 64 << 20  # as sent, and again after decompression
MAX_WAITING_BYTES = 256 << 20  # of all the requests that have not been answered
_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_SIGNALS: dict[str, Signal] = {"/v1/traces": "traces", "/v1/logs": "logs"}
_LOCAL_NAMES = ("localhost", "host.docker.internal")
_REJECTED = "some spans or log records had no ids, or the wrong shape"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    405: {"Allow": "POST"},
    429: {"Retry-After": "2"},
    503: {"Retry-After": "2"},
}


class _RefusalError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Endpoint:
    """An ASGI application. `on_refusal` is told why any request was not stored."""

    def __init__(self, store: EventStore, token: str | None, on_refusal: Callable[[str], None]) -> None:
        self.received = 0
        self._batch = Batch(store)
        self._token = token
        self._on_refusal = on_refusal
        self._lock = threading.Lock()
        self._waiting_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, chunks = Request(scope, receive), list[bytes]()
        media = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        try:
            signal = self._admit(request, media)
            await self._gather(request, chunks)
            encoding = request.headers.get("content-encoding", "").strip().lower()
            rejected = await run_in_threadpool(self._store, b"".join(chunks), encoding, media, signal)
            response = Response(_success(signal, media, rejected), media_type=media)
        except ClientDisconnect:
            return
        except _RefusalError as refusal:
            self._on_refusal(f"Refused a request ({refusal.status}): {refusal}")
            response = _failure(refusal, media)
        finally:
            self._waiting_bytes -= sum(map(len, chunks))
        await response(scope, receive, send)

    def _admit(self, request: Request, media: str) -> Signal:
        headers = request.headers
        if "origin" in headers:
            raise _RefusalError(403, "requests from web pages are not accepted")
        if self._token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(
                given.encode("latin-1"), self._token.encode()
            ):
                raise _RefusalError(401, "send the receiver's token as Authorization: Bearer TOKEN")
        elif not _is_safe_host(headers.get("host", "")):
            raise _RefusalError(
                403, "without a token, address the receiver as localhost or by its IP address"
            )
        signal = _SIGNALS.get(request.scope["path"])
        if signal is None:
            raise _RefusalError(404, "only /v1/traces and /v1/logs are served")
        if request.method != "POST":
            raise _RefusalError(405, "use POST")
        if media not in (_PROTOBUF, _JSON):
            raise _RefusalError(415, f"the content type is {_PROTOBUF} or {_JSON}")
        _check_size(int(headers.get("content-length") or 0))
        return signal

    async def _gather(self, request: Request, chunks: list[bytes]) -> None:
        size = 0
        async for chunk in request.stream():
            chunks.append(chunk)
            size += len(chunk)
            self._waiting_bytes += len(chunk)
            _check_size(size)
            if self._waiting_bytes > MAX_WAITING_BYTES:
                raise _RefusalError(429, "too much is waiting to be stored")

    def _store(self, body: bytes, encoding: str, media: str, signal: Signal) -> int:
        """Returns once the request is committed, with the number of spans or records left out."""
        with self._lock:
            try:
                found = reading.read(_decoded(_inflated(body, encoding), media, signal))
                self._batch.add_spans(found.spans, found.logs)
                self._batch.commit()
            except StoreError as error:
                self._on_refusal(str(error))
                raise _RefusalError(503, "the evidence file cannot be written just now") from error
            except ForensicsError as error:
                raise _RefusalError(400, str(error)) from error
            self.received += len(found.spans) + len(found.logs)
            return found.rejected


def _is_safe_host(host: str) -> bool:
    """A page can point its own name at this machine, but it cannot use an address or these names."""
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    with suppress(ValueError):
        return bool(ipaddress.ip_address(name))
    return name.lower() in _LOCAL_NAMES


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise _RefusalError(413, f"a request may hold up to {MAX_BODY_BYTES >> 20} MiB: send smaller batches")


def _inflated(body: bytes, encoding: str) -> bytes:
    try:
        if encoding == "gzip":
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
        elif encoding == "deflate":
            inflater = zlib.decompressobj()
            body = inflater.decompress(body, MAX_BODY_BYTES + 1)
            if len(body) <= MAX_BODY_BYTES and not inflater.eof:
                raise EOFError
        elif encoding not in ("", "identity"):
            raise _RefusalError(415, "the content encoding is gzip, deflate or none")
    except (OSError, EOFError, zlib.error) as error:
        raise _RefusalError(400, f"the body is not valid {encoding} data") from error
    _check_size(len(body))
    return body


def _decoded(body: bytes, media: str, signal: Signal) -> Export:
    if media == _PROTOBUF:
        return from_protobuf.decode(body, signal)
    try:
        record = parse(body or b"{}")
    except ValueError as error:
        raise _RefusalError(400, "the body is not valid JSON") from error
    return from_json.decode(record)


def _success(signal: Signal, media: str, rejected: int) -> bytes:
    if not rejected:
        return b"{}" if media == _JSON else b""
    if media == _JSON:
        field = "rejectedSpans" if signal == "traces" else "rejectedLogRecords"
        return msgspec.json.encode({"partialSuccess": {field: str(rejected), "errorMessage": _REJECTED}})
    response = ExportTraceServiceResponse()  # in protobuf, only spans can be rejected
    response.partial_success.rejected_spans, response.partial_success.error_message = rejected, _REJECTED
    return bytes(response.SerializeToString())


def _failure(refusal: _RefusalError, media: str) -> Response:
    headers = _HEADERS.get(refusal.status)
    if media == _PROTOBUF:
        # The body is a google.rpc.Status, whose message is field 2 just as in this class.
        return Response(Status(message=str(refusal)).SerializeToString(), refusal.status, headers, _PROTOBUF)
    return Response(msgspec.json.encode({"message": str(refusal)}), refusal.status, headers, _JSON)
