"""Inspect's own shapes of a message, a tool's result and usage."""

from typing import Any

from agent_forensics.ingest.values import count, first, mapping, word
from agent_forensics.messages import (
    Message,
    Reply,
    ToolRequest,
    Usage,
    content_of,
    parsed,
    read_message,
    read_usage,
    tool_result,
)
from agent_forensics.model.events import Status

_REFERENCES = ("attachment://", "tc://")
_FAILURES: dict[Any, Status] = {"timeout": "timeout", "approval": "blocked", "cancelled": "cancelled"}


class Content:
    """Reads those of one sample, which keeps each long text once, as an attachment."""

    def __init__(self, attachments: dict[str, Any]) -> None:
        self._attachments = attachments

    def reply(self, given: dict[str, Any], role: str = "assistant") -> Reply:
        message, reply = self.whole({key: given.get(key) for key in ("content", "tool_calls")}), Reply()
        hosted = []
        if isinstance(parts := message["content"], list):
            hosted = [part for part in parts if part.get("type") == "tool_use"]
            for part in parts:
                if part.get("redacted"):
                    part["reasoning"] = None  # it is encrypted
            message["content"] = [
                p | {"type": "file"} if p.get("type") == "data" else p for p in parts if p not in hosted
            ]
        reply.message = read_message(message | {"role": role})[0]
        for part in hosted:
            reply.message.calls.append(
                ToolRequest(part["id"], part["name"], parsed(part.get("arguments")), hosted=True)
            )
            reply.results.append(self.result(part, part.get("result"), part["id"]))
        return reply

    def result(self, holder: dict[str, Any], value: Any, call_id: str | None) -> Message:
        value, name = self.whole(value), word(holder.get("function"))
        if isinstance(value, list | dict):
            value = content_of(read_message({"role": "user", "content": value})[0])
        if error := first(holder, "error", "tool_error"):
            why = mapping(error).get("message", error)
            return tool_result(
                {"error": why, "output": value} if value else why,
                name,
                call_id,
                _FAILURES.get(mapping(error).get("type"), "error"),
            )
        return tool_result(value, name, call_id, "error" if holder.get("failed") else None)

    def whole(self, value: Any) -> Any:
        """A copy with the long texts, which a log keeps once, put back."""
        if isinstance(value, str):
            return (
                self._attachments.get(value.partition("://")[2], value)
                if value.startswith(_REFERENCES)
                else value
            )
        if isinstance(value, dict):
            return {key: self.whole(held) for key, held in value.items()}
        return list(map(self.whole, value)) if isinstance(value, list) else value


def usage_of(given: Any) -> Usage:
    """Older logs count the cache in the input and newer ones beside it. The total tells which."""
    usage = mapping(given)
    cache = {f"cache_{kind}": count(usage.get(f"input_tokens_cache_{kind}")) for kind in ("read", "write")}
    return read_usage(usage | cache | {"cost": usage.get("total_cost")}) if usage else Usage()
