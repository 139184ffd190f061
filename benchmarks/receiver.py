"""Spans stored a second by `forensics serve` and by Phoenix on SQLite. Linux only.

Both get the same requests from one sender, and the clock stops when the last span can be read from the
database. Phoenix listens on every interface, so all of it runs in a network namespace that has only loopback.
"""

import json
import os
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx

from benchmarks import spans
from benchmarks.support import ROOT, Row, peer_environment, print_rows

PHOENIX = ("arize-phoenix==20.26.1", "opentelemetry-sdk==1.45.2")  # it cannot start with the next SDK
SESSIONS = 200
BATCH = 512  # as the OpenTelemetry SDKs send them
_PORT = 4318


def rows() -> Iterator[Row]:
    phoenix = peer_environment("phoenix", *PHOENIX) / "phoenix"
    inside = [sys.executable, "-m", "benchmarks.receiver", str(phoenix)]
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    ours, singly, theirs = json.loads(subprocess.check_output([*isolated, *inside], cwd=ROOT))
    yield Row(
        "OTLP spans stored a second", f"{ours:,.0f}", f"Phoenix {theirs:,.0f}",
        f"{ours / theirs:.0f}×", "40×", ours >= 40 * theirs,
    )  # fmt: skip
    yield Row("The same, one span in each request", f"{singly:,.0f}")


def _measure(phoenix: str) -> list[float]:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise SystemExit("Phoenix is run only where loopback is the one interface")
    with tempfile.TemporaryDirectory() as folder:
        rates = []
        for batch in (BATCH, 1):
            db = Path(folder, f"forensics-{batch}.db")
            with _serving([sys.executable, "-m", "agent_forensics.cli", "serve", "--db", str(db)], {}):
                rates.append(_rate(batch, db, "SELECT count(*) FROM events WHERE event_type LIKE '%_end'"))
        settings = {
            "PHOENIX_WORKING_DIR": folder, "PHOENIX_PORT": str(_PORT), "PHOENIX_TELEMETRY_ENABLED": "false",
            "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        }  # fmt: skip
        with _serving([phoenix, "serve"], settings):
            return [*rates, _rate(BATCH, Path(folder, "phoenix.db"), "SELECT count(*) FROM spans")]


@contextmanager
def _serving(command: list[str], settings: dict[str, str]) -> Iterator[None]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=os.environ | settings, stdout=quiet, stderr=quiet) as server:
        try:
            _wait(lambda: server.poll() is not None or _is_listening(), 0.1)
            if server.returncode is not None:
                raise SystemExit(f"{' '.join(command)} did not start")
            yield
        finally:
            server.kill()


def _is_listening() -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", _PORT)):
        return True
    return False


def _rate(batch: int, db: Path, count: str) -> float:
    """The first two sessions are not timed, so that neither server is judged on its start."""
    headers = {"Content-Type": "application/x-protobuf"}
    with httpx.Client(
        base_url=f"http://127.0.0.1:{_PORT}", headers=headers, timeout=120, trust_env=False
    ) as client:

        def store(sessions: range) -> float:
            bodies = [request.SerializeToString() for request in spans.requests(sessions, batch)]
            began = time.perf_counter()
            for body in bodies:
                client.post("/v1/traces", content=body).raise_for_status()
            _wait(lambda: _count(db, count) == sessions.stop * spans.SPANS_PER_SESSION, 0.25)
            return len(sessions) * spans.SPANS_PER_SESSION / (time.perf_counter() - began)

        store(range(2))
        return store(range(2, 2 + SESSIONS))


def _count(db: Path, sql: str) -> int:
    with closing(sqlite3.connect(f"{db.as_uri()}?mode=ro", uri=True)) as connection:
        return int(connection.execute(sql).fetchone()[0])


def _wait(condition: Callable[[], bool], pause: float) -> None:
    deadline = time.monotonic() + 180
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("a server did not start, or did not store every span")
        time.sleep(pause)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(_measure(sys.argv[1])))
    else:
        print_rows(rows())
