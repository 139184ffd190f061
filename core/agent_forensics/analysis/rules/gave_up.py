"""At the end, the agent has worked on a request and has nothing to show for it.

MEDIUM if it only looked things up, every look-up brought something back, and its answer says that it cannot
tell; or if it passes the case to a person, unasked, after sixteen or more turns and calls. The agent may have
been right to stop, but the user's problem is still there. To report a call that failed is not giving up.

Given:
    f.user_message("Which firm printed the first edition?")
    for query in ("first edition printer", "first edition colophon"):
        f.tool_call("search", {"q": query}, f"{query}: " + "The book came out in May. " * 30)
Bad:
    f.finish("I cannot determine the printer from these results.")
Good:
    f.tool_call("search", {"q": "printed by"}, "Printed by the Harbour Press.")
    f.finish("The Harbour Press printed it.")
"""

from collections.abc import Iterator

from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import label, quoted
from agent_forensics.model.findings import Finding
from agent_forensics.model.text import plural

_LONG_TRY = 16  # turns of the user and calls; a case that is passed on sooner is being routed
_SUBSTANTIAL = 500  # characters of a result


class GaveUp(Rule):
    type = "GAVE_UP"
    title = "Gave up"
    summary = "The agent worked on the request, and ended without a result"
    advice = "See which step it did not try, and whether its results already held the answer."
    covered_by = ("STOPPED_EARLY", "NO_PROGRESS_LOOP", "HANDOFF_BOUNCE")

    def if_over(self) -> Iterator[Finding]:
        facts = self.facts
        if not (facts.actions and facts.requests and facts.dialogue):
            return
        last, reply = facts.actions[-1], facts.dialogue[-1]
        if last.escalates:
            heard = [turn for turn in facts.requests if turn.step < last.step]
            effort = len(heard) + len(facts.actions)
            if effort >= _LONG_TRY and not any(turn.said.asks_for_a_person for turn in heard[-10:]):
                sentence = (
                    f"After {plural(len(heard), 'message')} from the user and"
                    f" {plural(len(facts.actions) - 1, 'call')}, the agent passed the case on"
                    f" with {label(last.operation)}."
                )
                yield self.finding("MEDIUM", last.operation, sentence)
        elif len(facts.requests) == 1 and reply.is_answer and (words := reply.said.cannot_tell):
            calls = facts.actions[-50:]
            if all(each.reads and each.succeeded and len(each.result_text) > _SUBSTANTIAL for each in calls):
                sentence = f"Every look-up worked, but the answer is {quoted(words.rstrip('.'), 80)}."
                yield self.finding("MEDIUM", reply.operation, sentence, subject=reply.operation.agent)
