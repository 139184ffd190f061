"""The fields of the query language, and how the value of each is read."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast, get_args

from agent_forensics.analysis.patterns import PATTERNS
from agent_forensics.capture.encoder import encoder_for
from agent_forensics.capture.finders.looks import looks_secret
from agent_forensics.capture.redaction import Redaction
from agent_forensics.model.events import Level, Status, to_epoch
from agent_forensics.model.findings import Verdict, verdict_word
from agent_forensics.model.operations import FAILED
from agent_forensics.model.placeholders import PLACEHOLDER
from agent_forensics.query.logs import OPERATIONS
from agent_forensics.query.tree import (
    Compare,
    HasFinding,
    HasOutcome,
    HasScore,
    HasTag,
    HasVerdict,
    Name,
    OneOf,
    Operator,
    Term,
)
from agent_forensics.store.labels import score_value

_SECONDS = {
    "ms": 0.001, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hr": 3600,
    "hour": 3600, "d": 86400, "day": 86400, "w": 604800, "week": 604800,
}  # fmt: skip
_NUMBER = r"(?:[0-9]{1,15}(?:\.[0-9]{0,15})?|\.[0-9]{1,15})"
_AMOUNT_OF_TIME = re.compile(rf"({_NUMBER}) *([a-z]+) *")
_LEVELS: tuple[str, ...] = get_args(Level)


@dataclass(frozen=True, slots=True)
class Field:
    """`read` takes the operator, the value and the time, and raises ValueError saying what it needs."""

    help: str
    example: str
    read: Callable[[str, str, float], Term]
    choices: tuple[str, ...] = ()  # values to offer
    column: str = ""  # where recorded values to offer are


def needles(text: str) -> tuple[str, ...]:
    """Typed text, casefolded, and what redaction would have stored in its place."""
    spellings = [text]
    if looks_secret(text) or (len(text) > 6 and re.search(r"[@＠0-9=:_-]", text)):
        redactor = encoder_for(Redaction()).redactor
        assert redactor
        spellings += [redactor.text(text), redactor.name(text)]
        if re.fullmatch(r"\+?[0-9]{9,15}", text):  # masked only where a field's name said what it was
            spellings += [redactor.mask(kind, text) for kind in ("PHONE", "SSN")]
        if looks_secret(text):  # a password has no form, and was known by its name
            spellings += [redactor.mask(kind, text) for kind in ("SECRET", "PASSWORD")]
        # A name's tag is a longer form of the same value's tag in content.
        spellings += [tag[:-1] for tag in spellings if PLACEHOLDER.fullmatch(tag)]
    return tuple(dict.fromkeys(spelling.casefold() for spelling in spellings))


def seconds_in(text: str) -> float | None:
    """A length of time such as `1h30m` or `24 hours`, or None if it is not one."""
    total, at, text = 0.0, 0, text.strip().lower()
    while part := _AMOUNT_OF_TIME.match(text, at):
        unit = _SECONDS.get(part[2]) or _SECONDS.get(part[2].removesuffix("s"))
        if unit is None:
            return None
        total, at = total + float(part[1]) * unit, part.end()
    return total if text and at == len(text) else None


def moment_of(text: str, now: float) -> float:
    """Epoch seconds for an age such as `1h`, or for a date or time, which is UTC unless it names a zone."""
    age = seconds_in(text)
    moment = to_epoch(text.upper().replace("/", "-")) if age is None else now - age
    if moment is None:
        raise ValueError("an age such as 30m, 1h or 7d, or a date such as 2026-05-01")
    return moment


def _only_colon(operator: str) -> None:
    if operator not in ":=":
        raise ValueError(f"a colon, not {operator}")


def _name(column: str, help: str, example: str) -> Field:
    def read(operator: str, value: str, _now: float) -> Term:
        _only_colon(operator)
        return Name(column, needles(value), exact=operator == "=")

    return Field(help, example, read, column=column)


def _chosen(value: str, choices: tuple[str, ...]) -> str:
    """The choice that a value is, or alone begins, so that a query works while it is being typed."""
    word = value.lower()
    begun = [choice for choice in choices if choice.startswith(word)]
    if word not in choices and len(begun) != 1:
        raise ValueError(f"one of {', '.join(choices)}")
    return word if word in choices else begun[0]


_STATUSES = (*get_args(Status), "failed")
_KINDS = tuple(OPERATIONS)
_LEVEL_WORDS = tuple(level.lower() for level in _LEVELS)


def _status(operator: str, value: str, _now: float) -> Term:
    _only_colon(operator)
    status = "success" if value.lower() == "ok" else _chosen(value, _STATUSES)
    failed = status == "failed" or (status == "error" and operator == ":")  # a timeout is an error to most
    return OneOf("status", tuple(sorted(FAILED)) if failed else (status,))


def _kind(operator: str, value: str, _now: float) -> Term:
    _only_colon(operator)
    names: dict[str, str] = {str(kind): name for kind, name in OPERATIONS.items()}
    known = value.lower() in names.values()
    return OneOf("operation", (value.lower() if known else names[_chosen(value, _KINDS)],))


def _level(operator: str, value: str, _now: float) -> Term:
    at = _LEVEL_WORDS.index(_chosen(value, _LEVEL_WORDS))
    ranges = {">": _LEVELS[at + 1 :], ">=": _LEVELS[at:], "<": _LEVELS[:at], "<=": _LEVELS[: at + 1]}
    return OneOf("level", ranges.get(operator, _LEVELS[at : at + 1]))


def _finding(operator: str, value: str, _now: float) -> Term:
    _only_colon(operator)
    return HasFinding(value.casefold().replace("_", " "))


def _figure(column: str, parse: Callable[[str], float]) -> Callable[[str, str, float], Term]:
    def read(operator: str, value: str, _now: float) -> Term:
        if operator == ":":
            raise ValueError("a comparison, with > or <")
        return Compare(column, cast(Operator, operator), parse(value.lower()))

    return read


def _milliseconds(value: str) -> float:
    seconds = 0 if value == "0" else seconds_in(value)
    if seconds is None:
        raise ValueError("a time with its unit: ms, s, m or h")
    return round(seconds * 1000, 6)


def _number(value: str) -> float:
    found = re.fullmatch(rf"\$?({_NUMBER})([km]?)", re.sub(r"(?<=[0-9]),(?=[0-9]{3}\b)", "", value))
    if not found:
        raise ValueError("a number")
    return float(found[1]) * {"": 1, "k": 1e3, "m": 1e6}[found[2]]


def _time(bound: Operator) -> Callable[[str, str, float], Term]:
    def read(operator: str, value: str, now: float) -> Term:
        _only_colon(operator)
        return Compare("at", bound, moment_of(value, now))

    return read


def _tag(operator: str, value: str, _now: float) -> Term:
    _only_colon(operator)
    return HasTag("", needles(value), exact=operator == "=")


def _score(operator: str, value: str, _now: float) -> Term:
    if (bound := score_value(value)) is None:
        raise ValueError("true, false or a number")
    return HasScore("", cast(Operator, operator.replace(":", "=")), bound)


def _choice(term: Callable[[str], Term], choices: tuple[str, ...], help: str, example: str) -> Field:
    def read(operator: str, value: str, _now: float) -> Term:
        _only_colon(operator)
        return term(_chosen(value, choices))

    return Field(help, example, read, choices)


def _verdict(word: str) -> Term:
    return HasVerdict(_VERDICTS[word])


_VERDICTS = {word: verdict for verdict in get_args(Verdict) for word in (verdict_word(verdict), verdict)}
_AGES = ("15m", "1h", "24h", "7d")
_FINDINGS = ("any", "high", "medium", "low", *map(str.lower, PATTERNS))

FIELDS: dict[str, Field] = {
    "tool": _name("tool_name", "calls of a tool", "tool:refund"),
    "status": Field("how it ended; error includes timeout", "status:error", _status, _STATUSES),
    "agent": _name("agent_id", "steps of an agent", "agent:billing"),
    "model": _name("model", "calls of a model", "model:gpt-4o"),
    "user": _name("user_id", "steps on behalf of a user", "user:u-17"),
    "session": _name("session_id", "steps of a session", "session:order-48"),
    "trace": _name("trace_id", "steps of a trace", "trace:4bf92f35"),
    "kind": Field("the kind of operation", "kind:llm", _kind, _KINDS),
    "level": Field("the log level", "level>=warning", _level, _LEVEL_WORDS),
    "finding": Field("a finding's type or severity, or any", "finding:approval", _finding, _FINDINGS),
    "duration": Field("how long it took", "duration>1s", _figure("duration_ms", _milliseconds)),
    "cost": Field("its cost in US dollars", "cost>0.1", _figure("cost_usd", _number)),
    "tokens": Field("its input and output tokens together", "tokens>10k", _figure("tokens", _number)),
    "since": Field("started at or after an age or a time", "since:1h", _time(">="), _AGES),
    "until": Field("started before an age or a time", "until:2026-05-01", _time("<"), _AGES),
    "verdict": _choice(_verdict, tuple(_VERDICTS), "the session's verdict", "verdict:failed"),
    "outcome": _choice(HasOutcome, ("bad", "good", "none"), "what the session's scores say", "outcome:bad"),
    # A key follows these two, and the parser puts it in the term.
    "tag.": Field("a tag of the session", "tag.release=2.4", _tag),
    "score.": Field("a score of the session", "score.quality<0.5", _score),
}  # fmt: skip
