"""Lists that instrumentors flatten into attributes such as `prefix.0.role`."""

import re
from functools import lru_cache
from typing import Any

from agent_forensics.ingest.otlp.wire import Attributes
from agent_forensics.ingest.values import mapping
from agent_forensics.messages import parsed
from agent_forensics.messages.parts import reader_of

_NUMBER = re.compile(r"\.([0-9]{1,8})(?:\.|$)")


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
    return lists_in(attributes).get(prefix, [])


def lists_in(attributes: Attributes) -> dict[str, list[Attributes]]:
    """The same for every prefix, in one pass."""
    found: dict[tuple[str, int], Attributes] = {}
    for key, value in attributes.items():
        if split := _split(key):
            if split[0] in found:
                found[split[0]][split[1]] = value
            else:
                found[split[0]] = {split[1]: value}
    lists: dict[str, list[Attributes]] = {}
    for place in sorted(found):
        lists.setdefault(place[0], []).append(found[place])
    return lists


@lru_cache(maxsize=8192)
def _split(key: str) -> tuple[tuple[str, int], str] | None:
    number = _NUMBER.search(key)
    return ((key[: number.start()], int(number[1])), key[number.end() :]) if number else None


def chat_message(role: Any, content: Any, calls: list[tuple[Any, Any, Any]], **more: Any) -> dict[str, Any]:
    """A message in OpenAI's chat shape. Each call is its id, name and arguments."""
    message = {"role": role, "content": content} | {key: value for key, value in more.items() if value}
    if calls:
        message["tool_calls"] = [
            {"id": key, "type": "function", "function": {"name": name, "arguments": arguments}}
            for key, name, arguments in calls
        ]
    return message
