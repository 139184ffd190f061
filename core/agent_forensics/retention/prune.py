"""Applies the tiers: works out what would go, and then removes just that."""

import sqlite3
import time
from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.rules.policy import Undecided
from agent_forensics.casefile import Casefile
from agent_forensics.retention import scrub, sweep
from agent_forensics.retention.archive import Archive
from agent_forensics.retention.holds import HOLD, held
from agent_forensics.retention.imports import imported_since
from agent_forensics.retention.policy import DAY, HAPPENED, Policy
from agent_forensics.retention.removal import Progress, Remains, Removal, remove
from agent_forensics.retention.shipped import confirmed
from agent_forensics.store import ledger
from agent_forensics.store.event_store import EventStore
from agent_forensics.store.reader import Head, Reader
from agent_forensics.triage.incidents import open_findings
from agent_forensics.triage.notes import BOOKMARK, NOTE, marked_sessions

if TYPE_CHECKING:
    Rows = array[int]

_OLD_STEPS = f"""
    SELECT seq, session_id, {HAPPENED} < ?, event_type LIKE 'llm_call%', body IS NOT NULL,
           {sweep.COMPRESSIBLE}
    FROM events WHERE seq > ? AND seq <= ? AND NOT ledger AND {HAPPENED} < ?
        AND (body IS NOT NULL OR ?) AND {ledger.NOT_MOVED}"""
_ARCHIVED = """
    SELECT session_id, max(json_extract(body, '$.input.archived')) FROM events
    WHERE ledger = 1 AND event_type = ? AND action LIKE 'pruned:steps:%' GROUP BY 1"""
_PROTECTING = (HOLD, NOTE, BOOKMARK, ledger.TRIAGE, ledger.REVIEW)


@dataclass(slots=True)
class Loss:
    """The rows of one session that lose their content, by tier."""

    warm: "Rows" = field(default_factory=lambda: array("q"))
    cold: "Rows" = field(default_factory=lambda: array("q"))
    compressible: int = 0  # how many of them are compressed instead, if the session is kept


@dataclass(slots=True)
class Plan:
    """What a prune would do. Making one changes nothing."""

    head: Head
    warm_before: float
    archive: Archive | None
    unfinished: bool  # an earlier run stopped before the removed bytes were gone
    losses: dict[str, Loss] = field(default_factory=dict)
    removals: list[Removal] = field(default_factory=list)
    to_compress: int = 0
    kept: dict[str, str] = field(default_factory=dict)  # sessions old enough to lose content, and why not
    unshipped: int = 0  # events that are old enough too, but wait for `behind`
    behind: set[str] = field(default_factory=set)

    @property
    def empty(self) -> bool:
        return not (self.losses or self.to_compress or self.unfinished)


def plan_prune(
    casefile: Casefile,
    policy: Policy,
    progress: Progress,
    archive: Archive | None = None,
    now: float | None = None,
) -> Plan:
    """Analyses only the sessions that would lose something, and each of them once."""
    now = time.time() if now is None else now
    plan = Plan(casefile.head(), now - policy.hot_days * DAY, archive, scrub.is_due(casefile.reader))
    candidates = _old_rows(casefile.reader, plan, policy, now - policy.warm_days * DAY, progress)
    marked = dict.fromkeys(marked_sessions(casefile), "a note") if candidates else {}
    marked |= dict.fromkeys(held(casefile.ledger()) if candidates else (), "a hold")
    recent = imported_since(casefile.reader, plan.warm_before)
    for done, (session_id, loss) in enumerate(candidates.items()):
        progress("Analysing old sessions", done, len(candidates))
        why = marked.get(session_id)
        if not why and any(max(loss.cold[-1:] + loss.warm[-1:]) in rows for rows in recent):
            why = "a recent import"
        if not why:
            session = casefile.session(session_id)
            found = open_findings(casefile, session) if session.all_findings() else ()
            # An earlier prune leaves steps that a rule cannot judge, and must not stop the next one.
            if any(finding.type != Undecided.type for finding in found):
                why = "an open incident"
        if why:
            plan.kept[session_id] = why
            plan.to_compress += loss.compressible
        else:
            plan.losses[session_id] = loss
            plan.removals.append(_prepare(casefile, session, loss, archive))
    return plan


