"""An SQLite connection that opens when needed and never crosses a fork."""

import os
import sqlite3
import sys
import threading
import time
import weakref
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import msgspec

from agent_forensics import forks
from agent_forensics.errors import BusyError, StoreError

Identity = tuple[int, int]
Stamp = tuple[int, int, int, int]  # an identity, a size and a time

_FIRST_PAUSE = 0.0002

# What decoding a damaged or edited row can raise.
MALFORMED = (ValueError, TypeError, AttributeError, zlib.error, msgspec.MsgspecError)


class Database:
    """`with database as connection` gives one thread at a time the connection."""

    def __init__(
        self,
        connect: Callable[[], sqlite3.Connection],
        disconnect: Callable[[sqlite3.Connection], None] = sqlite3.Connection.close,
    ) -> None:
        self.lock = threading.RLock()
        self.connection: sqlite3.Connection | None = None
        self._connect, self._disconnect = connect, disconnect
        _databases[id(self)] = self

    def __enter__(self) -> sqlite3.Connection:
        try:
            self.lock.acquire()
            return self.open()
        except BaseException:
            with suppress(RuntimeError):  # interrupted while waiting for it
                self.lock.release()
            raise

    def __exit__(self, *_: object) -> None:
        self.lock.release()

    def __del__(self) -> None:
        self.close()

    def open(self) -> sqlite3.Connection:
        """The connection, for a caller that holds `lock`."""
        if self.connection is None:
            self.connection = self._connect()
        return self.connection

    def close(self) -> None:
        """Closes the connection; the next use opens another."""
        with self.lock:
            connection, self.connection = self.connection, None
            if connection:
                self._disconnect(connection)


def connect(path: Path, mode: str, timeout: float = 5) -> sqlite3.Connection:
    """Opens a file in an SQLite URI `mode`, with transactions left to the caller."""
    name = quote(os.fsencode(path), safe="")  # slashes too, or a network path would be read as a host
    return sqlite3.connect(
        f"file:{name}?mode={mode}", uri=True, timeout=timeout, isolation_level=None, check_same_thread=False
    )


def create_private(path: Path) -> bool:
    """Makes an empty file that only its owner can read; False if one is there."""
    # Exclusive, because opening and closing a live database would drop this process's locks on it.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        return True
    return False


def beside(path: Path, suffix: str) -> Path:
    """A file that is named after another."""
    return path.with_name(path.name + suffix)


def stamp(path: str | Path) -> Stamp | None:
    """Changes when a file is written or replaced; None if there is none."""
    try:
        status = os.stat(path)  # noqa: PTH116 (runs on every commit, and Path.stat is slower)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def identity(path: str | Path) -> Identity | None:
    """What tells this file from another that takes its name; None if there is none."""
    found = stamp(path)
    return found and found[:2]


def sync(descriptor: int) -> None:
    """Returns once a file's bytes would survive a power cut."""
    if sys.platform == "darwin":  # its fsync leaves them in the drive's cache
        import fcntl

        with suppress(OSError):  # not every file system has this
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def is_busy(error: Exception) -> bool:
    """Whether another connection was in the way."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL) or isinstance(error, BusyError)


def execute_by(deadline: float, connection: sqlite3.Connection, statement: str) -> bool:
    """Retries a locking statement until a `time.monotonic` deadline, and says whether it had to wait."""
    pause = _FIRST_PAUSE  # longer even than SQLite's own back-off
    while True:
        try:
            connection.execute(statement)
        except sqlite3.OperationalError as error:
            if not is_busy(error) or time.monotonic() >= deadline:
                raise
            time.sleep(pause)
            pause = min(pause * 2, 0.004)
        else:
            return pause > _FIRST_PAUSE


def explain_error(error: Exception, path: Path) -> StoreError:
    """An SQLite or system error as one line that names the file."""
    if isinstance(error, StoreError):
        return error
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_NOTADB:
        return StoreError(f"{path} is not a database")
    if code == sqlite3.SQLITE_CORRUPT or not isinstance(error, OSError | sqlite3.Error):
        return StoreError(f"{path} is damaged; `forensics recover` copies out what can still be read")
    if code == sqlite3.SQLITE_READONLY:
        return StoreError(f"{path} is read-only")
    if isinstance(error, PermissionError) and not os.access(path, os.F_OK):
        return StoreError(f"cannot use {path}: {error.strerror}")
    if path.is_dir():
        return StoreError(f"{path} is a folder, not a database file")
    if not path.parent.is_dir():
        return StoreError(f"cannot use {path}: its folder does not exist")
    return StoreError(f"cannot use {path}: {getattr(error, 'strerror', None) or error}")


# SQLite keeps each file's locks in process memory, but a child does not inherit the locks themselves.
# With any connection open at a fork, even the child's new ones would believe in locks they lack.
_databases: weakref.WeakValueDictionary[int, Database] = weakref.WeakValueDictionary()
_forking = threading.local()
_inherited: list[sqlite3.Connection] = []


def _before_fork() -> None:
    held = _forking.held = list[Database]()
    deadline, blocked = time.monotonic() + 5, None
    while time.monotonic() < deadline:
        forks.wait_for_imports()
        # Whoever has the one that we wait for may need another, so we wait with none held.
        if blocked and blocked.lock.acquire(timeout=0.1):
            held.append(blocked)
        blocked = _take_all(held)
        if blocked:
            _release_all()
        elif not _close_all(held):  # closing takes time, in which another thread may have opened more
            return
    _take_all(held)
    _close_all(held)


def _close_all(databases: list[Database]) -> bool:
    """Says whether any was open."""
    connected = [database for database in databases if database.connection]
    for database in connected:
        database.close()
    return bool(connected)


def _take_all(held: list[Database]) -> Database | None:
    """Takes every lock that is free, and returns one that is not."""
    blocked = None
    for reference in _databases.valuerefs():
        if database := reference():
            if database.lock.acquire(blocking=False):
                held.append(database)
            else:
                blocked = database
    return blocked


def _release_all() -> None:
    while getattr(_forking, "held", None):  # this module may have been loaded since the fork began
        _forking.held.pop().lock.release()


def _after_fork_in_child() -> None:
    _forking.held = []
    for database in list(_databases.values()):
        database.lock = threading.RLock()
        if database.connection:  # its thread would not let go. It may be neither used nor closed
            _inherited.append(database.connection)
            database.connection = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_release_all, after_in_child=_after_fork_in_child
    )
