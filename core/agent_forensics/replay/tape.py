"""The calls of a recorded session, each to be used once."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from agent_forensics.analysis.session.describe import brief
from agent_forensics.analysis.session.pairing import name_at_start
from agent_forensics.capture.alike import revealed
from agent_forensics.model.operations import Operation
from agent_forensics.replay.meaning import is_request, meaning

_ADDRESS = re.compile(rb" at 0x[0-9a-fA-F]+")  # in an object's repr, and different in every process


class Tape:
    """Calls match by name and arguments, in any order, as parallel calls come in a new order each time."""

    def __init__(self, operations: Sequence[Operation]) -> None:
        self.calls = [op for op in operations if op.kind in ("llm", "tool")]
        self.tools = {op.name for op in self.calls if op.kind == "tool"}
        self.own_tools = [  # without those that the provider ran
            op for op in self.calls if op.kind == "tool" and all(it.kind != "llm" for it in calls_around(op))
        ]
        self.inside: dict[Operation, list[Operation]] = defaultdict(list)  # all that happened in each call
        self._by_key: dict[tuple[str, str, bytes], deque[Operation]] = defaultdict(deque)
        self.used: set[Operation] = set()
        self._outermost: dict[str, deque[Operation]] = {"llm": deque(), "tool": deque()}
        for operation in operations:
            around = calls_around(operation)
            for call in around:
                self.inside[call].append(operation)
            if operation.kind in self._outermost:
                name = name_at_start(operation.kind, operation.start)
                self._by_key[_key(operation.kind, name, operation.input)].append(operation)
                if is_request(operation):
                    self._by_key[_key("request", name, meaning(operation.input))].append(operation)
                if not around:
                    self._outermost[operation.kind].append(operation)

    def match(self, kind: str, name: str, input: Any) -> tuple[Operation | None, list[tuple[str, str]]]:
        """The earliest unused call that was just like this one, and the secrets that only it has masked.

        The kind "request" is a client's model call, whose input is its `meaning`.
        """
        key = _key(kind, name, input)
        if call := self._first_unused(self._by_key.get(key, deque())):
            return call, []
        for other, calls in self._by_key.items():
            call = self._first_unused(calls) if other[:2] == key[:2] else None
            if call and (secrets := revealed(other[2].decode(), key[2].decode())):
                return call, secrets
        return None, []

    def upcoming(self, kind: str) -> Operation | None:
        """The earliest unused call of a kind that was not made by another call."""
        return self._first_unused(self._outermost[kind])

    def unused(self, kind: str) -> Iterator[Operation]:
        """In recorded order."""
        return (call for call in self.calls if call.kind == kind and call not in self.used)

    def use(self, call: Operation) -> None:
        self.used.update((call, *self.inside.get(call, ())))

    def why_not(self, kind: str, name: str, input: Any) -> str:
        """Why a call has no match."""
        alike = [
            call
            for call in self.calls
            if name_at_start(call.kind, call.start) == name
            and (is_request(call) if kind == "request" else call.kind == kind)
        ]
        nearest = next((call for call in alike if call not in self.used), None)
        if nearest and nearest.start.omitted:
            return f"the input of step {nearest.step} was not kept ({nearest.start.omitted})"
        if nearest:
            then = meaning(nearest.input) if kind == "request" else nearest.input
            return f"it is not in the recording: at step {nearest.step}, {difference(then, input)}"
        return "the recording has no further call of it" if alike else "it is not in the recording"

    def _first_unused(self, calls: deque[Operation]) -> Operation | None:
        while calls and calls[0] in self.used:
            calls.popleft()
        return calls[0] if calls else None


def calls_around(operation: Operation) -> list[Operation]:
    """The tool and model calls that an operation happened in, innermost first."""
    around = []
    while parent := operation.parent:
        if parent.kind in ("llm", "tool"):
            around.append(parent)
        operation = parent
    return around


def _key(kind: str, name: str, input: Any) -> tuple[str, str, bytes]:
    return kind, name, _ADDRESS.sub(b"", msgspec.json.encode(input or {}, order="sorted"))


def difference(then: Any, now: Any, path: str = "") -> str:
    """Says where two values first differ."""
    if isinstance(then, list) and isinstance(now, list):
        then, now, step = dict(enumerate(then)), dict(enumerate(now)), "{}[{}]"
    else:
        step = "{}.{}"
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then | now:
            if then.get(key) != now.get(key):
                return difference(then.get(key), now.get(key), step.format(path, key))
    if isinstance(then, str) and isinstance(now, str):
        same = next(
            (at for at, (a, b) in enumerate(zip(then, now, strict=False)) if a != b), min(len(then), len(now))
        )
        if same > 40:
            then, now = f"…{then[same - 20 :]}", f"…{now[same - 20 :]}"
    was, is_now = (brief(value, 60) or "absent" for value in (then, now))
    return f"{path.lstrip('.') or 'the input'} was {was}, not {is_now}"
