"""Reads the evidence itself for a rare word, to guess which sessions a search should index first.

That takes a twentieth of the time of indexing. It may miss some, as it knows nothing of escapes, of case
outside ASCII or of compressed rows, but the search goes on through the whole index and finds those too.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any

from agent_forensics.query.tree import Node, Text, terms
from agent_forensics.store.contents import decode_parts, spans_of
from agent_forensics.store.reader import Reader

_PAGE = 20_000  # rows
_SAMPLE = 4000  # the newest events
_COMMON = 8  # of those; the newest sessions then give hits enough
_MOST_CONTENTS = 1000
_LONGEST = 64  # characters of a needle
_NOT_LITERAL = re.compile(r'["\\\x00-\x1f%]|: ')  # in JSON, or to LIKE


def likely_sessions(reader: Reader, tests: Sequence[Node]) -> Iterator[list[str]]:
    """For each page of rows, the sessions that seem to pass the rarest of the tests. They may repeat."""
    last, choices = reader.head().seq, list(filter(None, map(_patterns, tests)))
    sampled = [len(_holding(reader, "events", patterns, last, _SAMPLE)) for patterns in choices]
    if not choices or min(sampled) >= _COMMON:
        return
    patterns = choices[sampled.index(min(sampled))]
    for through in range(last, 0, -_PAGE):
        yield _holding(reader, "events", patterns, through, _PAGE)
    # What was only ever sent to a model is stored apart.
    ids: list[int] = []
    for through in range(reader.query("SELECT max(id) FROM contents")[0][0] or 0, 0, -_PAGE):
        ids += _holding(reader, "contents", patterns, through, _PAGE)
        if len(ids) > _MOST_CONTENTS:
            break
        yield []
    ids.sort()
    sql = "SELECT session_id, parts FROM events NOT INDEXED WHERE seq > ? AND seq <= ? AND parts IS NOT NULL"
    for through in range(last if ids else 0, 0, -_PAGE):
        yield [key for key, parts in reader.query(sql, (through - _PAGE, through)) if _refers(parts, ids)]


def _patterns(test: Node) -> list[str]:
    needles = (needle for term, _ in terms(test) if isinstance(term, Text) for needle in term.needles)
    return [f"%{max(_NOT_LITERAL.split(needle), key=len)[:_LONGEST]}%" for needle in needles]


def _holding(reader: Reader, table: str, patterns: list[str], through: int, rows: int) -> list[Any]:
    """The sessions of events, or the ids of contents."""
    key = "session_id" if table == "events" else "id"
    like = " OR ".join(["body LIKE ?"] * len(patterns))
    sql = f"SELECT {key} FROM {table} NOT INDEXED WHERE rowid > ? AND rowid <= ? AND ({like})"
    return [row[0] for row in reversed(reader.query(sql, (through - rows, through, *patterns)))]


def _refers(parts: str, ids: list[int]) -> bool:
    spans = spans_of(decode_parts(parts).values())
    return any(bisect_left(ids, first) < bisect_left(ids, last + 1) for first, last in spans)
