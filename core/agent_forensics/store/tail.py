"""Follows an evidence file from an event loop."""

import asyncio
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, cast

from agent_forensics.errors import StoreError
from agent_forensics.store import schema
from agent_forensics.store.async_connection import AsyncConnection
from agent_forensics.store.reader import SESSIONS_BETWEEN, Head, Reader, head_of
from agent_forensics.wakeups import Wakeups, database_files

_TROUBLE_POLL = 0.1  # each look at a file that cannot be read opens it anew


class Tail:
    """Use it in `async with`. Nothing here blocks the loop, and it sleeps while the file is quiet."""

    def __init__(self, path: Path) -> None:
        self._reader = Reader(path)
        self._connection = AsyncConnection(lambda: cast(sqlite3.Connection, _ThroughReader(self._reader)))
        self._due = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    async def __aenter__(self) -> Self:
        self._database = await self._connection.__aenter__()
        self._wakeups = Wakeups(database_files(self._reader.path), self._wake)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._wakeups.close()
        await self._connection.__aexit__()

    async def head(self) -> Head | StoreError:
        """Where the file stands, or why it cannot be read."""
        try:
            (row,) = await self._database.execute_fetchall(schema.HEAD)
        except StoreError as error:
            return error
        return head_of(row)

    async def change_from(self, last: Head | StoreError) -> Head | StoreError:
        """Waits until `head` has another answer."""
        while True:
            timer = self._loop.call_later(self._wakeups.pause(), self._due.set)
            try:
                await self._due.wait()
            finally:
                timer.cancel()
            self._due.clear()
            latest = await self.head()
            if repr(latest) != repr(last):  # errors are equal only to themselves
                self._wakeups.changed()
                return latest
            if isinstance(latest, StoreError):
                await asyncio.sleep(_TROUBLE_POLL)

    async def sessions_between(self, after: int, through: int) -> list[str]:
        """The sessions that have rows in a range of `seq`."""
        return [row[0] for row in await self._database.execute_fetchall(SESSIONS_BETWEEN, (after, through))]

    def _wake(self) -> None:
        with suppress(RuntimeError):  # the loop was closed with this still open
            self._loop.call_soon_threadsafe(self._due.set)


class _ThroughReader:
    """The connection that aiosqlite drives. A bare one, kept for as long as a tail is, would stay on a file
    that has been replaced and be inherited by a fork. A `Reader` reopens its own in both cases."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.close = reader.close

    def execute(self, sql: str, parameters: Sequence[Any]) -> Self:
        self._rows = self._reader.query(sql, parameters)
        return self

    def fetchall(self) -> list[Any]:
        return self._rows

    def rollback(self) -> None:
        """Each read has ended its own transaction."""

    def interrupt(self) -> None:
        """Each read is too short to be worth stopping."""
