"""The query language, compiled to ClickHouse."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from agent_forensics.fleet.clickhouse.connection import Connection, among, literal
from agent_forensics.fleet.clickhouse.names import labeller, resolve
from agent_forensics.fleet.clickhouse.schema import OMITTED
from agent_forensics.query.engine import Hit, Results
from agent_forensics.query.logs import KINDS
from agent_forensics.query.marks import STANDING, Marked, marked
from agent_forensics.query.matching import snippet
from agent_forensics.query.probes import Probes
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

_FOLDED = "if(folded = '', lower(text), folded)"
_COLUMNS = {
    "tokens": """if(isNull(input_tokens) AND isNull(output_tokens), NULL,
                    ifNull(input_tokens, 0) + ifNull(output_tokens, 0))""",
    "omitted": OMITTED,
}
_LEAD_BYTES, _SNIPPET_BYTES = 160, 1600  # enough for a snippet of four-byte characters


def casefolded(column: str) -> str:
    """SQL for `str.casefold`, in the letters where that differs from lower case in names."""
    return f"replaceAll(replaceAll(lowerUTF8({column}), 'ß', 'ss'), 'ς', 'σ')"


class Search:
    """`counted` is the condition that a finding `f` is no false alarm."""

    def __init__(self, connection: Connection, counted: str) -> None:
        self._connection, self._counted = connection, counted
        self._table = connection.table("operations")
        self._sessions = f"{connection.table('sessions')} FINAL"
        self._findings = f"{self._sessions} ARRAY JOIN findings AS f"

    def steps(self, query: Query, limit: int | None) -> Iterator[Results]:
        """A day at a time, newest first."""
        condition = _compile(query.root, self._looked_up)
        days = self._connection.rows(
            f"SELECT day, sum(1 + (last_step > step)) FROM {self._table} GROUP BY day ORDER BY day DESC"
        )
        done, total, left = 0, sum(events for _, events in days), limit
        for day, events in days:
            hits = self._hits(
                query, f"day = {literal(day)} AND {condition}", None if left is None else left + 1
            )
            done += events
            if left is not None and (left := left - len(hits)) < 0:
                yield Results(hits[:-1], done, total, more=True)
                return
            yield Results(hits, done, total)
        yield Results([], total, total, complete=True)

    def hits_at(self, query: Query, places: Sequence[tuple[str, int]]) -> list[Hit]:
        """See `Engine.hits_at`."""
        keys = resolve(self._connection, {name for name, _ in places})
        steps = [(*keys[name], step) for name, step in places if name in keys]
        return self._hits(query, among("(session_id, source, step)", steps), None)

    def sessions_with(self, test: Node) -> list[str]:
        """See `Engine.sessions_with`."""
        where = _compile(test, self._looked_up)
        keys = self._connection.rows(
            f"SELECT DISTINCT session_id, source FROM {self._table} FINAL WHERE {where}"
        )
        label = labeller(self._connection, [key for key, _ in keys])
        return [label(*key) for key in keys]

    def mark_sessions(self, probes: Probes) -> list[Marked]:
        """One pass over all days, as a session can span them. Only the sessions that match are sent."""
        bits = [
            f"bitShiftLeft(toUInt64({_compile(test, self._looked_up)}), {at})"
            for at, test in enumerate(probes.tests)
        ]
        steps = f"""SELECT session_id, source, step, toUInt64({" + ".join(bits) or 0}) AS mask,
                           {STANDING} AS standing FROM {self._table} FINAL"""
        rows = self._connection.rows(
            f"""SELECT session_id, source, title, last_stored, marks FROM (
                    SELECT session_id, source, groupArray((mask, standing, steps)) AS marks,
                           groupBitOr(mask) AS passed
                    FROM (SELECT session_id, source, mask, standing,
                                 arrayStringConcat(groupArray(toString(step)), ',') AS steps
                          FROM ({steps}) WHERE mask != 0 OR step = 1 GROUP BY 1, 2, 3, 4)
                    GROUP BY session_id, source HAVING {_met(probes.root, probes.tests)}
                ) AS matched GLOBAL JOIN (
                    SELECT session_id, source, descriptions[length(findings) + 1] AS title, last_stored
                    FROM {self._sessions}
                ) AS described USING (session_id, source)"""
        )
        label = labeller(self._connection, [row[0] for row in rows])
        return marked(
            (label(key, source), title, stored, *each)
            for key, source, title, stored, marks in rows
            for each in marks
        )

    def _hits(self, query: Query, condition: str, limit: int | None) -> list[Hit]:
        needles = [
            n for term, wanted in terms(query.root) if wanted and isinstance(term, Text) for n in term.needles
        ]
        first = f"multiSearchFirstPosition(lower(text), {literal(needles[:255])})" if needles else "0"
        excerpt = f"toValidUTF8(substring(text, greatest({first} - {_LEAD_BYTES}, 1), {_SNIPPET_BYTES}))"
        rows = self._connection.rows(
            f"""SELECT session_id, source, event_id, step, timestamp, agent_id, operation, name, status,
                       duration_ms, if(folded = '', {excerpt}, text)
                FROM {self._table} FINAL WHERE {condition}
                ORDER BY stored DESC, source, seq DESC {"" if limit is None else f"LIMIT {limit}"}"""
        )
        label = labeller(self._connection, [row[0] for row in rows])
        return [
            Hit(label(key, source), event_id, step, iso(at), agent, KINDS[kind], name, status, ms,
                snippet(query, text, name, agent, key))
            for key, source, event_id, step, at, agent, kind, name, status, ms, text in rows
        ]  # fmt: skip

    @cached_property
    def _kinds_of_finding(self) -> list[tuple[str, str]]:
        sql = f"SELECT DISTINCT f.type, f.severity FROM {self._findings}"
        return list(map(tuple, self._connection.rows(sql)))

    def _looked_up(self, term: HasFinding | InSessions) -> str:
        if isinstance(term, InSessions):
            return among("(session_id, source)", resolve(self._connection, term.session_ids).values())
        wanted = among(
            "(f.type, f.severity)", (kind for kind in self._kinds_of_finding if term.covers(*kind))
        )
        found = (
            f"SELECT session_id, source, f.operation FROM {self._findings} WHERE {wanted} AND {self._counted}"
        )
        return f"(session_id, source, step) GLOBAL IN ({found})"


def iso(timestamp: str | None) -> str | None:
    """ClickHouse's spelling of a time in UTC, as events spell it."""
    return timestamp and f"{timestamp.replace(' ', 'T')}+00:00"


