"""Files of chat messages: whole conversations, or one message on each line."""

from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest import chat
from agent_forensics.ingest.formats.base import Format, Origin
from agent_forensics.ingest.values import stable_id
from agent_forensics.model.events import Event


class Conversations(Format):
    title = "chat messages"

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin)
        self._loose: list[Any] = []
        self._saved = 0
        self._count = 0

    @staticmethod
    def recognises(record: Any) -> bool:
        return chat.recognises(record) or chat.is_message(record)

    def read(self, record: Any) -> None:
        if chat.is_message(record):
            self._loose.append(record)
        elif chat.recognises(record):
            self._count += 1
            self._add(record, self.origin.name if self._count == 1 else f"{self.origin.name}-{self._count}")
        else:
            raise ForensicsError("neither a chat message nor a list of them")

    def pause(self, *, last: bool) -> None:
        if len(self._loose) > self._saved:
            self._saved = len(self._loose)
            self._add(self._loose, self.origin.name)

    def _add(self, record: Any, default: str) -> None:
        """Adds a conversation, under a name that no different conversation has."""
        events = plain = chat.events_of(record, default)
        for opening in plain:
            if self._fits(events):
                break
            # The suffix comes from as few messages as tell it apart, so it stays as the file grows.
            name = f"{opening.session_id}-{stable_id(opening.event_id)[:6]}"
            events = chat.events_of(record | {"id": name} if isinstance(record, dict) else record, name)
        for event in events:
            self.batch.add(event)

    def _fits(self, events: list[Event]) -> bool:
        """Whether the session is new, or one of the two copies is the start of the other."""
        stored, ours = self.batch.stored_ids(events[0].session_id), {event.event_id for event in events}
        return stored <= ours or ours <= stored
