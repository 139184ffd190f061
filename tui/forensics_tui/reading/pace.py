"""Keeps work that repeats with every change from taking over the thread."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_NEVER = object()


class Pace:
    """What the user asks for is due at once. News is due after a rest that grows with the work's cost."""

    def __init__(self, least_rest: float, rest_per_second: float) -> None:
        self._least, self._share = least_rest, rest_per_second
        self._asked: Any = _NEVER
        self._news: Any = _NEVER
        self._rested_at = 0.0

    def behind(self, asked: Any, news: Any) -> bool:
        return bool(asked != self._asked or news != self._news)

    def due(self, asked: Any, news: Any) -> bool:
        return bool(asked != self._asked or (news != self._news and time.monotonic() >= self._rested_at))

    def reset(self) -> None:
        self._asked = _NEVER

    @contextmanager
    def doing(self, asked: Any, news: Any) -> Iterator[None]:
        first, started = asked != self._asked, time.thread_time()
        yield
        # A first reading says nothing of what keeping up costs.
        cost = min(time.thread_time() - started, 0.01 if first else 2)
        self._asked, self._news = asked, news
        self._rested_at = time.monotonic() + max(self._least, cost * self._share)
