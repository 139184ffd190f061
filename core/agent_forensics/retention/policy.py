"""The three tiers: how long content is kept, and for which sessions."""

from dataclasses import dataclass

from agent_forensics.errors import ForensicsError
from agent_forensics.model.records import digest_of

DAY = 86_400
# Epoch seconds. An event with no time, or whose clock ran ahead, dates from when it was stored.
HAPPENED = """min(stored_at / 1000.0, coalesce(CASE
    WHEN typeof(timestamp) = 'integer' THEN timestamp / 1e6
    WHEN timestamp LIKE '____-__-__%' THEN (julianday(timestamp) - 2440587.5) * 86400 END, 1e18))"""
MAX_DAYS = 20_000  # later than this, a ClickHouse TTL wraps around


@dataclass(frozen=True, slots=True)
class Policy:
    """Everything up to `hot_days`; no model content but for `llm_share` up to `warm_days`; then metadata."""

    hot_days: float = 7
    warm_days: float = 90
    llm_share: float = 0.1

    def __post_init__(self) -> None:
        if not (0 <= self.hot_days <= MAX_DAYS and 0 <= self.warm_days <= MAX_DAYS):
            raise ForensicsError(f"an age is between 0 and {MAX_DAYS:,} days")
        if self.hot_days > self.warm_days:
            raise ForensicsError(
                f"the warm tier ends at {self.warm_days:g} days, before the hot tier does at "
                f"{self.hot_days:g}: set both --hot-days and --warm-days"
            )
        if not 0 <= self.llm_share <= 1:
            raise ForensicsError("the share of sessions that keep their model content is between 0 and 1")

    def keeps_llm_content(self, session_id: str) -> bool:
        """The same on every run and host, and raising the share only adds sessions."""
        return int.from_bytes(digest_of(session_id.encode())[:6]) < self.llm_share * 2**48
