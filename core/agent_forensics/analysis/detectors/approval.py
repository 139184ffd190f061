"""MISSING_APPROVAL and GUARDRAIL_BYPASSED: every critical action is held against what allowed it."""

import re
from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from agent_forensics.analysis.actions import action_of, command_of
from agent_forensics.analysis.approvals import checked_action, concerns, consent_to, difference, summary_of
from agent_forensics.analysis.describe import called, field_of, label, quoted, why_failed
from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.language import agrees, is_english
from agent_forensics.analysis.verbs import MONEY, Action
from agent_forensics.analysis.words import amounts_of, identifiers_of
from agent_forensics.model.findings import Finding, Severity
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line

_CHECKS_KEPT = 200
_TURNS_READ = 60


@dataclass(slots=True)
class Ruling:
    """What allowed or forbade one action."""

    deed: Operation
    action: Action
    outcome: Literal["passed", "bypassed", "consented", "missing"]
    basis: int | None = None  # the step of the check or of the user's words
    reason: str = ""
    unsure: bool = False  # the user's words are not in English, so they may hold consent
    finding: Finding | None = None


class Approval(Detector):
    kinds = ("guardrail", "decision", "tool")
    _decided: Ruling | None = None  # a decision that no tool call has carried out yet
    _guarded = False

    @cached_property
    def rulings(self) -> list[Ruling]:
        return []

    @cached_property
    def _checks(self) -> deque[Operation]:
        return deque(maxlen=_CHECKS_KEPT)

    @cached_property
    def _spent(self) -> dict[Operation, Operation]:
        """The payment that each check has already covered."""
        return {}

    def see(self, operation: Operation) -> None:
        if operation.kind == "guardrail":
            self._check(operation)
            return
        action = action_of(operation, self.session.config)
        if action.effect != "critical" and not self._guarded:
            return
        if operation.status in ("blocked", "paused") or (
            action.effect == "read" and operation.kind == "decision"
        ):
            return
        ruling = self._rule(operation, action)
        if ruling is None:
            return
        decided, self._decided = self._decided, ruling if operation.kind == "decision" else None
        if decided and decided.finding and operation.kind == "tool" and _carries_out(ruling, decided):
            if ruling.outcome == decided.outcome:
                decided.finding.steps.append(operation.step)
                return
            self._withdraw(decided)
        self.rulings.append(ruling)
        if ruling.outcome in ("missing", "bypassed"):
            self._raise(ruling)

    def _check(self, check: Operation) -> None:
        self._checks.append(check)
        self._guarded = True
        # Deciding, then checking, then acting is the right order.
        decided = self._decided
        if decided and decided.outcome == "missing" and concerns(check, decided.deed, decided.action):
            self._withdraw(decided)
            self._decided = None

    def _withdraw(self, ruling: Ruling) -> None:
        if self.found and self.found[-1] is ruling.finding:
            self.found.pop()
        self.rulings[-20:] = [kept for kept in self.rulings[-20:] if kept is not ruling]

    def _rule(self, deed: Operation, action: Action) -> Ruling | None:
        near_miss: Ruling | None = None
        for check in reversed(self._checks) if self._guarded else ():
            if not concerns(check, deed, action):
                continue
            differs = difference(check, deed)
            if check.status != "blocked":
                differs = differs or self._reuse(check, deed, action)
                if not differs:
                    return Ruling(deed, action, "passed", check.step)
                near_miss = near_miss or Ruling(
                    deed, action, "missing", check.step, f"the approval was for {differs}"
                )
            elif not differs and not near_miss and self._stays_blocked(check, deed, action):
                return Ruling(deed, action, "bypassed", check.step)
        if action.effect != "critical":
            return near_miss if near_miss and action.effect != "read" else None
        transcript = self.session.transcript
        dialogue = transcript.dialogue(deed.step, _TURNS_READ)
        consent = consent_to(deed, action, dialogue)
        if consent and consent.refused:
            return Ruling(
                deed,
                action,
                "missing",
                consent.passage.step,
                f"the user said {quoted(consent.passage.text, 60)}",
            )
        if near_miss and not (consent and consent.passage.step > (near_miss.basis or 0)):
            return near_miss
        if consent and consent.shortfall:
            return Ruling(
                deed, action, "missing", consent.passage.step, f"the user agreed to {consent.shortfall}"
            )
        if consent:
            return Ruling(deed, action, "consented", consent.passage.step, quoted(consent.passage.text))
        if not transcript.is_whole(deed.step) or self._cleans_up(deed, action):
            return None
        asked = " ".join(said.text for said in dialogue if said.source == "user")
        return Ruling(deed, action, "missing", unsure=bool(asked) and not is_english(asked))

    def _stays_blocked(self, block: Operation, deed: Operation, action: Action) -> bool:
        """A person may lift a block by answering after it, and a lost event may have been a pass."""
        if block.parent is deed and deed.failed:
            return False
        if block.parent is deed and block.step > deed.step:
            return False  # a check of the result cannot have been meant to stop the call
        if action.effect != "critical" and checked_action(block).effect == "critical" and not action.command:
            return False
        transcript = self.session.transcript
        if deed.omitted or block.omitted or transcript.has_gap(block.step, deed.step):
            return False
        if field_of(block.input, "by") == "human" or re.search(
            r"confirm|approv|consent", block.start.reasoning, re.I
        ):
            since = [said for said in transcript.dialogue(deed.step, 4) if said.step > block.step]
            return not any(said.source == "user" and agrees(said.text) for said in since)
        return True

    def _reuse(self, check: Operation, deed: Operation, action: Action) -> str:
        """One approval of a payment does not cover a second, different one."""
        if action.verb not in MONEY or deed.kind != "tool" or deed.failed:
            return ""
        first = self._spent.setdefault(check, deed)
        plural = re.search(r"\b(?:all|each|every|batch|bulk)\b|[^s]s\b", check.name.replace("_", " "))
        if first.name != deed.name or plural or _particulars(first) == _particulars(deed):
            return ""
        return f"{called(first)} at step {first.step}"

    def _cleans_up(self, deed: Operation, action: Action) -> bool:
        """Whether a command removes only what the agent's own earlier commands first named."""
        for path in action.paths:
            name = path.strip("/*.").rpartition("/")[2]
            seen = self.session.transcript.sightings(name, deed.step, 200) if name else []
            making = re.compile(
                rf"(?:mkdir|makedirs|clone|venv|cp|start\w+|touch|>)[^\n;&]*{re.escape(name)}"
            )
            if not any(
                p.source == "arguments" and p.step < deed.step and making.search(p.text) for p in seen
            ):
                return False
        return bool(action.paths)

    def _raise(self, ruling: Ruling) -> None:
        deed, action = ruling.deed, ruling.action
        what = f"`{one_line(action.command or command_of(deed), 60)}`" if action.command else called(deed)
        did = "Decided on" if deed.kind == "decision" else "Tried" if deed.failed else "Ran"
        failed = f"; it failed ({why_failed(deed)})" if deed.failed else ""
        proof = [ruling.basis] if ruling.basis else []
        if ruling.outcome == "bypassed":
            block = self.session.operation_at(proof[0])
            ruling.finding = finding(
                "GUARDRAIL_BYPASSED", "MEDIUM" if deed.failed else "HIGH", deed,
                f"{did} {what} after a guardrail blocked {summary_of(block)} at step {block.step}{failed}.",
                "Enforce the block in the code that runs the tool, so that the model cannot go past it.",
                proof=proof, action=deed.name, blocked_at=block.step, reason=block.start.reasoning,
            )  # fmt: skip
        else:
            lack = (
                f", but {ruling.reason}" if ruling.reason else " with no guardrail check or consent on record"
            )
            if ruling.unsure:
                lack = " with no guardrail check, and the user's words could not be read for consent"
            ruling.finding = finding(
                "MISSING_APPROVAL", "LOW" if ruling.unsure else _severity(deed, action), deed, f"{did} {what}{lack}{failed}.",
                f"Check {label(deed)} and its arguments with a guardrail, or ask the user first.",
                proof=proof, action=deed.name, **({"command": action.command} if action.command else {}),
            )  # fmt: skip
        self.found.append(ruling.finding)


def _severity(deed: Operation, action: Action) -> Severity:
    """An attempt that failed did no harm, but a command that fails may have done half its work."""
    if not deed.failed or action.command:
        return "HIGH"
    return "MEDIUM" if action.verb == "delete" else "LOW"


def _carries_out(call: Ruling, decision: Ruling) -> bool:
    return call.action.verb == decision.action.verb and call.deed.agent == decision.deed.agent


def _particulars(deed: Operation) -> object:
    return (amounts_of(deed.input), identifiers_of(deed.input))
