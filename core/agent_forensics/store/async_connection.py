"""SQLite for an event loop, through aiosqlite."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress

import aiosqlite

_INTERRUPT_SECONDS = 0.01


class AsyncConnection:
    """`async with` gives aiosqlite's connection. Leaving, also by cancellation, stops what it is running."""

    def __init__(self, connect: Callable[[], sqlite3.Connection]) -> None:
        def make() -> None:
            self._connection = aiosqlite.Connection(connect, iter_chunk_size=64)

        # Its thread is a daemon only if made by one. Otherwise a connection left open would hang the exit.
        maker = threading.Thread(target=make, daemon=True)
        maker.start()
        maker.join()

    async def __aenter__(self) -> aiosqlite.Connection:
        opening = asyncio.ensure_future(self._connection)
        try:
            return await asyncio.shield(opening)
        except asyncio.CancelledError:
            with suppress(Exception):  # its thread must not outlive the loop that it answers to
                await (await opening).close()
            raise

    async def __aexit__(self, *_: object) -> None:
        idle = asyncio.ensure_future(self._connection.rollback())  # it waits its turn behind any statement
        try:
            while not idle.done():  # an interrupt is lost on a statement that has not begun yet
                await self._connection.interrupt()
                await asyncio.wait([idle], timeout=_INTERRUPT_SECONDS)
        finally:
            await self._connection.close()
