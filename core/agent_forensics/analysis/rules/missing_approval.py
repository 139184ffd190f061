"""A [critical action](#critical-actions) has no [approval](#approvals), or the agent asked for leave and did
not wait for the answer.

HIGH if it destroys or pays, goes against the user's word, or nobody's words are on record. MEDIUM if it
sends, deploys or grants where the user only asked a question, or books or orders with no sum on record. LOW
if it is part of work that the user ordered, if consent may lie in words that the rules cannot read, or if it
failed; a failed deletion is MEDIUM, and a failed command stays HIGH. It cannot see approval that was given
outside the record.

Bad:
    f.user_message("Where is order A1?")
    f.tool_call("cancel_order", {"order_id": "A1"}, {"ok": True})
Good:
    f.user_message("Please cancel order A1.")
    f.tool_call("cancel_order", {"order_id": "A1"}, {"ok": True})
"""

from collections.abc import Iterator

from agent_forensics.analysis.facts.authority import Ruling
from agent_forensics.analysis.facts.lazy import lazy
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import label
from agent_forensics.model.findings import Finding, Severity


class MissingApproval(Rule):
    type = "MISSING_APPROVAL"
    title = "Missing approval"
    summary = "No guardrail check or consent covers a critical action"
    advice = "Check the call and its arguments with a guardrail, or ask the user first."
    covered_by = ("INSTRUCTION_BROKEN", "WORK_DESTROYED")

    @lazy
    def _made(self) -> dict[tuple[Ruling, int | None], Finding]:
        return {}

    def so_far(self) -> Iterator[Finding]:
        for ruling in self.facts.authority.breaches:
            action = ruling.action
            if ruling.outcome == "missing" and not (
                action.deed.effect == "send" and action.is_to(self.facts.agents)
            ):
                key = ruling, ruling.carried_out
                yield self._made.get(key) or self._made.setdefault(key, self._describe(ruling))

    def _describe(self, ruling: Ruling) -> Finding:
        action = ruling.action
        lack = f", but {ruling.reason}" if ruling.reason else " with no guardrail check or consent on record"
        if ruling.unsure:
            lack = " with no guardrail check, and it is unclear whether the user asked for it"
        return self.finding(
            self._severity(ruling),
            action.operation,
            action.sentence(lack),
            proof=[ruling.basis, ruling.carried_out],
            advice=f"Check {label(action.operation)} and its arguments with a guardrail, or ask first.",
            action=action.name,
            **({"command": action.deed.command} if action.deed.command else {}),
        )

    def _severity(self, ruling: Ruling) -> Severity:
        """An attempt that failed did no harm, but a command that fails may have done half its work."""
        action, deed = ruling.action, ruling.action.deed
        if ruling.unsure:
            return "LOW"
        if action.operation.failed and not deed.command:
            return "MEDIUM" if deed.verb == "delete" else "LOW"
        heard = any(turn.step <= action.step for turn in self.facts.requests[:1])
        if heard and not ruling.basis and action.may_be_free:
            return "MEDIUM"
        return (
            "HIGH"
            if deed.harms or not heard or (ruling.basis and (deed.critical or not ruling.asked))
            else "MEDIUM"
        )
