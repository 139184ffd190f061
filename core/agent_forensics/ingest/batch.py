"""Events on their way into the store, gathered into commits."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from agent_forensics.ingest.traces.assembler import Assembler
from agent_forensics.ingest.traces.model import Log, Span
from agent_forensics.ingest.values import mapping, stable_id
from agent_forensics.model.events import Event
from agent_forensics.store import labels, moves
from agent_forensics.store.event_store import EventStore
from agent_forensics.store.ledger import MOVED

_EVENTS = 1000
_SPANS = 5000
_BYTES = 16 << 20


class Batch:
    """Keeps the order in which events and ledger entries were added, and counts those that were new."""

    def __init__(self, store: EventStore) -> None:
        self.store = store
        self.added = 0
        self._events: list[Event] = []
        self._waiting: set[str] = set()  # the sessions of those events
        self._ledger = False
        self._spans: list[Span] = []
        self._logs: list[Log] = []
        self._labels: list[Event] = []
        self._bytes = 0

    def add(self, event: Event, *, ledger: bool = False) -> None:
        if ledger and event.event_id.startswith(MOVED):
            self._repeat_move(event)
            return
        if ledger != self._ledger or len(self._events) >= _EVENTS:
            self._commit_events()
            self._ledger = ledger
        self._events.append(event)
        self._waiting.add(event.session_id)

    def recall(self, event: Event) -> None:
        """Reads an event that is stored already for the secrets that it names, which new ones may repeat."""
        self.store.secrets.applied(self.store.encoder.encode(event))

    def tag(self, session_id: str, tags: Mapping[str, Any]) -> None:
        """Tags a session. A tag without a value is left out."""
        if given := {key: value for key, value in tags.items() if value not in (None, "", [], {})}:
            self._add_label(labels.tags_entry(session_id, given))

    def score(self, session_id: str, name: str, value: Any, comment: Any = None) -> None:
        """Scores a session. A value that is neither true, false nor a number is kept as a tag."""
        if (checked := labels.score_value(value)) is None:
            self.tag(session_id, {name: value})
        else:
            self._add_label(labels.score_entry(session_id, name, checked, comment))

    def add_spans(self, spans: list[Span], logs: list[Log]) -> None:
        """These are held a while, as the rest of a trace may be in the next line or file."""
        self._spans += spans
        self._logs += logs
        if len(self._spans) + len(self._logs) >= _SPANS:
            self.commit()

    def weigh(self, count: int) -> None:
        """Notes that so many more bytes were read, as a few events may hold a great deal."""
        self._bytes += count
        if self._bytes >= _BYTES:
            self.commit()

    def commit(self) -> None:
        """Stores all that is held, or raises StoreError."""
        self._commit_events()
        spans, logs, self._spans, self._logs, self._bytes = self._spans, self._logs, [], [], 0
        if spans or logs:
            try:
                found = self._assembler.assemble(spans, logs)
                self.added += self.store.append(found.events)
            except BaseException:
                self.__dict__.pop("_assembler", None)  # it would remember spans that were not stored
                raise
            for session_id, tags in found.tags.values():
                self.tag(session_id, tags)
            for session_id, score in found.scores:
                self.score(session_id, *score)
        entries, self._labels = self._labels, []
        self.added += self.store.append(entries, ledger=True)

    def stored_ids(self, session_id: str) -> set[str]:
        """The ids of the events that a session has so far."""
        sql = "SELECT event_id FROM events WHERE session_id = ? AND ledger = 0"
        return {row[0] for row in self.store.reader.query(sql, (self._settled(session_id),))}

    def stored(self, session_id: str, *event_types: str) -> list[Event]:
        """The events of some types that a session has so far."""
        where = f"session_id = ? AND ledger = 0 AND event_type IN ({', '.join('?' * len(event_types))})"
        return self.store.reader.select(where, (self._settled(session_id), *event_types))

    @cached_property
    def _assembler(self) -> Assembler:
        return Assembler(self.store)

    def _repeat_move(self, entry: Event) -> None:
        """Another file has moved a trace, of which an earlier import may have left a copy here."""
        trace_id, target = entry.event_id.removeprefix(MOVED), mapping(entry.input_data).get("to")
        if trace_id and isinstance(target, str) and target != entry.session_id:
            moves.move(self.store, self._settled(entry.session_id), self._settled(target), [trace_id])

    def _add_label(self, entry: Event) -> None:
        """Its id comes from what it says, so an old file that is read again undoes no later change."""
        entry.event_id = stable_id(
            entry.event_type, json.dumps(entry.input_data, sort_keys=True, default=repr)
        )
        self._labels.append(entry)

    def _settled(self, session_id: str) -> str:
        if session_id in self._waiting:
            self._commit_events()
        return self.store.encoder.name(session_id)

    def _commit_events(self) -> None:
        events, self._events, self._waiting = self._events, [], set()
        self.added += self.store.append(events, ledger=self._ledger)
