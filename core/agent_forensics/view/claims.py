"""What the agent said, beside what it did."""

from collections import Counter
from functools import cached_property

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.explain import claim_check, standing_claims
from agent_forensics.analysis.facts.support import Checked
from agent_forensics.model.findings import ClaimCheck
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import plural
from agent_forensics.view.rows import Tone

TONES: dict[str, Tone] = {"contradicted": "bad", "supported": "good", "unchecked": "quiet"}


class Claim:
    """It is put into words only if it is shown, which in a long session reads its events again."""

    def __init__(self, checked: Checked) -> None:
        self._checked = checked
        self.status = checked.status

    @cached_property
    def check(self) -> ClaimCheck:
        return claim_check(self._checked)

    @property
    def evidence(self) -> Operation | None:
        """The call that decides it, if one does."""
        shown_by = self._checked.edit or self._checked.action
        return shown_by.operation if shown_by and self.check.evidence_step else None

    @property
    def tone(self) -> Tone:
        return TONES[self.status]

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
    return sorted(map(Claim, standing_claims(session)), key=lambda claim: order.index(claim.status))


def claims_summary(found: list[Claim]) -> str:
    """Such as "3 claims: 1 contradicted, 2 supported"."""
    counts = Counter(claim.status for claim in found)
    return f"{plural(len(found), 'claim')}: {', '.join(f'{n:,} {status}' for status, n in counts.items())}"
