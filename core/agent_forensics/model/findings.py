"""What analysis says about a session: findings, a verdict and the likely cause."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

Severity = Literal["HIGH", "MEDIUM", "LOW"]
SEVERITY_RANK: dict[str, int] = {"HIGH": 3, "MEDIUM": 2, "LOW": 1}

Activity = Literal["running", "paused", "idle"]
Verdict = Literal["failed", "warning", "running", "paused", "ok"]


def severity_rank(severity: str) -> int:
    """Higher is worse. Takes a severity as a user may spell it."""
    try:
        return SEVERITY_RANK[severity.upper()]
    except KeyError:
        raise ValueError(f"a severity is HIGH, MEDIUM or LOW, not {severity!r}") from None


def verdict_of(high: int, medium: int, activity: Activity) -> Verdict:
    """The one verdict rule, given the findings that count. "ok" means only that no rule fired."""
    if high:
        return "failed"
    if medium:
        return "warning"
    return "ok" if activity == "idle" else activity


def verdict_word(verdict: str) -> str:
    """A verdict for a person to read, who would take "ok" to mean that the run went well."""
    return "unflagged" if verdict == "ok" else verdict


@lru_cache(maxsize=4096)
def fingerprint(finding_type: str, subject: str) -> str:
    """What groups a finding with its kind in other sessions."""
    return hashlib.sha256(f"{finding_type}\n{subject}".encode(errors="replace")).hexdigest()[:12]


@dataclass(slots=True)
class Finding:
    """One thing that went wrong, and the events that prove it."""

    type: str
    severity: Severity
    description: str  # one plain sentence
    evidence: dict[str, Any]
    step: int
    event_id: str = ""
    agent: str = ""
    steps: list[int] = field(default_factory=list)  # the proof, in order, `step` included
    suggestion: str = ""  # what to try
    subject: str = ""  # the tool, source or model concerned; metadata, never payload text
    fingerprint: str = ""  # equal for findings of one kind, across sessions


@dataclass(slots=True)
class Suspect:
    """A step that may have caused the trouble."""

    step: int
    event_id: str
    agent: str
    reason: str
    source_index: int | None


@dataclass(slots=True)
class Sighting:
    """One place where a value appears."""

    step: int
    agent: str
    where: str  # such as "the result of get_order"


@dataclass(slots=True)
class Trail:
    """A value that an action used, followed from where it first appeared."""

    value: str
    label: str  # the argument that carried it
    sightings: list[Sighting]  # in order; the last is the use, and a lone one came from nowhere


@dataclass(slots=True)
class ClaimCheck:
    """Something that the agent said, and what the record makes of it."""

    step: int
    agent: str
    text: str
    status: Literal["supported", "contradicted", "unchecked"]
    evidence_step: int | None  # the step that shows it
    reason: str


def most_telling_claims(claims: list[ClaimCheck], most: int) -> list[ClaimCheck]:
    """Some of a session's claims, in order: those that are contradicted, and then the latest."""
    ranked = sorted(range(len(claims)), key=lambda at: (claims[at].status != "contradicted", -at))
    return [claims[at] for at in sorted(ranked[:most])]


@dataclass(slots=True)
class Explanation:
    """The verdict with its likely causes, best first."""

    verdict: Verdict
    summary: str
    suspects: list[Suspect]
    guessing: bool  # no rule fired, so the ranking rests on weak signals
    trails: list[Trail] = field(default_factory=list)
    claims: list[ClaimCheck] = field(default_factory=list)
