"""Runs a query over the operation index, from the newest operation back."""

import sqlite3
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec

from agent_forensics.errors import StoreError
from agent_forensics.index.operations import OperationIndex
from agent_forensics.index.sessions import SessionIndex
from agent_forensics.index.words import WordFinder
from agent_forensics.query.engine import Hit, Results
from agent_forensics.query.logs import KINDS
from agent_forensics.query.matching import snippet
from agent_forensics.query.tree import (
    And,
    Compare,
    HasFinding,
    InSessions,
    Name,
    Node,
    Not,
    OneOf,
    Or,
    Query,
    Text,
    terms,
)

_HIT = "o.id, session_id, event_id, step, timestamp, agent_id, operation, name, status, duration_ms, t.text"
_TOKENS = "coalesce(input_tokens + output_tokens, input_tokens, output_tokens)"
_PAGE = 500  # hits in one step
_FIRST_WINDOW = 1000  # events, or candidates where words are looked up
_STEP_SECONDS = 0.04
_DENSE = 100  # with a hit in every so many events, reading the text beats looking words up


class Search:
    """One search, which takes in the evidence no further back than it has to."""

    def __init__(
        self, operations: OperationIndex, sessions: SessionIndex, query: Query, limit: int | None
    ) -> None:
        self._operations, self._sessions, self._query = operations, sessions, query
        self._wanted = float("inf") if limit is None else limit
        self._terms = [term for term, _ in terms(query.root)]
        self._found: dict[HasFinding, str] = {}
        self._window, self._dense = _FIRST_WINDOW, True
        self._finder: WordFinder
        self._finder_opening = -1

    def run(self) -> Iterator[Results]:
        """Hits in short steps; the last says whether they are all."""
        reader = self._sessions.reader
        searched = reader.head().file_id
        if by_finding := [term for term in self._terms if isinstance(term, HasFinding)]:
            for progress in self._sessions.catch_up():
                yield Results([], 0, progress.total)
            self._found = {term: self._operations_with(term) for term in by_finding}
        sidecar, below, total, done = self._operations.sidecar, None, 0, 0
        while below != 0:  # again only if the index vanished under the search
            for progress in self._operations.catch_up():
                if below is None:
                    below = total = progress.total
                opening = sidecar.openings
                floor = 0 if progress.complete else self._operations.frontier()
                if below <= floor:
                    yield Results([], done := max(done, min(progress.done, total)), total)
                while below > floor:
                    hits, reached = sidecar.run(partial(self._step, floor, below))
                    if sidecar.openings != opening:
                        break
                    if len(hits) > self._wanted:
                        yield Results(hits[:-1], done, total, more=True)
                        return
                    below, self._wanted = reached, self._wanted - len(hits)
                    yield Results(hits, done := max(done, total - below), total)
        if reader.head().file_id != searched:
            raise StoreError(f"{reader.path} was replaced during the search; search again")
        yield Results([], total, total, complete=True)

    def _step(self, floor: int, below: int, connection: sqlite3.Connection) -> tuple[list[Hit], int]:
        """The hits of the next window of ids, and the id at or below which the search goes on."""
        began = time.monotonic()
        expression = None if self._dense else self._expression(connection)
        above = max(floor, below - self._window)
        within, parameters = f"o.id > {above} AND o.id <= {below}", list[Any]()
        if expression:
            sql = "SELECT rowid FROM words(?) WHERE rowid > ? AND rowid <= ? ORDER BY rowid DESC LIMIT ?"
            ids = [row[0] for row in connection.execute(sql, (expression, floor, below, self._window))]
            above = ids[-1] - 1 if len(ids) == self._window else floor
            within, parameters = (
                "o.id IN (SELECT value FROM json_each(?))",
                [msgspec.json.encode(ids).decode()],
            )
        looked_up, page = time.monotonic(), int(min(_PAGE, self._wanted + 1))
        sql = f"""SELECT {_HIT} FROM operations o CROSS JOIN texts t ON t.id = o.id
                  WHERE {within} AND {self._condition(self._query.root, parameters)}
                  ORDER BY o.id DESC LIMIT {page}"""
        hits, reached = [], above
        for last, *row, text in connection.execute(sql, parameters):
            hit = Hit(*row, snippet(self._query, text.decode()))  # type: ignore[call-arg]
            hit.kind = KINDS[hit.kind]
            hits.append(hit)
            if len(hits) == page:
                reached = last - 1
        self._dense = len(hits) * _DENSE > below - reached
        # Looking words up has a cost of its own, which shorter steps would only repeat.
        growth = min(8, max(_STEP_SECONDS, looked_up - began) / max(time.monotonic() - looked_up, 1e-4))
        if len(hits) < page and (above > floor or growth < 1):
            self._window = max(int(self._window * growth), 50)
        return hits, reached

    def _expression(self, connection: sqlite3.Connection) -> str | None:
        if self._finder_opening != self._operations.sidecar.openings:
            wanted = (term for term, wanted in terms(self._query.root) if wanted and isinstance(term, Text))
            self._finder = WordFinder(connection, (needle for term in wanted for needle in term.needles))
            self._finder_opening = self._operations.sidecar.openings
        self._finder.follow(connection)
        return self._words_of(self._query.root)

    def _words_of(self, node: Node) -> str | None:
        """An FTS5 expression that every match meets, if there is one."""
        if isinstance(node, And):
            known = list(filter(None, map(self._words_of, node.nodes)))
            return f"({' AND '.join(known)})" if known else None
        options: list[str | None] = [None]
        if isinstance(node, Text):
            options = list(map(self._finder.expression, node.needles))
        elif isinstance(node, Or):
            options = list(map(self._words_of, node.nodes))
        return f"({' OR '.join(filter(None, options))})" if all(options) else None

    def _condition(self, node: Node, parameters: list[Any]) -> str:
        if isinstance(node, Text):
            parameters += [needle.encode() for needle in node.needles]
            return _either("instr(coalesce(t.folded, CAST(lower(t.text) AS BLOB)), ?) > 0", len(node.needles))
        if isinstance(node, Name):
            parameters += [needle.encode() for needle in node.needles]
            test = _either("folded = ?" if node.exact else "instr(folded, ?)", len(node.needles))
            return f"{node.column} IN (SELECT value FROM names WHERE field = '{node.column}' AND {test})"
        if isinstance(node, OneOf):
            parameters += node.values
            return f"{node.column} IN ({','.join('?' * len(node.values))})"
        if isinstance(node, Compare):
            parameters.append(node.value)
            return f"{_TOKENS if node.column == 'tokens' else node.column} {node.operator} ?"
        if isinstance(node, HasFinding):
            parameters.append(self._found[node])
            return "o.id IN (SELECT value FROM json_each(?))"
        if isinstance(node, InSessions):
            parameters.append(msgspec.json.encode(node.session_ids).decode())
            return "session_id IN (SELECT value FROM json_each(?))"
        if isinstance(node, Not):
            return f"{self._condition(node.node, parameters)} IS NOT 1"  # which an unknown value meets
        assert isinstance(node, And | Or)
        parts = [self._condition(child, parameters) for child in node.nodes]
        return f"({(' AND ' if isinstance(node, And) else ' OR ').join(parts) or 1})"

    def _operations_with(self, term: HasFinding) -> str:
        sql = "SELECT type, severity, json_group_array(seq) FROM findings WHERE NOT dismissed GROUP BY 1, 2"
        groups = self._sessions.query(sql)
        found = [seq for *kind, listed in groups if term.covers(*kind) for seq in msgspec.json.decode(listed)]
        return msgspec.json.encode(found).decode()


def _either(test: str, count: int) -> str:
    return f"({' OR '.join([test] * count)})"
