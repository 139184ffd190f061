"""Copies any Python value into plain, redacted JSON data, without changing or consuming it."""

import dataclasses
import datetime
import enum
import math
import numbers
import os
from collections import deque
from collections.abc import ItemsView, KeysView, Mapping, ValuesView
from collections.abc import Set as AbstractSet
from typing import Any

import msgspec

from agent_forensics.capture import shapes, streams
from agent_forensics.capture.finders.names import CARD, Field, field_named
from agent_forensics.capture.finders.personal import is_card
from agent_forensics.capture.finders.tables import Columns
from agent_forensics.capture.redaction import Redactor

MAX_CHARS = 64_000_000  # of one event's content
MAX_DEPTH = 100
_ITEM_CHARS = 4  # what an item costs besides its text, so that many empty ones reach the limit too
_CUT_MARGIN = 10_000  # read past a cut, so that a secret across it is still recognised
_MAX_OBJECT_DEPTH = 2  # ordinary objects reach clients, loggers and the rest of the process
_SHORT = 2000
_LONGEST_REMEMBERED = 200_000
_REMEMBERED_CHARS = 4_000_000
_ENTRY_CHARS = 250  # what remembering a text costs besides the text
_DEEP = 5  # from here down, values that refer to each other could multiply without end
_MAX_REPEATS = 10_000
_NOTHING_TOLD: Mapping[Any, None] = {}


class Memo:
    """What snapshots have worked out lately. Keys recur, and an answer or result comes back as a message."""

    __slots__ = ("chars", "plain_keys", "redactor", "texts")

    def __init__(self, redactor: Redactor | None) -> None:
        self.redactor = redactor
        self.texts: dict[str, str] = {}  # to their redacted form
        self.chars = 0
        self.plain_keys: set[str] = set()  # need no redaction, and say nothing about their values


