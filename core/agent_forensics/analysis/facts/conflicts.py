"""Pairs of sentences in a prompt of which one forbids what the other requires."""

import re
from functools import lru_cache
from itertools import combinations, islice
from typing import NamedTuple

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.figures import numbers_in
from agent_forensics.analysis.words import sentences, stems_in, vocabulary

_FORBIDS = regex(r"\b(?:never|do not|don't|must not|mustn't|should not|shouldn't|may not|not allowed to)\b")
_REQUIRES = regex(r"\b(?:always|must|should|be sure to|make sure to)\b")
_CONDITION = regex(r"\b(?:if|when|unless|except|only|otherwise|until|but|wrong|bad|example)\b")
_CEILING = regex(
    r"\b(?:up to|at most|(?:a )?maximum(?: of)?|(?:never|not|no|don't)\b.{0,99}\b(?:more than|over|above))\b"
)
_EXCEED = "exceed"  # what every upper limit forbids, however it is worded
_MOST_RULES = 300
_FILLER = vocabulary("never always don mustn shouldn allowed sure make ever every first circumstances under")
_LIMITING = _FILLER | vocabulary("more most over above maximum issue give approve permitted")


class _Demand(NamedTuple):
    sentence: str
    forbids: bool
    verb: str
    topic: set[str]
    limits: set[float]


@lru_cache(maxsize=64)
def conflicts_in(text: str) -> list[tuple[str, str]]:
    """Unconditional rules of which one forbids what the other requires, or sets it another limit."""
    rules = list(islice(filter(None, map(_demand, sentences(text))), _MOST_RULES))
    pairs = (pair for pair in combinations(rules, 2) if _clash(*pair) or _clash(*reversed(pair)))
    return [(first.sentence, second.sentence) for first, second in islice(pairs, 5)]


def _demand(sentence: str) -> _Demand | None:
    lowered = sentence.lower()
    forbids = _FORBIDS.search(lowered)
    limits = numbers_in(re.sub(r"^\W*\d+[.)]", "", sentence))
    if len(limits) == 1 and _CEILING.occurs_in(lowered) and not _CONDITION.occurs_in(lowered):
        return _Demand(sentence.strip(), True, _EXCEED, stems_in(lowered) - _LIMITING, limits)
    found = forbids or _REQUIRES.search(lowered)
    if not found or _CONDITION.occurs_in(lowered):
        return None
    verb = next((word for word in lowered[found.end() :].split() if stems_in(word) - _FILLER), "")
    return _Demand(sentence.strip(), bool(forbids), verb.strip(".,!"), stems_in(lowered) - _FILLER, limits)


def _clash(ban: _Demand, other: _Demand) -> bool:
    if not ban.forbids or ban.verb != other.verb or len(ban.topic) < (1 if ban.verb == _EXCEED else 2):
        return False
    if other.forbids:
        return (
            ban.topic == other.topic
            and len(ban.limits) == len(other.limits) == 1
            and ban.limits != other.limits
        )
    return ban.topic <= other.topic and ban.limits <= other.limits
