"""Files shown without importing them for good: a private temporary database that follows them."""

import os
import stat
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from agent_forensics.errors import ForensicsError, StoreError
from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.folders import Input, check_exist, inputs_in
from agent_forensics.ingest.importer import Importer, refusal
from agent_forensics.ingest.subagents import SubagentFiles
from agent_forensics.store.event_store import EventStore
from agent_forensics.store.kept_notes import KeptNotes
from agent_forensics.wakeups import Wakeups, announce, database_files

_LEAST_PAUSE = 0.01
_LOOKING_SHARE = 0.01  # of a core; with many files, they are looked at less often
_QUIET_SECONDS = 15.0  # after so long, a reply that was being written is taken to be whole

_Stamp = tuple[tuple[int, int, int], ...]


class MirrorStatus(NamedTuple):
    done: int  # bytes, of the first pass
    total: int
    loading: bool
    problems: list[str]


class _StoppedError(Exception):
    pass


@dataclass(slots=True)
class _Followed:
    importer: Importer
    named: bool
    stamp: _Stamp = ()
    quiet_at: float | None = None


class Mirror:
    """Open `path` to read what the files hold. It is deleted on `close`, and `notes` outlives it."""

    def __init__(self, paths: Iterable[str | os.PathLike[str]]) -> None:
        self._paths = [Path(path).expanduser() for path in paths]
        check_exist(self._paths)
        self.notes = KeptNotes(self._paths)
        self._folder = tempfile.TemporaryDirectory(prefix="forensics-", ignore_cleanup_errors=True)
        self.path = Path(self._folder.name, "copy.db")
        self._files: dict[Path, _Followed] = {}
        self._finished = self._done = self._total = 0
        self._fault: str | None = None
        self._loaded, self._stop = threading.Event(), threading.Event()
        self._thread: threading.Thread | None = None
        self._wakeups = Wakeups()
        self._watched: tuple[list[Path], list[str]] = [], []

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Creates the database, and fills it on a thread of its own."""
        store = EventStore(self.path)
        self._thread = threading.Thread(target=self._run, args=(store,), name="forensics-mirror", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._wakeups.wake()
        if self._thread:
            self._thread.join(5)
        self._folder.cleanup()

    def status(self) -> MirrorStatus:
        """Cheap enough to poll."""
        problems = [self._fault] if self._fault else []
        for file in list(self._files.values()):
            outcome = file.importer.outcome
            problems += outcome.problems
            if outcome.unknown and file.named:
                problems.append(refusal(outcome))
        return MirrorStatus(self._done, self._total, not self._loaded.is_set(), problems)

    def wait(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Returns once all that the files held at the start is in."""
        while not self._loaded.wait(0.1):
            if progress:
                progress(self._done, self._total)

    def _run(self, store: EventStore) -> None:
        try:
            with store, self._wakeups, suppress(_StoppedError):
                batch, seen = Batch(store), None
                while not self._stop.is_set():
                    began = time.thread_time()
                    stamps = self._look()
                    cost = time.thread_time() - began
                    self._total = self._total or sum(stamp[0][1] for stamp in stamps.values() if stamp)
                    self._follow_all(batch, stamps)
                    batch.commit()
                    if seen is None:
                        self._restore_notes(store)
                        self._loaded.set()
                    elif stamps != seen:
                        self._wakeups.changed()
                        announce(self.path)
                    seen = stamps
                    self._stop.wait(cost * 4)  # however often it is woken
                    self._wakeups.sleep(max(_LEAST_PAUSE, cost / _LOOKING_SHARE))
        except ForensicsError as error:
            self._fault = str(error)
        finally:
            self._loaded.set()

    def _look(self) -> dict[Input, _Stamp]:
        """The files as they stand. It asks to be woken for them, and for the folders on the way."""
        folders: list[str] = []
        stamps = {found: _stamp(found.path) for found in inputs_in(self._paths, folders.append)}
        named = [found.path for found in stamps if found.named]
        if (named, folders) != self._watched:
            self._watched = named, folders
            self._wakeups.watch((file for path in named for file in database_files(path)), map(Path, folders))
        return stamps

    def _restore_notes(self, store: EventStore) -> None:
        try:
            store.append(self.notes.load(store.reader.has_session), ledger=True)
        except StoreError as error:  # the files can be followed all the same
            self._fault = f"earlier notes are not shown: {error}"

    def _follow_all(self, batch: Batch, stamps: dict[Input, _Stamp]) -> None:
        inputs = {found.path: found for found in stamps}

        def follow(path: Path) -> None:
            self._follow(batch, inputs[path], stamps[inputs[path]], None if path in subagents else subagents)

        subagents = SubagentFiles(inputs, follow)
        for path in sorted(inputs, key=subagents.__contains__):
            follow(path)

    def _follow(self, batch: Batch, found: Input, stamp: _Stamp, subagents: SubagentFiles | None) -> None:
        file = self._files.get(found.path)
        if file is None:
            file = self._files[found.path] = _Followed(
                Importer(batch, str(found.path), self._advance), found.named
            )
            file.importer.subagents = subagents
        if stamp and stamp != file.stamp:
            settled = not self._loaded.is_set() and time.time() - stamp[0][2] / 1e9 > _QUIET_SECONDS
            file.stamp, file.quiet_at = stamp, time.monotonic() + _QUIET_SECONDS
            file.importer.read_file(found.path, growing=True)
            self._finished += stamp[0][1]
            self._advance(0)
            if settled:
                file.quiet_at = 0
        if file.quiet_at is not None and time.monotonic() >= file.quiet_at:
            file.quiet_at = None
            file.importer.settle()

    def _advance(self, read: int) -> None:
        self._done = min(self._total, self._finished + read)
        if self._stop.is_set():
            raise _StoppedError


def _stamp(path: Path) -> _Stamp:
    """Changes when a file does. A database may change only in its log."""
    found = []
    for name in (str(path), f"{path}-wal"):
        with suppress(OSError):
            status = os.stat(name)  # noqa: PTH116 (runs for every file on every look)
            once = not stat.S_ISREG(status.st_mode)  # a pipe
            found.append((0, 0, 0) if once else (status.st_ino, status.st_size, status.st_mtime_ns))
    return tuple(found)
