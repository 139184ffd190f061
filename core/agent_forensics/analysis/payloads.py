"""The scalars and objects inside a recorded payload."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any

_MOST_OBJECTS = 2000  # of one payload
_DEEPEST = 20
_NESTED = (dict, list)


def plain(payload: Any, limit: int = 2_000_000) -> str:
    """A payload as lines of `key: value`, free of JSON's escapes."""
    if isinstance(payload, str):
        return payload
    return "\n".join([f"{key}: {value}" for key, value in leaves(payload, limit)])


def leaves(value: Any, limit: int = 500) -> list[tuple[str, Any]]:
    """The first scalars of a payload, each with the nearest key above it."""
    found: list[tuple[str, Any]] = []
    _gather([("", value)], found, limit, 1)
    return found


def _gather(items: Iterable[tuple[Any, Any]], found: list[tuple[str, Any]], limit: int, depth: int) -> None:
    for key, item in items:
        if not isinstance(item, _NESTED):
            if item is not None:
                found.append((str(key), item))
        elif depth < _DEEPEST:
            _gather(
                item.items() if isinstance(item, dict) else zip(repeat(key), item), found, limit, depth + 1
            )
        if len(found) == limit:
            return


def objects_in(payload: Any) -> Iterator[tuple[str, dict[str, Any], list[dict[str, Any]]]]:
    """Each object in a payload, with the key above it and the objects beside it."""
    pending: list[tuple[str, Any, list[Any]]] = [("", payload, [])]
    for _ in range(_MOST_OBJECTS):
        if not pending:
            return
        under, item, beside = pending.pop()
        if isinstance(item, list):
            objects = [each for each in item if isinstance(each, dict)]
            pending += [(under, each, objects) for each in reversed(item) if isinstance(each, _NESTED)]
        elif isinstance(item, dict):
            yield under, item, beside
            if inner := [(str(key), each) for key, each in item.items() if isinstance(each, _NESTED)]:
                by_id = len(inner) == len(item) and all(any(map(str.isdigit, key)) for key, _ in inner)
                objects = [each for _, each in inner if isinstance(each, dict)] if by_id else []
                pending += [(under if by_id else key, each, objects) for key, each in reversed(inner)]
