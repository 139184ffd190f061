"""Records that wait for a locked or full database, kept in files so that they outlive their process."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from agent_forensics.model.records import Content, Record, digest_of
from agent_forensics.store.database import beside, identity, sync
from agent_forensics.store.places import state_folder

WAITING = ".waiting"
_IN_MEMORY = Path("/dev/shm")

# One line is one call: its records with their parts' text left out, and the text that is new to the file.
_Line = tuple[list[Record], list[Content]]


class Spool:
    """One writer's file of waiting records. Any writer may take any file, as storing twice adds nothing."""

    def __init__(self, database: Path) -> None:
        self._database = database
        self.folder = beside(database, WAITING)  # where this writer last left any
        self.lock = threading.RLock()
        self._path: Path | None = None
        self._started: list[Path] = []  # that one, and those before it
        self._written: set[bytes] = set()

    def add(self, records: list[Record], *, durable: bool = False) -> None:
        """Appends one call's records; raises OSError if no disk will have them."""
        with self.lock:
            with suppress(OSError):
                if self._path and self._append(records, durable):
                    return
            failure = OSError(f"{self.folder} keeps vanishing")
            for folder in _folders_for(self._database):
                self.folder = folder
                for _ in range(5):
                    try:
                        if self._append(records, durable):
                            return
                    except FileNotFoundError:  # another writer removed the emptied folder
                        continue
                    except OSError as error:
                        failure = error
                        break
            raise failure

    def clear(self) -> None:
        """Drops this writer's files, once all of them are in the database."""
        with self.lock:
            self.remove(self._started)
            self._path, self._started = None, []
            self.folder = beside(self._database, WAITING)

    def take_others(self) -> list[Path]:
        """Claims other writers' files, oldest first. A live owner finds its file gone and starts another."""
        taken = []
        for path in files_for(self._database):
            if path != self._path:
                with suppress(OSError):  # Windows refuses while the owner has it open
                    taken.append(path.rename(path.with_stem(f"{path.stem[:20]}-{os.urandom(4).hex()}")))
        return taken

    def remove(self, paths: list[Path]) -> None:
        """Deletes files whose records are stored, and their folders if that empties them."""
        for path in paths:
            with suppress(OSError):
                path.unlink(missing_ok=True)
                path.parent.rmdir()

    def _append(self, records: list[Record], durable: bool) -> bool:
        if self._path is None or not self._path.exists():
            elsewhere = self.folder.parent != self._database.parent
            self.folder.mkdir(0o700, parents=elsewhere, exist_ok=True)
            if elsewhere and not _is_own(self.folder):
                raise PermissionError(f"{self.folder} is someone else's")
            self._path, self._written = self.folder / f"{time.time_ns():020}-{os.getpid()}.jsonl", set()
            self._started.append(self._path)
        path, self._path = self._path, None  # a write that fails may leave half a line, so start anew
        new: dict[bytes, Content] = {}

        def without_text(content: Content) -> Content:
            if content.digest not in self._written:
                new[content.digest] = content
            return Content(content.digest, "")

        line = msgspec.json.encode(([_with_parts(r, without_text) for r in records], list(new.values())))
        with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            if self._written and not file.tell():
                return False
            file.write(line + b"\n")
            file.flush()
            if durable:
                sync(file.fileno())
            status = os.fstat(file.fileno())
        if identity(path) != (status.st_dev, status.st_ino):
            return False  # taken meanwhile, perhaps before this line was in it
        self._path = path
        self._written.update(new)
        return True


def files_for(database: Path) -> list[Path]:
    """The files of records that wait for a database, oldest first."""
    near, *elsewhere = _folders_for(database)
    files = [path for folder in (near, *filter(_is_own, elsewhere)) for path in files_in(folder)]
    return sorted(files, key=lambda path: path.name)


def files_in(folder: Path) -> list[Path]:
    """The spool files of one folder."""
    try:
        return sorted(folder.glob("*.jsonl"))
    except OSError:
        return []


def _folders_for(database: Path) -> list[Path]:
    """Beside it; then, for a disk that is full or gone, in the user's state folder and in memory."""
    name = digest_of(os.fsencode(database)).hex()[:24]
    folders = [beside(database, WAITING)]
    with suppress(RuntimeError):  # there is no home folder
        folders.append(state_folder("waiting") / name)
    if _IN_MEMORY.is_dir():
        folders.append(_IN_MEMORY / f"forensics-{os.getuid()}-{name}")
    return folders


def _is_own(folder: Path) -> bool:
    """Anyone can make a folder in a shared place, to read what we leave there or to slip events in."""
    try:
        return not hasattr(os, "getuid") or folder.lstat().st_uid == os.getuid()
    except OSError:
        return False


def read(path: Path) -> Iterator[Record]:
    """A file's records, less any last line that a kill cut short, whose call never returned."""
    known: dict[bytes, Content] = {}
    with suppress(FileNotFoundError, msgspec.DecodeError, KeyError), path.open("rb") as file:
        for line in file:
            records, contents = msgspec.json.decode(line, type=_Line)
            known.update((content.digest, content) for content in contents)
            for record in records:
                yield _with_parts(record, lambda content: known[content.digest])


def _with_parts(record: Record, change: Callable[[Content], Content]) -> Record:
    parts = {
        key: list(map(change, part)) if isinstance(part, list) else change(part)
        for key, part in record.parts.items()
    }
    return msgspec.structs.replace(record, parts=parts)
