"""Ledger entries: what people and retention add to the file, chained like events but not steps."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal

import msgspec

from agent_forensics.model.events import Event, now_iso
from agent_forensics.model.findings import Finding
from agent_forensics.model.reviews import Review

WHOLE_FILE = "*"  # the session of an entry that concerns no one session

# `event_type` of the entries that the store and the verdict depend on. Others, such as notes, are free.
TRIAGE = "triage"  # action is "STATE:FINGERPRINT"; the last entry for a fingerprint holds
RESOLVED_COUNT = "findings"  # in a triage entry's data, if its place in the file says nothing
ERASURE = "erasure"  # action is "REASON:SCOPE:SEQ"; it accounts for content missing from rows up to SEQ
FINDINGS = "findings"  # input_data["findings"] keeps a session's findings past a prune
SCORE = "score"  # this and TAGS are read by `labels`, and nothing that is derived from steps depends on them
TAGS = "tags"
REVIEW = "review"  # action is "STEP:REVIEWER", and `parent_span_id` is the id of that step, the last one read

# An erasure whose `event_id` is this and a trace id says that the trace is now in another session.
MOVED = "moved:"
# SQL for the rows of `events` that were not left behind by such a move.
NOT_MOVED = f"""(events.body IS NOT NULL OR NOT EXISTS (SELECT 1 FROM events move
    WHERE move.session_id = events.session_id AND move.ledger = 1 AND move.seq > events.seq
    AND move.event_id = '{MOVED}' || coalesce(json_extract(events.meta, '$.trace_id'), '')))"""

State = Literal["open", "acknowledged", "resolved", "false_alarm"]
Scope = Literal["llm", "steps", "reviews", "all"]  # "all" is every step and every ledger entry


def entry(event_type: str, action: str, session_id: str = WHOLE_FILE, data: Any = None) -> Event:
    """A ledger entry made now. `action` is permanent, while `data` is content and can be erased."""
    return Event(now_iso(), event_type, "", action, data, None, "", session_id)


def move_entry(source: str, trace_id: str, target: str, last_row: int) -> Event:
    """The erasure that accounts for a moved trace. The empty id stands for the rows that have no trace."""
    moved = entry(ERASURE, f"{MOVED}all:{last_row}", source, {"to": target})
    moved.event_id = MOVED + trace_id
    return moved


def covers(erasure_action: str, seq: int, event_type: str, ledger: bool) -> bool:
    """Whether an erasure accounts for an earlier row of its session having no content."""
    _, scope, through = [*erasure_action.split(":"), "", ""][:3]
    if not through.isdecimal() or seq > int(through):
        return False
    if scope == "llm":
        return not ledger and event_type.startswith("llm_call")
    if scope == "reviews":
        return bool(ledger) and event_type == REVIEW
    return scope == "all" or (scope == "steps" and not ledger)


def triage_entries(entries: Iterable[Event]) -> dict[str, tuple[str, Event]]:
    """Each fingerprint's current state, with the entry that set it."""
    states = ((e.action.partition(":"), e) for e in entries if e.event_type == TRIAGE)
    return {fingerprint: (state, e) for (state, _, fingerprint), e in states}


def false_alarms(entries: Iterable[Event]) -> frozenset[str]:
    """The fingerprints that no longer count."""
    return frozenset(key for key, (state, _) in triage_entries(entries).items() if state == "false_alarm")


def review_entry(session_id: str, review: Review) -> Event:
    """Who read how far is permanent, so that it is not paid for again. What they said is content."""
    said = {name: getattr(review, name) for name in ("failed", "summary", "findings", "dropped")}
    made = entry(REVIEW, f"{review.through}:{review.reviewer}", session_id, msgspec.to_builtins(said))
    made.model, made.parent_span_id = review.model, review.last_event_id
    return made


def reviews_in(entries: Iterable[Event]) -> list[Review]:
    """Each model's latest review, from one session's entries."""
    latest: dict[str, Review] = {}
    for e in entries:
        if e.event_type == REVIEW and isinstance(e.input_data, dict):
            through, _, reviewer = e.action.partition(":")
            known = {"model": e.model, "through": through, "reviewer": reviewer, "at": e.stored_at or 0}
            with suppress(msgspec.ValidationError):  # an import can bring any entry
                fields = e.input_data | known | {"last_event_id": e.parent_span_id}
                review = msgspec.convert(fields, Review, strict=False)
                latest[review.model] = review
    return list(latest.values())


def preserved_findings(entries: Iterable[Event]) -> list[Finding]:
    """The findings that a session had when it was last pruned."""
    saved = [e.input_data for e in entries if e.event_type == FINDINGS and e.input_data]
    return msgspec.convert(saved[-1]["findings"], list[Finding]) if saved else []
