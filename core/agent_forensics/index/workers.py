"""Processes that help to build an index. Whatever they leave undone, whoever started them does.

They are new interpreters that import only this package, so it does not matter what the calling program has
at its top level, in its threads or open. `multiprocessing` would import that program again, or fork it.
"""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from agent_forensics import forks
from agent_forensics.analysis.config import Config
from agent_forensics.errors import StoreError
from agent_forensics.index.backlog import Backlog
from agent_forensics.index.cores import usable_cores

_MOST = 7  # they take turns to write, so more would only wait
_SETTING = "FORENSICS_WORKERS"


class Job(NamedTuple):
    """What a worker is told."""

    evidence: Path
    config: Config
    indexes: dict[str, Path]  # by name; it claims work in the first
    ceiling: int  # the last seq to take in
    owner: str  # what the names on its claims begin with
    background: bool  # whoever starts it has other things to do, which come first


class Workers:
    """Each ends when there is nothing left to claim, on `stop`, on Ctrl+C, or when this process does."""

    def __init__(self, job: Job, count: int, backlog: Backlog) -> None:
        self._owner, self._backlog = job.owner, backlog
        self._processes: list[subprocess.Popen[bytes]] = []
        forks.renew_in_children(self)
        message = pickle.dumps(job._replace(config=replace(job.config, detectors=())))
        try:
            for _ in range(count):
                self._processes.append(process := _start())
                assert process.stdin
                process.stdin.write(message)
        except OSError:
            pass  # the system allows no more processes, or this is no interpreter that can run one
        except BaseException:
            self.stop()
            raise

    @property
    def running(self) -> bool:
        return any(process.poll() is None for process in self._processes)

    @property
    def left(self) -> int:
        """Roughly how many events the index still lacks."""
        return self._backlog.left()

    def stop(self) -> None:
        """Kills them, which is safe at any moment, as each write is a transaction."""
        processes, self._processes = self._processes, []
        for process in processes:
            process.kill()
        for process in processes:
            with suppress(OSError), process:  # which closes the pipe, and waits
                pass
        if processes:
            with suppress(StoreError):  # their claims then lapse by themselves
                self._backlog.release(self._owner)

    def start_afresh(self) -> None:
        """A forked child must neither stop its parent's workers nor keep their pipes open."""
        for process in self._processes:
            assert process.stdin
            process.stdin.close()
            process.returncode = 0
        self._processes = []


def room_for_workers(busy: int) -> int:
    """How many to start, when so many processes are at the same work already."""
    name = Path(sys.executable or "").name.lower()
    # In a frozen or embedding program, `sys.executable` would start that program again.
    if (
        getattr(sys, "frozen", False)
        or "__compiled__" in globals()
        or not name.startswith(("python", "pypy"))
    ):
        return 0
    setting = os.environ.get(_SETTING, "")
    return max(min(usable_cores() - busy, int(setting) if setting.isdecimal() else _MOST), 0)


def _start() -> "subprocess.Popen[bytes]":
    # -S leaves out whatever would instrument a new interpreter, and -P the current folder.
    paths = [
        *(path for path in map(str, sys.path) if Path(path).is_absolute()),
        str(Path(__file__).parents[2]),
    ]
    return subprocess.Popen(
        [sys.executable, "-S", "-P", "-m", "agent_forensics.index.worker"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
