"""Lists that instrumentors flatten into attributes such as `prefix.0.role`."""

from typing import Any

from agent_forensics.ingest.otlp.wire import Attributes


def members(attributes: Attributes, prefix: str) -> list[Attributes]:
    """The attributes of each `prefix.N`, in order, with that much taken off their names."""
    found: dict[int, dict[str, Any]] = {}
    skip = len(prefix) + 1
    for key, value in attributes.items():
        if key.startswith(prefix):
            number, _, rest = key[skip:].partition(".")
            if number.isdecimal() and len(number) < 9:
                found.setdefault(int(number), {})[rest] = value
    return [found[number] for number in sorted(found)]


def chat_message(role: Any, content: Any, calls: list[tuple[Any, Any, Any]], **more: Any) -> dict[str, Any]:
    """A message in OpenAI's chat shape. Each call is its id, name and arguments."""
    message = {"role": role, "content": content} | {key: value for key, value in more.items() if value}
    if calls:
        message["tool_calls"] = [
            {"id": key, "type": "function", "function": {"name": name, "arguments": arguments}}
            for key, name, arguments in calls
        ]
    return message
