"""A query as a rule uses it: to pick steps, or to say that it cannot tell."""

from collections.abc import Callable
from functools import lru_cache

from agent_forensics.model.operations import Kind, Operation, operation_name
from agent_forensics.policy.cel.series import Hole
from agent_forensics.policy.steps import Source, missing_from
from agent_forensics.query.language import QueryError, parse
from agent_forensics.query.matching import Test, matcher
from agent_forensics.query.session_terms import holds, resolved
from agent_forensics.query.tree import (
    And,
    HasFinding,
    HasOutcome,
    HasScore,
    HasTag,
    HasVerdict,
    Name,
    Node,
    Not,
    OneOf,
    Or,
    Query,
    Text,
    terms,
)
from agent_forensics.store.labels import Labels

Shape = tuple[Kind, str, str, str]  # an operation's kind, name, status and agent
_REMEMBERED_SHAPES = 4096


def shape_of(operation: Operation) -> Shape:
    return operation.kind, operation.name, operation.status, operation.start.agent_id


class Selector:
    """Most queries are settled by an operation's shape, and a whole file has few shapes."""

    def __init__(self, text: str) -> None:
        """Raises QueryError."""
        self.query = parse(text, now=0)
        kinds = {type(term) for term, _ in terms(self.query.root)}
        if kinds & {HasFinding, HasVerdict, HasScore, HasOutcome}:
            raise QueryError(
                "a rule judges the record, so it cannot ask for findings, verdicts or scores", 0, 1
            )
        if parse(text, now=1).root != self.query.root:
            raise QueryError("a rule holds at any time, so since and until need a date", 0, 1)
        self.tag_terms = [term for term, _ in terms(self.query.root) if isinstance(term, HasTag)]
        self.reads_text = Text in kinds
        self.by_shape = lru_cache(_REMEMBERED_SHAPES)(self._by_shape)

    def _by_shape(self, shape: Shape, tags_met: frozenset[Node] | None = None) -> bool | None:
        """None where the shape, and any terms about tags that are known to be met, do not settle it."""
        kind, name, status, agent = shape
        tool = name if kind == "tool" else None
        columns = {"operation": operation_name(kind), "tool_name": tool, "status": status, "agent_id": agent}

        def term(node: Node) -> bool | None:
            if isinstance(node, Name) and node.column in columns:
                return node.covers(columns[node.column])
            if isinstance(node, OneOf) and node.column in columns:
                return columns[node.column] in node.values
            return node in tags_met if isinstance(node, HasTag) and tags_met is not None else None

        return _settled(self.query.root, term)


selector_of = lru_cache(maxsize=1024)(Selector)


class Picker:
    """Applies selectors to a session as it stands now."""

    def __init__(self, source: Source) -> None:
        self._session = source.session
        self._labels = Labels(self._session.tags)
        self._tests: dict[Node, Test] = {}
        self._tags_met: dict[Selector, frozenset[Node]] = {}

    def picks(self, selector: Selector, operation: Operation, shape: Shape) -> bool | Hole:
        if selector not in self._tags_met:
            met = (term for term in selector.tag_terms if holds(term, self._labels, "ok"))
            self._tags_met[selector] = frozenset(met)
        if (known := selector.by_shape(shape, self._tags_met[selector])) is not None:
            return known
        if selector.reads_text and (why := missing_from(operation, operation.start, operation.end)):

            def term(node: Node) -> bool | None:
                found = self._test(node)(operation)
                return None if isinstance(node, Text) and not found else found

            return Hole(why) if (known := _settled(selector.query.root, term)) is None else known
        return self._test(selector.query.root)(operation)

    def _test(self, node: Node) -> Test:
        if node not in self._tests:
            # Left to itself, `matcher` would ask for the verdict, which is what is being worked out.
            key = self._session.id
            self._tests[node] = matcher(
                self._session, resolved(Query("", node), {key: self._labels}, {key: "ok"})
            )
        return self._tests[node]


def _settled(node: Node, term: Callable[[Node], bool | None]) -> bool | None:
    """A query's answer where those of some terms are unknown."""
    if isinstance(node, Not):
        return None if (inner := _settled(node.node, term)) is None else not inner
    if not isinstance(node, And | Or):
        return term(node)
    answers, decisive = {_settled(child, term) for child in node.nodes}, isinstance(node, Or)
    return decisive if decisive in answers else None if None in answers else not decisive
