"""A result says that it was cut short or has more pages, the agent never gets the rest, and the answer speaks
of the whole.

MEDIUM. The answer must sweep ("all", "in total", "there is no"), or give the count or the sum of the one
page, which is seen in any language. It is not raised if the answer says that it saw only a part.

Given:
    f.user_message("How many invoices are overdue?")
    f.tool_call("list_invoices", {}, {"data": [{"id": "I1"}, {"id": "I2"}], "next_cursor": "c2"})
Bad:
    f.finish("There are 2 overdue invoices.")
Good:
    f.tool_call("list_invoices", {"cursor": "c2"}, {"data": [{"id": "I3"}], "next_cursor": None})
    f.finish("There are 3 overdue invoices.")
"""

from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import quoted
from agent_forensics.model.text import one_line


class PartialAsWhole(Rule):
    type = "PARTIAL_AS_WHOLE"
    title = "Part taken for the whole"
    summary = "The answer treats one page, or a cut-off result, as all there is"
    advice = "Have the tool fetch every page, or say in its result how to get the rest and that it must."

    def on_reply(self, reply: Turn) -> None:
        facts = self.facts
        if not (reply.is_answer and reply.text and facts.actions) or not facts.passages.is_whole(reply.step):
            return
        actions = facts.actions_since(max(facts.asked_at, facts.answered_at(reply)))
        for at, action in enumerate(actions):
            part = action.part if not (action.deed.changes or action.checks) else None
            if (
                not part
                or any(later.goes_on_from(action) for later in actions[at + 1 :])
                or reply.said.admits_part
            ):
                continue
            figures = {each.value for each in reply.said.figures} | reply.said.counts
            if part.total in figures:
                continue
            of_page = not figures.isdisjoint(part.tallies)
            swept = (
                reply.said.sweeping_statement
                if not action.doings.edits and not any(a.doings.edits for a in actions)
                else ""
            )
            wants_all = bool(facts.requests and facts.requests[-1].said.asks_for_all)
            if of_page or swept or (wants_all and part.paged):
                self.report(
                    "MEDIUM",
                    reply.operation,
                    f"Said {quoted((swept or reply.text).rstrip('.'), 70)}, but {action.shown_as()} gave"
                    f" only a part"
                    f" ({one_line(part.notice, 60)}), and the rest was never fetched.",
                    proof=[action.step],
                    subject=action.name,
                    tool=action.name,
                )
                return
