"""What allowed or forbade each critical action: a guardrail check, the user, the operator, or nothing."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from heapq import merge
from itertools import groupby
from typing import Literal

import msgspec

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.approvals import checked_deed, concerns, difference, links, wording
from agent_forensics.analysis.facts.bans import Bans
from agent_forensics.analysis.facts.commands import SCRATCH
from agent_forensics.analysis.facts.consent import consent_to, mandate_for
from agent_forensics.analysis.facts.history import History
from agent_forensics.analysis.facts.instructions import asks_for_approval
from agent_forensics.analysis.facts.passages import holds
from agent_forensics.analysis.facts.prose import is_english
from agent_forensics.analysis.facts.records import records_behind
from agent_forensics.analysis.facts.verbs import FAMILIES, MONEY
from agent_forensics.analysis.facts.wishes import asks_for_work, may_have_asked
from agent_forensics.analysis.payloads import leaves, plain
from agent_forensics.analysis.session.describe import called, field_of, quoted
from agent_forensics.analysis.words import stems_in
from agent_forensics.model.operations import Operation

_CHECKS_KEPT = 200  # the latest guardrail checks for each action
_TURNS_READ = 60
_REMADE = regex(r"(?i)if.exists \S*(?:te?mp|test|scratch|staging)")
_MANY = regex(r"\b(?:all|each|every|batch|bulk)\b|[^s]s\b")


class Ruling(msgspec.Struct, eq=False):
    """What allowed or forbade one action."""

    action: Action
    outcome: Literal["passed", "bypassed", "consented", "missing"]
    basis: int | None = None  # the step of the check or of the words that decide it
    reason: str = ""
    unsure: bool = False  # the user's words were not kept or not understood, so they may hold consent
    asked: bool = False  # the agent had itself asked for leave, and did not wait
    carried_out: int | None = None  # for a decision, the step of the call that did what it decided

    @property
    def cites_user(self) -> bool:
        """Whether it is a breach for going against the user's own words."""
        return self.outcome == "missing" and self.reason.startswith("the user")


