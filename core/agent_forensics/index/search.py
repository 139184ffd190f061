"""Runs a query over the operation index, from the newest operation back."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, Generic, TypeVar

from agent_forensics.errors import StoreError
from agent_forensics.index.conditions import AMONG, Conditions, reads_text
from agent_forensics.index.operations import OperationIndex
from agent_forensics.index.sessions import SessionIndex
from agent_forensics.model.progress import Progress
from agent_forensics.model.text import to_json
from agent_forensics.query.engine import Hit, Results
from agent_forensics.query.logs import KINDS
from agent_forensics.query.matching import snippet
from agent_forensics.query.tree import Node, Query

T = TypeVar("T")

WITH_TEXT = "operations o CROSS JOIN texts t ON t.id = o.id"
_HIT = "session_id, event_id, step, timestamp, agent_id, operation, name, status, duration_ms, t.text"
_PAGE = 500  # hits in one step
_FIRST_WINDOW = 1000  # events, or candidates where words are looked up
_STEP_SECONDS = 0.04
_DENSE = 100  # with a hit in every so many events, reading the text beats looking words up


class Sweep(Generic[T]):
    """Goes back through the operations a window at a time, indexing no further back than it has got."""

    def __init__(self, operations: OperationIndex, sessions: SessionIndex, root: Node) -> None:
        self._operations, self._sessions = operations, sessions
        self._conditions = Conditions(operations.sidecar, sessions, root)
        self._window = _FIRST_WINDOW
        self._indexing_steps = 0

    def _step(self, floor: int, below: int, connection: sqlite3.Connection) -> tuple[list[T], int]:
        """What the next window of ids holds, and the id at or below which the sweep goes on."""
        raise NotImplementedError

    def _sweep(self) -> Iterator[tuple[list[T], Progress]]:
        index, reader = self._operations, self._operations.reader
        searched = reader.head().file_id
        if self._conditions.need_findings:
            for progress in self._sessions.catch_up(index):
                yield [], Progress(progress.done, progress.total, False)
        below, total, done = None, 0, 0
        while below != 0:  # again only if the index vanished under the search
            for progress in index.catch_up():
                self._indexing_steps += 1
                if below is None:
                    below = total = progress.total
                opening = index.sidecar.openings
                floor = 0 if progress.complete else index.backlog.frontier()
                if below <= floor:
                    yield [], Progress(done := max(done, min(progress.done, total)), total, False)
                while below > floor:
                    found, reached = index.sidecar.run(partial(self._step, floor, below))
                    if index.sidecar.openings != opening:
                        break
                    below = reached
                    yield found, Progress(done := max(done, total - below), total, False)
        if reader.head().file_id != searched:
            raise StoreError(f"{reader.path} was replaced during the search; search again")
        yield [], Progress(total, total, True)

    def _next_window(
        self, connection: sqlite3.Connection, words: str | None, floor: int, below: int
    ) -> tuple[str, list[Any], int]:
        """A condition on ids with its parameters, and the id that they are all above."""
        if not words:
            above = max(floor, below - self._window)
            return "o.id > ? AND o.id <= ?", [above, below], above
        sql = "SELECT rowid FROM words(?) WHERE rowid > ? AND rowid <= ? ORDER BY rowid DESC LIMIT ?"
        ids = [row[0] for row in connection.execute(sql, (words, floor, below, self._window))]
        return f"o.id {AMONG}", [to_json(ids)], ids[-1] - 1 if len(ids) == self._window else floor

    def _resize_window(self, began: float, looked_up: float, *, was_full: bool) -> None:
        # Looking words up has a cost of its own, which shorter steps would only repeat.
        growth = min(8, max(_STEP_SECONDS, looked_up - began) / max(time.monotonic() - looked_up, 1e-4))
        if was_full or growth < 1:
            self._window = max(int(self._window * growth), 50)


class StepSearch(Sweep[Hit]):
    """Finds the operations that match."""

    def __init__(
        self, operations: OperationIndex, sessions: SessionIndex, query: Query, limit: int | None
    ) -> None:
        super().__init__(operations, sessions, query.root)
        self._query = query
        self._wanted = float("inf") if limit is None else limit
        self._dense = True

    def run(self) -> Iterator[Results]:
        """Hits in short steps; the last says whether they are all."""
        for hits, (done, total, complete) in self._sweep():
            if len(hits) > self._wanted:
                yield Results(hits[:-1], done, total, more=True)
                return
            self._wanted -= len(hits)
            yield Results(hits, done, total, complete)

    def _step(self, floor: int, below: int, connection: sqlite3.Connection) -> tuple[list[Hit], int]:
        began, root = time.monotonic(), self._query.root
        words = None if self._dense else self._conditions.words(root, connection)
        within, parameters, reached = self._next_window(connection, words, floor, below)
        looked_up, page = time.monotonic(), int(min(_PAGE, self._wanted + 1))
        sql = f"""SELECT o.id, {_HIT} FROM {WITH_TEXT}
                  WHERE {within} AND {self._conditions.sql(root, parameters)}
                  ORDER BY o.id DESC LIMIT {page}"""
        hits = []
        for last, *row in connection.execute(sql, parameters):
            hits.append(_hit(self._query, *row))
            if len(hits) == page:
                reached = last - 1
        self._dense = len(hits) * _DENSE > below - reached
        if len(hits) < page:
            self._resize_window(began, looked_up, was_full=reached > floor)
        return hits, reached


def hits_at(operations: OperationIndex, query: Query, places: Sequence[tuple[str, int]]) -> list[Hit]:
    """See `Engine.hits_at`."""
    steps = defaultdict[str, list[int]](list)
    for session_id, step in places:
        steps[session_id].append(step)
    sql = f"SELECT {_HIT} FROM {WITH_TEXT} WHERE session_id = ? AND step {AMONG}"
    return operations.read(
        lambda connection: [
            _hit(query, *row) for key in steps for row in connection.execute(sql, (key, to_json(steps[key])))
        ]
    )


def sessions_with(operations: OperationIndex, sessions: SessionIndex, test: Node) -> list[str]:
    """See `Engine.sessions_with`."""
    conditions = Conditions(operations.sidecar, sessions, test)
    for _ in chain(sessions.catch_up(operations) if conditions.need_findings else (), operations.catch_up()):
        pass

    def read(connection: sqlite3.Connection) -> list[str]:
        parameters = list[Any]()
        condition = conditions.sql(test, parameters)
        if words := conditions.words(test, connection):
            parameters.append(words)
            sql = f"""SELECT DISTINCT session_id FROM {WITH_TEXT}
                      WHERE {condition} AND o.id IN (SELECT rowid FROM words(?))"""
        else:  # this reads no further in a session than its first match
            sql = f"""SELECT session_id FROM titles WHERE EXISTS (
                          SELECT 1 FROM {WITH_TEXT if reads_text(test) else "operations o"}
                          WHERE o.session_id = titles.session_id AND {condition})"""
        return [row[0] for row in connection.execute(sql, parameters)]

    return operations.read(read)


def _hit(query: Query, *row: Any) -> Hit:
    hit = Hit(*row)
    hit.snippet = snippet(query, row[-1].decode(), hit.name, hit.agent, hit.session_id)
    hit.kind = KINDS[hit.kind]
    return hit
