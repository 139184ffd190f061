"""The common part of `sed`: `s` and `d`, on every line or on numbered ones."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import re2

_COMMAND = re.compile(
    r"\s*(?:(\d{1,7})(?:,(\d{1,7}))?)?\s*"
    r"(?:d|s([/|#@,:!])((?:\\.|(?!\3)[^\\\n])+)\3((?:\\.|(?!\3)[^\\\n])*)\3(g?))\s*(?:;|$)"
)
_PIECE = re.compile(r"\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|\\.|.")
_SWAPPED = "(){}+?|"  # without -E, these are special only after a backslash
_PLAIN = ".*[]^$\\/"
_ESCAPES = {"n": "\n", "t": "\t"}


class SedCommand(NamedTuple):
    """`edit` takes a line without its line end, and gives None to delete it."""

    first: int | None
    last: int | None
    edit: Callable[[str], str | None]


def sed_commands(scripts: list[str], *, extended: bool) -> list[SedCommand] | None:
    """None if any is beyond us, or if one of several deletes or adds lines."""
    commands, moves_lines = [], False
    for script in scripts:
        at = 0
        while at < len(script):
            if not (found := _COMMAND.match(script, at)):
                return None
            edit = (
                _substitution(found[3], found[4], found[5], found[6], extended)
                if found[3]
                else lambda _: None
            )
            if edit is None:
                return None
            first = int(found[1]) if found[1] else None
            commands.append(SedCommand(first, first and max(int(found[2] or 0), first), edit))
            at, moves_lines = found.end(), moves_lines or not found[3] or "\\n" in found[5]
    return None if moves_lines and len(commands) > 1 else commands


def _substitution(sign: str, old: str, new: str, flags: str, extended: bool) -> Callable[[str], str] | None:
    pieces = _PIECE.findall(old)
    translated = [_piece(pieces, at, sign, extended) for at in range(len(pieces))]
    parts = re.findall(r"\\.|.", new)
    if None in translated or any(part[1:].isalpha() and part[1] not in _ESCAPES for part in parts):
        return None
    options = re2.Options()
    options.longest_match, options.log_errors = True, False  # as POSIX has it
    try:
        pattern = re2.compile("".join(map(str, translated)), options)
    except re2.error:
        return None
    too_high = any(part[1:].isdigit() and int(part[1]) > pattern.groups for part in parts)
    if too_high or (flags and pattern.search("")):  # engines differ on empty matches in a row
        return None

    def replacement(found: Any) -> str:
        groups = {f"\\{number}": found[number] or "" for number in range(pattern.groups + 1)} | {
            "&": found[0]
        }
        return "".join(groups.get(part, _ESCAPES.get(part[1:], part[-1])) for part in parts)

    return lambda line: pattern.sub(replacement, line, count=0 if flags else 1)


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
