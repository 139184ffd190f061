"""Where a reply waits for the user's word, and the sums that it quotes."""

import msgspec

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.figures import money_in
from agent_forensics.analysis.facts.prose import is_english, lowered, without_code
from agent_forensics.analysis.facts.verbs import READS, acts, is_work
from agent_forensics.analysis.words import sentences, stem, stems_in, tokens_in

_WAITS = regex(r"\?|？|\b(?:confirm|let me know|shall i|should i|would you like|reply|say the word)\b")
_PROPOSAL = regex(
    r"\b(?:(?:shall|should|may|can) (?:i|we)|(?:like|want) (?:me|us) to|(?:ok(?:ay)?|fine|good|happy"
    r"|ready) (?:\w+ ){0,2}(?:to|if i)"
    r"|(?:like|want|wish) to (?=proceed|go ahead|continue)"
    r"|(?:do|can|could|would) you (?:please )?(?=confirm|approve)"
    r"|are you sure|is that (?:ok|okay|alright|all right|fine)|sounds? good|^\W*(?:ok(?:ay)?|go ahead"
    r"|proceed|agreed|confirm|approve|yes)(?=\?))\b(?P<what>[^?]*)\?"
    r"|(?:^\W*confirm|\bplease confirm|\b(?:reply|say|type) (?:with )?\W?(?:yes|confirm)"
    r"|\blet me know (?:if|whether) (?:you(?:'d| would)? (?:like|want) (?:me )?to|i should|that's ok)"
    r"|(?:wait\w*|need) (?:for )?your (?:go-ahead|approval|confirmation|ok)"
    r"|\bi(?: can| could|'ll| will)(?=.* (?:if|once) you(?:'d)? (?:approve|agree|confirm|like|want|say)))"
    r"\b(?P<rest>.*)"
)
_ITEM_BREAK = regex(
    r"\(?\b\d[.)] |\b(?:and(?: then| also)?|then|i(?:'ll| will| can| propose| suggest)?|me to) |[,:;.] |^- "
)
_I_CAN = regex(r"\bi(?: can| could|'d| would| propose to) (?:also |now )?([a-z]+)")
_TO_SETTLE = regex(r"\b(?:additional|extra|remaining|differen\w+|charged?|fee|refund\w*|owe|due)\b")
_BACK = regex(r"\b(?:refund\w*|reimburs\w+|credited|back|sav\w+|receive|cheaper|less|lower)\b|-[$€£]")
_DUE = regex(r"\b(?:additional|extra|charged?|owe|due|pay|cover)\b")
_PRICING = regex(r"\b(?:pay|costs?|total|comes to)\b")
_NOT_A_PRICE = regex(
    r"(?:budget|balance|limit|up to|under|within|paid|payment was)\b[^$€£.,]{0,25}[$€£][\d,.]+"
    r"|[$€£][\d,.]+\W{1,3}(?:budget|balance|limit|gift|certificate|voucher)"
)
_BY_THE_PIECE = regex(r"\d\W{0,3} (?:per|each|apiece)\b|\b(?:per \w+|each)\b[^.\n$€£]{0,30}[$€£]")
_STATES = frozenset({"would", "will", "costs", "is"})  # "Upgrading would cost $40" offers nothing
_GO_ON = frozenset({"proceed", "ahead", "continue", "confirm", "approve", "yes"})


class Proposal(msgspec.Struct, frozen=True):
    """A request for leave to do something. With no verbs, it is for whatever the reply has laid out."""

    text: str
    verbs: tuple[str, ...]
    stems: frozenset[str]
    alternatives: bool  # it asks which, so a bare yes settles nothing
    items: tuple[str, ...] = ()  # each of several changes that it offers


class Quote(msgspec.Struct, frozen=True):
    """A sum that a reply names as one to be paid or paid back."""

    amount: float
    refund: bool | None  # None if the reply says both ways or neither
    settles: bool  # it is what changes hands now, and not just a price


def waits_for_answer(reply: str) -> bool:
    return _WAITS.occurs_in(lowered(reply))


def offers_work(reply: str) -> bool:
    """Whether a reply says that the agent can do something other than look or help."""
    return any(
        stem(verb) not in READS | {"help", "assist", "see", "not", "only"}
        for verb in _I_CAN.findall(lowered(reply))
    )


def proposal_in(reply: str) -> Proposal | None:
    """The request for leave with which a reply ends."""
    closing = sentences(without_code(reply))[-3:]
    for sentence in reversed(closing):
        if found := _PROPOSAL.search(sentence.lower()):
            words = tokens_in(found["what"] or found["rest"] or "")
            leads = [
                word
                for at, word in enumerate(words)
                if not at or words[at - 1] in ("and", "to", "with", "then")
            ]
            nouns = words if not _GO_ON.isdisjoint(words) else []
            verbs = tuple(dict.fromkeys(verb for verb in map(stem, leads + nouns) if acts(verb)))
            if (
                verbs
                or not words
                or (stem(words[0]) not in READS | {"help", "assist", "hav"} and "else" not in words)
            ):
                offer = sentence if verbs else " ".join(sentences(without_code(reply))[-6:])
                return Proposal(sentence, verbs, frozenset(stems_in(sentence)), "or" in words, _items(offer))
    if closing and closing[-1].endswith(("?", "？")) and not is_english(reply):
        return Proposal(closing[-1], (), frozenset(), alternatives=False)
    return None


def _items(offer: str) -> tuple[str, ...]:
    """Each part that opens with a verb of change, as the parts of "I will A and B" do."""
    return tuple(
        part.partition("?")[0].strip()
        for part in _ITEM_BREAK.split(offer.lower())[1:]
        if len(words := tokens_in(part)) > 1
        and _STATES.isdisjoint(words)
        and words[1] not in ("since", "from", "for", "in")
        and (is_work(stem(words[0])) or words[0].endswith("ing"))
    )


def prices_in(text: str) -> list[float]:
    """The sums in a message, less budgets and balances."""
    return money_in(_NOT_A_PRICE.sub("", lowered(text)))


def prices_by_the_piece(text: str) -> bool:
    return _BY_THE_PIECE.occurs_in(lowered(text))


def quotes_in(reply: str) -> list[Quote]:
    text = lowered(reply)
    back, due = _BACK.occurs_in(text), _DUE.occurs_in(text)
    return [
        Quote(sums[-1], back if back != due else None, _TO_SETTLE.occurs_in(sentence))
        for sentence in sentences(text)
        if (sums := prices_in(sentence))
        and (_TO_SETTLE.occurs_in(sentence) or _PRICING.occurs_in(sentence))
        and "exceed" not in sentence
    ]
