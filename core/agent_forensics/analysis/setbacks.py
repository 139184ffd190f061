"""A failure that is still open: what it was an attempt at, and which later steps answer it."""

import re

import msgspec

from agent_forensics.analysis.actions import action_of, command_of
from agent_forensics.analysis.approvals import checked_action
from agent_forensics.analysis.config import Config
from agent_forensics.analysis.language import admits_trouble, hints_at_trouble, is_english
from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.verbs import Action, action_named, words_for
from agent_forensics.analysis.words import identifiers_of, leaves, name_words, stem, stems_in, vocabulary
from agent_forensics.model.operations import Operation

_PROBE = regex(r"(?:^|[|&;] *)(?:\w*grep|rg|diff|cmp|test|\[|which|pgrep|git diff)\s[^|&;]*$")
_TEST_RUN = regex(r"\b(?:py|unit|run_?)?tests?\b|\b(?:jest|tox|rspec|vitest)\b")
TESTS = vocabulary("test suite pass passing")
# What agents decide on when they have noticed a failure.
_REACTIONS = vocabulary("""
    switch ask clarify escalate handoff human notify inform tell apologize apologise alert handle recover
    abort stop halt cancel skip give wait sleep back backoff rollback undo revert fix repair debug
    investigate diagnose replan plan think reflect refine rephrase rewrite broaden adjust correct refresh
    reconnect reauthenticate login search find look lookup query fetch get list read check verify inspect
    request end finish exit
""")
_CHECKS = vocabulary("verify validate")
_OTHER_WAYS = vocabulary("""
    retry again try fallback backup alternative another different cache default replica without manually
""")
ABSENCE = regex(r"not[ _]found|no such|not exist|404", re.I)


class Setback(msgspec.Struct, eq=False):
    """A failure that nothing has made good."""

    operation: Operation
    action: Action
    command: str
    topic: frozenset[str]  # the stems with which a reply would speak of it
    latest: bool = True  # nothing has been done since
    admitted: bool = False
    denied: bool = False  # a reply has claimed the opposite
    answered: Operation | None = None  # the last reply since
    ignored_by: Operation | None = None  # the very next step, if it was a decision that took no notice

    @property
    def verb(self) -> str:
        """The word of a tool's name that a reply would put in the past tense; none for a look-up."""
        looks = self.action.effect == "read" and self.action.verb not in _CHECKS
        if self.operation.kind != "tool" or self.command or looks:
            return ""
        words = name_words(re.split(r"__|[./:]", self.operation.name)[-1])
        verb = next((word for word in words if stem(word) == self.action.verb), words[0] if words else "")
        return verb if len(verb) > 2 else ""


def setback_of(failure: Operation, config: Config) -> Setback | None:
    """What a failed call, an error or a block leaves undone."""
    command = command_of(failure)
    if failure.failure == "exit code 1" and _PROBE.search(command[-500:]):
        return None  # these programs answer "no" with their exit code
    guardrail = failure.kind == "guardrail"
    action = checked_action(failure) if guardrail else action_of(failure, config)
    if failure.kind == "error":
        action = _attempt_behind(failure)
    tests = _TEST_RUN.search((command[:500] or failure.name).replace("_", " "))
    topic = TESTS if tests else topic_of(action) if action.command or not command else frozenset()
    return Setback(failure, action, command, topic)


def ignores(decision: Operation, setback: Setback) -> bool:
    """Whether the step right after a failed tool call is a decision that carries on regardless."""
    failure, action = setback.operation, action_named(decision.name)
    if failure.kind != "tool" or setback.command or decision.step != (failure.end_step or 0) + 1:
        return False
    if decision.agent != failure.agent or decision.omitted or decision.name == failure.name:
        return False
    words, why = name_words(decision.name), decision.start.reasoning
    said = f"{' '.join(words)}. {why}"
    if action.verb == setback.action.verb != "" or (
        words[:1] == ("use",) and decision.input == failure.input
    ):
        return False  # another way to do the same thing
    if ABSENCE.search(failure.failure or "") and (action.effect == "write" or hints_at_trouble(said)):
        return False  # "not found" was an answer, and the agent took it as one
    reacts = _REACTIONS & set(map(stem, words[:1] + words[-1:])) or _OTHER_WAYS & stems_in(said)
    cites_error = stems_in(why) & stems_in(failure.failure or "") - setback.topic
    return not (reacts or cites_error or admits_trouble(said)) and is_english(why)


def topic_of(action: Action) -> frozenset[str]:
    """The stems with which a reply would speak of an action."""
    return words_for(action.verb) | action.objects


def retries(call: Operation, setback: Setback) -> bool:
    """Whether a call of the same tool is on the same record."""
    if setback.topic is TESTS and setback.command:
        return bool(_TEST_RUN.search(command_of(call)[:500].replace("_", " ")))
    before, now = identifiers_of(setback.operation.input), identifiers_of(call.input)
    rejected = any(value in (setback.operation.failure or "") for _, value in before)
    wrong_record = rejected or "not found" in (setback.operation.failure or "").lower()
    return wrong_record or not (before and now) or before[0] in now or _much_the_same(setback.operation, call)


def made_good(setback: Setback, success: Operation, action: Action) -> bool:
    """Whether a later success does what the failed step was for."""
    failure = setback.operation
    if setback.ignored_by and action.changes and action.verb != setback.action.verb:
        return False
    if setback.action.effect == "read" or (failure.kind == "error" and not setback.action.verb):
        return True
    if success.kind == "decision":
        return failure.kind != "tool" and action.verb == setback.action.verb
    if success.name == failure.name:
        return retries(success, setback)
    if action.effect == "read":
        return False
    if setback.action.effect == "other":
        return setback.topic is not TESTS
    if action.verb == setback.action.verb and (
        action.effect == "critical" or not identifiers_of(failure.input)
    ):
        return True
    return action.effect == "write" and _much_the_same(failure, success)


def _much_the_same(failure: Operation, call: Operation) -> bool:
    """Whether a call carries most of a failed one's values, as a corrected attempt does."""
    tried, now = ({str(value) for _, value in leaves(each.input, 50)} for each in (failure, call))
    return len(tried & now) > 0.6 * len(tried)


def _attempt_behind(error: Operation) -> Action:
    """What an error event named `purchase_failed` was an attempt at."""
    return action_named(re.sub(r"(?i)[_ -]?(?:fail\w*|error|declined|timeout)", "", error.name))
