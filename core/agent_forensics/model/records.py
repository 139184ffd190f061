"""The record: an event after redaction, in the form that is hashed and stored."""

from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256
from typing import Any

import msgspec

from agent_forensics.model.events import Event, from_micros, usual_span

DIGEST_BYTES = 20


class Content(msgspec.Struct, frozen=True, gc=False):
    """A message, prompt or tool definition, which is stored once however often it is sent."""

    digest: bytes
    json: str


Parts = dict[str, Content | list[Content]]  # values taken out of `input_data`, by key


class Record(msgspec.Struct, gc=False):
    """Only `capture.encoder` makes these, so whatever takes a record takes redacted data."""

    event_id: str
    session_id: str
    timestamp: int | str  # epoch microseconds, unless it was spelled in some other way
    event_type: str
    agent_id: str
    action: str
    meta: str | None  # JSON: ids, status and figures, which outlive the content
    body: str  # JSON: input, output, reasoning and error, with null where a part was taken out
    parts: Parts
    digest: bytes  # of the body and the parts
    size: int  # roughly the memory that this record adds
    ledger: bool = False  # a ledger entry that waits its turn among events


class Body(msgspec.Struct, omit_defaults=True, gc=False):
    """An event's content."""

    input: Any = {}
    output: Any = {}
    reasoning: str = ""
    error: dict[str, Any] | None = None
    entry_point: str | None = None  # here, and not in `meta`, where 1.0.0 takes an unknown key for damage


decode_json = msgspec.json.Decoder().decode
decode_body = msgspec.json.Decoder(Body).decode


def digest_of(data: bytes) -> bytes:
    """SHA-256, cut to 160 bits because every event stores two."""
    return sha256(data).digest()[:DIGEST_BYTES]


def content_digest(body: bytes, parts: Iterable[tuple[str, bytes | list[bytes]]]) -> bytes:
    """One digest for a body and the digests of its parts."""
    for key, digests in parts:
        if isinstance(digests, list):
            body += b"\0%b[%d]%b" % (key.encode(), len(digests), b"".join(digests))
        else:
            body += b"\0%b=%b" % (key.encode(), digests)
    return digest_of(body)


@lru_cache(maxsize=256)
def session_trace(session_id: str) -> str:
    """The trace of events that were given none: their session's."""
    return digest_of(session_id.encode())[:16].hex()


def to_event(record: Record) -> Event:
    """A record as a reader will see it."""
    event = build_event(
        record.timestamp, record.event_type, record.agent_id, record.action,
        record.session_id, record.event_id, record.meta, decode_body(record.body),
    )  # fmt: skip
    for key, part in record.parts.items():
        value = [decode_json(c.json) for c in part] if isinstance(part, list) else decode_json(part.json)
        restore_part(event, key, value)
    return event


def restore_part(event: Event, key: str, value: Any) -> None:
    """Puts a part back in the input; the empty key stands for all of it."""
    if key:
        event.input_data[key] = value
    else:
        event.input_data = value


def build_event(
    timestamp: int | str, event_type: str, agent_id: str, action: str,
    session_id: str, event_id: str, meta: str | None, body: Body,
) -> Event:  # fmt: skip
    """Fills in what is not stored because it follows from the rest: the usual trace and span."""
    event = Event(
        from_micros(timestamp) if isinstance(timestamp, int) else timestamp,
        event_type, agent_id, action, body.input, body.output, body.reasoning,
        session_id, event_id, session_trace(session_id), usual_span(event_id),
    )  # fmt: skip
    event.error, event.entry_point = body.error, body.entry_point
    if meta:
        for name, value in decode_json(meta).items():
            setattr(event, name, value)
    return event
