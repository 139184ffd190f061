"""A pipe that may stay open for hours, as when an agent's output is piped in while it runs."""

import io
import queue
import threading
import time
from collections.abc import Callable
from typing import Any

_WAIT_SECONDS = 0.5


class WatchedPipe(io.RawIOBase):
    """Calls `catch_up` on the reading thread twice a second, telling it whether the pipe has gone silent."""

    def __init__(self, pipe: io.RawIOBase, catch_up: Callable[[bool], None]) -> None:
        self._catch_up = catch_up
        self._chunks: queue.Queue[bytes | OSError] = queue.Queue(16)
        self._rest = memoryview(b"")
        self._ended = False
        self._due = time.monotonic() + _WAIT_SECONDS
        threading.Thread(target=self._fill, args=(pipe,), name="forensics-pipe", daemon=True).start()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (self._rest or self._ended):
            self._rest = memoryview(self._next())
            self._ended = not self._rest
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    def _next(self) -> bytes:
        if time.monotonic() >= self._due:
            self._catch_up(False)
            self._due = time.monotonic() + _WAIT_SECONDS
        try:
            chunk = self._chunks.get(timeout=_WAIT_SECONDS)
        except queue.Empty:
            self._catch_up(True)
            chunk = self._chunks.get()
        if isinstance(chunk, OSError):
            raise chunk
        return chunk

    def _fill(self, pipe: io.RawIOBase) -> None:
        try:
            while chunk := pipe.read(1 << 16):
                self._chunks.put(chunk)
            self._chunks.put(b"")
        except OSError as error:
            self._chunks.put(error)
