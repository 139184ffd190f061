"""Reports, exports and alerts: python -m benchmarks.outputs"""

import queue
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.outputs.export.database import write_database
from agent_forensics.outputs.export.selection import entries_of
from agent_forensics.outputs.report import render, session_report
from benchmarks import workload
from benchmarks.support import Row, database, print_rows


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def growth(measure: str, work: Callable[[int], object], small: int, target: float) -> Row:
    """CPU time at one size, against ten times that size."""
    work(small)  # loads the price list and the fonts
    less, more = seconds(partial(work, small)), seconds(partial(work, small * 10))
    sizes = f"{more:.2f} s at {small * 10:,} events", f"{less:.2f} s at {small:,}"
    return Row(measure, *sizes, f"{more / less:.1f}×", f"at most {target}×", more / less <= target)


def report_on_huge_session(format: str, events: int) -> None:
    with Casefile(database(events, "huge")) as casefile:
        render(session_report(casefile, casefile.session("run-0")), format)


def report_on_newest_session(events: int) -> None:
    with Casefile(database(events)) as casefile:
        render(session_report(casefile, casefile.session(f"run-{events // 40 - 1}")), "md")


def export(folder: Path, events: int) -> None:
    with Casefile(database(events)) as casefile:
        write_database(folder / "copy.db", entries_of(casefile, None, lambda *_: None))
    (folder / "copy.db").unlink()


def recording_time(path: Path, alerting: bool) -> float:
    """CPU time on the agent's own thread."""
    calls = [call for number in range(20) for call in workload.calls(number, 10)]
    with Forensics(db_path=path) as f:
        if alerting:
            f.on_failure(len)
        started = time.thread_time()
        for method, keywords in calls * 10:
            getattr(f, method)(**keywords)
        return (time.thread_time() - started) / (len(calls) * 10)


def alert_delays(path: Path) -> Iterator[float]:
    heard: queue.Queue[float] = queue.Queue()
    with Forensics(db_path=path) as f:
        f.on_failure(lambda _: heard.put(time.monotonic()))
        for number in range(20):
            started = time.monotonic()
            f.tool_call("delete_db", input={"name": f"db{number}"}, output="ok")
            yield heard.get(timeout=10) - started


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from _rows(Path(scratch))


def _rows(folder: Path) -> Iterator[Row]:
    for events in (10_000, 100_000):
        database(events, "huge")
    for events in (10_000, 100_000, 1_000_000):
        database(events)
    for format in ("md", "pdf"):
        yield growth(f"Report on one session, {format}", partial(report_on_huge_session, format), 10_000, 13)
    yield growth("Report on a large file's newest session", report_on_newest_session, 100_000, 2)
    yield growth("Export to a database", partial(export, folder), 10_000, 13)
    plain, alerting = (
        min(recording_time(folder / f"{on}-{n}.db", on) for n in range(3)) for on in (False, True)
    )
    times = f"{alerting * 1e6:.0f} µs", f"{plain * 1e6:.0f} µs without"
    yield Row("Recorded call with on_failure, agent's thread", *times, f"{alerting / plain:.2f}×")
    delays = list(alert_delays(folder / "alerts.db"))
    worst = f"{statistics.median(delays) * 1000:.0f} ms median, {max(delays) * 1000:.0f} ms at worst"
    yield Row("Event to callback", worst, target="1 s", met=max(delays) <= 1)


if __name__ == "__main__":
    print_rows(rows())
