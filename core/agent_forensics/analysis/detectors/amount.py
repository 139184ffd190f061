"""UNAGREED_AMOUNT: a change moved a sum of money other than the user was told, or was told nothing of."""

import re
from collections.abc import Iterator
from typing import Any

from agent_forensics.analysis.describe import label
from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.transcript import Passage
from agent_forensics.analysis.verbs import MONEY, action_named
from agent_forensics.analysis.words import (
    as_number,
    derivable,
    figure,
    money_in,
    name_words,
    numbers_in,
    sentences,
)
from agent_forensics.model.operations import Operation

_MOVEMENT = frozenset(
    {"payment", "payments", "charge", "charged", "charges", "fee", "refund", "refunded", "difference"}
)
_SUM = frozenset({"amount", "total", "charge", "charged", "fee", "refund", "refunded", "difference"})
_TO_SETTLE = re.compile(
    r"\b(?:additional|extra|remaining|differen\w+|charged?|fee|refund\w*|owe|due|pay|total cost)\b", re.I
)


class Amount(Detector):
    kinds = ("tool",)

    def see(self, operation: Operation) -> None:
        action = action_named(operation.name)
        if action.effect not in ("write", "critical") or operation.status != "success":
            return
        transcript, before = self.session.transcript, operation.step - 1
        moved = list(_movements(operation.output, action.verb in MONEY))
        dialogue = transcript.dialogue(before, 40) if moved else []
        if not any(said.source == "user" for said in dialogue[1:]) or not transcript.is_whole(operation.step):
            return
        # A record lists its old payments too; the last one that no earlier result held is this action's.
        fresh = [entry for entry in moved if not self._on_record(entry[0], before)]
        if not fresh:
            return
        amount, refund = fresh[-1]
        told = {number for said in dialogue for number in money_in(said.text)}
        if any(amount in numbers_in(said.text) for said in dialogue) or derivable(amount, told):
            return
        quote = _last_quote(dialogue[-6:])
        movement = f"the result of {label(operation)} records a {'refund' if refund else 'payment'} of {figure(amount)}"
        if quote and not (action.verb == "pay" and quote[1] <= amount <= quote[1] * 1.25):  # tax and shipping
            sentence, proof = f"The user was quoted {figure(quote[1])}, but {movement}.", [quote[0].step]
        elif not quote and not refund and action.effect == "write":
            sentence, proof = f"The user was told of no such cost beforehand, but {movement}.", []
        else:
            return
        self.found.append(
            finding(
                "UNAGREED_AMOUNT", "MEDIUM", operation, sentence,
                "Work out the sum with a tool, and have the user agree to it before the change is made.",
                proof=proof, tool=operation.name, amount=amount, quoted=quote[1] if quote else None,
            )
        )  # fmt: skip

    def _on_record(self, amount: float, step: int) -> bool:
        seen = self.session.transcript.sightings(amount, step, 50)
        return any(
            p.source == "result" and re.search(rf"(?:amount|total)\w*: -?{amount:g}", p.text) for p in seen
        )


def _movements(
    value: Any, inside: bool, refund: bool = False, depth: int = 0
) -> Iterator[tuple[float, bool]]:
    """The sums under keys that speak of a payment, and whether each is a refund."""
    if isinstance(value, list) and depth < 6:
        for item in value[-50:]:
            yield from _movements(item, inside, refund, depth + 1)
    elif isinstance(value, dict) and depth < 6:
        refund = refund or "refund" in [item for item in value.values() if isinstance(item, str)]
        for key, item in value.items():
            words = name_words(str(key))
            moves, back = inside or not _MOVEMENT.isdisjoint(words), refund or "refund" in str(key).lower()
            if moves and words and words[-1] in _SUM and (number := as_number(item)):
                yield round(abs(number), 2), back or number < 0
            else:
                yield from _movements(item, not _MOVEMENT.isdisjoint(words), back, depth + 1)


def _last_quote(dialogue: list[Passage]) -> tuple[Passage, float] | None:
    """The sum that the agent last named as one to be paid or refunded."""
    for said in reversed(dialogue):
        for sentence in reversed(sentences(said.text)) if said.source == "reply" else ():
            if (sums := money_in(sentence)) and _TO_SETTLE.search(sentence):
                return said, sums[-1]
    return None
