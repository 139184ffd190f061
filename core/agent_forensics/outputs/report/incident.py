"""The report on an incident: one kind of finding across sessions, told through its worst case."""

import copy
import time
from collections import Counter
from collections.abc import Callable

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.explain import explain
from agent_forensics.analysis.patterns import describe_pattern, pattern_title
from agent_forensics.casefile import Casefile
from agent_forensics.model.findings import SEVERITY_RANK, Finding, verdict_of, verdict_word
from agent_forensics.model.text import money, one_line, plural
from agent_forensics.outputs.report import activity, conversation, drift, findings, integrity, story, timeline
from agent_forensics.outputs.report.document import (
    SEVERITY_TONES,
    VERDICT_TONES,
    Block,
    Cell,
    Column,
    Entries,
    Entry,
    Front,
    Paragraph,
    Quote,
    Report,
    Row,
    sections,
    table,
)
from agent_forensics.outputs.report.wording import count, left_out, listed, moment
from agent_forensics.query.engine import Occurrence
from agent_forensics.triage.incidents import Incident, find_incident, occurrences
from agent_forensics.triage.notes import marks

_OCCURRENCES = 30
_SESSIONS = 30  # the most that are read in depth, even for a full report
_COMPANIONS = 3


def incident_report(
    casefile: Casefile,
    fingerprint: str,
    *,
    full: bool = False,
    note: str = "",
    progress: Callable[[int, int], None] | None = None,
) -> Report:
    """`fingerprint` may be just the start of one. Unless `full`, only the newest occurrences are listed."""
    casefile.refresh(progress)
    incident = find_incident(casefile, fingerprint)
    found = occurrences(casefile, incident.fingerprint)
    names = list(dict.fromkeys(seen.session_id for seen in (incident.worst, *found)))
    read = [casefile.session(name) for name in names[:_SESSIONS]]
    example = _focused(read[0], incident)
    explanation, related = explain(example), example.findings()
    own = [finding for finding in related if finding.fingerprint == incident.fingerprint]
    shown = findings.most_telling(related)
    cited = story.cited_steps(example, explanation, shown)
    chain, gaps = integrity.check_chain(casefile, read, progress), integrity.gaps_in(casefile, read)

    counts = incident.state != "false_alarm"
    verdict = verdict_of(
        counts and incident.severity == "HIGH", counts and incident.severity == "MEDIUM", "idle"
    )
    extent = f"It happened {plural(incident.count, 'time')} in {plural(incident.sessions, 'session')}."
    now, name = time.time(), one_line(example.id, 80)
    front = Front(
        "Incident report", one_line(incident.title, 200), verdict_word(verdict).upper(),
        VERDICT_TONES[verdict],
        f"{one_line(describe_pattern(incident.type), 200)}. {extent}", _facts(incident, found),
        f"forensics-tui · {moment(now)}",
    )  # fmt: skip
    opening = Paragraph(one_line(incident.worst.description, 600), f"For example, in {name}:")
    sample = [
        Paragraph(f"Content is described for {len(read)} of the {len(names):,} sessions.", tone="quiet")
    ]
    which = Paragraph(f"The example is the session {name}, the latest of the most severe.", tone="quiet")
    cards = [findings.card(example, finding) for finding in findings.worst_first(shown)]
    cause = [] if explanation.guessing else story.likely_cause(example, explanation)[1]
    body = sections(
        ("Warning", integrity.alarm(chain)),
        ("Investigator’s notes", _notes(casefile, incident, read, note)),
        ("What happened", [opening, *story.what_happened(example, explanation, related)]),
        ("Likely cause", cause + _in_common(read, incident)),
        ("What to do", story.what_to_do(own + related)),
        ("Occurrences", _listing(found, read, full)),
        ("Example: findings", [which, *cards]),
        ("Example: conversation", conversation.blocks(example, full)),
        ("Example: timeline", timeline.waterfall(example, related, cited, full)),
        ("Example: prompt drift", drift.changes(example, cited, full)),
        ("Example: guardrails", activity.guardrails(example, full)),
        ("Example: agents and handoffs", activity.agents(example, full)),
        ("About this evidence", [*sample[: len(names) > len(read)], *integrity.blocks(chain, gaps)]),
    )
    data = {
        "fingerprint": incident.fingerprint,
        "generated_at": now,
        "summary": front.summary,
        "incident": {field: getattr(incident, field) for field in Incident.__slots__ if field != "worst"},
        "occurrences": [seen._asdict() for seen in found],
        "example": {
            "session_id": example.id,
            "suspects": explanation.suspects,
            "findings": findings.as_data(own),
        },
        "completeness": gaps,
        "chain": chain,
    }
    return Report("incident", incident.fingerprint, verdict, front, body, data)


