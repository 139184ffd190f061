"""Skips the messages that a model call only sends again, so that a walk over requests is linear."""

from collections.abc import Hashable
from typing import Any

_REMEMBERED = 2000  # messages, beside each sender's last list


class Resent:
    """Takes lists in order. It never skips a message that is new, but may give an old one again."""

    def __init__(self) -> None:
        self._last: dict[Hashable, list[Any]] = {}
        self._seen: dict[int, Any] = {}  # by identity, as a reader shares messages between calls

    def new_in(self, messages: list[Any], sender: Hashable) -> list[Any]:
        before, self._last[sender] = self._last.get(sender, []), messages
        if before and messages[: len(before)] == before:
            return messages[len(before) :]
        new = [message for message in messages if id(message) not in self._seen]
        if len(self._seen) > _REMEMBERED + 2 * len(messages):
            self._seen = {id(message): message for message in messages}
        self._seen.update((id(message), message) for message in new)  # held, or another could take its id
        return new
