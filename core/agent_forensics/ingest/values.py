"""Ids, times and figures out of other tools' loosely typed records. What cannot be read is None."""

from datetime import UTC, datetime, timedelta
from typing import Any

from agent_forensics.messages.values import amount, count, first, listing, parsed, word
from agent_forensics.model.events import stable_id

__all__ = ["amount", "count", "first", "listing", "mapping", "micros", "stable_id", "unquoted", "word"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LATEST = 32_503_680_000_000_000  # the year 3000


def mapping(value: Any) -> dict[str, Any]:
    """An object, or an empty one in place of anything else."""
    return value if isinstance(value, dict) else {}


def unquoted(value: Any) -> Any:
    """As `parsed`, but text may be spelled as JSON too, and so may be JSON twice over."""
    if isinstance(value, str) and value.startswith('"'):
        once = parsed(f"[{value}]")
        value = once[0] if isinstance(once, list) and len(once) == 1 else value
    return parsed(value)


def micros(value: Any) -> int | None:
    """Epoch microseconds for ISO 8601, read as UTC if it names no zone, or for an epoch in any usual unit."""
    if isinstance(value, str) and not value.replace(".", "", 1).isdecimal():
        try:
            moment = datetime.fromisoformat(
                value.strip().replace("/", "-", 2).upper().removesuffix("UTC").rstrip()
            )
        except ValueError:
            return None
        since = ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND
    elif type(value) in (str, int, float) and 1e8 < (number := _float(value)) < 1e20:
        since = round(
            number * (1e6 if number < 1e11 else 1e3 if number < 1e14 else 1 if number < 1e17 else 1e-3)
        )
    else:
        return None
    return since if 0 < since < _LATEST else None


def _float(value: Any) -> float:
    return float(value) if len(str(value)) < 40 else 0