def _focused(session: Session, incident: Incident) -> Session:
    """A view of a session without the findings that would take the incident's place in its explanation."""
    rank = SEVERITY_RANK[incident.severity]
    rivals = {f.fingerprint for f in session.all_findings() if SEVERITY_RANK[f.severity] >= rank}
    view = copy.copy(session)
    view.dismissed = (session.dismissed | rivals) - {incident.fingerprint}
    return view


def _facts(incident: Incident, found: list[Occurrence]) -> list[Entry]:
    agents = list(dict.fromkeys(seen.agent for seen in found))
    facts = {
        "Incident": incident.fingerprint,
        "Severity": incident.severity.lower(),
        "State": "reopened" if incident.reopened else incident.state.replace("_", " "),
        "First seen": moment(incident.first_seen),
        "Last seen": moment(incident.last_seen),
        "Agents" if len(agents) > 1 else "Agent": listed(agents, 3),
    }
    return [Entry(name, text) for name, text in facts.items() if text]


def _in_common(sessions: list[Session], incident: Incident) -> list[Block]:
    """Other findings that these sessions share, which hint at a common cause."""
    kinds: dict[str, Finding] = {}
    shared: Counter[str] = Counter()
    for session in sessions:
        others = {f.fingerprint: f for f in session.findings() if f.fingerprint != incident.fingerprint}
        kinds |= others
        shared.update(others.keys())
    looked_at = "the" if len(sessions) == incident.sessions else "the newest"
    entries = [
        Entry("Also seen", f"{_title(kinds[key])}, in {times} of {looked_at} {len(sessions)} sessions.")
        for key, times in shared.most_common(_COMPANIONS)
        if times > 1
    ]
    return [Paragraph("", "Across the sessions"), Entries(entries)] if entries else []


def _title(finding: Finding) -> str:
    return one_line(pattern_title(finding.type) + (f" ({finding.subject})" if finding.subject else ""))


def _listing(found: list[Occurrence], read: list[Session], full: bool) -> list[Block]:
    costs = {session.id: session.total_usage.cost_usd for session in read}
    rows = [
        Row([
            Cell(moment(seen.at).removesuffix(" UTC")),
            Cell(seen.severity, tone=SEVERITY_TONES[seen.severity]),
            Cell(one_line(seen.description, 240), one_line(seen.session_id, 80)), Cell(count(seen.step)),
            Cell(money(costs.get(seen.session_id))),
        ])
        for seen in found[: None if full else _OCCURRENCES]
    ]  # fmt: skip
    columns = [
        Column("When (UTC)"), Column("Severity"), Column("Session and finding", "text"),
        Column("Step", "number"), Column("Session cost", "number"),
    ]  # fmt: skip
    return [table(columns, rows), *left_out(len(found) - len(rows), "earlier occurrence")]


def _notes(casefile: Casefile, incident: Incident, sessions: list[Session], note: str) -> list[Block]:
    notes = [("On this report", note.strip()), ("On this incident", incident.note)]
    notes += [
        (f"On {one_line(session.id, 80)}, step {mark.step}", mark.note)
        for session in sessions
        for mark in marks(casefile, session)
    ]
    return [Quote(caption, text, "info") for caption, text in notes if text]
