"""An evidence file opened for investigation. The app, the commands and the reports all read through this."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from agent_forensics.analysis.config import Config
from agent_forensics.analysis.session import Session
from agent_forensics.capture.encoder import encoder_for
from agent_forensics.capture.redaction import Redaction
from agent_forensics.errors import UnknownSessionError
from agent_forensics.index.sessions import Order, Progress, SessionIndex
from agent_forensics.model.events import Event
from agent_forensics.model.summary import SessionSummary
from agent_forensics.store import ledger
from agent_forensics.store.event_store import DEFAULT_PATH, EventStore
from agent_forensics.store.reader import ContentCache, Head, Reader
from agent_forensics.store.verify import Verification, verify

_KEPT_EVENTS = 5000  # analysed sessions are kept up to this many events, besides the last few asked for
_KEPT_SESSIONS = 4


@dataclass(slots=True)
class _Open:
    session: Session
    through: int = 0
    contents: ContentCache = field(default_factory=dict)


class Casefile:
    """Reading never changes the evidence file; only `annotate` does. Use each from one thread at a time."""

    def __init__(
        self,
        path: str | os.PathLike[str] = DEFAULT_PATH,
        config: Config | None = None,
        *,
        priced: bool = True,
        shared: bool = True,
    ) -> None:
        """With `priced=False`, the slow-loading price list waits for `enable_prices`.

        With `shared=False` the index is this object's own, for detectors that no other process can identify.
        """
        self.config = config or Config()
        self.reader = Reader(path)
        self.index = SessionIndex(self.reader, self.config.signature, self._for_index, shared=shared)
        self._priced = priced
        self._lock = threading.RLock()
        self._head: Head | None = None
        self._open: OrderedDict[str, _Open] = OrderedDict()
        self._asked: OrderedDict[str, None] = OrderedDict()
        self._triage: list[Event] = []
        self._dismissed: frozenset[str] = frozenset()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def path(self) -> Path:
        return self.reader.path

    def close(self) -> None:
        """Releases the files; a later call opens them again."""
        self.index.sidecar.close()
        self.reader.close()

    def head(self) -> Head:
        """Where the evidence stands now. It takes microseconds, so poll it to follow the file."""
        return self.reader.head()

    def catch_up(self) -> Iterator[Progress]:
        """Brings the index up to date, newest first, in short steps. Stop iterating at any time."""
        return self.index.catch_up(priced=self._priced)

    def refresh(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Brings the index wholly up to date."""
        for step in self.catch_up():
            if progress:
                progress(step.done, step.total)

    def enable_prices(self) -> None:
        """Sessions analysed without prices are done again."""
        with self._lock:
            self._priced = True
            self._open.clear()

    def session_count(self) -> int:
        """How many sessions the index holds; `refresh` first for all of them."""
        return self.index.count()

    def sessions(self, order: Order = "newest", offset: int = 0, limit: int = -1) -> list[SessionSummary]:
        """A page of the sessions that the index holds; `refresh` first for all of them."""
        return self.index.select(order, offset, limit)

    def session(self, session_id: str) -> Session:
        """A session with all its events so far. Asking again extends the same object, while that is valid."""
        with self._lock:
            session = self._analyse(session_id)
            if session is None:  # a name that holds an address is stored as its placeholder
                session = self._analyse(encoder_for(Redaction()).name(session_id))
            if session is None:
                raise UnknownSessionError(session_id)
            self._asked[session.id] = None
            self._asked.move_to_end(session.id)
            if len(self._asked) > _KEPT_SESSIONS:
                self._asked.popitem(last=False)
            return session

    def ledger(self, session_id: str | None = None) -> list[Event]:
        """Notes, triage states and erasures in order: one session's, or all."""
        return self.reader.ledger(session_id)

    def annotate(self, *entries: Event) -> None:
        """Adds ledger entries to the evidence file, or raises StoreError saying why it cannot."""
        self.head()  # a file that has gone is not to be created anew
        with EventStore(self.path) as store:
            store.append(entries, ledger=True)

    def verify(
        self, head: str | None = None, progress: Callable[[int, int], None] | None = None
    ) -> Verification:
        """Checks the hash chain, with the key from the environment if it has one."""
        return verify(self.reader, head, progress=progress)

    def _for_index(self, session_id: str) -> Session | None:
        with self._lock:
            return self._analyse(session_id)

    def _analyse(self, session_id: str) -> Session | None:
        with self.reader.snapshot():
            head = self._follow()
            kept = self._open.get(session_id) or _Open(Session(session_id, self.config, priced=self._priced))
            events, entries = [], []
            if kept.through < head.seq:
                events = self.reader.events(session_id, kept.through, kept.contents)
                entries = self.reader.ledger(session_id, kept.through) if head.generation else []
        session = kept.session
        if not events and not session.events:
            return None
        self._open.pop(session_id, None)  # so that an interrupted `extend` is not carried on from
        session.dismissed = self._dismissed
        if entries:
            session.preserved = ledger.preserved_findings(entries) or session.preserved
        session.extend(events)
        kept.through = head.seq
        self._open[session_id] = kept
        self._evict()
        return session

    def _follow(self) -> Head:
        """Drops what was read from a file that has since been replaced or pruned, and takes in new triage."""
        head, last = self.reader.head(), self._head
        if head != last:
            if last and not self.reader.continues(last):
                self._open.clear()
                last, self._triage, self._dismissed = None, [], frozenset()
            after = last.seq if last else 0
            if new := self.reader.select("ledger = 1 AND seq > ? AND event_type = ?", (after, ledger.TRIAGE)):
                self._triage += new
                self._dismissed = ledger.false_alarms(self._triage)
            self._head = head
        return head

    def _evict(self) -> None:
        # The newest stays whatever its size: it may be a long live session, which would be costly to redo.
        spare = [key for key in self._open if key not in self._asked][:-2]
        held = sum(len(self._open[key].session.events) + 50 for key in spare)
        for key in spare:
            if held <= _KEPT_EVENTS:
                break
            held -= len(self._open.pop(key).session.events) + 50


def open_casefile(
    location: str | os.PathLike[str], config: Config | None = None, *, priced: bool = True
) -> Casefile:
    """Opens a path, or the `clickhouse://` address of a fleet."""
    if str(location).startswith(("clickhouse://", "clickhouses://")):
        from agent_forensics.fleet.casefile import FleetCasefile

        return FleetCasefile(str(location), config, priced=priced)
    return Casefile(location, config, priced=priced)
