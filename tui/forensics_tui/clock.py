"""The time, as the screens spell it. Moments are in UTC, as they are in the evidence and in reports."""

import time
from datetime import UTC, datetime

_UNITS = ((365 * 86400, "y"), (86400, "d"), (3600, "h"), (60, "m"))


def now() -> float:
    """Epoch seconds. Everything drawn asks here, so that a picture can be taken at a chosen moment."""
    return time.time()


def age(then: float | None) -> str:
    """How long ago, in at most four characters; empty if unknown."""
    if then is None:
        return ""
    seconds = now() - then
    return next((f"{seconds // size:.0f}{unit}" for size, unit in _UNITS if seconds >= size), "now")


def ago(then: float | None) -> str:
    """The same for use in a sentence."""
    short = age(then)
    return {"": "at an unknown time", "now": "just now"}.get(short, f"{short} ago")


def moment(at: float | None, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    """A date and time; empty if unknown."""
    try:
        return "" if at is None else datetime.fromtimestamp(at, UTC).strftime(pattern)
    except (ValueError, OverflowError, OSError):  # a recorded time can be any year at all
        return ""


def offset(seconds: float) -> str:
    """Time since a session began, in at most six characters."""
    if seconds < 59.95:
        return f"+{max(seconds, 0):.1f}s"
    minutes, hours = round(seconds) // 60, round(seconds) // 3600
    if minutes < 10:
        return f"+{minutes}m{round(seconds) % 60:02}s"
    if hours < 10:
        return f"+{hours}h{minutes % 60:02}m" if hours else f"+{minutes}m"
    return f"+{hours}h" if hours < 100 else f"+{min(hours // 24, 9999)}d"
