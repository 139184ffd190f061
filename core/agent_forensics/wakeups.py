"""When to look at a followed file again: often while it changes, and otherwise when watchfiles reports it.

A report is only a hint. Whoever is woken looks for itself, and also looks now and then without one.
"""

import atexit
import itertools
import math
import os
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self

from agent_forensics import forks

QUICK_POLL = 0.004
BLIND_POLL = 0.05  # where changes are not being reported
SLOW_POLL = 2.0
_FLOWING_SECONDS = 5  # after the last change; the quick poll slows down fivefold over this time

_STEP_SECONDS = 0.06  # between watchfiles' checks of the changes that it has collected
_START_SECONDS = 1.0  # a first screen, or a short command, is over before watchfiles is imported
_BUSY_SECONDS = 3  # of reports with no gap. Each write costs a watcher time, so a poll is then cheaper
_REST_SECONDS = 15


class Wakeups:
    """One follower's clock. It looks, calls `changed` if there was news, and calls `sleep`."""

    def __init__(self, files: Iterable[Path] = (), on_wake: Callable[[], object] | None = None) -> None:
        """`on_wake` is called on any thread, for a follower that waits out `pause` in its own way."""
        self._woken = threading.Event()
        self._on_wake = on_wake or self._woken.set
        self._changed_at = self._woken_at = self._reported_at = self._report_due_at = -math.inf
        self.files: frozenset[str] = frozenset()
        self.folders: frozenset[str] = frozenset()
        self.watch(files)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def watch(self, files: Iterable[Path], folders: Iterable[Path] = ()) -> None:
        """Sets what to wake for: these files, which need not exist, and anything right in these folders."""
        real = os.path.realpath
        names = (name for file in files for name in (real(file), str(Path(real(file.parent), file.name))))
        wanted = frozenset(names), frozenset(map(real, folders))
        if wanted != (self.files, self.folders):
            self.files, self.folders = wanted
            _watcher.update(self)

    def close(self) -> None:
        self.watch(())

    def changed(self) -> None:
        """The follower has found news, so more is likely."""
        self._changed_at = time.monotonic()
        self._report_due_at = self._changed_at if _watcher.working else -math.inf

    def wake(self, *, reported: bool = False) -> None:
        """Ends the pause. From any thread."""
        self._woken_at = time.monotonic()
        if reported:
            self._reported_at = self._woken_at
        self._on_wake()

    def pause(self, least: float = QUICK_POLL) -> float:
        """Seconds until the next look, unless woken. Where looking is costly, `least` spaces it out."""
        now = time.monotonic()
        # A change came with no report, as one to SQLite's log does on macOS, or any from another host.
        unreported = self._report_due_at > self._reported_at + 1
        if (quiet := now - self._changed_at) < _FLOWING_SECONDS:
            pause = quiet * QUICK_POLL
        elif (self.files or self.folders) and (unreported or not _watcher.working):
            _watcher.start()
            pause = BLIND_POLL
        else:
            pause = max(SLOW_POLL, least * 10)
        # A write is reported before its commit can be seen, so a report is followed by ever rarer looks.
        return max(least, min(pause, (now - self._woken_at) / 2))

    def sleep(self, least: float = QUICK_POLL) -> None:
        """Returns when it is time to look."""
        self._woken.wait(self.pause(least))
        self._woken.clear()


def database_files(path: Path) -> list[Path]:
    """The files that a commit writes. SQLite keeps the log beside a link's target."""
    return [path, Path(f"{os.path.realpath(path)}-wal")]


def announce(file: Path) -> None:
    """Wakes this process's followers of a file that it has just written, sooner than a report would."""
    _watcher.report(os.path.realpath(file))


class _Steps:
    """A stop event that also paces watchfiles, which asks it before each check.

    watchfiles sleeps a step before every check, and reports a change only at the second that finds it.
    Sleeping before every other check gives the same worst delay with half as many wake-ups.
    """

    def __init__(self, stop: threading.Event) -> None:
        self._stop, self._pauses = stop, itertools.cycle((_STEP_SECONDS, 0))

    def is_set(self) -> bool:
        if pause := next(self._pauses):
            time.sleep(pause)
        return self._stop.is_set()


