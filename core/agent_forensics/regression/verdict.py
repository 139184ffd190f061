"""Decides whether a replayed run still has the bug. When in doubt, it has."""

import dataclasses
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.session.describe import quoted
from agent_forensics.messages import spelled, stored_reply
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation
from agent_forensics.regression.likeness import Likeness, carries
from agent_forensics.regression.player import Departures
from agent_forensics.replay.tape import calls_around

# What code says to a user in place of a model's bad reply, as against a status line such as "Ticket closed".
_DECLINES = re.compile(
    r"\b(?:sorry|apolog\w+|unfortunately|afraid|cannot|unable|not|\w+n['\u2019]t|fail(?:ed|ure)|went wrong"
    r"|declined|try again|escalat\w+|colleague)\b|\berror\b",
    re.IGNORECASE,
)


@dataclass
class Checks:
    """What a test asks of the run."""

    findings: Sequence[str] = ()
    says: Sequence[str] = ()
    never_says: Sequence[str] = ()
    calls: Sequence[str] = ()
    never_calls: Sequence[str] = ()

    def unmet(self, operations: Sequence[Operation]) -> Iterator[str]:
        """All but the findings."""
        answer, called = answer_of(operations), {call.name for call in tool_calls(operations)}
        if not answer and (self.says or self.never_says):
            yield "The agent gave no answer to check. Pass what it tells the user to case.finish()."
        elif answer:
            for text in self.says:
                if text.casefold() not in answer.casefold():
                    yield f"The answer lacks {quoted(text)}. It is {quoted(answer, 200)}."
            for text in self.never_says:
                if text.casefold() in answer.casefold():
                    yield f"The answer still has {quoted(text)}. It is {quoted(answer, 200)}."
        yield from (f"The agent did not call {name}." for name in self.calls if name not in called)
        yield from (f"The agent still called {name}." for name in self.never_calls if name in called)


def is_named(finding: Finding, name: str) -> bool:
    """A name is a type, or `TYPE:subject`."""
    kind, _, subject = name.partition(":")
    return finding.type.upper() == kind.upper() and subject in ("", finding.subject)


def text_of(operation: Operation) -> str:
    """What a model call or a final answer says."""
    if operation.kind == "final" and isinstance(operation.output, dict):
        response = operation.output.get("response")
        if isinstance(response, dict):
            return spelled(response)
    return stored_reply(operation.end).message.text if operation.end else ""


def answer_of(operations: Sequence[Operation]) -> str:
    """The last final answer, or else the model's last reply."""
    for kind in ("final", "llm"):
        if said := [operation for operation in operations if operation.kind == kind]:
            return text_of(said[-1])
    return ""


def tool_calls(operations: Sequence[Operation]) -> list[Operation]:
    return [operation for operation in operations if operation.kind == "tool"]


def stands_for_answer(returned: str, reply: str, checks: Checks) -> bool:
    """Whether what an agent returned or printed is what its user got, in place of the model's reply.

    Taking a mere status line for that would hide the reply, and pass the test with the bug still there.
    """
    is_expected = any(text.casefold() in returned.casefold() for text in checks.says)
    return carries(returned, reply) or is_expected or bool(_DECLINES.search(returned))


def as_delivered(run: Session, recorded: Sequence[Operation]) -> Session:
    """The run without the bad replies that the agent kept from its user, and with the user's request."""
    answers = {text_of(it) for it in recorded if it.kind == "final"} or {answer_of(recorded)}
    asked = [it.input for it in recorded if it.kind == "user"]
    withheld: set[Operation] = set()
    last: str | None = None  # of the turn, going backwards
    for operation in reversed(run.operations):
        text = text_of(operation) if operation.kind in ("llm", "final") else ""
        if operation.kind == "user" and any(carries(operation.input, it) for it in asked):
            last = None
        elif last is None:
            last = text if operation.kind == "final" else None
        elif text and not carries(text, last) and any(carries(text, answer) for answer in answers):
            withheld.add(operation)
    events = []
    if asked and not any(operation.kind == "user" for operation in run.operations):
        events.append(next(it.start for it in recorded if it.kind == "user"))  # its caller recorded that
    for event, operation in zip(run.events, run.by_step, strict=True):
        if operation not in withheld or event.event_type == "llm_call_start":
            events.append(event)
        elif operation.kind == "llm":
            events.append(dataclasses.replace(event, output_data=event.output_data | {"response": ""}))
    delivered = run.empty_twin(lambda: math.inf)  # the run is over, so a call that has not ended never will
    delivered.extend(events)
    return delivered


def acts_the_same(run: Sequence[Operation], recorded: Sequence[Operation], like: Likeness) -> bool:
    """Whether its tool calls and its answer, which are all that a user meets, are the recorded ones."""

    def calls(operations: Sequence[Operation]) -> list[Any]:
        return [[it.name, it.input] for it in tool_calls(operations) if not calls_around(it)]

    then, now = answer_of(recorded), answer_of(run)
    says_the_same = not (then and now) or carries(then, now) or like.same(then, now)
    return says_the_same and like.all_same(calls(recorded), calls(run))


def works_the_same(
    run: Sequence[Operation], recorded: Sequence[Operation], departures: Departures, like: Likeness
) -> bool:
    """Whether nothing else has changed that could rid it of a finding."""
    if departures.reworded or departures.new_replies:
        return False
    if sum(it.kind == "llm" for it in run) < sum(
        it.kind == "llm" and not calls_around(it) for it in recorded
    ):
        return False
    notes = [[it.start.event_type, it.input] for it in recorded if it.start is it.end]
    return all(
        any(like.same(note, [it.start.event_type, it.input]) for note in notes)
        for it in run
        if it.start is it.end and it.kind not in ("user", "final")
    )
