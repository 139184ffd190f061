"""How long an HTTP server has asked to be left alone."""

import math
import time
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime

LONGEST_SECONDS = 86_400  # more than this is a mistake, which must not stop deliveries for good


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds in a response's `Retry-After`, be it a number or a date; 0 if it has none."""
    asked = headers.get("Retry-After", "")
    try:
        seconds = float(asked)
    except ValueError:  # a date, which is by the server's clock and not ours
        seconds = (_epoch(asked) or 0) - (_epoch(headers.get("Date", "")) or time.time())
    return 0 if math.isnan(seconds) else min(max(seconds, 0), LONGEST_SECONDS)


def _epoch(date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(date)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
