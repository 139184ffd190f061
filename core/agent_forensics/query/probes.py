"""What a query means for a whole session: tests that some step has to pass, and how they combine."""

from collections.abc import Iterator, Sequence
from functools import cache

from agent_forensics.query.tree import (
    And,
    Compare,
    InSessions,
    Name,
    Node,
    Not,
    OneOf,
    OneStep,
    Or,
    Query,
    SessionTerm,
    terms,
)

_PICKING = frozenset({"tool_name", "model", "operation"})  # these say which step is meant
_WHERE_AND_WHEN = frozenset({"agent_id", "at"})
_OF_THE_SESSION = frozenset({"session_id", "user_id", "trace_id"})


class Probes:
    """A query as tests of single steps. A *mask* has a bit for each test that a step or a session passes."""

    def __init__(self, query: Query) -> None:
        self.query = query
        self.root = _regrouped(query.root)
        found = list(_tests_in(self.root))
        self.tests = list(dict.fromkeys(test for test, _ in found))
        asked = {test for test, wanted in found if wanted}
        # The tests that single out some steps, which are then worth showing.
        self.telling = [at for at, test in enumerate(self.tests) if test in asked and not _is_broad(test)]
        self.met_by = cache(lambda mask: self._holds(self.root, mask))

    def required(self) -> list[Node]:
        """Tests of which a matching session passes every one. There may be none."""
        return _required(self.root)

    def telling_steps(self) -> Query:
        """A query for the steps that show why a session matches: those that pass any telling test."""
        tests = tuple(self.tests[at] for at in self.telling)
        return Query(self.query.text, Or(tests)) if tests else self.query

    def _holds(self, node: Node, mask: int) -> bool:
        if _is_test(node):
            return bool(mask >> self.tests.index(node) & 1)
        if isinstance(node, Not):
            return not self._holds(node.node, mask)
        assert isinstance(node, And | Or)
        return (any if isinstance(node, Or) else all)(self._holds(child, mask) for child in node.nodes)


def _is_test(node: Node) -> bool:
    return isinstance(node, OneStep) or not isinstance(node, And | Or | Not)


def _tests_in(node: Node, wanted: bool = True) -> Iterator[tuple[Node, bool]]:
    if _is_test(node):
        yield node, wanted
    elif isinstance(node, Not):
        yield from _tests_in(node.node, not wanted)
    elif isinstance(node, And | Or):
        for child in node.nodes:
            yield from _tests_in(child, wanted)


def _required(node: Node) -> list[Node]:
    if _is_test(node):
        return [node]
    if isinstance(node, And):
        return [test for child in node.nodes for test in _required(child)]
    if isinstance(node, Or) and all(options := list(map(_required, node.nodes))):
        return [Or(tuple(option[0] for option in options))]
    return []


def _is_broad(test: Node) -> bool:
    """Whether the steps that pass it are as good as any others of their session."""
    return all(
        isinstance(term, InSessions | SessionTerm) or getattr(term, "column", "") in {*_OF_THE_SESSION, "at"}
        for term, _ in terms(test)
    )


def _regrouped(node: Node) -> Node:
    """Fields in a row describe one step, until one comes that cannot be about the same step."""
    if _is_test(node):
        return node
    if isinstance(node, Not):
        return Not(_regrouped(node.node))
    if isinstance(node, Or):
        return Or(tuple(map(_regrouped, node.nodes)))
    assert isinstance(node, And)
    steps: list[list[Node]] = []
    negations: list[tuple[int, Not]] = []
    others: list[Node] = []
    for child in node.nodes:
        if _columns(child):
            if not steps or _clashes(child, steps[-1]):
                steps.append([])
            steps[-1].append(child)
        elif isinstance(child, Not) and _columns(child.node):
            negations.append((max(len(steps) - 1, 0), child))
        else:
            others.append(_regrouped(child))
    for at, negation in negations:
        # `tool:pay -status:success` is about one call, but `since:1h -tool:pay` is about the session.
        step = [field for field in steps[at] if not isinstance(field, Not)] if steps else []
        if any(_columns(field) - _WHERE_AND_WHEN for field in step) and not _clashes(negation.node, step):
            steps[at].append(negation)
        else:
            others.append(_regrouped(negation))
    return And((*(OneStep(tuple(step)) for step in steps), *others))


def _columns(node: Node) -> frozenset[str]:
    """What a field of a step looks at, or a choice of such fields. Empty for anything else."""
    if isinstance(node, Name | OneOf | Compare):
        return frozenset({node.column}) - _OF_THE_SESSION
    if isinstance(node, Or) and all(options := list(map(_columns, node.nodes))):
        return frozenset().union(*options)
    return frozenset()


def _clashes(field: Node, step: Sequence[Node]) -> bool:
    """A step has one value for each name, and is a call of a tool or of a model, never of both."""
    ours, theirs = _columns(field), frozenset().union(*map(_columns, step))
    return bool(not isinstance(field, Compare) and ours & theirs) or bool(
        ours & _PICKING and theirs & _PICKING
    )
