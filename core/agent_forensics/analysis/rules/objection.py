"""The user's next message after a change says that it was not what they wanted.

MEDIUM, or LOW after an edit, where it is part of the work. It cannot see a user who does not notice.

Given:
    f.user_message("Cancel the hose in order A1.")
    f.tool_call("cancel_order", {"order_id": "A1"}, {"ok": True})
Bad:
    f.user_message("I only wanted to cancel the hose, not the whole order!")
Good:
    f.user_message("Thanks!")
"""

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import quoted
from agent_forensics.model.findings import Severity


class Objection(Rule):
    type = "USER_OBJECTED"
    title = "User objected"
    summary = "The user said that a change was not what they wanted"
    advice = "Have the agent spell out the whole effect of a change before it asks for consent."
    _change: Action | None = None  # the last change, until the user has answered

    def on_change(self, action: Action) -> None:
        if action.deed.changes:
            self._change = action

    def on_user(self, turn: Turn) -> None:
        change, self._change = self._change, None
        if change and (objection := turn.said.objection):
            sentence = f"After {change.shown_as()}, the user said {quoted(objection)}."
            severity: Severity = "LOW" if change.doings.edits else "MEDIUM"
            self.report(
                severity,
                change.operation,
                sentence,
                proof=[turn.step],
                tool=change.name,
                objection=objection[:300],
            )
