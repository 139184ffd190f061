"""Events as JSON lines. Each line stands alone, so files can be joined, split and filtered."""

from dataclasses import fields
from operator import attrgetter
from typing import Any

import msgspec

from agent_forensics.errors import ForensicsError
from agent_forensics.model.events import Event
from agent_forensics.model.text import to_json

VERSION = 1
_FIRST = ("session_id", "event_id")
_NAMES = (*_FIRST, *(field.name for field in fields(Event) if field.name not in _FIRST))
_values = attrgetter(*_NAMES)
_ABSENT = {
    "timestamp": "",
    "agent_id": "",
    "action": "",
    "reasoning": "",
    "input_data": {},
    "output_data": {},
}


def encode_line(event: Event, ledger: bool = False) -> bytes:
    """One line, with its newline. Unknown fields are left out."""
    record: dict[str, Any] = {"forensics": VERSION, "ledger": True} if ledger else {"forensics": VERSION}
    for name, value in zip(_NAMES, _values(event), strict=True):
        if value is not None:
            record[name] = value
    return f"{to_json(record)}\n".encode()


def recognises(record: Any) -> bool:
    """Whether a decoded line is one of ours."""
    return isinstance(record, dict) and type(record.get("forensics")) is int and "event_type" in record


def decode_record(record: dict[str, Any]) -> tuple[Event, bool]:
    """The event in a decoded line, and whether it is a ledger entry."""
    if record["forensics"] > VERSION:
        raise ForensicsError(f"this export has format {record['forensics']}: upgrade forensics-tui")
    try:
        event = msgspec.convert(_ABSENT | record | {"seq": None, "stored_at": None}, Event)
    except msgspec.ValidationError as error:
        raise ForensicsError(f"not a valid exported event: {error}") from error
    if not (event.session_id and event.event_id):
        raise ForensicsError("an exported event needs its session_id and event_id")
    return event, record.get("ledger") is True
