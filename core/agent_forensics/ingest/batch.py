"""Events on their way into the store, gathered into commits."""

from functools import cached_property

from agent_forensics.ingest.traces.model import Log, Span
from agent_forensics.ingest.traces.weaver import Weaver
from agent_forensics.model.events import Event
from agent_forensics.store.event_store import EventStore

_EVENTS = 1000
_SPANS = 5000
_BYTES = 16 << 20


class Batch:
    """Keeps the order in which events and ledger entries were added, and counts those that were new."""

    def __init__(self, store: EventStore) -> None:
        self.store = store
        self.added = 0
        self._events: list[Event] = []
        self._waiting: set[str] = set()  # their sessions
        self._ledger = False
        self._spans: list[Span] = []
        self._logs: list[Log] = []
        self._bytes = 0

    def add(self, event: Event, *, ledger: bool = False) -> None:
        if ledger != self._ledger or len(self._events) >= _EVENTS:
            self._commit_events()
            self._ledger = ledger
        self._events.append(event)
        self._waiting.add(event.session_id)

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
                self.added += self.store.append(self._weaver.weave(spans, logs))
            except BaseException:
                self.__dict__.pop("_weaver", None)  # it remembers what was not stored
                raise

    def stored_ids(self, session_id: str) -> set[str]:
        """The ids of the events that a session has so far."""
        sql = "SELECT event_id FROM events WHERE session_id = ? AND ledger = 0"
        return {row[0] for row in self.store.reader.query(sql, (self._settled(session_id),))}

    def stored(self, session_id: str, *event_types: str) -> list[Event]:
        """The events of some types that a session has so far."""
        where = f"session_id = ? AND ledger = 0 AND event_type IN ({', '.join('?' * len(event_types))})"
        return self.store.reader.select(where, (self._settled(session_id), *event_types))

    @cached_property
    def _weaver(self) -> Weaver:
        return Weaver(self.store)

    def _settled(self, session_id: str) -> str:
        if session_id in self._waiting:
            self._commit_events()
        return self.store.encoder.name(session_id)

    def _commit_events(self) -> None:
        events, self._events, self._waiting = self._events, [], set()
        self.added += self.store.append(events, ledger=self._ledger)
