"""Erases all the content of some sessions, on request."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError
from agent_forensics.retention import scope, scrub, sweep
from agent_forensics.retention.holds import HOLD, held
from agent_forensics.retention.leftovers import incident_notes
from agent_forensics.retention.removal import Progress, Remains, Removal, remove
from agent_forensics.store import kept_notes, ledger
from agent_forensics.store.event_store import EventStore

_SESSION = "FROM events INDEXED BY events_by_session WHERE session_id = ?"
# An erasure holds no recorded text, and is the record that has to stay.
_ERASABLE = f"NOT (ledger AND event_type = '{ledger.ERASURE}')"


@dataclass(frozen=True, slots=True)
class Doomed:
    """A session that would be erased."""

    session_id: str
    events: int  # that still have content
    notes: int
    users: list[str]


@dataclass(frozen=True, slots=True)
class Plan:
    """What a request comes to. Making one changes nothing."""

    doomed: list[Doomed]
    incident_notes: list[int]  # by seq
    doubtful: dict[str, str]  # sessions that stay, and why each may belong to the request all the same


def plan_forget(
    casefile: Casefile,
    session_ids: list[str],
    user_ids: list[str],
    progress: Progress,
    keys: Sequence[bytes] = (),
) -> Plan:
    """The sessions named, and those of the users. `keys` are other recorders' redaction keys."""
    found = scope.find(casefile.reader, session_ids, user_ids, keys, progress)
    _refuse_held(casefile, list(found.sessions))
    counts = f"""SELECT count(*) FILTER (WHERE NOT ledger),
                 count(*) FILTER (WHERE ledger AND event_type = 'note') {_SESSION} AND body IS NOT NULL"""
    doomed = []
    for key, users in found.sessions.items():
        ((events, notes),) = casefile.reader.query(counts, (key,))
        doomed.append(Doomed(key, events, notes, users))
    with_content = [session.session_id for session in doomed if session.events]
    names = {*found.spellings, *found.sessions}
    return Plan(doomed, [e.seq or 0 for e in incident_notes(casefile, with_content, names)], found.doubtful)


def forget(casefile: Casefile, plan: Plan, progress: Progress) -> None:
    """Erases all that the sessions hold by now, whether or not it has been shipped."""
    session_ids = [session.session_id for session in plan.doomed]
    with EventStore(casefile.path, redact=False) as store:  # all that we write was redacted when stored
        scrub.store_waiting_events(store)
        seen = casefile.head().seq
        _refuse_held(casefile, session_ids)
        removals = []
        if rows := plan.incident_notes:  # first, since a second run would not know their sessions' findings
            removals.append(Removal([ledger.entry(ledger.ERASURE, f"erased:all:{max(rows)}")], rows))
        for done, session_id in enumerate(session_ids):
            progress("Keeping findings", done, len(session_ids))
            removals += _prepare(casefile, session_id)
            if casefile.reader.has_session(session_id):
                steps = (event.event_id for event in casefile.session(session_id).events)
                kept_notes.erase_on_steps(session_id, steps)
        casefile.close()

        def guard(connection: sqlite3.Connection) -> None:
            sql = "SELECT 1 FROM events WHERE ledger = 1 AND seq > ? AND event_type = ?"
            if connection.execute(sql, (seen, HOLD)).fetchone():
                raise scrub.UnfinishedError("stopped, because a hold entry was added meanwhile")

        remove(store, removals, progress, guard)
        if scrub.is_due(store.reader):
            sweep.delete_unused_contents(store, progress)
            scrub.scrub(store, progress)


def _refuse_held(casefile: Casefile, session_ids: list[str]) -> None:
    for session_id in session_ids:
        if held(casefile.ledger(session_id)):
            raise ForensicsError(
                f"{session_id!r} is on hold, so nothing was erased: `forensics hold --release` lifts it"
            )


def _prepare(casefile: Casefile, session_id: str) -> list[Removal]:
    with casefile.reader.snapshot():
        session = casefile.session(session_id) if casefile.reader.has_session(session_id) else None
        sql = f"SELECT seq, event_type, body IS NOT NULL {_SESSION} AND {_ERASABLE} ORDER BY seq"
        rows = casefile.reader.query(sql, (session_id,))
        entries = casefile.ledger(session_id)
    erased = any(e.event_type == ledger.ERASURE and e.action.startswith("erased:") for e in entries)
    if erased and not any(has_content and kind != ledger.FINDINGS for _, kind, has_content in rows):
        return []
    # Rows that a prune has emptied count too, so that the erasure reaches where they were shipped.
    doomed = [row[0] for row in rows]
    if session is None:  # it was scored here, and recorded elsewhere or never
        return [Removal([ledger.entry(ledger.ERASURE, f"erased:all:{max(doomed)}", session_id)], doomed)]
    remains = Remains(session, doomed, "erased")
    return [Removal([remains.erasure("all", doomed), *remains.kept_findings()], doomed)]
