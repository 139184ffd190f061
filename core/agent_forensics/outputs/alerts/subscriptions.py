"""What `Forensics.on_failure` sets up: who is told of which findings, and what they have been told."""

import logging
import time
import weakref
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Protocol

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.config import Config
from agent_forensics.casefile import Casefile
from agent_forensics.errors import UnknownSessionError
from agent_forensics.model.events import Event, to_epoch
from agent_forensics.model.findings import SEVERITY_RANK, Finding, severity_rank
from agent_forensics.model.records import Record
from agent_forensics.model.text import plural
from agent_forensics.outputs.alerts.checker import Look, Reach, checker
from agent_forensics.outputs.alerts.delivery import DeliveryQueue, PostponedError, delivering
from agent_forensics.outputs.alerts.payloads import Alert, alert_of
from agent_forensics.store.event_store import EventStore

Callback = Callable[[list[Alert]], object]
_Key = tuple[str, str, int]  # session, fingerprint and step: a finding keeps these as its proof grows
_STORE_AGAIN_SECONDS = 0.5

_log = logging.getLogger("agent_forensics")


class _Recorder(Protocol):
    """What alerts need of a `Forensics`."""

    store: EventStore
    session: str
    created_at: float

    @property
    def casefile(self) -> Casefile: ...


@dataclass(eq=False)
class _Recipient:
    queue: DeliveryQueue
    told: set[_Key] = field(default_factory=set)


# Recorders that share a file and a callback or URL share a recipient, which so hears of a finding once.
_recipients: weakref.WeakValueDictionary[tuple[Path, Hashable], _Recipient] = weakref.WeakValueDictionary()


class Alerts:
    """One recorder's subscriptions."""

    def __init__(self, forensics: _Recorder) -> None:
        self._forensics = forensics
        self._floors: dict[_Recipient, int] = {}
        self._inherited: dict[str, dict[_Key, int]] = {}
        self._from_callbacks: set[str] = set()
        forensics.store.listeners.append(self._heard)

    def add(self, callback: Callback | None, min_severity: str, webhook: str | None) -> None:
        """Subscribes a callback, a webhook or both."""
        floor = severity_rank(min_severity)
        if callback is not None and not callable(callback):
            raise TypeError(f"a callback must be callable or None, not {type(callback).__name__}")
        if callback is None and not webhook:
            raise ValueError("on_failure needs a callback or a webhook")
        store = self._forensics.store
        _casefile(store.path, self._forensics.casefile.config)  # a bad forensics.toml is raised here
        with checker.registry:
            queues: dict[Hashable, DeliveryQueue] = {webhook: _to_webhook(webhook)} if webhook else {}
            if callback is not None:
                queues[callback if isinstance(callback, Hashable) else id(callback)] = _to_callback(callback)
            for target, queue in queues.items():
                recipient = _recipients.setdefault((store.path, target), _Recipient(queue))
                self._floors[recipient] = min(floor, self._floors.get(recipient, floor))
                checker.queues.add(recipient.queue)
        # It may have recorded already.
        checker.touch(self, store.encoder.name(self._forensics.session), store.reader.head().seq)

    def settle(self, session_id: str | None) -> None:
        """Returns once a session's new findings are delivered, or a recipient has proved slow."""
        checker.settle(self, [recipient.queue for recipient in list(self._floors)], session_id)

    def close(self) -> None:
        """Settles every session that has grown."""
        self.settle(None)
        checker.forget(self)

    def check(self, session_id: str, reach: Reach) -> Look | None:
        """Sends what is new in a session."""
        store = self._forensics.store
        again = None if store.flush(0) else time.time() + _STORE_AGAIN_SECONDS
        with _casefile(store.path, self._forensics.casefile.config) as casefile:
            try:
                session = casefile.session(session_id)
            except UnknownSessionError:
                return (again, reach) if again and reach else None
        # Alerting on what a callback recorded could go round for ever.
        findings = [f for f in session.findings() if f.event_id not in self._from_callbacks]
        steps = _steps_through(session, reach)
        overtaken = any(event.event_id not in self._from_callbacks for event in session.events[steps:])
        for recipient, floor in self._floors.copy().items():
            new = [f for f in findings if _rank(f) >= floor and _key(session, f) not in recipient.told]
            new = [f for f in new if self._before(session).get(_key(session, f), 0) < floor]
            if new and overtaken:  # what a later recorder's events brought about is for that one to tell
                ours = _as_of(session, steps, session.events[steps - 1].stored_at or 0)
                new = [f for f in new if ours.get(_key(session, f), 0) >= floor]
            if new:
                recipient.told.update(_key(session, finding) for finding in new)
                recipient.queue.send([alert_of(session.id, finding) for finding in new])
        again = again or (None if overtaken else session.recheck_at)
        return (again, session.events[-1].seq if reach is None else reach) if again else None

    def _heard(self, records: list[Record]) -> None:
        if delivering.now:
            self._from_callbacks.update(record.event_id for record in records)
        elif records:
            checker.touch(self, records[-1].session_id, records[-1].event_id)

    def _before(self, session: Session) -> dict[_Key, int]:
        """What a session had before this recorder was made."""
        if session.id not in self._inherited:
            created = self._forensics.created_at
            steps = sum(1 for _ in takewhile(lambda event: _predates(event, created), session.events))
            self._inherited[session.id] = _as_of(session, steps, created)
        return self._inherited[session.id]


