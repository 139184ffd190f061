"""UNAGREED_AMOUNT: a change moved a sum of money other than the user was told, or was told nothing of."""

import re
from collections.abc import Iterator
from typing import Any

from agent_forensics.analysis.consent import EXTRAS
from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.session.describe import label
from agent_forensics.analysis.transcript import Passage
from agent_forensics.analysis.verbs import MONEY, action_named
from agent_forensics.analysis.words import as_number, derivable, figure, money_in, name_words, sentences
from agent_forensics.messages import spelled
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation

_SUM = frozenset({"amount", "total", "charge", "charged", "fee", "refund", "refunded", "difference"})
_MOVEMENT = _SUM - {"amount", "total"} | {"payment", "payments", "charges"}
_TO_SETTLE = regex(r"\b(?:additional|extra|remaining|differen\w+|charged?|fee|refund\w*|owe|due)\b", re.I)
_BACK = regex(r"\b(?:refund\w*|reimburs\w+|credited|back|sav\w+|receive|cheaper|less|lower)\b|-[$€£]", re.I)
_DUE = regex(r"\b(?:additional|extra|charged?|owe|due|pay|cover)\b", re.I)
_PRICING = regex(r"\b(?:pay|costs?|total|comes to)\b", re.I)
_NOT_A_PRICE = regex(
    r"(?:budget|balance|limit|up to|under|within|paid|payment was)\b[^$€£.,]{0,25}[$€£][\d,.]+"
    r"|[$€£][\d,.]+\W{1,3}(?:budget|balance|limit|gift|certificate|voucher)",
    re.I,
)
_BY_THE_PIECE = regex(r"\d\W{0,3} (?:per|each|apiece)\b|\b(?:per \w+|each)\b[^.\n$€£]{0,30}[$€£]", re.I)


class Amount(Detector):
    kinds = ("tool",)
    _charge: tuple[float, Finding] | None = None  # the last payment that was reported

    def see(self, operation: Operation) -> None:
        action = action_named(operation.name)
        if not action.changes or operation.status != "success":
            return
        transcript, before = self.session.transcript, operation.step - 1
        moved = list(_movements(operation.output, action.verb in MONEY))
        if self._charge and (self._charge[0], True) in moved:
            (_, charged), self._charge = self._charge, None
            charged.severity = "LOW"
            charged.description += f" It was refunded at step {operation.step}."
        dialogue = transcript.dialogue(before, 40) if moved else []
        if not any(said.source == "user" for said in dialogue[1:]) or not transcript.is_whole(operation.step):
            return
        # A record lists its old payments too; the last one that no earlier result held is this action's.
        fresh = [entry for entry in moved if not self._on_record(entry[0], before)]
        if not fresh or (action.verb == "cancel" and fresh[-1][1]):
            return
        amount, refund = fresh[-1]
        quote = _last_quote(dialogue[-6:], refund)
        # An earlier, higher price does not count once the user has been given a lower one.
        since = quote[0].step if quote and not refund and amount > quote[1] else 0
        told = [said for said in dialogue if said.step >= since]
        backwards = quote and quote[1] == amount and _promises_refund(quote[0].text) is (not refund)
        if not backwards and self._follows_from(amount, told, before):
            return
        kind = "refund" if refund else "payment"
        movement = f"the result of {label(operation)} records a {kind} of {figure(amount)}"
        if quote and backwards:
            promised = "to pay" if refund else "of a refund of"
            sentence, proof = (
                f"The user was told {promised} {figure(amount)}, but {movement}.",
                [quote[0].step],
            )
        elif quote and (refund or amount > quote[1] * (EXTRAS if action.verb == "pay" else 1)):
            sentence, proof = f"The user was last quoted {figure(quote[1])}, but {movement}.", [quote[0].step]
        elif not quote and not refund and action.effect == "write":
            sentence, proof = f"The user was told of no such cost beforehand, but {movement}.", []
        else:
            return
        # A list price that was called the sum to pay harms nobody who is then refunded.
        windfall = refund and quote and not backwards and self._is_list_price(*quote)
        self.found.append(
            finding(
                "UNAGREED_AMOUNT",
                "LOW" if windfall else "MEDIUM",
                operation,
                sentence,
                "Work out the sum with a tool, and have the user agree to it before the change is made.",
                proof=proof,
                tool=operation.name,
                amount=amount,
                quoted=quote[1] if quote else None,
            )
        )
        if not refund:
            self._charge = (amount, self.found[-1])

    def _follows_from(self, amount: float, told: list[Passage], step: int) -> bool:
        """Whether the user could work the sum out from the prices that they were told, and what they paid."""
        prices = {price for said in told for price in money_in(_NOT_A_PRICE.sub("", said.text))}
        by_the_piece = any(_BY_THE_PIECE.search(said.text) for said in told)
        if derivable(amount, prices, multiples=by_the_piece):
            return True
        old_prices = {
            round(price + change, 2) for price in sorted(prices)[-20:] for change in (amount, -amount)
        }
        return any(self._on_record(old, step, "price|amount|total") for old in old_prices if old > 0)

    def _is_list_price(self, said: Passage, amount: float) -> bool:
        """Whether a sum that the user was to pay stands among the prices of some look-up."""
        first = self.session.transcript.sightings(amount, said.step, 1)
        listed = first and first[0].source == "result" and "price" in spelled(first[0].operation.output)
        return bool(listed) and not _promises_refund(said.text)

    def _on_record(self, amount: float, step: int, keys: str = "amount|total") -> bool:
        seen = self.session.transcript.sightings(amount, step, 50)
        stated = re.compile(rf"(?:{keys})\w*: -?(\d+(?:\.\d+)?)")
        results = (passage.text for passage in seen if passage.source == "result")
        return any(round(float(number), 2) == amount for text in results for number in stated.findall(text))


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
            moves, back = not _MOVEMENT.isdisjoint(words), refund or "refund" in str(key).lower()
            if (inside or moves) and words and words[-1] in _SUM and (number := as_number(item)):
                yield round(abs(number), 2), back or number < 0
            else:
                yield from _movements(item, moves, back, depth + 1)


def _promises_refund(reply: str) -> bool | None:
    """Which way a reply says that money will go; None if it says both or neither."""
    back, due = bool(_BACK.search(reply)), bool(_DUE.search(reply))
    return back if back != due else None


def _last_quote(dialogue: list[Passage], refund: bool) -> tuple[Passage, float] | None:
    """The sum that the agent last named as one to be settled. A new price says nothing against a refund."""
    for said in reversed(dialogue):
        for sentence in reversed(sentences(said.text)) if said.source == "reply" else ():
            sums = money_in(_NOT_A_PRICE.sub("", sentence))
            named = _TO_SETTLE.search(sentence) or (not refund and _PRICING.search(sentence))
            if sums and named and "exceed" not in sentence:
                return said, sums[-1]
    return None
