"""A claim that a sum was charged or refunded, held against the sums that the results record."""

from collections.abc import Sequence

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.claims import Claim
from agent_forensics.analysis.facts.figures import adds_up, amounts_of, as_number, figure
from agent_forensics.analysis.facts.history import History
from agent_forensics.analysis.facts.offers import prices_by_the_piece, prices_in, quotes_in
from agent_forensics.analysis.facts.payments import movements, new_movements
from agent_forensics.analysis.facts.prose import without_code
from agent_forensics.analysis.facts.support import Checked
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.payloads import leaves
from agent_forensics.analysis.words import stems_in, vocabulary

_PARTS = vocabulary(
    "fee tax deposit shipping surcharge tip instalment installment discount due owe remaining"
)  # of a total
_PAYS_OUT = vocabulary("""
    cancel return reverse void credit reimburse transfer wire withdraw payout send compensate waive adjust
    close delete remove downgrade dispute chargeback sell voucher certificate
""")
_CHANGES_READ = 20


def check_sum(history: History, reply: Turn, claim: Claim) -> Checked | None:
    """None unless the claim names one sum, and a change since the user's last word has moved money."""
    quotes = quotes_in(claim.text) if claim.own and len(prices_in(claim.text)) == 1 else []
    if not quotes or not quotes[0].settles or prices_by_the_piece(claim.text):
        return None
    amount, refund = quotes[0].amount, quotes[0].refund
    changes = [
        a for a in history.actions[-_CHANGES_READ:] if a.succeeded and a.deed.changes and not a.doings.script
    ]
    moved = [(a, *each) for a in reversed(changes) for each in _moved(a, movements(a))]
    for action, size, back in moved:
        if amount in (size, size / 100) and (refund is None or back in (refund, None)):
            return Checked(reply, claim.text, "supported", action, detail=_movement(amount, back))
    recent = [
        (action, *each)
        for action in reversed(changes)
        if action.step >= history.asked_at and history.passages.is_whole(action.step)
        for each in _moved(action, new_movements(history.passages, action)[-1:])
        if each[1] is not None and not _is_a_fee(action, each[0])
    ]
    backwards = [each for each in recent if each[1] == amount]
    may_be_part = not claim.stems.isdisjoint(_PARTS)
    if not backwards and (len(recent) != 1 or may_be_part or _follows(amount, moved, changes)):
        return None
    action, size, back = (backwards or recent)[0]
    return Checked(reply, claim.text, "contradicted", action, "differs", _movement(size, back))


def listed_sum(reply: Turn, claim: Claim) -> Claim | None:
    """Under "It has been changed as follows:", a line such as "Extra cost: $40" is a claim too."""
    if not (claim.own and reply.is_answer and claim.text.endswith(":")):
        return None
    details = without_code(reply.text).partition(claim.text)[2].strip().partition("\n\n")[0]
    lines = [
        line.strip(" -*") for line in details.splitlines() if any(each.settles for each in quotes_in(line))
    ]
    return Claim("did", lines[0], stems=frozenset(stems_in(lines[0])), own=True) if len(lines) == 1 else None


def _moved(action: Action, sums: list[tuple[float, bool]]) -> list[tuple[float, bool | None]]:
    """Each sum with whether it is a refund, or None if the call may as well have paid it out."""
    either_way = not action.words.isdisjoint(_PAYS_OUT)
    return [(size, None if either_way and not back else back) for size, back in sums]


def _is_a_fee(action: Action, size: float) -> bool:
    """A fee in a result may be a price, or one part of what changed hands."""
    return any("fee" in key.lower() and as_number(value) == size for key, value in leaves(action.result))


def _follows(
    amount: float, moved: Sequence[tuple[Action, float, bool | None]], changes: list[Action]
) -> bool:
    """Whether it is some of the recorded sums together, or any other sum of these calls."""
    known = {size for _, size, _ in moved} | {
        size for action in changes for _, size in (*action.amounts, *amounts_of(action.result))
    }
    return adds_up(amount, known, multiples=False) or adds_up(amount * 100, known, multiples=False)


def _movement(amount: float, refund: bool | None) -> str:
    if refund is None:
        return f"the sum was {figure(amount)}"
    return f"{figure(amount)} was {'refunded' if refund else 'charged'}"
