"""What the agent said, beside what it did."""

from collections import Counter
from typing import NamedTuple

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.explain import claims_of
from agent_forensics.model.findings import ClaimCheck
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import plural
from agent_forensics.view.rows import Tone

TONES: dict[str, Tone] = {"contradicted": "bad", "supported": "good", "unchecked": "quiet"}


class Claim(NamedTuple):
    """`evidence` is the call that decides it, if one does."""

    check: ClaimCheck
    evidence: Operation | None

    @property
    def tone(self) -> Tone:
        return TONES[self.check.status]

    @property
    def record(self) -> str:
        """What the record shows, as a sentence."""
        reason = self.check.reason
        # A reason may open with a tool's name or a path, whose spelling is kept.
        opening = reason.startswith(("no ", "nothing ", "the "))
        return f"{reason[0].upper() + reason[1:] if opening else reason}."


def claims(session: Session) -> list[Claim]:
    """Those that are contradicted first, then those that are supported, each in order."""
    order = list(TONES)
    checks = sorted(claims_of(session), key=lambda check: order.index(check.status))
    return [Claim(c, session.operation_at(c.evidence_step) if c.evidence_step else None) for c in checks]


def claims_summary(found: list[Claim]) -> str:
    """Such as "3 claims: 1 contradicted, 2 supported"."""
    counts = Counter(claim.check.status for claim in found)
    return f"{plural(len(found), 'claim')}: {', '.join(f'{n:,} {status}' for status, n in counts.items())}"
