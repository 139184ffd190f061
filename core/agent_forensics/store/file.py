"""The evidence file as a writer holds it: creation, transactions and checkpoints."""

import logging
import os
import sqlite3
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from agent_forensics.errors import LegacyFileError, StoreError
from agent_forensics.model.records import Record
from agent_forensics.store import schema
from agent_forensics.store.appender import Appender
from agent_forensics.store.chain import KEY_VARIABLE, key_check
from agent_forensics.store.database import Database, Identity, connect, create_private, execute_by, identity

_log = logging.getLogger("agent_forensics")


class WritableFile:
    """Every method expects the caller to hold `database.lock`, and a `time.monotonic` deadline for locks."""

    def __init__(self, path: Path, key: bytes | None) -> None:
        self.path = path
        self.key = key
        self.sync_every_commit = False
        self.database = Database(self._connect)
        self.appender = Appender(key)
        self._name = str(path)
        self._identity: Identity | None = None
        self._wal_identity: Identity | None = None
        self._deadline = 0.0

    def open(self, deadline: float) -> sqlite3.Connection:
        """Connects, creating the file if need be. An existing file's bytes stay as they are."""
        if self.database.connection and identity(self._name) != self._identity:
            _log.warning("%s was moved or deleted; new events go to whatever now has that name", self.path)
            self._leave_moved_file()
        self._deadline = deadline
        return self.database.open()

    def begin(self, deadline: float) -> sqlite3.Connection:
        """Takes the write lock."""
        connection = self.open(deadline)
        if self._wal_identity is None:
            execute_by(deadline, connection, "PRAGMA journal_mode = WAL")
            connection.execute(f"PRAGMA synchronous = {'FULL' if self.sync_every_commit else 'NORMAL'}")
            execute_by(deadline, connection, "BEGIN IMMEDIATE")
            self._wal_identity = identity(self._name + "-wal")
        else:
            execute_by(deadline, connection, "BEGIN IMMEDIATE")
        return connection

    def rollback(self) -> None:
        """Undoes whatever a failed or interrupted transaction did."""
        self.appender.forget()
        if self.database.connection:
            try:
                self.database.connection.rollback()
            except sqlite3.Error:
                self.database.close()

    def commit(self, records: Iterable[Record], deadline: float, ledger: int = 0) -> int:
        """Stores records in one transaction, and returns how many were new."""
        try:
            connection = self.begin(deadline)
            added = self.appender.append(connection, records, ledger)
            connection.execute("COMMIT")
        except BaseException:
            self.rollback()
            raise
        return added

    def sync(self) -> None:
        """Makes the commits so far survive a power cut. It needs no lock."""
        # SQLite takes no lock on the log itself, so opening and closing it drops none.
        with suppress(OSError), Path(self._name + "-wal").open("r+b") as log:
            os.fsync(log.fileno())

    def checkpoint(self, deadline: float) -> bool:
        """Copies the log into the main file, and says whether readers let all of it through."""
        if not self.database.connection or identity(self._name) != self._identity:
            return True  # closed or deleted meanwhile, and housekeeping must not bring it back
        # Before SQLite 3.51.3, a checkpoint beside another connection's commit can lose that commit.
        # So one connection holds the write lock while a second one checkpoints.
        try:
            self.begin(deadline)
            with closing(connect(self.path, "rw", timeout=0)) as second:
                busy, frames, copied = second.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        finally:
            if self.database.connection:
                self.database.connection.rollback()
        return bool(not busy and frames == copied)

    def empty_log(self) -> None:
        """A log that is left behind would be applied to any file that later takes this one's name."""
        if connection := self.database.connection:
            connection.execute("PRAGMA busy_timeout = 100")  # so that it waits for the write lock
            try:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            finally:
                connection.execute("PRAGMA busy_timeout = 0")

    def close(self) -> None:
        """Releases the file, which gets its latest events even if it has been moved. It takes the lock."""
        with self.database.lock:
            if self.database.connection and identity(self._name) != self._identity:
                self._leave_moved_file()
            self.database.close()

    def _connect(self) -> sqlite3.Connection:
        left_over = {name: identity(name) for name in (self._name + "-wal", self._name + "-shm")}
        if create_private(self.path):
            # Another process may still hold the log of a deleted file, and we must not share it.
            for name, old in left_over.items():
                if old and identity(name) == old:
                    with suppress(OSError):
                        Path(name).unlink()
        self._identity, self._wal_identity = identity(self._name), None
        connection = connect(self.path, "rw", timeout=max(0, self._deadline - time.monotonic()))
        try:
            connection.execute("PRAGMA wal_autocheckpoint = 0")
            connection.execute(f"PRAGMA journal_size_limit = {64 << 20}")
            if self._is_empty(connection):
                self._initialise(connection)
            self._check_key(connection.execute("SELECT key_check FROM file").fetchone()[0])
            connection.execute("PRAGMA busy_timeout = 0")
        except BaseException:
            connection.close()
            raise
        return connection

    def _initialise(self, connection: sqlite3.Connection) -> None:
        execute_by(self._deadline, connection, "PRAGMA journal_mode = WAL")
        execute_by(self._deadline, connection, "BEGIN IMMEDIATE")
        if self._is_empty(connection):  # unless another process got here first
            schema.create(connection, key_check(self.key))
        connection.execute("COMMIT")

    def _is_empty(self, connection: sqlite3.Connection) -> bool:
        kind = schema.identify(connection, self.path)
        if kind == "legacy":
            raise LegacyFileError(f"{self.path} is an agent-forensics 0.4 database")
        return kind == "empty"

    def _check_key(self, expected: bytes | None) -> None:
        if expected == key_check(self.key):
            return
        if expected is None:
            raise StoreError(f"{self.path} was started without a chain key, so use a new file or no key")
        raise StoreError(f"{self.path} has a keyed chain: to write to it, set {KEY_VARIABLE} to its key")

    def _leave_moved_file(self) -> None:
        """The file was deleted, renamed or replaced, and its log must not be applied to the next one."""
        with suppress(sqlite3.Error):
            self.empty_log()
        self.database.close()
        if self._wal_identity and identity(self._name + "-wal") == self._wal_identity:
            for suffix in ("-wal", "-shm"):
                with suppress(OSError):
                    Path(self._name + suffix).unlink()
