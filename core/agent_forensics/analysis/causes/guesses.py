"""Where to look when no rule fired: a fixed order of places, each with its reason. Nothing is fitted."""

from collections.abc import Iterator

from agent_forensics.analysis.facts.reader import Facts
from agent_forensics.analysis.session.describe import called, fate, gist, label
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line

_TURNS_READ = 300
_REPORT = 200  # characters; a shorter reply is only a remark

GUESS = "A guess: "


def guesses(facts: Facts) -> Iterator[tuple[Operation, str]]:
    """Steps with the reason to suspect each, the likeliest first. One may come up more than once."""
    for operation, why in _places(facts):
        yield author_of(facts, operation), f"{GUESS}{why}. {_what(operation)}"


def author_of(facts: Facts, call: Operation) -> Operation:
    """A tool that only ran what the speaker before it wrote passes the blame to that speaker."""
    before = facts.timeline.operations[max(0, call.index - 1)]
    echo = (
        call.kind == "tool"
        and call.start.source_index is not None
        and not (call.input or call.detail("call_id"))
    )
    return before if echo and before.kind == "llm" else call


def _places(facts: Facts) -> Iterator[tuple[Operation, str]]:
    answers = [turn for turn in facts.dialogue[:_TURNS_READ] if turn.is_answer and turn is not facts.brief]
    failures = sorted({*facts.failures.open, *facts.failures.unmet}, key=lambda failure: failure.action.step)
    changes = [action for action in facts.actions if action.deed.changes and not action.deed.is_paperwork]
    for failure in [each for each in failures if each.action.deed.changes or each.action.checks][:1]:
        yield failure.action.operation, "it is the first failure that was never made good"
    last = next(
        (turn for turn in reversed(facts.dialogue[-6:]) if turn.is_answer and turn.said.figures), None
    )
    # Where no call is on record, a speaker may have had a source that does not show.
    if last and facts.actions and (unsourced := facts.values.first_unsourced(last)):
        value, passage = unsourced
        yield (
            passage.operation,
            f"{one_line(value, 30)}, which the answer gives, first appears here, with no source",
        )
    for turn in [each for each in answers[:-1] if each.said.made_up_data][:1]:
        yield turn.operation, "it is the first to work from assumed or made-up data"
    # Where a tool runs whatever a speaker wrote, a later success is of other code, and mends nothing.
    for action in [each for each in facts.actions if each.operation.failed and not each.arguments][:1]:
        yield action.operation, "it is the first failure"
    for action in changes[:1]:
        yield action.operation, "it is the first change that the agent made"
    lead = facts.dialogue[0].operation.agent if facts.brief else answers[0].operation.agent if answers else ""
    for turn in [each for each in answers if each.operation.agent != lead and len(each.text) > _REPORT][:3]:
        yield turn.operation, "it is among the first reports from another agent, on which the rest built"
    for action in changes[-1:]:
        yield action.operation, "it is the last change that the agent made"
    for turn in [each for each in facts.dialogue[-6:] if each.is_answer][-1:]:
        yield turn.operation, "it is the answer, and nothing before it went visibly wrong"
    for failure in failures[:1]:
        yield failure.action.operation, "it failed"
    for action in [] if changes else facts.actions[:-3:-1]:
        yield action.operation, "it is among the last look-ups, on which the answer rests"
    for action in facts.actions[:3]:
        yield action.operation, "it is among the agent's first steps"


def _what(operation: Operation) -> str:
    if operation.kind in ("tool", "decision", "context", "error"):
        return f"{called(operation)} {fate(operation)}." if operation.failed else f"{called(operation)}."
    said = gist(operation, 70).removeprefix("→ ")
    return f"“{said}”" if said else label(operation)
