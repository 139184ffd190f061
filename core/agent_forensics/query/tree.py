"""A parsed query. Columns are `LogRow` fields; an unknown value matches nothing, so its negation matches."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import eq, ge, gt, le, lt
from typing import Literal

from agent_forensics.analysis.patterns import pattern_title

Operator = Literal["<", "<=", ">", ">=", "="]
OPERATORS = {"<": lt, "<=": le, ">": gt, ">=": ge, "=": eq}


@dataclass(frozen=True, slots=True)
class Text:
    """An operation's text, casefolded, holds one of the needles: what was typed, or its placeholders."""

    needles: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Name:
    """A column, casefolded, holds one of the needles, or is one if `exact`."""

    column: str
    needles: tuple[str, ...]
    exact: bool

    def covers(self, value: str | None) -> bool:
        if not value:
            return False
        folded = value.casefold()
        return folded in self.needles if self.exact else any(needle in folded for needle in self.needles)


@dataclass(frozen=True, slots=True)
class OneOf:
    """A column with a fixed set of values has one of these."""

    column: str
    values: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Compare:
    """A figure against a bound. The column "tokens" is input and output together."""

    column: str
    operator: Operator
    value: float


@dataclass(frozen=True, slots=True)
class HasFinding:
    """A finding that is no false alarm sits on the operation."""

    word: str

    def covers(self, finding_type: str, severity: str) -> bool:
        if self.word in ("any", "high", "medium", "low"):
            return self.word in ("any", severity.lower())
        names = finding_type.replace("_", " "), pattern_title(finding_type)
        return any(self.word in name.casefold() for name in names)


@dataclass(frozen=True, slots=True)
class HasTag:
    """The session's tag, casefolded, holds one of the needles, or is one if `exact`."""

    key: str
    needles: tuple[str, ...]
    exact: bool


@dataclass(frozen=True, slots=True)
class HasScore:
    """The session's score against a bound. True counts as 1, and false as 0."""

    key: str
    operator: Operator
    value: float


@dataclass(frozen=True, slots=True)
class HasOutcome:
    outcome: str


@dataclass(frozen=True, slots=True)
class HasVerdict:
    verdict: str


@dataclass(frozen=True, slots=True)
class InSessions:
    """What an engine is given in place of any of the four terms above."""

    session_ids: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Not:
    node: "Node"


@dataclass(frozen=True, slots=True)
class And:
    """With no nodes, this matches everything."""

    nodes: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class OneStep(And):
    """Terms that one step has to meet together, even where a search is for sessions."""


@dataclass(frozen=True, slots=True)
class Or:
    nodes: tuple["Node", ...]


SessionTerm = HasTag | HasScore | HasOutcome | HasVerdict
Term = Text | Name | OneOf | Compare | HasFinding | SessionTerm | InSessions
Node = Term | Not | And | Or


@dataclass(frozen=True, slots=True)
class Query:
    """What was typed and what it means. It is false when nothing was typed."""

    text: str
    root: Node

    def __bool__(self) -> bool:
        return self.root != And(())


def terms(node: Node, wanted: bool = True) -> Iterator[tuple[Term, bool]]:
    """Every term, with whether it is asked for or ruled out."""
    if isinstance(node, Not):
        yield from terms(node.node, not wanted)
    elif isinstance(node, And | Or):
        for child in node.nodes:
            yield from terms(child, wanted)
    else:
        yield node, wanted
