"""Applies the tiers: works out what would go, and then removes just that."""

import sqlite3
import time
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from agent_forensics.casefile import Casefile
from agent_forensics.retention import scrub, sweep
from agent_forensics.retention.archive import Archive
from agent_forensics.retention.holds import HOLD, held
from agent_forensics.retention.policy import DAY, Policy
from agent_forensics.retention.removal import Progress, Remains, Removal, remove
from agent_forensics.retention.shipped import confirmed
from agent_forensics.store import ledger
from agent_forensics.store.event_store import EventStore
from agent_forensics.triage.incidents import open_occurrences
from agent_forensics.triage.notes import BOOKMARK, NOTE, marked_sessions

if TYPE_CHECKING:
    Rows = array[int]

_OLD_STEPS = f"""
    SELECT seq, session_id, {sweep.HAPPENED} < ?, event_type LIKE 'llm_call%', body IS NOT NULL,
           {sweep.COMPRESSIBLE}
    FROM events WHERE seq > ? AND seq <= ? AND NOT ledger AND {sweep.HAPPENED} < ?
        AND (body IS NOT NULL OR ?)"""
_ARCHIVED = """
    SELECT session_id, max(json_extract(body, '$.input.archived')) FROM events
    WHERE ledger = 1 AND event_type = ? AND action LIKE 'pruned:steps:%' GROUP BY 1"""
_PROTECTING = (HOLD, NOTE, BOOKMARK, ledger.TRIAGE)


@dataclass(slots=True)
class Loss:
    """The rows of one session that lose their content, by tier."""

    warm: "Rows" = field(default_factory=lambda: array("q"))
    cold: "Rows" = field(default_factory=lambda: array("q"))


@dataclass(slots=True)
class Plan:
    """What a prune would do. Making one changes nothing."""

    head: int
    warm_before: float
    losses: dict[str, Loss]
    to_compress: int
    kept: dict[str, str]  # sessions that are old enough to lose content, and why they do not
    unshipped: int  # events that are old enough too, but wait for `behind`
    behind: list[str]
    unfinished: bool  # an earlier run stopped before the removed bytes were gone

    @property
    def empty(self) -> bool:
        return not (self.losses or self.to_compress or self.unfinished)


def plan_prune(
    casefile: Casefile,
    policy: Policy,
    progress: Progress,
    *,
    archiving: bool = False,
    now: float | None = None,
) -> Plan:
    """Each event is as old as its own time, so a long-lived session loses only its old part."""
    reader, now = casefile.reader, time.time() if now is None else now
    head = reader.head().seq
    warm_before, cold_before = now - policy.hot_days * DAY, now - policy.warm_days * DAY
    with reader.snapshot() as connection:
        cursors = confirmed(connection)
    shipped = min(cursors.values(), default=head)
    archived = dict(reader.query(_ARCHIVED, (ledger.ERASURE,))) if archiving else {}
    losses: defaultdict[str, Loss] = defaultdict(Loss)
    sampled: dict[str, bool] = {}
    saved_if_removed: Counter[str] = Counter()
    to_compress = 0
    waiting: list[int] = []
    for after, through in sweep.pages(head, "Reading ages", progress):
        rows = reader.query(_OLD_STEPS, (cold_before, after, through, warm_before, archiving))
        for seq, session_id, cold, llm, has_content, compressible in rows:
            to_compress += compressible
            if cold:
                # Model calls that were emptied while warm belong in the archive as well.
                if not has_content and seq <= (archived.get(session_id) or 0):
                    continue
            else:
                if session_id not in sampled:
                    sampled[session_id] = policy.keeps_llm_content(session_id)
                if not (llm and has_content) or sampled[session_id]:
                    continue
            if seq > shipped:
                waiting.append(seq)
            else:
                (losses[session_id].cold if cold else losses[session_id].warm).append(seq)
                saved_if_removed[session_id] += compressible
    kept = (
        {key: why for key, why in _protected(casefile, progress).items() if key in losses} if losses else {}
    )
    going = {key: loss for key, loss in losses.items() if key not in kept}
    behind = [name for name, seq in cursors.items() if waiting and seq < waiting[-1]]
    to_compress -= sum(saved_if_removed[key] for key in going)
    return Plan(head, warm_before, going, to_compress, kept, len(waiting), behind, scrub.is_due(reader))


def prune(casefile: Casefile, plan: Plan, progress: Progress, archive: Archive | None = None) -> None:
    """Carries out a plan. Nothing is removed until the whole archive has been read back."""
    with EventStore(casefile.path, redact=False) as store:  # all that we write was redacted when stored
        removals = []
        for done, (session_id, loss) in enumerate(plan.losses.items()):
            progress("Keeping findings", done, len(plan.losses))
            removals.append(_prepare(casefile, session_id, loss, archive))
        if archive:
            archive.publish(progress)
        casefile.close()
        scrub.store_waiting_events(store)  # the spool may hold a second copy of an old event
        remove(store, removals, progress, _Guard(plan))
        sweep.delete_unused_contents(store, progress)
        sweep.compress(store, plan.warm_before, progress)
        scrub.scrub(store, progress)


def _protected(casefile: Casefile, progress: Progress) -> dict[str, str]:
    casefile.refresh(lambda done, total: progress("Looking for open incidents", done, total))
    return {
        **{occurrence.session_id: "an open incident" for occurrence in open_occurrences(casefile)},
        **dict.fromkeys(marked_sessions(casefile), "a note"),
        **dict.fromkeys(held(casefile.ledger()), "a hold"),
    }


def _prepare(casefile: Casefile, session_id: str, loss: Loss, archive: Archive | None) -> Removal:
    session = casefile.session(session_id)
    rows = loss.cold + loss.warm
    remains = Remains(session, rows, "pruned")
    entries = remains.kept_findings()
    if loss.warm:
        entries.append(remains.erasure("llm", loss.warm))
    if loss.cold:
        if archive:
            archive.add(session, remains, loss.cold)
        entries.append(remains.erasure("steps", loss.cold, archived=loss.cold[-1] if archive else 0))
    return Removal(entries, rows)


class _Guard:
    """Stops a prune when something that may protect a session has happened since it was planned."""

    def __init__(self, plan: Plan) -> None:
        self._seen = plan.head
        self._last_row = max((max(loss.warm + loss.cold) for loss in plan.losses.values()), default=0)

    def __call__(self, connection: sqlite3.Connection) -> None:
        sql = "SELECT seq, event_type FROM events WHERE ledger = 1 AND seq > ?"
        for seq, event_type in connection.execute(sql, (self._seen,)).fetchall():
            if event_type in _PROTECTING:
                raise scrub.UnfinishedError(f"stopped, because a {event_type} entry was added meanwhile")
            self._seen = seq
        if any(seq < self._last_row for seq in confirmed(connection).values()):
            raise scrub.UnfinishedError("stopped, because shipping to a new target began meanwhile")
