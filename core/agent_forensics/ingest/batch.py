"""Events on their way into the store, gathered into commits."""

from agent_forensics.model.events import Event
from agent_forensics.store.event_store import EventStore

_EVENTS = 1000
_BYTES = 8 << 20


class Batch:
    """Keeps the order in which events and ledger entries were added, and counts what was new."""

    def __init__(self, store: EventStore) -> None:
        self.store = store
        self.offered = 0
        self.added = 0
        self.sessions: set[str] = set()
        self._events: list[Event] = []
        self._waiting: set[str] = set()
        self._ledger = False
        self._bytes = 0

    def add(self, event: Event, *, ledger: bool = False) -> None:
        if ledger != self._ledger or len(self._events) >= _EVENTS:
            self.commit()
            self._ledger = ledger
        self._events.append(event)
        if not ledger:
            self._waiting.add(event.session_id)

    def weigh(self, count: int) -> None:
        """Notes that so many more bytes were read, as a few events may hold a great deal."""
        self._bytes += count
        if self._bytes >= _BYTES:
            self.commit()

    def commit(self) -> None:
        events, self._events, self._bytes = self._events, [], 0
        self.added += self.store.append(events, ledger=self._ledger)
        self.offered += len(events)
        self.sessions |= self._waiting
        self._waiting = set()

    def stored_ids(self, session_id: str) -> set[str]:
        """The ids of the events that a session has so far."""
        sql = "SELECT event_id FROM events WHERE session_id = ? AND ledger = 0"
        return {row[0] for row in self.store.reader.query(sql, (self._settled(session_id),))}

    def stored(self, session_id: str, event_id: str) -> Event | None:
        """An event as it was stored before."""
        where = "session_id = ? AND ledger = 0 AND event_id = ?"
        return next(iter(self.store.reader.select(where, (self._settled(session_id), event_id))), None)

    def _settled(self, session_id: str) -> str:
        if session_id in self._waiting:
            self.commit()
        return self.store.encoder.name(session_id)
