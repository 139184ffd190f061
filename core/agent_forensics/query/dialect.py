"""Rewrites the two pieces of standard SQL that log queries lean on and that embedded engines lack."""

import re
from collections.abc import Callable

from agent_forensics.query.fields import seconds_in
from agent_forensics.query.sql import SqlError

_TOKEN = re.compile(
    r"""\s+ | --[^\n]* | /\*.*?(?:\*/|\Z) | '(?:[^']|'')*'? | "(?:[^"]|"")*"? | `[^`]*`? | [\w.]+ | .""",
    re.X | re.S,
)
_NOT_FUNCTIONS = frozenset(
    {"AND", "OR", "NOT", "WHERE", "SELECT", "BETWEEN", "ON", "WHEN", "THEN", "ELSE", "BY", "HAVING"}
)
_INTERVAL_HELP = "write an interval as NOW() - INTERVAL '24 hours', in seconds, minutes, hours, days or weeks"

Percentile = Callable[[str, str, bool], str]  # the values, the fraction, and whether to interpolate
Interval = Callable[[str, float], str]  # a moment, and the seconds to add to it


def standard_sql(text: str, percentile: Percentile, interval: Interval) -> str:
    """Puts an engine's own spelling in place of `WITHIN GROUP` percentiles and `± INTERVAL`."""
    done: list[str] = []  # with comments dropped, and each token's leading space attached to it
    waiting = _tokens(text)[::-1]
    while waiting:
        token = waiting.pop()
        word = _word(token)
        if word == "WITHIN" and waiting and _word(waiting[-1]) == "GROUP":
            waiting.pop()
            done.append(_percentile(_operand(done), _bracketed(waiting), percentile))
        elif word == "INTERVAL" and done and _word(done[-1]) in ("+", "-") and _is_amount(waiting[-1:]):
            sign = -1 if _word(done.pop()) == "-" else 1
            done.append(" " + interval("".join(_operand(done)).strip(), sign * _seconds(waiting)))
        else:
            done.append(token)
    return "".join(done)


def _tokens(text: str) -> list[str]:
    tokens, space = [], ""
    for token in _TOKEN.findall(text):
        if token.isspace() or token.startswith(("--", "/*")):
            space = " "
        else:
            tokens.append(space + token)
            space = ""
    return tokens


def _word(token: str) -> str:
    return token.strip().upper()


def _is_amount(following: list[str]) -> bool:
    return bool(following and re.match(r"['0-9]", _word(following[0])))


def _operand(done: list[str]) -> list[str]:
    """Takes the name, literal, call or bracketed expression that the tokens so far end with."""
    depth, at = 0, len(done)
    while at:
        at -= 1
        depth += {")": 1, "(": -1}.get(_word(done[at]), 0)
        if depth <= 0:
            break
    before = _word(done[at - 1]) if at and _word(done[at]) == "(" else ""
    if before.isidentifier() and before not in _NOT_FUNCTIONS:
        at -= 1
    operand, done[at:] = done[at:], []
    return operand


def _bracketed(waiting: list[str]) -> list[str]:
    """Takes the next brackets, and returns what is between them."""
    taken, depth = [], 0
    while waiting:
        taken.append(waiting.pop())
        depth += {"(": 1, ")": -1}.get(_word(taken[-1]), 0)
        if depth <= 0:
            return taken[1:-1]
    return []


def _percentile(call: list[str], order: list[str], spell: Percentile) -> str:
    name = _word(call[0]) if call else ""
    if name not in ("PERCENTILE_CONT", "PERCENTILE_DISC") or list(map(_word, order[:2])) != ["ORDER", "BY"]:
        raise SqlError("write a percentile as PERCENTILE_CONT(0.95) WITHIN GROUP (ORDER BY duration_ms)")
    direction = _word(order.pop()) if _word(order[-1]) in ("ASC", "DESC") else "ASC"
    values, fraction = "".join(order[2:]).strip(), "".join(call[2:-1]).strip()
    if direction == "DESC":
        return f" (-{spell(f'-({values})', fraction, name == 'PERCENTILE_CONT')})"
    return " " + spell(values, fraction, name == "PERCENTILE_CONT")


def _seconds(waiting: list[str]) -> float:
    """Takes `'24 hours'`, `'24' HOUR` or `24 HOUR`."""
    amount = _word(waiting.pop()).strip("'")
    if waiting and not amount[-1:].isalpha():
        amount += waiting.pop()
    seconds = seconds_in(amount)
    if seconds is None:
        raise SqlError(_INTERVAL_HELP)
    return seconds
