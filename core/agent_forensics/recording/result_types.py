"""Spells what a decorated function returned, so that a replay can give back the same kind of thing."""

from typing import Any, NamedTuple

_JSON = (dict, list, str, int, float, bool)
_PLAIN_ITEMS = {*_JSON, type(None)}
_AWAITED, _RAISED = "await ", " raised "
STREAM, ASYNC_STREAM = "stream", "async stream"


class ResultType(NamedTuple):
    """An `Event.output_type`: `shop:Order`, `await builtins:list[a:B]` or `stream[a:B] raised a:E`."""

    outer: str = ""  # empty for plain JSON data
    items: tuple[str, ...] = ()
    awaited: bool = False  # a plain function gave a coroutine
    raised: str = ""

    def spell(self) -> str | None:
        items = f"[{'|'.join(self.items)}]" if self.items else ""
        raised = _RAISED + self.raised if self.raised else ""
        return (_AWAITED if self.awaited else "") + self.outer + items + raised or None

    @classmethod
    def read(cls, text: str | None) -> "ResultType":
        given, _, raised = (text or "").partition(_RAISED)
        outer, _, items = given.removeprefix(_AWAITED).removesuffix("]").partition("[")
        return cls(outer, tuple(filter(None, items.split("|"))), given.startswith(_AWAITED), raised)


def class_name(kind: type) -> str:
    """A class's module and name, without the parameters that a generic model's name has."""
    return f"{kind.__module__}:{kind.__qualname__.partition('[')[0]}"


def item_types(kinds: set[type]) -> tuple[str, ...]:
    """The classes' names, with plain JSON data last; none if that is all there is."""
    if kinds <= _PLAIN_ITEMS:
        return ()
    return tuple(name for _, name in sorted((kind in _PLAIN_ITEMS, class_name(kind)) for kind in kinds))


def type_of(result: Any) -> ResultType | None:
    """None for plain JSON data, which needs no rebuilding."""
    kind = type(result)
    items = item_types(set(map(type, result))) if kind is list or kind is tuple else ()
    return None if kind in _JSON and not items else ResultType(class_name(kind), items)
