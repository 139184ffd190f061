"""A query's terms as SQL over the operation index, whose tables are `o` and `t` here."""

import sqlite3
from typing import Any

import msgspec

from agent_forensics.index.sessions import SessionIndex
from agent_forensics.index.sidecar import Sidecar
from agent_forensics.index.words import WordFinder
from agent_forensics.model.text import to_json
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
    Text,
    terms,
)
from agent_forensics.store.lists import LISTED, listed

_TOKENS = "coalesce(input_tokens + output_tokens, input_tokens, output_tokens)"
AMONG = "IN (SELECT value FROM json_each(?))"


class Conditions:
    """For the parts of one query. If `need_findings`, bring the session index up to date first."""

    def __init__(self, operations: Sidecar, sessions: SessionIndex, root: Node) -> None:
        self._operations, self._sessions = operations, sessions
        self._terms = [term for term, _ in terms(root)]
        self.need_findings = any(isinstance(term, HasFinding) for term in self._terms)
        self._found: dict[HasFinding, str] = {}
        self._finder: WordFinder
        self._finder_opening = -1

    def sql(self, node: Node, parameters: list[Any]) -> str:
        """The condition that an operation meets a node. Its parameters are added to the list."""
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
            parameters.append(self._operations_with(node))
            return f"o.id {AMONG}"
        if isinstance(node, InSessions):
            parameters.append(listed(node.session_ids))
            return LISTED
        if isinstance(node, Not):
            return f"{self.sql(node.node, parameters)} IS NOT 1"  # which an unknown value meets
        assert isinstance(node, And | Or)
        parts = [self.sql(child, parameters) for child in node.nodes]
        return f"({(' AND ' if isinstance(node, And) else ' OR ').join(parts) or 1})"

    def words(self, node: Node, connection: sqlite3.Connection) -> str | None:
        """An FTS5 expression that every match meets, if there is one."""
        if self._finder_opening != self._operations.openings:
            texts = (term for term in self._terms if isinstance(term, Text))
            self._finder = WordFinder(connection, (needle for term in texts for needle in term.needles))
            self._finder_opening = self._operations.openings
        self._finder.follow(connection)
        return self._words_of(node)

    def _words_of(self, node: Node) -> str | None:
        if isinstance(node, And):
            known = list(filter(None, map(self._words_of, node.nodes)))
            return f"({' AND '.join(known)})" if known else None
        options: list[str | None] = [None]
        if isinstance(node, Text):
            options = list(map(self._finder.expression, node.needles))
        elif isinstance(node, Or) and node.nodes:
            options = list(map(self._words_of, node.nodes))
        return f"({' OR '.join(filter(None, options))})" if all(options) else None

    def _operations_with(self, term: HasFinding) -> str:
        if term not in self._found:
            sql = (
                "SELECT type, severity, json_group_array(seq) FROM findings WHERE NOT dismissed GROUP BY 1, 2"
            )
            groups = [seqs for *kind, seqs in self._sessions.query(sql) if term.covers(*kind)]
            self._found[term] = to_json([seq for seqs in groups for seq in msgspec.json.decode(seqs)])
        return self._found[term]


def reads_text(node: Node) -> bool:
    """Whether a node's condition needs the table of texts."""
    return any(isinstance(term, Text) for term, _ in terms(node))


def _either(test: str, count: int) -> str:
    return f"({' OR '.join([test] * count)})"
