"""Findings grouped across sessions, and what people decided about each group."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast, get_args

from agent_forensics.analysis.patterns import pattern_title
from agent_forensics.errors import ForensicsError
from agent_forensics.model.events import Event, to_epoch
from agent_forensics.model.findings import SEVERITY_RANK, Finding, Severity
from agent_forensics.query.engine import FindingGroup, Occurrence
from agent_forensics.query.rows import occurrence_of
from agent_forensics.store import ledger
from agent_forensics.store.ledger import State
from agent_forensics.triage.notes import checked_note, note_in, save
from agent_forensics.triage.prediction import Prediction, predictions

if TYPE_CHECKING:
    from agent_forensics.analysis.assessment import Session
    from agent_forensics.casefile import Casefile

STATES: tuple[State, ...] = get_args(State)
UNSETTLED: tuple[State, ...] = ("open", "acknowledged")
SPARKLINE_POINTS = 12

_Decision = tuple[str, Event] | None


@dataclass(slots=True)
class Incident:
    """One kind of finding about one subject. All sparklines cover the same stretch of time."""

    fingerprint: str
    type: str
    subject: str
    severity: Severity
    title: str
    count: int
    sessions: int
    first_seen: float
    last_seen: float
    sparkline: list[int]
    worst: Occurrence
    state: State
    reopened: bool  # it was resolved, and has happened since
    note: str
    prediction: Prediction | None  # None unless one of its sessions has an outcome


def incidents(casefile: "Casefile") -> list[Incident]:
    """The incidents in what the index holds: open ones first, then the worst, commonest and latest."""
    decisions = ledger.triage_entries(casefile.ledger(ledger.WHOLE_FILE))
    groups = casefile.engine.finding_groups(SPARKLINE_POINTS)
    predicted = predictions(casefile) if groups else {}
    found = [
        _incident(g, decisions.get(g.worst.fingerprint), predicted.get(g.worst.fingerprint)) for g in groups
    ]
    return sorted(
        found, key=lambda i: (STATES.index(i.state), -SEVERITY_RANK[i.severity], -i.sessions, -i.last_seen)
    )


def by_prediction(found: list[Incident]) -> list[Incident]:
    """The best predictors of a bad outcome first, and last those of which nothing is known."""
    return sorted(found, key=lambda i: -i.prediction.correlation if i.prediction else 2)


def find_incident(casefile: "Casefile", fingerprint: str) -> Incident:
    """The incident whose fingerprint is, or alone begins with, this."""
    found = [i for i in incidents(casefile) if i.fingerprint.startswith(fingerprint.strip().lower())]
    if not found or not fingerprint.strip():
        raise ForensicsError(f"no incident has the id {fingerprint!r}; `forensics incidents` lists them")
    if len(found) > 1:
        raise ForensicsError(f"{len(found)} incidents have an id that begins with {fingerprint!r}")
    return found[0]


def occurrences(casefile: "Casefile", fingerprint: str, limit: int | None = None) -> list[Occurrence]:
    """An incident's findings, newest first."""
    return casefile.engine.occurrences(fingerprint=fingerprint, limit=limit)


def set_state(casefile: "Casefile", fingerprint: str, state: State, note: str | None = None) -> None:
    """Records a decision in the evidence file. Without a new `note`, the incident keeps the one it has."""
    if state not in STATES:
        raise ValueError(f"a state is one of {', '.join(STATES)}, not {state!r}")
    if note is None:
        last = ledger.triage_entries(casefile.ledger(ledger.WHOLE_FILE)).get(fingerprint)
        note = note_in(last[1]) if last else ""
    save(casefile, ledger.entry(ledger.TRIAGE, f"{state}:{fingerprint}", data={"note": checked_note(note)}))


def state_of(casefile: "Casefile", session: "Session", finding: Finding) -> State:
    """A finding's own state: one that came after its incident was resolved is open."""
    decisions = ledger.triage_entries(casefile.ledger(ledger.WHOLE_FILE))
    return _own_state(decisions, occurrence_of(session, finding))


def open_findings(casefile: "Casefile", session: "Session") -> list[Finding]:
    """A session's findings that are neither false alarms nor resolved."""
    decisions = ledger.triage_entries(casefile.ledger(ledger.WHOLE_FILE))
    findings = session.all_findings()
    return [f for f in findings if _own_state(decisions, occurrence_of(session, f)) in UNSETTLED]


def open_occurrences(casefile: "Casefile") -> list[Occurrence]:
    """The whole file's findings that are neither false alarms nor resolved, newest first."""
    casefile.refresh()
    decisions = ledger.triage_entries(casefile.ledger(ledger.WHOLE_FILE))
    return [found for found in casefile.engine.occurrences() if _own_state(decisions, found) in UNSETTLED]


def _own_state(decisions: dict[str, tuple[str, Event]], found: Occurrence) -> State:
    return _state(decisions.get(found.fingerprint), found.seq, found.dated)


def _state(decision: _Decision, seq: int, dated: float) -> State:
    if decision is None or decision[0] not in STATES:
        return "open"
    state, entry = decision
    # The order in the file needs no clock, and the time survives a copy that changes the order.
    recurred = (entry.seq and seq > entry.seq) or dated > (to_epoch(entry.timestamp) or 0)
    return "open" if state == "resolved" and recurred else cast(State, state)


def _incident(group: FindingGroup, decision: _Decision, prediction: Prediction | None) -> Incident:
    worst, state = group.worst, _state(decision, group.last_seq, group.last_dated)
    counted = decision[1].input_data.get(ledger.RESOLVED_COUNT, group.count) if decision else group.count
    if state == "resolved" and group.count > counted:
        state = "open"
    title = ": ".join(filter(None, (pattern_title(worst.type), worst.subject)))
    return Incident(
        worst.fingerprint, worst.type, worst.subject, worst.severity, title, group.count, group.sessions,
        group.first_seen, group.last_seen, group.histogram, worst, state,
        bool(decision and decision[0] == "resolved" and state == "open"),
        note_in(decision[1]) if decision else "", prediction,
    )  # fmt: skip
