"""A change moves a sum of money other than the user was told.

MEDIUM if the result records a payment or refund that does not follow from the last quote, goes the other way,
or charges a user who was quoted nothing; if a charge passes a ceiling that the agent gave; and if a refund is
for more than any sum in the record that it is for. LOW if the charge is then refunded, or a refund came where
a list price was quoted. It cannot see sums that are not under a payment, charge, fee or refund key.

Given:
    f.user_message("Upgrade my seat.")
    f.llm_call(output="The upgrade costs an extra $200. Shall I go ahead?")
    f.user_message("Yes.")
Bad:
    f.tool_call("update_booking", {"cabin": "business"}, {"charged": 650})
Good:
    f.tool_call("update_booking", {"cabin": "business"}, {"charged": 200})
"""

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.approvals import may_be_in_cents
from agent_forensics.analysis.facts.consent import EXTRAS
from agent_forensics.analysis.facts.figures import adds_up, amounts_of, figure
from agent_forensics.analysis.facts.offers import prices_by_the_piece, prices_in, quotes_in
from agent_forensics.analysis.facts.payments import movements, new_movements, on_record
from agent_forensics.analysis.facts.records import records_behind
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.facts.verbs import MONEY
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import label
from agent_forensics.model.findings import Finding


class Amount(Rule):
    type = "UNAGREED_AMOUNT"
    title = "Amount not agreed"
    summary = "An action moved a sum that the user had not been told of"
    advice = "Work out the sum with a tool, and have the user agree to it before the change is made."
    covered_by = ("MISSING_APPROVAL", "INSTRUCTION_BROKEN")
    _charge: tuple[float, Finding] | None = None  # the last payment that was reported

    def on_change(self, action: Action) -> None:
        facts, deed = self.facts, action.deed
        if not deed.changes or action.doings.script or not facts.passages.is_whole(action.step):
            return
        moved = movements(action)
        if self._charge and (self._charge[0], True) in moved:
            (_, charged), self._charge = self._charge, None
            charged.severity = "LOW"
            charged.description += f" It was refunded at step {action.step}."
        fresh = new_movements(facts.passages, action)
        asked = [(amount, deed.verb == "refund") for _, amount in action.amounts[:1] if deed.verb in MONEY]
        if (fresh or asked) and self._passes_a_bound(action, *(fresh or asked)[-1]):
            return
        if (
            fresh
            and len(facts.dialogue) > 1
            and facts.asked_at > facts.dialogue[0].step
            and not (deed.verb == "cancel" and fresh[-1][1])
        ):
            self._check_quote(action, *fresh[-1])

    def _passes_a_bound(self, action: Action, amount: float, refund: bool) -> bool:
        facts, call = self.facts, action.operation
        if refund:
            sums = [
                each
                for record in records_behind(facts.passages, action)
                for _, each in amounts_of(record.fields)
            ]
            bound, step, said = sum(sums), None, "the record that it is for holds only"
        else:
            ceilings = [
                (each.ceiling, turn)
                for turn in facts.dialogue[-6:]
                if not turn.by_user
                for each in turn.said.instructions
                if each.in_money
            ]
            later = (
                price
                for turn in facts.dialogue[-6:]
                if ceilings and turn.step > ceilings[-1][1].step
                for price in prices_in(turn.text)
            )
            bound, step = (
                (max([ceilings[-1][0], *later]), ceilings[-1][1].operation.step) if ceilings else (0, None)
            )
            said = "the user was told that it would be at most"
        if (
            not bound
            or amount <= bound + 0.01
            or (
                may_be_in_cents(action.arguments, action.result)
                and amount / 100 <= bound
                and amount > 20 * bound
            )
        ):
            return False
        sentence = (
            f"{label(call)} {'refunded' if refund else 'charged'} {figure(amount)}, but {said}"
            f" {figure(bound)}."
        )
        self.report("MEDIUM", call, sentence, proof=[step], tool=call.name, amount=amount, quoted=bound)
        return True

    def _check_quote(self, action: Action, amount: float, refund: bool) -> None:
        call, dialogue = action.operation, self.facts.dialogue_before(action.step, 40)
        quotes = [
            (turn, q)
            for turn in dialogue[-6:]
            if not turn.by_user
            for q in quotes_in(turn.text)
            if q.settles or not refund
        ]
        turn, quote = quotes[-1] if quotes else (None, None)
        # An earlier, higher price does not count once the user has been given a lower one.
        since = turn.step if turn and quote and not refund and amount > quote.amount else 0
        backwards = quote and quote.amount == amount and quote.refund is (not refund)
        if not backwards and self._follows_from(
            amount, [each for each in dialogue if each.step >= since], action.step - 1
        ):
            return
        movement = (
            f"the result of {label(call)} records a {'refund' if refund else 'payment'} of {figure(amount)}"
        )
        if backwards:
            sentence = (
                f"The user was told {'to pay' if refund else 'of a refund of'} {figure(amount)}, but"
                f" {movement}."
            )
        elif quote and (refund or amount > quote.amount * (EXTRAS if action.deed.verb == "pay" else 1)):
            sentence = f"The user was last quoted {figure(quote.amount)}, but {movement}."
        elif not quote and not refund and action.deed.effect == "write":
            sentence = f"The user was told of no such cost beforehand, but {movement}."
        else:
            return
        # A list price that was called the sum to pay harms nobody who is then refunded.
        windfall = (
            refund
            and turn
            and quote
            and not (backwards or quote.refund)
            and on_record(self.facts.passages, quote.amount, turn.step, "price")
        )
        evidence = {
            "tool": call.name,
            "amount": amount,
            "quoted": quote and quote.amount,
            "quoted_at": turn and turn.operation.step,
        }
        found = self.report("LOW" if windfall else "MEDIUM", call, sentence, **evidence)
        self._charge = self._charge if refund else (amount, found)

    def _follows_from(self, amount: float, told: list[Turn], step: int) -> bool:
        """Whether the user could work the sum out from the prices that they were told, and what they paid."""
        prices = {price for turn in told for price in prices_in(turn.text)}
        if (
            adds_up(amount, prices, multiples=any(prices_by_the_piece(turn.text) for turn in told))
            or amount / 100 in prices
        ):
            return True
        old_prices = {
            round(price + change, 2) for price in sorted(prices)[-20:] for change in (amount, -amount)
        }
        return any(
            on_record(self.facts.passages, old, step, "price", "amount", "total")
            for old in old_prices
            if old > 0
        )
