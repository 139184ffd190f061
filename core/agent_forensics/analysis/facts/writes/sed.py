"""The common part of GNU `sed`: `s`, `d`, `a`, `i` and `c`, on lines chosen by number or by pattern."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import re2

_ADDRESS = r"\d{1,7}|\$|/(?:\\.|[^\\/\n])+/"
_COMMAND = re.compile(
    rf"\s*(?:({_ADDRESS})(?:,({_ADDRESS}))?)? *"
    r"(?:(?:d|s([/|#@,:!])((?:\\.|(?!\3)[^\\\n])+)\3((?:\\[\s\S]|(?!\3)[^\\\n])*)\3(g?))\s*(?:;|\Z)"
    r"|([aic])[ \t]*(?:\\\n?|(?=[^\s\\]))((?:\\[\s\S]|[^\\\n])+)\n?\Z)"
)
_PIECE = re.compile(r"\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|\\.|.")
_SWAPPED = "(){}+?|"  # without -E, these are special only after a backslash
_PLAIN = ".*[]^$\\/"
_ESCAPES = {"n": "\n", "t": "\t"}


Address = int | Callable[[str], Any] | None  # a line's number (-1 is the last), or a test of its text


class SedCommand(NamedTuple):
    """`edit` takes a line with its line end, and gives what is to be in its place."""

    first: Address
    last: Address
    edit: Callable[[str], str]
    once: bool = False  # it edits the last line of a range, and deletes the others

    @property
    def span(self) -> tuple[int, int] | None:
        """The only lines that it needs, if it is not all of them."""
        first, last = self.first, self.last or self.first
        if isinstance(first, int) and isinstance(last, int) and min(first, last) > 0:
            return first - 1, max(first, last)
        return None

    def edits(self, lines: list[str]) -> Iterator[tuple[int, str]]:
        """The position of each line that it works on, with what takes its place."""
        first, last = (len(lines) if each == -1 else each for each in (self.first, self.last))
        start, stop = self.span or (0, len(lines))
        inside = False
        for at, line in enumerate(lines[start:stop], start):
            body = line.removesuffix("\n")
            if not (inside or first is None or (first(body) if callable(first) else at + 1 == first)):
                continue
            inside = not (inside and last(body)) if callable(last) else at + 1 < (last or 0)
            yield at, "" if self.once and inside else self.edit(line)


def sed_commands(scripts: list[str], *, extended: bool) -> list[SedCommand] | None:
    """None if any is beyond us, or if one of several deletes or adds lines."""
    commands, moves_lines = [], False
    for script in scripts:
        at = 0
        while at < len(script):
            if not (found := _COMMAND.match(script, at)):
                return None
            try:
                first, last = (_address(found[group], extended) for group in (1, 2))
                commands.append(SedCommand(first, last, _edit(found, extended), found[7] == "c"))
            except (ValueError, re2.error):
                return None
            at = found.end()
            moves_lines |= not found[3] or "\\n" in found[5] or "\n" in found[5]
    return None if moves_lines and len(commands) > 1 else commands


def _address(text: str | None, extended: bool) -> Address:
    if not text or text == "$":
        return -1 if text else None
    if text[0] == "/":
        matches: Address = _pattern(text[1:-1], "/", extended).search
        return matches
    if not int(text):
        raise ValueError(text)
    return int(text)


def _edit(found: re.Match[str], extended: bool) -> Callable[[str], str]:
    if found[3]:
        return _substitution(_pattern(found[4], found[3], extended), _parts(found[5]), found[6])
    if not found[7]:
        return lambda _: ""
    text = "".join(_ESCAPES.get(part[1:], part[-1]) for part in _parts(found[8])) + "\n"
    if found[7] == "a":
        return lambda line: line.removesuffix("\n") + f"\n{text}"
    return lambda line: text + line * (found[7] == "i")


def _parts(text: str) -> list[str]:
    """Its characters, each with the backslash before it."""
    parts: list[str] = re.findall(r"(?s)\\.|.", text)
    if any(part[1:].isalpha() and part[1] not in _ESCAPES for part in parts):
        raise ValueError(text)
    return parts


def _pattern(text: str, sign: str, extended: bool) -> Any:
    pieces = _PIECE.findall(text)
    translated = [_piece(pieces, at, sign, extended) for at in range(len(pieces))]
    if None in translated:
        raise ValueError(text)
    options = re2.Options()
    options.longest_match, options.log_errors = True, False  # as POSIX has it
    return re2.compile("".join(map(str, translated)), options)


def _substitution(pattern: Any, parts: list[str], flags: str) -> Callable[[str], str]:
    too_high = any(part[1:].isdigit() and int(part[1]) > pattern.groups for part in parts)
    if too_high or (flags and pattern.search("")):  # engines differ on empty matches in a row
        raise ValueError(pattern.pattern)

    def replacement(found: Any) -> str:
        groups = {f"\\{number}": found[number] or "" for number in range(pattern.groups + 1)} | {
            "&": found[0]
        }
        return "".join(groups.get(part, _ESCAPES.get(part[1:], part[-1])) for part in parts)

    def edit(line: str) -> str:
        body = line.removesuffix("\n")
        return str(pattern.sub(replacement, body, count=0 if flags else 1)) + line[len(body) :]

    return edit


def _piece(pieces: list[str], at: int, sign: str, extended: bool) -> str | None:
    """One piece of a POSIX expression as RE2 spells it."""
    piece = pieces[at]
    if len(piece) > 1 and piece[0] == "[":
        return None if "\\" in piece else piece
    if len(piece) == 2:
        if piece[1] in _SWAPPED and piece[1] != sign:
            return piece if extended else piece[1]
        return piece if piece[1] in _PLAIN + "st" or (piece[1] == sign and sign != "|") else None
    if extended:
        return None if piece == "?" and at and pieces[at - 1] in "(*+?" else piece
    before, after = pieces[at - 1] if at else "\\(", pieces[at + 1] if at + 1 < len(pieces) else "\\)"
    opens, closes = before in ("\\(", "\\|"), after in ("\\)", "\\|")
    plain = {"^": not opens, "$": not closes, "*": opens or pieces[:at] == ["^"]}.get(
        piece, piece in _SWAPPED
    )
    return f"\\{piece}" if plain else piece
