"""One very long session, in the app and in commands: python -m benchmarks.long_sessions. Linux only."""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.support import (
    BYTECODE,
    Row,
    Shape,
    database,
    print_rows,
    private_copy,
    released,
    released_database,
)
from benchmarks.viewer_terminal import Terminal

OURS = Path(sys.executable).parent
SHORT, LONG, HUGE = 1000, 100_000, 1_000_000
_STEP = re.compile(r"step [\d,]+ of")
_ALIKE = 1.2  # launches of one file differ by about this much
# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURE = """import os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(status, time.perf_counter() - began, usage.ru_maxrss / 1024)"""


class Cost(NamedTuple):
    seconds: float
    mib: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.mib:.0f} MiB"


def _environment(home: Path) -> dict[str, str]:
    """An empty home, so no checkpoints, and bytecode that is kept as an installed program's is."""
    homes = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"), str(home))
    return homes | BYTECODE


@contextmanager
def _fresh(events: int, shape: Shape = "huge", *, by_released: bool = False) -> Iterator[Path]:
    """A file that has no index, in a home of its own."""
    source = (released_database if by_released else database)(events, shape)
    with tempfile.TemporaryDirectory() as folder:
        yield private_copy(source, Path(folder))


def _app(path: Path, programs: Path = OURS) -> Terminal:
    return Terminal([programs / "forensics-tui", "--db", path], environment=_environment(path.parent))


def _command(path: Path, *arguments: str, programs: Path = OURS) -> Cost:
    command = [sys.executable, "-S", "-c", _MEASURE, programs / "forensics", *arguments, "--db", path]
    environment = os.environ | _environment(path.parent)
    done = subprocess.run(command, cwd=path.parent, env=environment, capture_output=True, text=True)
    status, seconds, mib = done.stdout.split()
    if int(status):
        raise SystemExit(f"{' '.join(arguments)} failed: {done.stderr}")
    return Cost(float(seconds), float(mib))


def _first_screen(path: Path, programs: Path = OURS) -> float:
    shutil.rmtree(f"{path}.index", ignore_errors=True)
    with _app(path, programs) as terminal:
        return terminal.until(_STEP.search, 120) - terminal.started


def _first_screens() -> Iterator[Row]:
    """In turns, after one round that is not counted."""
    sizes = SHORT, LONG, HUGE
    with ExitStack() as stack:
        paths = [stack.enter_context(_fresh(events)) for events in sizes]
        rounds = [list(map(_first_screen, paths)) for _ in range(6)][1:]
    short, *longer = map(statistics.median, zip(*rounds, strict=True))
    for events, took in zip(sizes[1:], longer, strict=True):
        times = f"{took:.2f} s", f"{short:.2f} s for {SHORT:,} events", f"{took / short:.2f}×"
        measure = f"One session of {events:,} events, no index: first screen"
        yield Row(measure, *times, f"the same (within {_ALIKE}×)", took / short <= _ALIKE)


def _whole(events: int, most_mib: int) -> Row:
    with _fresh(events) as path, _app(path) as terminal:
        judged = terminal.until(re.compile(r"· [✖▲○●‖✓] [A-Z]{2}").search, 1800, 0.5) - terminal.started
        terminal.until(lambda text: "indexing" not in text, 1800, 0.5)
        mib = terminal.peak_mib()
    measure = f"One session of {events:,} events: the app's peak memory, all read, judged and indexed"
    return Row(
        measure, f"{mib:.0f} MiB; verdict after {judged:.1f} s", "", "", f"{most_mib} MiB", mib <= most_mib
    )


def _show() -> Iterator[Row]:
    with _fresh(SHORT, by_released=True) as path:
        _command(path, "show", "run-0")
        _command(path, "show", "run-0", programs=released())
    with _fresh(LONG, by_released=True) as path:
        before = _command(path, "show", "run-0", programs=released())
        costs = {"no index": _command(path, "show", "run-0")}
        _command(path, "sessions")
        costs["with its index"] = _command(path, "show", "run-0")
    for case, cost in costs.items():
        ratio = before.seconds / cost.seconds
        measure = f"`show` on one session of {LONG:,} events, {case}"
        met = ratio >= 2 and cost.mib <= 120
        yield Row(measure, str(cost), f"1.0.0: {before}", f"{ratio:.1f}×", "2×, 120 MiB", met)


def _report(steps: int) -> Cost:
    with _fresh(steps, "resent") as path:
        return _command(path, "report", "run-0")


def _resent_history() -> Row:
    """Beyond the smallest, which is mostly starting up, the largest has 2.1 times the steps of the middle."""
    _report(500)
    small, middle, large = (Cost(*map(min, *(_report(n) for _ in range(3)))) for n in (500, 5000, 10_000))
    time, memory = ((c - a) / (b - a) for a, b, c in zip(small, middle, large, strict=True))
    return Row(
        "`report` on 500, 5,000 and 10,000 steps that resend their history",
        f"{small}; {middle}; {large}", "", f"{time:.1f}× the time, {memory:.1f}× the memory",
        "linear: 2.1×, at most 2.5×", max(time, memory) <= 2.5,
    )  # fmt: skip


def rows() -> Iterator[Row]:
    yield from _first_screens()
    yield _whole(LONG, 120)
    yield from _show()
    yield _whole(HUGE, 400)
    yield _resent_history()


def _further_rows() -> Iterator[Row]:
    with _fresh(LONG, by_released=True) as path:
        took = min(_first_screen(path, released()) for _ in range(2))
    yield Row(f"1.0.0's first screen, {LONG:,} events", f"{took:.2f} s")
    for events, shape in ((LONG, "huge"), (10_000, "resent")):
        for kind in ("jsonl", "csv", "db"):
            with _fresh(events, shape) as path:
                cost = _command(path, "export", "run-0", "-o", f"copy.{kind}")
            yield Row(f"`export` of {events:,} events ({shape}) as {kind}", str(cost))
    with _fresh(HUGE, "sessions") as path:
        first, again = (_command(path, "report", "run-0") for _ in range(2))
    measure = f"`report` on the oldest session of {HUGE:,} events, from checkpoints"
    yield Row(measure, str(again), f"without: {first}", f"{first.seconds / again.seconds:.1f}×")


if __name__ == "__main__":
    print_rows(row for part in (rows(), _further_rows()) for row in part)
