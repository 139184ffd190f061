"""Finds the sessions that could match a query, newest first, and which tests their steps pass."""

import sqlite3
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from agent_forensics.index.conditions import reads_text
from agent_forensics.index.operations import OperationIndex
from agent_forensics.index.scan import likely_sessions
from agent_forensics.index.search import WITH_TEXT, Sweep
from agent_forensics.index.sessions import SessionIndex
from agent_forensics.model.progress import Progress
from agent_forensics.query.marks import STANDING, Marked, marked
from agent_forensics.query.probes import Probes
from agent_forensics.query.tree import And, Node, Or
from agent_forensics.store.lists import LISTED, listed

_COUNTED = 5000  # operations; words that more than these hold are all as common as each other
_LOOKED_AHEAD = 300  # sessions
_MANY = 5000  # operations; before the text of more is read, words are looked up


class SessionSearch(Sweep[Marked]):
    """Each session comes once, whole, when the sweep first meets a step that it needs."""

    def __init__(self, operations: OperationIndex, sessions: SessionIndex, probes: Probes) -> None:
        super().__init__(operations, sessions, probes.root)
        self._probes = probes
        self._seen: set[str] = set()
        self._lead: Node | None = None

    def run(self) -> Iterator[tuple[list[Marked], Progress]]:
        """See `Engine.mark_sessions`."""
        may_look_ahead = not self._conditions.need_findings
        for sessions, progress in self._sweep():
            self._seen.update(session.session_id for session in sessions)
            yield sessions, progress
            if may_look_ahead and self._indexing_steps > 1:  # the second step starts the workers
                may_look_ahead = False
                if self._operations.is_far_behind():
                    yield from ((sessions, progress) for sessions in self._look_ahead())

    def _look_ahead(self) -> Iterator[list[Marked]]:
        """While workers index from the newest back, finds most matches of a rare word in older evidence."""
        index, tried = self._operations, set(self._seen)
        for likely in likely_sessions(index.reader, self._probes.required()):
            new = [key for key in dict.fromkeys(likely) if key not in tried][:_LOOKED_AHEAD]
            tried.update(new)
            for _ in index.take_in(new) if new else ():
                yield []
            sessions = index.sidecar.run(partial(self._mark, new))
            self._seen.update(session.session_id for session in sessions)
            yield sessions
            if len(tried) >= _LOOKED_AHEAD:
                return

    def _leading_test(self, connection: sqlite3.Connection) -> Node:
        """The rarest that a session must pass. With two in one sweep, a session could slip between them."""
        if self._lead is None:

            def commonness(test: Node) -> int:
                words = self._conditions.words(test, connection)
                return _count(connection, _COUNTED, words) if words else _COUNTED + 1 + reads_text(test)

            self._lead = min(self._probes.required(), key=commonness, default=And(()))
        return self._lead

    def _step(self, floor: int, below: int, connection: sqlite3.Connection) -> tuple[list[Marked], int]:
        began, lead = time.monotonic(), self._leading_test(connection)
        words = self._conditions.words(lead, connection)
        within, parameters, reached = self._next_window(connection, words, floor, below)
        looked_up = time.monotonic()
        fields = And(()) if reads_text(lead) else lead
        sql = f"""SELECT DISTINCT session_id FROM operations o NOT INDEXED
                  WHERE {within} AND {self._conditions.sql(fields, parameters)}"""
        new = [key for (key,) in connection.execute(sql, parameters) if key not in self._seen]
        sessions = self._mark(new, connection)
        self._resize_window(began, looked_up, was_full=reached > floor)
        return sessions, reached

    def _mark(self, session_ids: list[str], connection: sqlite3.Connection) -> list[Marked]:
        if not session_ids:
            return []
        tests, chosen, parameters = self._probes.tests, listed(session_ids), list[Any]()
        mask = " | ".join(
            f"((({self._conditions.sql(test, parameters)}) IS 1) << {at})" for at, test in enumerate(tests)
        )
        # A limit keeps SQLite from working the mask out once for each place that uses it.
        sql = f"""SELECT session_id, title, last_seq, mask, standing, group_concat(step) FROM (
                      SELECT session_id, step, {mask or 0} AS mask, {STANDING} AS standing FROM {WITH_TEXT}
                      WHERE {LISTED} AND {self._worth_reading(chosen, parameters, connection)}
                      LIMIT -1
                  ) CROSS JOIN titles USING (session_id)
                  WHERE mask OR step = 1 GROUP BY session_id, mask, standing"""
        return marked(connection.execute(sql, parameters))

    def _worth_reading(self, chosen: str, parameters: list[Any], connection: sqlite3.Connection) -> str:
        """Spares a long session the reading of all its text for a rare word."""
        parameters.append(chosen)
        sql = f"SELECT count(*) FROM operations WHERE {LISTED}"
        (size,) = connection.execute(sql, (chosen,)).fetchone()
        tests = self._probes.tests
        words = size > _MANY and self._conditions.words(Or(tuple(filter(reads_text, tests))), connection)
        if not words or _count(connection, size, words) >= size:
            return "1"
        parameters.append(words)
        fields = [self._conditions.sql(test, parameters) for test in tests if not reads_text(test)]
        return f"({' OR '.join(['+o.id IN (SELECT rowid FROM words(?))', 'step = 1', *fields])})"


def _count(connection: sqlite3.Connection, most: int, words: str) -> int:
    sql = "SELECT count(*) FROM (SELECT 1 FROM words(?) LIMIT ?)"
    return int(connection.execute(sql, (words, most)).fetchone()[0])
