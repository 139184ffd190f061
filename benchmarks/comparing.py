"""Comparing groups in 25,000 indexed sessions, and late scores: `python -m benchmarks.comparing`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from benchmarks import planted
from benchmarks.support import BYTECODE, CACHE, Row, print_rows, private_copy

SESSIONS, SCORES = 25_000, 10_000


def planted_file() -> Path:
    path = CACHE / f"planted-{SESSIONS}.db"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            planted.record(Path(folder, path.name), SESSIONS, seed=1).replace(path)
    return path


def command(db: Path, *arguments: object) -> tuple[float, dict]:
    """How long a whole process takes, and what it prints."""
    began = time.perf_counter()
    printed = subprocess.check_output(
        [Path(sys.executable).parent / "forensics", *map(str, arguments), "--db", db, "--json"],
        env=os.environ | BYTECODE,
    )
    return time.perf_counter() - began, json.loads(printed)


def catching_up(db: Path) -> tuple[float, int]:
    """How long it takes to bring the index up to date, and how many analyses it has taken in so far."""
    began = time.perf_counter()
    with Casefile(db) as casefile:
        casefile.refresh()
        # Analysing a session replaces its row, which then has the next rowid.
        ((written,),) = casefile.index.query("SELECT max(rowid) FROM traits")
    return time.perf_counter() - began, written


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        db = private_copy(planted_file(), Path(folder))
        indexing, before = catching_up(db)
        _, found = command(db, "compare")
        assert planted.SENTENCE in found["differences"][0]["what"]
        for queries in (("outcome:bad", "outcome:good"), ("tag.plan=free",)):
            took = median(command(db, "compare", *queries)[0] for _ in range(5))
            yield Row(
                f"`compare {' '.join(queries)}`, {SESSIONS:,} sessions, whole process", f"{took:.2f} s",
                f"{indexing:.1f} s to build the index", f"{took / indexing:.3f}", "< 1 s", took < 1,
            )  # fmt: skip
        ratings = Path(folder, "ratings.csv")
        ratings.write_text(
            "session_id,name,value\n" + "".join(f"ticket-{n},stars,3\n" for n in range(SCORES))
        )
        took, result = command(db, "score", "--file", ratings)
        assert result["added"] == SCORES
        waited, after = catching_up(db)
        with Forensics("ticket-0", db_path=db) as f:
            f.finish("One more thing.")
        assert catching_up(db)[1] == after + 1, "the count does not notice an analysis"
        yield Row(
            f"Sessions analysed again after {SCORES:,} scores, added in {took:.1f} s", f"{after - before}",
            f"{waited:.2f} s to catch up", f"{waited / indexing:.3f}", "0", after == before,
        )  # fmt: skip


if __name__ == "__main__":
    print_rows(rows())
