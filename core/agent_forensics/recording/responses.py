"""Reads the answer, tool calls and usage out of what a model's SDK returned."""

import logging
from typing import Any

import msgspec

from agent_forensics.model.events import Event

_log = logging.getLogger("agent_forensics")


def read_response(end: Event, response: Any) -> None:
    """Fills in what the caller did not give. The response itself is always kept as it is."""
    end.output_data = {"response": response}
    if response is None or type(response) is str:
        return
    try:
        chunks = response if isinstance(response, list) else [response]
        for chunk in reversed(chunks):  # a stream reports its totals last
            # Anthropic and Responses streams wrap the message in an event.
            _read_details(end, _get(chunk, "message") or _get(chunk, "response") or chunk)
            _read_details(end, chunk)
        if calls := _tool_calls(response):
            end.output_data["tool_calls"] = calls
    except Exception:
        _log.debug("a model's response was kept, but not understood", exc_info=True)


def _get(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else getattr(value, name, None)


def _first(value: Any, *names: str) -> Any:
    return next((found for name in names if (found := _get(value, name)) is not None), None)


def _read_details(end: Event, response: Any) -> None:
    choice = (_get(response, "choices") or [None])[0]
    usage = _get(response, "usage")
    tokens_in = _first(usage, "prompt_tokens", "input_tokens")
    read, written = _get(usage, "cache_read_input_tokens"), _get(usage, "cache_creation_input_tokens")
    if tokens_in is not None and _get(usage, "prompt_tokens") is None:
        tokens_in += (read or 0) + (written or 0)  # Anthropic counts these apart from the input
    cached = _get(_first(usage, "prompt_tokens_details", "input_tokens_details"), "cached_tokens")
    found = {
        "model_version": _get(response, "model"),
        "finish_reason": _get(choice, "finish_reason")
        or _get(_get(response, "delta") or response, "stop_reason"),
        "input_tokens": tokens_in,
        "output_tokens": _first(usage, "completion_tokens", "output_tokens"),
        "cached_tokens": read if cached is None else cached,
        "cache_write_tokens": written,
    }
    for name, value in found.items():
        if isinstance(value, str | int) and getattr(end, name) is None:
            setattr(end, name, value)


def _tool_calls(response: Any) -> list[dict[str, Any]]:
    message = _get((_get(response, "choices") or [None])[0], "message") or response
    blocks = _first(message, "output", "content")
    asked = list(_get(message, "tool_calls") or [])
    if isinstance(blocks, list) and not asked:
        asked = [block for block in blocks if _get(block, "type") in ("tool_use", "function_call")]
    calls = []
    for call in asked:
        function = _get(call, "function") or call
        arguments = parse_arguments(_first(function, "arguments", "input", "args"))
        calls.append(
            {"id": _first(call, "call_id", "id"), "name": _get(function, "name"), "arguments": arguments}
        )
    return calls


def parse_arguments(arguments: Any) -> Any:
    """A tool call's arguments as data, or as the model wrote them if they are not JSON."""
    try:
        return msgspec.json.decode(arguments) if isinstance(arguments, str) else arguments
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return arguments
