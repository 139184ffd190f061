"""Tools, models and fallbacks across all sessions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from agent_forensics.query.engine import Evidence, ModelUsage, Occurrence, Scope, ToolStats
from agent_forensics.query.label_stats import ScoreStats, TagStats, score_stats, tag_stats
from agent_forensics.query.search import matching_sessions
from agent_forensics.store.labels import Labels

N = TypeVar("N", int, float)

_HOUR, _DAY = 3600, 86400
_ROUND_SECONDS = (1, 5, 15, 60, 300, 900, 1800, _HOUR, 3 * _HOUR, 6 * _HOUR, 12 * _HOUR, _DAY)


@dataclass(slots=True)
class ModelStats:
    """One model's calls. The totals include calls that have no time, and the series cannot."""

    model: str
    calls: int
    errors: int
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    tokens_over_time: list[int]
    cost_over_time: list[float]


@dataclass(slots=True)
class Statistics:
    """Tools come slowest first and models dearest first. Each series begins at `start`."""

    tools: list[ToolStats]
    models: list[ModelStats]
    start: float | None
    bucket_seconds: int
    fallbacks: list[Occurrence]  # newest first
    scores: dict[str, ScoreStats]
    tags: list[TagStats]


def statistics(
    casefile: Evidence, since: float | None = None, buckets: int = 24, query: str = ""
) -> Statistics:
    """Figures from `since` on, for the sessions that match any `query`. No series is over `buckets` long."""
    engine = casefile.engine
    for _ in engine.catch_up(findings=True):
        pass
    scope = Scope(since, matching_sessions(casefile, query) if query.strip() else None)
    period = engine.period(scope)
    start, seconds, points = _buckets(*period, max(buckets, 2)) if period else (None, _HOUR, 0)
    by_model: dict[str, list[ModelUsage]] = {}
    for usage in engine.model_usage(scope, start or 0, seconds):
        by_model.setdefault(usage.model, []).append(usage)
    models = [_model(name, usages, points) for name, usages in by_model.items()]
    models.sort(key=lambda model: (-(model.cost_usd or 0), -model.calls, model.model))
    tools = sorted(engine.tool_stats(scope), key=lambda tool: (-(tool.p95_ms or 0), -tool.calls, tool.tool))
    fallbacks = engine.occurrences(type="FALLBACK_MODEL", since=since)
    if scope.session_ids is not None:
        chosen = set(scope.session_ids)
        fallbacks = [found for found in fallbacks if found.session_id in chosen]
    labels = _labels(casefile, scope)
    return Statistics(tools, models, start, seconds, fallbacks, score_stats(labels), tag_stats(labels))


def _labels(casefile: Evidence, scope: Scope) -> list[Labels]:
    """A score may come days later, so it is its session that has to be recent."""
    if not (labels := casefile.labels()):
        return []
    known = {s.session_id for s in casefile.sessions() if (s.ended_at or 0) >= (scope.since or 0)}
    return [
        labels[key] for key in known.intersection(labels if scope.session_ids is None else scope.session_ids)
    ]


def sparkline(values: Sequence[float]) -> str:
    """One bar a value, scaled to the largest; a dot is nothing at all."""
    top = max(values, default=0)
    return "".join("▁▂▃▄▅▆▇█"[round(value / top * 7)] if value > 0 else "·" for value in values)


def _buckets(first: float, last: float, most: int) -> tuple[float, int, int]:
    """A round start and width that cover a period, and how many points that takes."""
    days = int((last - first) / (most - 1) // _DAY) + 1
    seconds = next((s for s in _ROUND_SECONDS if last // s - first // s < most), days * _DAY)
    start = first // seconds * seconds
    return start, seconds, int((last - start) // seconds) + 1


def _model(name: str, usages: list[ModelUsage], points: int) -> ModelStats:
    tokens, cost = [0] * points, [0.0] * points
    for usage in usages:
        if usage.bucket is not None and points:
            at = min(max(usage.bucket, 0), points - 1)  # another viewer may have indexed more meanwhile
            tokens[at] += (usage.input_tokens or 0) + (usage.output_tokens or 0)
            cost[at] += usage.cost_usd or 0
    return ModelStats(
        name, sum(u.calls for u in usages), sum(u.errors for u in usages),
        _known(u.input_tokens for u in usages), _known(u.output_tokens for u in usages),
        _known(u.cost_usd for u in usages), tokens, cost,
    )  # fmt: skip


def _known(figures: Iterable[N | None]) -> N | None:
    known = [figure for figure in figures if figure is not None]
    return round(sum(known), 12) if known else None
