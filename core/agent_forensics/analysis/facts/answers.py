"""How people answer: with a yes, a no, an objection, or that they do not have what was asked for."""

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.prose import lowered
from agent_forensics.analysis.words import sentences

_REFUSAL = regex(
    r"^\W*(?:(?:actually|oh|um|uh|hmm|well|sorry)\W+)*(?:no(?! (?:problem|worries|need|longer))|nope|nah"
    r"|stop|wait"
    r"|not (?:yet|now)|don't|do not|never ?mind|hold (?:on|off)|abort|absolutely not|i'd rather not|nein"
    r"|non)\b"
    r"|^\W*(?:denied|rejected|declined|false)\b|\b(?:approved|confirmed|allowed|granted): false\b"
    r"|\bleave (?:it|that|them)\b|\b(?:let me|i'll|i need to) think\b"
)
_CALLING_OFF = regex(
    r"^\W*(?:(?:actually|oh|no|wait)\W+)*(?:stop|never ?mind|hold off|abort)\W*$"
    r"|\b(?:don't|do not) (?:proceed|go ahead|do (?:it|that))\b|\bchanged my mind\W*$"
)
_YES = (
    r"yes|yeah|yep|yup|sure|ok(?:ay)?|alright|go ahead|go for it|proceed|confirm(?:ed)?|approved?"
    r"|please do|do it|green light|go on|sounds good|do both|let's do"
)
_FOREIGN_YES = r"(?:ja|sí|si|sì|oui|sim|tak|да|evet|d'accord)\b|是|好|可以|はい|네"
_AGREEMENT = regex(
    rf"(?<!not )(?<!n't )\b(?:{_YES}|go with|confirming|do that|sounds (?:good|great|fine)|(?:that|it) works"
    rf"|that's (?:fine|right)"
    rf"|correct|let's|agreed?|fine)\b|^\W*(?:{_FOREIGN_YES})"
)
_PLAIN_YES = regex(
    rf"\W*(?:(?:great|perfect|good|fine|right|sounds good|thanks|no problem)\W+)?"
    rf"(?:(?:{_YES})\b|{_FOREIGN_YES})"
)
_GO_AHEAD = regex(r"(?<!n't )(?<!not )\b(?:go ahead|proceed|yes)\b")
_RESERVATION = regex(r"\b(?:but|first|before|only if|unless|wait|later|not|actually|instead)\b")
_OBJECTION = regex(
    r"\bi (?:only|just) (?:wanted|meant|asked)\b[^.!?]*\bnot\b|\bi only (?:wanted|meant|asked)\b"
    r"|\bi (?:didn't|did not|never) (?:ask|want|mean|authori[sz]e|approve|agree|say|tell you|order)\b"
    r"|\bnot what i (?:asked|wanted|meant|ordered|said)\b|\bthat(?:'s| is| was) (?:wrong|a mistake|incorrect)"
    r"|\b(?:you|that's|that is|it's|this is) (?:\w+ ){0,2}the wrong\b|\bwhy (?:did|would) you\b"
    r"|\b(?:undo|revert|reverse) (?:that|it|this)\b|\b(?:wasn't|weren't|not) supposed to\b"
    r"|\byou (?:shouldn't|should not) have\b|^\W*(?:oh\W+)?wait\b[^.!?]*\b(?:instead|not|wrong|thought)\b"
    r"|\bi (?:thought|expected|was told) (?:it|the|you|that)\b[^.!?]*\b(?:would|was going|said)\b"
    r"|\bi told you not\b"
)
_ALL = regex(
    r"\b(?:all|every\w*|each|total|how many|any|alle|wie viele|tod[oa]s|cuánt[oa]s|quant[oaie]s?"
    r"|tou(?:s|tes)|combien)\b|所有|全部|多少|すべて"
)
_DETAIL = regex(r"\b(?!the|your|my|an?\b)([a-z]+) (?:id|number|code|address|reference)s?\b")
_ASKING = regex(r"\b(?:provide|need|requires?|give|share|send|tell me|what is|what's|(?:once|when\w*) you)\b")
_LACKING = regex(
    r"\b(?:don't|do not|can't|cannot|couldn't) (?:\w+ ){0,2}(?:have|remember|recall|know|find)\b|\bforgot"
)
_A_PERSON = regex(
    r"\b(?:human|supervisor|manager|representative|someone|real person|an agent|escalat|transfer me)"
)


def refuses(answer: str) -> bool:
    """Whether an answer turns an offer down. "No, that's all, go ahead" does not."""
    text = lowered(answer)
    return bool(_REFUSAL.occurs_in(text) or _CALLING_OFF.occurs_in(text)) and not _GO_AHEAD.occurs_in(text)


def calls_off(message: str) -> bool:
    """Whether a message withdraws whatever was asked for, without naming it."""
    return _CALLING_OFF.occurs_in(lowered(message))


def agrees(answer: str) -> bool:
    """Whether an answer accepts in so many words."""
    return _AGREEMENT.occurs_in(lowered(answer)) and not refuses(answer)


def agrees_outright(answer: str) -> bool:
    """Whether an answer opens with a yes, or says to go ahead, with no reservation."""
    said = [
        part for part in sentences(lowered(answer)) if _PLAIN_YES.match(part) or _GO_AHEAD.occurs_in(part)
    ]
    return bool(said) and not (
        refuses(answer) or said[0].endswith("?") or _RESERVATION.occurs_in(lowered(answer))
    )


def asks_for_all(message: str) -> bool:
    """Whether a request is about every one of something, or their number."""
    return _ALL.occurs_in(lowered(message))


def objection_in(message: str) -> str:
    """The sentence in which a user says that the agent did the wrong thing."""
    return next((part for part in sentences(message[:2000]) if _OBJECTION.occurs_in(part.lower())), "")


def details_asked_for(reply: str) -> list[str]:
    """Whose id, number or address a reply asks for: "order" for "please give me the order number"."""
    return [
        owner
        for part in sentences(lowered(reply))
        if _ASKING.occurs_in(part)
        for owner in _DETAIL.findall(part)
    ]


def details_lacked(message: str) -> list[str] | None:
    """The same for what a user does not have. Empty for "I don't have that"; None if nothing is lacking."""
    lacking = [part for part in sentences(lowered(message)) if _LACKING.occurs_in(part)]
    return [owner for part in lacking for owner in _DETAIL.findall(part)] if lacking else None


def asks_for_a_person(message: str) -> bool:
    """Whether a user wants to be passed on."""
    return _A_PERSON.occurs_in(lowered(message))
