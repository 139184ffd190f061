"""Every verb, library method, screen and importer, on small and large inputs of five shapes. Linux only.

`python -m benchmarks.wide` prints seconds, and a verb's peak memory if over 150 MiB. Each column starts with
no index, so the first `sessions` and `search` pay for the indexes that later rows use.
"""

import argparse
import csv
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from benchmarks import imports
from benchmarks.policy import RULES
from benchmarks.support import BYTECODE, Shape, database, print_rows, private_copy
from benchmarks.viewer import STEP
from benchmarks.viewer_terminal import Terminal
from benchmarks.workload import NEEDLE

PROGRAMS = Path(sys.executable).parent
# A million events with 50 KB results would be 25 GB, so that shape stops sooner.
INPUTS: list[tuple[Shape, int]] = [
    *(("sessions", events) for events in (1000, 100_000, 1_000_000)),
    *(("huge", events) for events in (1000, 100_000, 1_000_000)),
    *(("payloads", events) for events in (1000, 10_000)),
    *(("code", events) for events in (1000, 100_000)),
    *(("long-code", events) for events in (1000, 20_000)),
]
# SESSION stands for the longest one.
VERBS = {
    "sessions, newest 50": "sessions -n 50",
    "sessions, first": "sessions",
    "sessions, again": "sessions",
    "search, first": f"search {NEEDLE}",
    "search, again": f"search {NEEDLE}",
    "search, two common words": "search re te",
    "search, steps": "search --steps re te",
    "sessions that match": "sessions status:error -n 50",
    "incidents": "incidents",
    "check": "check",
    "watch": "watch --once --state watched",
    "stats": "stats",
    "sql": "sql 'SELECT count(*) FROM agent_logs'",
    "score": "score SESSION helpful false",
    "score every session": "score --file scores.csv",
    "compare": "compare",
    "compare, by queries": "compare status:error",
    "explain": "explain SESSION",
    "show": "show SESSION",
    "show, chat": "show SESSION --chat",
    "changes": "changes SESSION",
    "changes, patch": "changes SESSION --patch",
    "case": "case SESSION --says nonsense --agent agent:main",
    "review, request only": "review SESSION --dry-run",
    "tail": "tail --no-follow",
    "diff": "diff SESSION SESSION",
    **{f"report, {kind}": f"report SESSION -o report.{kind}" for kind in ("md", "html", "json", "pdf")},
    **{f"export a session, {kind}": f"export SESSION -o copy.{kind}" for kind in ("jsonl", "csv", "db")},
    "verify": "verify",
    "prune, preview": "prune --dry-run",
    "rules, ten": "rules --config rules.toml",
}
METHODS = (
    "events", "sessions", "classify", "explain", "failure_stats", "agent_stats", "report",
    "get_replay_config",
)  # fmt: skip
# The keys, and a pattern that shows once the screen has its answer.
SCREENS = {
    "incidents": ("i", "Over time|No incident"),
    "stats": ("s", r"\d+%"),
    "search": (f"F{NEEDLE[:-4]}", "best first|the best"),
    "prompt history": ("P", "Came in|No system prompt"),
    "changes": ("D", r"changed nothing|(Files|Actions|Commands|test runs) ─"),
    "claims": ("S", r"\d claims?\b|made no claim"),
    "groups": ("A", r"beyond chance|change the queries|✗ .*(group|session)"),
}


