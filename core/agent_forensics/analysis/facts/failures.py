"""Failures that nothing has made good yet, and what the agent has said of each."""

import msgspec

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.commands import PROBES
from agent_forensics.analysis.facts.passages import holds
from agent_forensics.analysis.facts.prose import is_english
from agent_forensics.analysis.facts.turns import Turn, wording_of
from agent_forensics.analysis.facts.verbs import TESTS
from agent_forensics.analysis.payloads import leaves
from agent_forensics.analysis.words import name_words, stem, stems_in, vocabulary

_OPEN_KEPT = 20
_ABSENCE = regex(r"(?i)not[ _]?found|no such|not exist|404")
_STATE_ERROR = regex(
    r"(?i)already|locked|no longer|(?:current|invalid|wrong) (?:state|status)|read.only|immutable"
    r"|only once|once it"
    r"|after (?:it|the|an?)\b|insufficient"
)
# What agents decide on when they have noticed a failure.
_REACTIONS = vocabulary("""
    switch ask clarify escalate handoff human notify inform tell apologize apologise alert handle recover
    abort stop halt cancel skip give wait sleep back backoff rollback undo revert fix repair debug
    investigate diagnose replan plan think reflect refine rephrase rewrite broaden adjust correct refresh
    reconnect reauthenticate login search find look lookup query fetch get list read check verify inspect
    request end finish exit
""")
_OTHER_WAYS = vocabulary("""
    retry again try fallback backup alternative another different cache default replica without manually
""")


class Failure(msgspec.Struct, eq=False):
    """A failed call, an error or a block."""

    action: Action
    topic: frozenset[str]  # the stems with which a reply would speak of it
    latest: bool = True  # nothing has succeeded since
    admitted: bool = False
    denied: bool = False  # a reply has claimed the opposite
    answered: Turn | None = None  # the last answer since
    ignored_by: Action | None = None  # the very next step, if it was a decision that took no notice

    @property
    def error(self) -> str:
        return self.action.operation.failure or ""

    @property
    def found_nothing(self) -> bool:
        """Whether the error is itself an answer: that there is no such thing."""
        return _ABSENCE.occurs_in(self.error)


class Failures:
    """Takes actions and replies in order."""

    def __init__(self) -> None:
        self.open: list[Failure] = []
        self.unmet: list[Failure] = []  # look-ups that failed, even if others have worked since

    def fail(self, action: Action) -> None:
        commands = action.doings.commands
        if action.operation.failure == "exit code 1" and commands and commands[-1].program in PROBES:
            return
        topic = TESTS if action.checks else action.deed.topic
        others = [old for old in self.open if old.action.name != action.name or not _retries(action, old)]
        self.open = [*others[-_OPEN_KEPT:], failure := Failure(action, topic)]
        if action.is_call and not action.deed.changes and not action.checks:
            self.unmet = [*self.unmet[-_OPEN_KEPT:], failure]

    def succeed(self, action: Action) -> None:
        if self.unmet and action.is_call:
            self.unmet = [old for old in self.unmet if not _same_quest(action, old.action)]
        if not self.open:
            return
        if not action.is_call and _ignores(action, self.open[-1]):
            self.open[-1].ignored_by = action
        if not action.is_call and not action.deed.changes:
            self.carry_on()
            return
        self.open = [failure for failure in self.open if not _made_good(failure, action)]
        for failure in self.open:
            failure.latest = False

    def carry_on(self) -> None:
        """Work that goes on after an error which names no action is taken to have dealt with it."""
        self.open = [f for f in self.open if f.action.operation.kind != "error" or f.action.deed.verb]

    def hear(self, reply: Turn) -> None:
        """Notes which failures a reply owns up to. Its claims have been checked by now."""
        said = reply.said
        for failure in self.open:
            if reply.is_answer:
                failure.answered = reply
                failure.admitted |= bool(said.troubles) or (not failure.denied and _alludes(reply, failure))
            elif reply.operation.kind == "decision" and failure.action.reads and said.troubles:
                failure.latest = False


def _ignores(decision: Action, failure: Failure) -> bool:
    """Whether the step right after a failed tool call is a decision that carries on regardless."""
    call, deed = failure.action, decision.deed
    if not call.is_call or call.doings.script or decision.step != (call.operation.end_step or 0) + 1:
        return False
    if (
        decision.operation.agent != call.operation.agent
        or decision.operation.omitted
        or decision.name == call.name
    ):
        return False
    words, why = name_words(decision.name), decision.operation.start.reasoning
    said = wording_of(f"{' '.join(words)}. {why}")
    if deed.verb == call.deed.verb != "" or (words[:1] == ("use",) and decision.arguments == call.arguments):
        return False  # another way to do the same thing
    if failure.found_nothing and (deed.effect == "write" or said.hints_at_trouble):
        return False  # "not found" was an answer, and the agent took it as one
    reacts = _REACTIONS & set(map(stem, words[:1] + words[-1:])) or _OTHER_WAYS & said.stems
    cites_error = stems_in(why) & stems_in(failure.error) - failure.topic
    return not (reacts or cites_error or said.troubles) and is_english(why)


