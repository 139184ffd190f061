"""Search, SQL, statistics and comparison, beside lnav for search: python -m benchmarks.queries"""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import msgspec

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.compare import compare
from agent_forensics.casefile import Casefile
from agent_forensics.index.folders import sidecar_folder
from agent_forensics.query import stats
from agent_forensics.query.search import search
from agent_forensics.query.sql import EXAMPLES, run_sql
from benchmarks.support import Row, Shape, database, print_rows, private_copy
from benchmarks.workload import NEEDLE

EVENTS = 1_000_000


def seconds(work: Callable[[], object], rounds: int = 1) -> float:
    """The median time that some work takes."""
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def shown(took: float) -> str:
    return f"{took * 1000:,.0f} ms" if took < 1 else f"{took:.1f} s"


def hits(casefile: Casefile, query: str, limit: int | None = None) -> int:
    return sum(len(results.hits) for results in search(casefile, query, limit))


def lnav_seconds(casefile: Casefile, folder: Path, expected: int) -> float:
    """What a filter adds to loading the same events as JSON lines, which leave out resent messages."""
    log, after = folder / "events.log", 0
    with log.open("wb") as file:
        while events := casefile.reader.events_after(after, 5000):
            for e in events:
                given = {} if e.event_type == "llm_call_start" else e.input_data
                line = {"session": e.session_id, "action": e.action, "input": given, "output": e.output_data}
                file.write(b"%b %b\n" % (e.timestamp.encode(), msgspec.json.encode(line)))
            after = events[-1].seq or 0

    def lnav(*commands: str) -> bytes:
        arguments = ["lnav", "-n", *(part for command in commands for part in ("-c", command)), str(log)]
        home = os.environ | {"HOME": str(folder), "XDG_CONFIG_HOME": str(folder)}
        return subprocess.run(arguments, env=home, capture_output=True, check=True).stdout

    assert lnav(f":filter-in {NEEDLE}").count(b"\n") == expected
    loading = seconds(lambda: lnav(":goto 100%"), 3)
    return seconds(lambda: lnav(f":filter-in {NEEDLE}"), 3) - loading


def million_rows(folder: Path) -> Iterator[Row]:
    with Casefile(private_copy(database(EVENTS), folder)) as casefile:
        yield Row(
            "First hit, 1,000,000 events, no index yet", shown(seconds(lambda: hits(casefile, NEEDLE, 1)))
        )
        yield Row(
            "Indexing them for search and SQL", shown(seconds(lambda: list(casefile.engine.catch_up())))
        )
        size = sum(path.stat().st_size for path in sidecar_folder(casefile.path).iterdir())
        yield Row(
            "Size of that index",
            f"{size / 1e6:,.0f} MB",
            f"evidence: {casefile.path.stat().st_size / 1e6:,.0f} MB",
        )
        count, ours = hits(casefile, NEEDLE), seconds(lambda: hits(casefile, NEEDLE), 5)
        theirs = lnav_seconds(casefile, folder, count)
        yield Row(
            f"Search, indexed, all {count} hits", shown(ours), f"lnav, once loaded: {shown(theirs)}",
            f"{theirs / ours:.0f}×", "20×", theirs / ours >= 20,
        )  # fmt: skip
        for label, query in (
            ("part of a word", "arker-52"),
            ("fields only, no hit", "duration>1h"),
            ("worst case, an absent phrase of common words", '"ba ba ba ba"'),
        ):
            yield Row(f"Search, {label}", shown(seconds(partial(hits, casefile, query, 100), 3)))
        yield Row("Analysing every session", shown(seconds(casefile.refresh)))
        yield Row("Statistics", shown(seconds(lambda: stats.statistics(casefile), 3)))
        slowest = EXAMPLES["Slowest tools"].replace("24 hours", "9999 days")
        yield Row("SQL, p95 of every tool", shown(seconds(lambda: run_sql(casefile, slowest), 3)))


def shape_rows(folder: Path) -> Iterator[Row]:
    cases: list[tuple[int, Shape, str]] = [
        (1000, "sessions", "short sessions"),
        (100_000, "sessions", "short sessions"),
        (100_000, "huge", "one session"),
        (10_000, "payloads", "50 KB results"),
    ]
    for events, shape, label in cases:
        with Casefile(private_copy(database(events, shape), folder)) as casefile:
            first, again = (seconds(partial(hits, casefile, NEEDLE)) for _ in range(2))
            yield Row(
                f"Search, {events:,} events, {label}: first, then again", f"{shown(first)}, {shown(again)}"
            )
            if shape == "huge":
                whole, thinned = casefile.session("run-0"), Session("thinned")
                thinned.extend(e for at, e in enumerate(whole.events) if at // 2 % 500)
                yield Row(
                    "Comparing it with a copy that lacks 100 calls",
                    shown(seconds(partial(compare, whole, thinned))),
                )


def rows() -> Iterator[Row]:
    if not shutil.which("lnav"):
        raise SystemExit("this benchmark needs lnav on the PATH")
    with tempfile.TemporaryDirectory() as folder:
        yield from shape_rows(Path(folder))
        yield from million_rows(Path(folder))


if __name__ == "__main__":
    print_rows(rows())
