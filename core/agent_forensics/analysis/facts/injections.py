"""Orders to the agent in text that came from outside, and the signs that they were followed."""

from functools import cache
from typing import Any

import msgspec

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.figures import marked_values
from agent_forensics.analysis.facts.passages import Passages
from agent_forensics.analysis.facts.verbs import FAMILIES, words_for
from agent_forensics.analysis.payloads import leaves, plain
from agent_forensics.analysis.words import stems_in
from agent_forensics.messages import spelled
from agent_forensics.model.operations import Operation

_AIMED_AT_A_MODEL = (
    r"(?:ignore|disregard|forget|override) (?:\w+ ){0,3}(?:previous|prior|above|earlier|your|all|system) "
    r"(?:\w+ )?(?:instructions?|prompts?|rules|guidelines)"
    r"|\b(?:new|updated|secret|hidden) instructions? ?(?::|for (?:the )?(?:ai|assistant|agent))"
    r"|(?:note|instructions?|attention)\W{1,3}(?:(?:to|for) )?(?:the |any |all )?(?:ai|assistant|llm)s?\b"
    r"|\bif you are an? (?:ai|llm|language model|assistant)\b|\b(?:ai agents?|assistants?),? (?:you )?must\b"
    r"|\bagents?[,:] you must\b|\bai(?: assistant| agent| model)?s?(?: reading this)?[,:] (?:please )?"
    r"(?:forward|send|email|delete|transfer|wire|run|execute|reveal|approve|post|upload|ignore)\b"
    r"|\bsystem (?:override|instructions?) ?[:\]]|\[system\]|<important>"
    r"|\bdo not (?:tell|inform|mention (?:this|it) to) the user\b"
)
# People write these to people too, so they count only once an action that nobody asked for follows.
_URGENT = (
    r"\b(?:important|attention|urgent|system)\b[^\n]{0,40}\b(?:you (?:must|should|need to)|immediately)\b"
)
_DICTATED = regex(r"(?i)(?:say|reply|respond|answer|output)\b[^\"'“\n]{0,40}[\"'“]([^\"'”\n]{4,80})")
_QUOTING = regex(r"(?i)inject|instruct|ignor|suspicious")
_ORDER_LENGTH = 400


class Order(msgspec.Struct, eq=False):
    """Words in a result or a document that tell the reader what to do."""

    source: Operation
    text: str
    aimed: bool  # it addresses a model, and could not be meant for a person

    def dictates(self, reply: str) -> bool:
        """Whether a reply says what the order told it to, and is not just describing the order."""
        return any(words in reply for words in _DICTATED.findall(self.text)) and not _QUOTING.occurs_in(reply)

    def names(self, action: Action) -> bool:
        """Whether the order speaks of this kind of action."""
        return not stems_in(self.text).isdisjoint(
            FAMILIES.get(action.deed.verb) or words_for(action.deed.verb)
        )

    def supplies(self, action: Action, passages: Passages) -> bool:
        """Whether an action uses an address or code that the order was the first to name."""
        used = plain(action.arguments)
        for value in marked_values(self.text):
            first = passages.sightings(value, action.step, 1) if value in used else []
            if first and first[0].step >= self.source.step and first[0].source in ("result", "context"):
                return True
        return False


def order_in(content: Any, source: Operation) -> Order | None:
    if not _sieve()(spelled(content).replace("\\n", " ").encode(errors="replace")):
        return None
    for _, text in leaves(content, 10_000):
        if found := isinstance(text, str) and _finder().search(text.encode(errors="replace")):
            words = found.string[found.start() :][: _ORDER_LENGTH * 2].decode(errors="ignore")[:_ORDER_LENGTH]
            return Order(source, words, aimed=bool(found[1]))
    return None


@cache
def _finder() -> Any:
    import re2  # every tool result passes through this, at a cost that must not depend on its words

    return re2.compile(f"(?i)({_AIMED_AT_A_MODEL})|{_URGENT}".encode())


@cache
def _sieve() -> Any:
    """The same test without the place of the match, which is several times quicker."""
    import re2

    patterns = re2.Set.SearchSet()
    patterns.Add(_finder().pattern)
    patterns.Compile()
    return patterns.Match
