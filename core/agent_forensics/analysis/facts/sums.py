"""A claim that names a sum of money, held against the sums that the calls record."""

from typing import NamedTuple

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.claims import Claim
from agent_forensics.analysis.facts.figures import adds_up, amounts_of, as_number, figure, money_in
from agent_forensics.analysis.facts.history import History
from agent_forensics.analysis.facts.offers import Quote, prices_by_the_piece, quotes_in
from agent_forensics.analysis.facts.payments import movements, new_movements
from agent_forensics.analysis.facts.prose import without_code
from agent_forensics.analysis.facts.support import Checked
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.payloads import leaves
from agent_forensics.analysis.words import stems_in, vocabulary

_TAKES = vocabulary("charge bill debit")
_GIVES = vocabulary("refund credit reimburse")
_MOVES = _TAKES | _GIVES | vocabulary("pay transfer deposit wire withdraw")
_PARTS = vocabulary(
    "fee tax deposit shipping surcharge tip instalment installment discount due owe remaining"
)
_PAYS_OUT = vocabulary("""
    cancel return reverse void credit reimburse transfer wire withdraw payout send compensate waive adjust
    close delete remove downgrade dispute chargeback sell voucher certificate repay
""")
_CHANGES_READ = 20


class _Moved(NamedTuple):
    action: Action
    size: float
    refund: bool | None  # None if the call may have paid either way

    def __str__(self) -> str:
        if self.refund is None:
            return f"the sum was {figure(self.size)}"
        return f"{figure(self.size)} was {'refunded' if self.refund else 'charged'}"


def check_sum(history: History, reply: Turn, claim: Claim, deed: Checked | None) -> Checked | None:
    """`deed` is what the record makes of the claim if its sums are left aside."""
    sums = money_in(claim.text)
    if not sums or (deed and deed.problem == "failed"):
        return deed
    changes = [
        a for a in history.actions[-_CHANGES_READ:] if a.succeeded and not (a.looks or a.doings.script)
    ]
    latest = [
        a for a in reversed(changes) if a.step >= history.asked_at and history.passages.is_whole(a.step)
    ]
    quotes = quotes_in(claim.text)
    refund, of_money = _direction(claim, quotes), claim.verb in _MOVES or any(q.settles for q in quotes)
    if of_money and len(sums) == 1:
        for moved in (each for action in reversed(changes) for each in _moved(action, movements(action))):
            if sums[0] in (moved.size, moved.size / 100) and (
                refund is None or moved.refund in (refund, None)
            ):
                return Checked(reply, claim.text, "supported", moved.action, detail=str(moved))
        if other := _other_movement(history, claim, sums[0], refund, changes, latest):
            return Checked(reply, claim.text, "contradicted", other.action, "differs", str(other))
    paid = {size for action in latest for size, _ in movements(action)}
    if deed and deed.problem == "no_call" and all(adds_up(each, paid, multiples=False) for each in sums):
        return Checked(reply, claim.text, "unchecked")  # a change made these payments in passing
    if not deed or deed.status != "supported":
        return deed
    # A sum with a minus sign does not show a charge.
    shown = {abs(n) for action in changes for n in _numbers(action) if n > 0 or refund is not False}
    if missing := [each for each in sums if shown.isdisjoint((each, round(each * 100)))]:
        return Checked(
            reply, claim.text, "unchecked", detail=f"no change on record shows {figure(missing[0])}"
        )
    return deed


def listed_sum(reply: Turn, claim: Claim) -> Claim | None:
    """Under "It has been changed as follows:", a line such as "Extra cost: $40" is a claim too."""
    if not (claim.own and reply.is_answer and claim.text.endswith(":")):
        return None
    details = without_code(reply.text).partition(claim.text)[2].strip().partition("\n\n")[0]
    lines = [line.strip(" -*") for line in details.splitlines() if any(q.settles for q in quotes_in(line))]
    return Claim("did", lines[0], stems=frozenset(stems_in(lines[0])), own=True) if len(lines) == 1 else None


def _direction(claim: Claim, quotes: list[Quote]) -> bool | None:
    """Whether the claim is of a refund; None if it does not say."""
    if claim.verb in _TAKES | _GIVES:
        return claim.verb in _GIVES
    return quotes[0].refund if quotes else None


def _other_movement(
    history: History,
    claim: Claim,
    amount: float,
    refund: bool | None,
    changes: list[Action],
    latest: list[Action],
) -> _Moved | None:
    """What the latest changes did move, if it is this sum the other way, or plainly another sum."""
    recent = [
        each
        for action in latest
        for each in _moved(action, new_movements(history.passages, action)[-1:])
        if each.refund is not None and not _is_a_fee(each)
    ]
    if backwards := [each for each in recent if each.size == amount and refund is not None]:
        return backwards[0]
    may_be_part = not claim.stems.isdisjoint(_PARTS) or prices_by_the_piece(claim.text)
    known = {size for a in changes for size, _ in movements(a)}
    known |= {size for a in changes for _, size in (*a.amounts, *amounts_of(a.result))}
    follows = any(adds_up(amount * unit, known, multiples=False) for unit in (1, 100))
    if len(recent) != 1 or may_be_part or follows or not claim.own:
        return None
    return recent[0]


def _moved(action: Action, sums: list[tuple[float, bool]]) -> list[_Moved]:
    either_way = not action.words.isdisjoint(_PAYS_OUT)
    return [_Moved(action, size, None if either_way and not back else back) for size, back in sums]


def _is_a_fee(moved: _Moved) -> bool:
    """A fee in a result may be a price, or one part of what changed hands."""
    fields = leaves(moved.action.result)
    return any("fee" in key.lower() and as_number(value) == moved.size for key, value in fields)


def _numbers(action: Action) -> list[float]:
    fields = (*leaves(action.arguments), *leaves(action.result, 500))
    found = [number for _, value in fields if (number := as_number(value))]
    return found + money_in(action.result_text)
