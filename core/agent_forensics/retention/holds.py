"""Holds: ledger entries that keep a session's content from prune and forget."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from agent_forensics.model.events import Event
from agent_forensics.store import ledger

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile

HOLD = "hold"


def held(entries: Iterable[Event]) -> dict[str, Event]:
    """The sessions on hold, each with the entry that put it there."""
    latest = {entry.session_id: entry for entry in entries if entry.event_type == HOLD}
    return {session_id: entry for session_id, entry in latest.items() if entry.action == "hold"}


def set_hold(casefile: "Casefile", session_id: str, on: bool, reason: str = "") -> None:
    """Places or releases a hold; raises UnknownSessionError if there is no such session."""
    stored = casefile.session(session_id).id
    casefile.annotate(ledger.entry(HOLD, "hold" if on else "release", stored, {"reason": reason}))
