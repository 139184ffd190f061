"""Notices when anything but our own transactions has written to a sidecar.

SQLite keeps no checksums, so zeros inside a page would just read as fewer words or rows. Reading the
whole file to check it would take longer than a search. So after each write we note the size and times
of the file and its log, and believe neither once those have changed.
"""

import os
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from agent_forensics.store.database import beside, connect, create_private, execute_by, is_busy

SEAL = "-seal"

_UNWRITTEN, _LIFTED = 0, -1  # a writer that is killed leaves it lifted, and the rest to SQLite
_RECENT_NS = 2_000_000_000  # the coarsest step of any file system's clock


class BrokenSealError(sqlite3.DatabaseError):
    """The sidecar is not as we left it."""


class Seal:
    """Kept as the `user_version` of an empty database, whose lock also has writers take turns."""

    def __init__(self, sidecar: Path) -> None:
        self._names = str(sidecar), f"{sidecar}-wal"
        self._path = beside(sidecar, SEAL)
        self._accepted: int | None = None

    def check(self) -> None:
        """Raises BrokenSealError. While another viewer is writing, the check that it made stands."""
        if self._state() == self._accepted:
            return
        try:
            with closing(self._connect()) as connection:
                connection.execute("BEGIN")
                self._compare(connection)
        except sqlite3.OperationalError as error:
            if not is_busy(error):
                raise

    @contextmanager
    def lifted(self, timeout: float) -> Iterator[None]:
        """Checks it, lets the caller write, and seals what is there afterwards."""
        with closing(self._connect()) as connection:
            deadline = time.monotonic() + timeout
            execute_by(deadline, connection, "PRAGMA synchronous = OFF")
            execute_by(deadline, connection, "PRAGMA journal_mode = OFF")
            execute_by(deadline, connection, "BEGIN EXCLUSIVE")
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")  # so that the lock outlasts the commit
            self._compare(connection)
            connection.execute(f"PRAGMA user_version = {_LIFTED}")
            connection.execute("COMMIT")
            try:
                yield
            finally:
                self._backdate()
                self._accepted = self._state()
                with suppress(sqlite3.Error):  # it has been deleted meanwhile
                    connection.execute(f"PRAGMA user_version = {self._accepted}")

    def _connect(self) -> sqlite3.Connection:
        create_private(self._path)
        return connect(self._path, "rw", timeout=0)

    def _compare(self, connection: sqlite3.Connection) -> None:
        (sealed,) = connection.execute("PRAGMA user_version").fetchone()
        state = self._state()
        if sealed not in (state, _LIFTED):
            raise BrokenSealError("it was changed by something else")
        self._accepted = state

    def _state(self) -> int:
        main, log = map(_status, self._names)
        if not (main or log):
            return _UNWRITTEN
        # The log's ctime is left out, because SQLite changes it on opening when it runs as root.
        seen = [main and (main.st_ino, main.st_size, main.st_mtime_ns, main.st_ctime_ns)]
        return zlib.crc32(repr([*seen, log and (log.st_size, log.st_mtime_ns)]).encode()) >> 1 | 1

    def _backdate(self) -> None:
        """Or a write within the same tick of the clock as ours would leave the same time."""
        earlier = time.time_ns() - _RECENT_NS
        for name in self._names:
            if (status := _status(name)) and status.st_mtime_ns > earlier:
                with suppress(OSError):
                    os.utime(name, ns=(earlier, earlier))


def _status(name: str) -> os.stat_result | None:
    """None for an empty file too, as SQLite makes and deletes an empty log at will."""
    try:
        status = os.stat(name)  # noqa: PTH116 (runs for every query)
    except OSError:
        return None
    return status if status.st_size else None
