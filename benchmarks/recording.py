"""What recording costs: time a call, bytes a session, and the import."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from agent_forensics import Forensics
from benchmarks import workload
from benchmarks.support import CACHE, ROOT, Row, peer_environment, print_rows, released

ROUNDS = 5
SESSIONS = 300
OTEL = "OTel SDK, neither redacted nor durable"
PEERS = (
    "agent-forensics==0.4.0",
    "structlog",
    "opentelemetry-sdk",
    "opentelemetry-exporter-otlp-proto-common",
)

IMPORT = """
import time
began = time.perf_counter()
from agent_forensics import Forensics
print((time.perf_counter() - began) * 1000)
"""


def figures(python: str | Path, *arguments: object) -> list[float]:
    """The numbers that a Python process prints."""
    # Bytecode is kept, as it is in any installed package.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(CACHE / "bytecode")}
    return list(
        map(float, subprocess.check_output([python, *map(str, arguments)], cwd=ROOT, env=env).split())
    )


def medians(runs: list[list[float]]) -> list[float]:
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def timed(recorders: list[tuple[str | Path, str]], *text: str) -> list[float]:
    """Each recorder's microseconds a call and bytes a session."""
    runs: list[list[float]] = []
    for _ in range(ROUNDS):  # in turns, so that a busy moment falls on all of them
        runs.append([])
        for python, name in recorders:
            with tempfile.TemporaryDirectory() as folder:
                runs[-1] += figures(python, "-m", "benchmarks.recorders", name, folder, SESSIONS, *text)
    return medians(runs)


def call_row(measure: str, ours: float, label: str, theirs: float, target: float | None = None) -> Row:
    ratio = theirs / ours
    aim = (f"{target}×", ratio >= target) if target else ("", None)
    return Row(measure, f"{ours:.0f} µs", f"{label}: {theirs:,.0f} µs", f"{ratio:.2f}×", *aim)


def call_rows(peer: Path) -> Iterator[Row]:
    measure, us, otel = "Mean time per recorded call", (sys.executable, "forensics"), (peer, "opentelemetry")
    ours, our_bytes, theirs, their_bytes, traced, _ = timed([us, (peer, "forensics"), otel])
    yield call_row(measure, ours, OTEL, traced, 1.2)
    yield call_row(measure, ours, "agent-forensics", theirs, 15)
    on_source, _, traced, _ = timed([us, otel], "source")
    yield call_row("The same, for an agent that reads source code", on_source, OTEL, traced)
    yield Row(
        "Evidence bytes per session",
        f"{our_bytes / 1000:.1f} kB",
        f"agent-forensics: {their_bytes / 1000:.1f} kB",
        f"{their_bytes / our_bytes:.2f}× smaller",
        "3×",
        their_bytes >= 3 * our_bytes,
    )


def growth_row() -> Row:
    sizes = []
    for turns in (10, 100):
        with tempfile.TemporaryDirectory() as folder:
            with Forensics(db_path=Path(folder, "events.db")) as f:
                for number in range(50):
                    f.session = f"session-{number}"
                    for method, keywords in workload.calls(number, turns):
                        getattr(f, method)(**keywords)
            sizes.append(Path(folder, "events.db").stat().st_size / 50_000)
    ratio = sizes[1] / sizes[0]
    return Row(
        "Bytes for 100 turns",
        f"{sizes[1]:.0f} kB",
        f"10 turns: {sizes[0]:.0f} kB",
        f"{ratio:.1f}×",
        "at most 15×",
        ratio <= 15,
    )


def request_rows() -> Iterator[Row]:
    for measure, closes in (
        ("A `Forensics` per request, with one event", False),
        ("The same, closed each time", True),
    ):
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            for number in range(1000):
                f = Forensics(f"request-{number}", db_path=Path(folder, "events.db"))
                f.decision("answer")
                if closes:
                    f.close()
            yield Row(measure, f"{(time.perf_counter() - began) * 1000:.0f} µs")
            f.close()


def rows() -> Iterator[Row]:
    yield from call_rows(peer_environment("recorders", *PEERS) / "python")
    (millis,) = medians([figures(sys.executable, "-c", IMPORT) for _ in range(9)])
    yield Row(
        "`from agent_forensics import Forensics`", f"{millis:.0f} ms", target="100 ms", met=millis <= 100
    )


def further_rows() -> Iterator[Row]:
    us, before = (sys.executable, "forensics"), (released() / "python", "forensics")
    logger = peer_environment("recorders", *PEERS) / "python", "structlog"
    ours, _, earlier, _, logged, _ = timed([us, before, logger])
    yield call_row("Mean time per recorded call", ours, "structlog with redaction", logged, 3)
    yield call_row("Mean time per recorded call", ours, "1.0.0", earlier)
    ours, _, earlier, _ = timed([us, before], "source")
    yield call_row("The same, for an agent that reads source code", ours, "1.0.0", earlier)
    yield growth_row()
    yield from request_rows()


if __name__ == "__main__":
    print_rows(chain(rows(), further_rows()))
