"""A fleet opened for investigation. Lists run in ClickHouse; a session is pulled, and analysed here."""

import socket
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import msgspec

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.config import Config
from agent_forensics.capture.encoder import encoder_for
from agent_forensics.capture.redaction import Redaction
from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError, UnknownSessionError
from agent_forensics.fleet.address import parse_address
from agent_forensics.fleet.clickhouse import rows, target
from agent_forensics.fleet.clickhouse.connection import Connection, among, literal
from agent_forensics.fleet.clickhouse.engine import ClickHouseEngine, described
from agent_forensics.fleet.clickhouse.names import Key, labeller, resolve
from agent_forensics.model.events import Event
from agent_forensics.model.findings import Finding
from agent_forensics.model.progress import Progress
from agent_forensics.model.records import digest_of, to_event
from agent_forensics.model.reviews import MODEL_REVIEW, Review
from agent_forensics.model.summary import Order, SessionSummary
from agent_forensics.policy import Sessions
from agent_forensics.retention.removal import findings_to_keep
from agent_forensics.store import ledger
from agent_forensics.store.labels import Labels, labels_in
from agent_forensics.store.reader import Head
from agent_forensics.store.verify import Verification

POLL_SECONDS = 1.0
_KEPT_SESSIONS = 8
_PAGE_STEPS = 5000


@dataclass(slots=True)
class _Pulled:
    session: Session
    key: Key
    head: Head | None = None


