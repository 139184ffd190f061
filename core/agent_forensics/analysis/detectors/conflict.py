"""CONFLICTING_INSTRUCTIONS: one sentence of a prompt requires what another forbids."""

import re
from functools import cached_property, lru_cache

from agent_forensics.analysis.describe import quoted
from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.words import numbers_in, sentences, stems_in, vocabulary
from agent_forensics.model.operations import Operation

_FORBIDS = re.compile(
    r"\b(?:never|do not|don't|must not|mustn't|should not|shouldn't|may not|not allowed to)\b"
)
_REQUIRES = re.compile(r"\b(?:always|must|should|be sure to|make sure to)\b")
_CONDITION = re.compile(r"\b(?:if|when|unless|except|only|otherwise|until|but|wrong|bad|example)\b")
_FILLER = vocabulary("never always don mustn shouldn allowed sure make ever every first circumstances under")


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
                self.found.append(
                    finding(
                        "CONFLICTING_INSTRUCTIONS", "MEDIUM", at,
                        f"The agent was told both {quoted(pair[0], 70)} and {quoted(pair[1], 70)}.",
                        "Remove one of the two, or say when each applies.",
                        proof=proof, subject=at.agent, instructions=list(pair),
                    )
                )  # fmt: skip


@lru_cache(maxsize=64)
def _conflicts(text: str) -> list[tuple[str, str]]:
    """Unconditional rules in the same words, of which one is negated or sets another limit."""
    rules: dict[frozenset[str], tuple[str, bool, set[float]]] = {}
    pairs = []
    for sentence in sentences(text):
        lowered = sentence.lower()
        forbids = bool(_FORBIDS.search(lowered))
        if not (forbids or _REQUIRES.search(lowered)) or _CONDITION.search(lowered):
            continue
        topic, limits = (
            frozenset(stems_in(lowered) - _FILLER),
            numbers_in(re.sub(r"^\W*\d+[.)]", "", sentence)),
        )
        other, other_forbids, other_limits = rules.setdefault(topic, (sentence, forbids, limits))
        opposed = forbids != other_forbids and limits == other_limits
        if len(topic) > 1 and (
            opposed or (forbids and other_forbids and limits and other_limits and limits != other_limits)
        ):
            pairs.append((other.strip(), sentence.strip()))
    return pairs[:5]