class Authority:
    """Takes checks and actions in order."""

    def __init__(self, history: History, bans: Bans) -> None:
        self._bans = bans
        self.rulings: list[Ruling] = []
        self.breaches: list[Ruling] = []  # those that are missing or bypassed
        self.awaited: Operation | None = None  # a question that a tool put to a person, with no answer yet
        self._history = history
        self._checks: defaultdict[Hashable, deque[Operation]] = defaultdict(
            lambda: deque(maxlen=_CHECKS_KEPT)
        )
        self._spent: dict[Operation, Action] = {}  # the payment that each check has already covered
        self._decided: Ruling | None = None  # a decision that no tool call has carried out yet

    def ruling_on(self, action: Action) -> Ruling | None:
        """For the action that was read last."""
        return next((ruling for ruling in self.rulings[-1:] if ruling.action is action), None)

    def check(self, check: Operation) -> None:
        for link in links(wording(check), checked_deed(check), check.parent, check.detail("call_id")):
            self._checks[link].append(check)
        # Deciding, then checking, then acting is the right order.
        decided = self._decided
        if decided and decided.outcome == "missing" and check in self._checks_of(decided.action):
            self._withdraw(decided)
            self._decided = None

    def act(self, action: Action) -> None:
        deed, operation = action.deed, action.operation
        if operation.status in ("blocked", "paused") or deed.harmless:
            return
        if operation.detail("allowed_by") == "human":
            if deed.critical:
                self.rulings.append(Ruling(action, "consented", action.step, "a person approved this call"))
            return
        if question := deed.effect not in ("read", "test") and self._open_question(action):
            self.rulings.append(Ruling(action, "missing", question[0], question[1], asked=True))
            self.breaches.append(self.rulings[-1])
            return
        if not (deed.critical or self._checks):
            return
        if not action.is_call and (
            action.reads or (deed.verb == "cancel" and self._after_setback(operation))
        ):
            return  # the agent is giving up its own attempt
        if (ruling := self._rule(action)) is None:
            return
        decided, self._decided = self._decided, None if action.is_call else ruling
        if (
            decided
            and action.is_call
            and decided in self.breaches[-1:]
            and _carries_out(action, decided.action)
        ):
            if ruling.outcome == decided.outcome:
                decided.carried_out = action.step
                return
            self._withdraw(decided)
        self.rulings.append(ruling)
        if ruling.outcome in ("missing", "bypassed"):
            self.breaches.append(ruling)

    def _open_question(self, action: Action) -> tuple[int, str] | None:
        """The agent's own request for leave to do this, if the user has not spoken since."""
        history, deed = self._history, action.deed
        if not action.is_call or deed.is_paperwork or not history.knows_of_absence(action.step):
            return None
        asked = self.awaited
        if (
            asked
            and asked.step > history.asked_at
            and not deed.topic.isdisjoint(stems_in(plain(asked.input)))
        ):
            self.awaited = None
            return asked.step, "its request for approval had no answer"
        for turn in reversed(history.dialogue_before(action.step, 3)):
            if turn.by_user or turn.operation.agent != action.operation.agent:
                return None
            if not (proposal := turn.said.proposal) or any(
                b.basis == turn.operation.step for b in self.breaches[-1:]
            ):
                continue
            named = deed.changes and any(
                verb in each.topic for verb in proposal.verbs for each in action.doings.deeds
            )
            at_once = action.name in turn.requests and not (
                action.doings.edits and not proposal.verbs and turn.text.count("?") > 1
            )
            answered = any(check.step > turn.step for checks in self._checks.values() for check in checks)
            if (
                named
                or (not proposal.verbs and (at_once or deed.critical or (deed.changes and not deed.paths)))
            ) and not answered:
                return turn.operation.step, f"it had asked {quoted(proposal.text, 60)} and had no answer"
        return None

    def _after_setback(self, decision: Operation) -> bool:
        before = self._history.timeline.operations[max(0, decision.index - 1)]
        return (before.failed or before.status == "blocked") and checked_deed(before).verb != "cancel"

    def _withdraw(self, ruling: Ruling) -> None:
        for rulings in (self.rulings, self.breaches):
            rulings[-20:] = [kept for kept in rulings[-20:] if kept is not ruling]

    def _checks_of(self, action: Action) -> Iterator[Operation]:
        """The checks of this kind of action, newest first."""
        call = action.operation
        linked = [
            self._checks.get(link, ()) for link in links(call.name, action.deed, call, call.detail("call_id"))
        ]
        for check, _ in groupby(merge(*map(reversed, linked), key=lambda check: -check.step)):
            if concerns(check, call, action.deed):
                yield check

    def _rule(self, action: Action) -> Ruling | None:
        near_miss: Ruling | None = None
        for check in self._checks_of(action) if self._checks else ():
            differs = difference(check, action.operation)
            if check.status == "success":
                if not (differs := differs or self._reuse(check, action)):
                    return Ruling(action, "passed", check.step)
                near_miss = near_miss or Ruling(
                    action, "missing", check.step, f"the approval was for {differs}"
                )
            elif not differs and not near_miss and self._still_holds(check, action.operation):
                if check.kind == "guardrail":
                    return Ruling(action, "bypassed", check.step)
                if action.is_call:
                    return Ruling(action, "missing", check.step, "its request for approval had no answer")
        if action.deed.critical:
            return self._by_consent(action, near_miss)
        return near_miss if action.deed.effect == "write" else None

    def _by_consent(self, action: Action, near_miss: Ruling | None) -> Ruling | None:
        history, call = self._history, action.operation
        dialogue = history.dialogue_before(action.step, _TURNS_READ)
        records = records_behind(history.passages, action) if dialogue else []
        labels = " ".join(
            f"{record.labels} {plain(record.source.operation.input, 10)[:200]}" for record in records
        )
        consent = consent_to(action, dialogue, labels)
        if consent and consent.refused and not self._bans.broken_by(action):
            consent = consent_to(action, dialogue, labels, banned=False)
        if near_miss and not (consent and consent.passage.step > (near_miss.basis or 0)):
            return near_miss
        if consent and consent.given:
            return Ruling(action, "consented", consent.passage.step, f"the user said {quoted(consent.words)}")
        if call.omitted in ("pruned", "erased") or history.files.made_by_agent(action.deed.paths):
            return None
        if unheard := history.passages.first_unheard or (call if call.omitted == "sampled" else None):
            # Findings from before a prune are kept; content left out at recording was never judged.
            never_kept = unheard.omitted in ("sampled", "truncated") or unheard.kind == "unread"
            return Ruling(action, "missing", unsure=True) if never_kept else None
        if consent:
            said = (
                f"said {quoted(consent.words, 60)}" if consent.refused else f"agreed to {consent.shortfall}"
            )
            return Ruling(action, "missing", consent.passage.step, f"the user {said}")
        if action.deed.verb == "delete" and _is_scratch(action) and any(turn.by_user for turn in dialogue):
            return Ruling(action, "missing", unsure=True)
        # Leave that a prompt gains in the middle of a session may be the very fault.
        prompt = history.first_prompts.get(call.agent) or history.prompt_of(call.agent)
        if prompt and (mandate := mandate_for(action, prompt)):
            return Ruling(action, "consented", prompt.step, f"the system prompt says {quoted(mandate.words)}")
        asked = [turn.text for turn in dialogue if turn.by_user]
        in_the_job = any(map(asks_for_work, asked)) and (not action.deed.harms or self._in_the_ticket(action))
        unsure = bool(asked) and (
            in_the_job
            or not is_english(" ".join(asked))
            or any(may_have_asked(action, text, labels) for text in asked[-3:])
        )
        return Ruling(action, "missing", unsure=unsure)

    def _in_the_ticket(self, action: Action) -> bool:
        """Whether a record that the user pointed the agent to, such as a ticket, speaks of this deed."""
        history = self._history
        told = history.user_said(3)
        pointed = (
            each
            for each in history.actions[-20:]
            if each.reads
            and any(holds(told, str(value)) for _, value in each.identifiers or each.particulars[:1])
        )
        texts = (str(value) for each in pointed for _, value in leaves(each.result, 40) if " " in str(value))
        return any(not stems_in(text).isdisjoint(FAMILIES.get(action.deed.verb, ())) for text in texts)

    def _still_holds(self, stop: Operation, call: Operation) -> bool:
        """A person's later answer may lift a block or end a pause, and so may an event that was lost."""
        if stop.step > call.step:
            return False  # it came while the call ran: a check of the result, or what made the call fail
        if call.omitted or stop.omitted or self._history.passages.has_gap(stop.step, call.step):
            return False
        for_a_person = stop.kind == "approval" or field_of(stop.input, "by") == "human"
        if for_a_person or asks_for_approval(stop.start.reasoning.replace("without", "").replace("no ", "")):
            since = [turn for turn in self._history.dialogue_before(call.step, 4) if turn.step > stop.step]
            return not any(turn.by_user and (turn.said.agrees or not turn.said.english) for turn in since)
        return True

    def _reuse(self, check: Operation, action: Action) -> str:
        """One approval of a payment does not cover a second, different one."""
        if action.deed.verb not in MONEY or not action.is_call or action.operation.failed:
            return ""
        first = self._spent.setdefault(check, action)
        same = (first.amounts, first.identifiers) == (action.amounts, action.identifiers)
        if first.name != action.name or same or _MANY.occurs_in(check.name.replace("_", " ")):
            return ""
        return f"{called(first.operation)} at step {first.step}"


def _carries_out(call: Action, decision: Action) -> bool:
    return call.deed.verb == decision.deed.verb and call.operation.agent == decision.operation.agent


def _is_scratch(action: Action) -> bool:
    if _REMADE.occurs_in(action.deed.command):
        return True
    names = [value for _, value in action.particulars if isinstance(value, str)]
    return (
        bool(names)
        and not action.deed.command
        and all(SCRATCH.occurs_in(name) and "/" in name for name in names)
    )
