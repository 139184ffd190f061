"""Follows the values that an operation used back to where they first appeared."""

from agent_forensics.analysis.facts.figures import as_number, figure, identifiers_of, marked_values, money_in
from agent_forensics.analysis.facts.passages import Passage
from agent_forensics.analysis.facts.reader import Facts
from agent_forensics.analysis.payloads import leaves
from agent_forensics.analysis.session.conversation import said_by
from agent_forensics.analysis.session.describe import label
from agent_forensics.model.findings import Sighting, Trail
from agent_forensics.model.operations import Operation

_MOST_VALUES = 8
_MOST_SIGHTINGS = 5


def trails(facts: Facts, operation: Operation) -> list[Trail]:
    """The values that an operation used, each followed from where it first appeared."""
    spoken = operation.kind in ("llm", "final")
    use = Sighting(
        operation.step,
        operation.agent,
        "this reply" if spoken else f"used by {label(operation) or 'the user'}",
    )
    # A command is the agent's own wording, and no value that it took from somewhere.
    command = facts.action_of(operation).doings.script if operation.kind == "tool" else ""
    found = []
    for key, value, seen in origins(facts, operation):
        if value == command:
            continue
        sightings = [Sighting(p.operation.step, p.operation.agent, p.where) for p in seen]
        found.append(Trail(value, key, [*sightings, use]))
    return found


def origins(facts: Facts, operation: Operation) -> list[tuple[str, str, list[Passage]]]:
    """Each value's key and spelling, with the first passages that held it."""
    passages = facts.passages
    # A model's reply comes after its own request, which is where a framework's user turns show.
    upto = operation.step if operation.kind == "llm" else operation.step - 1
    found = []
    for key, value in _values(operation)[:_MOST_VALUES]:
        seen = passages.sightings(value, upto, _MOST_SIGHTINGS)
        if not seen and isinstance(value, str) and (number := as_number(value)):
            seen = passages.sightings(number, upto, _MOST_SIGHTINGS)
        # A result that is sent on to the model is still that one result.
        results = [passage for passage in seen if passage.source == "result"]
        seen = [p for p in seen if p not in results[1:] or p.operation.kind != "llm"]
        if seen or passages.is_whole(upto):  # else it may have come from what was left out
            found.append((key, value if isinstance(value, str) else figure(value), seen))
    return found


def _values(operation: Operation) -> list[tuple[str, str | float]]:
    if operation.kind in ("llm", "final"):
        text = said_by(operation)[:5000]
        return [
            *(("text", code) for code in marked_values(text)),
            *(("amount", n) for n in dict.fromkeys(money_in(text))),
        ]
    if operation.kind not in ("tool", "decision", "guardrail", "approval", "handoff"):
        return []
    values: dict[str | float, str] = {value: key for key, value in identifiers_of(operation.input)}
    for key, value in leaves(operation.input, 50):
        if key in ("from_agent", "to_agent", "intent", "action") or str(value) in values:
            continue
        if isinstance(value, str):
            for part in [value] if 2 < len(value) <= 40 else marked_values(value):
                values.setdefault(part, key)
        elif (number := as_number(value)) and abs(number) >= 10:
            values.setdefault(abs(number), key)
    return [(key, value) for value, key in values.items()]