class Snapshot:
    """Copies the values of one event, which share one size limit."""

    __slots__ = (
        "_in_pieces",
        "_memo",
        "_objects",
        "_path",
        "_redactor",
        "_repeats",
        "_seen",
        "cut",
        "masked",
        "room",
    )

    def __init__(self, memo: Memo) -> None:
        self.room = MAX_CHARS
        self.cut = self.masked = self._in_pieces = False
        self._memo = memo
        self._redactor = memo.redactor
        self._path: list[int] = []
        self._objects = self._repeats = 0
        self._seen: dict[int, Any] = {}

    def take(self, value: Any, *, streamed: bool = False) -> Any:
        """A value as it is stored. One that is `streamed`, or turns out to be, is read across its chunks."""
        room, self._in_pieces = self.room, streamed
        copied = None if streamed and self._redactor else self.copy(value)
        if self._in_pieces and self._redactor:
            self.room, plain = room, snapshot(value)
            streams.mask_across(plain, self._redactor)
            return self.copy(plain)
        return copied

    def copy(self, value: Any, secret: Field | None = None) -> Any:
        """`secret` is how to mask the value, when the name of its field gives it away."""
        kind = type(value)
        if kind is str:
            return self._field(secret, value) if secret else self.text(value)
        if value is None or kind is bool:
            return value
        if kind is int:
            return self._integer(value, secret)
        if kind is float:
            return self._float(value, secret)
        path = self._path
        if id(value) in path:
            return "[cut: refers to itself]"
        room = None
        if len(path) >= _DEEP:
            if reason := self._reason_to_cut(value):
                self.cut = True
                return f"[cut: {reason}]"
            room = self.room
        path.append(id(value))
        try:
            if kind is dict:
                return self._mapping(value, secret)
            return self._sequence(value, secret) if kind is list else self._object(value, secret)
        except Exception as error:  # the value's own code can raise anything
            return f"[unreadable {kind.__name__}: {type(error).__name__}]"
        finally:
            path.pop()
            if room and room - self.room > 200:
                self._seen[id(value)] = value  # held, so that its id is not used again

    def _reason_to_cut(self, value: Any) -> str | None:
        if len(self._path) >= MAX_DEPTH:
            return f"nested more than {MAX_DEPTH} deep"
        if id(value) not in self._seen:
            return None
        self._repeats += 1
        return "repeats an earlier value" if self._repeats > _MAX_REPEATS else None

    def text(self, text: str) -> str:
        """A string made valid, redacted and, past the limit, cut."""
        length = len(text)
        room, self.room = self.room, self.room - length
        if length <= _SHORT or (length <= room and length <= _LONGEST_REMEMBERED):
            memo = self._memo
            if (known := memo.texts.get(text)) is None:
                if memo.chars > _REMEMBERED_CHARS:
                    memo.texts, memo.plain_keys, memo.chars = {}, set(), 0
                known = memo.texts[text] = self._redact(text)
                memo.chars += length + _ENTRY_CHARS
            elif known != text:
                self.masked = True
            return known
        if length <= max(room, _CUT_MARGIN):
            return self._redact(text)
        self.cut, room = True, max(room, 0)
        kept = self._redact(text[: room + _CUT_MARGIN])
        kept = kept[: max(0, len(kept) - min(_CUT_MARGIN, length - room))]
        return f"{kept}[cut: {length - room:,} more characters]"

    def _redact(self, text: str) -> str:
        text = text if text.isascii() else valid(text)
        if not self._redactor:
            return text
        whole = streams.masked_in_json(text, self._redactor) if text.startswith(streams.JSON_STARTS) else text
        masked = self._redactor.text(whole)
        self.masked |= masked is not text
        return masked

    def _field(self, field: Field, text: str) -> str:
        assert self._redactor
        return self._redactor.field(field, valid(text))

    def _integer(self, number: int, secret: Field | None) -> Any:
        if number.bit_length() > 13_000:  # Python refuses to write or read this many decimal digits
            return hex(number)
        if secret is None and self._redactor and 10**13 < number < 10**19 and is_card(str(number)):
            secret = CARD
        if secret and (masked := self._field(secret, str(number))) != str(number):
            return masked
        return number

    def _float(self, number: float, secret: Field | None) -> Any:
        if not math.isfinite(number):
            return str(number).replace("nan", "NaN").replace("inf", "Infinity")
        # A data frame turns a column of phone or card numbers into floats.
        masked = self._integer(int(number), secret) if 1e6 < number < 1e19 and number.is_integer() else None
        return masked if isinstance(masked, str) else number

    def _mapping(self, mapping: dict[Any, Any], secret: Field | None) -> dict[str, Any]:
        copied: dict[str, Any] = {}
        plain_keys = () if secret else self._memo.plain_keys
        told: Mapping[Any, Field | Columns | None] = _NOTHING_TOLD
        if self._redactor and not shapes.TELLING_KEYS.isdisjoint(mapping):
            self._in_pieces |= streams.is_piece(mapping)
            if told := shapes.told_by_neighbours(mapping):
                plain_keys = ()
        for key, value in mapping.copy().items():  # another thread may be changing it
            self.room -= _ITEM_CHARS
            if self.room < 0 and (len(copied) > 16 or len(self._path) > 2):  # a huge value's neighbours stay
                self.cut = True
                copied["[cut]"] = f"{len(mapping) - len(copied):,} more keys"
                break
            if type(key) is str and key in plain_keys and key not in copied:
                copied[key] = self.text(value) if type(value) is str else self.copy(value)
                continue
            name, kind = self._key(key)
            while name in copied:  # 1 and "1" are different keys
                name += "'"
            field = told.get(name, kind)
            if isinstance(field, dict):
                copied[name] = self._rows(value, field, secret)
            else:
                copied[name] = self.copy(
                    value, field or (None if name in shapes.DESCRIPTIVE_KEYS else secret)
                )
        return copied

    def _key(self, key: Any) -> tuple[str, Field | None]:
        """A key as text, and the kind of secret that it says its value is."""
        plain = self.copy(key)
        name = plain if isinstance(plain, str) else msgspec.json.encode(plain).decode()
        kind = field_named(name) if self._redactor else None
        if kind is None and type(key) is str and name == key and len(name) <= _SHORT:
            self._memo.plain_keys.add(name)
        return name, kind

    def _sequence(self, items: list[Any], secret: Field | None) -> list[Any]:
        copied: list[Any] = []
        items = items[:]  # another thread may be changing it
        if self._redactor and len(items) > 1 and type(items[0]) is not dict:
            if len(items) == 2 and (field := shapes.field_of_pair(items[0])):
                return [self.copy(items[0]), self.copy(items[1], field)]
            if columns := shapes.columns_in(items[0], items[1]):
                return [self.copy(items[0], secret), *self._rows(items[1:], columns, secret)]
            if all(type(item) is str for item in items) and sum(map(len, items)) < self.room:
                given, items = items, shapes.masked_together(list(map(valid, items)), self._redactor)
                self.masked |= items != given
        for item in items:
            self.room -= _ITEM_CHARS
            if self.room < 0:
                self.cut = True
                copied.append(f"[cut: {len(items) - len(copied):,} more items]")
                break
            copied.append(self.copy(item, secret))
        return copied

    def _rows(self, rows: list[Any], columns: Columns, secret: Field | None) -> Any:
        def masked(row: Any) -> Any:
            if not isinstance(row, list | tuple):
                return row
            return [self.copy(cell, columns[at]) if at in columns else cell for at, cell in enumerate(row)]

        return [self.copy(masked(row), secret) for row in rows]

    def _object(self, value: Any, secret: Field | None) -> Any:
        plain = _plain(value)
        if plain is not value:
            return self.copy(plain, secret)
        kind: Any = type(value)
        if kind.__repr__ is object.__repr__ and kind.__str__ is not object.__str__:
            return self.copy(str(value), secret)
        if kind.__repr__ is not object.__repr__ or self._objects >= _MAX_OBJECT_DEPTH:
            return self.copy(repr(value), secret)
        public = {name: item for name, item in getattr(value, "__dict__", {}).items() if name[:1] != "_"}
        self._objects += 1
        try:
            return self.copy(public, secret) if public else f"<{kind.__name__}>"
        finally:
            self._objects -= 1


