"""Which values of an argument or a tag are categories, which are quantities, and which are neither."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from agent_forensics.analysis.words import name_words
from agent_forensics.model.regex import regex

_LONGEST, _MOST_WORDS = 80, 4  # anything longer is prose
_MOST_ITEMS, _DEEPEST = 24, 3
_NUMBER = regex(r"-?(?:0|[1-9][0-9]{0,8})(?:\.[0-9]{1,9})?")
_MOMENT = regex(r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?:\d\d|1\d{9}(?:\d{3}){0,3}(?:\.\d+)?$")
_NAMES_A_THING = frozenset(
    {"id", "ids", "uuid", "key", "code", "no", "number", "ref", "sku", "zip", "phone", "version", "release"}
)
_NAMES_A_MOMENT = frozenset({"at", "ts", "timestamp", "epoch", "date", "datetime"})


def values_in(data: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, str | float]]:
    """The categories, as text, and the quantities, as floats, each under a dotted name."""
    if isinstance(data, dict) and depth < _DEEPEST:
        for name, item in list(data.items())[:_MOST_ITEMS]:
            yield from values_in(item, f"{path}.{name}" if path else str(name), depth + 1)
    elif isinstance(data, list) and depth < _DEEPEST:
        for item in data[:_MOST_ITEMS]:
            yield from values_in(item, path, depth + 1)
    elif (value := _value(path, data)) is not None:
        yield path[:_LONGEST], value


def _value(name: str, given: Any) -> str | float | None:
    if given is None or isinstance(given, bool):
        return "null" if given is None else str(given).lower()
    if isinstance(given, dict | list) or len(text := str(given)) > _LONGEST:
        return None
    last_word = _last_word(name)
    if last_word in _NAMES_A_MOMENT or _MOMENT.match(text):
        return None
    if last_word not in _NAMES_A_THING and (not isinstance(given, str) or _NUMBER.fullmatch(text)):
        return float(given)
    return text if text.count(" ") < _MOST_WORDS and "\n" not in text else None


@lru_cache(maxsize=4096)
def _last_word(name: str) -> str:
    return "".join(name_words(name)[-1:])
