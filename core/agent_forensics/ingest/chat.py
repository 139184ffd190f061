"""Chat message lists as events: OpenAI chat and Responses, Anthropic, and named speakers."""

import hashlib
from collections import defaultdict, deque
from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.values import count
from agent_forensics.messages import (
    SYSTEM_KEYS,
    Message,
    ToolRequest,
    read_message,
    role_of,
    spelled,
    text_of,
)
from agent_forensics.model.events import Event

_LIST_KEYS = ("messages", "data", "items", "conversation", "history", "contents", "input", "output")
_ID_KEYS = ("id", "session_id", "sessionId", "conversation_id")
_ASSISTANT = "assistant"
_BODY_KEYS = ("content", "parts", "tool_calls", "function_call", "call_id", "summary")


def is_message(record: Any) -> bool:
    """Whether a record is a single chat message, as in a file with one on each line."""
    return role_of(record) is not None and any(key in record for key in _BODY_KEYS)


def recognises(record: Any) -> bool:
    """Whether a record is a list of chat messages, or an object that holds one."""
    return bool(_messages(record))


def events_of(record: Any, default_session: str) -> list[Event]:
    """A conversation's events. Reading it again, or a longer copy of it, gives the same ids."""
    envelope = record if isinstance(record, dict) else {}
    named = next((envelope[key] for key in _ID_KEYS if envelope.get(key) not in (None, "")), default_session)
    chat = _Chat(str(named), envelope)
    for index, message in enumerate(_messages(record)):
        if not isinstance(message, dict):
            raise ForensicsError(f"message {index} of {chat.session!r} is not an object with a role")
        chat.read(index, message)
    return chat.events


def _messages(record: Any) -> list[Any]:
    if isinstance(record, list):
        return record if any(map(is_message, record[:5])) else []
    if not isinstance(record, dict):
        return []
    key = next(
        (key for key in _LIST_KEYS if isinstance(record.get(key), list) and _messages(record[key])), ""
    )
    if key == "input" and isinstance(record.get("output"), list):
        return [*record["input"], *record["output"]]
    return list(record[key]) if key else []


