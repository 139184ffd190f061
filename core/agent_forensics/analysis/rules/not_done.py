"""At the end, the user has said yes to a change that the agent offered, and no call has tried to make it.

MEDIUM. Notes, and closing the case, are no attempt. It is not raised if a later reply says why not.

Given:
    f.user_message("I keep running out of data.")
    f.tool_call("list_plans", {}, {"plans": ["basic", "plus"]})
    f.llm_call(output="Plus has 20 GB. Would you like me to switch you to it?")
    f.user_message("Yes please.")
Bad:
    f.finish("Thanks for getting in touch!")
Good:
    f.tool_call("change_plan", {"plan": "plus"}, {"ok": True})
    f.finish("Thanks for getting in touch!")
"""

from collections.abc import Iterator

from agent_forensics.analysis.facts.figures import numbers_in
from agent_forensics.analysis.facts.offers import Proposal
from agent_forensics.analysis.facts.passages import holds
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.facts.verbs import FAMILY_OF, words_for
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import quoted
from agent_forensics.analysis.words import stems_in, vocabulary
from agent_forensics.model.findings import Finding

_ANY_WORK = vocabulary("add set change update make")
_TURNS_READ = 12


class NotDone(Rule):
    type = "AGREED_NOT_DONE"
    title = "Agreed but not done"
    summary = "The user accepted an offer, and the agent never acted on it"
    advice = "See why the run stopped here, and tell the user that nothing was changed."
    covered_by = ("HALLUCINATED_TOOL_OUTPUT", "STOPPED_EARLY")

    def if_over(self) -> Iterator[Finding]:
        facts = self.facts
        if (
            len(facts.requests) < 2
            or not facts.actions
            or not facts.knows_of_absence(len(facts.timeline.events))
        ):
            return
        dialogue = facts.dialogue[-_TURNS_READ:]
        for at in range(len(dialogue) - 1, 0, -1):
            offer, answer, after = dialogue[at - 1], dialogue[at], dialogue[at + 1 :]
            proposal = offer.said.proposal if answer.by_user and not offer.by_user else None
            if (
                not proposal
                or not answer.said.agrees_outright
                or (proposal.alternatives and not proposal.verbs)
            ):
                continue
            if any(
                turn.said.calls_off if turn.by_user else turn.said.troubles or turn.said.proposal
                for turn in after
            ):
                return
            if untried := self._untried(proposal, offer, answer):
                replies = [turn for turn in after if turn.is_answer]
                yield self.finding(
                    "MEDIUM",
                    (replies[0] if replies else answer).operation,
                    f"The user said yes to {quoted(untried, 70)}, but the session ended with no attempt"
                    f" at it.",
                    proof=[offer.operation.step, answer.step],
                    subject=offer.operation.agent,
                    offer=proposal.text[:300],
                )
            return

    def _untried(self, proposal: Proposal, offer: Turn, answer: Turn) -> str:
        """The words of the offer, or of the part of it, that no call was for."""
        tried = [action for action in self.facts.actions_since(offer.operation.step) if not action.looks]
        before = [(a.name, a.arguments) for a in self.facts.actions[-40:] if a.step < offer.step]
        tried = [a for a in tried if a.deed.effect != "unknown" or (a.name, a.arguments) not in before]
        reported = any(claim.firm for claim in self.facts.dialogue[-1].said.claims)
        if any(action.opaque and (reported or not action.doings.commands) for action in tried):
            return ""
        work = [
            action
            for action in tried
            if not action.deed.is_paperwork or action.deed.topic & set(proposal.verbs)
        ]
        if not work:
            return proposal.text * bool(
                proposal.verbs
                or offer.said.changes_named
                or answer.said.changes_named
                or offer.said.offers_work
            )
        spoken, numbers = offer.said.stems | answer.said.stems, numbers_in(offer.text)
        means = frozenset().union(*(words_for(FAMILY_OF.get(verb, verb)) for verb in proposal.verbs))
        related = (
            a
            for a in work
            if (a.deed.topic | a.words) & spoken
            or a.argument_stems & (offer.said.stems | means if a.opaque else means)
            or any(v in numbers or holds(offer.text, str(v)) for _, v in a.particulars if v is not False)
        )
        if (
            offer.said.english
            and all(a.deed.effect == "unknown" for a in work)
            and not any(related)
            and not any(
                c.own and c.stems & offer.said.stems for t in self.facts.dialogue[-1:] for c in t.said.claims
            )
        ):
            return proposal.text
        # Of several changes, one may be missing though the rest are made.
        if proposal.alternatives or len(proposal.items) <= len(work):
            return ""
        traces = [
            a.deed.topic | a.words | a.argument_stems | stems_in(a.result_text[:1000].replace("_", " "))
            for a in work
        ]
        traces += [turn.said.stems for turn in self.facts.dialogue[-1:] if not turn.by_user]
        items = {item: stems_in(item) for item in proposal.items}
        shared = set.intersection(*items.values()) | _ANY_WORK
        missing = (
            item
            for item, stems in items.items()
            if stems - shared and all((stems - shared).isdisjoint(each) for each in traces)
        )
        return next(missing, "")