def prune(casefile: Casefile, plan: Plan, progress: Progress) -> None:
    """Carries out a plan. Nothing is removed until the whole archive has been read back."""
    casefile.close()
    with EventStore(casefile.path, redact=False) as store:  # all that we write was redacted when stored
        if plan.archive:
            plan.archive.publish(progress)
        scrub.store_waiting_events(store)  # the spool may hold a second copy of an old event
        remove(store, plan.removals, progress, _Guard(plan))
        sweep.delete_unused_contents(store, progress)
        sweep.compress(store, plan.warm_before, progress)
        scrub.scrub(store, progress)


def _old_rows(
    reader: Reader, plan: Plan, policy: Policy, cold_before: float, progress: Progress
) -> dict[str, Loss]:
    """Each event is as old as its own time, so a long-lived session loses only its old part."""
    with reader.snapshot() as connection:
        cursors = confirmed(connection)
    shipped, archiving = min(cursors.values(), default=plan.head.seq), plan.archive is not None
    archived = dict(reader.query(_ARCHIVED, (ledger.ERASURE,))) if archiving else {}
    sampled = lru_cache(maxsize=10_000)(policy.keeps_llm_content)
    losses: defaultdict[str, Loss] = defaultdict(Loss)
    for page in sweep.pages(plan.head.seq, "Reading ages", progress):
        rows = reader.query(_OLD_STEPS, (cold_before, *page, plan.warm_before, archiving))
        for seq, session_id, cold, llm, has_content, compressible in rows:
            if cold:  # model calls that were emptied while warm belong in the archive as well
                due = has_content or seq > (archived.get(session_id) or 0)
            else:
                due = llm and has_content and not sampled(session_id)
            if due and seq <= shipped:
                loss = losses[session_id]
                (loss.cold if cold else loss.warm).append(seq)
                loss.compressible += compressible
                continue
            plan.to_compress += compressible
            if due:
                plan.unshipped += 1
                plan.behind.update(name for name, reached in cursors.items() if reached < seq)
    return losses


def _prepare(casefile: Casefile, session: Session, loss: Loss, archive: Archive | None) -> Removal:
    rows = loss.cold + loss.warm
    remains = Remains(session, rows, "pruned")
    entries = remains.kept_findings()
    if loss.warm:
        entries.append(remains.erasure("llm", loss.warm))
    if loss.cold:
        if archive:
            archive.add(session, remains, loss.cold)
        entries.append(remains.erasure("steps", loss.cold, archived=loss.cold[-1] if archive else 0))
    logged = casefile.ledger(session.id) if session.reviews else []
    # A review may quote any step, so its words go with the first content that does.
    if reviews := [e.seq or 0 for e in logged if e.event_type == ledger.REVIEW and not e.omitted]:
        entries.append(remains.erasure("reviews", reviews))
        rows.extend(reviews)
    return Removal(entries, rows)


class _Guard:
    """Stops a prune when something that its plan rests on has changed."""

    def __init__(self, plan: Plan) -> None:
        self._seen = plan.head.seq
        self._expected = plan.head.file_id, plan.head.generation
        self._last_row = max((max(loss.cold + loss.warm) for loss in plan.losses.values()), default=0)

    def __call__(self, connection: sqlite3.Connection) -> None:
        if connection.execute("SELECT id, generation FROM file").fetchone() != self._expected:
            raise scrub.UnfinishedError(
                "stopped, because the file was pruned, erased from or replaced meanwhile"
            )
        self._expected = self._expected[0], self._expected[1] + 1
        sql = "SELECT seq, event_type FROM events WHERE ledger = 1 AND seq > ?"
        for seq, event_type in connection.execute(sql, (self._seen,)).fetchall():
            if event_type in _PROTECTING:
                raise scrub.UnfinishedError(f"stopped, because a {event_type} entry was added meanwhile")
            self._seen = seq
        if any(seq < self._last_row for seq in confirmed(connection).values()):
            raise scrub.UnfinishedError("stopped, because shipping to a new target began meanwhile")
