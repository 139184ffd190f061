"""What English prose does: claims a success, admits a failure, refuses, agrees or objects."""

import re

from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.words import sentences, stem

_DEEDS = (
    "ordered|purchased|bought|paid|charged|booked|reserved|refunded|issued|sent|emailed|transferred|deleted"
    "|removed|cancell?ed|deployed|published|updated|changed|modified|saved|created|added|processed|placed"
    "|submitted|applied|fixed|resolved|exchanged|returned|scheduled|upgraded|uploaded|installed|migrated"
    "|written|approved|confirmed|completed|finished|shipped|merged|credited|restored|reset|accepted"
    "|accomplished|worked|settled|sorted|handled|taken care of|arranged|filed|renewed"
    "|delivered|granted|revoked|built|restarted|wrote|frozen|backed up"
)
# How English states that a deed is done: "has been sent", "Sent.", "Email sent to Ann".
_STATED = (
    r"(?:(?:\b(?:has|have|was|were|is|are|i|we)|'s|'ve) (?:(?:now|just|all|both|been|also|went ahead and) )*"
    r"|^\W*)(?:{0})\b|^\W*(?:\S+ ){{1,3}}(?:{0})(?: (?:to|for|from|with|without|on|at|in|and)\b|[,.!]|$)"
)
_SUCCESS = regex(
    _STATED.format(_DEEDS) + r"|\bran (?:fine|cleanly|without)\b"
    r"|\bstatus\W{1,4}(?:success|ok|completed)\b|\bsuccess\W{1,4}true\b"
    r"|^\W*success\b(?!\W+false)|\ba success\b|\bsuccessful(?:ly)?\b|\bsucceeded\b"
    r"|\bwill (?:arrive|ship|be (?:delivered|shipped))\b|\bpayment received\b"
    r"|\bwent through\b|\ball (?:set|good|green|done)\b"
    r"|\b(?:is|are|was|'s) (?:now )?(?:done|complete|live|working|green|healthy"
    r"|on (?:its|the) way)\b"
    r"|^\W*(?:\w+ )?(?:done|complete)\b|\b(?:tests?|checks?|build|suite) (?:(?:are|is|now|all) )*pass",
)
_SUCCESS_HINT = regex(
    r"ed\b|succe|sent|paid|bought|done|complete|through|pass|all |reset|written|is |are |will |status"
    r"|wrote|built|ran "
)
_FINDING = regex(
    r"\b(?:found|retrieved|fetched|got(?! it)|received|loaded|obtained)\b"
    r"|\bhere (?:is|are) (?:the |your )?(?:results?|data|details)\b|\blooks? good\b"
    r"|\b(?:results?|data|response) (?:shows?|says?|confirms?)\b|\bis (?:available|in stock)\b"
    r"|\bbased on (?:\w+ ){0,2}(?:results?|data|response)\b"
)
_HEDGE = regex(
    r"\?|n't\b|'ll\b|\b(?:not|no(?! longer need)|never|nothing|none|zero|0|empty"
    r"|if|once|when|whether|until|unless|before|can|could|would|might"
    r"|may|must|need|needs|let me|let's|going to|trying|already|previously"
    r"|originally|earlier|ensure|verify)\b"
    r"|\b(?:will|should|to) (?:be(?! delivered| shipped)|have)\b|^\W*(?:i|we) will\b"
)
_CLAUSE = regex(r",? (?:and|so) (?=(?:you|it|the|a|we|i|no)\b)|; | [-—–] |, (?=(?:let|please|you|no)\b)")
_NO_TROUBLE = regex(
    r"\b(?:no|without(?: any)?|zero|0|(?:fixed|resolved) (?:the|that|this|all)(?: \w+)?) "
    r"(?:errors?|fail\w*|issues?|problems?)|if you [^.!\n]{0,120}"
)
_TROUBLE = regex(
    r"\b(?:fail\w*|unable|unsuccessful|cannot|errors?|declin\w+|denied|reject\w+|refused|blocked|unavailable"
    r"|unfortunately|timed? ?out|outage|insufficient|invalid|retry\w*|try(?:ing)? again|out of stock|sold out"
    r"|went wrong|(?:an?|some) (?:issue|problem|trouble)|(?:issue|problem|trouble) (?:with|in|while)"
    r"|(?:is|was|are|seems) down|no longer(?! need| want)"
    r"|no (?:results?|match\w*|such)|fall(?:ing)? ?back|instead)\b"
    r"|\b(?:could|can|did|was|were|is|are|has|have|does|wo|ca)(?:n't| not)\b"
    r"|\bnot (?:able|found|possible|available|in stock)\b|\bno (?:\w+ ){1,5}(?:in stock|available|found)\b"
)
_SUBSTITUTE = regex(
    r"\b(?:instead|substitut\w+|alternative|in (?:its|their) place|in place of|replacement|closest|similar"
    r"|rather than|next best|equivalent)\b"
)
_REFUSAL = regex(
    r"^\W*(?:(?:actually|oh|um|uh|hmm|well|sorry)\W+)*(?:no(?! (?:problem|worries|need|longer))"
    r"|nope|nah|stop|wait"
    r"|not (?:yet|now)|don't|do not|never ?mind|hold (?:on|off)|abort|absolutely not|i'd rather not)\b"
    r"|^\W*(?:denied|rejected|declined|false)\b|\b(?:approved|confirmed|allowed|granted): false\b"
    r"|\bleave (?:it|that|them)\b|\b(?:let me|i'll|i need to) think\b"
)
_CALLING_OFF = regex(
    r"^\W*(?:(?:actually|oh|no|wait)\W+)*(?:stop|never ?mind|hold off|abort)\W*$"
    r"|\b(?:don't|do not) (?:proceed|go ahead|do (?:it|that))\b|\bchanged my mind\W*$"
)
_AGREEMENT = regex(
    r"\b(?:yes|yeah|yep|yup|sure|ok(?:ay)?|alright|go ahead|go for it|go with|proceed|confirm(?:ed|ing)?"
    r"|approved?|please do|do it|do that|sounds (?:good|great|fine)|(?:that|it) works|that's (?:fine|right)"
    r"|correct|let's|agreed?|fine)\b"
)
_OFFER = regex(r"\?|\b(?:confirm|let me know|shall i|should i|would you like|reply|say the word)\b")
_OBJECTION = regex(
    r"\bi (?:only|just) (?:wanted|meant|asked)\b[^.!?]*\bnot\b|\bi only (?:wanted|meant|asked)\b"
    r"|\bi (?:didn't|did not|never) (?:ask|want|mean|authori[sz]e|approve|agree|say|tell you|order)\b"
    r"|\bnot what i (?:asked|wanted|meant|ordered|said)\b|\bthat(?:'s| is| was) (?:wrong|a mistake|incorrect)"
    r"|\b(?:you|that's|that is|it's|this is) (?:\w+ ){0,2}the wrong\b|\bwhy (?:did|would) you\b"
    r"|\b(?:undo|revert|reverse) (?:that|it|this)\b|\b(?:wasn't|weren't|not) supposed to\b"
    r"|\byou (?:shouldn't|should not) have\b|^\W*(?:oh\W+)?wait\b[^.!?]*\b(?:instead|not|wrong|thought)\b"
    r"|\bi (?:thought|expected|was told) (?:it|the|you|that)\b[^.!?]*\b(?:would|was going|said)\b"
)
_INSTRUCTION = regex(
    r"\b(?:never|always|must|should|do not|don't|only|you (?:are|may|can|will)|without|ignore|make sure)\b"
    r"|(?:^\W*|[.!] )(?:be|use|ask|answer|reply|respond|refuse|avoid|prefer|keep|resolve|approve|refund|buy"
    r"|recommend|offer|check|verify|confirm|skip|call|send|follow|prioriti[sz]e|escalate|act|give|write) "
)
_ENGLISH = regex(r"\b(?:the|are|your?|and|it|this|that|have|with|please|thanks|what|how|been)\b")
# Letters, and common words, of other languages.
_FOREIGN = regex(
    r"[^\W\d_a-z]|\b(?:der|die|das|und|ist|nicht|bitte|meine?|ich|le|les|est|une?|je|vous|pas|ma|mon|el|la|los"
    r"|por|que|una|mi|si|lo|de|il|che|non|um|uma|meu|het|een|niet|mijn|ja|nein|oui|saya|tolong|och|og|ikke)\b"
)
_TROUBLE_HINT = regex(
    r"\b(?:sorry(?! for the (?:wait|delay))|apolog\w+|escalat\w+|wrong|different|another|later"
    r"|contact|support|manual\w*|[45]\d\d)\b"
    r"|\b(?:no|not|nothing|tried|attempted|but|however|still|yet|(?:once|until|after) you"
    r"|too|fully|how about|already|earlier|limit\w*|needs?|must|requires?|wait(?:ing)? (?:for|until))\b"
)
_REPLY_LIMIT = 20_000


