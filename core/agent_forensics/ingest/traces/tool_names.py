"""A span and a model's message may spell one tool's name differently."""

import re
from functools import lru_cache
from typing import Any

from agent_forensics.messages import spelled

_NAMESPACE = re.compile(r".*(?:[.:/]|__)")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+")
_FILLERS = frozenset({"tool", "tools", "function", "execute", "running"})


@lru_cache(maxsize=1024)
def tool_key(name: str) -> str:
    """The same for `get_order`, `functions.get_order`, `get_order_tool`, `get_order.tool` and `Get Order`."""
    own = _NAMESPACE.sub("", name[:200].removesuffix(".tool"), count=1)
    words = [word.lower() for word in _WORD.findall(own)]
    return "".join(word for word in words if word not in _FILLERS) or name


def marks_of(name: str, arguments: Any) -> set[str]:
    """What a call without an id can be known by: its name, and its arguments if it has any."""
    return {tool_key(name), *([str(hash(spelled(arguments)))] if arguments else [])}
