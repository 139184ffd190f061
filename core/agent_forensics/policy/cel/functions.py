"""The functions. Each takes the frame first, and can be written as `f(x, y)` or as `x.f(y)`."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache, reduce
from posixpath import normpath
from typing import Any
from zoneinfo import ZoneInfo

import re2

from agent_forensics.model.events import to_epoch
from agent_forensics.model.placeholders import PLACEHOLDER
from agent_forensics.policy.cel.frame import Frame
from agent_forensics.policy.cel.series import View
from agent_forensics.policy.cel.values import (
    CHARS_A_UNIT,
    NUMBERS,
    OPERATORS,
    MisfitError,
    add_numbers,
    described,
    key_of,
    listed,
    stand_ins,
)
from agent_forensics.query.fields import seconds_in

TYPES = {
    **dict.fromkeys(("int", "uint", "double"), int),
    "string": str, "bool": bool, "list": list, "map": dict, "null_type": type(None),
}  # fmt: skip
_CHARS_READ_A_UNIT = CHARS_A_UNIT * 10
_GLOB = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def _text(frame: Frame, value: Any) -> str:
    if type(value) is not str:
        raise MisfitError(f"needs text, not {described(value)}")
    if len(value) > _CHARS_READ_A_UNIT:
        frame.spend(len(value) // _CHARS_READ_A_UNIT)
    return value


def _number(value: Any) -> Any:
    if type(value) not in NUMBERS:
        raise MisfitError(f"needs a number, not {described(value)}")
    return value


def _size(frame: Frame, value: Any) -> int:
    if type(value) in (str, list, dict):
        return len(value)
    if type(value) is View:
        return value.size(frame)
    raise MisfitError(f"needs text, a list or an object, not {described(value)}")


@lru_cache(maxsize=256)
def pattern_of(pattern: str) -> Any:
    """RE2, as CEL specifies, so no pattern takes more than linear time."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        raise MisfitError(f"has a bad pattern: {error.args[0].decode(errors='replace')}") from None


@lru_cache(maxsize=256)
def _glob_of(glob: str) -> str:
    """It matches the last parts of a path, or a folder above it, as an agent may work from anywhere."""
    parts = re.split(r"(\*\*/?|[*?])", glob.removeprefix("./").rstrip("/"))
    start = "^" if glob.startswith("/") else "(?:^|/)"
    return f"(?s){start}{''.join(_GLOB.get(part) or re2.escape(part) for part in parts)}(?:/|$)"


def _matches(text: str, pattern: str) -> bool:
    return pattern_of(pattern).search(text.encode(errors="replace")) is not None


def _glob(path: str, glob: str) -> bool:
    return _matches(normpath(path.replace("\\", "/")), _glob_of(glob))


def _text_test(test: Callable[[str, str], bool]) -> Callable[[Frame, Any, Any], bool]:
    def run(frame: Frame, text: Any, part: Any) -> bool:
        if test(_text(frame, text), _text(frame, part)):
            return True
        if "[" not in text or not PLACEHOLDER.search(text):
            return False
        if len(part) < 500 and (whole := stand_ins(part)):
            return any(each in text.casefold() and test(text.casefold(), each) for each in whole)
        # What a masked address ends with is unknown, and "no" would be a guess.
        if ("@" in part and "[EMAIL:" in text) or ("." in part and PLACEHOLDER.fullmatch(text)):
            raise MisfitError("cannot look inside a masked value")
        return False

    return run


def _fold(frame: Frame, items: Any, combine: Callable[[Any, Any], Any], start: Any) -> Any:
    if type(items) is View:
        return items.fold(frame, combine, start)
    frame.spend(len(items := listed(frame, items)))
    return reduce(combine, items, start)


def _extreme(sign: str) -> Callable[..., Any]:
    unused = Frame(None)

    def better(best: Any, item: Any) -> Any:
        return item if OPERATORS[sign](unused, item, item if best is None else best) or best is None else best

    def run(frame: Frame, first: Any, *more: Any) -> Any:
        if (best := _fold(frame, [first, *more] if more else first, better, None)) is None:
            raise MisfitError("has an empty list")
        return best

    return run


def _double(_frame: Frame, value: Any) -> Any:
    try:
        return (int(value) if value.isdigit() else float(value)) if type(value) is str else _number(value)
    except ValueError:
        raise MisfitError(f"cannot make a number of {described(value)}") from None


def _int(frame: Frame, value: Any) -> int:
    return int(value.timestamp() if type(value) is datetime else _double(frame, value))


