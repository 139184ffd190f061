"""A session's findings and prompts as the rows that any engine keeps of them."""

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from agent_forensics.analysis.session.drift import prompt_key
from agent_forensics.analysis.session.slots import without_slots
from agent_forensics.model.events import to_epoch
from agent_forensics.model.findings import Finding, Severity
from agent_forensics.model.placeholders import without_tags

if TYPE_CHECKING:
    from agent_forensics.analysis.assessment import Session

_prompt_key = lru_cache(maxsize=32)(prompt_key)


class Occurrence(NamedTuple):
    """A finding, where it stands among all sessions."""

    session_id: str
    step: int
    event_id: str
    agent: str
    type: str
    severity: Severity
    subject: str
    description: str
    fingerprint: str
    at: float  # when it happened, or else when it was stored
    seq: int  # of its operation's first event; 0 where the engine has no one order of events
    dated: float  # when it happened, but no later than it was stored; 0 if the event has no time


class PromptRow(NamedTuple):
    """Where a session first shows one of its agent's prompts."""

    session_id: str
    agent: str
    key: str
    step: int
    at: float
    text: str


def time_of(session: "Session", step: int) -> float:
    """When a step happened, or else when it was stored."""
    event = session.events[step - 1]
    return to_epoch(event.timestamp) or event.stored_at or 0


def occurrence_of(session: "Session", f: Finding) -> Occurrence:
    """A finding with its place in time and in the file."""
    step = min(max(f.step, 1), len(session.events))
    event = session.events[step - 1]
    happened, stored = to_epoch(event.timestamp) or 0, event.stored_at
    return Occurrence(
        session.id, f.step, f.event_id, f.agent, f.type, f.severity, f.subject, f.description, f.fingerprint,
        happened or stored or 0, session.operation_at(step).start.seq or 0, min(happened, stored or happened),
    )  # fmt: skip


def occurrences_in(session: "Session") -> list[Occurrence]:
    """Every finding of a session, false alarms too."""
    return [occurrence_of(session, finding) for finding in session.all_findings()]


def prompts_in(session: "Session", known_events: int = 0) -> list[PromptRow]:
    """The distinct prompts that came after the session had that many events."""
    rows: dict[tuple[str, str], PromptRow] = {}
    for version in session.prompts:
        if version.step > known_events:
            key, step = _prompt_key(without_slots(without_tags(version.text))), version.step
            row = PromptRow(session.id, version.agent, key, step, time_of(session, step), version.text)
            rows.setdefault((version.agent, key), row)
    return list(rows.values())
