"""Everything that was said or shown in a session, and where a value appears in it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal

from agent_forensics.analysis.facts.figures import numbers_in
from agent_forensics.analysis.words import plain, tokens_in
from agent_forensics.model.operations import Operation

Source = Literal["prompt", "user", "reply", "arguments", "result", "context", "note"]
OWN_WORDS = ("reply", "arguments")  # what the agent wrote itself

_SCANS = 60
_LONGEST = 2_000_000  # characters of a passage that are read


class Passage:
    """One piece of text, and where it came from. A payload is spelled out only if someone reads it."""

    __slots__ = ("_text", "name", "operation", "payload", "source", "step")

    def __init__(self, step: int, source: Source, payload: Any, operation: Operation, name: str = "") -> None:
        self.step = step
        self.source = source
        self.payload = payload
        self.operation = operation
        self.name = name  # the tool or the source of context
        self._text = payload[:_LONGEST] if type(payload) is str else None

    @property
    def text(self) -> str:
        if self._text is None:
            self._text = plain(self.payload)[:_LONGEST]
        return self._text

    @property
    def where(self) -> str:
        """Such as "the result of get_order"."""
        return {
            "prompt": "the system prompt",
            "user": "the user's message",
            "reply": f"{self.operation.agent}'s reply",
            "arguments": f"the arguments of {self.name}",
            "result": f"the result of {self.name or 'a tool'}",
            "context": f"context from {self.name}",
            "note": f"the {self.operation.kind} {self.name}",
        }[self.source]


class Passages:
    """A session's passages in order, and the places where its record has holes."""

    def __init__(self) -> None:
        self.all: list[Passage] = []
        self.first_hole: int | None = None  # content was left out, cut or lost here
        self.first_unheard: Operation | None = None  # the same, where it may have held an approval
        self._gaps: list[int] = []
        self._indexed = self._scanned = 0
        self._by_token: defaultdict[str | float, list[Passage]] = defaultdict(list)

    def note_hole(self, operation: Operation, step: int) -> None:
        self.first_hole = self.first_hole or step
        if operation.kind == "gap":
            self._gaps.append(step)
        if operation.kind in ("gap", "user", "llm", "guardrail", "unread"):
            self.first_unheard = self.first_unheard or operation

    def is_whole(self, step: int) -> bool:
        """Whether nothing up to a step is missing, so that an absence means something."""
        return self.first_hole is None or self.first_hole > step

    def has_gap(self, first: int, last: int) -> bool:
        """Whether events were lost between two steps."""
        return bisect_right(self._gaps, last) > bisect_right(self._gaps, first)

    def before(self, step: int, last: int) -> list[Passage]:
        """The last few passages up to a step."""
        end = bisect_right(self.all, step, key=lambda passage: passage.step)
        return self.all[max(0, end - last) : end]

    def sightings(self, value: str | float, step: int, limit: int = 20) -> list[Passage]:
        """The first passages up to a step that hold a value, as whole words and in any letter case."""
        tokens: list[Any] = tokens_in(value[:200]) if isinstance(value, str) else [value]
        if not tokens:
            return []
        # Scanning is quicker for a few questions, and an index keeps many of them linear.
        self._scanned += len(self.all)
        if self._scanned < _SCANS * len(self.all):
            candidates = self.all
        else:
            self._index()
            candidates = min((self._by_token.get(token, []) for token in tokens), key=len)
        holds = _holds_words(tokens) if isinstance(value, str) else _holds_number(value)
        found: list[Passage] = []
        for passage in candidates:
            if passage.step > step or len(found) == limit:
                break
            if holds(passage.text):
                found.append(passage)
        return found

    def _index(self) -> None:
        for passage in self.all[self._indexed :]:
            tokens: set[str | float] = {*tokens_in(passage.text), *numbers_in(passage.text, _LONGEST)}
            for token in tokens:
                self._by_token[token].append(passage)
        self._indexed = len(self.all)


def holds(text: str, value: str) -> bool:
    """Whether a text has a value as whole words, whatever their letter case and punctuation."""
    tokens = tokens_in(value[:200])
    return bool(tokens) and _holds_words(tokens)(text)


def _holds_words(tokens: list[str]) -> Callable[[str], bool]:
    longest, wanted = max(tokens, key=len), f" {' '.join(tokens)} "

    def has(text: str) -> bool:
        lowered = text.lower()
        at = lowered.find(longest)
        for _ in range(100):  # a token that is this common is not worth following
            if at < 0:
                break
            if wanted in f" {' '.join(tokens_in(lowered[max(0, at - 250) : at + 250]))} ":
                return True
            at = lowered.find(longest, at + 50)
        return False

    return has


def _holds_number(number: float) -> Callable[[str], bool]:
    digits = str(int(number))[-3:]
    return lambda text: digits in text and number in numbers_in(text, _LONGEST)
