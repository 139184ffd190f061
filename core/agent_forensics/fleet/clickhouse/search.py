"""The query language, compiled to ClickHouse."""

from collections.abc import Callable, Iterator
from functools import cache

from agent_forensics.fleet.clickhouse.connection import Connection, among, literal
from agent_forensics.fleet.clickhouse.names import labeller, resolve
from agent_forensics.fleet.clickhouse.schema import OMITTED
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


def search(connection: Connection, query: Query, limit: int | None, counted: str) -> Iterator[Results]:
    """A day at a time, newest first. `counted` is the condition that a finding `f` is no false alarm."""
    table, findings = (
        connection.table("operations"),
        f"{connection.table('sessions')} FINAL ARRAY JOIN findings AS f",
    )

    @cache
    def kinds() -> list[tuple[str, str]]:
        return list(map(tuple, connection.rows(f"SELECT DISTINCT f.type, f.severity FROM {findings}")))

    def looked_up(term: HasFinding | InSessions) -> str:
        if isinstance(term, InSessions):
            return among("(session_id, source)", resolve(connection, term.session_ids).values())
        wanted = among("(f.type, f.severity)", (kind for kind in kinds() if term.covers(*kind)))
        found = f"SELECT session_id, source, f.operation FROM {findings} WHERE {wanted} AND {counted}"
        return f"(session_id, source, step) GLOBAL IN ({found})"

    condition = _compile(query.root, looked_up)
    needles = [
        n for term, wanted in terms(query.root) if wanted and isinstance(term, Text) for n in term.needles
    ]
    first = f"multiSearchFirstPosition(lower(text), {literal(needles[:255])})" if needles else "0"
    excerpt = f"toValidUTF8(substring(text, greatest({first} - {_LEAD_BYTES}, 1), {_SNIPPET_BYTES}))"
    days = connection.rows(
        f"SELECT day, sum(1 + (last_step > step)) FROM {table} GROUP BY day ORDER BY day DESC"
    )
    done, total, left = 0, sum(events for _, events in days), limit
    for day, events in days:
        rows = connection.rows(
            f"""SELECT session_id, source, event_id, step, timestamp, agent_id, operation, name, status,
                       duration_ms, if(folded = '', {excerpt}, text)
                FROM {table} FINAL WHERE day = {literal(day)} AND {condition}
                ORDER BY stored DESC, source, seq DESC {"" if left is None else f"LIMIT {left + 1}"}"""
        )
        label = labeller(connection, [row[0] for row in rows])
        hits = [
            Hit(
                label(key, source),
                event_id,
                step,
                iso(at),
                agent,
                KINDS[kind],
                name,
                status,
                ms,
                snippet(query, text),
            )
            for key, source, event_id, step, at, agent, kind, name, status, ms, text in rows[:left]
        ]
        done += events
        if left is not None and (left := left - len(rows)) < 0:
            yield Results(hits, done, total, more=True)
            return
        yield Results(hits, done, total)
    yield Results([], total, total, complete=True)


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


def _test(node: Name | OneOf | Compare, column: str) -> str:
    if isinstance(node, Compare):
        return f"{column} {node.operator} {literal(node.value)}"
    if isinstance(node, OneOf):
        return among(column, node.values)
    folded = casefolded(column)
    return f"{column} != '' AND {(among if node.exact else _holds_any)(folded, node.needles)}"


def _holds_any(text: str, needles: tuple[str, ...]) -> str:
    return f"({' OR '.join(f'position({text}, {literal(needle)}) > 0' for needle in needles) or 0})"
