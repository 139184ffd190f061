"""What two runs of one script have in common at each step: all but times, durations, usage and call ids."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import msgspec

from agent_forensics.analysis.session.drift import prompt_key
from agent_forensics.analysis.session.timeline import Timeline
from agent_forensics.messages import (
    MESSAGE_KEYS,
    SYSTEM_KEYS,
    messages_of,
    parsed,
    read_message,
    role_of,
    system_prompt_of,
    text_of,
)
from agent_forensics.model.events import to_epoch
from agent_forensics.model.operations import Operation
from agent_forensics.model.placeholders import key_id_of, without_tags

Facts = dict[str, Any]

_TIME = re.compile(rb"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?")
_has_time = re.compile(rb":\d\d:\d\d").search  # a literal start makes this far quicker
_MADE_UP = frozenset({"id", "call_id", "created", "created_at", "signature", "system_fingerprint", "usage"})
_ENVELOPES = frozenset({"arguments", "args", "function", "input", "thinking", "choices", "role", "model"})
_GIVEN = ("arguments", "args", "input")
_NO_PROMPT = {"prompt": None}
_CLOCK_SLACK = 60  # seconds around the run in which a time in a payload is taken for its clock
_encode = msgspec.json.Encoder(enc_hook=str, order="sorted").encode
_prompt_key = lru_cache(maxsize=32)(prompt_key)


class Run:
    """One side of a comparison."""

    def __init__(self, session: Timeline, progress: Callable[[int], None], *, tags: bool = True) -> None:
        self._tags = tags  # whether the placeholders of the two runs can be compared
        self.operations = list(session.operations)
        moments = [event.timestamp for event in session.events if event.timestamp]
        first, last = (to_epoch(pick(moments, default="")) or 0 for pick in (min, max))
        self._period = first - _CLOCK_SLACK, last + _CLOCK_SLACK
        self._tools_recorded = any(operation.kind == "tool" for operation in self.operations)
        self._sent: dict[str, list[Any]] = {}
        self.facts: list[Facts] = []
        self.digests: list[int] = []  # equal for two operations with the same facts
        for operation in self.operations:
            if not operation.index % 1000:
                progress(operation.index)
            self.facts.append(facts := dict(self._facts(operation)))
            self.digests.append(
                hash((self.key("prompt", facts.get("prompt")), self.key("", facts | _NO_PROMPT)))
            )

    def key(self, field: str, value: Any) -> bytes | str:
        """Equal for two values of a field that mean the same."""
        if field == "prompt":
            return _prompt_key((value or "") if self._tags else without_tags(value or ""))
        data = _encode(value) if self._tags else without_tags(_encode(value).decode()).encode()
        return _TIME.sub(self._unless_clock, data) if _has_time(data) else data

    def _unless_clock(self, time: re.Match[bytes]) -> bytes:
        moment = to_epoch(time[0].decode()) or 0
        return b"<now>" if self._period[0] <= moment <= self._period[1] else time[0]

    def _facts(self, operation: Operation) -> Iterator[tuple[str, Any]]:
        kind, given, result = operation.kind, operation.input, operation.output
        end = operation.end or operation.start
        yield "operation", f"{kind} {'' if kind == 'prompt' else operation.name}".strip()
        yield "agent", operation.agent
        yield "status", operation.status
        if kind == "prompt" and isinstance(given, dict):
            yield "prompt", text_of(given.get("system_prompt"))
            return
        if kind == "llm":
            yield from self._request(operation)
            if isinstance(result, dict) and result.get("tool_calls"):  # the response repeats them
                result = result | {"response": text_of(result.get("response"))}
            result = _without_call_ids(result)
        else:
            yield "input", given
        yield "output", result
        if end.error:
            yield "error", {name: end.error.get(name) for name in ("type", "message")}
        if kind in ("decision", "guardrail", "handoff"):
            yield "reasoning", operation.start.reasoning

    def _request(self, call: Operation) -> Iterator[tuple[str, Any]]:
        """Only what is new in the conversation, or one early difference would mark every later call."""
        given = call.input
        messages, before = messages_of(given), self._sent.get(call.agent, [])
        self._sent[call.agent] = messages
        if messages[: len(before)] == before:
            new = messages[len(before) :]
        else:
            known = set(map(id, before))
            new = [message for message in messages if id(message) not in known and message not in before]
        yield "prompt", system_prompt_of(given) or ""
        yield "messages", [said for message in new for said in self._said(message, continued=bool(before))]
        if isinstance(given, dict):
            apart = (*SYSTEM_KEYS, "_model_config", *(k for k in MESSAGE_KEYS if given.get(k) is messages))
            yield "settings", given.get("_model_config") or {}
            yield "input", {key: value for key, value in given.items() if key not in apart}
        elif given is not messages:
            yield "input", given

    def _said(self, message: Any, *, continued: bool) -> Iterator[Any]:
        """A message, but for what is compared where it was recorded: prompts, replies and tool results."""
        if continued and role_of(message) == "assistant":
            return
        turns = read_message(message)
        if not turns:
            yield message
        for turn in turns:
            recorded = turn.role == "assistant" or (turn.role == "tool" and self._tools_recorded)
            if turn.role != "system" and not (continued and recorded):
                yield f"{turn.role}: {turn.text}"
                yield from turn.attachments


def share_a_key(one: Timeline, other: Timeline) -> bool:
    """Whether equal values have equal placeholders in two sessions, unless their events say otherwise."""
    ours, theirs = (set(map(key_id_of, session.events)) - {None} for session in (one, other))
    return not ours or not theirs or not ours.isdisjoint(theirs)


def _without_call_ids(value: Any, depth: int = 0) -> Any:
    """A model's reply without the ids that the provider makes up afresh each time."""
    if isinstance(value, list) and depth < 8:
        return [_without_call_ids(item, depth + 1) for item in value]
    if isinstance(value, dict) and depth < 8:
        return {
            key: parsed(item) if key in _GIVEN else _without_call_ids(item, depth + 1)
            for key, item in value.items()
            if key not in _MADE_UP or not _ENVELOPES.intersection(value)
        }
    return value
