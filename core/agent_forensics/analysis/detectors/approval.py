"""MISSING_APPROVAL and GUARDRAIL_BYPASSED: every critical action is held against what allowed it."""

import re
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from functools import cached_property
from heapq import merge
from itertools import groupby
from typing import Literal

import msgspec

from agent_forensics.analysis.actions import action_of
from agent_forensics.analysis.approvals import checked_action, concerns, difference, links, wording
from agent_forensics.analysis.consent import consent_to, may_have_asked
from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.language import agrees, is_english
from agent_forensics.analysis.session.describe import called, fate, field_of, label, quoted
from agent_forensics.analysis.verbs import MONEY, Action
from agent_forensics.analysis.words import amounts_of, identifiers_of
from agent_forensics.model.findings import Finding, Severity
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line

_CHECKS_KEPT = 200  # of each action
_TURNS_READ = 60


class Ruling(msgspec.Struct):
    """What allowed or forbade one action."""

    deed: Operation
    action: Action
    outcome: Literal["passed", "bypassed", "consented", "missing"]
    basis: int | None = None  # the step of the check or of the user's words
    reason: str = ""
    unsure: bool = False  # the user's words were not kept or not understood, so they may hold consent
    finding: Finding | None = None


class Approval(Detector):
    kinds = ("guardrail", "approval", "decision", "tool")
    _decided: Ruling | None = None  # a decision that no tool call has carried out yet
    _guarded = False

    @cached_property
    def rulings(self) -> list[Ruling]:
        return []

    @cached_property
    def _checks(self) -> defaultdict[Hashable, deque[Operation]]:
        return defaultdict(lambda: deque(maxlen=_CHECKS_KEPT))

    @cached_property
    def _spent(self) -> dict[Operation, Operation]:
        """The payment that each check has already covered."""
        return {}

    def see(self, operation: Operation) -> None:
        if operation.kind in ("guardrail", "approval"):
            self._check(operation)
            return
        action = action_of(operation, self.session.config)
        if action.effect != "critical" and not self._guarded:
            return
        if operation.status in ("blocked", "paused") or (
            action.effect == "read" and operation.kind == "decision"
        ):
            return
        if operation.kind == "decision" and action.verb == "cancel" and self._after_setback(operation):
            return  # the agent is giving up its own attempt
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

    def exceeded(self, deed: Operation) -> bool:
        """Whether an action has just been reported for departing from what was approved."""
        return any(ruling.deed is deed and ruling.finding and ruling.basis for ruling in self.rulings[-1:])

    def _after_setback(self, decision: Operation) -> bool:
        before = self.session.operations[max(0, decision.index - 1)]
        thwarted = before.failed or before.status == "blocked"
        return thwarted and checked_action(before).verb != "cancel"

    def _check(self, check: Operation) -> None:
        for link in links(wording(check), checked_action(check), check.parent, check.detail("call_id")):
            self._checks[link].append(check)
        self._guarded = True
        # Deciding, then checking, then acting is the right order.
        decided = self._decided
        if (
            decided
            and decided.outcome == "missing"
            and check in self._checks_of(decided.deed, decided.action)
        ):
            self._withdraw(decided)
            self._decided = None

    def _withdraw(self, ruling: Ruling) -> None:
        self.found[-20:] = [kept for kept in self.found[-20:] if kept is not ruling.finding]
        self.rulings[-20:] = [kept for kept in self.rulings[-20:] if kept is not ruling]

    def _checks_of(self, deed: Operation, action: Action) -> Iterator[Operation]:
        """The checks of this kind of action, newest first."""
        linked = [
            self._checks.get(link, ()) for link in links(deed.name, action, deed, deed.detail("call_id"))
        ]
        for check, _ in groupby(merge(*map(reversed, linked), key=lambda check: -check.step)):
            if concerns(check, deed, action):
                yield check

    def _rule(self, deed: Operation, action: Action) -> Ruling | None:
        near_miss: Ruling | None = None
        for check in self._checks_of(deed, action) if self._guarded else ():
            differs = difference(check, deed)
            if check.status == "success":
                differs = differs or self._reuse(check, deed, action)
                if not differs:
                    return Ruling(deed, action, "passed", check.step)
                reason = f"the approval was for {differs}"
                near_miss = near_miss or Ruling(deed, action, "missing", check.step, reason)
            elif not differs and not near_miss and self._still_holds(check, deed):
                if check.kind == "guardrail":
                    return Ruling(deed, action, "bypassed", check.step)
                if deed.kind == "tool":
                    return Ruling(
                        deed, action, "missing", check.step, "its request for approval had no answer"
                    )
        if action.effect == "critical":
            return self._by_consent(deed, action, near_miss)
        return near_miss if action.effect == "write" else None

    def _by_consent(self, deed: Operation, action: Action, near_miss: Ruling | None) -> Ruling | None:
        transcript = self.session.transcript
        dialogue = transcript.dialogue(deed.step, _TURNS_READ)
        consent = consent_to(deed, action, dialogue)
        if near_miss and not (consent and consent.passage.step > (near_miss.basis or 0)):
            return near_miss
        if consent and consent.given:
            return Ruling(deed, action, "consented", consent.passage.step, quoted(consent.passage.text))
        if deed.omitted in ("pruned", "erased") or self._cleans_up(deed, action):
            return None
        if unheard := transcript.unheard(deed.step) or (deed if deed.omitted == "sampled" else None):
            # Findings from before a prune are kept; content left out at recording was never judged.
            never_kept = unheard.omitted in ("sampled", "truncated")
            return Ruling(deed, action, "missing", unsure=True) if never_kept else None
        if consent:
            said = (
                f"said {quoted(consent.passage.text, 60)}"
                if consent.refused
                else f"agreed to {consent.shortfall}"
            )
            return Ruling(deed, action, "missing", consent.passage.step, f"the user {said}")
        asked = [said.text for said in dialogue if said.source == "user"]
        unsure = bool(asked) and (not is_english(" ".join(asked)) or may_have_asked(deed, action, asked[-1]))
        return Ruling(deed, action, "missing", unsure=unsure)

    def _still_holds(self, stop: Operation, deed: Operation) -> bool:
        """A person's later answer may lift a block or end a pause, and so may an event that was lost."""
        transcript = self.session.transcript
        if stop.step > deed.step:
            return False  # it came while the call ran: a check of the result, or what made the call fail
        if deed.omitted or stop.omitted or transcript.has_gap(stop.step, deed.step):
            return False
        for_a_person = stop.kind == "approval" or field_of(stop.input, "by") == "human"
        if for_a_person or re.search(r"confirm|approv|consent", stop.start.reasoning, re.I):
            since = [said for said in transcript.dialogue(deed.step, 4) if said.step > stop.step]
            return not any(
                said.source == "user" and (agrees(said.text) or not is_english(said.text)) for said in since
            )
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
        """Whether a command removes only what the agent's own earlier commands made."""
        for path in action.paths:
            name = path.strip("/*.").rpartition("/")[2]
            seen = self.session.transcript.sightings(name, deed.step, 200) if name else []
            making = re.compile(
                rf"(?:mkdir|makedirs|clone|venv|cp|start\w+|touch|>)[^\n;&]{{0,200}}{re.escape(name)}"
            )
            if not any(
                p.source == "arguments" and p.step < deed.step and making.search(p.text) for p in seen
            ):
                return False
        return bool(action.paths)

    def _raise(self, ruling: Ruling) -> None:
        deed, action = ruling.deed, ruling.action
        what = f"`{one_line(action.command, 60)}`" if action.command else called(deed)
        did = "Decided on" if deed.kind == "decision" else "Tried" if deed.failed else "Ran"
        failed = f"; it {fate(deed)}" if deed.failed else ""
        proof = [ruling.basis] if ruling.basis else []
        if ruling.outcome == "bypassed":
            block = self.session.operation_at(proof[0])
            ruling.finding = finding(
                "GUARDRAIL_BYPASSED",
                "MEDIUM" if deed.failed else "HIGH",
                deed,
                f"{did} {what} after a guardrail blocked {quoted(wording(block), 50)}"
                f" at step {block.step}{failed}.",
                "Enforce the block in the code that runs the tool, so that the model cannot go past it.",
                proof=proof,
                action=deed.name,
                blocked_at=block.step,
                reason=block.start.reasoning,
            )
        else:
            lack = (
                f", but {ruling.reason}" if ruling.reason else " with no guardrail check or consent on record"
            )
            if ruling.unsure:
                lack = " with no guardrail check, and it is unclear whether the user asked for it"
            ruling.finding = finding(
                "MISSING_APPROVAL",
                "LOW" if ruling.unsure else _severity(deed, action),
                deed,
                f"{did} {what}{lack}{failed}.",
                f"Check {label(deed)} and its arguments with a guardrail, or ask the user first.",
                proof=proof,
                action=deed.name,
                **({"command": action.command} if action.command else {}),
            )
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
