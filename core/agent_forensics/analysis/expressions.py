"""Expressions for prose and results, which find nothing in most of the texts that they are tried on.

`re` is slow to fail, and RE2, which is quick, has no look-around. So RE2 first tries a wider form of the
expression, and `re` is compiled and run only for a text which that form matches.
"""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, cast

import re2

from agent_forensics.model.regex import regex as plain_regex

_WORTH_SCREENING = 50  # characters; a shorter expression fails as quickly by itself
_PIECE = plain_regex(
    r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?(?:<?[=!]|P<\w+>|P=\w+\)|[a-z-]*[:)])|\{\d+,\d\d+\}|."
)
_WIDER = {"$": "(?m:$)", r"\Z": r"\z", r"\s": r"[\s\x0b\x1c-\x1f]", r"\ ": " "}


class _Screened:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    @cached_property
    def _exact(self) -> re.Pattern[str]:
        return re.compile(self.pattern, self._flags)

    @cached_property
    def _may_match(self) -> Any:
        """For ASCII only, as RE2's `\\w` and `\\b` know no other letters."""
        screen = re2.Set.SearchSet()
        screen.Add(widened(self.pattern, self._flags))
        screen.Compile()
        return screen.Match

    def search(self, text: str, *span: int) -> re.Match[str] | None:
        return None if text.isascii() and not self._may_match(text) else self._exact.search(text, *span)

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        return iter(()) if text.isascii() and not self._may_match(text) else self._exact.finditer(text)

    def findall(self, text: str) -> list[Any]:
        return [] if text.isascii() and not self._may_match(text) else self._exact.findall(text)

    def split(self, text: str, maxsplit: int = 0) -> list[str]:
        return [text] if text.isascii() and not self._may_match(text) else self._exact.split(text, maxsplit)

    def sub(self, replacement: str, text: str) -> str:
        return text if text.isascii() and not self._may_match(text) else self._exact.sub(replacement, text)

    def may_match(self, text: str) -> bool:
        return not text.isascii() or bool(self._may_match(text))

    def match(self, text: str) -> re.Match[str] | None:
        return self._exact.match(text)

    def fullmatch(self, text: str) -> re.Match[str] | None:
        return self._exact.fullmatch(text)


def regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Like `re.compile`, for use through the pattern's own methods."""
    if len(pattern) < _WORTH_SCREENING:
        return plain_regex(pattern, flags)
    return cast(re.Pattern[str], _Screened(pattern, flags))


def screen(*expressions: re.Pattern[str]) -> Callable[[str], bool]:
    """A test that fails only for a text in no part of which any of some expressions can match."""
    pieces = _PIECE.findall("|".join(each.pattern for each in expressions))
    unnamed = ("(?:" if piece.startswith("(?P<") else piece for piece in pieces if piece not in ("^", "$"))
    return _Screened("".join(unnamed), 0).may_match


def widened(pattern: str, flags: int = 0) -> str:
    """An expression for RE2 that matches wherever this one does: it has no look-around and no long counts."""
    verbose = bool(flags & re.VERBOSE or re.match(r"\(\?[a-z]*x", pattern))
    wide = ["(?i)" * bool(flags & re.I), "(?m)" * bool(flags & re.M), "(?s)" * bool(flags & re.S)]
    skipping = 0  # how deep inside a look-around
    for piece in _PIECE.findall(re.sub(r"(?m)(?<=\s)# .*$", "", pattern) if verbose else pattern):
        opens = piece[0] == "(" and piece[-1] != ")"
        if skipping or (opens and piece[-1] in "=!"):
            skipping += opens - (piece == ")")
        elif not (verbose and piece.isspace()):
            wide.append(_wider(piece))
    return re.sub(r"\\u([\da-f]{4})", r"\\x{\1}", "".join(wide))


def _wider(piece: str) -> str:
    if piece.startswith("(?P=") or (piece[0] == "\\" and piece[1] in "123456789"):
        return "(?s:.*)"
    if piece[0] == "(":
        return "(?:" if piece[-1] in "(>" else piece.replace("x", "").replace("(?)", "")
    if piece[0] == "{" and len(piece) > 1:
        return f"{piece.partition(',')[0]},}}"
    return _WIDER.get(piece, piece)
