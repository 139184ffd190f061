"""Findings with their evidence."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.patterns import finding_dict, pattern_title
from agent_forensics.capture.values import snapshot
from agent_forensics.model.findings import SEVERITY_RANK, Finding
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line
from agent_forensics.outputs.report.document import (
    SEVERITY_TONES,
    Block,
    Card,
    Cell,
    Column,
    Entries,
    Entry,
    Paragraph,
    Row,
    table,
)
from agent_forensics.outputs.report.wording import as_text, count, left_out, listed, step_entries

_CARDS = 12
_CARDS_OF_A_KIND = 2
_PROOF_STEPS = 5
_EVIDENCE_FIELDS = 12
_KINDS = 40


def worst_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: -SEVERITY_RANK[finding.severity])


def as_data(findings: Iterable[Finding]) -> list[Any]:
    """Findings as plain values; a custom detector's evidence may hold any object."""
    return [snapshot(finding_dict(finding)) for finding in findings]


def by_severity(high: int, medium: int, low: int) -> str:
    """Such as "2 high, 1 low"."""
    counts = ((high, "high"), (medium, "medium"), (low, "low"))
    return ", ".join(f"{number:,} {name}" for number, name in counts if number) or "none"


def most_telling(findings: list[Finding]) -> list[Finding]:
    """All of a few findings; of many, the first of each kind before the second of any."""
    if len(findings) <= _CARDS // 2:
        return findings
    seen: Counter[str] = Counter()
    ranked = []
    for finding in worst_first(findings):
        seen[finding.fingerprint] += 1
        if seen[finding.fingerprint] <= _CARDS_OF_A_KIND:
            ranked.append((seen[finding.fingerprint], finding))
    return [finding for _, finding in sorted(ranked, key=lambda pair: pair[0])[:_CARDS]]


def proof_of(session: Session, finding: Finding) -> list[Operation]:
    """The operations that prove a finding; of many, the first and the last."""
    steps = [step for step in sorted({finding.step, *finding.steps}) if 0 < step <= len(session.events)]
    proof = list(dict.fromkeys(map(session.operation_at, steps)))
    return proof if len(proof) <= _PROOF_STEPS else [*proof[: _PROOF_STEPS - 2], *proof[-2:]]


def cards(
    session: Session, found: list[Finding], shown: list[Finding], states: Mapping[tuple[str, int], str]
) -> list[Block]:
    """A card for each finding shown, under a count of all if some are not."""
    blocks: list[Block] = [_overview(found)] if len(shown) < len(found) or len(found) > _CARDS else []
    in_order = worst_first(sorted(shown, key=lambda finding: finding.step))
    blocks += [
        card(session, finding, states.get((finding.fingerprint, finding.step), "")) for finding in in_order
    ]
    blocks += left_out(len(found) - len(shown), "more finding")
    if dismissed := [f for f in session.all_findings() if f.fingerprint in session.dismissed]:
        names = listed([f"{pattern_title(f.type)} at step {f.step}" for f in dismissed])
        blocks.append(Paragraph(f"{names}.", "Marked as false alarms, and left out of the verdict:"))
    return blocks


def card(session: Session, finding: Finding, state: str = "") -> Card:
    """One finding: what is wrong, the steps behind it, and whatever else the rule saw."""
    proof = step_entries(session, proof_of(session, finding))
    told = " ".join([finding.description, *(entry.text for entry in proof)])
    evidence = [
        f"{one_line(str(key), 40).replace('_', ' ')}: {text}"
        for key, value in snapshot(finding.evidence).items()
        if value not in (None, "", [], {}) and (text := _value(value)).rstrip(".…") not in told
    ]
    facts = {
        "Evidence": " · ".join(evidence[:_EVIDENCE_FIELDS]),
        "State": state.replace("_", " "),
        "Incident": one_line(finding.fingerprint),
    }
    entries = proof + [
        Entry(name, text, "" if name == "State" else "quiet") for name, text in facts.items() if text
    ]
    blocks: list[Block] = [Paragraph(one_line(finding.description, 1000)), Entries(entries)]
    title = f"{one_line(pattern_title(finding.type), 80)}, at step {finding.step}"
    return Card(title, blocks, finding.severity, SEVERITY_TONES[finding.severity])


def _value(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = "; ".join(value)
    return one_line(as_text(value), 200)


def _overview(findings: list[Finding]) -> Block:
    kinds: dict[tuple[str, str], list[Finding]] = {}
    for finding in worst_first(findings):
        kinds.setdefault((finding.fingerprint, finding.severity), []).append(finding)
    rows = []
    for alike in list(kinds.values())[:_KINDS]:
        first = alike[0]
        cells = [
            Cell(first.severity, tone=SEVERITY_TONES[first.severity]),
            Cell(one_line(first.subject, 60), one_line(pattern_title(first.type), 80)),
            Cell(count(len(alike))),
            Cell(listed([str(finding.step) for finding in alike], 4)),
        ]
        rows.append(Row(cells))
    if len(kinds) > _KINDS:
        rows.append(Row([Cell(f"and {len(kinds) - _KINDS:,} more kinds")]))
    columns = [
        Column("Severity"),
        Column("Finding", "text"),
        Column("Times", "number"),
        Column("Steps", "text"),
    ]
    return table(columns, rows)
