"""Turns rows of the evidence file into events with their content. Every reader spends its time here."""

import sqlite3
from collections.abc import Iterable
from typing import Any

from agent_forensics.model.events import Event
from agent_forensics.model.records import Body, build_event, decode_body, restore_part
from agent_forensics.store import ledger
from agent_forensics.store.contents import ContentCache, Reference, decode_parts, inflate

COLUMNS = "timestamp, event_type, agent_id, action, session_id, event_id, meta, body, parts, seq, stored_at"


def events_in(connection: sqlite3.Connection, rows: Iterable[Any], cache: ContentCache | None) -> list[Event]:
    """The events in rows of `COLUMNS`, which must be of the connection's open transaction."""
    events: list[Event] = []
    removed: list[Event] = []
    places: list[tuple[Event, str]] = []
    references: list[Reference] = []
    size = 0
    for time, kind, agent, action, session, key, meta, stored, parts, seq, at in rows:
        if stored is None:
            body = Body()
        else:
            json = stored if type(stored) is str else inflate(stored)
            body = decode_body(json)
            size += len(json)
        event = build_event(time, kind, agent, action, session, key, meta, body)
        event.seq, event.stored_at = seq, at / 1000
        events.append(event)
        if stored is None:
            removed.append(event)
        elif parts:
            for name, reference in decode_parts(parts).items():
                places.append((event, name))
                references.append(reference)
    if cache:
        cache.bytes_read += size
    if references:
        values = (cache or ContentCache()).resolve(connection, references)
        for (event, name), value in zip(places, values, strict=True):
            restore_part(event, name, value)
    if removed:
        _apply_erasures(connection, removed)
    return events


def _apply_erasures(connection: sqlite3.Connection, removed: list[Event]) -> None:
    """Says why content is gone, and restores the status or model that only that content had shown."""
    sql = """SELECT seq, action, body FROM events INDEXED BY events_by_session
             WHERE session_id = ? AND ledger = 1 AND event_type = ? ORDER BY seq"""
    sessions: dict[str, dict[str, Event]] = {}
    for event in removed:
        event.omitted = "pruned"
        sessions.setdefault(event.session_id, {})[event.event_id] = event
    for session_id, events in sessions.items():
        for seq, action, body in connection.execute(sql, (session_id, ledger.ERASURE)).fetchall():
            for event in events.values() if action.startswith("erased:") else ():
                if event.seq < seq:
                    event.omitted = "erased"
            details = decode_body(inflate(body)).input.get("details", ()) if body else ()
            for field, value, event_ids in details:
                for key in events.keys() & event_ids:
                    setattr(events[key], field, value)
