"""A copy has a chain of its own, so it notes how its source's stood and cannot pass altered evidence off."""

from agent_forensics.model.events import Event
from agent_forensics.store import ledger

ORIGIN = "export"  # a ledger entry whose action is "verified:HEAD", UNVERIFIED or BROKEN
UNVERIFIED, BROKEN = "unverified", "broken"


def origin_entry(action: str, event_id: str = "") -> Event:
    entry = ledger.entry(ORIGIN, action)
    entry.event_id = event_id
    return entry
