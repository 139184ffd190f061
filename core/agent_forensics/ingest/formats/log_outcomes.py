"""How a log line says that its operation went."""

import re
from typing import Any

from agent_forensics.ingest.values import first, mapping
from agent_forensics.messages import spelled
from agent_forensics.messages.values import keyword
from agent_forensics.model.events import Status

_WORDS: dict[Status, str] = {
    "running": "running start started starting begin inprogress",
    "success": "success ok okay succeeded successful completed complete done finished end ended pass passed"
    " cached true 0",
    "error": "err failed fail fatal crash crashed false denied rejected refused declined forbidden"
    " unauthorized unavailable notfound ratelimited throttled errored invalid",
    "timeout": "timedout deadlineexceeded 408 504",
    "cancelled": "cancelled canceled aborted interrupted skipped",
    "blocked": "blocked",
    "paused": "paused",
}
_STATUSES = {name: status for status, names in _WORDS.items() for name in names.split()}
_ENDINGS: dict[str, Status] = {
    "timeout": "timeout", "error": "error", "exception": "error", "failure": "error", "failed": "error",
    "denied": "error",
}  # fmt: skip
_HTTP = re.compile(r"(?:http)?([2-5]\d\d)(?:[a-z]*)").fullmatch
_NO_ERROR = ("", "-", "none", "null", "nil", "false", "no", "0", "n/a")
STATUS_KEYS = ("status", "outcome", "status_code", "http_status", "success", "ok")
ERROR_KEYS = (
    "error",
    "exception",
    "err",
    "error_type",
    "error_message",
    "traceback",
    "exc_info",
    "stack_trace",
)


def stated_status(line: dict[str, Any]) -> Status | None:
    """The status in a line's own field or at the end of its event's name; None if it states none."""
    if (given := first(line, *STATUS_KEYS)) is not None:
        return _status(given.get("code") if isinstance(given, dict) else given) or "unknown"
    return _status(str(line.get("event")).rpartition(".")[2])


def outcome_of(line: dict[str, Any]) -> tuple[Status | None, dict[str, Any] | None]:
    """The status and error of a line that ends an operation."""
    status, given = stated_status(line), first(line, "error", "exception", "err")
    inner = mapping(given)
    raised = any(inner.values()) if inner else bool(given) and str(given).strip().lower() not in _NO_ERROR
    severe = keyword(first(line, "level", "levelname")) in ("error", "critical", "fatal")
    if (raised and status in (None, "success", "unknown")) or (severe and status is None):
        status = "error"
    words = first(inner, "message", "msg") or (spelled(given) if raised and given is not True else None)
    error = {
        "type": first(line, "error_type") or first(inner, "type", "name", "code"),
        "message": first(line, "error_message") or words,
        "traceback": first(line, "traceback", "exc_info", "stack_trace")
        or first(inner, "traceback", "stack"),
    }
    # In our own lines, a message with no type only repeats what the output shows.
    repeats = "event_type" in line and line.get("output") and not (error["type"] or raised)
    stated = {key: value for key, value in error.items() if value}
    return status, None if status == "success" or repeats else stated or None


def _status(given: Any) -> Status | None:
    name = keyword(str(given))
    if code := _HTTP(name):
        return _STATUSES.get(code[1]) or ("success" if code[1] < "400" else "error")
    return _STATUSES.get(name) or next((it for end, it in _ENDINGS.items() if name.endswith(end)), None)