def _string(_frame: Frame, value: Any) -> str:
    if type(value) is str:
        return value
    if type(value) is datetime:
        return value.isoformat().replace("+00:00", "Z")
    return str(value).lower() if type(value) is bool else repr(_number(value)).removesuffix(".0")


def _timestamp(frame: Frame, value: Any) -> datetime:
    if type(value) is datetime:
        return value
    if (epoch := value if type(value) in NUMBERS else to_epoch(_text(frame, value))) is None:
        raise MisfitError(f"cannot make a time of {described(value)}")
    return datetime.fromtimestamp(epoch, UTC)


def _duration(frame: Frame, value: Any) -> timedelta:
    if (seconds := seconds_in(_text(frame, value).removeprefix("-"))) is None:
        raise MisfitError(f"cannot make a duration of {described(value)}")
    return timedelta(seconds=-seconds if value.startswith("-") else seconds)


def _part_of_time(read: Callable[[datetime], int], seconds: int = 0) -> Callable[..., int]:
    def run(frame: Frame, value: Any, zone: Any = None) -> int:
        if seconds and type(value) is timedelta:
            return int(value.total_seconds() / seconds)
        try:
            return read(_timestamp(frame, value).astimezone(ZoneInfo(_text(frame, zone)) if zone else UTC))
        except (KeyError, OSError):
            raise MisfitError(f"has an unknown time zone, {described(zone)}") from None

    return run


def _replace(frame: Frame, text: Any, old: Any, new: Any) -> str:
    frame.spend(_text(frame, text).count(_text(frame, old)) * len(_text(frame, new)) // CHARS_A_UNIT)
    return str(text.replace(old, new))


def _split(frame: Frame, text: Any, separator: Any) -> list[str]:
    frame.spend(_text(frame, text).count(_text(frame, separator)) // 4)
    return list(text.split(separator) if separator else text)


def _join(frame: Frame, items: Any, separator: Any = "") -> str:
    texts = [_text(frame, item) for item in listed(frame, items)]
    frame.spend(
        len(texts) + (sum(map(len, texts)) + len(texts) * len(_text(frame, separator))) // CHARS_A_UNIT
    )
    return str(separator.join(texts))


def _substring(frame: Frame, text: Any, start: Any, end: Any = None) -> str:
    return _text(frame, text)[int(_number(start)) : None if end is None else int(_number(end))]


def _flatten(frame: Frame, items: Any) -> list[Any]:
    lists = [listed(frame, item) if type(item) in (list, View) else [item] for item in listed(frame, items)]
    frame.spend(len(lists) + sum(map(len, lists)))
    return [item for each in lists for item in each]


def _distinct(frame: Frame, items: Any) -> list[Any]:
    frame.spend(len(items := listed(frame, items)))
    return list({key_of(frame, item): item for item in items}.values())


def _type(_frame: Frame, value: Any) -> type:
    return {float: int, View: list}.get(type(value), dict if isinstance(value, dict) else type(value))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "size": _size,
    "sum": lambda frame, items: _fold(frame, items, add_numbers, 0),
    "min": _extreme("<"),
    "max": _extreme(">"),
    "abs": lambda _, number: abs(_number(number)),
    "flatten": _flatten,
    "distinct": _distinct,
    "contains": _text_test(str.__contains__),
    "startsWith": _text_test(str.startswith),
    "endsWith": _text_test(str.endswith),
    "matches": _text_test(_matches),
    "glob": _text_test(_glob),
    "lowerAscii": lambda frame, text: _text(frame, text).lower(),
    "upperAscii": lambda frame, text: _text(frame, text).upper(),
    "trim": lambda frame, text: _text(frame, text).strip(),
    "indexOf": lambda frame, text, part: _text(frame, text).find(_text(frame, part)),
    "substring": _substring,
    "replace": _replace,
    "split": _split,
    "join": _join,
    "int": _int,
    "uint": _int,
    "double": _double,
    "string": _string,
    "type": _type,
    "dyn": lambda _, value: value,
    "timestamp": _timestamp,
    "duration": _duration,
    "getFullYear": _part_of_time(lambda time: time.year),
    "getMonth": _part_of_time(lambda time: time.month - 1),
    "getDate": _part_of_time(lambda time: time.day),
    "getDayOfWeek": _part_of_time(lambda time: time.isoweekday() % 7),
    "getHours": _part_of_time(lambda time: time.hour, 3600),
    "getMinutes": _part_of_time(lambda time: time.minute, 60),
    "getSeconds": _part_of_time(lambda time: time.second, 1),
}
