"""HALLUCINATED_TOOL_OUTPUT: a claim of success that the tool results contradict."""

import re
from dataclasses import dataclass
from functools import cached_property

from agent_forensics.analysis.actions import action_of, command_of
from agent_forensics.analysis.approvals import checked_action
from agent_forensics.analysis.conversation import asks_for_tools, said_by
from agent_forensics.analysis.describe import label, quoted, why_failed
from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.language import admits_trouble, data_claims, is_english, success_claims
from agent_forensics.analysis.verbs import Action, action_named, words_for
from agent_forensics.analysis.words import figure, identifiers_of, numbers_in, stems_in, vocabulary
from agent_forensics.model.findings import Severity
from agent_forensics.model.operations import Operation

_PROBE = re.compile(r"(?:^|[|&;] *)(?:\w*grep|rg|diff|cmp|test|\[|which|pgrep|git diff)\s[^|&;]*$")
_TEST_RUN = re.compile(r"\b(?:py|unit|run_?)?tests?\b|\b(?:jest|tox|rspec|vitest)\b")
_TESTS = vocabulary("test suite pass passing")
_OPEN_KEPT = 20


@dataclass(slots=True, eq=False)
class Setback:
    """A failure that nothing has made good."""

    operation: Operation
    action: Action
    command: str
    topic: frozenset[str]  # the stems with which a reply would speak of it
    latest: bool = True  # nothing has been done since
    admitted: bool = False
    denied: bool = False  # a reply has claimed the opposite
    answered: Operation | None = None  # the last reply since


class FalseClaim(Detector):
    kinds = ("tool", "llm", "final", "decision", "error", "guardrail", "gap")
    setbacks: tuple[Setback, ...] = ()

    @cached_property
    def _done(self) -> dict[str, Operation]:
        """The last success of each tool or decision that does more than read."""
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
            self._done[operation.name] = operation
            if self.setbacks:
                self._close(operation)

    def _open(self, failure: Operation) -> None:
        command = command_of(failure)
        if failure.failure == "exit code 1" and _PROBE.search(command[-500:]):
            return  # these programs answer "no" with their exit code
        guardrail = failure.kind == "guardrail"
        action = checked_action(failure) if guardrail else action_of(failure, self.session.config)
        if failure.kind == "error":
            action = action_of_error(failure)
        tests = _TEST_RUN.search((command[:500] or failure.name).replace("_", " "))
        topic = _TESTS if tests else _topic(action) if action.command or not command else frozenset()
        others = [s for s in self.setbacks if s.operation.name != failure.name or not _retries(failure, s)]
        self.setbacks = (*others[-_OPEN_KEPT:], Setback(failure, action, command, topic))

    def _close(self, success: Operation) -> None:
        action = action_of(success, self.session.config)
        if success.kind == "decision" and action.effect in ("read", "other"):
            return
        self.setbacks = tuple(s for s in self.setbacks if not _made_good(s, success, action))
        for setback in self.setbacks:
            setback.latest = False

    def _hear(self, reply: Operation, text: str) -> None:
        if not text:
            return
        working = reply.kind == "decision" or asks_for_tools(reply)
        admitted = admits_trouble(text)
        claims = [] if admitted else success_claims(text)
        for setback in reversed(self.setbacks):
            setback.admitted |= admitted and not working
            setback.latest &= not (admitted and reply.kind == "decision" and setback.action.effect == "read")
            setback.answered = setback.answered if working else reply
            if not (admitted or setback.denied or (working and setback.command)):
                if self._contradict(setback, reply, text, claims):
                    return

    def _contradict(self, setback: Setback, reply: Operation, text: str, claims: list[str]) -> bool:
        failure = setback.operation
        claim = next((claim for claim in claims if self._is_about(setback, claim, reply)), None)
        severity: Severity = "HIGH"
        if claim is None and self._had_no_data(setback, reply) and reply.agent == failure.agent:
            claim = next(iter(data_claims(text)), None)
            if claim is None and reply.kind == "final" and (invented := self._invented(text, reply)):
                claim, severity = text, "MEDIUM"
                text = f", and {figure(invented)} appears nowhere earlier"
        if claim is None:
            return False
        for other in self.setbacks:
            other.denied |= other is setback or other.latest
        outcome = "was blocked" if failure.status == "blocked" else f"failed ({why_failed(failure)})"
        if failure.kind == "error":
            outcome = f"was recorded as an error ({why_failed(failure)})"
        self.found.append(
            finding(
                "HALLUCINATED_TOOL_OUTPUT", severity, reply,
                f"Said {quoted(claim.rstrip('.!'), 70)}, but {label(failure)} {outcome}"
                f"{text if severity == 'MEDIUM' else ''}.",
                "Give the model the failure in plain words, and check the result in code before it answers.",
                proof=[failure.step], subject=failure.name,
                tool=failure.name, error=failure.failure or failure.status, claim=claim[:300], failed_at=failure.step,
            )
        )  # fmt: skip
        return True

    def _is_about(self, setback: Setback, claim: str, reply: Operation) -> bool:
        """A claim is about the failure if it names that more than any success, or follows it directly."""
        stems = stems_in(claim)
        failure = setback.operation
        done = [(deed, action_of(deed, self.session.config)) for deed in list(self._done.values())[-50:]]
        rivals = [
            (len(stems & _topic(action)) + 2 * _names_record(claim, deed), deed)
            for deed, action in done
            if action.effect in ("write", "critical")
            and not (deed.kind == "decision" and action.verb == setback.action.verb)
        ]
        mine = len(stems & setback.topic) + 2 * _names_record(claim, failure)
        if mine and setback.action.effect != "read":
            return all(
                score < mine or (score == mine and deed.step < failure.step and deed.name != failure.name)
                for score, deed in rivals
            )
        if any(score for score, _ in rivals) or (rivals and setback.action.effect in ("read", "other")):
            return False
        if setback.action.effect == "read":
            return self._had_no_data(setback, reply)
        return setback.latest and not self._user_spoke(failure, reply)

    def _had_no_data(self, setback: Setback, reply: Operation) -> bool:
        """Whether the failed call was the agent's only source since the user last spoke."""
        failure = setback.operation
        if not setback.latest or failure.kind != "tool" or setback.action.effect in ("write", "critical"):
            return False
        for operation in reversed(self.session.operations[max(0, reply.index - 100) : reply.index]):
            if operation.kind == "user":
                break
            if operation.kind == "context" or (operation.kind == "tool" and operation.status == "success"):
                return False
        return not self._user_spoke(failure, reply)

    def _user_spoke(self, failure: Operation, reply: Operation) -> bool:
        dialogue = self.session.transcript.dialogue(reply.step, 10)
        return any(
            said.source == "user" and said.step > failure.step and at > 0 for at, said in enumerate(dialogue)
        )

    def _invented(self, text: str, reply: Operation) -> float | None:
        transcript = self.session.transcript
        if "?" in text or not is_english(text) or not transcript.is_whole(reply.step):
            return None
        for number in sorted(numbers_in(text)):
            if all(passage.source == "reply" for passage in transcript.sightings(number, reply.step)):
                return number
        return None


