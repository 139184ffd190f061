"""CONFLICTING_INSTRUCTIONS: one sentence of a prompt requires what another forbids."""

import re
from functools import cached_property, lru_cache
from itertools import combinations, islice
from typing import NamedTuple

from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.session.describe import quoted
from agent_forensics.analysis.words import numbers_in, sentences, stems_in, vocabulary
from agent_forensics.model.operations import Operation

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


class Conflict(Detector):
    kinds = ("prompt", "llm", "context")
    _read = 0

    @cached_property
    def _reported(self) -> set[tuple[str, str]]:
        return set()

    def see(self, operation: Operation) -> None:
        prompts = self.session.prompts
        while self._read < len(prompts) and prompts[self._read].step <= operation.step:
            version = prompts[self._read]
            self._read += 1
            self._compare(self.session.operation_at(version.step), version.text, [])
        if operation.kind == "context" and self._read:
            prompt = prompts[self._read - 1]
            content = operation.input
            texts = (
                [value for value in content.values() if isinstance(value, str)]
                if isinstance(content, dict)
                else []
            )
            if prompt.agent == operation.agent and texts:
                self._compare(operation, "\n".join([prompt.text, *texts]), [prompt.step])

    def _compare(self, at: Operation, text: str, proof: list[int]) -> None:
        for pair in _conflicts(text):
            if pair not in self._reported:
                self._reported.add(pair)
                one, other = (quoted(rule.rstrip("."), 70) for rule in pair)
                self.found.append(
                    finding(
                        "CONFLICTING_INSTRUCTIONS",
                        "MEDIUM",
                        at,
                        f"The agent was told both {one} and {other}.",
                        "Remove one of the two, or say when each applies.",
                        proof=proof,
                        subject=at.agent,
                        instructions=list(pair),
                    )
                )


class _Rule(NamedTuple):
    sentence: str
    forbids: bool
    verb: str
    topic: set[str]
    limits: set[float]


@lru_cache(maxsize=64)
def _conflicts(text: str) -> list[tuple[str, str]]:
    """Unconditional rules of which one forbids what the other requires, or sets it another limit."""
    rules = list(islice(filter(None, map(_rule, sentences(text))), _MOST_RULES))
    pairs = (pair for pair in combinations(rules, 2) if _clash(*pair) or _clash(*reversed(pair)))
    return [(first.sentence, second.sentence) for first, second in islice(pairs, 5)]


def _rule(sentence: str) -> _Rule | None:
    lowered = sentence.lower()
    forbids = _FORBIDS.search(lowered)
    limits = numbers_in(re.sub(r"^\W*\d+[.)]", "", sentence))
    if len(limits) == 1 and _CEILING.search(lowered) and not _CONDITION.search(lowered):
        return _Rule(sentence.strip(), True, _EXCEED, stems_in(lowered) - _LIMITING, limits)
    found = forbids or _REQUIRES.search(lowered)
    if not found or _CONDITION.search(lowered):
        return None
    verb = next((word for word in lowered[found.end() :].split() if stems_in(word) - _FILLER), "")
    return _Rule(sentence.strip(), bool(forbids), verb.strip(".,!"), stems_in(lowered) - _FILLER, limits)


def _clash(ban: _Rule, other: _Rule) -> bool:
    if not ban.forbids or ban.verb != other.verb or len(ban.topic) < (1 if ban.verb == _EXCEED else 2):
        return False
    if other.forbids:
        return (
            ban.topic == other.topic
            and len(ban.limits) == len(other.limits) == 1
            and ban.limits != other.limits
        )
    return ban.topic <= other.topic and ban.limits <= other.limits
