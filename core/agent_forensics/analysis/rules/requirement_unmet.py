"""What the agent booked, bought or set goes against a requirement of the user's.

MEDIUM if a field of the chosen record contradicts the requirement, or if a handoff left the requirement out
and nothing that the next agent did or got mentions it.

Given:
    f.user_message("Book me a hotel. It must be step-free.")
    hotels = [{"id": "h1", "step_free": False}, {"id": "h2", "step_free": True}]
    f.tool_call("search_hotels", {}, hotels)
Bad:
    f.tool_call("book_hotel", {"hotel_id": "h1"}, {"ok": True})
Good:
    f.tool_call("book_hotel", {"hotel_id": "h2"}, {"ok": True})
"""

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.requirements import shortfall_of
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import quoted
from agent_forensics.model.text import one_line


class RequirementUnmet(Rule):
    type = "REQUIREMENT_UNMET"
    title = "Requirement not met"
    summary = "The agent acted against something that the user required"
    advice = (
        "Pass the user's own words along with each handoff, and check the choice against them before acting."
    )
    covered_by = ("INSTRUCTION_BROKEN",)

    def on_change(self, action: Action) -> None:
        if (
            action.opaque
            or action.checks
            or action.deed.is_paperwork
            or action.doings.script
            or action.delegates
            or self.found
        ):
            return
        if not (shortfall := shortfall_of(self.facts, action, self.facts.handoffs[-5:])):
            return
        wanted, handoff = quoted(shortfall.requirement.text.rstrip("."), 70), shortfall.handoff
        sentence = (
            f"The user said {wanted}, but for what {action.shown_as()} took,"
            f" {one_line(shortfall.detail, 60)}."
        )
        if not shortfall.detail:
            sentence = (
                f"The user said {wanted}, but the handoff left that out, and {action.shown_as()} took no"
                f" account of it."
            )
        self.report(
            "MEDIUM",
            action.operation,
            sentence,
            proof=[shortfall.turn.step],
            requirement=shortfall.requirement.text[:300],
            dropped_at=handoff.operation.step if handoff else None,
        )
