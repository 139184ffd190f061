"""What the operators do. There is one kind of number, and it adds up as decimals do."""

import operator
from collections.abc import Callable, Hashable
from datetime import datetime, timedelta
from decimal import Context, Decimal
from functools import lru_cache
from typing import Any

from agent_forensics.model.placeholders import PLACEHOLDER
from agent_forensics.model.text import one_line
from agent_forensics.policy.cel.frame import Frame, Record, UndecidedError
from agent_forensics.policy.cel.series import View
from agent_forensics.query.fields import needles

NUMBERS = (int, float)
LISTS = (list, View)
CHARS_A_UNIT = 200  # characters that count as one unit of work

Operator = Callable[[Frame, Any, Any], Any]

_ORDERED = (str, bool, datetime, timedelta)
_DECIMALS = Context(prec=40)  # the caller's own context may round sooner
_KINDS = {
    int: "a number", float: "a number", str: "text", bool: "true or false", list: "a list", View: "a list",
    type(None): "null", datetime: "a time", timedelta: "a duration",
}  # fmt: skip


class MisfitError(Exception):
    """An operator or function cannot take these values. The compiler adds where that was."""


def described(value: Any) -> str:
    """A value's kind, with the value if it is short."""
    if type(value) is str:
        return f'{"the masked value" if PLACEHOLDER.fullmatch(value) else "the text"} "{one_line(value, 40)}"'
    if type(value) is bool:
        return str(value).lower()
    return f"the number {value}" if type(value) in NUMBERS else _KINDS.get(type(value), "an object")


def key_of(frame: Frame, value: Any) -> Hashable:
    """Equal for equal values, where true is not 1."""
    kind = type(value)
    if kind is bool:
        return bool, value
    if kind in LISTS:
        frame.spend(1 + len(items := listed(frame, value)))
        return list, *[key_of(frame, item) for item in items]
    if kind is dict:
        frame.spend(1 + len(value))
        return frozenset([(key, key_of(frame, item)) for key, item in value.items()])
    return (Record, id(value)) if isinstance(value, Record) else value


def listed(frame: Frame, value: Any) -> list[Any]:
    if type(value) is list:
        return value
    if type(value) is View:
        return value.as_list(frame)
    raise MisfitError(f"needs a list, not {described(value)}")


@lru_cache(maxsize=1024)
def stand_ins(text: str) -> tuple[str, ...]:
    """What redaction would have stored in place of some text, casefolded."""
    return tuple(each for each in needles(text)[1:] if each.count("[") == each.count("]"))


def equal(frame: Frame, left: Any, right: Any) -> bool:
    """An address that is typed in a rule equals the placeholder that was stored for it."""
    if type(left) is str and type(right) is str:
        if left == right or ("[" in left) == ("[" in right):
            return left == right
        stored, typed = (left, right) if "[" in left else (right, left)
        return len(typed) < 500 and bool(PLACEHOLDER.search(stored)) and stored.casefold() in stand_ins(typed)
    if type(left) in NUMBERS and type(right) in NUMBERS:
        return bool(left == right)
    if type(left) in LISTS and type(right) in LISTS and _size(frame, left) != _size(frame, right):
        return False
    return key_of(frame, left) == key_of(frame, right)


def _size(frame: Frame, items: Any) -> int:
    return items.size(frame) if type(items) is View else len(items)


def is_in(frame: Frame, item: Any, whole: Any) -> bool:
    if type(whole) is View:
        spellings = stand_ins(item) if type(item) is str and "@" in item[:100] else ()
        return whole.holds(frame, [key_of(frame, item), *map(_as_stored, spellings)], key_of)
    if type(whole) is dict:
        return isinstance(item, Hashable) and item in whole
    if isinstance(whole, Record):
        raise MisfitError("cannot look in a step; use has()")
    if type(whole) is not list:
        hint = "; for text, use .contains()" if type(whole) is str else ""
        raise MisfitError(f"needs a list or an object, not {described(whole)}{hint}")
    frame.spend(len(whole) // 4)
    return any(equal(frame, item, each) for each in whole)


def _as_stored(folded: str) -> str:
    kind, colon, tag = folded.partition(":")
    return kind.upper() + colon + tag


def _comparison(holds: Callable[[Any, Any], bool]) -> Operator:
    def compare(_frame: Frame, left: Any, right: Any) -> bool:
        one, other = type(left), type(right)
        if (one in NUMBERS and other in NUMBERS) or (one is other and one in _ORDERED):
            return holds(left, right)
        raise MisfitError(f"cannot compare {described(left)} with {described(right)}")

    return compare


def _calculate(verb: str, exact: Callable[[Decimal, Decimal], Decimal], left: Any, right: Any) -> int | float:
    if type(left) not in NUMBERS or type(right) not in NUMBERS:
        raise MisfitError(f"cannot {verb} {described(left)} and {described(right)}")
    if verb == "divide" and not right:
        raise MisfitError("divides by zero")
    result = exact(Decimal(repr(left)), Decimal(repr(right)))
    return int(result) if result.adjusted() < 20 and result == result.to_integral_value() else float(result)


def add_numbers(left: Any, right: Any) -> Any:
    if type(left) is int and type(right) is int:
        return left + right
    return _calculate("add", _DECIMALS.add, left, right)


def _add(frame: Frame, left: Any, right: Any) -> Any:
    kinds = {type(left), type(right)}
    if kinds == {str}:
        frame.spend((len(left) + len(right)) // CHARS_A_UNIT)
    elif kinds <= {*LISTS}:
        left, right = listed(frame, left), listed(frame, right)
        frame.spend(len(left) + len(right))
    elif not (timedelta in kinds and kinds <= {datetime, timedelta}):
        return add_numbers(left, right)
    return left + right


def _subtract(_frame: Frame, left: Any, right: Any) -> Any:
    if (type(left), type(right)) in ((datetime, datetime), (datetime, timedelta), (timedelta, timedelta)):
        return left - right
    return _calculate("subtract", _DECIMALS.subtract, left, right)


def truth(value: Any, text: str) -> bool:
    """The value of the part `text`, which has to be true or false."""
    if value is True or value is False:
        return value
    raise UndecidedError(f"{text} is {described(value)}, not true or false")


OPERATORS: dict[str, Operator] = {
    "==": equal,
    "!=": lambda frame, left, right: not equal(frame, left, right),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "in": is_in,
    "+": _add,
    "-": _subtract,
    "*": lambda _, left, right: _calculate("multiply", _DECIMALS.multiply, left, right),
    "/": lambda _, left, right: _calculate("divide", _DECIMALS.divide, left, right),
    "%": lambda _, left, right: _calculate("divide", _DECIMALS.remainder, left, right),
}
