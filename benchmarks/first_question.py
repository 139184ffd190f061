"""The first question about a file that has no index yet, beside agent-forensics and version 1.0.0."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from agent_forensics.index.folders import sidecar_folder
from benchmarks.recording import PEERS, figures, medians
from benchmarks.support import (
    BYTECODE,
    Row,
    database,
    peer_environment,
    print_rows,
    private_copy,
    released,
    released_database,
)
from benchmarks.viewer_terminal import Terminal
from benchmarks.workload import NEEDLE

ROUNDS = 3
OURS = Path(sys.executable).parent
FAILURE_STATS = """
import sys, time
from agent_forensics import Forensics
for _ in range(2):
    began = time.perf_counter()
    Forensics(db_path=sys.argv[1]).failure_stats()
    print(time.perf_counter() - began)
"""


def rows(events: int = 1_000_000) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _failure_stats(Path(folder), events // 10)
    with tempfile.TemporaryDirectory() as folder:
        small = private_copy(released_database(1000), Path(folder))
        for programs in (OURS, released()):  # so that each has its bytecode
            _first(programs, small, "sessions")
            _first(programs, small, "search", NEEDLE)
        yield from _verbs(private_copy(released_database(events), Path(folder)), f"{events:,} events")


def _failure_stats(folder: Path, events: int) -> Iterator[Row]:
    peer = peer_environment("recorders", *PEERS) / "python"
    ours, theirs = private_copy(database(events), folder), folder / "theirs"
    theirs.mkdir()
    figures(peer, "-m", "benchmarks.recorders", "forensics", theirs, events // 40)
    runs = []
    for _ in range(ROUNDS):
        shutil.rmtree(sidecar_folder(ours), ignore_errors=True)
        sides = ((sys.executable, ours), (peer, theirs / "events.db"))
        runs.append([took for python, db in sides for took in figures(python, "-c", FAILURE_STATS, db)])
    first, again, their_first, their_again = medians(runs)
    yield _row(f"First `failure_stats()`, {events:,} events", first, "agent-forensics", their_first, 1.2)
    yield _row("The same, again", again, "agent-forensics", their_again, 20)


def _verbs(db: Path, size: str) -> Iterator[Row]:
    before, _ = _first(released(), db, "sessions", "-n", "50")
    ours, _ = _first(OURS, db, "sessions", "-n", "50")
    yield _row(f"First `sessions -n 50`, {size}", ours, "1.0.0", before, 3)
    ours, _ = _first(OURS, db, "sessions")
    yield _row("First `sessions`, all of them", ours, "1.0.0, for 50", before, 3)
    (before, theirs), (ours, found) = (
        _first(programs, db, "search", NEEDLE, "--json") for programs in (released(), OURS)
    )
    assert found.count(b"event_id") == theirs.count(b"event_id") > 0, "the two found different steps"
    yield _row(f"First `search`, {size}, every hit", ours, "1.0.0", before, 3)
    (ours,) = medians([[_first_hits(db)] for _ in range(ROUNDS)])
    yield Row("Its first hits on the screen", f"{ours:.2f} s", target="1 s", met=ours <= 1)


def _first(programs: Path, db: Path, *arguments: str) -> tuple[float, bytes]:
    """The seconds that a verb takes without an index, and what it prints."""
    shutil.rmtree(sidecar_folder(db), ignore_errors=True)
    command, began = [programs / "forensics", *arguments, "--db", db], time.perf_counter()
    printed = subprocess.check_output(command, cwd=db.parent, env=os.environ | BYTECODE)
    return time.perf_counter() - began, printed


def _first_hits(db: Path) -> float:
    shutil.rmtree(sidecar_folder(db), ignore_errors=True)
    command = [OURS / "forensics", "search", NEEDLE, "--db", db]
    with Terminal(command, cwd=db.parent, environment=BYTECODE) as terminal:
        return terminal.until(re.compile(r"run-\d+").search, 300) - terminal.started


def _row(measure: str, ours: float, peer: str, theirs: float, target: float) -> Row:
    ratio = theirs / ours
    return Row(
        measure, f"{ours:.3g} s", f"{peer}: {theirs:.3g} s", f"{ratio:.2f}×", f"{target}×", ratio >= target
    )


if __name__ == "__main__":
    print_rows(rows(*map(int, sys.argv[1:])))
