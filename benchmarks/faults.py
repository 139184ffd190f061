"""Kills writers at random, holds the lock and fills the disk, then counts what was lost."""

import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from agent_forensics import Forensics
from agent_forensics.store.reader import Reader
from agent_forensics.store.verify import verify
from benchmarks.support import Row, print_rows

# An id is noted only after its call has returned, in one write, with how long the call took.
WRITER = """
import os, sys, time, agent_forensics
f = agent_forensics.Forensics(f"writer-{os.getpid()}", db_path=sys.argv[1])
messages = []
for turn in range(100_000):
    messages = [*messages[-8:], {"role": "user", "content": os.urandom(100).hex()}]
    began = time.monotonic()
    key = f.llm_call({"messages": messages}, "ok") if turn % 2 else f.tool_call("lookup", {"turn": turn})
    os.write(1, f"{key} {time.monotonic() - began}\\n".encode())
    time.sleep(0.002)
"""
VIEWER = """
import sys, time
from agent_forensics.casefile import Casefile
casefile = Casefile(sys.argv[1])
for _ in range(100_000):
    casefile.refresh()
    time.sleep(0.02)
"""


class Outcome(NamedTuple):
    returned: int
    lost: int
    slowest: float
    problem: str | None


def kill_run(db: Path, kills: int, writers: int, rng: random.Random) -> Outcome:
    """Now and then it also holds the write lock for half a second, and kills a writer meanwhile."""
    Forensics(db_path=db).close()
    with tempfile.TemporaryDirectory() as folder, Path(folder, "ids").open("ab") as noted:
        viewer = subprocess.Popen([sys.executable, "-c", VIEWER, db])
        running = [subprocess.Popen([sys.executable, "-c", WRITER, db], stdout=noted) for _ in range(writers)]
        try:
            for kill in range(kills):
                size = os.fstat(noted.fileno()).st_size
                while os.fstat(noted.fileno()).st_size == size and running[0].poll() is None:
                    time.sleep(0.01)
                with closing(sqlite3.connect(db, isolation_level=None, timeout=60)) as other:
                    other.execute("PRAGMA wal_autocheckpoint = 0")
                    if kill % 10 == 5:
                        other.execute("BEGIN IMMEDIATE")
                        time.sleep(0.5)
                    time.sleep(rng.uniform(0, 0.3))
                    victim = rng.randrange(writers)
                    running[victim].kill()
                    running[victim].wait()
                running[victim] = subprocess.Popen([sys.executable, "-c", WRITER, db], stdout=noted)
            crashed = any(process.poll() is not None for process in (viewer, *running))
        finally:
            for process in (viewer, *running):
                process.kill()
                process.wait()
        return _count(db, Path(folder, "ids").read_text(), "a process crashed" if crashed else None)


def full_disk_run(folder: Path) -> Outcome:
    """`folder` must be a small file system of its own: it is filled to the last byte for a while."""
    db, lines = folder / "full.db", []
    with Forensics(db_path=db) as f:
        for turn in range(3000):
            if turn == 500:
                _fill(folder / "ballast")
            elif turn == 2500:
                (folder / "ballast").unlink()
            began = time.monotonic()
            lines.append(f"{f.decision('step', 'x' * 500)} {time.monotonic() - began}")
            time.sleep(0.0005)
    return _count(db, "\n".join(lines), None)


def _fill(path: Path) -> None:
    with path.open("wb", buffering=0) as ballast:
        for _ in range(1 << 15):
            try:
                ballast.write(bytes(4096))
            except OSError:
                return
    raise SystemExit(f"{path.parent} has more than 128 MB free, so it is not a file system to fill")


def _count(db: Path, noted: str, problem: str | None) -> Outcome:
    calls = [line.split() for line in noted.splitlines()]
    Forensics(db_path=db).close()  # stores what the dead left waiting
    with closing(Reader(db)) as reader:
        stored = {key for (key,) in reader.query("SELECT event_id FROM events")}
        ((integrity,), *_) = reader.query("PRAGMA integrity_check")
        problem = problem or verify(reader).problem or (None if integrity == "ok" else integrity)
    lost = sum(key not in stored for key, _ in calls)
    return Outcome(len(calls), lost, max(float(seconds) for _, seconds in calls), problem)


def _row(measure: str, outcome: Outcome) -> Row:
    ours = f"{outcome.lost} of {outcome.returned:,} ids lost; slowest call {outcome.slowest * 1000:.0f} ms"
    met = not outcome.lost and not outcome.problem and outcome.slowest <= 0.25
    return Row(measure, f"{ours}; {outcome.problem or 'verifies'}", target="none lost; 250 ms", met=met)


def rows(small_disk: Path | None = None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        outcome = kill_run(Path(folder, "kills.db"), kills=200, writers=8, rng=random.Random(0))
    yield _row("200 kills among 8 writers, with a viewer and a held lock", outcome)
    if small_disk:
        yield _row("A disk that is full for 2,000 calls", full_disk_run(small_disk))


if __name__ == "__main__":
    print_rows(rows(Path(sys.argv[1]) if sys.argv[1:] else None))
