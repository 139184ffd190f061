"""The OTLP endpoint: admits a request, commits it, and only then answers."""

import hmac
import ipaddress
import threading
from collections.abc import Callable
from contextlib import suppress

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from agent_forensics.errors import ForensicsError, StoreError
from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.otlp import from_protobuf, reading
from agent_forensics.ingest.otlp.transports import Http, RefusalError, Signal, check_size, transport_of
from agent_forensics.store.event_store import EventStore

MAX_WAITING_BYTES = 256 << 20  # of all the requests that have not been answered
_LOCAL_NAMES = ("localhost", "host.docker.internal")


class Endpoint:
    """An ASGI application, for HTTP and gRPC alike. `on_refusal` is told why any request was not stored."""

    def __init__(self, store: EventStore, token: str | None, on_refusal: Callable[[str], None]) -> None:
        self.received = 0
        self._batch = Batch(store)
        self._token = token
        self._on_refusal = on_refusal
        self._lock = threading.Lock()
        self._waiting_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, transport, chunks = Request(scope, receive), transport_of(scope), list[bytes]()
        try:
            signal, rejected = self._admit(request, transport), 0
            await self._gather(request, chunks)
            if signal != "metrics":  # these are taken only so that exporters have nothing to complain of
                rejected = await run_in_threadpool(self._store, b"".join(chunks), transport, signal)
            response = transport.success(signal, rejected)
        except ClientDisconnect:
            return
        except RefusalError as refusal:
            self._on_refusal(f"Refused a request ({refusal.status}): {refusal}")
            response = transport.failure(refusal)
        finally:
            self._waiting_bytes -= sum(map(len, chunks))
        await response(scope, receive, send)

    def _admit(self, request: Request, transport: Http) -> Signal:
        headers = request.headers
        if "origin" in headers:
            raise RefusalError(403, "requests from web pages are not accepted")
        if self._token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(
                given.encode("latin-1"), self._token.encode()
            ):
                raise RefusalError(401, "send the receiver's token as Authorization: Bearer TOKEN")
        elif not _is_safe_host(headers.get("host", "")):
            raise RefusalError(403, "without a token, address the receiver as localhost or by its IP address")
        signal = transport.signal(request.scope["path"])
        if request.method != "POST":
            raise RefusalError(405, "use POST")
        transport.check_media()
        check_size(int(headers.get("content-length") or 0))
        return signal

    async def _gather(self, request: Request, chunks: list[bytes]) -> None:
        size = 0
        async for chunk in request.stream():
            chunks.append(chunk)
            size += len(chunk)
            self._waiting_bytes += len(chunk)
            check_size(size)
            if self._waiting_bytes > MAX_WAITING_BYTES:
                raise RefusalError(429, "too much is waiting to be stored")

    def _store(self, body: bytes, transport: Http, signal: from_protobuf.Signal) -> int:
        """Returns once the request is committed, with the number of spans or records left out."""
        with self._lock:
            try:
                export = transport.decode(body, signal)
                found = reading.read(export)
                self._batch.add_spans(found.spans, found.logs)
                self._batch.commit()
            except StoreError as error:
                self._on_refusal(str(error))
                raise RefusalError(503, "the evidence file cannot be written just now") from error
            except ForensicsError as error:
                raise RefusalError(400, str(error)) from error
            self.received += len(export.spans) + len(export.logs) + export.malformed - found.rejected
            return found.rejected


def _is_safe_host(host: str) -> bool:
    """A page can point its own name at this machine, but it cannot use an address or these names."""
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    with suppress(ValueError):
        return bool(ipaddress.ip_address(name))
    return name.lower() in _LOCAL_NAMES
