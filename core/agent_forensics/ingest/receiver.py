"""Runs the OTLP endpoint on a thread of its own."""

import errno
import ipaddress
import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import product
from typing import TYPE_CHECKING, Any, Self

from agent_forensics.errors import ForensicsError, require
from agent_forensics.store.event_store import EventStore

if TYPE_CHECKING:
    from agent_forensics.ingest.endpoint import Endpoint

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 4318
GRPC_PORT = 4317  # where gRPC exporters send by default; every port takes both protocols
TOKEN_VARIABLE = "FORENSICS_OTLP_TOKEN"


def parse_address(text: str) -> tuple[str, int]:
    """The host and port in `PORT`, `HOST` or `HOST:PORT`; an IPv6 host goes in brackets."""
    host, colon, port = text.rpartition(":")
    if text.endswith("]") or not (colon or text.isdecimal()):
        host, port = text, str(DEFAULT_PORT)
    if not (port.isdecimal() and len(port) <= 5 and int(port) < 65536) or (":" in host and host[0] != "["):
        raise ForensicsError(f"{text!r} is not an address such as 4318, 127.0.0.1:4318 or [::1]:4318")
    return host.strip("[]") or DEFAULT_HOST, int(port)


class Receiver:
    """Stores the traces and logs that are sent to it. Port 0 takes any free port, which `url` then has."""

    def __init__(
        self,
        db_path: str | os.PathLike[str],
        host: str = DEFAULT_HOST,
        port: int = DEFAULT_PORT,
        token: str | None = None,
        on_refusal: Callable[[str], None] = lambda reason: None,
    ) -> None:
        self._db_path, self._host, self._port = db_path, host, port
        self._token = (token or os.environ.get(TOKEN_VARIABLE, "")).strip() or None
        self.taken: list[str] = []  # default addresses at which another program listens instead
        self._on_refusal = on_refusal
        self._endpoint: Endpoint | None = None
        self._running = ExitStack()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def url(self) -> str:
        return _url(self._host, self._port)

    @property
    def received(self) -> int:
        """Spans and log records so far."""
        return self._endpoint.received if self._endpoint else 0

    def start(self) -> None:
        """Returns once requests can be sent, or raises ForensicsError saying why they cannot."""
        for module in ("opentelemetry.proto", "starlette", "uvicorn", "zttp"):
            require(module, "otlp")
        import uvicorn

        from agent_forensics.ingest.endpoint import Endpoint

        with ExitStack() as stack:
            listener = stack.enter_context(self._listen())
            self._port = listener.getsockname()[1]
            listeners = [listener, *map(stack.enter_context, self._listen_beside(listener))]
            store = stack.enter_context(EventStore(self._db_path))
            self._endpoint = Endpoint(store, self._token, self._on_refusal)
            logging.getLogger("uvicorn").addHandler(logging.NullHandler())  # a screen may own the terminal
            config = uvicorn.Config(
                self._endpoint, interface="asgi3", lifespan="off", ws="none", http="zttp", http2=True,
                log_config=None, access_log=False, proxy_headers=False, server_header=False,
                timeout_keep_alive=120, timeout_graceful_shutdown=5,
            )  # fmt: skip
            server = uvicorn.Server(config)
            thread = threading.Thread(
                target=server.run, args=(listeners,), name="forensics-otlp", daemon=True
            )
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            self._running = stack.pop_all()

    def close(self) -> None:
        """Answers the requests under way, and stops."""
        self._running.close()

    def _listen(self) -> socket.socket:
        host = DEFAULT_HOST if self._host == "localhost" else self._host
        try:
            family, *_, address = socket.getaddrinfo(host, self._port, type=socket.SOCK_STREAM)[0]
            if not (self._token or ipaddress.ip_address(address[0]).is_loopback):
                raise ForensicsError(
                    f"listening on {host} reaches beyond this machine, so set {TOKEN_VARIABLE}"
                )
            return _bind(address, family)
        except (OSError, UnicodeError) as error:
            reason = os.strerror(code) if (code := getattr(error, "errno", 0) or 0) > 0 else "no such address"
            raise ForensicsError(f"cannot listen on {self.url}: {reason}") from error

    def _listen_beside(self, listener: socket.socket) -> Iterator[socket.socket]:
        """The other addresses that exporters use by default, as far as they can be had."""
        first = listener.getsockname()[:2]
        hosts = [first[0], "::1"] if first[0] == DEFAULT_HOST else [first[0]]  # `localhost` may be either
        ports = [self._port, GRPC_PORT] if self._port == DEFAULT_PORT else [self._port]
        for host, port in product(hosts, ports):
            try:
                if (host, port) != first:
                    yield _bind((host, port), socket.AF_INET6 if ":" in host else socket.AF_INET)
            except OSError as error:
                if error.errno == errno.EADDRINUSE:  # any other fault means that there is no IPv6
                    self.taken.append(_url(host, port))


def _bind(address: Any, family: socket.AddressFamily) -> socket.socket:
    listener = socket.create_server(address, family=family)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or small answers wait for an ACK
    return listener


def _url(host: str, port: int) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"
