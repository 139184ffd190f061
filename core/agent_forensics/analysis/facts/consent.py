"""Whether the user's own words cover an action: a request, or an answer to the agent's offer."""

import re

import msgspec

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.answers import calls_off
from agent_forensics.analysis.facts.approvals import may_be_in_cents, other_record
from agent_forensics.analysis.facts.deeds import VAGUE
from agent_forensics.analysis.facts.figures import figure, money_in, numbers_in
from agent_forensics.analysis.facts.instructions import asks_for_approval
from agent_forensics.analysis.facts.offers import waits_for_answer
from agent_forensics.analysis.facts.passages import Passage, holds
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.facts.wishes import (
    LONGEST_MESSAGE,
    PROHIBITION,
    mentions,
    names_target,
    wish_in,
)
from agent_forensics.analysis.words import sentences, stem, stems_in

EXTRAS = 1.25  # what tax and shipping may add to a price
_THOSE = regex(r"(?i)\b(?:those|these|them)\b")
_GO_AHEAD = regex(r"\b(?:proceed|go ahead|confirm|continue|do (?:it|that|this))\b", re.I)
_MANDATE = regex(
    r"\b(?:you (?:may|can|should|must|will|are (?:allowed|authori[sz]ed|free|expected) to)(?! (?:help"
    r"|assist|only))"
    r"|(?:may|can|should|must) be \w+ed|your (?:job|task|role) is to|automatically|use|call|always)\b"
)


class Consent(msgspec.Struct):
    """What the user or the operator said about an action."""

    passage: Passage
    words: str
    refused: bool = False
    shortfall: str = ""  # how the action goes beyond what was agreed

    @property
    def given(self) -> bool:
        return not (self.refused or self.shortfall)


def consent_to(
    action: Action, dialogue: list[Turn], labels: str = "", *, banned: bool = True
) -> Consent | None:
    """The user's latest word on an action.

    `labels` are those of the records that its arguments name. Unless it is `banned`, the user's bans of
    particular things are about something else.
    """
    deed = action.deed
    target = deed.objects | action.argument_stems | stems_in(labels)
    answers = [at for at, turn in enumerate(dialogue) if turn.by_user]
    for at in reversed(answers):
        turn, newest = dialogue[at], at == answers[-1]
        before = dialogue[at - 1] if at else turn
        lead = "" if before.by_user else _still_to_do(before)
        offer = lead if waits_for_answer(lead) else ""
        refers_back = bool(lead and _THOSE.occurs_in(turn.text)) and names_target(lead, deed, target)
        wanted = target | turn.said.stems if refers_back else target
        wish = wish_in(turn.text if banned else _without_bans(turn), deed, wanted)
        offered = mentions(offer.lower(), deed) and names_target(offer, deed, target)
        turned_down = (offered and turn.said.refuses) or (newest and calls_off(turn.text))
        if wish is False or (turned_down and not wish):
            return Consent(turn, turn.text, refused=True)
        accepted = offered and (turn.said.agrees or "?" not in turn.text)
        accepted = accepted or (newest and deed.verb == "pay" and _picks(turn, offer, action))
        waved_on = newest and _GO_AHEAD.occurs_in(offer) and turn.said.agrees
        if wish or accepted or (waved_on and names_target(offer, deed, target)):
            lead = before.text[:LONGEST_MESSAGE] if before.by_user and at else lead
            agreed = "\n".join([lead, *(later.text[:LONGEST_MESSAGE] for later in dialogue[at:])])
            return Consent(turn, turn.text, shortfall=_beyond(action, agreed, dialogue))
    return None


def mandate_for(action: Action, prompt: Passage) -> Consent | None:
    """The sentence of a system prompt that tells the agent to do this, or lets it.

    To name a tool is enough where it destroys and pays nothing. A demand for approval outweighs any leave.
    """
    deed, found = action.deed, None
    for sentence in sentences(prompt.text):
        lower = sentence.lower()
        named = "_" in action.name and action.name.lower() in lower
        if not (named or mentions(lower, deed)):
            continue
        if asks_for_approval(sentence) and deed.harms and not money_in(sentence):
            return None
        if found or PROHIBITION.occurs_in(lower) or " only " in f" {lower}":
            continue
        own = {*stems_in(sentence), *stems_in(sentence.replace("_", " "))}
        on_target = (
            named
            or deed.verb != "delete"
            or not own.isdisjoint((deed.objects | action.argument_stems) - VAGUE)
        )
        tells = (
            _MANDATE.occurs_in(lower) or stem(lower.lstrip("-*0123456789. ").partition(" ")[0]) in deed.topic
        )
        if on_target and (tells or not deed.harms):
            found = Consent(prompt, sentence)
    return found


def _picks(answer: Turn, offer: str, action: Action) -> bool:
    """Whether the user took one of the options in the agent's question, and the action is for that one."""
    values = [str(value) for _, value in action.particulars if len(str(value)) > 2]
    taken = any(holds(offer, value) and holds(answer.text, value) for value in values)
    return (
        taken
        and (" or " in offer or "which" in offer.lower())
        and "?" not in answer.text
        and not answer.said.refuses
    )


def _without_bans(turn: Turn) -> str:
    text = turn.text
    for ban in turn.said.instructions:
        if ban.kind == "ban" and all(thing.names or thing.nouns for thing in ban.things):
            text = text.replace(ban.text, PROHIBITION.sub(" ", ban.text.lower()))
    return text


def _still_to_do(reply: Turn) -> str:
    """A reply without its reports of what is already done, as nobody is agreeing to those."""
    text = reply.text[:LONGEST_MESSAGE].replace("**", "")
    for claim in reply.said.claims:
        if claim.kind == "did" and claim.firm and (claim.own or not claim.verb):
            text = text.replace(claim.text, "")
    return text


def _beyond(action: Action, agreed: str, dialogue: list[Turn]) -> str:
    """How an action exceeds the sum, or leaves the record, that the user spoke of."""
    everything = "\n".join([turn.text[:LONGEST_MESSAGE] for turn in dialogue])
    stated = set(money_in(agreed))
    for _, amount in action.amounts[:1] if stated else ():
        if amount <= sum(stated) * EXTRAS:
            break
        numbers = numbers_in(everything)
        counts = {count for count in numbers if count < 100} - stated | {
            100 * may_be_in_cents(action.arguments, action.result)
        }
        known = numbers | {round(price * count, 2) for price in stated for count in counts}
        if round(amount, 2) not in known:
            return f"{figure(max(stated))}, not {figure(amount)}"
    return (
        ""
        if re.search(r"\b(?:all|every|both)\b", agreed)
        else other_record(agreed, action.arguments, everything)
    )
