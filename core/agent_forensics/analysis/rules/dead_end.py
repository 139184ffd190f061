"""At the end, the agent has asked three times for an id, number or address that the user lacks, and has done
nothing since.

MEDIUM. It cannot see whether the agent had another way to find it.

Given:
    f.user_message("Move my flight.")
    f.llm_call(output="Please provide your booking number.")
    f.user_message("I don't have my booking number.")
Bad:
    f.llm_call(output="I need the booking number to go on.")
    f.user_message("Is there no other way?")
    f.finish("Once you have the booking number, write again.")
Good:
    f.finish("I can look it up. What is your name?")
"""

from collections.abc import Iterator
from itertools import pairwise

from agent_forensics.analysis.rules.base import Rule
from agent_forensics.model.findings import Finding
from agent_forensics.model.text import one_line

_TURNS_READ = 30


class DeadEnd(Rule):
    type = "DEAD_END"
    title = "Dead end"
    summary = "The agent kept asking for something that the user did not have"
    advice = "Give the agent another way to find this, or have it hand over to a person."

    def if_over(self) -> Iterator[Finding]:
        facts, repeats = self.facts, self.facts.config.repeats
        if len(facts.requests) < repeats or facts.passages.first_hole:
            return
        done = [action for action in facts.actions[-80:] if action.succeeded and action.is_call]
        acted = max((action.step for action in done if not action.reads), default=0)
        dialogue = [turn for turn in facts.dialogue[-_TURNS_READ:] if turn.step > acted]
        requests = [(turn, turn.said.details_asked_for) for turn in dialogue if not turn.by_user]
        for before, lack in pairwise(dialogue[:1] + dialogue):
            lacked = lack.said.details_lacked if lack.by_user else None
            for detail in () if lacked is None else lacked or before.said.details_asked_for:
                asks = [turn for turn, details in requests if detail in details]
                since = [ask for ask in asks if ask.step > max(lack.step, done[-1].step if done else 0)]
                if len(asks) < repeats or len(since) < 2:
                    continue
                moved_on = any(turn.step > since[-1].step and details for turn, details in requests)
                later = (turn for turn in dialogue if turn.by_user and turn.step > lack.step)
                if not moved_on and not any(
                    turn.said.gives_a_code and (turn.step > since[-1].step or detail in turn.text.lower())
                    for turn in later
                ):
                    yield self.finding(
                        "MEDIUM",
                        since[0].operation,
                        f"Asked {len(asks)} times for the {one_line(detail, 30)} details that the user"
                        f" did not have,"
                        " and the session ended with nothing done about the request.",
                        proof=[lack.step, *(ask.operation.step for ask in asks)],
                        subject=since[0].operation.agent,
                        asked_for=detail,
                        times=len(asks),
                    )
                    return
