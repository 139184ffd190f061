"""Keeps work that repeats with every change from taking over the thread."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_NEVER = object()
_PROMPTLY = 0.02  # news this soon after a rest was already waiting


class Pace:
    """What the user asks for is due at once, and so is news after a quiet spell. In a stream of news, the
    work rests between turns: longer if it is costly, and for as long as the stream lasts."""

    def __init__(self, rest: float, rest_per_second: float) -> None:
        self._most, self._share = rest, rest_per_second
        self._rest = 0.0
        self._asked: Any = _NEVER
        self._news: Any = _NEVER
        self._rested_at = 0.0

    def behind(self, asked: Any, news: Any) -> bool:
        return bool(asked != self._asked or news != self._news)

    def due(self, asked: Any, news: Any) -> bool:
        return bool(asked != self._asked or (news != self._news and time.monotonic() >= self._rested_at))

    def done(self, asked: Any, news: Any) -> None:
        self._asked, self._news = asked, news

    def reset(self) -> None:
        self._asked = _NEVER

    @contextmanager
    def doing(self, asked: Any, news: Any) -> Iterator[None]:
        first, started = asked != self._asked, time.thread_time()
        waited = time.monotonic() < self._rested_at + _PROMPTLY
        yield
        self._rest = min(self._rest * 2 + 0.005, self._most) if waited else 0.005
        # A first reading says nothing of what keeping up costs.
        cost = min(time.thread_time() - started, 0.01 if first else 2)
        self.done(asked, news)
        self._rested_at = time.monotonic() + max(self._rest, cost * self._share)
