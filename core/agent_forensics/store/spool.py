"""Records that wait for a locked database, kept beside it so that they outlive their process."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from agent_forensics.model.records import Content, Record
from agent_forensics.store.database import identity

# One line is one call: its records with their parts' text left out, and the text that is new to the file.
_Line = tuple[list[Record], list[Content]]


class Spool:
    """One writer's file of waiting records. Any writer may take any file, as storing twice adds nothing."""

    def __init__(self, database: Path) -> None:
        self.folder = spool_folder(database)
        self.lock = threading.RLock()
        self._path: Path | None = None
        self._written: set[bytes] = set()

    def add(self, records: list[Record]) -> None:
        """Appends one call's records; raises OSError if the disk will not have them."""
        with self.lock:
            for _ in range(5):
                with suppress(FileNotFoundError):  # another writer removed the emptied folder
                    if self._append(records):
                        return
            raise OSError(f"{self.folder} keeps vanishing")

    def clear(self) -> None:
        """Drops this writer's file, once all of it is in the database."""
        with self.lock:
            if self._path:
                self.remove([self._path])
                self._path = None

    def take_others(self) -> list[Path]:
        """Claims other writers' files, oldest first. A live owner finds its file gone and starts another."""
        taken = []
        for path in files_in(self.folder):
            if path != self._path:
                with suppress(OSError):  # Windows refuses while the owner has it open
                    taken.append(path.rename(path.with_stem(f"{path.stem[:20]}-{os.urandom(4).hex()}")))
        return taken

    def remove(self, paths: list[Path]) -> None:
        """Deletes files whose records are stored, and the folder if that empties it."""
        with suppress(OSError):
            for path in paths:
                path.unlink(missing_ok=True)
            self.folder.rmdir()

    def _append(self, records: list[Record]) -> bool:
        if self._path is None or not self._path.exists():
            self.folder.mkdir(0o700, exist_ok=True)
            self._path, self._written = self.folder / f"{time.time_ns():020}-{os.getpid()}.jsonl", set()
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
            status = os.fstat(file.fileno())
        if identity(path) != (status.st_dev, status.st_ino):
            return False  # taken meanwhile, perhaps before this line was in it
        self._path = path
        self._written.update(new)
        return True


def spool_folder(database: Path) -> Path:
    """Where a database's waiting records are."""
    return database.with_name(database.name + ".waiting")


def files_in(folder: Path) -> list[Path]:
    """The spool files, oldest first."""
    try:
        return sorted(folder.glob("*.jsonl"))
    except OSError:
        return []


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
