"""The hash chain: each event's link covers the event and, through the link before it, all earlier ones."""

import hmac
import os
from typing import Any

import msgspec

from agent_forensics.model.records import DIGEST_BYTES, digest_of

KEY_VARIABLE = "FORENSICS_CHAIN_KEY"

# The columns that a link covers besides `digest`, in order.
LINKED = "seq, stored_at, ledger, session_id, event_id, timestamp, event_type, agent_id, action, meta"

_to_json = msgspec.json.Encoder().encode


def chain_key(given: str | bytes | None = None) -> bytes | None:
    """The key that the caller gave, or else the environment's."""
    return os.fsencode(given or os.environ.get(KEY_VARIABLE, "")) or None


def key_check(key: bytes | None) -> bytes | None:
    """Kept in the file, so that a wrong key is refused before it breaks the chain."""
    return key and hmac.digest(key, b"key check", "sha256")[:8]


def first_link(file_id: str) -> bytes:
    """What the first event links to."""
    return digest_of(file_id.encode())


def next_link(previous: bytes, columns: tuple[Any, ...], digest: bytes, key: bytes | None) -> bytes:
    """The link of an event with these `LINKED` columns and this content digest."""
    data = previous + digest + _to_json(columns)
    return hmac.digest(key, data, "sha256")[:DIGEST_BYTES] if key else digest_of(data)
