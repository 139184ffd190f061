"""Tool calls and their results, in every provider's shape."""

from typing import Any

from agent_forensics.messages.message import Message, ToolRequest
from agent_forensics.messages.values import (
    fields,
    first,
    keyword,
    listing,
    parsed,
    plain,
    spelled,
    text_of,
    word,
)
from agent_forensics.model.events import Status

_CALL_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolUseId", "toolCallId", "callId", "id")
_NAMES = ("name", "toolName", "tool_name", "tool_type", "toolType")
_ARGUMENTS = ("arguments", "input", "args", "parameters", "action", "actions", "operation", "queries", "code")
_RESULTS = ("content", "output", "response", "result", "parts", "value", "text", "tools")
# These Responses items hold their own result.
_SELF_CONTAINED = frozenset(
    {"websearchcall", "filesearchcall", "codeinterpretercall", "imagegenerationcall", "mcpcall"}
)
_HOSTED = _SELF_CONTAINED | {
    "servertooluse",
    "mcptooluse",
    "servertoolcall",
    "servertoolcallchunk",
    "program",
}
_UNFINISHED = frozenset({"inprogress", "searching", "interpreting", "generating", "calling"})
_STATUSES: dict[str, Status] = {
    "error": "error", "failed": "error", "failure": "error", "outcomefailed": "error", "timeout": "timeout",
    "timedout": "timeout", "outcomedeadlineexceeded": "timeout", "cancelled": "cancelled",
    "canceled": "cancelled", "interrupted": "cancelled", "denied": "blocked", "rejected": "blocked",
    "blocked": "blocked",
}  # fmt: skip
# The Vercel AI SDK wraps each result in one of these.
_WRAPPED: dict[str, Status | None] = {
    "text": None, "json": None, "content": None, "error-text": "error", "error-json": "error",
    "execution-denied": "blocked",
}  # fmt: skip


def read_call(call: Any) -> ToolRequest:
    """The call that one entry of `tool_calls`, one content part or one Responses item asks for."""
    part = fields(call)
    inner = fields(first(part, "function", "custom", "server_tool_call")) or part
    kind = word(part.get("type")) or ""
    name = word(first(inner, *_NAMES) or first(part, *_NAMES) or part.get("function"))
    arguments = parsed(plain(first(inner, *_ARGUMENTS)))
    hosted = (
        keyword(kind) in _HOSTED or part.get("providerExecuted") is True or part.get("execution") == "server"
    )
    return ToolRequest(
        word(first(part, *_CALL_IDS) or first(inner, *_CALL_IDS)),
        name or kind.removesuffix("_call"),
        {} if arguments is None else arguments,
        hosted,
    )


def read_result(part: dict[str, Any]) -> Message:
    """The result in a tool's message, a content part or a Responses item."""
    value = plain(next((part[key] for key in _RESULTS if part.get(key) is not None), None))
    status = _STATUSES.get(keyword(first(part, "status", "outcome")))
    if part.get("is_error") is True or part.get("isError") is True:
        status = status or "error"
    if error := part.get("error"):
        value, status = value or error, status or "error"
    if isinstance(value, list):
        value, status = _of_parts(value, status)
    elif inner := fields(value):
        value, status = _of_object(value, inner, status)
    return tool_result(value, word(first(part, *_NAMES)), word(first(part, *_CALL_IDS)), status)


def tool_result(
    value: Any, name: str | None = None, call_id: str | None = None, status: Status | None = None
) -> Message:
    """A tool's message."""
    text = "" if value is None else spelled(value)
    return Message("tool", text, name or "", call_id=call_id, result=parsed(value), status=status)


def own_result(item: dict[str, Any], call: ToolRequest) -> Message | None:
    """The result of a hosted tool that reports it in the item that called it."""
    state = keyword(item.get("status"))
    if keyword(item.get("type")) not in _SELF_CONTAINED or state in _UNFINISHED:
        return None
    left_out = ("id", "type", "name", *_ARGUMENTS)
    kept = {key: plain(value) for key, value in item.items() if value is not None and key not in left_out}
    return tool_result(kept, call.name, call.id, "error" if item.get("error") else _STATUSES.get(state))


def _of_object(value: Any, inner: dict[str, Any], status: Status | None) -> tuple[Any, Status | None]:
    kind = word(inner.get("type")) or ""
    if kind in _WRAPPED and ("value" in inner or kind == "execution-denied"):
        value = inner.get("value", inner.get("reason"))
        return _of_parts(value, status) if kind == "content" else (value, _WRAPPED[kind] or status)
    if kind.endswith("_tool_result_error"):
        return value, "error"
    if kind.endswith("code_execution_result") and type(code := inner.get("return_code")) is int:
        return inner | {"exit_code": code}, "error" if code else status
    return value, status


def _of_parts(value: Any, status: Status | None) -> tuple[Any, Status | None]:
    parts = list(map(fields, listing(value)))
    if not parts:
        return value, status
    if all(map(_is_text, parts)):
        return text_of(value), status
    if len(parts) == 1 and list(parts[0]) == ["json"]:
        return parts[0]["json"], status
    if all("stdout" in part and "outcome" in part for part in parts):  # OpenAI's shell, one for each command
        outcomes = [fields(part["outcome"]) for part in parts]
        if any(outcome.get("type") == "timeout" for outcome in outcomes):
            return {"output": value}, "timeout"
        code = next(filter(None, (outcome.get("exit_code") for outcome in outcomes)), 0)
        return {"exit_code": code, "output": value}, "error" if code else status
    return value, status


def _is_text(part: dict[str, Any]) -> bool:
    return list(part) == ["text"] or keyword(part.get("type")) in ("text", "inputtext", "outputtext")
