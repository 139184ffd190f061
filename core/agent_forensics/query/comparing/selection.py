"""What two queries select on. That the groups differ in it is no news."""

from agent_forensics.analysis.traits.trait import Trait
from agent_forensics.analysis.words import name_words
from agent_forensics.query.chance import Counts
from agent_forensics.query.tree import (
    HasFinding,
    HasOutcome,
    HasScore,
    HasTag,
    HasVerdict,
    Name,
    OneOf,
    Query,
    Term,
    Text,
    terms,
)

_KINDS = {"model": "model", "agent_id": "agent", "user_id": "user"}
# A tag that ends in one of these says how a run went, as its scores do.
_RESULTS = frozenset(
    {"outcome", "reward", "score", "rating", "grade", "verdict", "feedback", "thumbs", "success",
     "successful", "resolved", "passed", "failed", "correct"}
)  # fmt: skip


class Selection:
    """A term that both queries have sets neither group apart, so it is passed over."""

    def __init__(self, a: Query, b: Query | None, score_names: set[str]) -> None:
        own, other = set(terms(a.root)), set(terms(b.root) if b else ())
        self._terms = [term for term, _ in own ^ other]
        self._tools = [
            term for term, _ in own | other if isinstance(term, Name) and term.column == "tool_name"
        ]
        self._score_names = {name.casefold() for name in score_names}

    def names_tool(self, tool: str) -> bool:
        """Whether a tool is what one of the groups was chosen for."""
        return any(term.covers(tool) for term in self._tools if term in self._terms)

    def fixes(self, figure: str) -> bool:
        """Whether a figure is what the groups were chosen by."""
        return any(
            (isinstance(term, HasOutcome) and (figure == "bad" or figure.startswith("score.")))
            or (isinstance(term, HasScore) and figure.casefold() == f"score.{term.key}")
            or (isinstance(term, HasVerdict) and figure == "failed")
            for term in self._terms
        )

    def restates(self, trait: Trait, counts: Counts) -> bool:
        """Whether a trait is a term of one query in other words."""
        return any(self._restates(term, trait, counts) for term in self._terms)

    def _restates(self, term: Term, trait: Trait, counts: Counts) -> bool:
        kind, (owner, name, text) = trait.kind, map(str.casefold, trait[1:])
        match term:
            case HasTag(key, needles):
                same_tag = kind == "tag" and (name == key or name.startswith(key + "."))
                return (
                    same_tag or (kind == key and not text) or (kind != "tag" and (text or owner) in needles)
                )
            case Name(column):
                same_field = kind == _KINDS.get(column) or (kind == "tool" and self.names_tool(owner))
                return same_field or (kind in ("tag", "argument", "slot") and term.covers(text))
            case HasOutcome() | HasScore():
                last_word = "".join(name_words(trait.name)[-1:])
                return kind == "tag" and (
                    last_word in _RESULTS or not self._score_names.isdisjoint((name, *name.split(".")))
                )
            case HasVerdict():
                return kind == "finding"
            case HasFinding():
                covered = any(term.covers(trait.name, severity) for severity in ("high", "medium", "low"))
                return kind == "finding" and (covered or not name)
            case OneOf("status" | "level"):
                of_those_tools = not self._tools or any(tool.covers(owner) for tool in self._tools)
                needs_an_error = kind == "finding" and not (counts.a and counts.b)
                return needs_an_error or (kind == "error" and of_those_tools)
            case Text(needles):
                return any(needle in (text or owner) for needle in needles)
        return False
