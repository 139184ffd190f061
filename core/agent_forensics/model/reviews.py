"""A model's opinion of a session, and the findings that it amounts to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from agent_forensics.model.events import Event
from agent_forensics.model.findings import Finding, Severity, fingerprint

MODEL_REVIEW = "MODEL_REVIEW"
_ADVICE = "Read the step before you act on this: it is a model's opinion, and only its quote was checked."


@dataclass(slots=True)
class Remark:
    """Something that the model holds against a step, with words that are in that step."""

    step: int
    severity: Severity
    description: str
    quote: str


@dataclass(slots=True)
class Review:
    """What one model made of a session's first `through` steps."""

    model: str
    through: int
    last_event_id: str  # of that step; a session that has another there is not the one that was read
    reviewer: str  # a digest of what was asked, since two commands can go by one name
    failed: bool | None = None  # None once the review's content has been pruned or erased
    summary: str = ""
    findings: list[Remark] = field(default_factory=list)  # the cause first
    dropped: int = 0  # remarks whose step or quote was not in the session
    at: float = 0  # when it was stored

    def is_of(self, events: Sequence[Event]) -> bool:
        """Whether these events begin with the ones that were read."""
        return 0 < self.through <= len(events) and events[self.through - 1].event_id == self.last_event_id

    def opinion(self) -> str:
        """What it comes to, for a person; empty once its content has gone."""
        if self.failed is None:
            return ""
        view = "thinks that it failed" if self.failed else "saw no failure"
        unproven = ", but quoted nothing that is on record" if self.failed and not self.findings else ""
        return f"{self.model} read up to step {self.through:,} and {view}{unproven}. {self.summary}".strip()

    def as_findings(self, session_id: str, events: Sequence[Event]) -> Iterator[Finding]:
        """Each has a fingerprint of its own, so that one false alarm silences no other opinion."""
        for rank, remark in enumerate(self.findings, 1):
            if 0 < remark.step <= self.through:
                event = events[remark.step - 1]
                evidence = {"quote": remark.quote, "model": self.model, "rank": rank, "through": self.through}
                if rank == 1 and self.failed:
                    evidence["summary"] = self.summary
                yield Finding(
                    MODEL_REVIEW, remark.severity, f"In the opinion of {self.model}: {remark.description}",
                    evidence, remark.step, event.event_id, event.agent_id, [remark.step], _ADVICE, self.model,
                    fingerprint(MODEL_REVIEW, f"{self.model}\n{session_id}\n{event.event_id}"),
                )  # fmt: skip
