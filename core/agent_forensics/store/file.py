"""The evidence file as a writer holds it: creation, transactions and checkpoints."""

import logging
import sqlite3
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from agent_forensics.errors import LegacyFileError, StoreError
from agent_forensics.model.records import Record
from agent_forensics.store import log_owner, schema, stray_logs
from agent_forensics.store.appender import Appender
from agent_forensics.store.chain import KEY_VARIABLE, key_check
from agent_forensics.store.database import (
    Database,
    Identity,
    Stamp,
    beside,
    connect,
    create_private,
    execute_by,
    identity,
    stamp,
    sync,
)

_FULL_SYNCS = "PRAGMA fullfsync = ON"  # on macOS, a plain sync leaves the bytes in the drive's cache

_log = logging.getLogger("agent_forensics")


class Checkpoint(NamedTuple):
    busy: int
    frames: int
    copied: int

    @property
    def whole(self) -> bool:
        return not self.busy and self.frames == self.copied


class WritableFile:
    """Every method expects the caller to hold `database.lock`, and a `time.monotonic` deadline for locks."""

    def __init__(self, path: Path, key: bytes | None) -> None:
        self.path = path
        self.key = key
        self.sync_every_commit = False
        self.database = Database(self._connect, self._disconnect)
        self.appender = Appender(key)
        self._name = str(path)
        self._log_path = beside(path, log_owner.LOG)
        self._stamp: Stamp | None = None
        self._log_identity: Identity | None = None  # set by this connection's first transaction
        self._deadline = 0.0

    def open(self, deadline: float) -> sqlite3.Connection:
        """Connects, creating the file if need be. An existing file's bytes stay as they are."""
        self._deadline = deadline
        if stamp(self._name) != self._stamp:
            self.leave_if_replaced()
        return self.database.open()

    def leave_if_replaced(self) -> None:
        """Lets go of a file that is no longer the one that has this name."""
        if not self.database.connection:
            return
        now = stamp(self._name)
        # Before its first transaction a connection has claimed nothing, so any change could be anything.
        if self._parted(now) or (now != self._stamp and (not self._log_identity or self._overwritten())):
            self.database.close()
        else:
            self._stamp = now

    def begin(self, deadline: float) -> sqlite3.Connection:
        """Takes the write lock."""
        connection = self.open(deadline)
        if self._log_identity is None:
            execute_by(deadline, connection, "PRAGMA journal_mode = WAL")
            connection.execute(f"PRAGMA synchronous = {'FULL' if self.sync_every_commit else 'NORMAL'}")
            execute_by(deadline, connection, "BEGIN IMMEDIATE")
            log_owner.claim(self.path, _file_id(connection))
            self._log_identity = identity(self._log_path)
        elif execute_by(deadline, connection, "BEGIN IMMEDIATE") and stamp(self._name) != self._stamp:
            self.leave_if_replaced()  # it may have happened while we waited
            if not self.database.connection:
                return self.begin(deadline)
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
        with suppress(OSError), self._log_path.open("r+b") as log:
            sync(log.fileno())

    def checkpoint(self, deadline: float) -> bool:
        """Copies the log into the main file, and says whether readers let all of it through."""
        self.leave_if_replaced()
        if not self.database.connection:
            return True  # closed or deleted meanwhile, and housekeeping must not bring it back
        try:
            self.begin(deadline)
            self.sync()  # or SQLite would, between the last look at the file and writing into it
            self.leave_if_replaced()
            return not self.database.connection or self.copy_log(self.database.connection).whole
        finally:
            if self.database.connection:
                self.database.connection.rollback()

    def copy_log(self, locking: sqlite3.Connection, timeout: float = 0) -> Checkpoint:
        """A checkpoint, for a caller whose connection holds the write lock."""
        # Before SQLite 3.51.3, a checkpoint beside another connection's commit can lose that commit.
        # So one connection holds the write lock while a second one checkpoints.
        log_owner.begin_copying(self.path)
        with closing(connect(self.path, "rw", timeout)) as second:
            second.execute(_FULL_SYNCS)
            done = Checkpoint(*second.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone())
        written = stamp(self._name)
        if (
            done.whole
            and not self._parted(written)
            and log_owner.claim(self.path, _file_id(locking), done.frames)
        ):
            self._stamp = written
        elif self._overwritten():
            _log.error(
                "%s was overwritten while its log was being copied in: copy that file again", self.path
            )
        return done

    def empty_log(self) -> None:
        """Copies the log and cuts it to nothing, unless someone is using it."""
        if self.database.connection:
            _empty_log(self.database.connection)

    def _connect(self) -> sqlite3.Connection:
        stray_logs.drop_unused_owner(self.path)
        stray_logs.clear_the_way(self.path, self._deadline)
        created = create_private(self.path)
        if not created:
            stray_logs.fetch_log(self.path)
        if self._stamp and (created or self._stamp[:2] != identity(self._name)):
            _log.warning(
                "%s was moved, deleted or replaced; new events go to what now has that name", self.path
            )
        self._stamp, self._log_identity = stamp(self._name), None
        self.appender.forget()  # this may be an earlier copy of the file that it knew
        connection = connect(self.path, "rw", timeout=max(0, self._deadline - time.monotonic()))
        try:
            connection.execute("PRAGMA wal_autocheckpoint = 0")
            connection.execute(_FULL_SYNCS)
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
        """The tables go in before there is a log, so that the file by itself always says which it is."""
        connection.execute("PRAGMA synchronous = OFF")  # turning the log on syncs these pages too
        execute_by(self._deadline, connection, "BEGIN IMMEDIATE")
        if self._is_empty(connection):  # unless another process got here first
            schema.create(connection, key_check(self.key))
        connection.execute("COMMIT")
        connection.execute("PRAGMA synchronous = FULL")
        execute_by(self._deadline, connection, "PRAGMA journal_mode = WAL")
        self._stamp = stamp(self._name)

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

    def _parted(self, now: Stamp | None) -> bool:
        """Whether the file or its log no longer has the name that it was opened by."""
        if not (now and self._stamp and now[:2] == self._stamp[:2]):
            return True
        return self._log_identity is not None and self._log_identity != identity(self._log_path)

    def _overwritten(self) -> bool:
        owner = log_owner.owner_of(self.path)
        in_place = self._stamp and self._stamp[:2] == identity(self._name)
        return bool(in_place and owner and log_owner.is_foreign(self.path, owner))

    def _disconnect(self, connection: sqlite3.Connection) -> None:
        """However it comes to close, the log goes into its own file and no other."""
        now = stamp(self._name)
        try:
            if self._parted(now) and not self._overwritten():
                with suppress(sqlite3.Error):
                    connection.rollback()
                    _empty_log(connection)
            if now != self._stamp:
                with suppress(OSError, StoreError):  # the next connection tries again
                    stray_logs.clear_the_way(self.path, time.monotonic() + 0.1)
        finally:
            connection.close()
        stray_logs.drop_unused_owner(self.path)


def _file_id(connection: sqlite3.Connection) -> str:
    return str(connection.execute("SELECT id FROM file").fetchone()[0])


def _empty_log(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA busy_timeout = 100")  # so that it waits for the write lock
    try:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    finally:
        connection.execute("PRAGMA busy_timeout = 0")
