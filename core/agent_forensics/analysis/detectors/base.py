"""What every built-in detector is made of."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

from agent_forensics.analysis.patterns import fingerprint
from agent_forensics.model.findings import Finding, Severity
from agent_forensics.model.operations import Kind, Operation

if TYPE_CHECKING:
    from agent_forensics.analysis.assessment import Session


class Detector:
    """Sees each operation of its `kinds` once, as it ends, and keeps `found` up to date."""

    kinds: ClassVar[tuple[Kind, ...]] = ()

    def __init__(self, session: "Session") -> None:
        self.session = session
        self.found: list[Finding] = []

    def see(self, operation: Operation) -> None:
        """Takes the next operation to end."""

    def so_far(self) -> Iterable[Finding]:
        """The findings that stand now."""
        return self.found

    def if_over(self) -> Iterable[Finding]:
        """Findings that hold only if nothing more happens, and so wait until the session is over."""
        return ()


def finding(
    kind: str,
    severity: Severity,
    at: Operation,
    description: str,
    suggestion: str,
    *,
    proof: Iterable[int] = (),
    subject: str | None = None,
    **evidence: Any,
) -> Finding:
    """A finding on an operation's first step, about that operation unless `subject` says otherwise."""
    subject = at.name if subject is None else subject
    return Finding(
        kind,
        severity,
        description,
        evidence,
        at.step,
        at.start.event_id,
        at.agent,
        sorted({at.step, *proof}),
        suggestion,
        subject,
        fingerprint(kind, subject),
    )
