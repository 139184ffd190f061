"""The optional fields of an event: what callers may pass, and how each is checked."""

import math
from collections.abc import Callable
from typing import Any, TypedDict, get_args

from agent_forensics.capture.values import as_text, snapshot
from agent_forensics.model.events import Authority, Effect, Event, Level, Omission, Status


class Details(TypedDict, total=False):
    """Keywords that every recording method takes; each sets the `Event` field of that name."""

    session_id: str
    agent_id: str
    trace_id: str | None
    span_id: str | None
    parent_span_id: str | None
    call_id: str | None
    status: Status | None
    level: Level | None
    effect: Effect | None
    duration_ms: float | None
    first_token_ms: float | None
    model_version: str | None
    provider: str | None
    finish_reason: str | None
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None
    cache_write_tokens: int | None
    cache_write_1h_tokens: int | None
    cost_usd: float | None
    user_id: str | None
    retry_attempt: int | None
    cached: bool | None
    error: BaseException | dict[str, Any] | str | None


def apply(event: Event, details: dict[str, Any]) -> None:
    """Sets an event's fields from keywords; one that it does not have is the caller's typing error."""
    for name, value in details.items():
        if name not in Details.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {name!r}")
        if value is None:
            continue
        if name == "error" or type(value) is str:
            setattr(event, name, value)
        elif name in CHECKED_FIELDS:  # made plain, so that testing or comparing it runs none of its code
            setattr(event, name, value if type(value) in (int, float, bool) else snapshot(value))
        else:
            setattr(event, name, as_text(value))


def _count(value: Any) -> int:
    count = int(value)
    if not 0 <= count < 2**53:
        raise ValueError(value)
    return count


def _amount(value: Any) -> float:
    amount = float(value)
    if not math.isfinite(amount) or amount < 0:
        raise ValueError(value)
    return amount


def _one_of(choices: Any, **aliases: str) -> Callable[[Any], str]:
    spellings: dict[str, str] = {choice.lower(): choice for choice in get_args(choices)} | aliases
    return lambda value: spellings[str(getattr(value, "value", value)).lower()]


NAME_FIELDS = (
    "call_id", "model", "model_version", "provider", "finish_reason", "user_id", "output_type", "name_key",
)  # fmt: skip
CHECKED_FIELDS: dict[str, Callable[[Any], Any]] = {
    "status": _one_of(Status, ok="success", failed="error", failure="error", canceled="cancelled"),
    "level": _one_of(Level, warn="WARNING", fatal="CRITICAL"),
    "effect": _one_of(Effect),
    "allowed_by": _one_of(Authority),
    "duration_ms": _amount,
    "first_token_ms": _amount,
    "input_tokens": _count,
    "output_tokens": _count,
    "cached_tokens": _count,
    "cache_write_tokens": _count,
    "cache_write_1h_tokens": _count,
    "cost_usd": _amount,
    "retry_attempt": _count,
    "cached": bool,
    "source_index": _count,
    "omitted": _one_of(Omission),
}
