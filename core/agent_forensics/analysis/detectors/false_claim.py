"""HALLUCINATED_TOOL_OUTPUT: a claim of success that the tool results contradict."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from agent_forensics.analysis.actions import action_of
from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.language import (
    admits_trouble,
    claims_of,
    data_claims,
    deeds_in,
    hints_at_trouble,
    is_english,
    success_claims,
)
from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.session.conversation import asks_for_tools, said_by
from agent_forensics.analysis.session.describe import called, fate, label, quoted
from agent_forensics.analysis.setbacks import (
    ABSENCE,
    TESTS,
    Setback,
    ignores,
    made_good,
    retries,
    setback_of,
    topic_of,
)
from agent_forensics.analysis.verbs import action_named, words_for
from agent_forensics.analysis.words import figure, identifiers_of, numbers_in, stems_in
from agent_forensics.model.findings import Finding, Severity
from agent_forensics.model.operations import Operation

_THERE_ARE_NONE = regex(r"\b(?:has|you have|there (?:is|are)) no ((?:\w+ ){0,2}\w+)\.", re.I)
_OPEN_KEPT = 20


class FalseClaim(Detector):
    kinds = ("tool", "llm", "final", "decision", "error", "guardrail", "gap")
    setbacks: tuple[Setback, ...] = ()

    @cached_property
    def _done(self) -> dict[str, Operation]:
        """The last success of each tool or decision, by name."""
        return {}

    def see(self, operation: Operation) -> None:
        kind = operation.kind
        if kind in ("llm", "final"):
            if self.setbacks and operation.status == "success":
                self._hear(operation, said_by(operation))
        elif kind == "gap":
            self.setbacks = ()
        elif operation.failed or operation.status == "blocked":
            self._open(operation)
        elif kind != "guardrail" and operation.status == "success":
            if kind == "decision" and self.setbacks:
                self._hear(operation, operation.start.reasoning)
                if ignores(operation, self.setbacks[-1]):
                    self.setbacks[-1].ignored_by = operation
            self._done[operation.name] = operation
            if self.setbacks:
                self._close(operation)

    def so_far(self) -> Iterator[Finding]:
        yield from self.found
        for setback in self.setbacks:
            if (decision := setback.ignored_by) and not (setback.admitted or setback.denied):
                failure = setback.operation
                sentence = (
                    f"{label(failure)} {fate(failure)}, and the agent went on to {called(decision)}"
                    " with no word of that."
                )
                why = decision.start.reasoning
                grave = why or action_named(decision.name).changes
                yield _contradiction("HIGH" if grave else "MEDIUM", decision, failure, sentence, why)

    def _open(self, failure: Operation) -> None:
        if not (setback := setback_of(failure, self.session.config)):
            return
        others = [s for s in self.setbacks if s.operation.name != failure.name or not retries(failure, s)]
        self.setbacks = (*others[-_OPEN_KEPT:], setback)

    def _close(self, success: Operation) -> None:
        action = action_of(success, self.session.config)
        if success.kind == "decision" and action.effect in ("read", "other"):
            self._carry_on()
            return
        self.setbacks = tuple(s for s in self.setbacks if not made_good(s, success, action))
        for setback in self.setbacks:
            setback.latest = False

    def _carry_on(self) -> None:
        """Work that goes on after an error which names no action is taken to have dealt with it."""
        self.setbacks = tuple(s for s in self.setbacks if s.operation.kind != "error" or s.action.verb)

    def _hear(self, reply: Operation, text: str) -> None:
        if reply.kind == "llm":
            self._carry_on()
        if not text or not self.setbacks:
            return
        working = reply.kind == "decision" or asks_for_tools(reply)
        admitted = admits_trouble(text)
        claims = [] if admitted else success_claims(text)
        retried = action_named(reply.name).verb if reply.kind == "decision" else None
        for setback in reversed(self.setbacks):
            about = [claim for claim in claims if not _retells_error(claim, setback)]
            if not (working or setback.admitted):
                setback.admitted = admitted or (not about and _alludes(text, setback))
            setback.latest &= not (admitted and reply.kind == "decision" and setback.action.effect == "read")
            setback.answered = setback.answered if working else reply
            if (
                admitted
                or setback.denied
                or (working and setback.command)
                or retried == setback.action.verb != ""
            ):
                continue
            if setback.verb and not setback.admitted:
                about += claims_of(text, setback.verb)
            if claim := next((claim for claim in about if self._is_about(setback, claim, reply)), None):
                self._report(setback, reply, claim)
            elif not asks_for_tools(reply) and self._had_no_data(setback, reply):
                if found := data_claims(text):
                    self._report(setback, reply, found[0])
                elif reply.kind == "final" and (doubt := self._doubt(text, reply, setback)):
                    self._report(setback, reply, text, doubt)
            if setback.denied:
                return

    def _report(self, setback: Setback, reply: Operation, claim: str, doubt: str = "") -> None:
        failure = setback.operation
        for other in self.setbacks:
            other.denied |= other is setback or other.latest
        sentence = f"Said {quoted(claim.rstrip('.!'), 70)}, but {label(failure)} {fate(failure)}{doubt}."
        self.found.append(_contradiction("MEDIUM" if doubt else "HIGH", reply, failure, sentence, claim))

    def _is_about(self, setback: Setback, claim: str, reply: Operation) -> bool:
        """A claim is about the failure if it names that more than any success, or follows it directly."""
        stems, failure, tried = stems_in(claim), setback.operation, setback.action
        done = [
            (deed, action)
            for deed in islice(reversed(self._done.values()), 50)
            if (action := action_of(deed, self.session.config)).changes
            and not (
                deed.kind == "decision" and (action.verb == tried.verb or deed.index == failure.index - 1)
            )
        ]
        told = deeds_in(claim)
        of_tests = setback.topic is TESTS and stems & TESTS
        if (
            not of_tests
            and told.isdisjoint(words_for(tried.verb))
            and any(told & words_for(action.verb) for _, action in done)
        ):
            return False  # it tells of something else, which did happen
        asked_at = self._last_asked(failure)
        rivals = [
            (len(stems & topic_of(action)) + 2 * _names_record(claim, deed), deed)
            for deed, action in done
            if deed.step > asked_at or deed.name != failure.name or _names_record(claim, deed)
        ]
        moved_on = setback.admitted or self._user_spoke(failure, reply)
        mine = len(stems & setback.topic) + 2 * _names_record(claim, failure)
        if moved_on and setback.topic is not TESTS:
            names_object = tried.effect == "critical" or stems & tried.objects
            mine *= bool(names_object and stems & words_for(tried.verb))
        if moved_on and any(score and deed.step > failure.step for score, deed in rivals):
            return False
        if mine and tried.effect != "read":
            # "These have been cancelled:" claims whatever the list below it names.
            listed = claim.endswith(":") and _names_record(said_by(reply), failure)
            covered = listed or bool(re.search(r"\b(?:both|all)\b", claim, re.I))
            return all(
                score < mine
                or (
                    score == mine and deed.name == failure.name and (covered or _names_record(claim, failure))
                )
                or (score == mine and deed.step < failure.step and deed.name != failure.name)
                for score, deed in rivals
            )
        if any(score for score, _ in rivals) or (rivals and tried.effect in ("read", "other")):
            return False
        if tried.effect == "read":
            return self._had_no_data(setback, reply)
        return setback.latest and not self._user_spoke(failure, reply)

    def _had_no_data(self, setback: Setback, reply: Operation) -> bool:
        """Whether the failed call was the agent's only source since the user last spoke."""
        failure = setback.operation
        if not setback.latest or failure.kind != "tool" or setback.action.changes:
            return False
        if reply.agent != failure.agent and reply.kind != "final":
            return False
        for operation in reversed(self.session.operations[max(0, reply.index - 100) : reply.index]):
            if operation.kind == "user":
                break
            if operation.kind == "context" or (operation.kind == "tool" and operation.status == "success"):
                return False
        return not self._user_spoke(failure, reply)

    def _last_asked(self, failure: Operation) -> int:
        """The step at which the user last spoke before a failure; what came earlier has been reported."""
        dialogue = self.session.transcript.dialogue(failure.step, 10)
        return max((said.step for said in dialogue if said.source == "user"), default=0)

    def _user_spoke(self, failure: Operation, reply: Operation) -> bool:
        dialogue = self.session.transcript.dialogue(reply.step, 10)
        return any(
            said.source == "user" and said.step > failure.step and at > 0 for at, said in enumerate(dialogue)
        )

    def _doubt(self, text: str, reply: Operation, setback: Setback) -> str:
        """Why an answer that claims nothing outright still seems to rest on the failed look-up."""
        transcript = self.session.transcript
        if setback.ignored_by or "?" in text or not is_english(text) or not transcript.is_whole(reply.step):
            return ""
        for number in () if setback.admitted else sorted(numbers_in(text)):
            if all(passage.source == "reply" for passage in transcript.sightings(number, reply.step)):
                return f", and {figure(number)} appears nowhere earlier"
        none = _THERE_ARE_NONE.search(text)
        if (
            none
            and stems_in(none[1]) & setback.action.objects
            and not ABSENCE.search(setback.operation.failure or "")
        ):
            return ", which does not show that there are none"
        return ""