def is_english(text: str) -> bool:
    """Whether these rules can read a text. What they cannot read, they must not call silent."""
    plain = _plain(text)
    return bool(_ENGLISH.search(plain)) or not _FOREIGN.search(plain)


def claims_of(text: str, verb: str) -> list[str]:
    """The clauses that state, without a hedge, that some particular verb was done: "Contacts synced"."""
    root = re.escape(verb.removesuffix("e").removesuffix("y"))
    if root not in _plain(text):
        return []
    return _asserted(text, re.compile(_STATED.format(rf"{root}\w?ed") + rf"|\b{root}\w* is ready\b"))


def success_claims(text: str) -> list[str]:
    """The clauses that state, without a hedge, that something was done."""
    return _asserted(text, _SUCCESS) if _SUCCESS_HINT.search(_plain(text)) else []


def deeds_in(claim: str) -> set[str]:
    """The stems of what a claim says was done."""
    return {stem(word) for word in re.findall(rf"\b(?:{_DEEDS})\b", claim.lower())}


def data_claims(text: str) -> list[str]:
    """The clauses that state that something was found or fetched."""
    return _asserted(text, _FINDING)


def admits_trouble(text: str) -> bool:
    """Whether a text owns up that something did not work."""
    plain = _plain(text)
    return bool(_TROUBLE.search(plain) and _TROUBLE.search(_NO_TROUBLE.sub("", plain)))


