"""What the benchmarks share: cached inputs, peers' environments and the result table."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from agent_forensics import Forensics
from benchmarks import coding_workload, workload

ROOT = Path(__file__).parent.parent
CACHE = Path(os.environ.get("FORENSICS_BENCH_CACHE", Path(tempfile.gettempdir(), "forensics-benchmarks")))
# Bytecode is kept, as it is in any installed package.
BYTECODE = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(CACHE / "bytecode")}
_RELEASED = "cd99a18"

Shape = Literal["sessions", "huge", "resent", "payloads", "code", "long-code"]


@dataclass
class Row:
    """One line of results. `met` is None where there is no target."""

    measure: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None


def print_rows(rows: Iterable[Row]) -> None:
    """Prints a Markdown table, a row at a time."""
    print("| Measure | Ours | Beside it | Ratio | Target | Met |\n|---|---|---|---|---|---|", flush=True)
    for r in rows:
        met = {True: "yes", False: "**no**", None: ""}[r.met]
        print(f"| {r.measure} | {r.ours} | {r.peer} | {r.ratio} | {r.target} | {met} |", flush=True)


def database(events: int, shape: Shape = "sessions") -> Path:
    """A cached evidence file, recorded through the public API. Copy it before changing it.

    "sessions" has 40 events in each, and "payloads" too, with 50 KB tool results. "huge" has all in one
    session, which resends its last 20 messages, and "resent" in one that resends them all. "code" is a coding
    agent at work on real text, in sessions of 40 events, and "long-code" in one.
    """
    path = CACHE / f"{shape}-{events}.db"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            with Forensics(db_path=Path(folder, path.name)) as f:
                for number, calls in enumerate(_sessions(events, shape)):
                    f.session = f"run-{number}"
                    for method, keywords in calls:
                        getattr(f, method)(**keywords)
            Path(folder, path.name).replace(path)
    return path


def released_database(events: int, shape: Shape = "sessions") -> Path:
    """The same as version 1.0.0 records it, which both versions can read."""
    cache = CACHE / "released"
    script = f"from benchmarks.support import database; database({events}, {shape!r})"
    environment = os.environ | {"FORENSICS_BENCH_CACHE": str(cache)}
    subprocess.run([released() / "python", "-c", script], cwd=ROOT, env=environment, check=True)
    return cache / f"{shape}-{events}.db"


def _sessions(events: int, shape: Shape) -> Iterator[Iterator[tuple[str, dict[str, Any]]]]:
    each = events if shape in ("huge", "resent", "long-code") else 40
    window, chars = 20 if shape == "huge" else None, 50_000 if shape == "payloads" else 480
    for number in range(events // each):
        if shape in ("code", "long-code"):
            yield coding_workload.calls(number, each // 13)
        else:
            yield workload.calls(number, each // 4, window=window, result_chars=chars)


def private_copy(source: Path, folder: Path) -> Path:
    """A copy with no sidecar."""
    return Path(shutil.copyfile(source, folder / source.name))


def peer_environment(name: str, *requirements: str) -> Path:
    """The folder of programs in a cached environment of a peer's own."""
    home = CACHE / "environments" / name
    programs = home / ("Scripts" if os.name == "nt" else "bin")
    if not (home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run([programs / "python", "-m", "pip", "install", "-q", *requirements], check=True)
        (home / "ready").touch()
    return programs


def released() -> Path:
    """The folder of programs of version 1.0.0, which is taken from this repository's history."""
    return peer_environment("released", f"git+{ROOT.resolve().as_uri()}@{_RELEASED}")