def snapshot(value: Any) -> Any:
    """A plain copy that is not yet redacted."""
    return Snapshot(Memo(None)).copy(value)


def valid(text: str) -> str:
    """Spells out a lone surrogate, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def as_text(value: Any) -> str:
    """Any value as a name or other text, not yet redacted."""
    plain = value if type(value) is str else snapshot(value)
    return plain if isinstance(plain, str) else "" if plain is None else msgspec.json.encode(plain).decode()


def _plain(value: Any) -> Any:
    """One step towards JSON for a type that has an obvious form; otherwise the value itself."""
    kind = type(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value).decode(errors="backslashreplace")
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if hasattr(kind, "tolist"):  # arrays and their scalars
        return value.tolist()
    if isinstance(value, numbers.Integral | float):
        return float(value) if isinstance(value, float) else int(value)
    if isinstance(value, numbers.Number | datetime.timedelta | os.PathLike) or kind.__name__ == "UUID":
        return str(value)
    if isinstance(value, BaseException):
        return {"type": kind.__name__, "message": str(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        return dict(zip(kind._fields, value, strict=True))
    if isinstance(value, list | tuple | deque | KeysView | ValuesView | ItemsView):
        return list(value)
    if isinstance(value, AbstractSet):
        return sorted(value, key=repr)
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(kind)}
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if hasattr(kind, "model_dump") or hasattr(kind, "__fields_set__"):  # pydantic 2 and 1
        return dict(value)
    return value
