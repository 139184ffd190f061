"""Scores and tags across sessions: each score's mean, and how the sessions with each tag turned out."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from agent_forensics.query.chance import Estimate, mean, percent, share
from agent_forensics.store.labels import Labels, Score, tag_text

_MOST_VALUES = 50  # a tag with more is an id, or a quantity
_LONGEST = 200  # characters; a longer value is prose


@dataclass(slots=True)
class ScoreStats(Estimate):
    """A score's mean, which for one that is true or false is the share that is true."""

    true_or_false: bool

    def spell(self, value: float) -> str:
        if self.true_or_false:
            return percent(value)
        return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"

    def title(self, name: str) -> str:
        return f"{name}, {'true' if self.true_or_false else 'mean'}"


@dataclass(slots=True)
class TagStats:
    """The sessions in which a tag has one value."""

    name: str
    value: str
    sessions: int
    bad: Estimate


def score_stats(sessions: Iterable[Labels]) -> dict[str, ScoreStats]:
    """By name, the commonest first."""
    values: defaultdict[str, list[Score]] = defaultdict(list)
    for labels in sessions:
        for name, value in labels.scores.items():
            values[name].append(value)
    found = {}
    for name, own in sorted(values.items(), key=lambda each: (-len(each[1]), each[0])):
        it = share(own.count(1), len(own)) if set(own) <= {0, 1} else mean(own)
        found[name] = ScoreStats(it.value, it.low, it.high, it.sessions, set(map(type, own)) == {bool})
    return found


def tag_stats(sessions: Iterable[Labels]) -> list[TagStats]:
    """By name, commonest value first, without objects and prose. A list counts by its items."""
    seen: defaultdict[str, defaultdict[str, Counter[str | None]]] = defaultdict(lambda: defaultdict(Counter))
    for labels in sessions:
        outcome = labels.outcome
        for name, given in labels.tags.items():
            items = given if isinstance(given, list) else [given]
            if len(values := seen[name]) <= _MOST_VALUES:
                for value in {tag_text(item) for item in items if not isinstance(item, dict)}:
                    if 0 < len(value) <= _LONGEST:
                        values[value][outcome] += 1
    found = [
        TagStats(name, value, outcomes.total(), share(outcomes["bad"], outcomes["bad"] + outcomes["good"]))
        for name, values in seen.items()
        if len(values) <= _MOST_VALUES
        for value, outcomes in values.items()
    ]
    return sorted(found, key=lambda each: (each.name, -each.sessions, each.value))
