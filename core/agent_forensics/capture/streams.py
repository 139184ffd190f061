"""Masks what a model's stream spells out over several chunks, none of which shows it alone."""

from collections import defaultdict
from typing import Any

from agent_forensics.capture.redaction import Redactor
from agent_forensics.capture.values import snapshot

# Where the model APIs put a piece of text, of reasoning or of a tool call's arguments.
_TEXT_KEYS = frozenset(
    {"content", "text", "delta", "response", "arguments", "args", "partial_json", "thinking", "reasoning",
     "reasoning_content", "refusal", "transcript"}
)  # fmt: skip
_INDEX_KEYS = ("index", "output_index")  # tell apart the choices or tool calls that share a stream


def masked_chunks(chunks: list[Any], redactor: Redactor) -> Any:
    """A copy in which the pieces at the same place in each chunk are masked as one text."""
    copied = snapshot(chunks)
    places: defaultdict[tuple[Any, ...], list[tuple[Any, Any]]] = defaultdict(list)

    def find(holder: Any, path: tuple[Any, ...]) -> None:
        if isinstance(holder, list):
            for position, item in enumerate(holder):
                if isinstance(item, str) and not path:
                    places[path].append((holder, position))
                find(item, path)
        elif isinstance(holder, dict):
            path += tuple(holder[key] for key in _INDEX_KEYS if isinstance(holder.get(key), int))
            for key, item in holder.items():
                if isinstance(item, str) and key in _TEXT_KEYS:
                    places[*path, key].append((holder, key))
                find(item, (*path, key))

    find(copied, ())
    for slots in places.values():
        pieces = redactor.pieces([holder[key] for holder, key in slots])
        for (holder, key), piece in zip(slots, pieces, strict=True):
            holder[key] = piece
    return copied
