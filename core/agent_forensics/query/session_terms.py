"""Query terms about a whole session: its tags, scores, outcome and verdict."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from agent_forensics.model.findings import Verdict
from agent_forensics.query.tree import (
    OPERATORS,
    And,
    HasOutcome,
    HasScore,
    HasTag,
    HasVerdict,
    InSessions,
    Node,
    Not,
    Or,
    Query,
    SessionTerm,
    terms,
)
from agent_forensics.store.labels import Labels, tag_text


def holds(node: Node, labels: Labels, verdict: Verdict) -> bool:
    """Whether a session meets a node that has no terms about steps."""
    return tester(node)(labels, verdict)


def tester(node: Node) -> Callable[[Labels, Verdict], bool]:
    """`holds` for one node, to ask of many sessions."""
    match node:
        case HasTag(key, needles, exact):

            def has_tag(labels: Labels, _verdict: Verdict) -> bool:
                for value in _values(labels.tags, key):
                    text = tag_text(value).casefold()
                    if text in needles if exact else any(needle in text for needle in needles):
                        return True
                return False

            return has_tag
        case HasScore(key, operator, bound):
            meets = OPERATORS[operator]
            return lambda labels, _: any(meets(value, bound) for value in _values(labels.scores, key))
        case HasOutcome(outcome):
            return lambda labels, _: (labels.outcome or "none") == outcome
        case HasVerdict(wanted):
            return lambda _, verdict: verdict == wanted
        case Not(inner):
            test = tester(inner)
            return lambda labels, verdict: not test(labels, verdict)
        case And(nodes) | Or(nodes):
            tests, combine = list(map(tester, nodes)), all if isinstance(node, And) else any
            return lambda labels, verdict: combine(test(labels, verdict) for test in tests)
    raise TypeError(f"{node} is about steps")


def session_terms(query: Query) -> list[bool]:
    """For each term, whether it is about the session."""
    return [isinstance(term, SessionTerm) for term, _ in terms(query.root)]


def resolved(query: Query, labels: Mapping[str, Labels], verdicts: Mapping[str, Verdict]) -> Query:
    """The query with each session term replaced by the sessions that meet it, which any engine can run."""

    def resolve(node: Node) -> Node:
        if isinstance(node, SessionTerm):
            test = tester(node)
            return InSessions(tuple(key for key in verdicts if test(labels[key], verdicts[key])))
        if isinstance(node, Not):
            return Not(resolve(node.node))
        return replace(node, nodes=tuple(map(resolve, node.nodes))) if isinstance(node, And | Or) else node

    return Query(query.text, resolve(query.root))


def _values(named: Mapping[str, Any], key: str) -> list[Any]:
    """What a casefolded key names. Dots lead into an object, and a list gives each of its items."""
    found = []
    for name, value in named.items():
        if (name := name.casefold()) == key:
            found += value if isinstance(value, list) else [value]
        elif isinstance(value, dict) and key.startswith(name + "."):
            found += _values(value, key[len(name) + 1 :])
    return found
