"""Where a target is. An address never holds credentials, so it can be shown and stored."""

import os
import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from agent_forensics.errors import ForensicsError, StoreError
from agent_forensics.model.text import one_line

# Each kind's options. Its scheme is its name, with an "s" added for TLS.
KINDS = {"clickhouse": ("cluster",), "opensearch": (), "elasticsearch": (), "otlp": ("signals",)}
_SECRETS = ("CLICKHOUSE_PASSWORD", "OPENSEARCH_PASSWORD", "ELASTICSEARCH_PASSWORD", "ELASTICSEARCH_API_KEY")
_OTLP_HEADERS = "OTEL_EXPORTER_OTLP_HEADERS"


class OutageError(StoreError):
    """The target cannot be reached or is overloaded, and may recover by itself."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # the seconds for which it asked to be left alone


@dataclass(frozen=True, slots=True)
class Address:
    """With no `host`, `path` is the folder of an embedded ClickHouse."""

    kind: str
    secure: bool
    host: str
    port: int | None
    path: str
    options: tuple[tuple[str, str], ...]

    def __str__(self) -> str:
        query = f"?{urlencode(self.options, safe=',')}" if self.options else ""
        return f"{self.kind}{'s' * self.secure}://{self._authority(self.port)}{self.path}{query}"

    def option(self, name: str) -> str | None:
        return dict(self.options).get(name)

    def http(self, default_port: int | None) -> str:
        """The server's own URL, without the path."""
        return f"{'https' if self.secure else 'http'}://{self._authority(self.port or default_port)}"

    def _authority(self, port: int | None) -> str:
        return (f"[{self.host}]" if ":" in self.host else self.host) + (f":{port}" if port else "")


def parse_address(url: str) -> Address:
    """Raises ForensicsError without repeating the URL, which may have a password in it."""
    if "@" in url and not url.startswith("clickhouse:///"):
        raise ForensicsError(
            "a URL cannot hold credentials: they come from the environment (see ship --help)"
        )
    try:
        parts = urlsplit(url.strip())
        port = parts.port
    except ValueError:
        raise ForensicsError("the URL's host or port is not valid") from None
    kind = parts.scheme if parts.scheme in KINDS else parts.scheme.removesuffix("s")
    if kind not in KINDS:
        raise ForensicsError(f"a target's URL begins with {', '.join(f'{name}://' for name in KINDS)}")
    options = dict(parse_qsl(parts.query, keep_blank_values=True))
    if parts.fragment or not options.keys() <= set(KINDS[kind]):
        raise ForensicsError(f"the options of a {kind}:// URL are: {', '.join(KINDS[kind]) or 'none'}")
    path = parts.path.rstrip("/")
    if not parts.hostname and not (
        parts.scheme == "clickhouse" and path.startswith("/") and not parts.netloc
    ):
        raise ForensicsError(f"the URL needs a host, as in {kind}://localhost")
    return Address(
        kind, kind != parts.scheme, parts.hostname or "", port, path, tuple(sorted(options.items()))
    )


def otlp_headers() -> dict[str, str]:
    """The headers in OpenTelemetry's own variable: `name=value` pairs, percent-encoded, between commas."""
    pairs = (pair.partition("=") for pair in os.environ.get(_OTLP_HEADERS, "").split(",") if pair.strip())
    headers = {unquote(name).strip(): unquote(value).strip() for name, _, value in pairs}
    if not all(text.isascii() and text.isprintable() and text for pair in headers.items() for text in pair):
        raise ForensicsError(f"{_OTLP_HEADERS} must be name=value pairs of printable ASCII, between commas")
    return headers


def discreet(message: object) -> str:
    """A server's or a client's words on one line, less any credential that they repeat."""
    text = str(message)
    secrets = [os.environ.get(name, "").strip() for name in _SECRETS]
    for pair in os.environ.get(_OTLP_HEADERS, "").split(","):
        secrets += unquote(pair.partition("=")[2]).split()[-1:]  # what follows "Bearer"
    text = re.sub(r"Basic [\w+/=]+", "Basic ***", text)
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return one_line(text, 400)


def is_passing(status: int) -> bool:
    """Whether a request that got this HTTP status is worth making again."""
    return status in (408, 429) or status >= 500
