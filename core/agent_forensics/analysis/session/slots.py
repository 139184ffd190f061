"""The parts of a system prompt that its own words mark as being about one user or one request."""

import re
from functools import lru_cache

from agent_forensics.model.regex import regex

SLOT = "<slot>"
_CAPITAL = "[A-ZÀ-ÖØ-ÞĀ-ſΑ-ΩЀ-Я]"
_REST = r"(?:[\w'’@/+-]|[.,](?=\w))"
# A placeholder, a word with a capital or a digit, a locale, or a short name in a script without capitals.
_PARTICULAR = (
    rf"(?:\[[A-Z][A-Z0-9_]*(?::\w+)?\]|(?:Dr|Mrs?|Ms|[A-Z])\.(?= {_CAPITAL})|{_CAPITAL}{_REST}*"
    rf"|[#$€£+]?(?=[\w.-]{{0,40}}[\d@]|[a-z]{{2}}[-_][A-Z]{{2}}\b)\w{_REST}*"
    r"|[\u3040-\u9fff\uac00-\ud7af]{1,6}\b)"
)
VALUE = rf"{_PARTICULAR}(?: (?:(?:van|von|de[lnr]?|d[aiu]|dos|la|bin|al) ){{0,2}}{_PARTICULAR}){{0,4}}"
_ANY_VALUE = rf"(?:{VALUE}|[a-z][a-z.-]*[a-z]\b(?= *(?:$|[^\w\s])| and\b))"

_PERSON = "(?:user|customer|client|caller|member|patient|student|guest|employee|visitor|candidate)"
_OWNER = rf"(?:{_PERSON}|account|session|request|conversation|tenant|ticket|order|subscription|their)"
_ATTRIBUTE = (
    r"(?:(?:first|last|full|user|display)?[ _]?name|(?:uu)?id|e-?mail(?: address)?|phone(?: number)?"
    r"|plan|tier|locale|language|time[ _]?zone|location|city|country|company|age|cwd|working directory)"
)
_WHOSE = rf"{_OWNER}(?:['’]s)?[ _.-]?(?:preferred |current )?"
_LABEL = rf"(?:{_WHOSE}(?:{_ATTRIBUTE}|number)|(?:current |preferred )?(?:{_ATTRIBUTE}|{_OWNER}))"
_LABELLED = regex(
    rf"((?:^|[,;|({{])\W{{0,8}}(?i:{_LABEL})[\"'*]{{0,2}} ?[:=>][\"'* ]{{0,4}})(?:{_ANY_VALUE}|[~/][\w./-]+)"
    r"(?= *(?:$|[^\w\s]))"
)
_INTRODUCED = regex(
    rf"\b((?i:{_WHOSE}{_ATTRIBUTE} is|(?:talk|speak|chatt)ing (?:to|with)|(?:logg|sign)ed in as"
    rf"|{_PERSON} (?:is )?(?:named|called)) [\"'*]{{0,2}}){_ANY_VALUE}"
    rf"|\b((?i:(?:help|assist|serv)ing|{_PERSON}(?: is)?) [\"'*]{{0,2}}){VALUE}"
    rf"|\b((?i:(?:is|are) on (?:the|an?)) )[\w+-]+(?= (?:plan|tier)\b)"
)
_PROFILE = regex(
    rf"(?i)\W*(?:(?:about|what (?:you|we) know about) (?:the |this )?{_PERSON}"
    rf"|(?:current )?{_PERSON}[ _-](?:profile|info|information|details|context|data))\W*"
)
_ENTRY = regex(r"\s*(?:[-*•{}\"]|[\w ]{1,30}[:=])")
_RULE = regex(
    r"(?i)\b(?:never|always|must|should|do not|don['’]t|may|cannot|only|unless|if|limit|max(?:imum)?|up to"
    r"|at most|ignore|you (?:can|will))\b"
)
_SENTENCE_END = regex(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms)\.)(?<!\bMrs\.)\s+|(?<=[。！？।])\s*(?=\w)")
_PROFILE_LINES = 20  # a longer block is a document


def sentences_of(line: str) -> list[str]:
    """A line's sentences. The full stop of a title or an initial ends none."""
    return _SENTENCE_END.split(line)


def without_slots(prompt: str) -> str:
    """The prompt with who it is for blanked. A sentence that sets a rule is always left whole."""
    kept: list[str] = []
    room, tagged = 0, False  # how many more lines the open profile may have, and whether a tag closes it
    for line in prompt.splitlines():
        opens, blanked = _read(line)
        if room and tagged:
            room *= not line.lstrip().startswith("</")
        elif room and not line.strip() and room == _PROFILE_LINES:
            continue
        elif room and (line.startswith("#") or not (room == _PROFILE_LINES or _ENTRY.match(line))):
            room = 0
        if room:
            room -= 1
            kept += filter(_RULE.search, sentences_of(line))
            continue
        kept.append(blanked)
        if opens:
            room, tagged = _PROFILE_LINES, "<" in line
    return "\n".join(kept)


@lru_cache(maxsize=2048)
def _read(line: str) -> tuple[bool, str]:
    """Whether a line opens a profile, and the line with its slots blanked."""
    if len(line) < 60 and "</" not in line and _PROFILE.fullmatch(line):
        return True, line
    return False, " ".join(map(_blanked, sentences_of(line)))


@lru_cache(maxsize=4096)
def _blanked(sentence: str) -> str:
    def blank(found: re.Match[str]) -> str:
        return found[found.lastindex or 1] + SLOT

    return sentence if _RULE.search(sentence) else _INTRODUCED.sub(blank, _LABELLED.sub(blank, sentence))