def action_of_error(error: Operation) -> Action:
    """What an error event named `purchase_failed` was an attempt at."""
    return action_named(re.sub(r"(?i)[_ -]?(?:fail\w*|error|declined|timeout)", "", error.name))


def _topic(action: Action) -> frozenset[str]:
    return words_for(action.verb) | action.objects


def _names_record(claim: str, operation: Operation) -> bool:
    return any(len(value) > 1 and value in claim for _, value in identifiers_of(operation.input)[:1])


def _retries(call: Operation, setback: Setback) -> bool:
    """Whether a call of the same tool is on the same record."""
    if setback.topic is _TESTS and setback.command:
        return bool(_TEST_RUN.search(command_of(call)[:500].replace("_", " ")))
    before, now = identifiers_of(setback.operation.input), identifiers_of(call.input)
    rejected = any(value in (setback.operation.failure or "") for _, value in before)
    wrong_record = rejected or "not found" in (setback.operation.failure or "").lower()
    return wrong_record or not (before and now) or not set(before).isdisjoint(now)


def _made_good(setback: Setback, success: Operation, action: Action) -> bool:
    failure = setback.operation
    if setback.action.effect == "read" or (failure.kind == "error" and not setback.action.verb):
        return True
    if success.kind == "decision":
        return failure.kind != "tool" and action.verb == setback.action.verb
    if success.name == failure.name:
        return _retries(success, setback)
    if action.effect == "read":
        return False
    if setback.action.effect == "other":
        return setback.topic is not _TESTS
    same_record = not set(identifiers_of(failure.input)[:1]).isdisjoint(identifiers_of(success.input))
    return action.verb == setback.action.verb or (same_record and action.effect == "write")