class _Chat:
    """Turns one conversation's messages into events, in order."""

    def __init__(self, session: str, envelope: dict[str, Any]) -> None:
        self.session = session
        self.events: list[Event] = []
        self._agent = _string(envelope.get("agent")) or _ASSISTANT
        self._speaker = self._agent
        self._model = _string(envelope.get("model"))
        self._index: int | None = None
        self._digest = hashlib.blake2b(spelled([session]).encode(errors="replace"), digest_size=8)
        self._waiting: defaultdict[str | None, deque[Event]] = defaultdict(deque)  # ids can repeat
        self._reply: Event | None = None  # the model call that further Responses items belong to
        if instructions := "\n".join(filter(None, (text_of(envelope.get(key)) for key in SYSTEM_KEYS))):
            self._system(Message("system", instructions))

    def read(self, index: int, message: dict[str, Any]) -> None:
        self._index = index
        self._digest.update(spelled(message).encode(errors="replace"))
        turns = read_message(message)
        if not turns:
            self._add("message", str(message.get("role") or message.get("type") or "message"), message)
        for turn in turns:
            if turn.role == "assistant":
                self._assistant(turn, message)
                continue
            self._reply = None
            if turn.role == "system":
                self._system(turn)
            elif turn.role == "tool":
                self._result(turn)
            else:
                said = {"content": _content(turn)} | ({"name": turn.name} if turn.name else {})
                self._add("user_message", "user_message", said)

    def _system(self, turn: Message) -> None:
        if not self.events:
            self._add("prompt_state", "prompt_state", {"system_prompt": turn.text, "prompt_changed": False})
        else:  # a later system message adds to the prompt; it does not replace it
            self._add("context_injection", "context:system", {"content": turn.text})

    def _assistant(self, turn: Message, message: dict[str, Any]) -> None:
        self._speaker = turn.name or self._agent
        item = "role" not in message or message.get("type") == "message"
        reply = self._reply
        if reply is None or not item or (turn.text and reply.output_data["response"]):
            start = self._start("llm_call_start", "llm_call", {})
            reply = self._add("llm_call_end", "llm_response", {}, {"response": ""}, span_id=start.span_id)
            _note_usage(reply, message)
            start.model = reply.model = reply.model or self._model
        else:  # a shorter copy of the file may have stored this reply without the item that now joins it
            reply.event_id = self._digest.hexdigest()
        if turn.text or turn.attachments:
            reply.output_data["response"] = _content(turn)
            reply.source_index = self._index
        reply.reasoning = "\n".join(filter(None, (reply.reasoning, turn.thinking)))
        self._reply = reply if item else None
        for call in turn.calls:
            asked = {"id": call.id, "name": call.name, "arguments": call.arguments}
            reply.output_data.setdefault("tool_calls", []).append(asked)
            start = self._call(call)
            if str(message.get("type")).endswith("_call") and "call_id" not in message:
                self._hosted_result(start, message)
            else:
                self._waiting[call.id].append(start)

    def _call(self, call: ToolRequest) -> Event:
        arguments = call.arguments if isinstance(call.arguments, dict) else {"input": call.arguments}
        return self._start("tool_call_start", f"tool:{call.name or 'tool'}", arguments, call_id=call.id)

    def _hosted_result(self, start: Event, item: dict[str, Any]) -> None:
        """A tool that the provider ran reports its result in the item that called it."""
        kept = {
            key: item[key] for key in ("status", "output", "outputs", "results", "error") if item.get(key)
        }
        self._end(start, kept, failed=item.get("status") == "failed")

    def _result(self, turn: Message) -> None:
        key = turn.call_id
        if key not in self._waiting and (key is None or None in self._waiting):
            key = next(iter(self._waiting), None)
        if key in self._waiting:
            start = self._waiting[key].popleft()
            if not self._waiting[key]:
                del self._waiting[key]
        else:
            start = self._call(ToolRequest(turn.call_id, turn.name, {}))
        self._end(start, turn.result, failed=turn.is_error)

    def _end(self, start: Event, result: Any, *, failed: bool) -> None:
        output = {} if result is None else result
        end = self._add(
            "tool_call_end", "tool_result", {}, output, span_id=start.span_id, call_id=start.call_id
        )
        end.agent_id, end.status = start.agent_id, "error" if failed else None

    def _start(self, event_type: str, action: str, data: Any, **details: Any) -> Event:
        event = self._add(event_type, action, data, **details)
        event.span_id = event.event_id
        return event

    def _add(self, event_type: str, action: str, data: Any, output: Any = None, **details: Any) -> Event:
        self._digest.update(b".")
        event = Event(
            "", event_type, self._speaker, action, data, {} if output is None else output, "",
            self.session, self._digest.hexdigest(), source_index=self._index, **details,
        )  # fmt: skip
        self.events.append(event)
        return event


def _content(turn: Message) -> Any:
    if not turn.attachments:
        return turn.text
    return [{"type": "text", "text": turn.text}, *turn.attachments] if turn.text else turn.attachments


def _note_usage(reply: Event, message: dict[str, Any]) -> None:
    """Keeps the model and usage that a saved response states; nothing is estimated."""
    info = message.get("modelInfo")
    reply.model = _string(message.get("model") or (info.get("id") if isinstance(info, dict) else None))
    reply.finish_reason = _string(message.get("finish_reason") or message.get("stop_reason"))
    usage = message.get("usage") or message.get("metrics")
    if not isinstance(usage, dict):
        return
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    reply.input_tokens = _count(usage, "input_tokens", "prompt_tokens", "inputTokens")
    reply.output_tokens = _count(usage, "output_tokens", "completion_tokens", "outputTokens")
    reply.cached_tokens = _count(usage, "cache_read_input_tokens", "cacheReadTokens")
    reply.cache_write_tokens = _count(usage, "cache_creation_input_tokens", "cacheWriteTokens")
    if isinstance(details, dict):
        reply.cached_tokens = _count(details, "cached_tokens")
    if reply.input_tokens is not None:  # Anthropic counts its cache apart from the input
        reply.input_tokens += _count(usage, "cache_read_input_tokens") or 0
        reply.input_tokens += _count(usage, "cache_creation_input_tokens") or 0
    if isinstance(cost := usage.get("cost"), int | float):
        reply.cost_usd = float(cost)


def _count(usage: dict[str, Any], *keys: str) -> int | None:
    return next((tokens for key in keys if (tokens := count(usage.get(key))) is not None), None)


def _string(value: Any) -> str | None:
    return value if value and isinstance(value, str) else None
