"""A database derived from an evidence file, which can be deleted at any time."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from agent_forensics.index.folders import remember_folder, scratch_for, sidecar_folder
from agent_forensics.index.seal import SEAL, BrokenSealError, Seal
from agent_forensics.model.records import digest_of
from agent_forensics.store.database import (
    Database,
    Identity,
    beside,
    connect,
    create_private,
    execute_by,
    explain_error,
    identity,
)
from agent_forensics.store.places import Scratch
from agent_forensics.store.reader import Head, Reader

T = TypeVar("T")

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_DAMAGE_MESSAGES = ("no such table", "vtable constructor failed", "Could not decode", "unsupported file")
_TRIES = 4  # other viewers may be deleting a damaged file too
_LOCK_SECONDS, _CLOSING_SECONDS = 30, 1
_UNUSED_SECONDS = 86400


class Sidecar:
    """One derived database, emptied whenever it is damaged or no longer describes the evidence.

    Its name holds a digest of `tables` and `signature`, so other versions and settings get their own.
    One that is `private_to` some objects is temporary, and shared only with others of those very objects.
    """

    def __init__(
        self, reader: Reader, name: str, tables: str, signature: str = "", private_to: Sequence[object] = ()
    ) -> None:
        self._reader = reader
        self._tables = tables
        self._name = f"{name}-{digest_of((tables + signature).encode()).hex()[:10]}"
        self._private_to = private_to
        self._scratch: Scratch | None = None
        self._path: Path | None = None
        self._joined: Path | None = None
        self._identity: Identity | None = None
        self._seal: Seal
        self.database = Database(self._connect, self._disconnect)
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
            tries = _TRIES
            while True:
                try:
                    if self._path and identity(self._path) != self._identity:
                        self.database.close()
                    connection = self.database.open()
                    self._seal.check()
                    return work(connection)
                except (sqlite3.Error, OSError) as error:
                    vanished = self._path and identity(self._path) != self._identity
                    damaged = is_damage(error) or str(error).startswith(_DAMAGE_MESSAGES)
                    if not (tries := tries - 1) or not (damaged or vanished):
                        raise explain_error(error, self._path or self._reader.path) from error
                    if not vanished:
                        self.reset()

    @contextmanager
    def transaction(self, connection: sqlite3.Connection) -> Iterator[None]:
        """A write transaction, for work that `run` calls. Other viewers may be writing too."""
        with self._seal.lifted(_LOCK_SECONDS):
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield

    def mark_built(self, connection: sqlite3.Connection, head: Head) -> None:
        """Notes the evidence head, inside the transaction that took it in."""
        if not built_to(connection):
            remember_folder(self.path.parent, head.file_id)
        connection.execute(
            "REPLACE INTO built (rowid, file_id, generation, seq, link) VALUES (1, ?, ?, ?, ?)", head
        )

    def query(self, sql: str, parameters: Any = ()) -> list[Any]:
        """The rows of one statement."""
        return self.run(lambda connection: connection.execute(sql, parameters).fetchall())

    def execute(self, sql: str, parameters: Any = ()) -> None:
        """One statement that writes, in a transaction of its own."""

        def write(connection: sqlite3.Connection) -> None:
            with self.transaction(connection):
                connection.execute(sql, parameters)

        self.run(write)

    def join(self, path: Path) -> None:
        """Uses the file that another process has open, and raises StoreError once that is gone."""
        self._joined = path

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
                    _delete(self._path)
                except OSError:  # Windows, with another viewer on it
                    self._scratch = Scratch()

    def _connect(self) -> sqlite3.Connection:
        if self._joined:  # its name differs if the code has been upgraded since that process began
            if self.openings or self._joined.stem != self._name or not self._joined.exists():
                raise FileNotFoundError(self._joined)
            return self._open(self._joined.parent)
        if not (self._private_to or self._scratch):
            with suppress(OSError, sqlite3.OperationalError):  # a read-only or full folder, or someone else's
                return self._open(sidecar_folder(self._reader.path))
        self._scratch = self._scratch or scratch_for((self._reader.path, *map(id, self._private_to)))
        return self._open(self._scratch.path)

    def _disconnect(self, connection: sqlite3.Connection) -> None:
        """The last connection to close copies the log in, which is a write like any other."""
        if identity(self.path) == self._identity:
            with suppress(sqlite3.Error, OSError), self._seal.lifted(_CLOSING_SECONDS):
                connection.close()
        connection.close()

    def _remove_unused(self, folder: Path) -> None:
        """What earlier versions or settings built would otherwise stay for ever."""
        with suppress(OSError):
            for other in folder.glob(f"{self._name.rpartition('-')[0]}-*.db"):
                touched = max(path.stat().st_mtime for path in folder.glob(f"{other.name}*"))
                if other != self._path and touched < time.time() - _UNUSED_SECONDS:
                    _delete(other)

    def _open(self, folder: Path) -> sqlite3.Connection:
        with suppress(FileExistsError):
            folder.mkdir(0o700)
        self.openings += 1
        self._path = folder / f"{self._name}.db"
        self._seal = Seal(self._path)
        create_private(self._path)
        self._identity = identity(self._path)
        if not os.access(self._path, os.W_OK):
            raise PermissionError(self._path)
        self._seal.check()
        connection = connect(self._path, "rw", _LOCK_SECONDS)
        try:
            # Without syncs, a power cut could leave holes that the seal does not show.
            connection.execute(f"PRAGMA synchronous = {'OFF' if self._scratch else 'NORMAL'}")
            if not connection.execute("PRAGMA user_version").fetchone()[0]:
                self._remove_unused(folder)
                with self._seal.lifted(_LOCK_SECONDS):
                    self._create(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _create(self, connection: sqlite3.Connection) -> None:
        if connection.execute("PRAGMA user_version").fetchone()[0]:
            return  # another viewer got here first
        connection.execute("PRAGMA page_size = 16384")
        execute_by(time.monotonic() + _LOCK_SECONDS, connection, "PRAGMA journal_mode = WAL")
        connection.execute("BEGIN IMMEDIATE")
        with connection:
            for statement in [
                "CREATE TABLE built (file_id, generation, seq, link)",
                *self._tables.split(";"),
            ]:
                connection.execute(statement)
            connection.execute("PRAGMA user_version = 1")


def _delete(sidecar: Path) -> None:
    for suffix in ("", "-wal", "-shm", SEAL):
        beside(sidecar, suffix).unlink(missing_ok=True)


def is_damage(error: BaseException) -> bool:
    """Whether an error says that the file is not a sound sidecar."""
    return isinstance(error, BrokenSealError) or getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE


def insert(connection: sqlite3.Connection, into: str, rows: Sequence[Sequence[Any]]) -> None:
    """Runs a statement that begins like `INSERT INTO table` for each row."""
    if rows:
        connection.executemany(f"{into} VALUES ({','.join('?' * len(rows[0]))})", rows)


def built_to(connection: sqlite3.Connection) -> Head | None:
    """The evidence head that a sidecar has taken in."""
    row = connection.execute("SELECT * FROM built").fetchone()
    return Head(*row) if row else None
