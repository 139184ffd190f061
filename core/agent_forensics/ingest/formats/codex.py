"""Codex rollouts: the model's items, with events that repeat them and token totals that accumulate."""

import re
from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.formats.base import Format, Origin
from agent_forensics.ingest.formats.replies import Replies, Reply, Usage, result_of
from agent_forensics.ingest.values import count, first, mapping, stable_id, word
from agent_forensics.messages import Message, parsed, read_message, reply_data, spelled, text_of
from agent_forensics.model.events import Event

_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_COUNTS = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cached_tokens": "cached_input_tokens",
}
_CONTEXT = re.compile(r"\s*(?:<([a-z_]{3,40})>|# (AGENTS\.md) instructions)")  # sent in the user's name
_EXIT = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,10})$", re.M)
_REPEATS = (
    "user_message",
    "agent_message",
    "agent_reasoning",
    "item_completed",
    "task_started",
    "task_complete",
)
_MOST_WAITING = 1000


class Codex(Format):
    title = "Codex"

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin)
        self._replies = Replies(origin.batch)
        self._session: str | None = None
        self._agent = "codex"
        self._model: str | None = None
        self._provider: str | None = None
        self._reply: Reply | None = None
        self._speaking = False  # whether the model's next item belongs to that reply
        self._totals: Usage = {}
        self._running: dict[str, Event] = {}
        self._exits: dict[str, int] = {}
        self._time = ""
        self._key = ""

    @staticmethod
    def recognises(record: Any) -> bool:
        return mapping(record).get("type") in _TYPES and isinstance(record.get("payload"), dict)

    def read(self, record: Any) -> None:
        kind, payload = mapping(record).get("type"), mapping(record).get("payload")
        if not isinstance(payload, dict):
            raise ForensicsError("a Codex record needs a payload")
        self._time = self.timestamp(record.get("timestamp"))
        alike = stable_id(self._time, spelled(payload))
        self._key = stable_id(self._key, alike) if not self._time or self._key == alike else alike
        if self._session is None:
            own = word(payload.get("id")) if kind == "session_meta" else None
            self._session = own or f"{self.origin.name}-{alike[:6]}"
            if kind == "session_meta":
                self._begin(payload)
        elif kind == "turn_context":
            self._model = word(payload.get("model")) or self._model
        if kind == "response_item":
            self._item(payload)
        elif kind == "event_msg":
            self._event(payload)
        elif kind not in ("session_meta", "turn_context"):
            self.pass_over(kind)

    def pause(self, *, last: bool) -> None:
        if self._reply and (last or self._reply.usage):
            self._replies.store(self._reply)

    def _begin(self, meta: dict[str, Any]) -> None:
        self._agent = word(meta.get("agent_nickname")) or self._agent
        self._provider = word(meta.get("model_provider"))
        if prompt := text_of(first(meta, "base_instructions", "instructions")):
            self._step("prompt_state", "prompt_state", {"system_prompt": prompt, "prompt_changed": False})

    def _item(self, item: dict[str, Any]) -> None:
        kind = str(item.get("type"))
        if kind.endswith("_output"):
            self._result(item)
        elif kind == "agent_message":
            self._step("context_injection", f"context:{item.get('author')}", {"content": text_of(item)})
        elif not (turns := read_message(item)) or turns[0].role == "unknown":
            self.pass_over(kind)
        elif turns[0].role == "assistant":
            self._say(turns[0], item)
        else:
            turn, said = turns[0], {"content": reply_data(turns[0])["response"]}
            if injected := _CONTEXT.match(turn.text):
                self._step("context_injection", f"context:{injected[1] or injected[2]}", said)
            elif turn.role == "system":
                self._step("context_injection", "context:developer", said)
            else:
                self._step("user_message", "user_message", said)

    def _say(self, turn: Message, item: dict[str, Any]) -> None:
        reply = self._reply if self._reply and self._speaking else self._next_reply()
        reply.hear(turn, self._time)
        for call in turn.calls:
            start = reply.call(call, self._key, self._time)
            if call_id := word(item.get("call_id")):
                self._running[call_id] = start
            else:  # the provider ran it, and this item is all there is of it
                reply.following.append(result_of(start, {"status": item.get("status")}, self._time))

    def _next_reply(self) -> Reply:
        if self._reply:
            self._replies.store(self._reply)
        self._speaking = True
        self._reply = Reply(
            self._session or "", self._agent, stable_id(self._key), self._time,
            model=self._model, provider=self._provider,
        )  # fmt: skip
        return self._reply

    def _result(self, item: dict[str, Any]) -> None:
        call_id = str(item.get("call_id"))
        output = parsed(first(item, "output", "tools"))
        if str(item.get("type")) != "tool_search_output" and (
            isinstance(output, list) or "text" in mapping(output)
        ):
            output = text_of(output) or output
        if (start := self._running.pop(call_id, None)) is None:
            self._step("tool_result", "result of an earlier call", {"call_id": call_id, "output": output})
            return
        end = result_of(start, output, self._time)
        if code := self._exits.pop(call_id, None) or _exit_code(output):
            end.status, end.error = "error", {"message": f"exit code {code}"}
        self._add(end)

    def _event(self, event: dict[str, Any]) -> None:
        kind, call_id = str(event.get("type")), word(event.get("call_id"))
        if kind == "token_count":
            self._count(mapping(event.get("info")))
        elif kind == "error":
            self._step("error", "error", None).output_data = {"error": event.get("message")}
        elif kind == "turn_aborted":
            self._step("notice", "turn aborted", {"reason": event.get("reason")})
            for start in self._running.values():
                end = result_of(start, None, self._time)
                end.status = "cancelled"
                self._add(end)
            self._running = {}
        elif call_id and call_id in self._running:
            refused = event.get("success") is False or "Err" in mapping(event.get("result"))
            if code := event["exit_code"] if type(event.get("exit_code")) is int else int(refused):
                self._exits[call_id] = code
        elif kind not in _REPEATS:
            self.pass_over(kind)

    def _count(self, info: dict[str, Any]) -> None:
        """A count is repeated until it changes, and starts again when the thread is rolled back."""
        totals = _usage(info.get("total_token_usage"))
        if not totals or totals == self._totals:
            return
        used = {name: tokens - self._totals.get(name, 0) for name, tokens in totals.items()}
        self._totals = totals
        if min(used.values()) < 0:
            used = _usage(info.get("last_token_usage"))
        if any(used.values()):
            reply = self._reply if self._reply and not self._reply.usage else self._next_reply()
            reply.usage, self._speaking = used, False

    def _step(self, event_type: str, action: str, data: Any) -> Event:
        event = Event(
            self._time, event_type, self._agent, action, data, None, "", self._session or "", self._key
        )
        self._add(event)
        return event

    def _add(self, event: Event) -> None:
        """A reply's usage may come after its tools' results, so they wait behind it."""
        self._speaking = False
        if self._reply is None:
            self.batch.add(event)
            return
        self._reply.following.append(event)
        if len(self._reply.following) > _MOST_WAITING:
            self._replies.store(self._reply)


def _usage(stated: Any) -> Usage:
    counts = ((name, count(mapping(stated).get(key))) for name, key in _COUNTS.items())
    return {name: tokens for name, tokens in counts if tokens is not None}


def _exit_code(output: Any) -> int:
    """The code in the header that Codex puts before a command's output."""
    found = _EXIT.search(output[:400].partition("Output:")[0]) if isinstance(output, str) else None
    return int(found[1]) if found else 0
