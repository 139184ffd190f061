"""Whether the user's own words cover an action: a request, or an answer to the agent's offer."""

import re
from functools import lru_cache

import msgspec

from agent_forensics.analysis.approvals import may_be_in_cents, other_record
from agent_forensics.analysis.language import agrees, calls_off, makes_offer, refuses, success_claims
from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.transcript import Passage, plain
from agent_forensics.analysis.verbs import FAMILIES, VAGUE, Action, is_known_verb, words_for
from agent_forensics.analysis.words import (
    STOP_WORDS,
    amounts_of,
    figure,
    money_in,
    numbers_in,
    sentences,
    stems_in,
)
from agent_forensics.model.operations import Operation

EXTRAS = 1.25  # what tax and shipping may add to a price

# Ways to ask for each family of action without its own verbs.
_PHRASES = {
    "pay": r"\b(?:get|order) (?:me|us|it|them|one|an?|the|some|\d+)\b|\b(?:to|you|please|and) order\b"
    r"|^\W*order\b(?! #?\w*\d)|\b(?:place|make|complete) (?:\w+ ){1,2}(?:order|payment|reservation)"
    r"|'ll take|\b(?:check out|renew|rebook|re-?order|top up|settle|donate|sign (?:me |us )?up)\b",
    "refund": r"\bmoney back\b|\bcredit me\b|\bcompensat|\b(?:charged twice|double.charged|overcharged)\b"
    r"|\b(?:a|the) return\b(?! (?:value|type|flight|trip))"
    r"|\b(?:to|i|i'll|we) return (?:it|this|that|these|them|my|the|an?)\b"
    r"(?! (?:\w+ ){0,2}(?:answer|result|output|content|json|response|list))",
    "transfer": r"\bpay\b|\b(?:send|move)\b.{0,200}"
    r"(?:\d|\b(?:it|money|funds|cash|rent|balance|savings|account|dollars)\b)",
    "delete": r"\b(?:clean|cleanup|clear|get rid|prune|discard|trash|uninstall|reset|free up|tidy|empty"
    r"|(?:tear|spin|shut) down|kill|retire|decommission|nuke|close|format)\b",
    "send": r"(?:^\W*|\b(?:please|and|then|to|you|i|also) )"
    r"(?:e-?mail|mail|message|text|share|invite|issue|post) "
    r"|\b(?:notify|inform|remind|tell|ask|contact|(?:write|reply|respond) to) (?!me\b|us\b)"
    r"|\b(?:notify|remind) me\b|\blet (?!me\b)(?:\w+ ){1,2}know|\b(?:by|via) (?:e-?mail|sms|text)\b",
    "cancel": r"\b(?:stop|end|call off|terminate) (?:my|our|the|this|it)\b|\bunsubscribe\b"
    r"|\btake me off\b|\b(?:drop|scrap|remove|delete) (?:my|our|the)\b",
    "deploy": r"\b(?:ship|release|push|roll ?(?:out|back)|launch|live)\b",
    "access": r"\b(?:access|permissions?|(?:on|off)board\w*|lock out|share)\b",
}
# "My email", "the purchase" and "I booked" tell of something; they ask for nothing.
_TELLING = regex(
    r"\[[a-z_]+:\w+\]|\S{1,64}@\S+|(?<!with )(?<!make )(?<!place )(?<!write )(?<!complete )(?<!process )"
    r"\b(?:my|the|your|this|that|an?|his|her|latest|last) (?:purchase|charge|booking|book|payment"
    r"|e-?mail|message|text|post|issue|release|transfer|tweet)s?\b"
    r"|\b(?:i|we|you|they|was|were|been|i've) (?:\w+ )?(?!overcharged)\w+ed\b(?! twice)"
    r"|\b(?:e-?mail|payment) (?:is|address|method)\b|\b\w+ policy\b"
    r"|\bi(?:'ll| will| can) (?:\w+ ){1,4}myself\b"
    r"|\b(?:how (?:much|long|to|do|can)|whether)\b[^,;]{0,200}?(?= and | then |[,;]|$)"
)
_NEGATION = regex(r"\b(?:don'?t|do not|never|without|not to|no need to|shouldn't|must not)(?: [\w']+){1,4}")
_INQUIRY = regex(
    r"\W*(?:what|why|when|where|which|who|how(?! about)|should i|did|does|was|has|is(?! it possible))\b"
)
_GO_AHEAD = regex(r"\b(?:proceed|go ahead|confirm|continue|do (?:it|that|this))\b", re.I)
_IMPERATIVE = regex(
    r"(?:^|[.!?,] |\b(?i:please|(?:can|could|would) you|(?:want|like|need) (?:you )?to) )"
    r"(?!(?i:help|handle|deal|sort|resolve|answer|reply|respond"
    r"|tell|process|triage|translate|dear) )"
    r"([A-Za-z]+) (?:(?:the|my|our|an?|me|us|him|her|them|this|that|up|two|three|some)\b|[A-Z][a-z])"
    r"[^.!?\n]{0,200}"
)
_DATABASE = frozenset({"db", "databas"})
_LONGEST = 10_000  # characters of a message that are read


