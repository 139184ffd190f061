"""The folder of derived databases beside an evidence file. Any of it can be deleted at any time."""

import os
import sqlite3
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from agent_forensics import forks
from agent_forensics.model.records import digest_of
from agent_forensics.store.database import (
    Database,
    Identity,
    connect,
    create_private,
    execute_by,
    explain_error,
    identity,
)
from agent_forensics.store.reader import Head, Reader

T = TypeVar("T")

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_DAMAGE_MESSAGES = ("no such table", "vtable constructor failed", "Could not decode", "unsupported file")
_LOCK_SECONDS = 30
_UNUSED_SECONDS = 86400


def sidecar_folder(evidence: Path) -> Path:
    """Where an evidence file's derived data is, if its folder can be written."""
    return evidence.with_name(evidence.name + ".index")


def remove_sidecars(evidence: Path, pattern: str = "*") -> None:
    """Deletes derived data. Whoever has it open notices, and starts again."""
    for path in list(sidecar_folder(evidence).glob(pattern)):
        path.unlink(missing_ok=True)


class _Scratch:
    """A private folder, deleted as soon as no sidecar holds it, as it has recorded text."""

    def __init__(self) -> None:
        import shutil
        import tempfile

        self.path = Path(tempfile.mkdtemp(prefix="forensics-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


_stand_ins: weakref.WeakValueDictionary[Path, _Scratch] = weakref.WeakValueDictionary()
_stand_ins_lock = forks.Lock()


def _stand_in(evidence: Path) -> _Scratch:
    """For a folder that cannot be written. A process has one, as its threads read what the others index."""
    with _stand_ins_lock:
        scratch = _stand_ins[evidence] = _stand_ins.get(evidence) or _Scratch()
        return scratch


class Sidecar:
    """One derived database, emptied whenever it is damaged or no longer describes the evidence.

    Its name holds a digest of `tables` and `signature`, so other versions and settings get their own.
    """

    def __init__(
        self, reader: Reader, name: str, tables: str, signature: str = "", *, shared: bool = True
    ) -> None:
        self._reader = reader
        self._tables = tables
        self._name = f"{name}-{digest_of((tables + signature).encode()).hex()[:10]}"
        self._shared = shared
        self._scratch: _Scratch | None = None
        self._path: Path | None = None
        self._identity: Identity | None = None
        self.database = Database(self._connect)
        self.openings = 0  # goes up with each connection, which may be to a new and empty file

    @property
    def path(self) -> Path:
        """The file, for work that `run` calls."""
        assert self._path
        return self._path

    def close(self) -> None:
        """Releases the file; a private one goes with its last user."""
        with self.database.lock:
            self.database.close()
            self._scratch = self._path = None

    def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Calls `work` with the connection; if the file turns out damaged, again with an empty one."""
        with self.database.lock:
            if self._path and identity(self._path) != self._identity:
                self.database.close()
            try:
                try:
                    return work(self.database.open())
                except sqlite3.DatabaseError as error:
                    if not (is_damage(error) or str(error).startswith(_DAMAGE_MESSAGES)):
                        raise
                    self.reset()
                    return work(self.database.open())
            except (sqlite3.Error, OSError) as error:
                raise explain_error(error, self._path or self._reader.path) from error

    def query(self, sql: str, parameters: Any = ()) -> list[Any]:
        """The rows of one statement."""
        return self.run(lambda connection: connection.execute(sql, parameters).fetchall())

    def current(self) -> Head | None:
        """The head that this was last brought up to; None when it is new or had to be emptied."""
        head = self.run(built_to)
        if head and not self._reader.continues(head):
            self.reset()
            return None
        return head

    def reset(self) -> None:
        """Deletes the files, with any text that they held."""
        with self.database.lock:
            self.database.close()
            if self._path:
                try:
                    for suffix in ("", "-wal", "-shm"):
                        self._path.with_name(self._path.name + suffix).unlink(missing_ok=True)
                except OSError:  # Windows, with another viewer on it
                    self._scratch = _Scratch()

    def _connect(self) -> sqlite3.Connection:
        if self._shared and not self._scratch:
            with suppress(OSError, sqlite3.OperationalError):  # a read-only or full folder, or someone else's
                return self._open(sidecar_folder(self._reader.path))
            self._scratch = _stand_in(self._reader.path)
        self._scratch = self._scratch or _Scratch()
        return self._open(self._scratch.path)

    def _remove_unused(self, folder: Path) -> None:
        """What earlier versions or settings built would otherwise stay for ever."""
        with suppress(OSError):
            for other in folder.glob(f"{self._name.rpartition('-')[0]}-*.db"):
                touched = max(path.stat().st_mtime for path in folder.glob(f"{other.name}*"))
                if other != self._path and touched < time.time() - _UNUSED_SECONDS:
                    remove_sidecars(self._reader.path, f"{other.name}*")

    def _open(self, folder: Path) -> sqlite3.Connection:
        with suppress(FileExistsError):
            folder.mkdir(0o700)
        self.openings += 1
        self._path = folder / f"{self._name}.db"
        create_private(self._path)
        if not os.access(self._path, os.W_OK):
            raise PermissionError(self._path)
        self._identity = identity(self._path)
        connection = connect(self._path, "rw", _LOCK_SECONDS)
        try:
            connection.execute("PRAGMA synchronous = OFF")  # what a power cut damages is rebuilt
            if not connection.execute("PRAGMA user_version").fetchone()[0]:
                self._remove_unused(folder)
                connection.execute("PRAGMA page_size = 16384")
                execute_by(time.monotonic() + _LOCK_SECONDS, connection, "PRAGMA journal_mode = WAL")
                with transaction(connection):
                    if not connection.execute("PRAGMA user_version").fetchone()[0]:
                        for statement in [
                            "CREATE TABLE built (file_id, generation, seq, link)",
                            *self._tables.split(";"),
                        ]:
                            connection.execute(statement)
                        connection.execute("PRAGMA user_version = 1")
        except BaseException:
            connection.close()
            raise
        return connection


def is_damage(error: BaseException) -> bool:
    """Whether an error says that the file is not a sound database."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE


def insert(connection: sqlite3.Connection, into: str, rows: Sequence[Sequence[Any]]) -> None:
    """Runs a statement that begins like `INSERT INTO table` for each row."""
    if rows:
        connection.executemany(f"{into} VALUES ({','.join('?' * len(rows[0]))})", rows)


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    """A write transaction on a sidecar, which other viewers may be writing too."""
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield


def built_to(connection: sqlite3.Connection) -> Head | None:
    """The evidence head that a sidecar has taken in."""
    row = connection.execute("SELECT * FROM built").fetchone()
    return Head(*row) if row else None


def mark_built(connection: sqlite3.Connection, head: Head) -> None:
    """Notes the evidence head, inside the transaction that took it in."""
    connection.execute(
        "INSERT OR REPLACE INTO built (rowid, file_id, generation, seq, link) VALUES (1, ?, ?, ?, ?)", head
    )
