"""Analysed sessions, kept so that following one costs only its new events."""

import threading
import time
from collections import OrderedDict
from collections.abc import Iterator

import msgspec

from agent_forensics import forks
from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.config import Config
from agent_forensics.index.detector_inputs import DetectorInputs
from agent_forensics.model.events import Event
from agent_forensics.policy import Sessions
from agent_forensics.store import ledger
from agent_forensics.store.labels import labels_in, stored_labels
from agent_forensics.store.reader import Head, Reader
from agent_forensics.store.session_rows import SessionRows

PAGE = 2000  # events read at a time
_LONG = 500  # a session of this many events is costly to read again
_SHORT_EVENTS = 5000  # short sessions are kept up to this many events in all
_ASKED = 4
_RECENT_LONG = 2
_GROWING_LONG = 16
_GROWING_SECONDS = 600


class _Open(msgspec.Struct):
    session: Session
    rows: SessionRows
    ledger_read: int = 0
    tags_read: int = 0
    reviews_read: int = 0
    pruned: bool = False
    grew_at: float = 0


class SessionCache:
    """Drops what it holds when the evidence is replaced or pruned."""

    def __init__(self, reader: Reader, config: Config, *, priced: bool) -> None:
        self.reader = reader
        self.config = config
        self._inputs = DetectorInputs(config)
        self._sessions = Sessions(self._inputs.config)
        self.read_tags = self._sessions.read_tags
        self._revision = 0
        self.priced = priced
        self._lock = threading.RLock()
        self._head: Head | None = None
        self._short: OrderedDict[str, _Open] = OrderedDict()
        self._short_events = 0
        self._long: OrderedDict[str, _Open] = OrderedDict()
        self._asked: OrderedDict[str, _Open] = OrderedDict()
        self._triage: list[Event] = []
        self._dismissed: frozenset[str] = frozenset()
        self._reviewed: dict[str, int] = {}  # the seq of each session's last review
        forks.renew_in_children(self)

    def start_afresh(self) -> None:
        """In a forked child, a session that another thread was analysing would stay half done."""
        self._lock = threading.RLock()
        self._clear()

    def enable_prices(self) -> None:
        """Sessions analysed without prices will be read again."""
        with self._lock:
            if not self.priced:
                self.priced = True
                self._clear()

    def revision(self) -> int:
        """Goes up, and has all sessions analysed again, when a file that a detector has read changes."""
        with self._lock:
            if self._inputs.changed():
                self._revision += 1
                self._clear()
            return self._revision

    def dismissed(self) -> frozenset[str]:
        """The fingerprints that are false alarms now."""
        with self._lock:
            self._follow()
            return self._dismissed

    def get(self, session_id: str) -> Session | None:
        """A session with all its events so far, which is then kept in preference to others."""
        with self._lock:
            self.revision()
            while (kept := self._advance(session_id)) and kept.rows.left:
                pass
            if kept is None:
                return None
            self._asked[session_id] = kept
            self._asked.move_to_end(session_id)
            if len(self._asked) > _ASKED:
                self._asked.popitem(last=False)
            return kept.session

    def pages(self, session_id: str) -> Iterator[tuple[Session, int]]:
        """The session after each page of events, with how many are left; nothing if it has none.

        A long session lets go of its older pages, so judging each as it comes saves reading it again.
        """
        while True:
            with self._lock:
                kept = self._advance(session_id)
                if kept is None:
                    return
                left = kept.rows.left
            yield kept.session, left
            if not left:
                return

    def _advance(self, session_id: str) -> _Open | None:
        with self.reader.snapshot():
            head = self._follow()
            # Taken out, so that one whose `extend` was interrupted is not carried on from.
            asked = self._asked.pop(session_id, None)
            kept = self._take(session_id) or asked
            if kept is None or kept.session.read_failure:
                session = self._sessions.new(session_id, priced=self.priced)
                kept = _Open(session, SessionRows(self.reader, session_id))
            # A custom detector is handed every event, each time that the session grows.
            if not self.config.detectors and (surplus := kept.rows.surplus()):
                kept.session.release(surplus, kept.rows)
            known = kept.rows.head and len(kept.session.events) + kept.rows.left
            events = kept.rows.read_on(head)
            if known and known < len(kept.session.events) + len(events) + kept.rows.left:
                kept.grew_at = time.monotonic()
            kept.pruned = kept.pruned or any(event.omitted in ("pruned", "erased") for event in events)
            if kept.pruned and kept.ledger_read < head.seq:
                entries, kept.ledger_read = self.reader.ledger(session_id, kept.ledger_read), head.seq
                kept.session.preserved = ledger.preserved_findings(entries) or kept.session.preserved
            if self.read_tags and kept.tags_read < head.seq:
                labels = labels_in(stored_labels(self.reader, [session_id]))
                kept.session.tags, kept.tags_read = labels[session_id].tags, head.seq
            if kept.reviews_read < (reviewed := self._reviewed.get(session_id, 0)):
                kept.session.reviews = ledger.reviews_in(self.reader.ledger(session_id))
                kept.reviews_read = reviewed
        if not events and not kept.session.events:
            return None
        kept.session.dismissed = self._dismissed
        kept.session.extend(events)
        if asked:
            self._asked[session_id] = kept
        self._keep(kept)
        return kept

    def _follow(self) -> Head:
        head, last = self.reader.head(), self._head
        if head != last:
            if last and not self.reader.continues(last):
                self._clear()
                last, self._triage, self._dismissed = None, [], frozenset()
                self._reviewed = {}
            after = last.seq if last else 0
            for session_id in self.reader.moved_from(after) if last else ():
                self._take(session_id)
                self._asked.pop(session_id, None)
            if new := self.reader.select("ledger = 1 AND seq > ? AND event_type = ?", (after, ledger.TRIAGE)):
                self._triage += new
                self._dismissed = ledger.false_alarms(self._triage)
            sql = """SELECT session_id, seq FROM events
                     WHERE ledger = 1 AND seq > ? AND event_type = ? ORDER BY seq"""
            self._reviewed.update(self.reader.query(sql, (after, ledger.REVIEW)))
            self._head = head
        return head

    def _clear(self) -> None:
        for held in (self._short, self._long, self._asked):
            held.clear()
        self._short_events = 0

    def _take(self, session_id: str) -> _Open | None:
        if kept := self._short.pop(session_id, None):
            self._short_events -= _weight(kept)
        return kept or self._long.pop(session_id, None)

    def _keep(self, kept: _Open) -> None:
        if len(kept.session.events) < _LONG:
            self._short[kept.session.id] = kept
            self._short_events += _weight(kept)
            while self._short_events > _SHORT_EVENTS:
                self._take(next(iter(self._short)))
            return
        self._long[kept.session.id] = kept
        live_since = time.monotonic() - _GROWING_SECONDS
        for age, (session_id, other) in enumerate(reversed(list(self._long.items()))):
            growing = other.rows.left or (other.grew_at and other.grew_at > live_since)
            if age >= (_GROWING_LONG if growing else _RECENT_LONG):
                del self._long[session_id]


def _weight(kept: _Open) -> int:
    return len(kept.session.events) + 50  # the detectors of a session take as much room as some events
