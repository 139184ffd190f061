"""Stores a whole run under a name that no different run has, or adds to the copy that is there."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from agent_forensics.ingest.batch import Batch
from agent_forensics.model.events import Event, end_id, namesake_suffix


class Stored(NamedTuple):
    """A session that holds the start of a run, or all of it."""

    session_id: str
    ids: set[str]


def add_run(batch: Batch, events: list[Event], elsewhere: Callable[[], Stored | None] = lambda: None) -> str:
    """Returns the session's id. The events' ids must follow from their content, as a `Conversation`'s do.

    If another run has the name, `elsewhere` may know of a copy that the ids do not show.
    """
    name = events[0].session_id
    stored = Stored(name, batch.stored_ids(name))
    if not stored.ids:
        for event in events:
            batch.add(_fitted(event, stored))
        return name
    ours = told_apart_by({event.event_id for event in events})
    for event in events:
        theirs = told_apart_by(stored.ids)
        if theirs <= ours or ours <= theirs:
            break
        # The suffix comes from as few steps as tell the run apart, so it stays as the file grows.
        suffixed = name + namesake_suffix(event.event_id)
        stored = Stored(suffixed, batch.stored_ids(suffixed))
    if stored.session_id != name and not stored.ids:
        stored = elsewhere() or stored
    if not ours < told_apart_by(stored.ids):
        has_news = any(event.event_id not in stored.ids for event in events)
        for event in events if has_news else ():
            if event.event_id in stored.ids:
                batch.recall(replace(event, session_id=stored.session_id))
            else:
                batch.add(_fitted(event, stored))
    return stored.session_id


def told_apart_by(ids: set[str]) -> set[str]:
    """Leaves out the ends of replies without words, which a longer copy may have with them."""
    return {event_id for event_id in ids if not event_id.endswith("-e")}


def _fitted(event: Event, stored: Stored) -> Event:
    event.session_id = stored.session_id
    if stored.ids and event.event_type == "llm_call_end" and end_id(str(event.span_id)) in stored.ids:
        # A stored event cannot change, so the words that a reply gains become a step of their own.
        event.event_type, event.action, event.span_id = "final_decision", "agent_finish", None
    return event
