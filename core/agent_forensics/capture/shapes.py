"""Secrets that a value's neighbours give away: a name beside it, a column's head, or the word before it."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from agent_forensics.capture.finders.names import SECRET, Field, field_named
from agent_forensics.capture.finders.tables import Columns, columns_of
from agent_forensics.capture.redaction import Redactor, applied
from agent_forensics.capture.streams import PIECE_KEYS
from agent_forensics.model.regex import regex

# Inside a secret such as `authorization` or a tool's schema for `password`, these only describe it.
DESCRIPTIVE_KEYS = frozenset(
    {"type", "title", "description", "format", "pattern", "minLength", "maxLength", "status", "amount",
     "currency", "expires", "expires_at", "expires_in"}
)  # fmt: skip

_VALUES = ("value", "Value", "ParameterValue", "values", "val", "defaultValue")
_TYPED = ("text", "keys", "input", "content")  # what a browser tool puts in a form's field
_FORM_FIELDS = ("selector", "element", "locator", "field", "label", "placeholder")
_LABELS = (
    "name",
    "key",
    "Name",
    "Key",
    "ParameterKey",
    "id",
    "type",
    "Type",
    "setting",
    "header",
    "variable",
)
_HEADS = ("columns", "headers", "header", "fields", "cols", "column_names", "columnNames", "Columns")
# A mapping with none of these keys has nothing to tell.
TELLING_KEYS = frozenset({*_VALUES, *_FORM_FIELDS, *_HEADS, *PIECE_KEYS, "kind"})

_NOT_A_NAME = Field("SECRET", regex(r"(?![a-z_]+\Z)"))
_OTHER_HEAD = regex(r"(?i)(?:user|login|e-?mail|account)?[ _]?(?:name|id)?")  # so not the first one's value
_WIDGET = regex(r"""(?i)\W*(?:\b(?:text ?box|input|field|box)\W*)*\Z""")
_BREAKS_A_WORD = str.maketrans(dict.fromkeys(" \t\n\"'`\\,;<", "_"))


def told_by_neighbours(mapping: dict[Any, Any]) -> Mapping[Any, Field | Columns | None]:
    """How to mask some of a mapping's values, where that is not what their own keys say."""
    if "token" in mapping and not PIECE_KEYS.isdisjoint(mapping):
        return {"token": None}  # beside its probability, a token is a piece of a word
    kind = mapping.get("kind")
    if type(kind) is str and kind == "Secret":
        return {"data": SECRET, "stringData": SECRET}
    if field := _labelled(mapping, _FORM_FIELDS):
        return dict.fromkeys((*_VALUES, *_TYPED), field)
    if not mapping.keys().isdisjoint(_VALUES) and (field := _labelled(mapping, _LABELS)):
        return dict.fromkeys(_VALUES, field)
    for key in _HEADS:
        if isinstance(heads := mapping.get(key), list | tuple) and (columns := columns_of(map(_head, heads))):
            rows = (
                name for name, value in list(mapping.items()) if name != key and type(value) in (list, tuple)
            )
            return dict.fromkeys(rows, columns)
    return {}


def field_of_pair(first: Any) -> Field | None:
    """How to mask the second of two items that may be a name and its value, as headers often come."""
    name = first.decode(errors="replace") if type(first) is bytes and len(first) <= 64 else first
    if type(name) is not str or len(name) > 64 or "," in name or (field := field_named(name)) is None:
        return None
    if name.lower().endswith(("authorization", "cookie", "-key", "-token")):
        return SECRET
    return _NOT_A_NAME if field is SECRET else None  # or it is a list of columns


def columns_in(first: Any, second: Any) -> Columns:
    """The columns to mask, if these are a table's row of heads and the row under it."""
    if type(first) not in (list, tuple) or type(second) not in (list, tuple) or len(second) > len(first):
        return {}
    if not all(type(head) is str and len(head) <= 64 and not head[:1].isdigit() for head in first):
        return {}
    columns = columns_of(first)
    is_pair = len(first) == 2 and 0 in columns and not _OTHER_HEAD.fullmatch(first[1])
    return {} if is_pair else columns


def masked_together(items: list[str], redactor: Redactor) -> list[str]:
    """Strings masked as the words of one command if an option is among them, and else as lines."""
    if any(item[:1] == "-" and " " not in item and item[:3] != "---" for item in items):
        # Each is one word whatever it holds. What is inside one is masked when it is copied.
        text = " ".join(item.translate(_BREAKS_A_WORD) for item in items)
        masked, offset = items.copy(), 0
        masks = redactor.masks(text)[::-1]
        for at, item in enumerate(items):
            while masks and masks[-1][0] < offset + len(item):
                start, _, placeholder = masks.pop()
                if masked[at] is item and redactor.text(item) == item and start >= offset:
                    kind, start = placeholder[1:].partition(":")[0], start - offset
                    masked[at] = item[:start] + redactor.mask(kind, item[start:])
            offset += len(item) + 1
        return masked
    between = "" if all(item.endswith("\n") for item in items[:-1]) else "\n"
    masks = redactor.masks(between.join(items))
    return applied(masks, items, len(between)) if masks else items


def _labelled(mapping: dict[Any, Any], keys: tuple[str, ...]) -> Field | None:
    for key in keys:
        if type(label := mapping.get(key)) is str and len(label) <= 200:
            if label == "SecureString":
                return SECRET
            if field := _field_labelled(label):
                return field
    return None


@lru_cache(maxsize=1024)
def _field_labelled(label: str) -> Field | None:
    return field_named(_WIDGET.sub("", label[-64:]))


def _head(column: Any) -> str:
    name = column.get("name") if type(column) is dict else column
    return name if type(name) is str else ""