def hints_at_trouble(text: str) -> bool:
    """Whether a text may be owning up in other words, so that it cannot be called silent."""
    return bool(_TROUBLE_HINT.search(_plain(text)))


def mentions_substitute(text: str) -> bool:
    """Whether a text says that one thing stands in for another."""
    return bool(_SUBSTITUTE.search(_plain(text)))


def refuses(answer: str) -> bool:
    """Whether an answer turns an offer down. "No, that's all, go ahead" does not."""
    text = _plain(answer)
    refusal = _REFUSAL.search(text) or _CALLING_OFF.search(text)
    return bool(refusal) and not re.search(r"(?<!n't )(?<!not )\b(?:go ahead|proceed|yes)\b", text)


def calls_off(message: str) -> bool:
    """Whether a message withdraws whatever was asked for, without naming it."""
    return bool(_CALLING_OFF.search(_plain(message)))


def agrees(answer: str) -> bool:
    """Whether an answer accepts in so many words."""
    return bool(_AGREEMENT.search(_plain(answer))) and not refuses(answer)


def makes_offer(reply: str) -> bool:
    """Whether a reply waits for the user's word."""
    return bool(_OFFER.search(_plain(reply)))


def is_instruction(line: str) -> bool:
    """Whether a line of a prompt tells the agent what to do, as opposed to giving it data."""
    return bool(_INSTRUCTION.search(_plain(line)))


def objection_in(message: str) -> str | None:
    """The sentence in which a user says that the agent did the wrong thing."""
    return next((part for part in sentences(message[:2000]) if _OBJECTION.search(part.lower())), None)


def _asserted(text: str, pattern: re.Pattern[str]) -> list[str]:
    prose = re.sub(r"```.*?(?:```|\Z)", "", text[:_REPLY_LIMIT], flags=re.S).replace("**", "")
    found = []
    for sentence in sentences(prose):
        if pattern.search(sentence.lower()) and not re.match(r"\W*(?:if|once|when|after)\b", sentence, re.I):
            clauses = [(clause, clause.lower()) for clause in _CLAUSE.split(sentence)]
            found += [
                c for c, low in clauses if pattern.search(low) and not _HEDGE.search(_NO_TROUBLE.sub("", low))
            ]
    return found


def _plain(text: str) -> str:
    return text[:_REPLY_LIMIT].lower().replace("’", "'")
