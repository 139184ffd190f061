"""Prune and forget as a user runs them, at two sizes, beside a bare VACUUM of the same file."""

import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from agent_forensics.casefile import Casefile
from agent_forensics.model.text import size
from agent_forensics.triage.incidents import incidents, set_state
from benchmarks.support import Row, database, print_rows, private_copy

STEPS = (
    ("Forget one session", ("forget", "--session", "run-7")),
    ("Prune all to warm", ("prune", "--hot-days", "0")),
    ("Prune with nothing to do", ("prune", "--hot-days", "0")),
    ("Prune all to cold", ("prune", "--hot-days", "0", "--warm-days", "0")),
)


def rows() -> Iterator[Row]:
    for events in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            db = private_copy(database(events), Path(folder))
            started = time.perf_counter()
            with closing(sqlite3.connect(db)) as connection:
                connection.execute("VACUUM")
            vacuum = time.perf_counter() - started
            if events == 100_000:  # both sizes have the same few kinds of finding
                with Casefile(db) as casefile:
                    casefile.refresh()
                    fingerprints = [incident.fingerprint for incident in incidents(casefile)]
            with Casefile(db) as casefile:
                for fingerprint in fingerprints:
                    set_state(casefile, fingerprint, "resolved")
            for name, arguments in STEPS:
                before, started = db.stat().st_size, time.perf_counter()
                command = [sys.executable, "-m", "agent_forensics.cli", *arguments, "--db", db, "--yes"]
                subprocess.run(command, check=True, capture_output=True)
                seconds = time.perf_counter() - started
                ours = f"{seconds:.1f} s; {size(before)} to {size(db.stat().st_size)}"
                yield Row(f"{name}, {events:,} events", ours, f"VACUUM alone: {vacuum:.1f} s")


if __name__ == "__main__":
    print_rows(rows())
