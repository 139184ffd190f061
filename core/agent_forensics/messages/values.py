"""Loosely typed values, whether they are JSON or an SDK's objects. What cannot be read is None or empty."""

import json
import math
import re
import unicodedata
from enum import Enum
from functools import lru_cache
from typing import Any

import msgspec

_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[, '\xa0\u202f]\d{3})+(?:\.\d+)?").fullmatch
_DECIMAL_COMMA = re.compile(r"\d+,\d+").fullmatch
_decode = msgspec.json.Decoder().decode
_NOT_OBJECTS = (str, list, int, float, bool, bytes, tuple)


def fields(value: Any) -> dict[str, Any]:
    """An object's fields, without copying them. An SDK gives None for those that JSON leaves out."""
    if isinstance(value, dict):
        return value
    if value is None or type(value) in _NOT_OBJECTS:
        return {}
    if own := getattr(value, "__dict__", None):
        extra = getattr(value, "__pydantic_extra__", None)
        return {**own, **extra} if isinstance(extra, dict) and extra else own
    names = getattr(value, "_fields", None) or getattr(value, "__slots__", ())
    return {name: getattr(value, name, None) for name in names}


def plain(value: Any) -> Any:
    """An SDK's object, or a list of them, as the JSON that it came from; any other value as it is."""
    if type(value) is list and value and hasattr(value[0], "model_dump"):
        return list(map(plain, value))
    return value.model_dump(exclude_none=True, warnings=False) if hasattr(value, "model_dump") else value


def first(record: dict[str, Any], *keys: str) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        if key in record and (value := record[key]) is not None and (type(value) is not str or value):
            return value
    return None


def listing(value: Any) -> list[Any]:
    """An array, or an empty one in place of anything else."""
    return value if isinstance(value, list) else []


def word(value: Any) -> str | None:
    """A name or id, which may have been written as a number."""
    if type(value) is str:
        return value or None
    if isinstance(value, Enum):
        return word(value.value)
    return str(value) if type(value) is int else None


def keyword(value: Any) -> str:
    """A role, type or key in one spelling: `toolUse`, `tool-use` and `TOOL_USE ` are all `tooluse`."""
    name = value if type(value) is str else word(value)
    return _squashed(name) if name and len(name) < 100 else ""


@lru_cache(maxsize=1024)
def _squashed(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name))).lower()


def amount(value: Any) -> float | None:
    """A finite number that is not negative, which may have been written as text such as "$1,200.50"."""
    if isinstance(value, str):
        value = value.strip().removeprefix("USD").removesuffix("USD").strip("$ ")
        if _GROUPED(value):
            value = re.sub(r"[^\d.]", "", value)
        elif _DECIMAL_COMMA(value):
            value = value.replace(",", ".")
    elif type(value) not in (int, float):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and 0 <= number < 2**52 else None


def count(value: Any) -> int | None:
    """A whole `amount`. The text "1.200" is none, as it may mean 1200."""
    if type(value) is int and 0 <= value < 2**52:
        return value
    number = amount(value)
    return None if number is None or (isinstance(value, str) and number % 1) else int(number)


def parsed(value: Any) -> Any:
    """The object or array that JSON text spells; any other value as it is."""
    if isinstance(value, str) and value[:20].lstrip()[:1] in ("{", "["):
        try:
            return decode_json(value)
        except (ValueError, RecursionError):
            return value
    return value


def decode_json(text: str | bytes) -> Any:
    """A JSON value, or ValueError."""
    try:
        return _decode(text)
    except ValueError:
        # Python writes NaN and JavaScript half an emoji, which only the slower parser takes.
        return json.loads(text if isinstance(text, str) else text.decode())


def spelled(value: Any) -> str:
    """Any recorded value as text."""
    if isinstance(value, str):
        return value
    try:
        return msgspec.json.encode(value, enc_hook=_encodable).decode()
    except UnicodeError:  # half an emoji
        return json.dumps(value, default=_encodable, skipkeys=True)
    except (TypeError, ValueError, RecursionError):
        return text_of(value)


def _encodable(value: Any) -> Any:
    return plain(value) if hasattr(value, "model_dump") else str(value)


def text_of(content: Any) -> str:
    """The text in a message or its content, be that a string, a list of parts or nothing."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if part := fields(content):
        return text_of(part.get("text") or part.get("content") or part.get("parts"))
    return ""


def joined(text: str, more: str) -> str:
    """Two parts' text. Providers split a sentence at each citation, and it must stay one sentence."""
    if not (text and more) or text[-1].isspace() or more[0].isspace() or more[:2].rstrip() in (".", ","):
        return text + more
    return f"{text}\n{more}"
