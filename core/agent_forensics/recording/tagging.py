"""Gives a recorder's tags to each session that it writes in."""

from collections.abc import Mapping
from typing import Any

from agent_forensics.model.records import Record
from agent_forensics.store.event_store import EventStore
from agent_forensics.store.labels import tags_entry

_REMEMBERED_SESSIONS = 10_000


class Tagger:
    """A listener of the store. It waits for a first event, so a recorder that only reads leaves nothing."""

    def __init__(self, store: EventStore, tags: Mapping[str, Any]) -> None:
        if not isinstance(tags, Mapping):
            raise TypeError(f"tags is a dict of names and values, not {type(tags).__name__}")
        self._store, self._tags = store, dict(tags)
        self._tagged: set[str] = set()

    def __call__(self, records: list[Record]) -> None:
        if (session_id := records[0].session_id) not in self._tagged:
            if len(self._tagged) >= _REMEMBERED_SESSIONS:
                self._tagged.clear()
            self._tagged.add(session_id)
            self._store.write(tags_entry(session_id, self._tags), ledger=True)
