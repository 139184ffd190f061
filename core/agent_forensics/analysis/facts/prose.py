"""Prose as clauses, and whether it is in English, which is the only language whose grammar is read."""

from functools import lru_cache

import msgspec

from agent_forensics.analysis.expressions import Screen, regex
from agent_forensics.analysis.words import sentences
from agent_forensics.model.regex import regex as plain_regex

PROSE_LIMIT = 20_000  # characters of one message that are read as prose
# For the expressions that every answer is tried on, as it was written and in lower case.
AS_WRITTEN, LOWERED = Screen(), Screen()
# Each branch of these two opens with a fixed character, so that `re` skips to it.
_NOT_PROSE = plain_regex(
    r"(?s)<(think\w*|reasoning)>.*?(?:</\1>|\Z)|```.*?(?:```|\Z)|\*\*|>(?<![^\n]>) [^\n]*"
)
_CONTRAST = r"(?=(?:but|though|although|however|whereas|because|so) )"
_SUBJECT = r"(?=(?:[Yy]our?|[Ii]t|[Ww]e|I|[Nn]o(?:thing)?|[Aa]ll|there|let|please)\b)"
_AND = rf"and (?:{_SUBJECT}|(?=(?:the|a|should|will|can|would|may|might) ))"
_AND_ALSO = r"and (?=(?:\S+ ){1,4}ha(?:s|ve) (?:\w+ )?been )"  # ", and two bags have been added"
_BREAK = plain_regex(
    rf"; |—| (?:[-—–] |{_CONTRAST}|{_AND})|: (?:{_SUBJECT}|(?=the |a ))"
    rf"|, (?:{_CONTRAST}|(?=(?:which|while|since|as) )|{_AND}|{_AND_ALSO}|{_SUBJECT})"
)
_CONDITIONAL = plain_regex(r"\W*(?:if|once|when|unless|should|as soon as|after(?=.*\bwill\b))\b")
_ENGLISH = plain_regex(r"\b(?:the|are|your?|and|it|this|that|have|with|please|thanks|what|how|been)\b")
# Letters, and common words, of other languages.
_FOREIGN = regex(
    r"[^\W\d_a-z]|\b(?:der|die|das|und|ist|nicht|bitte|meine?|ich|le|les|est|une?|je|vous|pas|ma|mon|el|la|los"
    r"|por|que|una|mi|si|lo|de|il|che|non|um|uma|meu|het|een|niet|mijn|ja|nein|oui|saya|tolong|och|og|ikke)\b"
)


class Clause(msgspec.Struct, frozen=True):
    """Part of a sentence that says one thing."""

    text: str
    lower: str
    sentence: str
    asserted: bool  # it is not part of a question or a condition


@lru_cache(maxsize=256)
def clauses_in(text: str) -> list[Clause]:
    """The clauses of a message, without its code blocks and quotations."""
    clauses = []
    for sentence in sentences(without_code(text)):
        asserted = not (sentence.endswith("?") or _CONDITIONAL.match(sentence.lower()))
        clauses += [Clause(part, part.lower(), sentence, asserted) for part in _BREAK.split(sentence) if part]
    return clauses


def without_code(text: str) -> str:
    text = text[:PROSE_LIMIT]
    return _NOT_PROSE.sub("", text) if "```" in text or "**" in text or ">" in text else text


def lowered(text: str) -> str:
    """A message as the expressions for prose take it."""
    return text[:PROSE_LIMIT].lower().replace("’", "'")


def is_english(text: str) -> bool:
    """Whether the rules can read a text. What they cannot read, they must not call silent."""
    text = lowered(text)
    return bool(_ENGLISH.search(text)) or not _FOREIGN.occurs_in(text)
