"""Search, SQL, statistics and comparison: python -m benchmarks.queries"""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.compare import compare
from agent_forensics.casefile import Casefile
from agent_forensics.index.folders import sidecar_folder
from agent_forensics.query import stats
from agent_forensics.query.search import rank_sessions, search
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


def best(casefile: Casefile, query: str) -> None:
    *_, ranking = rank_sessions(casefile, query)
    ranking.best(20)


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
        yield Row("Search, all steps with a rare word", shown(seconds(partial(hits, casefile, NEEDLE), 5)))
        for label, query in (("a rare word", NEEDLE), ("two words that nearly all have", "ba ko")):
            yield Row(f"Ranking sessions, {label}", shown(seconds(partial(best, casefile, query), 3)))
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
    with tempfile.TemporaryDirectory() as folder:
        yield from shape_rows(Path(folder))
        yield from million_rows(Path(folder))


if __name__ == "__main__":
    print_rows(rows())
