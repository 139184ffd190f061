"""The event: the one shape that every source is turned into."""

import os
import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import blake2b
from typing import Any, Literal

Status = Literal["running", "success", "error", "timeout", "cancelled", "blocked", "paused", "unknown"]
Level = Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"]
Effect = Literal["read", "write", "destroy", "pay", "send", "test"]
Authority = Literal["human", "policy"]
Omission = Literal["sampled", "truncated", "pruned", "erased"]

DEFAULT_PATH = "forensics.db"
DEFAULT_SESSION = "default"
DEFAULT_AGENT = "default-agent"

_OUR_SPELLING = re.compile(r"2.{18}\.[0-9]{6}\+00:00").fullmatch


@dataclass(slots=True)
class Event:
    """One thing that happened. `None` always means unknown, never zero.

    docs/storage-format.md lists the event types and the data that each carries.
    """

    timestamp: str  # ISO 8601 in UTC; empty when the source has no times
    event_type: str
    agent_id: str
    action: str
    input_data: Any
    output_data: Any
    reasoning: str
    session_id: str = ""
    event_id: str = ""

    trace_id: str | None = None
    span_id: str | None = None  # shared by the start and the end of one call
    parent_span_id: str | None = None
    call_id: str | None = None  # the model's id for a tool call
    status: Status | None = None  # as the source reported it; `Operation.status` is the judgement
    level: Level | None = None
    duration_ms: float | None = None
    model: str | None = None
    model_version: str | None = None
    provider: str | None = None
    finish_reason: str | None = None
    input_tokens: int | None = None  # includes the two cache counts below
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_1h_tokens: int | None = None  # those of the writes that are kept for an hour
    cost_usd: float | None = None
    user_id: str | None = None
    retry_attempt: int | None = None  # 1 is the first retry
    cached: bool | None = None
    source_index: int | None = None  # position of the imported chat message behind this event
    output_type: str | None = None  # what a decorated function returned, so that replay can rebuild it
    omitted: Omission | None = None  # why content is missing, if any is
    error: dict[str, Any] | None = None  # type, message and traceback

    seq: int | None = None  # position in the evidence file; set by the store
    stored_at: float | None = None  # epoch seconds; set by the store

    allowed_by: Authority | None = None  # on a tool call's end: a person approved it, or a rule let it run
    effect: Effect | None = None  # what a tool does, as its author declared on the call's start
    first_token_ms: float | None = None  # how long a streamed answer took to begin
    name_key: str | None = None  # which redaction key masked the session's or the user's id, if one did
    entry_point: str | None = None  # on a session's first call: which of the user's code was running it


def new_id() -> str:
    """A random id in the shape of a span id. The agent's seed and a fork cannot repeat it."""
    return os.urandom(8).hex()


def stable_id(*parts: object) -> str:
    """An event id that depends on nothing but these parts."""
    return blake2b("\0".join(map(str, parts)).encode(errors="replace"), digest_size=8).hexdigest()


def namesake_suffix(event_id: str) -> str:
    """What an import adds to the name of a run, if a different run has that name already."""
    return f"-{stable_id(event_id)[:6]}"


def end_id(start_id: str) -> str:
    """The id for the end of a recorded call. It implies the span, which then need not be stored."""
    return start_id + "-e"


def usual_span(event_id: str) -> str:
    """The span of an event that was given none: its own id, or for an `end_id` its start's."""
    return event_id[:16] if event_id[16:] == "-e" else event_id


def now_iso() -> str:
    """The current time, as events spell it."""
    return from_micros(time.time_ns() // 1000)


def from_micros(micros: int) -> str:
    """Epoch microseconds, as events spell them."""
    return f"{_second_as_text(micros // 1_000_000)}.{str(micros + 10**12)[-6:]}+00:00"


def to_micros(timestamp: str) -> int | None:
    """The inverse of `from_micros`; None for any other spelling, which has to be kept as it is."""
    if _OUR_SPELLING(timestamp) and (second := _second_of(timestamp[:19])) is not None:
        return second * 1_000_000 + int(timestamp[20:26])
    return None


# Every event passes through these two, and neighbours mostly share their second.
@lru_cache(maxsize=64)
def _second_as_text(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).isoformat()[:19]


@lru_cache(maxsize=64)
def _second_of(text: str) -> int | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    # Not `timestamp()`, which crashes Python 3.13.0 when a finalizer records at exit.
    second = (moment.toordinal() - 719_163) * 86_400 + moment.hour * 3600 + moment.minute * 60 + moment.second
    return second if _second_as_text(second) == text else None


def to_iso(epoch_seconds: float) -> str:
    """A moment, as events spell it."""
    return datetime.fromtimestamp(epoch_seconds, UTC).isoformat(timespec="microseconds")


def to_epoch(timestamp: str) -> float | None:
    """Epoch seconds for an ISO timestamp, read as UTC if it names no zone; None if it is not one."""
    try:
        moment = datetime.fromisoformat(timestamp)
    except ValueError:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
