"""A group's outcomes, findings, errors, latency, tokens and cost, each with its interval."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

from agent_forensics.model.summary import SessionSummary
from agent_forensics.model.text import duration, money, one_line
from agent_forensics.query.chance import Estimate, percent, quantile, share
from agent_forensics.query.engine import StoredTraits
from agent_forensics.query.label_stats import ScoreStats, score_stats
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
    scores: dict[str, ScoreStats]

    @property
    def title(self) -> str:
        return "the rest" if self.query is None else self.query or "every session"


class Figure(NamedTuple):
    """One figure of both groups, in words."""

    name: str  # of a field of `Group`, or `score.NAME`
    title: str
    a: tuple[str, str]  # its value; and its interval, with how many sessions it is from if that is not all
    b: tuple[str, str]
    apart: bool  # the intervals do not meet
    opposite: bool  # it is 1 in one group, and 0 in the other


_MOST_SCORES = 8
_UNKNOWN = Estimate(None, None, None, 0)
_FIELDS: dict[str, tuple[str, Callable[[float], str]]] = {
    "bad": ("Bad outcome", percent),
    "failed": ("Verdict failed", percent),
    "findings": ("With a finding", percent),
    "errors": ("With an error", percent),
    "duration_ms": ("Duration, median", duration),
    "tokens": ("Tokens, median", "{:,.0f}".format),
    "cost_usd": ("Cost, median", money),
    "steps": ("Steps, median", "{:,.0f}".format),
    "call_ms": ("In calls, median", duration),
    "duration_p95_ms": ("Duration, p95", duration),
    "cost_p95_usd": ("Cost, p95", money),
}


def figures_of(a: Group, b: Group) -> list[Figure]:
    """Those that are known for either group: the outcome, the commonest scores, and the rest."""

    def figure(name: str, title: str, spell: Callable[[float], str], *pair: Estimate) -> Figure:
        texts = []
        for estimate, group in zip(pair, (a, b), strict=True):
            value, interval = estimate.texts(spell)
            part = f", of {estimate.sessions:,}" if 0 < estimate.sessions < group.sessions else ""
            texts.append((value, interval + part))
        apart = any(
            x.low is not None and y.high is not None and x.low > y.high for x, y in permutations(pair)
        )
        return Figure(name, title, texts[0], texts[1], apart, {each.value for each in pair} == {0, 1})

    found = [figure(name, *shown, getattr(a, name), getattr(b, name)) for name, shown in _FIELDS.items()]
    scores = []
    for name in list(a.scores | b.scores)[:_MOST_SCORES]:
        known = (group.scores[name] for group in (a, b) if name in group.scores)
        kind = min(known, key=lambda score: score.true_or_false)
        pair = (group.scores.get(name, _UNKNOWN) for group in (a, b))
        scores.append(figure(f"score.{name}", kind.title(one_line(name, 40)), kind.spell, *pair))
    return [each for each in (found[0], *scores, *found[1:]) if each.a[1] or each.b[1]]


def group_of(
    query: str | None,
    sessions: list[SessionSummary],
    labels: Mapping[str, Labels],
    stored: Mapping[str, StoredTraits],
) -> Group:
    """The figures of some sessions."""
    count = len(sessions)
    own_labels = [labels[s.session_id] for s in sessions]
    outcomes = [each.outcome for each in own_labels]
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
        score_stats(own_labels),
    )


def _known(figures: Iterable[float | None]) -> list[float]:
    return sorted(figure for figure in figures if figure is not None)
