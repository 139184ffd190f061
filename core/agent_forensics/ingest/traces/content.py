"""Reads the messages, results and errors that tracing libraries put on spans, without their envelopes."""

import re
from typing import Any

from agent_forensics.ingest.traces.model import Exchange, Span
from agent_forensics.ingest.values import first, listing, mapping, word
from agent_forensics.messages import (
    SYSTEM_KEYS,
    Message,
    messages_of,
    parsed,
    read_message,
    role_of,
    spelled,
    text_of,
)
from agent_forensics.model.events import Status

# Frameworks steer with these exceptions, and their instrumentors report them as errors.
_NOT_FAILURES: dict[str, Status | None] = {
    "GraphInterrupt": "paused", "NodeInterrupt": "paused", "ApprovalRequired": "paused",
    "CallDeferred": "paused", "CancelledError": "cancelled", "GeneratorExit": "cancelled",
    "ParentCommand": None,
}  # fmt: skip
_TRIPWIRE = re.compile(r"Guardrail tripwire triggered(?:: \{'guardrail': '([^']{1,200})')?")
_LEADING_NAME = re.compile(r"[\w.]{0,200}")


def bare_message(message: Any) -> Any:
    """A message without the wrapping in which LangChain serialises it."""
    if not isinstance(message, dict):
        return message
    inner = message.get("kwargs") if "lc" in message else message.get("data")
    if isinstance(inner, dict) and "content" in inner:
        message = inner
    calls = mapping(message.get("additional_kwargs")).get("tool_calls")
    return message | {"tool_calls": calls} if calls and not message.get("tool_calls") else message


def exchange_of(request: Any, response: Any) -> Exchange:
    """A model call from the bodies of its request and response, in the shape of any API."""
    messages = messages_of(request)
    if len(messages) == 1 and isinstance(messages[0], list) and isinstance(next(iter(messages[0]), 0), dict):
        messages = messages[0]
    prompt = first(request, "prompt", "input") if isinstance(request, dict) else request
    if not messages and prompt and isinstance(prompt, str):
        messages = [{"role": "user", "content": prompt}]
    system = text_of(first(mapping(request), *SYSTEM_KEYS))
    return Exchange(list(map(bare_message, messages)), system, reply_of(response))


def reply_of(response: Any) -> Message | None:
    """The assistant's turn in a response body, a message or a list of output items."""
    if response in (None, "", [], {}):
        return None
    body = mapping(response)
    if choices := listing(body.get("choices") or body.get("candidates")):
        response = first(mapping(choices[0]), "message", "content", "text")
    elif isinstance(body.get("output"), list):
        response = body["output"]
    items = [bare_message(item) for item in (response if isinstance(response, list) else [response])]
    if not any(map(role_of, items)):
        return Message("assistant", text_of(response) or spelled(response))
    turns = [turn for item in items for turn in read_message(item) if turn.role == "assistant"]
    if len(turns) <= 1:
        return next(iter(turns), None)
    return Message(
        "assistant",
        "\n".join(filter(None, (turn.text for turn in turns))),
        thinking="\n".join(filter(None, (turn.thinking for turn in turns))),
        calls=[call for turn in turns for call in turn.calls],
    )


def unwrap_result(span: Span) -> None:
    """Where a tool's output is the message made from it, keeps the result and the call's id."""
    message = bare_message(span.output)
    if isinstance(message, dict) and "tool_call_id" in message and "content" in message:
        span.output, span.call_id = parsed(message["content"]), span.call_id or word(message["tool_call_id"])
        if message.get("status") == "error":
            span.status = "error"


def fail(span: Span, kind: str | None, message: str, traceback: str | None = None) -> None:
    """Marks a span that its source calls an error, unless that was only a guardrail or control flow."""
    opening = _LEADING_NAME.match(message)
    name = (kind or (opening[0] if opening else "")).rpartition(".")[2]
    if tripwire := _TRIPWIRE.match(message):
        span.status, span.tripped = "blocked", tripwire[1] or "guardrail"
    elif name in _NOT_FAILURES:
        span.status = _NOT_FAILURES[name]
    else:
        details = {"type": kind, "message": message, "traceback": traceback}
        span.status, span.error = "error", {key: value for key, value in details.items() if value} or None