def verb(arguments: str, db: Path, session: str, *, cpu: bool) -> str:
    """Seconds, or that the verb refused, as one does when there is nothing to compare or patch."""
    words = [session if word == "SESSION" else word for word in shlex.split(arguments)]
    began = time.perf_counter()
    with subprocess.Popen(
        [PROGRAMS / "forensics", *words, "--db", db],
        cwd=db.parent,
        env=os.environ | BYTECODE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as process:
        said = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    took = usage.ru_utime + usage.ru_stime if cpu else time.perf_counter() - began
    code = os.waitstatus_to_exitcode(status)
    if code not in (0, 1, 2) or "Traceback" in said or "Usage:" in said:
        raise SystemExit(f"{arguments} failed: {said}")
    if code == 2:
        print(said.strip(), file=sys.stderr)
    memory = f" ({usage.ru_maxrss // 1024} MiB)" if usage.ru_maxrss > 150 * 1024 else ""
    return f"{'refused in ' * (code == 2)}{took:.2f}{memory}"


def method(name: str, db: str, session: str) -> None:
    with Forensics(session, db_path=db) as f:
        began = time.perf_counter()
        getattr(f, name)()
        print(f"{time.perf_counter() - began:.2f}", end="")


def screens(db: Path, session: str) -> Iterator[tuple[str, str]]:
    command = [PROGRAMS / "forensics-tui", "--db", db, "--session", session]
    with Terminal(command, cwd=db.parent, environment=BYTECODE) as terminal:
        yield "app, timeline", f"{terminal.until(STEP.search, 300) - terminal.started:.2f}"
        for name, (keys, answer) in SCREENS.items():
            time.sleep(1)
            terminal.drain()
            if re.search(answer, terminal.text):
                yield f"app, {name}", "already shown"
                continue
            pressed = terminal.send(keys)
            yield f"app, {name}", f"{terminal.until(re.compile(answer).search, 300) - pressed:.2f}"
            for _ in range(2):
                terminal.send("\x1b")
                time.sleep(0.3)


def column(source: Path, *, cpu: bool) -> Iterator[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        db = private_copy(source, Path(folder))
        session = _prepare(db)
        for label, arguments in VERBS.items():
            yield label, verb(arguments, db, session, cpu=cpu)
        if cpu:
            return
        for name in METHODS:  # in a process of its own, so that each finds nothing loaded
            script = f"from benchmarks.wide import method; method({name!r}, {str(db)!r}, {session!r})"
            command = [sys.executable, "-c", script]
            yield f"`{name}()`", subprocess.check_output(command, env=os.environ | BYTECODE, text=True)
        yield from screens(db, session)


def _prepare(db: Path) -> str:
    """Writes the files that the verbs name, and returns the longest session."""
    sql = "SELECT session_id FROM events WHERE ledger = 0 GROUP BY 1 ORDER BY count(*) DESC, 1"
    with Casefile(db) as casefile:
        sessions = [row[0] for row in casefile.reader.query(sql)]
    with (db.parent / "scores.csv").open("w", newline="") as file:
        rows = ((key, "helpful", at % 3 > 0) for at, key in enumerate(sessions))
        csv.writer(file).writerows([("session_id", "name", "value"), *rows])
    rules = (
        f'[[rule]]\nname = "r{at}"\non = {json.dumps(on)}\nwhen = {json.dumps(test)}\n'
        for at, (on, test) in enumerate(RULES)
    )
    (db.parent / "rules.toml").write_text("".join(rules))
    (db.parent / "agent.py").write_text("def main(): ...\n")
    return sessions[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("largest", type=int, nargs="?", default=1_000_000, help="the most events in an input")
    parser.add_argument("--shape", action="append", help="only this shape, or `imports`; may be repeated")
    parser.add_argument("--db", type=Path, help="only a copy of this evidence file, which nothing has open")
    parser.add_argument("--cpu", action="store_true", help="only verbs, in CPU time, as for a busy machine")
    options = parser.parse_args()
    shapes = options.shape or ([] if options.db else [*dict(INPUTS), "imports"])
    inputs = {options.db.name: options.db} if options.db else {}
    for shape, events in INPUTS:
        if shape in shapes and events <= options.largest:
            script = f"from benchmarks.support import database; database({events}, {shape!r})"
            subprocess.run([sys.executable, "-c", script], check=True)  # a child's peak starts at our own
            inputs[f"{shape}, {events:,}"] = database(events, shape)
    table: dict[str, list[str]] = {}
    for name, source in inputs.items():
        for label, cell in column(source, cpu=options.cpu):
            table.setdefault(label, []).append(cell)
            print(f"{name}: {label}: {cell}", file=sys.stderr)
    print("| |", " | ".join(inputs), "|\n" + "|---" * (len(inputs) + 1) + "|")
    for label, cells in table.items():
        print(f"| {label} |", " | ".join(cells), "|")
    if "imports" in shapes:
        print()
        print_rows(imports.rows())


if __name__ == "__main__":
    main()
