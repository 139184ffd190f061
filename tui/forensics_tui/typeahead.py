"""Hands keys to Textual one at a time, each when the one before has had its effect.

Textual sends all the keys of a burst to the widget that had the focus when they came, so `/refund` in one
write would be seven commands.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

from textual import events
from textual.app import App

Typed = events.Key | events.Paste


class TypeAhead:
    """It waits by going to the back of the app's queue, since a key's effects pass through that queue."""

    def __init__(self, app: App[Any], hand_over: Callable[[Typed], Awaitable[None]]) -> None:
        self._app, self._hand_over = app, hand_over
        self._waiting: deque[Typed] = deque()

    @property
    def done(self) -> bool:
        """Whether all that was typed has had its effect."""
        return not self._waiting and not self._messages_under_way() and not self._palette_searching()

    async def add(self, event: Typed) -> None:
        self._waiting.append(event)
        if len(self._waiting) == 1:
            await self._next()

    async def _next(self) -> None:
        event = self._waiting[0]
        if self._messages_under_way():
            await asyncio.sleep(0)
        elif not (isinstance(event, events.Key) and event.is_printable) and self._palette_searching():
            await asyncio.sleep(0.002)
        else:
            await self._hand_over(self._waiting.popleft())
        if self._waiting:
            self._app.call_later(self._next)

    def _messages_under_way(self) -> bool:
        nodes = self._app, *self._app.screen.walk_children(with_self=True)
        return any(node.message_queue_size and node.is_attached for node in nodes)

    def _palette_searching(self) -> bool:
        screen = self._app.screen
        return screen.is_modal and any(w.node is screen and not w.is_finished for w in self._app.workers)