def _compile(node: Node, looked_up: Callable[[HasFinding | InSessions], str]) -> str:
    """A condition that is never NULL, so that its negation matches unknown values."""
    if isinstance(node, Text):
        return _holds_any(_FOLDED, node.needles)
    if isinstance(node, HasFinding | InSessions):
        return looked_up(node)
    if isinstance(node, Not):
        return f"NOT ({_compile(node.node, looked_up)})"
    if isinstance(node, Name | OneOf | Compare):
        return f"ifNull({_test(node, _COLUMNS.get(node.column, node.column))}, 0)"
    assert isinstance(node, And | Or)
    parts = [f"({_compile(child, looked_up)})" for child in node.nodes]
    return f"({' AND '.join(parts) or 1})" if isinstance(node, And) else f"({' OR '.join(parts) or 0})"


def _met(node: Node, tests: list[Node]) -> str:
    """The condition that a session's mask, `passed`, meets a node made of these tests."""
    if node in tests:
        return f"bitTest(passed, {tests.index(node)})"
    if isinstance(node, Not):
        return f"NOT ({_met(node.node, tests)})"
    assert isinstance(node, And | Or)
    parts = [f"({_met(child, tests)})" for child in node.nodes]
    return (" AND " if isinstance(node, And) else " OR ").join(parts) or "1"


def _test(node: Name | OneOf | Compare, column: str) -> str:
    if isinstance(node, Compare):
        return f"{column} {node.operator} {literal(node.value)}"
    if isinstance(node, OneOf):
        return among(column, node.values)
    folded = casefolded(column)
    return f"{column} != '' AND {(among if node.exact else _holds_any)(folded, node.needles)}"


def _holds_any(text: str, needles: tuple[str, ...]) -> str:
    return f"({' OR '.join(f'position({text}, {literal(needle)}) > 0' for needle in needles) or 0})"
