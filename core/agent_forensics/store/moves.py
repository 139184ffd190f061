"""Moves traces into the session whose name came after their first spans were stored.

Rows cannot change their session, which the hash chain covers. So the events are appended to the other
session, and the old rows lose their content on the record. Readers leave those rows out.
"""

from collections.abc import Collection

from agent_forensics.capture.encoder import encoder_for
from agent_forensics.model.events import Event
from agent_forensics.model.records import session_trace
from agent_forensics.model.text import to_json
from agent_forensics.store import ledger
from agent_forensics.store.event_store import EventStore

_ROWS = f"""SELECT seq, ledger, coalesce(json_extract(meta, '$.trace_id'), '')
            FROM events INDEXED BY events_by_session WHERE session_id = ? AND {ledger.NOT_MOVED}
            AND NOT (ledger AND event_type IN ('{ledger.ERASURE}', '{ledger.FINDINGS}'))"""
_LISTED = "seq IN (SELECT value FROM json_each(?))"


def move(
    store: EventStore, source: str, target: str, trace_ids: Collection[str] | None
) -> list[Event] | None:
    """Moves some of a session's traces, or with None all, in one transaction, and returns their steps.

    None means that they cannot be moved. Notes, holds and labels go along if no step stays behind.
    Both names are given as they are stored.
    """
    reader = store.reader
    with store.edit() as connection:
        rows = connection.execute(_ROWS, (source,)).fetchall()
        found = {trace for _, in_ledger, trace in rows if trace and not in_ledger}
        wanted = found if trace_ids is None else found & set(trace_ids)
        if all(in_ledger or trace in wanted for _, in_ledger, trace in rows):
            wanted |= {trace for *_, trace in rows}
        # A session keeps the ids of the rows that left it, so a trace can neither return nor leave twice.
        if any(reader.moved_to(name, trace) for trace in wanted - {""} for name in (source, target)):
            return None
        if reader.moved_to(source, ""):
            wanted.discard("")
        moving = {seq: in_ledger for seq, in_ledger, trace in rows if trace in wanted}
        if not moving:
            return []
        listed = (to_json(list(moving)),)
        events = reader.select(_LISTED, listed)
        records = []
        for event in events:
            event.session_id = target
            event.trace_id = None if event.trace_id == session_trace(source) else event.trace_id
            records.append(encoder_for(None).encode(event))  # it was redacted when it was stored
            records[-1].ledger = bool(moving[event.seq])
        entries = [ledger.move_entry(source, trace, target, max(moving)) for trace in sorted(wanted)]
        appender = store.writer.file.appender
        appender.append(connection, map(encoder_for(None).encode, entries), ledger=1)
        appender.append(connection, records)
        connection.execute(f"UPDATE events SET body = NULL, parts = NULL WHERE {_LISTED}", listed)
    store.writer.committed(sum(record.size for record in records) // 4000)
    return [event for event in events if not moving[event.seq]]
