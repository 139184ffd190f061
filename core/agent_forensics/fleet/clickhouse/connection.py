"""A ClickHouse database, on a server or embedded, with rows as JSON in both directions."""

import logging
import os
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from urllib.request import url2pathname

import msgspec

from agent_forensics.errors import ForensicsError, MissingFileError, StoreError, require
from agent_forensics.fleet.address import Address, OutageError, discreet, is_passing
from agent_forensics.model.retry_after import retry_after

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}")
_ESCAPED = re.compile(r"[^\w .:@+=,]")
# Timeouts, network and Keeper faults, read-only replicas, and too little memory, disk or merging.
_PASSING = frozenset({159, 202, 209, 210, 225, 241, 242, 243, 252, 279, 285, 319, 425, 999})
_ABSENT = frozenset({60, 81})  # no such table, or database
_SETTINGS = {
    "output_format_json_quote_64bit_integers": 0,
    "output_format_json_named_tuples_as_objects": 1,
    "do_not_merge_across_partitions_select_final": 1,  # every version of a row is in one partition
    "max_query_size": 64 << 20,
}

_decode_lines = msgspec.json.Decoder().decode_lines
# The driver's log would print over the screen.
logging.getLogger("clickhouse_connect").addHandler(logging.NullHandler())


class QueryRefusedError(StoreError):
    """ClickHouse understood the request, and said no."""


class Connection:
    """Connects when first used. Statements name tables with `table`, as there may be no database yet."""

    def __init__(self, address: Address, *, create: bool = False) -> None:
        self.address = address
        self.cluster = address.option("cluster")
        self.database = (address.path.strip("/") if address.host else "") or "forensics"
        if not _IDENTIFIER.fullmatch(self.database):
            raise ForensicsError("a database's name is letters, digits and underscores")
        self._create = create
        self._lock = threading.Lock()
        self._client: Any = None

    def table(self, name: str) -> str:
        return f"`{self.database}`.{name}"

    def close(self) -> None:
        with self._lock:
            client, self._client = self._client, None
        if client:
            client.close()

    def rows(self, sql: str, *, headed: bool = False, **settings: Any) -> list[Any]:
        """The rows of a query; if `headed`, after a row of names and a row of types."""
        layout = "JSONCompactEachRow" + "WithNamesAndTypes" * headed
        with self._using() as client:
            data = client.raw_query(sql, fmt=layout, settings=settings or None)
        try:
            return _decode_lines(data.decode(errors="replace"))
        except msgspec.DecodeError:  # a server that fails halfway has sent its status already
            raise OutageError(f"{self.address} broke off its answer") from None

    def command(self, sql: str) -> None:
        with self._using() as client:
            client.command(sql)

    def insert(self, table: str, columns: Iterable[str], lines: list[bytes]) -> None:
        """Returns once the rows, each a JSON array, are stored on their shard."""
        settings = {
            "wait_for_async_insert": 1,
            "max_partitions_per_insert_block": 0,
            "insert_distributed_sync": 1,
        }
        with self._using() as client:
            client.raw_insert(
                self.table(table), list(columns), b"\n".join(lines), settings, "JSONCompactEachRow"
            )

    @contextmanager
    def _using(self) -> Iterator[Any]:
        driver = require("clickhouse_connect", "clickhouse")
        errors = driver.driver.exceptions
        try:
            with self._lock:
                client = self._client = self._client or self._connect(driver)
            yield client
        except errors.Error as error:
            # From the text, as a proxy may drop the code's header, or answer in the server's place.
            code, status = (_number_after(label, error) for label in ("[Cc]ode:", "HTTP status"))
            words, unreachable = _gist(error), self.address.host and (not status or is_passing(status))
            if code in _PASSING or (unreachable and not code):
                raise OutageError(f"{self.address}: {words}") from None
            if code in _ABSENT and re.search(rf"\b{self.database}\b", words):
                raise MissingFileError(f"nothing has been shipped to {self.address} yet") from None
            raise QueryRefusedError(f"{self.address}: {words}") from None

    def _connect(self, driver: Any) -> Any:
        address = self.address
        if address.host:
            return driver.get_client(
                pool_mgr=_pool_for(address),
                host=f"[{address.host}]" if ":" in address.host else address.host,
                port=address.port,
                interface="https" if address.secure else "http",
                username=os.environ.get("CLICKHOUSE_USER") or "default",
                password=os.environ.get("CLICKHOUSE_PASSWORD", ""),
                autogenerate_session_id=False,  # a session allows one query at a time
                settings=_SETTINGS,
            )
        folder = Path(url2pathname(address.path))
        if self._create:
            folder.mkdir(0o700, parents=True, exist_ok=True)
        elif not (folder / "metadata").is_dir():
            raise MissingFileError(f"nothing has been shipped to {address} yet")
        try:
            return driver.get_client(interface="chdb", path=str(folder), settings=_SETTINGS)
        except ImportError:
            raise ForensicsError("an embedded ClickHouse needs chdb: run pip install chdb") from None
        except (driver.driver.exceptions.Error, RuntimeError) as error:
            raise StoreError(
                f"cannot open {folder}, which one process at a time can use: {_gist(error)}"
            ) from None


@cache
def _pool_for(address: Address) -> Any:
    """Connections that heed `Retry-After`. The driver would ask again at once, and then drop the header."""
    httputil = require("clickhouse_connect.driver.httputil", "clickhouse")
    scheme, port = ("https", 8443) if address.secure else ("http", 8123)
    proxy = httputil.check_env_proxy(scheme, address.host, address.port or port)
    pool = httputil.get_pool_manager(**{f"{scheme}_proxy": proxy})
    request = pool.request

    def heeding(*arguments: Any, **options: Any) -> Any:
        response = request(*arguments, **options)
        if is_passing(response.status) and (seconds := retry_after(response.headers)):
            response.close()
            raise OutageError(f"{address} answered {response.status}", seconds)
        return response

    pool.request = heeding
    return pool


def literal(value: Any) -> str:
    """A value as SQL. Text is escaped down to letters and digits, so that no layer takes it for syntax."""
    if isinstance(value, str):
        return f"'{_ESCAPED.sub(_as_hex, value)}'"
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))})"
    if isinstance(value, int | float):
        return repr(value)
    return f"[{', '.join(map(literal, value))}]"


def among(expression: str, values: Iterable[Any]) -> str:
    """The condition that an expression has one of some values, of which there may be none."""
    listed = ", ".join(map(literal, values))
    return f"{expression} IN ({listed})" if listed else "0"


def _as_hex(match: re.Match[str]) -> str:
    return "".join(f"\\x{byte:02x}" for byte in match[0].encode(errors="replace"))


def _number_after(label: str, error: Exception) -> int:
    found = re.search(rf"{label} (\d+)", str(error))
    return int(found[1]) if found else 0


def _gist(error: Exception) -> str:
    text = str(error).partition("\n")[0].rpartition("DB::Exception: ")[2]
    return discreet(re.split(r":? In scope SELECT| \(version \d| \(for url ", text)[0])
