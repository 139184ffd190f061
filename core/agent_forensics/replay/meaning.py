"""What a request to a model says, apart from how an SDK spelled it.

A reply that was streamed is not kept byte for byte, and an agent sends it back in its next request.
"""

import ast
from contextlib import suppress
from typing import Any

from agent_forensics.messages import MESSAGE_KEYS, SYSTEM_KEYS, read_request
from agent_forensics.messages.values import decode_json
from agent_forensics.model.operations import Operation

_NOT_SETTINGS = {
    *MESSAGE_KEYS, *SYSTEM_KEYS, "_model_config", "model", "stream", "stream_options", "anthropic_version",
    "anthropic_beta", "previous_response_id", "conversation",
}  # fmt: skip
_LONGEST_LITERAL = 200_000


def is_request(call: Operation) -> bool:
    """Whether a model call holds the body that a client sent, as `instrument()` records it."""
    given = call.input
    names_model = isinstance(given, dict) and ("model" in given or "anthropic_version" in given)
    return call.kind == "llm" and bool(call.start.provider) and names_model


def meaning(request: Any) -> dict[str, Any]:
    """A request's conversation, as `messages`, and its settings. The model is left to the call's name."""
    said: list[dict[str, Any]] = []
    for message in read_request(request):
        if message.role == "tool":
            said.append({"role": "tool", "content": as_data(message.result, times=3)})
            continue
        if message.role != "assistant" or not said or said[-1]["role"] != "assistant":
            said.append({"role": message.role, "content": ""})  # the Responses API has one reply in pieces
        said[-1]["content"] += message.text
        if calls := [{call.name: call.arguments} for call in message.calls if not call.hosted]:
            said[-1].setdefault("calls", []).extend(calls)
        if message.role != "assistant" and (message.attachments or message.approvals):
            said[-1]["also"] = [*message.attachments, *(answer.allowed for answer in message.approvals)]
    settings = request.items() if isinstance(request, dict) else ()
    return {"messages": said} | {key: value for key, value in settings if key not in _NOT_SETTINGS}


def as_data(value: Any, times: int = 1) -> Any:
    """What `json.dumps` or `str` was given to make this text. Any other value stays as it is."""
    if times and isinstance(value, str) and value[:1] in ("{", "[", '"') and len(value) < _LONGEST_LITERAL:
        for read in (decode_json, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return as_data(read(value), times - 1)
    return value
