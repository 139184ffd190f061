"""Searches the open session a slice at a time, so that the next keystroke can cut it short."""

import time
from collections import deque

import msgspec

from agent_forensics.analysis.assessment import Session
from agent_forensics.model.operations import Operation
from agent_forensics.query.logs import touched
from agent_forensics.query.matching import matcher
from agent_forensics.query.tree import Query
from agent_forensics.store.labels import Labels

_SLICE_SECONDS = 0.04


class Matches(msgspec.Struct, frozen=True):
    """Indexes of the operations found so far."""

    session_id: str
    query: Query
    found: frozenset[int]
    complete: bool


class Scan:
    """One query on one session, which may go on growing."""

    def __init__(self, session: Session, query: Query, labels: Labels) -> None:
        self.session, self.query, self.labels = session, query, labels
        self._queue = deque(session.operations)
        self._events = len(session.events)
        self._flagged: set[Operation] = set()
        self._found: set[int] = set()

    @property
    def behind(self) -> bool:
        return bool(self._queue)

    def advance(self, *, more_to_come: bool) -> Matches:
        session, queue = self.session, self._queue
        if self._events < len(session.events):
            queue.extend(touched(session, self._events))
            self._events = len(session.events)
        # A finding can come to a step, or leave it, long after the step.
        flagged = {session.operation_at(min(f.step, self._events)) for f in session.findings()}
        queue.extend(flagged ^ self._flagged)
        self._flagged = flagged
        matches, until = matcher(session, self.query, self.labels), time.monotonic() + _SLICE_SECONDS
        while queue and time.monotonic() < until:
            operation = queue.popleft()
            (self._found.add if matches(operation) else self._found.discard)(operation.index)
        return Matches(session.id, self.query, frozenset(self._found), not (queue or more_to_come))
