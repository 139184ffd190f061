"""Lists that instrumentors flatten into attributes such as `prefix.0.role`."""

from typing import Any

from agent_forensics.ingest.otlp.wire import Attributes
from agent_forensics.ingest.values import mapping
from agent_forensics.messages import parsed
from agent_forensics.messages.parts import reader_of


def under(attributes: Attributes, prefix: str) -> Attributes:
    """The attributes whose names begin so, with that much taken off."""
    return {key.removeprefix(prefix): value for key, value in attributes.items() if key.startswith(prefix)}


def parts_in(content: Any) -> Any:
    """An attribute holds only text, so content that is a list of parts is spelled as JSON."""
    parts = parsed(content)
    is_list = parts and isinstance(parts, list)
    return parts if is_list and all(reader_of(mapping(part)) for part in parts) else content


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
