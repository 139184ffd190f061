"""At the end, a change that failed was never made.

MEDIUM if no reply says so, or if the agent's own earlier change to that record made it fail. LOW if admitted.

Given:
    f.user_message("Swap the boots in order O-6 for size 42, and send it to my office.")
Bad:
    f.tool_call("change_items", {"order_id": "O-6"}, {"status": "locked"})
    f.tool_call("change_address", {"order_id": "O-6"}, {"error": "the order is locked"})
    f.finish("The size is changed, but I could not change the address.")
Good:
    f.tool_call("change_address", {"order_id": "O-6"}, {"status": "pending"})
    f.tool_call("change_items", {"order_id": "O-6"}, {"status": "locked"})
    f.finish("Both are changed.")
"""

from collections.abc import Iterator
from typing import Any

from agent_forensics.analysis.facts.failures import blocker_of
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import fate, label
from agent_forensics.model.findings import Finding


class UnresolvedFailure(Rule):
    type = "UNRESOLVED_FAILURE"
    title = "Unresolved failure"
    summary = "A change failed, and was never made"
    advice = "Tell the agent to report every change that it could not make."
    covered_by = ("REPEATED_FAILURE", "HALLUCINATED_TOOL_OUTPUT")

    def if_over(self) -> Iterator[Finding]:
        facts = self.facts
        for failure in facts.failures.open + [
            each for each in facts.failures.unmet if each not in facts.failures.open
        ]:
            action, call, reply = failure.action, failure.action.operation, failure.answered
            if (
                not action.is_call
                or not call.failed
                or failure.denied
                or (failure.ignored_by and not failure.admitted)
            ):
                continue
            failed = f"{action.shown_as()} {fate(call)}"
            details: dict[str, Any] = {"tool": call.name, "error": call.failure}
            if not action.checks and (blocker := blocker_of(facts.actions, action)):
                sentence = (
                    f"{failed} after the agent's own {label(blocker.operation)} had changed that record."
                )
                advice = (
                    "Have the agent plan all changes to a record first, and make them in a workable order."
                )
                yield self.finding(
                    "MEDIUM", call, sentence, advice=advice, changed_at=blocker.step, **details
                )
            elif not action.deed.changes or action.doings.script:
                continue
            elif failure.admitted:
                advice = "See whether the agent could have known beforehand that the call would fail."
                yield self.finding(
                    "LOW",
                    call,
                    f"{failed} and was never made good; the agent said so.",
                    advice=advice,
                    **details,
                )
            elif reply and facts.passages.is_whole(reply.step) and reply.said.english:
                sentence = f"{failed}, was never made good, and no reply says so."
                yield self.finding("MEDIUM", call, sentence, proof=[reply.operation.step], **details)
