"""Every verb, library method and screen at three sizes and in three shapes. Linux only.

`python -m benchmarks.wide [LARGEST]` prints seconds, and a verb's peak memory if over 150 MiB. Each column
starts with no index, so the first `sessions` and `search` pay for the indexes that later rows use.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from agent_forensics import Forensics
from benchmarks.support import CACHE, Shape, database, private_copy
from benchmarks.viewer import STEP
from benchmarks.viewer_terminal import Terminal
from benchmarks.workload import NEEDLE

PROGRAMS = Path(sys.executable).parent
ENVIRONMENT = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(CACHE / "bytecode")}
# A million events with 50 KB results would be 25 GB, so that shape stops sooner.
INPUTS: list[tuple[Shape, int]] = [
    *(("sessions", events) for events in (1000, 100_000, 1_000_000)),
    *(("huge", events) for events in (1000, 100_000, 1_000_000)),
    *(("payloads", events) for events in (1000, 10_000)),
]
VERBS = {
    "sessions, first": "sessions -n 50",
    "sessions, again": "sessions -n 50",
    "search, first": f"search {NEEDLE}",
    "search, again": f"search {NEEDLE}",
    "incidents": "incidents",
    "check": "check",
    "watch": "watch --once --state watched",
    "stats": "stats",
    "sql": "sql SELECT(count(*))FROM(agent_logs)",
    "explain": "explain run-0",
    "show": "show run-0",
    "tail": "tail --no-follow",
    "diff": "diff run-0 run-0",
    **{f"report, {kind}": f"report run-0 -o report.{kind}" for kind in ("md", "html", "json", "pdf")},
    **{f"export a session, {kind}": f"export run-0 -o copy.{kind}" for kind in ("jsonl", "csv", "db")},
    "verify": "verify",
    "prune, preview": "prune --dry-run",
}
METHODS = (
    "events", "sessions", "classify", "explain", "failure_stats", "agent_stats", "report",
    "get_replay_config",
)  # fmt: skip
# The keys, and a pattern that shows once the screen has its answer.
SCREENS = {
    "incidents": ("i", "Over time|No incident"),
    "stats": ("s", "web_search.* \\d+%"),
    "search": (f"F{NEEDLE[:-4]}", "\\d match|o match"),
    "prompt history": ("P", "Came in"),
    "why": ("w", "Likely cause|uess"),
}


def verb(arguments: str, db: Path) -> str:
    command = [PROGRAMS / "forensics", *arguments.split(), "--db", db]
    began = time.perf_counter()
    with subprocess.Popen(
        command,
        cwd=db.parent,
        env=os.environ | ENVIRONMENT,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as process:
        said = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1) or "Traceback" in said:
        raise SystemExit(f"{arguments} failed: {said}")
    memory = f" ({usage.ru_maxrss // 1024} MiB)" if usage.ru_maxrss > 150 * 1024 else ""
    return f"{time.perf_counter() - began:.2f}{memory}"


def method(name: str, db: str) -> None:
    with Forensics("run-0", db_path=db) as f:
        began = time.perf_counter()
        getattr(f, name)()
        print(f"{time.perf_counter() - began:.2f}", end="")


def screens(db: Path) -> Iterator[tuple[str, str]]:
    with Terminal(
        [PROGRAMS / "forensics-tui", "--db", db], cwd=db.parent, environment=ENVIRONMENT
    ) as terminal:
        yield "app, timeline", f"{terminal.until(STEP.search, 300) - terminal.started:.2f}"
        for name, (keys, answer) in SCREENS.items():
            time.sleep(1)
            terminal.drain()
            pressed = terminal.send(keys)
            yield f"app, {name}", f"{max(terminal.until(re.compile(answer).search, 300) - pressed, 0):.2f}"
            for _ in range(2):
                terminal.send("\x1b")
                time.sleep(0.3)


def column(shape: Shape, events: int) -> Iterator[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        db = private_copy(database(events, shape), Path(folder))
        for label, arguments in VERBS.items():
            yield label, verb(arguments, db)
        for name in METHODS:  # in a process of its own, so that each finds nothing loaded
            script = f"from benchmarks.wide import method; method({name!r}, {str(db)!r})"
            yield (
                f"`{name}()`",
                subprocess.check_output(
                    [sys.executable, "-c", script], env=os.environ | ENVIRONMENT, text=True
                ),
            )
        yield from screens(db)


def main(largest: str = "1000000") -> None:
    inputs = [(shape, events) for shape, events in INPUTS if events <= int(largest)]
    for shape, events in inputs:  # elsewhere, as a child's peak memory starts at its parent's
        script = f"from benchmarks.support import database; database({events}, {shape!r})"
        subprocess.run([sys.executable, "-c", script], check=True)
    table: dict[str, list[str]] = {}
    for shape, events in inputs:
        for label, cell in column(shape, events):
            table.setdefault(label, []).append(cell)
            print(shape, events, label, cell, file=sys.stderr)
    print("| |", " | ".join(f"{shape}, {events:,}" for shape, events in inputs), "|")
    print("|---" * (len(inputs) + 1) + "|")
    for label, cells in table.items():
        print(f"| {label} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
