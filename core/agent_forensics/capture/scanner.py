"""Runs the finders over a text, also where colour codes, escapes or base64 hide it."""

import binascii
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import re2

from agent_forensics.capture import plain_text
from agent_forensics.capture.finders import BY_FORM, FINDERS
from agent_forensics.capture.finders.base import BOUNDARY, HIDDEN, Span, linear, re2_options
from agent_forensics.capture.finders.keys import decoded
from agent_forensics.capture.finders.looks import looks_secret
from agent_forensics.model.placeholders import PLACEHOLDER
from agent_forensics.model.regex import regex

Found = tuple[int, int, int, str, str]  # start, the finder's rank, end, the placeholder's name, the value

_WORDS_IN_BASE64 = (
    "assword",
    "ASSWORD",
    "SECRET",
    "secret",
    "PRIVATE KEY",
    "private_key",
    "API_KEY",
    "api_key",
)
_STARTS_IN_BASE64 = ("sk-", "sk_", "ghp", "xox", "AKI", "AIz", "eyJ")
_DISGUISED, _WEB_ESCAPED, _ENCODED = range(len(FINDERS), len(FINDERS) + 3)
_ALL = range(_ENCODED + 1)
_FORMS = tuple(rank for rank, finder in enumerate(FINDERS) if finder in BY_FORM)
_WORDS = tuple(rank for rank in _ALL if rank not in _FORMS)
_SHORT_BYTES = 100
_BASE64_RUN = regex(r"(?:[A-Za-z0-9+/]{76}[\r\f]*\n *)*[A-Za-z0-9+/]{12,}=*")
# No UUID, and not `password1`. Without a digit, it has to be long.
_DISTINCT = regex(r"(?![0-9a-f]{8}-[0-9a-f]{4}-)(?:\D*\d.|\D{12,}\Z)")
NAMED_KINDS = ("SECRET", "PASSWORD")  # these have no form, and are known only by what stands beside them
MAX_NAMED_CHARS = 1000
_MAX_LAYERS = 2  # of encoding inside encoding
_MAX_REPEATED = 20  # different secrets that are looked for again in the rest of their text


def scan(text: str, layer: int = 0) -> list[Found]:
    """Everything to mask in a text that holds no lone surrogate. Hits may overlap."""
    matched = _hinted(text)  # for most text, none
    if not matched:
        return []
    text = hide_placeholders(plain_text.with_line_breaks(text) if "\\" in text else text)
    if _DISGUISED in matched:
        plain = plain_text.undisguised(text)
        return _in_source(plain, _scan_plain(plain.text, _hinted(plain.text), layer))
    return _scan_plain(text, matched, layer)


def is_distinct(value: str) -> bool:
    """Whether a secret is so unlike a word or an id that the same characters elsewhere are that secret."""
    return 8 <= len(value) <= MAX_NAMED_CHARS and bool(_DISTINCT.match(value)) and looks_secret(value)


def hide_placeholders(text: str) -> str:
    """Blanks them, so that no finder takes `[SECRET:3f9a1c]` for an assignment."""
    return PLACEHOLDER.sub(lambda found: HIDDEN * len(found[0]), text)


def spans_of(pattern: str, text: str, *, whole: bool = False) -> Iterator[Span]:
    """Where an RE2 pattern's last group, or its `whole` match, stands in a text."""
    data, position, offset = text.encode(), 0, 0
    search, end = linear(pattern).search, 0
    while end < len(data) and (match := search(data, end)):  # what follows a group may start the next match
        start, end = match.span(0 if whole else match.lastindex or 0)
        if start == end:
            end += 1
            continue
        if len(data) == len(text):
            yield start, end
        else:  # RE2 counts bytes
            offset += len(data[position:start].decode(errors="ignore"))
            position = start
            yield offset, offset + len(data[start:end].decode(errors="ignore"))


def _scan_plain(text: str, matched: list[int], layer: int) -> list[Found]:
    found = [
        (start, rank, end, kind, text[start:end].replace(plain_text.ESCAPED_NEWLINE, "\n"))
        for rank in matched
        if rank < _DISGUISED
        for start, end, kind in FINDERS[rank].find(text, spans_of(FINDERS[rank].pattern, text))
        if end > start and text.find(HIDDEN, start, end) < 0  # what is masked stays as it is
    ]
    found += _repeats(text, found)
    if layer < _MAX_LAYERS and _WEB_ESCAPED in matched:
        plain = plain_text.web_decoded(text)
        found += _in_source(plain, scan(plain.text, layer + 1))
    if layer < _MAX_LAYERS and _ENCODED in matched:
        for run in _BASE64_RUN.finditer(text):
            if any(kind != "EMAIL" for *_, kind, _ in scan(decoded(run[0]), layer + 1)):
                found.append((run.start(), _ENCODED, run.end(), "SECRET", run[0]))
    return found


def _repeats(text: str, found: list[Found]) -> list[Found]:
    """A secret that was known by its name in one place is the same secret wherever else the text has it."""
    named = {value: kind for *_, kind, value in found if kind in NAMED_KINDS}
    repeats = []
    for value in [value for value in named if is_distinct(value)][:_MAX_REPEATED]:
        end = 0
        while (start := text.find(value, end)) >= 0:
            end = start + len(value)
            if not (text[start - 1 : start] + text[end : end + 1]).strip().isalnum():
                repeats.append((start, _ENCODED, end, named[value], value))
    return repeats


def _in_source(plain: plain_text.PlainText, found: list[Found]) -> list[Found]:
    spans = (plain.source_span(start, end) for start, _, end, _, _ in found)
    return [(start, hit[1], end, *hit[3:]) for (start, end), hit in zip(spans, found, strict=True)]


def _in_base64(word: str) -> Iterator[str]:
    """How a word is spelled in base64, at each of the three places where it can start."""
    for skipped in range(3):
        tail = word[skipped:].encode()
        yield re.escape(binascii.b2a_base64(tail).decode()[: len(tail) * 4 // 3])


def _hinted(text: str) -> list[int]:
    """The ranks of the finders, and of the disguises, that a text may hold."""
    data = text.encode()
    for_all, for_forms, for_words = _searches()
    if len(data) < _SHORT_BYTES:
        return for_all(data) or []
    # RE2 builds a state for each mix of half-matched hints that it meets. Digits and punctuation mix with
    # every word, so two passes over real text cost half as much as one.
    forms, words = for_forms(data), for_words(data)
    return (
        [*(_FORMS[at] for at in forms or ()), *(_WORDS[at] for at in words or ())] if forms or words else []
    )


@cache
def _searches() -> list[Any]:
    return [_search_for(ranks) for ranks in (_ALL, _FORMS, _WORDS)]


def _search_for(ranks: Sequence[int]) -> Any:
    encoded = [spelling for word in _WORDS_IN_BASE64 for spelling in _in_base64(word)]
    encoded += [rf"\b{next(_in_base64(start))}" for start in _STARTS_IN_BASE64]
    hints = [*(f.hint or f.pattern for f in FINDERS), plain_text.DISGUISES, plain_text.WEB_ESCAPES]
    hints.append("|".join(encoded))
    patterns = re2.Set.SearchSet(re2_options())
    for rank in ranks:
        # It is given text as it came, in which a word may start after an escaped line break.
        patterns.Add(
            hints[rank].replace(BOUNDARY, rf"(?:{BOUNDARY}|\\[nrt])").replace(r"\b", r"(?:\b|\\[nrt])")
        )
    patterns.Compile()
    return patterns.Match
