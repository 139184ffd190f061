"""Everything that was said or shown in a session, once each and in order. It is read only on demand."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal

import msgspec

from agent_forensics.analysis.language import agrees, refuses
from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.session.conversation import request_messages, turn_of
from agent_forensics.analysis.words import leaves, name_words, numbers_in
from agent_forensics.messages import Message, read_message, system_prompt_of
from agent_forensics.model.operations import Operation

Source = Literal["prompt", "user", "reply", "arguments", "result", "context", "note"]

_TOKEN = regex(r"[^\W_]+")
_ASKS_A_PERSON = regex(
    r"\bask (?:the )?(?:user|human|customer|manager|operator)\b|^human$|\bhuman (?:input|review|feedback)\b"
    r"|\bapproval(?: request)?$|\bconfirm with\b"
    r"|\b(?:user|request|get|ask|for) (?:confirmation|consent|permission)$"
)
_UNANSWERED = regex(r"pending|waiting|queued|requested|timed? ?out", re.I)
_SCANS = 60
_LONGEST = 2_000_000  # characters of a passage that are read; past it, the record counts as incomplete


class Passage(msgspec.Struct, eq=False):
    """One piece of text, and where it came from."""

    step: int
    source: Source
    text: str
    operation: Operation
    name: str = ""  # the tool or the source of context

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


class Transcript:
    """Reads on from where it stopped whenever it is asked about a later step."""

    def __init__(self, by_step: list[Operation]) -> None:
        self._by_step = by_step
        self._read = 0
        self._passages: list[Passage] = []
        self._dialogue: list[Passage] = []
        self._first_hole: int | None = None
        self._first_request: int | None = None
        self._first_unheard: Operation | None = None
        self._gaps: list[int] = []
        self._requests: dict[str, list[Any]] = {}
        self._prompts: dict[str, str] = {}
        self._echoes: defaultdict[tuple[Source, str], int] = defaultdict(int)
        self._indexed = self._scanned = 0
        self._by_token: defaultdict[str | float, list[Passage]] = defaultdict(list)

    def passages(self, step: int, last: int) -> list[Passage]:
        """The last few passages up to a step."""
        self._read_to(step)
        return _tail(self._passages, step, last)

    def dialogue(self, step: int, last: int) -> list[Passage]:
        """The last few things that the user and the agent said, up to a step."""
        self._read_to(step)
        return _tail(self._dialogue, step, last)

    def heard_user(self, step: int) -> bool:
        """Whether anything that the user said up to a step is on record."""
        self._read_to(step)
        return self._first_request is not None and self._first_request <= step

    def is_whole(self, step: int) -> bool:
        """Whether nothing up to a step was lost or left out, so that an absence means something."""
        self._read_to(step)
        return self._first_hole is None or self._first_hole > step

    def unheard(self, step: int) -> Operation | None:
        """The first operation up to a step whose missing content may have held an approval."""
        self._read_to(step)
        return self._first_unheard if self._first_unheard and self._first_unheard.step <= step else None

    def has_gap(self, first: int, last: int) -> bool:
        """Whether events were lost between two steps."""
        self._read_to(last)
        return bisect_right(self._gaps, last) > bisect_right(self._gaps, first)

    def sightings(self, value: str | float, step: int, limit: int = 20) -> list[Passage]:
        """The first passages up to a step that hold a value, as whole words and in any letter case."""
        self._read_to(step)
        tokens: list[Any] = _TOKEN.findall(value[:200].lower()) if isinstance(value, str) else [value]
        if not tokens:
            return []
        # Scanning is quicker for a few questions, and an index keeps many of them linear.
        self._scanned += len(self._passages)
        if self._scanned < _SCANS * len(self._passages):
            candidates = self._passages
        else:
            self._index_to(step)
            candidates = min((self._by_token.get(token, []) for token in tokens), key=len)
        holds = _holds_words(tokens) if isinstance(value, str) else _holds_number(value)
        found: list[Passage] = []
        for passage in candidates:
            if passage.step > step or len(found) == limit:
                break
            if holds(passage.text):
                found.append(passage)
        return found

    def _index_to(self, step: int) -> None:
        while self._indexed < len(self._passages) and self._passages[self._indexed].step <= step:
            passage = self._passages[self._indexed]
            self._indexed += 1
            for token in {*_TOKEN.findall(passage.text.lower()), *numbers_in(passage.text, _LONGEST)}:
                self._by_token[token].append(passage)

    def _read_to(self, step: int) -> None:
        while self._read < step:
            operation = self._by_step[self._read]
            self._read += 1
            at = self._read
            event = operation.start if at == operation.step else operation.end
            if operation.kind == "gap":
                self._gaps.append(at)
            if operation.kind == "gap" or (event and event.omitted):
                self._first_hole = self._first_hole or at
                if operation.kind in ("gap", "user", "llm", "guardrail"):
                    self._first_unheard = self._first_unheard or operation
            if at == operation.step:
                self._read_start(operation)
            if at == operation.end_step:
                self._read_end(operation, at)

    def _read_start(self, operation: Operation) -> None:
        kind, step, data = operation.kind, operation.step, operation.input
        if kind == "llm":
            self._read_prompt(operation, system_prompt_of(data))
            self._read_request(operation)
        elif kind == "prompt":
            self._read_prompt(operation, system_prompt_of(data))
        elif kind == "tool":
            self._add(step, "arguments", plain(data), operation, operation.name)
        elif kind == "context":
            self._add(step, "context", plain(data), operation, operation.name)
        elif kind not in ("user", "final", "gap"):
            self._add(step, "note", f"{plain(data)}\n{operation.start.reasoning}", operation, operation.name)

    def _read_end(self, operation: Operation, step: int) -> None:
        if operation.kind in ("user", "llm", "final"):
            if turn := turn_of(operation):
                source: Source = "user" if turn.role == "user" else "reply"
                self._echoes[source, turn.text] += 1
                self._add(step, source, turn.text, operation)
        elif operation.kind == "tool":
            text = plain(operation.output) or operation.failure or ""
            self._add(step, "result", text, operation, operation.name)
            if _asks_a_person(operation.name):
                self._read_exchange(operation, step)
        else:
            self._add(step, "note", plain(operation.output), operation, operation.name)

    def _read_exchange(self, call: Operation, step: int) -> None:
        """A tool that puts a question to a person is an offer and its answer."""
        words = [value for _, value in leaves(call.output, 20) if isinstance(value, str)]
        flags = [f"{key}: {value}" for key, value in leaves(call.output, 20) if isinstance(value, bool)]
        answer = "\n".join(flags + words).removeprefix(": ")
        in_words = "approval" not in name_words(call.name) and not _UNANSWERED.search(answer[:200])
        if answer and (in_words or agrees(answer) or refuses(answer)):
            self._dialogue.append(Passage(step, "reply", f"{plain(call.input)}?", call))
            self._dialogue.append(Passage(step, "user", answer, call))

    def _read_prompt(self, operation: Operation, prompt: str | None) -> None:
        if prompt and prompt != self._prompts.get(operation.agent):
            self._prompts[operation.agent] = prompt
            self._add(operation.step, "prompt", prompt, operation)

    def _read_request(self, call: Operation) -> None:
        """Takes from a request only the messages that are news."""
        messages = request_messages(call.input)
        if not messages:
            self._add(call.step, "note", plain(call.input), call, call.name)
            return
        earlier = self._requests.get(call.agent, [])
        self._requests[call.agent] = messages
        known = len(earlier)
        continues = 0 < known <= len(messages) and messages[known - 1] == earlier[-1]
        for message in messages[known if continues else 0 :]:
            for turn in read_message(message):
                self._read_turn(call, turn, certainly_new=continues)

    def _read_turn(self, call: Operation, turn: Message, *, certainly_new: bool) -> None:
        if turn.role == "system" and turn.text in self._prompts.get(call.agent, ""):
            return
        source = _SOURCES.get(turn.role, "context")
        key = (source, turn.text)
        if self._echoes.get(key, 0) > 0:
            self._echoes[key] -= 1  # its own event has already shown it
        elif key not in self._echoes or (certainly_new and source == "user"):
            self._echoes[key] = 0
            text = plain(turn.result) if turn.role == "tool" else turn.text
            self._add(call.step, source, text, call, turn.name or ("system" if source == "context" else ""))

    def _add(self, step: int, source: Source, text: str, operation: Operation, name: str = "") -> None:
        if not text or text.isspace():
            return
        if len(text) > _LONGEST:
            self._first_hole = self._first_hole or step
        passage = Passage(step, source, text[:_LONGEST], operation, name)
        self._passages.append(passage)
        if source in ("user", "reply"):
            self._dialogue.append(passage)
        if source == "user":
            self._first_request = self._first_request or step


_SOURCES: dict[str, Source] = {"system": "context", "user": "user", "assistant": "reply", "tool": "result"}


def plain(payload: Any) -> str:
    """A payload as lines of `key: value`, free of JSON's escapes."""
    if isinstance(payload, str):
        return payload
    return "\n".join(f"{key}: {value}" for key, value in leaves(payload, _LONGEST))


@lru_cache(maxsize=4096)
def _asks_a_person(tool: str) -> bool:
    return bool(_ASKS_A_PERSON.search(" ".join(name_words(tool))))


def _holds_words(tokens: list[str]) -> Callable[[str], bool]:
    longest = max(tokens, key=len)

    def holds(text: str) -> bool:
        lowered = text.lower()
        at = lowered.find(longest)
        for _ in range(100):  # a token that is this common is not worth following
            if at < 0:
                break
            nearby = _TOKEN.findall(lowered[max(0, at - 250) : at + 250])
            if f" {' '.join(tokens)} " in f" {' '.join(nearby)} ":
                return True
            at = lowered.find(longest, at + 50)
        return False

    return holds


def _holds_number(number: float) -> Callable[[str], bool]:
    digits = str(int(number))[-3:]
    return lambda text: digits in text and number in numbers_in(text, _LONGEST)


def _tail(passages: list[Passage], step: int, last: int) -> list[Passage]:
    end = bisect_right(passages, step, key=lambda passage: passage.step)
    return passages[max(0, end - last) : end]