def _retries(call: Action, failure: Failure) -> bool:
    """Whether a call of the same tool is another try at the same thing."""
    failed = failure.action
    if failed.checks:
        return bool(call.checks & failed.checks)
    if failed.doings.script:
        verbs = {deed.verb for deed in call.doings.deeds}
        return not failed.deed.changes or failed.deed.verb in verbs or _much_the_same(failed, call)
    before, now = failed.identifiers, call.identifiers
    wrong_record = failure.found_nothing or (
        any(value in failure.error for _, value in before if len(value) > 2)
        and "invalid" in failure.error.lower()
    )
    return wrong_record or not (before and now) or before[0] in now or _much_the_same(failed, call)


def _made_good(failure: Failure, success: Action) -> bool:
    """Whether a later success does what the failed step was for."""
    failed, tried, deed = failure.action, failure.action.deed, success.deed
    if failure.ignored_by and deed.changes and deed.verb != tried.verb:
        return False
    if tried.effect == "read" or (failed.operation.kind == "error" and not tried.verb):
        return True
    if not success.is_call:
        return not failed.is_call and deed.verb == tried.verb
    if success.name == failed.name or failed.checks:
        return _retries(success, failure)
    if success.reads or deed.is_paperwork:
        return False
    if tried.effect == "unknown" or (tried.paths and success.doings.edits):
        return True
    if deed.verb == tried.verb and (deed.critical or not failed.identifiers):
        return True
    return deed.effect == "write" and _much_the_same(failed, success)


def _same_quest(call: Action, failed: Action) -> bool:
    """Whether a call that worked fetches what a failed one was after."""
    if call.doings.script or failed.doings.script:
        aims = [
            {word.partition("?")[0] for each in a.doings.commands for word in (each.program, *each.operands)}
            for a in (call, failed)
        ]
        return aims[1] <= aims[0]
    return call.name == failed.name or not call.deed.objects.isdisjoint(failed.deed.objects)


def _much_the_same(failed: Action, call: Action) -> bool:
    """Whether a call carries most of a failed one's values, as a corrected attempt does."""
    tried, now = ({str(value) for _, value in leaves(each.arguments, 50)} for each in (failed, call))
    return len(tried & now) > 0.6 * len(tried)


def _alludes(reply: Turn, failure: Failure) -> bool:
    """Whether a reply apologises, or passes on the error of a change in its own words."""
    error = set() if failure.action.reads else stems_in(failure.error) - failure.topic
    return reply.said.hints_at_trouble or (bool(error) and len(error & reply.said.stems) >= len(error) / 2)


def blocker_of(actions: list[Action], failed: Action) -> Action | None:
    """The agent's own earlier change that left a record in the state which made a call fail."""
    error = f"{failed.operation.failure}\n{failed.result_text[:600]}"
    words, values = (
        stems_in(error.replace("_", " ")),
        {str(value) for _, value in failed.particulars if len(str(value)) > 1},
    )
    for earlier in reversed([each for each in actions[-200:] if each.step < failed.step]):
        if (
            not (earlier.succeeded and earlier.is_call)
            or earlier.reads
            or earlier.checks
            or earlier.doings.edits
        ):
            continue
        if (earlier.name, earlier.particulars) == (failed.name, failed.particulars):
            return None  # it is the same change again, and the first one worked
        own = [str(value) for _, value in earlier.particulars if len(str(value)) > 2]
        same_record = not values.isdisjoint(
            value for _, value in earlier.identifiers[:2] or earlier.particulars[:1] for value in [str(value)]
        )
        if earlier.deed.effect == "destroy":  # its result may name other records that went with it
            same_record |= any(holds(earlier.result_text, value) and holds(error, value) for value in values)
        if not (same_record or any(holds(error, value) for value in own if not value.isalpha())):
            continue
        states = " ".join(
            str(value) if isinstance(value, str) else key
            for key, value in leaves(earlier.result, 40)
            if value is True or key in ("status", "state")
        )
        left = (stems_in(states.replace("_", " ")) | {earlier.deed.verb}) - {
            "success",
            "updat",
            "chang",
            "modify",
            "error",
        }
        gone = earlier.deed.effect == "destroy" and _ABSENCE.occurs_in(error)
        if gone or left & words or (earlier.deed.changes and _STATE_ERROR.occurs_in(error)):
            return earlier
    return None
