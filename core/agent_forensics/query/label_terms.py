"""Queries made from a file's tags and scores: to complete a term, or to suggest a comparison."""

import re
from collections.abc import Collection, Iterator
from itertools import groupby

from agent_forensics.query.label_stats import ScoreStats, TagStats, score_stats, tag_stats
from agent_forensics.query.language import quote
from agent_forensics.store.labels import Labels

Pair = tuple[str, str | None]  # two queries, where None is the rest


def tag_term(tag: TagStats) -> str:
    """The term for the sessions that have this value."""
    return f"tag.{_key(tag.name)}={quote(tag.value)}"


def score_terms(name: str, score: ScoreStats) -> tuple[str, str]:
    """The terms for false and for true, or for under the mean and for the others."""
    field = f"score.{_key(name)}"
    if score.true_or_false:
        return f"{field}=false", f"{field}=true"
    middle = float(f"{score.value:.3g}")
    return f"{field}<{middle:.12g}", f"{field}>={middle:.12g}"


def label_terms(sessions: Collection[Labels]) -> list[str]:
    """A term for each tag's values, and two for each score."""
    scores = (term for score in score_stats(sessions).items() for term in score_terms(*score))
    return [*map(tag_term, tag_stats(sessions)), *scores]


def score_pairs(sessions: Collection[Labels]) -> Iterator[Pair]:
    """The comparisons that the scores allow: by outcome, and by each score that varies."""
    outcomes = {labels.outcome for labels in sessions}
    if "bad" in outcomes:
        yield "outcome:bad", "outcome:good" if "good" in outcomes else None
    for name, score in score_stats(sessions).items():
        if len({labels.scores[name] for labels in sessions if name in labels.scores}) > 1:
            yield score_terms(name, score)


def label_pairs(sessions: Collection[Labels]) -> list[Pair]:
    """Those by score, and then those by each tag."""
    pairs = list(score_pairs(sessions))
    for _, own in groupby(tag_stats(sessions), lambda tag: tag.name):
        terms = [tag_term(tag) for tag in own if tag.sessions < len(sessions)]
        pairs += [(terms[1], terms[0])] if len(terms) == 2 else ((term, None) for term in terms)
    return pairs


def _key(name: str) -> str:
    return f'"{name}"' if re.search(r"[\s():=<>]", name) else name
