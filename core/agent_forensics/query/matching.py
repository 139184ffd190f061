"""A query applied to one session, and to text that is to be highlighted."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import accumulate, islice
from typing import TYPE_CHECKING, Any

from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line, visible
from agent_forensics.query.complete import Names
from agent_forensics.query.logs import log_row
from agent_forensics.query.session_terms import holds
from agent_forensics.query.text import search_text
from agent_forensics.query.tree import (
    OPERATORS,
    And,
    Compare,
    HasFinding,
    InSessions,
    Name,
    Node,
    Not,
    OneOf,
    Query,
    SessionTerm,
    Text,
    terms,
)
from agent_forensics.store.labels import Labels

if TYPE_CHECKING:
    from agent_forensics.analysis.assessment import Session

Test = Callable[[Operation], bool]

_SNIPPET = 160
_LEAD, _WORD = 30, 12
_IN_VIEW = 70  # characters after a match that even a narrow terminal shows
_AROUND, _LINES_AROUND = 300, 3
_RULE = re.compile(r"([=_*#~-])\1{3,}")  # a ruled line would fill a snippet
_PLACES_TRIED = 30
_BLOCK = 4096
_NEWEST = 20_000  # operations in which users are looked for


def matcher(session: "Session", query: Query, labels: Labels | None = None) -> Test:
    """Tests operations against a query. Make a new one when the session has grown."""
    row = lru_cache(maxsize=1)(lambda operation: log_row(session, operation))
    text = lru_cache(maxsize=1)(lambda operation: search_text(session, operation).casefold())

    def build(node: Node) -> Test:
        if isinstance(node, Text):
            return lambda op: any(map(text(op).__contains__, node.needles))
        if isinstance(node, Name):
            return lambda op: node.covers(getattr(row(op), node.column))
        if isinstance(node, OneOf):
            return lambda op: getattr(row(op), node.column) in node.values
        if isinstance(node, Compare):
            return lambda op: _holds(node, getattr(row(op), node.column))
        if isinstance(node, HasFinding):
            found = (f for f in session.findings() if node.covers(f.type, f.severity))
            return {session.operation_of(f) for f in found}.__contains__
        if isinstance(node, SessionTerm):
            met = holds(node, labels or Labels(), session.summary().verdict)
            return lambda op: met
        if isinstance(node, InSessions):
            return lambda op: session.id in node.session_ids
        if isinstance(node, Not):
            inner = build(node.node)
            return lambda op: not inner(op)
        tests = [build(child) for child in sorted(node.nodes, key=lambda child: isinstance(child, Text))]
        combine = all if isinstance(node, And) else any
        return lambda op: combine(test(op) for test in tests)

    return build(query.root)


def matching(session: "Session", query: Query, labels: Labels | None = None) -> Iterator[Operation]:
    """The operations that match, in order."""
    return filter(matcher(session, query, labels), session.operations[:])


def names_in(session: "Session") -> Names:
    """A session's tools, models, agents and users, for completion."""

    def names(column: str, part: str) -> list[str]:
        # Nearly always, one operation of each name and agent shows every value that there is.
        samples = {(op.name, op.agent, ""): op for op in session.operations}
        if column == "user_id":  # which a long session has to read again
            samples |= {("", "", op.start.user_id or ""): op for op in session.operations[-_NEWEST:]}
        values = {getattr(log_row(session, operation), column) for operation in samples.values()}
        return sorted(value for value in values if value and part in value.casefold())

    return names


def spans(query: Query, text: str) -> list[tuple[int, int]]:
    """Where the query's words and names are in some text: in order, and not overlapping."""
    folded, found = text.casefold(), list[tuple[int, int]]()
    for needle in _wanted(query, (Text, Name)):
        found += ((at, at + len(needle)) for at in _places(needle, folded))
    if found and len(folded) != len(text):  # ß folds to ss
        ends = list(accumulate(len(character.casefold()) for character in text))
        found = [(bisect_right(ends, start), bisect_left(ends, end) + 1) for start, end in found]
    merged: list[tuple[int, int]] = []
    for start, end in sorted(found):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def snippet(query: Query, text: str, *names: str) -> str:
    """One safe line of an operation's search text, at the first place that has the most of the words.

    The `names` that the text ends with are left out, unless only they match.
    """
    content = text
    for name in filter(None, reversed(names)):
        content = content.removesuffix(f"\n{name}")
    at = _best_place(query, content)
    if at is None and _best_place(query, text[len(content) :]) is not None:
        return snippet(query, text)
    start = content.rfind("\n", 0, at or 0) + 1
    if at and at - start > _LEAD + _WORD:  # it begins with a word, if one starts about there
        start = content.find(" ", at - _LEAD - 1, at - _LEAD + _WORD) + 1 or at - _LEAD
    shown = content[start : start + _SNIPPET * 2].replace("\r\n", "\n")
    lines = (shown if _RULE.search(query.text) else _RULE.sub(r"\1\1\1", shown)).split("\n")
    cut = start and content[start - 1] != "\n"
    return ("…" if cut else "") + one_line(" · ".join(filter(None, lines)), _SNIPPET)


def buried_lines(query: Query, text: str) -> str:
    """The lines around the snippet's match, if it is too far into the text to be seen from the top."""
    at = _best_place(query, text) or 0
    if at < _AROUND and text.count("\n", 0, at) <= _LINES_AROUND:
        return ""
    start, end = max(at - _AROUND // 2, 0), at + _AROUND
    before = (("…" if start else "") + text[start:at]).split("\n")[-_LINES_AROUND:]
    after = (text[at:end] + ("…" if end < len(text) else "")).split("\n")[: _LINES_AROUND + 1]
    return visible("\n".join(before) + "\n".join(after)).strip("\n")


def _best_place(query: Query, text: str) -> int | None:
    folded = text.casefold()
    needles = [needle for needle in _wanted(query, (Text,)) if needle in folded]

    def nearby(at: int) -> int:
        return sum(folded.find(needle, at, at + _IN_VIEW + len(needle)) >= 0 for needle in needles)

    most = _PLACES_TRIED if len(needles) > 1 else 1
    places = sorted(at for needle in needles for at in islice(_places(needle, folded), most))
    at = max(places, key=nearby, default=None)
    return _unfolded(text, at) if at and len(folded) != len(text) else at


def _places(needle: str, folded: str) -> Iterator[int]:
    at = folded.find(needle)
    while at >= 0:
        yield at
        at = folded.find(needle, at + len(needle))


def _unfolded(text: str, folded_position: int) -> int:
    at = 0
    for size in (_BLOCK, 1):
        while at < len(text) and (width := len(text[at : at + size].casefold())) <= folded_position:
            at, folded_position = min(at + size, len(text)), folded_position - width
    return at


def _wanted(query: Query, kinds: tuple[type[Text] | type[Name], ...]) -> list[str]:
    found = (term for term, wanted in terms(query.root) if wanted and isinstance(term, kinds))
    return [needle for term in found for needle in term.needles]


def _holds(node: Compare, value: Any) -> bool:
    return value is not None and bool(OPERATORS[node.operator](value, node.value))
