"""Erases all the content of some sessions, on request."""

import sqlite3
from dataclasses import dataclass

from agent_forensics.capture.encoder import encoder_for
from agent_forensics.capture.redaction import Redaction
from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError
from agent_forensics.retention import scrub, sweep
from agent_forensics.retention.holds import HOLD, held
from agent_forensics.retention.removal import Progress, Remains, Removal, remove
from agent_forensics.store import ledger
from agent_forensics.store.event_store import EventStore

_USER = "json_extract(meta, '$.user_id')"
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


def plan_forget(
    casefile: Casefile, session_ids: list[str], user_ids: list[str], progress: Progress
) -> list[Doomed]:
    """The sessions named, and every session that one of the users took part in. It changes nothing."""
    found = dict.fromkeys(casefile.session(session_id).id for session_id in session_ids)
    for user_id in user_ids:
        found |= dict.fromkeys(_sessions_of(casefile, user_id, progress))
    _refuse_held(casefile, list(found))
    counts = f"""SELECT count(*) FILTER (WHERE NOT ledger),
                 count(*) FILTER (WHERE ledger AND event_type = 'note') {_SESSION} AND body IS NOT NULL"""
    users = f"SELECT DISTINCT {_USER} {_SESSION} AND {_USER} IS NOT NULL ORDER BY 1"
    doomed = []
    for key in found:
        ((events, notes),) = casefile.reader.query(counts, (key,))
        doomed.append(Doomed(key, events, notes, [user for (user,) in casefile.reader.query(users, (key,))]))
    return doomed


def forget(casefile: Casefile, session_ids: list[str], progress: Progress) -> None:
    """Erases all that the sessions hold by now, whether or not it has been shipped."""
    with EventStore(casefile.path, redact=False) as store:  # all that we write was redacted when stored
        scrub.store_waiting_events(store)
        seen = casefile.head().seq
        _refuse_held(casefile, session_ids)
        removals = []
        for done, session_id in enumerate(session_ids):
            progress("Keeping findings", done, len(session_ids))
            removals += _prepare(casefile, session_id)
        casefile.close()

        def guard(connection: sqlite3.Connection) -> None:
            sql = "SELECT 1 FROM events WHERE ledger = 1 AND seq > ? AND event_type = ?"
            if connection.execute(sql, (seen, HOLD)).fetchone():
                raise scrub.UnfinishedError("stopped, because a hold entry was added meanwhile")

        remove(store, removals, progress, guard)
        if scrub.is_due(store.reader):
            sweep.delete_unused_contents(store, progress)
            scrub.scrub(store, progress)


def _sessions_of(casefile: Casefile, user_id: str, progress: Progress) -> list[str]:
    stored = encoder_for(Redaction()).name(user_id)  # an address or a phone number is kept as a placeholder
    sql = f"""SELECT DISTINCT session_id FROM events
              WHERE seq > ? AND seq <= ? AND {_USER} IN (?, ?) AND {ledger.NOT_MOVED}"""
    found = [
        row[0]
        for page in sweep.pages(casefile.head().seq, "Finding sessions", progress)
        for row in casefile.reader.query(sql, (*page, user_id, stored))
    ]
    if not found:
        hint = "; such an id is stored as a placeholder, so use the recorder's redaction key"
        raise ForensicsError(f"no event has the user id {user_id!r}{hint if stored != user_id else ''}")
    return found


def _refuse_held(casefile: Casefile, session_ids: list[str]) -> None:
    for session_id in session_ids:
        if held(casefile.ledger(session_id)):
            raise ForensicsError(
                f"{session_id!r} is on hold, so nothing was erased: `forensics hold --release` lifts it"
            )


def _prepare(casefile: Casefile, session_id: str) -> list[Removal]:
    with casefile.reader.snapshot():
        session = casefile.session(session_id)
        sql = f"SELECT seq, event_type, body IS NOT NULL {_SESSION} AND {_ERASABLE} ORDER BY seq"
        rows = casefile.reader.query(sql, (session_id,))
        entries = casefile.ledger(session_id)
    erased = any(e.event_type == ledger.ERASURE and e.action.startswith("erased:") for e in entries)
    if erased and not any(has_content and kind != ledger.FINDINGS for _, kind, has_content in rows):
        return []
    # Rows that a prune has emptied count too, so that the erasure reaches where they were shipped.
    doomed = [row[0] for row in rows]
    remains = Remains(session, doomed, "erased")
    return [Removal([remains.erasure("all", doomed), *remains.kept_findings()], doomed)]