def _key(session: Session, finding: Finding) -> _Key:
    return session.id, finding.fingerprint, finding.step


def _rank(finding: Finding) -> int:
    return SEVERITY_RANK[finding.severity]


def _as_of(session: Session, steps: int, moment: float) -> dict[_Key, int]:
    """The findings that a session had at some moment and length, with the rank of each."""
    earlier = session.empty_twin(clock=lambda: moment)
    earlier.extend(session.events[:steps])
    earlier.reviews = [review for review in session.reviews if review.at <= moment]
    return {_key(session, finding): _rank(finding) for finding in earlier.findings()}


def _steps_through(session: Session, reach: Reach) -> int:
    """How long a session was at an event id or a seq; with neither, how long it is."""
    events = session.events
    if isinstance(reach, int):
        return bisect_right(events, reach, key=lambda event: event.seq or 0)
    steps = range(len(events), 0, -1) if reach else ()
    return next((step for step in steps if events[step - 1].event_id == reach), len(events))


def _predates(event: Event, moment: float) -> bool:
    """The store counts whole milliseconds; within one, the event's own time decides."""
    stored = event.stored_at or 0
    return stored + 0.001 <= moment or (stored <= moment and (to_epoch(event.timestamp) or moment) < moment)


@lru_cache(maxsize=4)
def _casefile(path: Path, config: Config) -> Casefile:
    """Shared, so that a session continued by one recorder after another is not read again each time."""
    return Casefile(path, config)


@cache
def _to_webhook(url: str) -> DeliveryQueue:
    """One for each URL and for good, as the cap on floods has to outlast any one recorder."""
    from agent_forensics.outputs.alerts.webhook import Webhook

    webhook = Webhook(url)

    def deliver(alerts: list[Alert], dropped: Counter[str]) -> None:
        if not webhook.post(alerts, dropped) and webhook.asked_to_wait:
            raise PostponedError

    return DeliveryQueue(deliver, webhook.pause)


def _to_callback(callback: Callback) -> DeliveryQueue:
    def deliver(alerts: list[Alert], dropped: Counter[str]) -> None:
        if dropped:
            _log.error("%s dropped, as a callback did not keep up", plural(dropped.total(), "alert"))
        result = callback(alerts)
        if isinstance(result, Coroutine):
            import asyncio

            asyncio.run(result)

    return DeliveryQueue(deliver)