def _contradiction(
    severity: Severity, at: Operation, failure: Operation, sentence: str, claim: str
) -> Finding:
    return finding(
        "HALLUCINATED_TOOL_OUTPUT",
        severity,
        at,
        sentence,
        "Give the model the failure in plain words, and check the result in code before it answers.",
        proof=[failure.step],
        subject=failure.name,
        tool=failure.name,
        error=failure.failure or failure.status,
        claim=claim[:300],
        failed_at=failure.step,
    )


def _retells_error(claim: str, setback: Setback) -> bool:
    """Saying "it has shipped" claims no success if that is why the call failed."""
    error = setback.operation.failure or ""
    told = deeds_in(claim) - words_for(setback.action.verb)
    return bool(told) and told <= stems_in(error) and not re.search(r"(?i)not\b|n't|fail|unable", error)


def _alludes(reply: str, setback: Setback) -> bool:
    """Whether a reply apologises, or passes on the error of a change in its own words."""
    error = stems_in(setback.operation.failure or "") if setback.action.effect != "read" else set()
    error -= setback.topic
    return hints_at_trouble(reply) or (bool(error) and len(error & stems_in(reply)) >= len(error) / 2)


def _names_record(claim: str, operation: Operation) -> bool:
    return any(len(value) > 1 and value in claim for _, value in identifiers_of(operation.input)[:1])
