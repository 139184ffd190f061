"""Notes and bookmarks on steps. They name an event by its id, so they hold in any copy of the session."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from agent_forensics.errors import ForensicsError, StoreError
from agent_forensics.model.events import Event, to_epoch
from agent_forensics.store import ledger

if TYPE_CHECKING:
    from agent_forensics.analysis.assessment import Session
    from agent_forensics.casefile import Casefile

NOTE = "note"  # both have the event's id as `parent_span_id`, and the last entry for an event holds
BOOKMARK = "bookmark"  # action is "on" or "off"
MAX_NOTE_CHARS = 20_000


@dataclass(slots=True)
class Mark:
    """What an investigator left on one step."""

    session_id: str
    event_id: str
    step: int
    note: str
    bookmarked: bool
    at: float  # when it was last changed


def add_note(casefile: "Casefile", session: "Session", step: int, text: str) -> None:
    """Sets a step's note; empty text removes it. Earlier wordings stay in the ledger."""
    save(casefile, _entry(NOTE, f"step {step}", session, step, {"note": checked_note(text)}))


def set_bookmark(casefile: "Casefile", session: "Session", step: int, on: bool = True) -> None:
    """Puts a bookmark on a step, or takes it off."""
    save(casefile, _entry(BOOKMARK, "on" if on else "off", session, step))


def marks(casefile: "Casefile", session: "Session") -> list[Mark]:
    """A session's notes and bookmarks, in step order."""
    found = _marks(casefile.ledger(session.id))
    if found:
        steps = session.steps_of({mark.event_id for mark in found})
        for mark in found:
            mark.step = steps.get(mark.event_id, 0)
    return sorted((mark for mark in found if mark.step), key=lambda mark: mark.step)


def marked_sessions(casefile: "Casefile") -> list[str]:
    """The sessions that have a note or a bookmark."""
    return list({mark.session_id: None for mark in _marks(casefile.ledger())})


def checked_note(text: str) -> str:
    """A note as it is saved."""
    if len(text) > MAX_NOTE_CHARS:
        raise ForensicsError(f"a note can be {MAX_NOTE_CHARS:,} characters long at most")
    return text.strip()


def note_in(entry: Event) -> str:
    """An entry's note; empty once it has been erased."""
    return str(entry.input_data.get("note") or "") if isinstance(entry.input_data, dict) else ""


def save(casefile: "Casefile", entry: Event) -> None:
    """Adds an entry to the ledger, or raises StoreError saying that it was not saved, and why."""
    try:
        casefile.annotate(entry)
    except StoreError as error:
        raise StoreError(f"this cannot be saved: {error}") from error


def _entry(event_type: str, action: str, session: "Session", step: int, data: object = None) -> Event:
    if not 1 <= step <= len(session.events):
        raise ForensicsError(f"{session.id} has steps 1 to {len(session.events)}, and no step {step}")
    entry = ledger.entry(event_type, action, session.id, data)
    # In an id's field, where redaction cannot take an id that is all digits for a card number.
    entry.parent_span_id = session.events[step - 1].event_id
    return entry


def _marks(entries: Iterable[Event]) -> list[Mark]:
    found: dict[tuple[str, str], Mark] = {}
    for entry in entries:
        if entry.event_type not in (NOTE, BOOKMARK):
            continue
        event_id = entry.parent_span_id or ""
        mark = found.setdefault(
            (entry.session_id, event_id), Mark(entry.session_id, event_id, 0, "", False, 0)
        )
        mark.at = to_epoch(entry.timestamp) or entry.stored_at or 0
        if entry.event_type == NOTE:
            mark.note = note_in(entry)
        else:
            mark.bookmarked = entry.action == "on"
    return [mark for mark in found.values() if mark.note or mark.bookmarked]
