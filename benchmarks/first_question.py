"""The first question about a file that has no index yet, beside agent-forensics and version 1.0.0."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from agent_forensics.index.folders import sidecar_folder
from agent_forensics.query.language import quote
from benchmarks import workload
from benchmarks.recording import PEERS, figures, medians
from benchmarks.support import (
    BYTECODE,
    CACHE,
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
    ours, theirs = private_copy(database(events), folder), CACHE / f"agent-forensics-{events}"
    if not theirs.exists():
        recording = tempfile.mkdtemp(dir=CACHE)
        figures(peer, "-m", "benchmarks.recorders", "forensics", recording, events // 40)
        Path(recording).rename(theirs)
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
    yield _on_screen("Its first rows on the screen", db, r"run-\d+", "sessions")
    (before, theirs), (ours, found) = (
        _first(programs, db, "search", NEEDLE, "--json") for programs in (released(), OURS)
    )
    assert found.count(b"event_id") == theirs.count(b"event_id") > 0, "the two found different steps"
    yield _row(f"First `search`, {size}, every hit", ours, "1.0.0", before, None)
    yield _on_screen("Its first hits on the screen", db, r"run-\d+", "search", NEEDLE)
    oldest = _on_screen("A phrase that only the oldest session has", db, "run-0", "search", _oldest_words())
    yield replace(oldest, target="", met=None)


def _first(programs: Path, db: Path, *arguments: str) -> tuple[float, bytes]:
    """The seconds that a verb takes without an index, and what it prints."""
    shutil.rmtree(sidecar_folder(db), ignore_errors=True)
    command, began = [programs / "forensics", *arguments, "--db", db], time.perf_counter()
    printed = subprocess.check_output(command, cwd=db.parent, env=os.environ | BYTECODE)
    return time.perf_counter() - began, printed


def _on_screen(measure: str, db: Path, pattern: str, *arguments: str) -> Row:
    runs = []
    for _ in range(ROUNDS):
        shutil.rmtree(sidecar_folder(db), ignore_errors=True)
        command = [OURS / "forensics", *arguments, "--db", db]
        with Terminal(command, cwd=db.parent, environment=BYTECODE) as terminal:
            runs.append([terminal.until(re.compile(pattern).search, 300) - terminal.started])
    (took,) = medians(runs)
    return Row(measure, f"{took:.2f} s", target="1 s", met=took <= 1)


def _oldest_words() -> str:
    """A phrase from the first session's first result, across the seam of two pieces of its text."""
    _, (_, tool), *_ = workload.calls(0)
    return quote(next(iter(tool["output"].values()))[40:100])


def _row(measure: str, ours: float, peer: str, theirs: float, target: float | None) -> Row:
    row = Row(measure, f"{ours:.3g} s", f"{peer}: {theirs:.3g} s", f"{theirs / ours:.2f}×")
    return replace(row, target=f"{target}×", met=theirs / ours >= target) if target else row


if __name__ == "__main__":
    print_rows(rows(*map(int, sys.argv[1:])))
