"""The records that results hold, and which of several an action picked."""

from collections.abc import Iterator
from typing import Any

import msgspec

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.passages import Passage, Passages, holds
from agent_forensics.analysis.payloads import leaves, objects_in, plain


class Record(msgspec.Struct, eq=False):
    """An object in a result, or a line of a listing."""

    fields: dict[str, Any]
    key: str  # the field that holds the value that was looked for
    under: str  # the key of the list or object that holds the record
    siblings: list[dict[str, Any]]  # the other records of that list
    source: Passage

    @property
    def labels(self) -> str:
        """The words by which a person would know it: its short values, and what is true of it."""
        named = [value for _, value in leaves(self.fields, 60) if isinstance(value, str) and len(value) <= 60]
        flags = [key for key, value in self.fields.items() if value is True]
        return " ".join([self.key, self.under, *named, *flags])[:1000]


class Choice(msgspec.Struct, eq=False):
    """An argument that picks one record out of a list, at once or by way of a look-up."""

    key: str
    value: str
    record: Record
    made_at: Passage | None = None  # the look-up in which the pick was first made, if not the action itself


def records_holding(passages: Passages, value: str, step: int) -> list[Record]:
    """The records in results up to a step that have a value in a field of their own."""
    results = (
        passage for passage in passages.sightings(value, step, 12) if passage.source in ("result", "context")
    )
    return [record for passage in results for record in _search(passage, value)][:12]


def records_behind(passages: Passages, action: Action) -> list[Record]:
    """The records that an action's arguments name."""
    values = [str(value) for _, value in action.particulars if _may_name(value)][:8]
    return [record for value in values for record in records_holding(passages, value, action.step - 1)]


def choices_of(passages: Passages, action: Action) -> Iterator[Choice]:
    """Each argument that names one of several listed records."""
    for key, value in [(key, str(value)) for key, value in action.particulars if _may_name(value)][:8]:
        records = records_holding(passages, value, action.step - 1)
        if listed := _listed(records, value):
            yield Choice(key, value, listed)
            continue
        for record in records[:1]:  # it may belong to a record that was picked for the look-up
            for wanted in [
                str(each) for _, each in leaves(record.source.operation.input, 4) if _may_name(each)
            ]:
                if listed := _listed(records_holding(passages, wanted, record.source.step - 1), wanted):
                    yield Choice(key, value, listed, record.source)


def _search(passage: Passage, value: str) -> Iterator[Record]:
    if isinstance(passage.payload, str):
        lines = passage.text.splitlines()[:200]
        for line in [line for line in lines if len(line) < 400 and holds(line, value)][:1]:
            shape = _shape(value)
            alike = (
                [other for other in lines if other != line and shape in _shape(other)] if "9" in shape else []
            )
            yield Record(_columns(line), "", "", list(map(_columns, alike)), passage)
        return
    for under, fields, beside in objects_in(passage.payload):
        for key, item in fields.items():
            if type(item) in (str, int) and str(item) == value:
                yield Record(
                    fields, str(key), under, [each for each in beside if each is not fields], passage
                )
                break


def _listed(records: list[Record], value: str) -> Record | None:
    """The record that a value tells apart from those beside it."""
    return next(
        (
            r
            for r in records
            if r.siblings and not any(holds(plain(other, 60), value) for other in r.siblings)
        ),
        None,
    )


def _columns(line: str) -> dict[str, Any]:
    cells = line.replace("\t", "|").replace("  ", "|").replace(", ", "|").split("|")
    return {"": [cell.strip() for cell in cells if cell.strip()]}


def _shape(text: str) -> str:
    return "".join("9" if sign.isdigit() else sign for sign in text)


def _may_name(value: Any) -> bool:
    return (type(value) is str and 1 < len(value) <= 80) or (type(value) is int and value > 20)