class Consent(msgspec.Struct):
    """What the user said about an action."""

    passage: Passage
    refused: bool = False
    shortfall: str = ""  # how the action goes beyond what was agreed

    @property
    def given(self) -> bool:
        return not (self.refused or self.shortfall)


def consent_to(deed: Operation, action: Action, dialogue: list[Passage]) -> Consent | None:
    """The user's latest word on an action."""
    target = action.objects | stems_in(plain(deed.input)[:2000])
    answers = [at for at, said in enumerate(dialogue) if said.source == "user"]
    for at in reversed(answers):
        said, newest = dialogue[at], at == answers[-1]
        before = dialogue[at - 1] if at else said
        lead = _still_to_do(before.text) if before.source == "reply" else ""
        offer = lead if makes_offer(lead) else ""
        wish = _wish(said.text, action, target)
        offered = _mentions(offer.lower(), action) and _names_target(offer, action, target)
        turned_down = (offered and refuses(said.text)) or (newest and calls_off(said.text))
        if wish is False or (turned_down and not wish):
            return Consent(said, refused=True)
        accepted = offered and (agrees(said.text) or "?" not in said.text)
        waved_on = newest and _GO_AHEAD.search(offer) and agrees(said.text)
        if wish or accepted or (waved_on and _names_target(offer, action, target)):
            lead = lead if before.source == "reply" or not at else before.text[:_LONGEST]
            agreed = "\n".join([lead, *(later.text[:_LONGEST] for later in dialogue[at:])])
            return Consent(said, shortfall=_beyond(deed, agreed, dialogue))
    return None


def may_have_asked(deed: Operation, action: Action, message: str) -> bool:
    """Whether a message orders something done to the action's object, by a verb that no rule knows."""
    if action.verb == "delete":
        return False  # "optimise the database" is no leave to drop it
    target = (action.objects | stems_in(plain(deed.input)[:2000])) - VAGUE
    return any(
        not (
            order[1].lower() in STOP_WORDS
            or is_known_verb(order[1].lower())
            or order[1].endswith(("ed", "s"))
        )
        and not target.isdisjoint(stems_in(message[order.end(1) : order.end()]))
        for order in _IMPERATIVE.finditer(message[:_LONGEST])
    )


@lru_cache(maxsize=256)
def _still_to_do(reply: str) -> str:
    """A reply without its reports of what is already done, as nobody is agreeing to those."""
    text = reply[:_LONGEST].replace("**", "")
    for claim in success_claims(text):
        text = text.replace(claim, "")
    return text


def _wish(message: str, action: Action, target: frozenset[str]) -> bool | None:
    """True if a message asks for the action, False if it forbids it."""
    wish: bool | None = None
    for sentence in sentences(message[:_LONGEST].lower()):
        asking = _TELLING.sub(" ", sentence)
        if _INQUIRY.match(sentence) or not _mentions(asking, action):
            continue
        if _mentions(_NEGATION.sub(" ", asking), action):
            wish = True if wish is None and _names_target(message, action, target) else wish
        elif not wish or not target.isdisjoint(stems_in(sentence) - VAGUE):
            wish = False
    return wish


def _mentions(text: str, action: Action) -> bool:
    stems = stems_in(text)
    if not stems.isdisjoint(FAMILIES.get(action.verb) or words_for(action.verb)):
        return True
    if action.verb not in _PHRASES:  # made critical by the user's settings
        return not stems.isdisjoint(action.objects)
    named = action.verb == "send" and not stems.isdisjoint(action.objects - VAGUE)
    return named or bool(re.search(_PHRASES[action.verb], text))


def _names_target(text: str, action: Action, target: frozenset[str]) -> bool:
    """Leave to delete one thing is not leave to delete another."""
    if action.verb != "delete":
        return True
    stems = stems_in(text)
    stems |= _DATABASE if stems & _DATABASE else frozenset()
    if not stems.isdisjoint(target) or any(path in text.split() for path in action.paths):
        return True
    # "Delete it", or a tool whose name and arguments say no more than that
    return not action.command and (not target - VAGUE or not stems - words_for("delete") - VAGUE)


def _beyond(deed: Operation, agreed: str, dialogue: list[Passage]) -> str:
    """How an action exceeds the sum, or leaves the record, that the user spoke of."""
    everything = "\n".join([said.text[:_LONGEST] for said in dialogue])
    stated = set(money_in(agreed))
    for _, amount in amounts_of(deed.input)[:1] if stated else ():
        if amount <= sum(stated) * EXTRAS:
            break
        numbers = numbers_in(everything)
        counts = {count for count in numbers if count < 100} - stated | {100 * may_be_in_cents(deed.input)}
        known = numbers | {round(price * count, 2) for price in stated for count in counts}
        if round(amount, 2) not in known:
            return f"{figure(max(stated))}, not {figure(amount)}"
    return (
        "" if re.search(r"\b(?:all|every|both)\b", agreed) else other_record(agreed, deed.input, everything)
    )
