"""Weak signs that a step is where a run went wrong, for when no rule fires. Each explains itself."""

import math
import re
from collections import Counter

import msgspec

from agent_forensics.analysis.actions import action_of
from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.language import admits_trouble
from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.session.conversation import asks_for_tools, turn_of
from agent_forensics.analysis.words import numbers_in
from agent_forensics.model.operations import Operation

# What each signal says about a step. Those without words only ever count against it.
SIGNALS = {
    "late": "",
    "early": "",
    "slight": "",
    "reads": "",
    "code": "",
    "trouble": "",
    "then_trouble": "",
    "changes": "it changes something",
    "failed_change": "it tried a change that failed",
    "first_failure": "it led to the run's first failure",
    "before_change": "it is the user's last word before a change",
    "rethinks": "the user changes course here",
    "assumes": "it speaks of assumed or made-up data",
    "outside": "it brings in outside material",
    "delegated": "it answers a task that another agent handed over",
    "second_try": "it is this agent's second attempt",
    "builds_on": "it draws conclusions from outside material that was just brought in",
    "feeds_answer": "a figure in the final answer first appears here",
}
_ASSUMES = regex(
    r"\b(?:assum\w+|simulat\w+|hypothetical\w*|placeholder|synthetic|mock|dummy"
    r"|(?:sample|example) data\w*|manually|guess\w*)\b",
    re.I,
)
_RETHINKS = regex(r"\b(?:actually|instead|changed my mind|on second thought|never mind)\b", re.I)
_ENDS = 300  # of a longer session, only this many operations at each end are weighed
_READ = 6000  # characters of each


class Candidate(msgspec.Struct):
    """A step, and how strongly it shows each signal, from 0 to about 1."""

    operation: Operation
    text: str
    signals: dict[str, float] = {}


def candidates_of(session: Session) -> list[Candidate]:
    """The steps at which someone chose something."""
    operations = session.operations
    if len(operations) > 2 * _ENDS:
        operations = operations[:_ENDS] + operations[-_ENDS:]
    steps = [
        Candidate(operation, turn.text[:_READ] if (turn := turn_of(operation)) else "")
        for operation in operations
        if operation.kind in ("user", "llm", "tool", "decision", "context", "error", "final")
    ]
    _mark_actions(session, steps)
    _mark_content(steps)
    chosen = [step for step in steps if _is_choice(step)] or steps
    _mark_places(chosen)
    return chosen


def _is_choice(step: Candidate) -> bool:
    """A request for tools is weighed as those calls, and a call without arguments as the reply before it."""
    operation = step.operation
    if operation.kind == "llm":
        return not asks_for_tools(operation)
    return not is_echo(operation)


def is_echo(call: Operation) -> bool:
    """Whether a tool's turn in a transcript only ran what the speaker before it wrote."""
    return (
        call.kind == "tool"
        and call.start.source_index is not None
        and not call.input
        and not call.detail("call_id")
    )


def _mark_actions(session: Session, steps: list[Candidate]) -> None:
    failed_before = False
    last_user: Candidate | None = None
    for at, step in enumerate(steps):
        operation, signals = step.operation, step.signals
        if operation.kind == "user":
            last_user = step
        action = action_of(operation, session.config) if operation.kind in ("tool", "decision") else None
        effect, changes = (action.effect, action.changes) if action else ("", False)
        signals["changes"], signals["reads"] = changes, bool(effect) and not changes
        signals["failed_change"] = changes and operation.failed
        if changes and last_user:
            last_user.signals["before_change"] = 1
        if operation.failed and not failed_before and not _shrugged_off(effect, steps[at + 1 : at + 6]):
            failed_before = True
            steps[at - 1 if at and is_echo(operation) else at].signals["first_failure"] = 1


def _shrugged_off(effect: str, following: list[Candidate]) -> bool:
    """A look-up that fails, and is soon followed by a call that works, is ordinary."""
    calls = (step.operation for step in following if step.operation.kind == "tool")
    return effect == "read" and any(call.status == "success" for call in calls)


def _mark_content(steps: list[Candidate]) -> None:
    figures: set[float] = set()
    replies = [step for step in steps if step.operation.kind in ("llm", "final") and len(step.text) > 20]
    answer = {number for number in numbers_in(replies[-1].text) if number > 10} if replies else set()
    for at, step in enumerate(steps):
        operation, text, signals = step.operation, step.text, step.signals
        fresh = {number for number in numbers_in(text) if number > 10} - figures
        figures |= fresh
        if operation.kind not in ("llm", "final"):
            signals["rethinks"] = operation.kind == "user" and at > 1 and bool(_RETHINKS.search(text))
            continue
        signals["slight"] = len(text) < 100
        signals["outside"] = "://" in text and "```" not in text
        signals["code"] = "```" in text
        signals["trouble"] = admits_trouble(text[:600])
        signals["assumes"] = at > 0 and bool(_ASSUMES.search(text))
        signals["feeds_answer"] = (
            at > 0 and step is not replies[-1] and bool(fresh & answer) if replies else 0
        )
        following = steps[at + 1] if at + 1 < len(steps) else None
        signals["then_trouble"] = bool(
            following and following.operation.kind != "tool" and admits_trouble(following.text[:600])
        )


def _mark_places(steps: list[Candidate]) -> None:
    turns: Counter[str] = Counter()
    several = len({step.operation.agent for step in steps}) > 1
    for at, step in enumerate(steps):
        operation, signals = step.operation, step.signals
        if not several:
            # In a conversation the opening turns only gather facts; in a team, early errors carry furthest.
            signals["early"] = 1 - (at + 1) / len(steps)
            continue
        turns[operation.agent] += 1
        signals["late"] = math.log(turns[operation.agent] * (at + 1)) / 4
        previous = steps[at - 1] if at else step
        asked = previous.operation.agent != operation.agent and len(previous.text) < len(step.text) / 2
        signals["delegated"] = asked and previous.operation.kind == operation.kind == "llm"
        signals["builds_on"] = at > 0 and previous.signals.get("outside", 0) and not signals["delegated"]
        signals["second_try"] = turns[operation.agent] == 2 and signals["delegated"]