class FleetCasefile(Casefile):
    """It has no file, so no `reader` and no `index`. Only `annotate` changes anything."""

    def __init__(self, url: str, config: Config | None = None, *, priced: bool = True) -> None:
        self.config = config or Config()
        self._sessions = Sessions(self.config)
        self.address = parse_address(url)
        self._connection = Connection(self.address)
        self._priced = priced
        self._lock = threading.RLock()
        self._pulled: OrderedDict[str, _Pulled] = OrderedDict()
        self._head: Head | None = None
        self._stamp: object = None
        self._polled = 0.0
        self._session_count = 0
        self._dismissed: frozenset[str] = frozenset()

    @property
    def path(self) -> Path:
        """A name to show."""
        return Path(f"{self.address.host or 'clickhouse'}:{self._connection.database}")

    @property
    def engine(self) -> ClickHouseEngine:
        return ClickHouseEngine(self._connection, self._false_alarms)

    def close(self) -> None:
        self._connection.close()

    def head(self) -> Head:
        """`seq` counts the fleet's events, and `generation` its erasures. It is at most a second old."""
        with self._lock:
            if self._head is None or time.monotonic() - self._polled >= POLL_SECONDS:
                self._head = self._poll()
                self._polled = time.monotonic()
            return self._head

    def catch_up(self) -> Iterator[Progress]:
        events = self.head().seq
        yield Progress(events, events, True)

    def refresh(self, progress: Callable[[int, int], None] | None = None) -> None:
        self.head()

    def index_in_background(self) -> None:
        """ClickHouse needs none."""

    def enable_prices(self) -> None:
        with self._lock:
            self._priced = True
            self._pulled.clear()

    def session_count(self) -> int:
        self.head()
        return self._session_count

    def session_ids(self) -> list[str]:
        return [summary.session_id for summary in self.sessions()]

    def sessions(self, order: Order = "newest", offset: int = 0, limit: int = -1) -> list[SessionSummary]:
        return self.engine.sessions(order, offset, limit)

    def newest(self, count: int, progress: Callable[[int, int], None] | None = None) -> list[SessionSummary]:
        return self.sessions(limit=count)

    def sessions_as_ready(self) -> None:
        """All are ready."""

    def summaries(
        self, session_ids: Sequence[str], progress: Callable[[int, int], None] | None = None
    ) -> list[SessionSummary]:
        where = among("(session_id, source)", resolve(self._connection, session_ids).values())
        found = {summary.session_id: summary for summary in self.engine.sessions("newest", 0, -1, where)}
        return [found[key] for key in session_ids if key in found]

    def session(self, session_id: str) -> Session:
        with self._lock:
            head = self.head()
            pulled = self._pulled.pop(session_id, None)  # so that an interrupted pull is not carried on from
            if not (pulled and pulled.head and pulled.head.generation == head.generation):
                name, key = self._find(session_id)
                pulled = _Pulled(self._sessions.new(name, priced=self._priced), key)
            if pulled.head != head:
                if self._sessions.read_tags:
                    pulled.session.tags = self.labels_of(pulled.session.id).tags
                self._pull(pulled.session, pulled.key)
            pulled.session.dismissed, pulled.head = self._dismissed, head
            self._pulled[session_id] = pulled
            if len(self._pulled) > _KEPT_SESSIONS:
                self._pulled.popitem(last=False)
            return pulled.session

    def stored_names(self, session_ids: Collection[str]) -> dict[str, str]:
        redacted = encoder_for(Redaction()).name
        spellings = [(key, name) for key in session_ids for name in (redacted(key), key)]
        known = resolve(self._connection, [name for _, name in spellings])
        return {key: name for key, name in spellings if name in known}

    def pages(self, session_id: str) -> Iterator[tuple[Session, Progress]]:
        with suppress(UnknownSessionError):  # `session` reports this error
            session = self.session(session_id)
            yield session, Progress(len(session.events), len(session.events), True)

    def ledger(self, session_id: str | None = None) -> list[Event]:
        """Entries from all hosts and viewers, in the order of their clocks."""
        where = "1" if session_id is None else f"session_id = {literal(session_id)}"
        if session_id not in (None, ledger.WHOLE_FILE):
            key = resolve(self._connection, [str(session_id)]).get(str(session_id))
            where = _is(key) if key else "0"
        return self._entries(where)

    def labels(self, session_ids: Collection[str] | None = None) -> defaultdict[str, Labels]:
        where = among("event_type", (ledger.SCORE, ledger.TAGS))
        if session_ids is not None:
            where += f" AND {among('(session_id, source)', resolve(self._connection, session_ids).values())}"
        return labels_in(self._entries(where))

    def _entries(self, where: str) -> list[Event]:
        found = self._connection.rows(
            f"""SELECT {rows.LEDGER_COLUMNS}, source FROM {self._connection.table("ledger")} FINAL
                WHERE {where} ORDER BY timestamp, event_id"""
        )
        label = labeller(self._connection, {row[0] for row in found} - {ledger.WHOLE_FILE})
        return [rows.entry_in(label(key, source), metadata, data) for key, metadata, data, source in found]

    def annotate(self, *entries: Event) -> None:
        """Saves in ClickHouse, for every viewer of the fleet. The hosts' own files do not learn of it."""
        keys = resolve(self._connection, {entry.session_id for entry in entries})
        keys[ledger.WHOLE_FILE] = ledger.WHOLE_FILE, ""
        by_source: dict[str, list[Event]] = {}
        for entry in entries:
            session_id, source = keys.get(entry.session_id) or self._find(entry.session_id)[1]
            redacted = to_event(encoder_for(Redaction()).encode(entry))
            redacted.session_id = session_id
            by_source.setdefault(source, []).append(redacted)
        for source, safe in by_source.items():
            target.annotate(self._connection, safe, source, socket.gethostname())
        self._polled = 0

    def verify(
        self,
        head: str | None = None,
        progress: Callable[[int, int], None] | None = None,
        *,
        after: int = 0,
        checkpoints: bool = False,
    ) -> Verification:
        raise ForensicsError("the hash chain is in each host's evidence file, so verify it there")

    def _false_alarms(self) -> frozenset[str]:
        self.head()
        return self._dismissed

    def _poll(self) -> Head:
        query, sessions, entries = self._connection.rows, *map(self._connection.table, ("sessions", "ledger"))
        # Any insert changes this, and it costs far less than reading the latest versions.
        sums = "count(), sum(events), sum(toUInt64(expires))"
        stamp = query(f"SELECT {sums}, (SELECT count() FROM {entries}) FROM {sessions}")
        if self._head and stamp == self._stamp:
            return self._head
        ((self._session_count, events, erasures),) = query(
            f"""SELECT count(), sum(events), (SELECT countIf(event_type = 'erasure') FROM {entries} FINAL)
                FROM {sessions} FINAL"""
        )
        self._dismissed = ledger.false_alarms(self.ledger(ledger.WHOLE_FILE))
        self._stamp = stamp
        return Head(str(self.address), erasures, events, digest_of(repr(stamp).encode()).hex())

    def _find(self, session_id: str) -> tuple[str, Key]:
        names = (
            session_id,
            encoder_for(Redaction()).name(session_id),
        )  # an address is stored as its placeholder
        for found in resolve(self._connection, names).items():
            return found
        raise UnknownSessionError(session_id)

    def _pull(self, session: Session, key: Key) -> None:
        """Takes steps up to the first that is missing, as a call's end can be shipped ahead of its turn."""
        table = self._connection.table("operations")
        while True:
            known = len(session.events)
            found = self._connection.rows(
                f"""SELECT {rows.EVENT_COLUMNS} FROM {table} FINAL
                    WHERE {_is(key)} AND last_step > {known} AND step <= {known + _PAGE_STEPS}"""
            )
            events = dict(pair for row in found for pair in rows.events_in(row))
            missing = next(step for step in count(known + 1) if step not in events)
            session.extend(events[step] for step in range(known + 1, missing))
            if missing <= known + _PAGE_STEPS:
                break
        reviews = self._connection.rows(
            f"""SELECT arraySlice(descriptions, length(findings) + 2), has(findings.type, '{MODEL_REVIEW}')
                FROM {self._connection.table("sessions")} FINAL WHERE {_is(key)}"""
        )
        session.reviews = [msgspec.json.decode(text, type=Review) for row in reviews for text in row[0]]
        expired = not session.reviews and any(row[1] for row in reviews)
        if expired or any(event.omitted in ("pruned", "erased") for event in session.events):
            self._restore_findings(session, key)

    def _restore_findings(self, session: Session, key: Key) -> None:
        """The host found more, with content that has since gone."""
        found = self._connection.rows(
            f"""SELECT f, descriptions[n] FROM {self._connection.table("sessions")} FINAL
                ARRAY JOIN findings AS f, arrayEnumerate(findings) AS n WHERE {_is(key)} ORDER BY n"""
        )
        shipped = [
            Finding(f["type"], f["severity"], described(text, f["type"], f["subject"]), {}, f["step"],
                    f["event_id"], f["agent"], f["steps"], "", f["subject"], f["fingerprint"])
            for f, text in found
            if max([f["step"], *f["steps"]]) <= len(session.events)
        ]  # fmt: skip
        session.preserved = []
        session.preserved = findings_to_keep(shipped, session.all_findings())


def _is(key: Key) -> str:
    return f"session_id = {literal(key[0])} AND source = {literal(key[1])}"
