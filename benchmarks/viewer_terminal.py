"""A program on a real pseudo-terminal, whose output is timed as it arrives and read as a screen."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

import pexpect
import pyte

Condition = str | Callable[[str], object]


class Terminal:
    """Emulation is slow, so it runs after the fact, on chunks that carry the time they came."""

    def __init__(
        self,
        command: Sequence[str | Path],
        size: tuple[int, int] = (120, 36),
        cwd: Path | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self._chunks: deque[tuple[float, bytes]] = deque()
        self.output = bytearray()
        inherited = {k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "COLUMNS", "LINES", "TMUX")}
        variables = {**inherited, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8", **(environment or {})}
        self.started = time.time()
        program, *arguments = map(str, command)
        self.process = pexpect.spawn(program, arguments, cwd=cwd, env=variables, dimensions=size[::-1])
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate(force=True)
        self._reader.join(5)
        self.process.close()

    def _read(self) -> None:
        try:
            while data := os.read(self.process.child_fd, 1 << 16):
                self._chunks.append((time.time(), data))
        except OSError:  # how Linux says that the program has gone
            pass

    @property
    def text(self) -> str:
        """The screen, as far as it has been emulated."""
        rows = (self._screen.buffer[y] for y in range(self._screen.lines))
        return "\n".join("".join(row[x].data for x in range(self._screen.columns)) for row in rows)

    def _feed(self) -> float:
        at, data = self._chunks.popleft()
        self.output += data
        self._stream.feed(data)
        return at

    def drain(self) -> str:
        """The screen now."""
        for _ in range(len(self._chunks)):
            self._feed()
        return self.text

    def discard(self) -> None:
        """Drops output unread, for a long run. What is drawn afterwards still shows."""
        self._chunks.clear()
        self._screen.reset()

    def send(self, keys: str) -> float:
        """Types, and returns when."""
        at = time.time()
        os.write(self.process.child_fd, keys.encode())
        return at

    def until(self, condition: Condition, timeout: float = 60, rest: float = 0.06) -> float:
        """When the output came that made the screen meet a condition. It rests first, to spare the CPU."""
        met = condition if callable(condition) else lambda text: condition in text
        deadline = time.time() + timeout
        if met(self.text):
            return time.time()
        while time.time() < deadline:
            time.sleep(rest)
            alive = self._reader.is_alive()
            for _ in range(len(self._chunks)):
                at = self._feed()
                if met(self.text):
                    return at
            if not alive:
                break
        raise TimeoutError(f"never saw {condition!r} on this screen:\n{self.text}")

    def exit_status(self) -> int | None:
        """Waits for the program to end."""
        self._reader.join(30)
        self.drain()
        status: int | None = self.process.wait()
        return status

    def cpu_seconds(self) -> float:
        """From the process's own clock, as /proc counts only in hundredths. Linux only."""
        return time.clock_gettime(~self.process.pid << 3 | 2)  # what clock_getcpuclockid returns

    def peak_mib(self) -> float:
        """Linux only."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024
