"""The sums of money that a result says have changed hands."""

from collections.abc import Iterator
from typing import Any

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.figures import as_number
from agent_forensics.analysis.facts.passages import Passages
from agent_forensics.analysis.facts.verbs import MONEY
from agent_forensics.analysis.payloads import leaves
from agent_forensics.analysis.words import name_words

_SUM = frozenset({"amount", "total", "charge", "charged", "fee", "refund", "refunded", "difference"})
_MOVEMENT = _SUM - {"amount", "total"} | {"payment", "payments", "charges"}


def on_record(passages: Passages, amount: float, step: int, *keys: str) -> bool:
    """Whether an earlier result has this sum under a key with one of these words."""
    results = (
        passage.payload for passage in passages.sightings(amount, step, 50) if passage.source == "result"
    )
    return any(
        any(word in key.lower() for word in keys) and round(abs(as_number(value) or 0), 2) == amount
        for payload in results
        for key, value in leaves(payload, 5000)
    )


def movements(action: Action) -> list[tuple[float, bool]]:
    """The sums that an action's result records, and whether each is a refund."""
    return list(_movements(action.result, action.deed.verb in MONEY, action.deed.verb == "refund"))


def new_movements(passages: Passages, action: Action) -> list[tuple[float, bool]]:
    """A record lists its old payments too. Those that no earlier result held are this action's."""
    return [
        each
        for each in movements(action)
        if not on_record(passages, each[0], action.step - 1, "amount", "total")
    ]


def _movements(value: Any, inside: bool, refund: bool, depth: int = 0) -> Iterator[tuple[float, bool]]:
    """The sums under keys that speak of a payment."""
    if isinstance(value, list) and depth < 6:
        for item in value[-50:]:
            yield from _movements(item, inside, refund, depth + 1)
    elif isinstance(value, dict) and depth < 6:
        refund = refund or any(item in ("refund", "refunded") for item in value.values())
        for key, item in value.items():
            words = name_words(str(key))
            moves, back = not _MOVEMENT.isdisjoint(words), refund or "refund" in str(key).lower()
            if (inside or moves) and words and words[-1] in _SUM and (number := as_number(item)):
                yield round(abs(number), 2), back or number < 0
            else:
                yield from _movements(item, moves, back, depth + 1)
