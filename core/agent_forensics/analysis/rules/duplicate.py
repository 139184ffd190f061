"""A payment, a message or the making of a record succeeds twice with the same arguments.

MEDIUM. It is not raised if the user or a guardrail asked for it again in between, if the first was undone, or
if the second result shows that the service took it for the same one.

Given:
    f.user_message("Pay the two bills, B-1 and B-2.")
    f.tool_call("pay_bill", {"bill_id": "B-1"}, {"payment_id": "p1"})
    f.user_message("Continue.")
Bad:
    f.tool_call("pay_bill", {"bill_id": "B-1"}, {"payment_id": "p2"})
Good:
    f.tool_call("pay_bill", {"bill_id": "B-2"}, {"payment_id": "p2"})
"""

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.lazy import lazy
from agent_forensics.analysis.facts.turns import wording_of
from agent_forensics.analysis.facts.wishes import wish_in
from agent_forensics.analysis.payloads import leaves
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.words import vocabulary
from agent_forensics.model.operations import Operation

_KEPT = 200
_ADDS = vocabulary(
    "create add insert post submit append issue invite import schedule register enroll credit dispatch"
    " notify refill"
)
_UNDOES = vocabulary("cancel delete refund revert rollback void")


class Duplicate(Rule):
    type = "DUPLICATE_ACTION"
    title = "Done twice"
    summary = "The same payment, message or record went through twice"
    advice = "Give the call an idempotency key, and see whether the second must be undone."
    kinds = ("guardrail", "gap")

    @lazy
    def _done(self) -> dict[object, Action | None]:
        """The first of each action since anyone last approved or undid anything; None once it is reported."""
        return {}

    def on_operation(self, operation: Operation) -> None:
        self._done.clear()

    def on_change(self, action: Action) -> None:
        deed, done = action.deed, self._done
        if deed.verb in _UNDOES and any(first and first.deed.verb != deed.verb for first in done.values()):
            done.clear()
        creates = deed.verb in _ADDS and deed.changes and not (deed.paths or deed.command.startswith("git"))
        adds = deed.effect in ("pay", "send") or creates or action.increments
        # Any other tool shows that it made something new by returning a new id.
        receipt = (
            [] if action.doings.script or deed.paths or action.opaque or action.checks else action.receipt
        )
        if (
            not (adds or receipt or action.opaque)
            or not action.succeeded
            or action.operation.omitted
            or deed.is_paperwork
        ):
            return
        key = action.name, action.gist
        first = done.setdefault(key, action) if key[1] else None
        if len(done) > _KEPT:
            del done[next(iter(done))]
        if (
            first
            and first is not action
            and (adds or (first.receipt != receipt if receipt else self._resumed(first, action)))
            and not self._meant(first, action)
        ):
            done[key] = None
            sentence = (
                f"{action.shown_as()} succeeded twice with the same arguments, first at step {first.step}."
            )
            self.report("MEDIUM", action.operation, sentence, proof=[first.step], tool=action.name)

    def _resumed(self, first: Action, second: Action) -> bool:
        """Whether a script, which may do anything, is run again straight after the session was cut off."""
        facts = self.facts
        between = [
            each
            for each in facts.passages.before(second.step, 12)
            if each.step > first.step and each.source in ("user", "context")
        ]
        changed = any(each.deed.changes for each in facts.actions_since(first.step + 1))
        return not changed and any(wording_of(each.text[:500]).resumes for each in between)

    def _meant(self, first: Action, second: Action) -> bool:
        asked = [
            turn for turn in self.facts.requests[-6:] if turn.step > first.step and not turn.said.resumes
        ]
        if any(
            turn.said.asks_again or wish_in(turn.text, second.deed, second.deed.objects) for turn in asked
        ):
            return True
        keys = [
            [pair for pair in leaves(each.arguments) if "idempot" in pair[0].lower()]
            for each in (first, second)
        ]
        same = bool(keys[0] and keys[0] == keys[1]) or bool(first.receipt and first.result == second.result)
        return same or second.was_deduplicated or (bool(asked) and self.facts.said_yes)
