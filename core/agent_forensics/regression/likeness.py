"""Whether a call is a recorded one, made on another day and machine, under another redaction key."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from agent_forensics.model.operations import Operation
from agent_forensics.model.placeholders import PLACEHOLDER
from agent_forensics.regression.file import STAND_IN_ADDRESS
from agent_forensics.replay.meaning import meaning

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
# What differs between two runs of the same code.
_VOLATILE = re.compile(
    "|".join(
        (
            r"\b\d{4}[-/]\d\d[-/]\d\d(?:T|\b)",
            r"\b\d\d?[./]\d\d?[./]\d{4}\b",
            rf"\b(?:{_MONTH} +\d\d?\b,?|\d\d? {_MONTH},?)(?: \d{{4}})?",
            r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?:[a-z]{0,3}day)?\b",
            r"(?<!\d)\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?(?:Z|[+-]\d\d:?\d\d)?",
            r"(?<![\d.])[12]\d{9}(?:\d{3}){0,3}(?:\.\d+)?(?!\d)",  # since the epoch
            r"(?<![\d.])\d+\.\d{6,}(?:e-\d+)?",  # a timer's reading, or a random number
            r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
            r"(?<![0-9a-zA-Z:])(?:0x)?(?=[0-9]{0,63}[a-f])[0-9a-f]{8,64}(?![0-9a-zA-Z])",
            r"(?<![\w./:\\])(?:[A-Z]:)?(?:/|\\\\)(?:[\w.~ -]{1,100}(?:/|\\\\)){2,40}",  # a file's folder
        )
    )
)
_STAND_IN = re.compile(STAND_IN_ADDRESS)
_WORD = re.compile(r"\w+")
_encode = msgspec.json.Encoder(order="sorted", enc_hook=str).encode


class Likeness:
    """Compares with one recording, whose placeholders say which masked values are known to differ."""

    def __init__(self, recording: str) -> None:
        self._known = set(PLACEHOLDER.findall(recording))

    def same(self, then: Any, now: Any) -> bool:
        """Equal but for times, random ids and folders. A masked value may be any that is not another's."""
        if then == now:
            return True
        old, new = _steady(then), _steady(now)
        if self._known.intersection(PLACEHOLDER.findall(new)).difference(PLACEHOLDER.findall(old)):
            return False
        first, *others = PLACEHOLDER.split(old)
        if not others:
            return old == new
        position = len(first) if new.startswith(first) else -1
        for piece in others[:-1]:
            if position >= 0 and (position := new.find(piece, position + 1)) >= 0:
                position += len(piece)
        return 0 <= position < len(new) - len(others[-1]) and new.endswith(others[-1])

    def all_same(self, then: Iterable[Any], now: Iterable[Any]) -> bool:
        """The same for two lists of values, in any order."""
        left = list(now)
        for value in then:
            if (at := next((at for at, it in enumerate(left) if self.same(value, it)), None)) is None:
                return False
            del left[at]
        return not left


def resemblance(call: Operation, request: dict[str, Any]) -> float:
    """From 0 to 1: how likely a request is the recorded one, reworded. It is given as its `meaning`."""
    then, now = _aspects(meaning(call.input)), _aspects(request)
    shares = [overlap(old, new) for old, new in zip(then, now, strict=True) if old or new]
    # Its place in the conversation counts even where neither has one, so that a new prompt alone is no bar.
    return (sum(shares) + (then[-1] == now[-1])) / (len(shares) + 1)


def overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / len(one | other) if one or other else 1.0


def words(value: Any) -> set[str]:
    return set(_WORD.findall(_steady(value).replace("\\n", " ").lower()))


def carries(one: Any, other: Any) -> bool:
    """Whether two texts or values say the same, or one of them says that and more."""
    less, more = sorted((words(one), words(other)), key=len)
    return bool(less) and less <= more


def _aspects(request: dict[str, Any]) -> list[set[str]]:
    """The words of its instructions, of the rest of what is said, of its tools and of the latest reply."""
    messages = request["messages"]
    said = [it["content"] for it in messages if it["role"] != "system"] or [request]
    replies = [[it["content"], it.get("calls") or ""] for it in messages if it["role"] == "assistant"]
    prompt = [it["content"] for it in messages if it["role"] == "system"]
    return [words(prompt), words(said), words(request.get("tools") or ""), words(replies[-1:])]


def _steady(value: Any) -> str:
    text = _STAND_IN.sub(r"[EMAIL:\1]", _encode(value).decode().replace("\\r\\n", "\\n"))
    return _VOLATILE.sub("~", text)
