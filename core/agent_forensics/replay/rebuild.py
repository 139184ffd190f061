"""Turns recorded results and errors back into objects.

A recording only chooses among classes that are already loaded and are plain holders of data. Nothing is
imported, and no function is looked up, by a name from the file.
"""

import ast
import dataclasses
import datetime
import enum
import pathlib
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from contextlib import suppress
from decimal import Decimal
from typing import Any
from uuid import UUID

import msgspec

from agent_forensics.recording.result_types import ResultType, class_name

_CONTAINERS = (list, tuple, set, frozenset, deque)
_SCALARS = (Decimal, UUID, datetime.datetime, datetime.date, datetime.time)


class RecordedError(Exception):
    """Stands in for a recorded exception whose class is not loaded."""


class Rebuilder:
    """Finds classes among those that are loaded, and looks again only once more has been imported."""

    def __init__(self) -> None:
        self._classes: dict[str, type] = {}
        self._modules = 0
        self._sought: set[str] = set()

    def result(self, value: Any, recorded: ResultType) -> Any:
        """Raises ValueError, saying why, if the value cannot be made into what it was."""
        if recorded.outer == "builtins:NoneType":
            return None
        if recorded.items:
            value = self.items(value, recorded)
        return self._as(recorded.outer, value) if recorded.outer else value

    def items(self, values: list[Any], recorded: ResultType) -> list[Any]:
        """Makes each value the first recorded class that it fits."""
        return [self._item(value, recorded.items) for value in values]

    def error(self, error: dict[str, Any], recorded: ResultType) -> Exception:
        """An exception of the recorded class, made without calling its constructor."""
        name, message = str(error.get("type") or "RecordedError"), str(error.get("message") or "")
        kind = self._class(recorded.raised or f"builtins:{name}")
        if not (kind and issubclass(kind, Exception)) or issubclass(kind, BaseExceptionGroup):
            return RecordedError(f"{name}: {message}")
        with suppress(Exception):  # its `__str__` may need what only the constructor sets
            exact = _bare(kind, ast.literal_eval(message) if kind is KeyError else message, error)
            if str(exact) == message:
                return exact
        return _bare(type(kind.__name__, (kind,), {"__str__": lambda _: message}), message, error)

    def _item(self, value: Any, names: tuple[str, ...]) -> Any:
        plain = class_name(type(value))
        if not names or (plain in names and not isinstance(value, dict | list)):
            return value
        for name in names[:-1]:
            with suppress(ValueError):
                return self._as(name, value)
        return self._as(names[-1], value)

    def _class(self, name: str) -> type | None:
        if name not in self._classes and (name not in self._sought or self._modules != len(sys.modules)):
            self._classes, self._modules = _loaded_classes(), len(sys.modules)
            self._sought.add(name)
        return self._classes.get(name)

    def _as(self, name: str, value: Any) -> Any:
        if (kind := self._class(name)) is None:
            raise ValueError(f"its result is a {name}, which has not been imported")
        try:
            return convert(kind, value)
        except Exception as error:  # a model's validators can raise anything
            raise ValueError(f"its result cannot be made a {name} again ({error})") from error


def _loaded_classes() -> dict[str, type]:
    found: dict[str, type] = {class_name(object): object}
    seen, waiting = set(), deque[type]([object])
    while waiting:
        subclasses: list[type] = type.__subclasses__(waiting.popleft())
        for kind in subclasses:
            if id(kind) not in seen:
                seen.add(id(kind))
                waiting.append(kind)
                with suppress(AttributeError):  # a few built-in types have no module
                    if "[" not in kind.__qualname__:
                        found[class_name(kind)] = kind  # the newest, if one was defined twice
    return found


def convert(kind: Any, value: Any) -> Any:
    """JSON data as an instance of a class that only holds data."""
    if kind in _CONTAINERS and isinstance(value, list):
        return kind(value)
    if kind is type(value):
        return value
    if kind is bytes:
        if "\\x" in value:
            raise ValueError("binary data is not kept exactly")
        return value.encode()
    if kind in (pathlib.PosixPath, pathlib.WindowsPath):
        return pathlib.Path(value)
    if kind in (Counter, OrderedDict):
        return kind(value)
    if kind is defaultdict:  # its factory is not recorded
        return value
    if any(class_name(base) == "pydantic.main:BaseModel" for base in kind.__mro__):
        aliases = {name: field.alias for name, field in kind.model_fields.items() if field.alias}
        return kind.model_validate({aliases.get(name, name): item for name, item in value.items()})
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return msgspec.convert(list(value.values()), kind, strict=False)
    if dataclasses.is_dataclass(kind) or issubclass(kind, enum.Enum | msgspec.Struct) or kind in _SCALARS:
        return msgspec.convert(value, kind, strict=False)
    raise TypeError("only plain data, dataclasses, named tuples and pydantic models can be")


def _bare(kind: Any, argument: Any, recorded: dict[str, Any]) -> Exception:
    built_in = next(base for base in kind.__mro__ if base.__module__ == "builtins")
    error: Exception = built_in.__new__(kind)
    error.args = (argument,) if argument != "" else ()
    attributes = recorded.get("attributes")
    if isinstance(attributes, dict):
        vars(error).update({name: value for name, value in attributes.items() if name[:1] != "_"})
    return error
