"""Everything that was said or shown in a session, and where a value appears in it."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from typing import Any, Literal

import msgspec

from agent_forensics.analysis.facts.figures import numbers_in
from agent_forensics.analysis.facts.word_index import WordIndex
from agent_forensics.analysis.payloads import plain
from agent_forensics.analysis.session.conversation import turn_of
from agent_forensics.analysis.words import token_line
from agent_forensics.messages import read_message, request_messages
from agent_forensics.model.operations import Operation

Source = Literal["prompt", "user", "reply", "arguments", "result", "context", "note"]
STEP = attrgetter("step")
OWN_WORDS = ("reply", "arguments")  # what the agent wrote itself

_IN_MEMORY = 256  # the newest passages keep their content, and as many of the old ones that were asked for
_LONGEST = 2_000_000  # characters of a passage that are read


class Passage:
    """One piece of text, and where it came from. Each form of it is worked out only if someone reads it."""

    __slots__ = ("_digest", "_forms", "name", "operation", "source", "step")

    def __init__(self, step: int, source: Source, payload: Any, operation: Operation, name: str = "") -> None:
        self.step = step
        self.source = source
        self.operation = operation
        self.name = name  # the tool or the source of context
        self._forms: _Forms | None = _Forms(payload, payload[:_LONGEST] if type(payload) is str else None)
        self._digest = 0

    @property
    def payload(self) -> Any:
        return (self._forms or self._restore()).payload

    @property
    def text(self) -> str:
        forms = self._forms or self._restore()
        if forms.text is None:
            forms.text = _text_of(forms.payload)
        return forms.text

    @property
    def tokens(self) -> bytes:
        """Its `token_line`."""
        forms = self._forms or self._restore()
        if forms.tokens is None:
            forms.tokens = token_line(self.text)
        return forms.tokens

    @property
    def numbers(self) -> set[float]:
        forms = self._forms or self._restore()
        if forms.numbers is None:
            forms.numbers = numbers_in(self.text, _LONGEST)
        return forms.numbers

    def release(self) -> None:
        """Lets the content go, to be read from the operation again if it is asked for.

        What the user and the prompt said is kept, as the rules look back to it at every change.
        """
        if self._forms and self.source not in ("user", "prompt"):
            # A tool has one input and one result, while a model call has many messages to tell apart.
            self._digest, self._forms = 0 if self.operation.kind == "tool" else _digest(self.text), None

    def _restore(self) -> "_Forms":
        """Content that has since been erased comes back empty."""
        if (call := self.operation).kind == "tool":
            given = self.source == "arguments"
            self._forms = _Forms(call.start.input_data if given else call.output or call.failure or "")
            return self._forms
        spelled = (_Forms(payload, _text_of(payload)) for payload in _payloads_of(self.operation))
        self._forms = next((forms for forms in spelled if _digest(forms.text) == self._digest), _Forms(""))
        return self._forms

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


class _Forms(msgspec.Struct, gc=False):
    payload: Any
    text: str | None = None
    tokens: bytes | None = None
    numbers: set[float] | None = None


def _digest(text: str | None) -> int:
    return hash(text) >> 4  # Python keeps 60 bits in a third less room than 64


def _text_of(payload: Any) -> str:
    return plain(payload)[:_LONGEST]


def _payloads_of(operation: Operation) -> Iterator[Any]:
    """Everything in an operation that a passage may have been made of, the likeliest first."""
    if operation.kind in ("llm", "final", "user"):
        if turn := turn_of(operation):
            yield turn.text
        for raw in reversed(request_messages(operation.start.input_data)):
            yield from (each.result if each.role == "tool" else each.text for each in read_message(raw))
    yield operation.start.input_data
    yield operation.input
    yield [operation.input, operation.output, operation.start.reasoning]


class Passages:
    """A session's passages in order, and the places where its record has holes."""

    def __init__(self) -> None:
        self.all: list[Passage] = []
        self.first_hole: int | None = None  # content was left out, cut or lost here
        self.first_unheard: Operation | None = None  # the same, where it may have held an approval
        self._gaps: list[int] = []
        self._released = 0  # the passages before this one are old
        self._index: WordIndex | None = None  # of the old ones, once anyone has looked for a value
        self._consulted: dict[Passage, None] = {}  # old ones that have their content again, oldest first

    def add(self, passage: Passage) -> None:
        self.all.append(passage)
        if len(self.all) - self._released == 2 * _IN_MEMORY:
            aged = self.all[self._released : -_IN_MEMORY]
            self._released += len(aged)
            if self._index:
                self._index.extend((each.tokens, each.numbers) for each in aged)
            for each in aged:
                each.release()

    def since(self, position: int) -> Iterator[Passage]:
        """The passages from a position on, for one reading, after which an old one is released again."""
        for at in range(position, len(self.all)):
            yield self.all[at]
            if at < self._released:
                self.all[at].release()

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
        end = bisect_right(self.all, step, key=STEP)
        return self.all[max(0, end - last) : end]

    def sightings(self, value: str | float, step: int, limit: int = 20) -> list[Passage]:
        """The first passages up to a step that hold a value, as whole words and in any letter case."""
        recent = self.all[self._released : bisect_right(self.all, step, key=STEP)]
        wanted: bytes | float
        if isinstance(value, str):
            phrase, longest = _phrase(value[:200])
            wanted = phrase
            holding = (each for each in recent if longest in each.tokens and _has(each.tokens, phrase))
        else:
            wanted, digits = value, str(int(value))[-3:]
            holding = (each for each in recent if digits in each.text and value in each.numbers)
        if wanted == b"":
            return []
        found = self._old_sightings(wanted, limit) if self._released else []
        found += islice(holding, limit - len(found))
        return [passage for passage in found if passage.step <= step]

    def _old_sightings(self, wanted: bytes | float, limit: int) -> list[Passage]:
        if not self._index:
            index = WordIndex()  # kept only once it is whole, as reading old events may be given up
            index.extend((each.tokens, each.numbers) for each in islice(self.since(0), self._released))
            self._index = index
        found = [self.all[position] for position in self._index.find(wanted, limit)]
        for passage in found:
            self._consulted[passage] = self._consulted.pop(passage, None)
        for passage in list(islice(self._consulted, max(0, len(self._consulted) - _IN_MEMORY))):
            del self._consulted[passage]
            passage.release()
        return found


def holds(text: str, value: str) -> bool:
    """Whether a text has a value as whole words, whatever their letter case and punctuation."""
    phrase, longest = _phrase(value[:200])
    return bool(phrase) and longest in (line := _line_of(text)) and _has(line, phrase)


def _has(line: bytes, phrase: bytes) -> bool:
    return phrase in line or bool(_loosely(phrase).search(line))


@lru_cache(maxsize=256)
def _loosely(phrase: bytes) -> re.Pattern[bytes]:
    """Signs between two words leave several spaces."""
    return re.compile(b" %b " % b" +".join(phrase.split()))


_line_of = lru_cache(maxsize=64)(token_line)  # a few texts are each asked for many values


@lru_cache(maxsize=1024)
def _phrase(value: str) -> tuple[bytes, bytes]:
    """A value's words, and the longest alone, which is quicker to look for. Empty if it has none."""
    words = token_line(value).split()
    return (b" %b " % b" ".join(words), b" %b " % max(words, key=len)) if words else (b"", b"")