class _Watcher:
    """One thread for the process, as each watcher has a step to pay for and counts against a system limit."""

    def __init__(self) -> None:
        self._followers: tuple[Wakeups, ...] = ()
        self._lock = forks.Lock()
        self.start_afresh()
        forks.renew_in_children(self)
        atexit.register(self._stop)

    def start_afresh(self) -> None:
        self.working = self._stopped = False
        self._thread: threading.Thread | None = None
        self._replan = threading.Event()
        self._ancestors: set[str] = set()
        self._last_report = self._busy_since = 0.0

    def update(self, follower: Wakeups) -> None:
        with self._lock:
            others = tuple(other for other in self._followers if other is not follower)
            self._followers = (*others, follower) if follower.files or follower.folders else others
            self._replan.set()
            self.start()

    def start(self) -> None:
        with self._lock:
            if self._followers and not (self._thread or self._stopped):
                self._thread = threading.Thread(target=self._run, name="forensics-wakeups", daemon=True)
                self._thread.start()

    def report(self, path: str) -> None:
        folder = path.rpartition(os.sep)[0]
        for follower in self._followers:
            if path in follower.files or folder in follower.folders:
                follower.wake(reported=True)

    def _stop(self) -> None:
        """Python aborts if it exits while a thread is inside watchfiles."""
        self._stopped, thread = True, self._thread
        self._replan.set()
        if thread:
            thread.join(2)

    def _run(self) -> None:
        self._rest(_START_SECONDS)
        while self._wanted():
            try:
                self._watch()
            except (OSError, RuntimeError):  # a system limit, an unreadable folder, or a name that is no text
                self._rest(_REST_SECONDS)
            if self._last_report - self._busy_since > _BUSY_SECONDS:
                self._busy_since = self._last_report
                self._rest(_REST_SECONDS)

    def _wanted(self) -> bool:
        with self._lock:
            self._replan.clear()
            if self._stopped or not self._followers:
                self._thread, self.working = None, False
            return self._thread is not None

    def _rest(self, seconds: float) -> None:
        self._set_working(False)
        until = time.monotonic() + seconds
        while self._followers and not self._stopped and self._replan.wait(until - time.monotonic()):
            self._replan.clear()

    def _set_working(self, working: bool) -> None:
        """Everyone looks again, as a write between one watch and the next is not reported."""
        was, self.working = self.working, working
        for follower in self._followers if was or working else ():
            follower.wake()

    def _watch(self) -> None:
        from watchfiles import watch

        # Folders are watched, as a file may be replaced. For one that is missing, its nearest ancestor is.
        wanted = {Path(file).parent for follower in self._followers for file in follower.files}
        wanted.update(Path(folder) for follower in self._followers for folder in follower.folders)
        self._ancestors = {str(above) for folder in wanted for above in (folder, *folder.parents)}
        folders = {next(filter(Path.is_dir, (folder, *folder.parents)), folder) for folder in wanted}
        self._set_working(True)
        # Its own polling, which it would choose under WSL, lists the whole folder each time.
        for _ in watch(
            *folders, watch_filter=self._take, recursive=False, step=0, debounce=0, rust_timeout=0,
            stop_event=_Steps(self._replan), force_polling=False,
        ):  # fmt: skip
            pass

    def _take(self, _change: object, path: str) -> bool:
        """Lets no change through, for watchfiles would log it, perhaps to a file in the same folder."""
        now = time.monotonic()
        if now - self._last_report > 2 * _STEP_SECONDS:
            self._busy_since = now
        self._last_report = now
        if path in self._ancestors or now - self._busy_since > _BUSY_SECONDS:
            self._replan.set()
        self.report(path)
        return False


_watcher = _Watcher()
