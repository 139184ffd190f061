"""Chat messages of every model API, read into one shape."""

from typing import Any, Literal

import msgspec

from agent_forensics.messages.requests import text_of

Role = Literal["system", "user", "assistant", "tool"]

ROLES: dict[str, Role] = {
    "system": "system", "developer": "system", "user": "user", "human": "user",
    "assistant": "assistant", "ai": "assistant", "model": "assistant", "agent": "assistant",
    "tool": "tool", "function": "tool", "ipython": "tool",
}  # fmt: skip
_TEXT_PARTS = ("text", "input_text", "output_text", "summary_text", "refusal", "")
_THOUGHT_PARTS = ("thinking", "reasoning", "redacted_thinking")
_WRAPPED_CALLS = ("function", "functionCall", "function_call", "toolUse", "custom")
_WRAPPED_RESULTS = ("functionResponse", "function_response", "toolResult")
_CALL_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolUseId", "toolCallId", "id")


class ToolRequest(msgspec.Struct):
    """A tool call that a model asked for."""

    id: str | None
    name: str
    arguments: Any


class Message(msgspec.Struct):
    """One speaker's contribution. A tool's turn has `result`, and `text` spells it out."""

    role: Role
    text: str = ""
    name: str = ""
    thinking: str = ""
    calls: list[ToolRequest] = []
    call_id: str | None = None
    result: Any = None
    is_error: bool = False
    attachments: list[Any] = []  # images and other parts that are not text
    step: int | None = None  # the event behind it, where that is known


def parsed(value: Any) -> Any:
    """The object or array that JSON text spells; any other value as it is."""
    if isinstance(value, str) and value[:20].lstrip()[:1] in ("{", "["):
        try:
            return msgspec.json.decode(value)
        except (ValueError, RecursionError):
            pass
    return value


def spelled(value: Any) -> str:
    """Any recorded value as text."""
    if isinstance(value, str):
        return value
    try:
        return msgspec.json.encode(value, enc_hook=str).decode()
    except (TypeError, ValueError, RecursionError):
        return text_of(value)


def role_of(message: Any) -> Role | None:
    """Who speaks in a message, or None if it is not one."""
    if not isinstance(message, dict):
        return None
    kind = _kind(message)
    if role := ROLES.get(str(message.get("role")).lower()) or ROLES.get(kind):
        return role
    if _is_result(kind):
        return "tool"
    return "assistant" if _is_call(kind) or kind == "reasoning" else None


def read_message(message: Any) -> list[Message]:
    """A message's turns: one, or more where it also carries tool results."""
    if isinstance(message, str):
        return [Message("user", message)]
    if isinstance(message, list | tuple) and len(message) == 2:
        message = {"role": message[0], "content": message[1]}
    role = role_of(message)
    if role is None:
        return []
    content = message.get("content", message.get("parts"))
    parts = content if isinstance(content, list) else [content]
    if "role" not in message and _kind(message) not in ROLES:
        parts = [message]  # a Responses item is its own only part
    if role == "tool" and not any(map(_result_in, parts)):
        return [_result(message)]

    turn = Message(role, name=str(message.get("name") or "") if parts != [message] else "")
    turn.thinking = text_of(message.get("reasoning_content") or message.get("reasoning"))
    turns = [turn]
    for part in parts:
        if result := _result_in(part):
            turns.insert(_place(turns, turn), _result(result))
        elif part is not None:
            _add(turn, part)
    requests = message.get("tool_calls") or [message.get("function_call")]
    if not turn.calls and isinstance(requests, list):
        turn.calls = [read_call(request) for request in requests if isinstance(request, dict)]
    turn.text = turn.text or text_of(message.get("refusal"))
    if len(turns) > 1 and not (turn.text or turn.calls or turn.thinking or turn.attachments):
        turns.remove(turn)
    return turns


def read_call(part: dict[str, Any]) -> ToolRequest:
    """The call that one entry of `tool_calls`, or one content part, asks for."""
    inner = next((part[key] for key in _WRAPPED_CALLS if isinstance(part.get(key), dict)), part)
    arguments = parsed(_first(inner, ("arguments", "input", "args", "action")))
    name = inner.get("name") or inner.get("toolName") or _kind(part).removesuffix("_call")
    return ToolRequest(_call_id(part) or _call_id(inner), str(name), arguments or {})


def _place(turns: list[Message], speaker: Message) -> int:
    """Results come before the user's words, and after the assistant's own calls."""
    return len(turns) if speaker.role == "assistant" else len(turns) - 1


def _add(turn: Message, part: Any) -> None:
    if not isinstance(part, dict):
        turn.text = _joined(turn.text, spelled(part))
        return
    kind = _kind(part)
    if _is_call(kind) or any(isinstance(part.get(key), dict) for key in _WRAPPED_CALLS):
        turn.calls.append(read_call(part))
    elif kind in _THOUGHT_PARTS:
        thought = text_of(part.get("thinking") or part.get("summary")) or text_of(part)
        turn.thinking = _joined(turn.thinking, thought)
    elif kind in _TEXT_PARTS and ((text := text_of(part) or text_of(part.get("refusal"))) or kind):
        turn.text = _joined(turn.text, text)
    else:
        turn.attachments.append(part)


def _result_in(part: Any) -> dict[str, Any] | None:
    if not isinstance(part, dict):
        return None
    if _is_result(_kind(part)):
        return part
    return next((part[key] for key in _WRAPPED_RESULTS if isinstance(part.get(key), dict)), None)


def _result(part: dict[str, Any]) -> Message:
    value = _first(part, ("content", "output", "response", "result", "parts"))
    if value and isinstance(value, list) and all(_is_text(item) for item in value):
        value = text_of(value)
    return Message(
        "tool",
        "" if value is None else spelled(value),
        name=str(part.get("name") or part.get("toolName") or ""),
        call_id=_call_id(part),
        result=parsed(value),
        is_error=part.get("is_error") is True or part.get("status") == "error",
    )


def _is_text(part: Any) -> bool:
    return isinstance(part, dict) and (list(part) == ["text"] or _kind(part).endswith("text"))


def _kind(part: dict[str, Any]) -> str:
    return str(part.get("type") or "").lower().replace("-", "_")


def _is_call(kind: str) -> bool:
    return kind.endswith(("_call", "tool_use"))


def _is_result(kind: str) -> bool:
    return kind.endswith(("_call_output", "tool_result", "tool_call_response"))


def _call_id(part: dict[str, Any]) -> str | None:
    found = _first(part, _CALL_IDS)
    return None if found is None else str(found)


def _first(part: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((part[key] for key in keys if part.get(key) is not None), None)


def _joined(text: str, more: str) -> str:
    return f"{text}\n{more}" if text and more else text or more
