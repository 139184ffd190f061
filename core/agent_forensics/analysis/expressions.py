"""Regular expressions for prose and results, which find nothing in most of the texts that they are tried on.

`re` is slow to compile and to fail. RE2 is quick and tries many expressions in one pass, but has no
look-around. So RE2 screens each text with a wider form of the expression, and `re` is compiled and run only
for a text that gets through.
"""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import re2

from agent_forensics.model.regex import regex as plain_regex

_PIECE = plain_regex(
    r"(?s)[\w ']+|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?(?:<?[=!]|P<\w+>|P=\w+\)|[a-z-]*[:)])|\{\d+,\d\d+\}|."
)
_SPACES = r"\s\x0b\x1c-\x1f"  # what `\s` means to `re`
_RESPELLED = {r"\Z": r"\z", r"\s": f"[{_SPACES}]", r"\S": f"[^{_SPACES}]", r"\ ": " "}
# RE2's `\w`, `\b` and `\s` know only ASCII. It reads a text as `re` does if all else in it is punctuation,
# symbols and emoji. Every screen looks for any other character as its expression number 0.
_BEYOND_RE2 = (
    r"[^\x00-\x7f¡-©«°±·»¿×\x{2010}-\x{2027}\x{20a0}-\x{20bf}\x{2190}-\x{245f}\x{2500}-\x{2775}"
    r"\x{2794}-\x{2bff}\x{fe0f}\x{1f300}-\x{1faff}]"
)


class Screen:
    """Expressions that are tried on the same text one after another, and so share one pass over it.

    RE2 builds its automaton as texts come, at a cost that grows with the square of a screen's size.
    """

    def __init__(self) -> None:
        self.expressions: list[Expression] = []
        self._last: tuple[str | None, list[int]] = None, []

    def regex(self, pattern: str, flags: int = 0) -> "Expression":
        """Adds an expression."""
        self.expressions.append(Expression(pattern, flags, self, len(self.expressions) + 1))
        vars(self).pop("_match", None)
        self._last = None, []
        return self.expressions[-1]

    def passed_by(self, text: str) -> list[int]:
        """The numbers of the expressions whose wide form is in a text."""
        last, passed = self._last
        if text != last:
            passed = self._match(text.encode("utf-8", "surrogatepass")) or []
            self._last = text, passed
        return passed

    @cached_property
    def _match(self) -> Callable[[bytes], list[int] | None]:
        screen = re2.Set.SearchSet()
        for pattern in (_BEYOND_RE2, *(each.wide[0] for each in self.expressions)):
            screen.Add(pattern)
        screen.Compile()
        return screen.Match  # type: ignore[no-any-return]


class Expression:
    """Has the methods of `re.Pattern`, and `occurs_in`."""

    def __init__(self, pattern: str, flags: int, screen: Screen, number: int) -> None:
        self.pattern, self._flags = pattern, flags
        self._passed_by, self._number = screen.passed_by, number

    @cached_property
    def exact(self) -> re.Pattern[str]:
        return re.compile(self.pattern, self._flags)

    @cached_property
    def wide(self) -> tuple[str, bool]:
        return widened(self.pattern, self._flags)

    def may_match(self, text: str) -> bool:
        passed = self._passed_by(text)
        return self._number in passed or 0 in passed

    def occurs_in(self, text: str) -> bool:
        """Whether `search` would find something. RE2 alone can tell, if its form is no wider."""
        passed = self._passed_by(text)
        if 0 in passed or (self._number in passed and self.wide[1]):
            return bool(self.exact.search(text))
        return self._number in passed

    def search(self, text: str, *span: int) -> re.Match[str] | None:
        return self.exact.search(text, *span) if self.may_match(text) else None

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        return self.exact.finditer(text) if self.may_match(text) else iter(())

    def findall(self, text: str) -> list[Any]:
        return self.exact.findall(text) if self.may_match(text) else []

    def split(self, text: str, maxsplit: int = 0) -> list[str]:
        return self.exact.split(text, maxsplit) if self.may_match(text) else [text]

    def sub(self, replacement: str | Callable[[re.Match[str]], str], text: str) -> str:
        return self.exact.sub(replacement, text) if self.may_match(text) else text

    def match(self, text: str) -> re.Match[str] | None:
        return self.exact.match(text)

    def fullmatch(self, text: str) -> re.Match[str] | None:
        return self.exact.fullmatch(text)


def regex(pattern: str, flags: int = 0) -> Expression:
    """An expression with a screen of its own."""
    return Screen().regex(pattern, flags)


def in_any_part(*patterns: str) -> str:
    """A pattern for a text in some part of which one of these may match, as it ignores where parts end."""
    pieces = _PIECE.findall("|".join(patterns))
    return "".join(
        "(?:" if piece.startswith("(?P<") else piece for piece in pieces if piece not in ("^", "$")
    )


def widened(pattern: str, flags: int = 0) -> tuple[str, bool]:
    """A pattern for RE2 that matches wherever this one does, and whether it may match elsewhere too."""
    if flags & re.VERBOSE or re.match(r"\(\?[a-z]*x", pattern):
        pieces = _PIECE.findall(re.sub(r"(?m)(?<=\s)# .*$", "", pattern))
        pattern = "".join(piece if piece[0] in "[\\" else "".join(piece.split()) for piece in pieces)
    wide = ["(?i)" * bool(flags & re.I), "(?m)" * bool(flags & re.M), "(?s)" * bool(flags & re.S)]
    wider = False
    skipping = 0  # how deep inside a look-around
    for piece in _PIECE.findall(pattern):
        opens = piece[0] == "(" and piece[-1] != ")"
        if skipping or (opens and piece[-1] in "=!"):
            skipping += opens - (piece == ")")
            wider = True
        elif stand_in := _stand_in(piece):
            wide.append(stand_in)
            wider = True
        else:
            wide.append(_respelled(piece))
    return re.sub(r"\\u([\da-f]{4})", r"\\x{\1}", "".join(wide)), wider


def _stand_in(piece: str) -> str:
    """For what RE2 lacks: a back-reference, a long count, and a `$` that allows one last line break."""
    if piece.startswith("(?P=") or (piece[0] == "\\" and piece[1] in "123456789"):
        return "(?s:.*)"
    if piece[0] == "{" and len(piece) > 1:
        return f"{piece.partition(',')[0]},}}"
    return "(?m:$)" if piece == "$" else ""


def _respelled(piece: str) -> str:
    if piece[0] == "(":
        return "(?:" if piece[-1] in "(>" else piece.replace("x", "").replace("(?)", "")
    return piece.replace(r"\s", _SPACES) if piece[0] == "[" else _RESPELLED.get(piece, piece)
