"""A group's outcomes, findings, errors, latency, tokens and cost, each with its interval."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from agent_forensics.model.summary import SessionSummary
from agent_forensics.model.text import duration, money
from agent_forensics.query.comparing.chance import Estimate, quantile, share
from agent_forensics.query.engine import StoredTraits
from agent_forensics.store.labels import Labels


@dataclass(slots=True)
class Group:
    """The sessions that match one query. Each figure leaves out those for which it is unknown."""

    query: str | None  # None for all that the other query does not match
    sessions: int
    bad: Estimate  # these four are shares of sessions
    failed: Estimate
    findings: Estimate
    errors: Estimate
    duration_ms: Estimate  # the rest are medians, unless they say otherwise
    duration_p95_ms: Estimate
    call_ms: Estimate
    steps: Estimate
    tokens: Estimate
    cost_usd: Estimate
    cost_p95_usd: Estimate

    @property
    def title(self) -> str:
        return "the rest" if self.query is None else self.query or "every session"


def percent(value: float) -> str:
    """A share that is rounded to 0% or 100% only if it is that."""
    text = f"{value:.0%}"
    return {"0%": "<1%", "100%": ">99%"}.get(text, text) if 0 < value < 1 else text


class Figure(NamedTuple):
    """How to show a field of `Group`."""

    name: str
    title: str
    spell: Callable[[float], str]

    def texts(self, group: Group) -> tuple[str, str]:
        """Its value; and its interval, with how many sessions it is from if that is not all."""
        estimate: Estimate = getattr(group, self.name)
        if estimate.value is None:
            return "unknown", ""
        low, high = ("?" if end is None else self.spell(end) for end in (estimate.low, estimate.high))
        part = f", of {estimate.sessions:,}" if estimate.sessions < group.sessions else ""
        return self.spell(estimate.value), f"{low} – {high}{part}"


FIGURES = (
    Figure("bad", "Bad outcome", percent),
    Figure("failed", "Verdict failed", percent),
    Figure("findings", "With a finding", percent),
    Figure("errors", "With an error", percent),
    Figure("duration_ms", "Duration, median", duration),
    Figure("duration_p95_ms", "Duration, p95", duration),
    Figure("call_ms", "In calls, median", duration),
    Figure("steps", "Steps, median", "{:,.0f}".format),
    Figure("tokens", "Tokens, median", "{:,.0f}".format),
    Figure("cost_usd", "Cost, median", money),
    Figure("cost_p95_usd", "Cost, p95", money),
)


def group_of(
    query: str | None,
    sessions: list[SessionSummary],
    labels: Mapping[str, Labels],
    stored: Mapping[str, StoredTraits],
) -> Group:
    """The figures of some sessions."""
    count = len(sessions)
    outcomes = [labels[s.session_id].outcome for s in sessions]
    traits = [stored[s.session_id].own if s.session_id in stored else None for s in sessions]
    errors = sum(
        bool(s.failed_tool_calls or (own and own.erred)) for s, own in zip(sessions, traits, strict=True)
    )
    # A session that is still going has not yet taken its time or spent its money.
    ended = [s for s in sessions if s.activity == "idle"]
    spans = sorted(
        (s.ended_at - s.started_at) * 1000
        for s in ended
        if s.started_at and s.ended_at and s.ended_at > s.started_at
    )
    used = (s for s in ended if s.input_tokens is not None or s.output_tokens is not None)
    costs = _known(s.cost_usd for s in ended)
    return Group(
        query,
        count,
        share(outcomes.count("bad"), count - outcomes.count(None)),
        share(sum(s.high > 0 for s in sessions), count),
        share(sum(s.high + s.medium + s.low > 0 for s in sessions), count),
        share(errors, count),
        quantile(spans, 0.5),
        quantile(spans, 0.95),
        quantile(_known(own.call_ms for own in traits if own), 0.5),
        quantile(sorted(s.events for s in ended), 0.5),
        quantile(sorted((s.input_tokens or 0) + (s.output_tokens or 0) for s in used), 0.5),
        quantile(costs, 0.5),
        quantile(costs, 0.95),
    )


def _known(figures: Iterable[float | None]) -> list[float]:
    return sorted(figure for figure in figures if figure is not None)
