"""A search for sessions, paced for a screen."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from agent_forensics.query.language import Query
from agent_forensics.query.matching import spans
from agent_forensics.query.search import Ranking, rank_sessions
from agent_forensics.query.tree import Text
from forensics_tui.reading.jobs import Job

_FIRST_SECONDS = 0.15  # a search that ends sooner is shown once, in its final order
_NEXT_SECONDS = 0.5
_SNIPPETS = 200  # sessions
_LEAD = 6  # characters before a match, in a list that is narrow


class Filtered(NamedTuple):
    """The sessions that pass the list's filter. Only a query with words has ranks and snippets."""

    session_ids: frozenset[str]
    ranks: dict[str, int]
    snippets: dict[str, str]


def rankings(job: Job, query: Query) -> Iterator[Ranking]:
    """The ranking now and then as it grows, and at its end. Showing it takes at most a fifth of the time."""
    due, shown = time.monotonic() + _FIRST_SECONDS, 0
    for ranking in rank_sessions(job.casefile, query):
        job.progress(ranking.progress.done, ranking.progress.total)
        began = time.monotonic()
        if ranking.progress.complete or (began >= due and len(ranking) > shown):
            yield ranking
            shown, now = len(ranking), time.monotonic()
            due = now + max(_NEXT_SECONDS, 4 * (now - began))


def filtered(job: Job, query: Query, *, meanwhile: bool) -> Iterator[Filtered]:
    """What passes a filter in the end, and perhaps on the way."""
    for ranking in rankings(job, query):
        if meanwhile or ranking.progress.complete:
            best = ranking.session_ids()
            found, probes = Filtered(frozenset(best), {}, {}), ranking.probes
            if any(isinstance(probes.tests[at], Text) for at in probes.telling):
                found.ranks.update((key, at) for at, key in enumerate(best))
                for match in ranking.best(_SNIPPETS):
                    found.snippets[match.session_id] = _from_match(query, match.hits[0].snippet)
            yield found


def _from_match(query: Query, snippet: str) -> str:
    start = next((start for start, _ in spans(query, snippet)), 0)
    return snippet if start <= _LEAD + 1 else "…" + snippet[start - _LEAD :]
