"""A session in one row."""

from dataclasses import dataclass
from typing import Literal

from agent_forensics.model.findings import Activity, Verdict, verdict_of

Order = Literal["newest", "oldest", "worst"]


@dataclass(slots=True)
class SessionSummary:
    """Totals for lists and headers. `None` means unknown, and false alarms are not counted."""

    session_id: str
    activity: Activity
    events: int
    llm_calls: int
    tool_calls: int
    failed_tool_calls: int
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    high: int
    medium: int
    low: int
    headline: str  # the worst finding's sentence, if there is one
    agents: list[str]
    started_at: float | None  # epoch seconds
    ended_at: float | None
    last_seq: int  # where its newest event stands in the evidence file
    title: str  # what was first asked for, if that is on record

    @property
    def findings(self) -> int:
        return self.high + self.medium + self.low

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.high, self.medium, self.activity)
