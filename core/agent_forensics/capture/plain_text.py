"""Text as a person would read it, without colour codes and escapes, and the way back to the original."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import accumulate

from agent_forensics.model.regex import regex

ESCAPED_NEWLINE = "\f\n"  # ends a line like any other, but a quoted string goes on past it

_ESCAPE = r"(?:\x1b|\\+(?:u001[bB]|x1[bB]|033|e)|\^\[|␛)"
_CODE = r"(?:\[[0-9;:?]*[A-Za-z]|\(B)"
_ODD_LETTERS = "\u200b-\u200d\u2060\ufeff\xad０-９＠Ａ-Ｚａ-ｚ．＿－＋"
# These two are read by RE2, which says whether there is any.
DISGUISES = rf"{_ESCAPE}{_CODE}|\\(?:u[0-9a-fA-F]{{4}}|/)|[{_ODD_LETTERS}]"
WEB_ESCAPES = r"%(?:2[027BbCc]|3[ADad]|40|0[Aa])|&(?:quot|apos|lt|gt|nbsp|#\d\d|#x[0-9a-fA-F]{2});"
# It starts with a set of characters, as only then does `re` skip quickly over the rest. A run of backslashes
# is entered only at its first, which keeps the search linear.
_DISGUISE = regex(
    rf"([\\\x1b␛^{_ODD_LETTERS}](?<!\\.)(?:(?<=\\)\\*(?:u(?!001[bB])[0-9a-fA-F]{{4}}|/)"
    rf"|(?:(?<=[\x1b␛])|(?<=\\)\\*(?:u001[bB]|x1[bB]|033|e)|(?<=\^)\[){_CODE}"
    rf"|(?<=\\)u001[bB]|(?<=[{_ODD_LETTERS}])))"
)
_LINE_ESCAPE = regex(r"(\\\\{0,3}[nrt])")
_BLANKS = {
    "\\" * n + letter: "\f" * n + blank for n in range(1, 5) for letter, blank in ("n\n", "r\f", "t\t")
}
_ENTITIES = {"quot": '"', "apos": "'", "lt": "<", "gt": ">", "amp": "&", "nbsp": " "}
_WEB_ESCAPE = regex(r"(%[0-7][0-9A-Fa-f]|&(?:quot|apos|lt|gt|amp|nbsp|#\d\d|#x[0-9a-fA-F]{2});)")


class PlainText:
    """A text with each match of a pattern replaced."""

    def __init__(self, source: str, pattern: re.Pattern[str], replace: Callable[[str], str]) -> None:
        self._source = pattern.split(source)
        self._parts = self._source.copy()
        self._parts[1::2] = map(replace, self._source[1::2])
        self.text = "".join(self._parts)

    @cached_property
    def _starts(self) -> tuple[list[int], list[int]]:
        return [0, *accumulate(map(len, self._parts))], [0, *accumulate(map(len, self._source))]

    def source_span(self, start: int, end: int) -> tuple[int, int]:
        """Where this stretch stood. Codes that were dropped at its two ends stay outside it."""
        here, there = self._starts
        first, last = bisect_right(here, start) - 1, bisect_left(here, end)
        return there[first] + start - here[first], there[last] - (here[last] - end)


def with_line_breaks(text: str) -> str:
    """Turns `\\n`, `\\r` and `\\t`, as in JSON inside a string, into blanks of the same length."""
    parts = _LINE_ESCAPE.split(text)
    parts[1::2] = map(_BLANKS.__getitem__, parts[1::2])
    return "".join(parts)


def undisguised(text: str) -> PlainText:
    """Drops colour codes and invisible characters, and spells out `\\u` escapes and full-width letters."""
    return PlainText(text, _DISGUISE, _undisguised)


def web_decoded(text: str) -> PlainText:
    """Spells out the escapes of URLs and HTML."""
    return PlainText(text, _WEB_ESCAPE, _web_decoded)


@lru_cache(maxsize=8192)
def _undisguised(found: str) -> str:
    if len(found) == 1:
        return unicodedata.normalize("NFKC", found) if found > "\uff00" else ""
    code = found.lstrip("\\")
    if code == "/":
        return code
    if len(code) == 5 and code[0] == "u":
        character = chr(int(code[1:], 16))
        return (
            "\ufffd"
            if "\ud800" <= character <= "\udfff"
            else _DISGUISE.sub(lambda c: _undisguised(c[0]), character)
        )
    return "" if code[-1] in "mKB" else " "  # the others move the cursor


@lru_cache(maxsize=512)
def _web_decoded(found: str) -> str:
    if found[0] == "%" or found[2] == "x":
        return chr(int(found.rstrip(";")[-2:], 16))
    return chr(int(found[2:-1])) if found[1] == "#" else _ENTITIES[found[1:-1]]
