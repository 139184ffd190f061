"""An operation in OpenTelemetry's GenAI conventions."""

from typing import Any

import msgspec

from agent_forensics.analysis.session.conversation import turn_of
from agent_forensics.analysis.session.describe import field_of
from agent_forensics.messages import SYSTEM_KEYS, Message, read_message, request_messages, text_of
from agent_forensics.model.operations import Operation
from agent_forensics.query.logs import LogRow

_VERBS = {"llm": "chat", "tool": "execute_tool", "agent": "invoke_agent"}
_SETTINGS = ("temperature", "seed", "max_tokens", "top_p")


def span_name(operation: Operation) -> str:
    """Such as "chat gpt-4o" or "execute_tool search"."""
    if operation.kind == "span":
        return operation.name
    return f"{_VERBS.get(operation.kind, operation.kind)} {operation.name}".strip()


def attributes(operation: Operation, row: LogRow) -> dict[str, Any]:
    """All but content. Usage is the operation's own share, so that a backend's sums are right."""
    return {
        "gen_ai.operation.name": _VERBS.get(operation.kind),
        "gen_ai.conversation.id": row.session_id,
        "gen_ai.agent.name": operation.name if operation.kind == "agent" else row.agent_id,
        "gen_ai.provider.name": row.provider,
        "gen_ai.request.model": row.model if operation.kind in _VERBS else None,
        "gen_ai.response.model": row.model_version,
        "gen_ai.response.finish_reasons": [row.finish_reason] if row.finish_reason else None,
        "gen_ai.usage.input_tokens": row.input_tokens,
        "gen_ai.usage.output_tokens": row.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": row.cached_tokens,
        "gen_ai.tool.name": row.tool_name,
        "gen_ai.tool.call.id": operation.detail("call_id"),
        "error.type": (row.error_type or row.status) if operation.failed else None,
        "user.id": row.user_id,
        "forensics.operation": row.operation,
        "forensics.step": row.step,
        "forensics.status": row.status,
        "forensics.cost_usd": row.cost_usd,
        "forensics.omitted": row.omitted,
    }


def content(operation: Operation) -> dict[str, Any]:
    """What went in and what came out, with structures as JSON text."""
    given, result = operation.input, operation.output
    if operation.kind == "tool":
        return {"gen_ai.tool.call.arguments": _json(given), "gen_ai.tool.call.result": _json(result)}
    if operation.kind != "llm":
        return {"forensics.input": _json(given), "forensics.output": _json(result)}
    turns = [
        turn
        for message in request_messages(given)
        for turn in ([Message("user", message)] if isinstance(message, str) else read_message(message))
    ]
    system = [
        {"type": "text", "content": text} for key in SYSTEM_KEYS if (text := text_of(field_of(given, key)))
    ]
    reply, settings = turn_of(operation), field_of(given, "_model_config")
    reason = operation.detail("finish_reason") or ""
    return {
        "gen_ai.system_instructions": _json(system),
        "gen_ai.input.messages": _json(list(map(_message, turns))),
        "gen_ai.output.messages": _json([_message(reply) | {"finish_reason": reason}] if reply else []),
        "gen_ai.tool.definitions": _json(field_of(given, "tools")),
        **{
            f"gen_ai.request.{k}": v for k in _SETTINGS if isinstance(v := field_of(settings, k), int | float)
        },
    }


def _message(turn: Message) -> dict[str, Any]:
    if turn.role == "tool":
        response = turn.text if turn.result is None else turn.result
        return {
            "role": "tool",
            "parts": [{"type": "tool_call_response", "id": turn.call_id, "response": response}],
        }
    texts = (("reasoning", turn.thinking), ("text", turn.text))
    parts: list[Any] = [{"type": kind, "content": text} for kind, text in texts if text]
    parts += [{"type": "tool_call", "id": c.id, "name": c.name, "arguments": c.arguments} for c in turn.calls]
    return {"role": turn.role, "parts": parts}


def _json(value: Any) -> str | None:
    return None if value in (None, {}, []) else msgspec.json.encode(value).decode()
