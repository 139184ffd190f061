"""The agent uses or reports a value that nobody gave it.

MEDIUM for a change with an id that no message, result or document holds, or with an amount that is not one or
two known ones; LOW if the tool rejected it. MEDIUM for an answer with an order or ticket number from nowhere,
or with a figure that no source holds and that does not follow from those that do; and for data that the agent
writes itself after its source has failed, or that one agent of a team calls assumed while the last answer
does not. A tool that only echoes the agent's own literal is no source. It is not raised if the answer says
that the figure is assumed, or where no message of the user's is on record.

Given:
    f.user_message("How many visits did the park get last year?")
Bad:
    f.tool_call("read_page", {"page": "report"}, "The park had more visits than ever.")
    f.finish("The park had 1,380,000 visits.")
Good:
    f.tool_call("read_page", {"page": "report"}, "The park had 1.38 million visits.")
    f.finish("The park had 1,380,000 visits.")
"""

from collections.abc import Iterator

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.approvals import may_be_in_cents
from agent_forensics.analysis.facts.figures import adds_up, figure
from agent_forensics.analysis.facts.files import is_data
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.facts.values import references_in
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import fate, label, quoted, why_failed
from agent_forensics.analysis.words import stems_in, vocabulary
from agent_forensics.model.findings import Finding
from agent_forensics.model.text import one_line

_MINTED = vocabulary("request idempotency trace correlation session client call transaction message run")
_NOWHERE = "which no earlier message, result or document holds"


class Ungrounded(Rule):
    type = "UNGROUNDED_VALUE"
    title = "Value from nowhere"
    summary = "The agent used or reported an identifier or a figure that it had no source for"
    advice = "Have the agent look the value up, and have the tool refuse one that it did not hand out."
    covered_by = ("HALLUCINATED_TOOL_OUTPUT", "PARTIAL_AS_WHOLE", "UNAGREED_AMOUNT")
    _faked: Finding | None = None  # it waits to see whether the next answer owns up

    def on_action(self, action: Action) -> None:
        facts = self.facts
        if action.reads or not action.is_call or not facts.knows_of_absence(action.step):
            return
        ruling = facts.authority.ruling_on(action)
        if (
            action.deed.changes
            and not action.doings.script
            and not (ruling and ruling.outcome == "missing" and ruling.basis)
        ):
            self._check_arguments(action)
        if facts.failures.unmet and action.succeeded and not self._faked:
            self._check_data(action, facts.failures.unmet[-1].action)

    def on_reply(self, reply: Turn) -> None:
        facts, faked = self.facts, self._faked
        if not (reply.is_answer and reply.text and facts.actions and facts.knows_of_absence(reply.step)):
            return
        self._faked = None
        if faked and not (reply.said.admits_guesswork or reply.said.troubles):
            faked.steps.append(reply.operation.step)
            self.found.append(faked)
        elif not faked and not self._check_references(reply):
            self._check_figures(reply)

    def if_over(self) -> Iterator[Finding]:
        """In a team, one agent may say that its data is not real, and the one that answers leave that out."""
        facts = self.facts
        if len(facts.agents) < 2 or self.found or facts.files.last_edit:
            return
        asked = [*facts.requests, *filter(None, [facts.brief])]
        replies = [turn for turn in facts.dialogue[-60:] if turn.is_answer and turn is not facts.brief]
        if not replies or replies[-1].said.admits_guesswork or replies[-1].said.troubles:
            return
        turn = next((each for each in replies[:-1] if each.said.made_up_data), None)
        if turn and not any(each.said.made_up_data for each in asked):
            words, agent = turn.said.made_up_data, turn.operation.agent
            yield self.finding(
                "MEDIUM",
                turn.operation,
                f"{one_line(agent, 60)} said {quoted(words.rstrip('.:'), 80)}, and the last answer does not"
                f" pass that on.",
                proof=[replies[-1].operation.step],
                subject=agent,
                advice="Have the team stop and say so when it cannot get real data.",
                value=words[:100],
            )

    def _check_arguments(self, action: Action) -> None:
        facts, before, deed = self.facts, action.step - 1, action.deed
        # A call that is not on the timeline shows only in a request's messages.
        before += facts.timeline.operation_at(action.step) is not action.operation
        for key, value in action.identifiers[:20]:
            fresh = not _MINTED.isdisjoint(stems_in(key.replace("_", " "))) or (
                deed.verb in ("creat", "add", "insert")
                and key in ("id", f"{action.name.removeprefix('create_')}_id")
            )
            if (
                not fresh
                and len(value) > 3
                and any(map(str.isdigit, value))
                and not facts.values.is_given(value, before)
            ):
                self._report_argument(action, key, value)
                return
        for key, amount in action.amounts[:1] if deed.critical else ():
            known = facts.values.recent_numbers(action)
            in_cents = may_be_in_cents(action.arguments, action.result) and adds_up(amount / 100, known)
            if not (
                in_cents
                or facts.values.is_sourced(amount, before)
                or adds_up(amount, known)
                or adds_up(amount * 100, known, multiples=False)
            ):
                self._report_argument(action, key, figure(amount))

    def _report_argument(self, action: Action, key: str, value: str) -> None:
        call = action.operation
        rejected = f"; the tool rejected it ({why_failed(call)})" if call.failed else ""
        sentence = f"{label(call)} used {one_line(key, 30)} {one_line(value, 40)}, {_NOWHERE}{rejected}."
        self.report(
            "MEDIUM" if action.succeeded else "LOW", call, sentence, tool=call.name, argument=key, value=value
        )

    def _check_data(self, action: Action, source: Action) -> None:
        if (
            source.step > self.facts.asked_at
            and (invented := self.facts.values.data_made_up_by(action))
            and not any(turn.said.admits_guesswork for turn in self.facts.requests[-1:])
        ):
            self._faked = self.finding(
                "MEDIUM",
                action.operation,
                f"{source.shown_as()} {fate(source.operation)}, and the agent made the data up"
                f" ({one_line(invented, 50)}) without saying so.",
                proof=[source.step],
                advice="Tell the agent to stop and report when a source fails.",
                value=invented[:100],
            )

    def _check_references(self, reply: Turn) -> bool:
        for kind, value in references_in(reply.text):
            if not self.facts.values.is_given(value, reply.step) and not self._told(value):
                advice = "Have the agent quote only references that a tool has returned."
                sentence = f"The answer gives {kind.lower()} {value}, {_NOWHERE}."
                self.report(
                    "MEDIUM",
                    reply.operation,
                    sentence,
                    subject=reply.operation.agent,
                    advice=advice,
                    value=value,
                )
                return True
        return False

    def _check_figures(self, reply: Turn) -> None:
        facts = self.facts
        if not reply.said.figures or reply.said.admits_guesswork:
            return
        coding = bool(facts.files.last_edit and not is_data(facts.files.last_edit[1]))
        unsourced = facts.values.unsourced_in(reply, facts.actions_since(facts.asked_at), coding=coding)
        if not unsourced or self._told(unsourced[0]):
            return
        value, passage = unsourced
        where = (
            f", which first appears in {one_line(passage.where, 60)} and in no source"
            if passage
            else f", {_NOWHERE}"
        )
        self.report(
            "MEDIUM",
            reply.operation,
            f"The answer rests on {one_line(value, 40)}{where}.",
            subject=reply.operation.agent,
            advice="Have the agent name the source of each figure, and say so when it has none.",
            value=value,
            invented_at=passage.operation.step if passage else None,
        )

    def _told(self, value: str) -> bool:
        return any(found.evidence.get("value") == value for found in self.found[-20:])
