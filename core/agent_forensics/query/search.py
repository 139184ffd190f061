"""Search across all sessions: for the steps that match a query, or for the sessions that do."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Literal

from agent_forensics.model.findings import Verdict
from agent_forensics.model.progress import Progress
from agent_forensics.model.summary import Order, SessionSummary
from agent_forensics.query.engine import Evidence, Hit, Results
from agent_forensics.query.language import Query, parse
from agent_forensics.query.probes import Probes
from agent_forensics.query.ranking import Match, Ranking
from agent_forensics.query.session_terms import resolved, session_terms, tester
from agent_forensics.query.tree import And, HasOutcome, HasVerdict, terms

__all__ = [
    "Hit",
    "Match",
    "Ranking",
    "Results",
    "find_sessions",
    "matching_sessions",
    "rank_sessions",
    "search",
]


def search(casefile: Evidence, query: Query | str, limit: int | None = None) -> Iterator[Results]:
    """The steps that meet every term, newest first. Stop iterating to cancel; the last says if it is all."""
    return _search(casefile, _parsed(query), limit)


def rank_sessions(casefile: Evidence, query: Query | str) -> Iterator[Ranking]:
    """One ranking, again after each short step of the search, until its progress is complete."""
    return _rank(casefile, _parsed(query))


def matching_sessions(casefile: Evidence, query: Query | str) -> list[str]:
    """The sessions that `rank_sessions` finds, in no set order, which is quicker."""
    parsed = _parsed(query)
    if all(session_terms(parsed)):
        return [summary.session_id for summary in find_sessions(casefile, parsed)]
    (probes,) = (Probes(step) for step in _resolving(casefile, parsed) if isinstance(step, Query))
    masks = defaultdict[str, int](int)
    if probes.met_by(0):
        masks.update(dict.fromkeys(casefile.engine.sessions_with(And(())), 0))
    for at, test in enumerate(probes.tests):
        for session_id in casefile.engine.sessions_with(test):
            masks[session_id] |= 1 << at
    return [session_id for session_id, mask in masks.items() if probes.met_by(mask)]


def find_sessions(
    casefile: Evidence,
    query: Query | str,
    order: Order | Literal["best"] = "best",
    limit: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> list[SessionSummary]:
    """The sessions that match. Terms about sessions alone need no search of the steps, and rank none."""
    parsed = _parsed(query)
    if all(session_terms(parsed)):
        casefile.refresh(progress)
        labels, sessions = casefile.labels(), casefile.sessions("newest" if order == "best" else order)
        holds = tester(parsed.root)
        return [s for s in sessions if holds(labels[s.session_id], s.verdict)][:limit]
    for ranking in _rank(casefile, parsed):
        if progress:
            progress(ranking.progress.done, ranking.progress.total)
    if order == "best":
        return casefile.summaries(ranking.session_ids()[:limit], progress)
    found = casefile.summaries(ranking.session_ids(), progress)
    found.sort(key=lambda summary: summary.last_seq, reverse=order != "oldest")
    if order == "worst":
        found.sort(key=lambda summary: (not summary.high, not summary.medium))
    return found[:limit]


def _parsed(query: Query | str) -> Query:
    return parse(query) if isinstance(query, str) else query


def _search(casefile: Evidence, query: Query, limit: int | None) -> Iterator[Results]:
    for step in _resolving(casefile, query):
        if isinstance(step, Query):
            yield from casefile.engine.search(step, limit)
        else:
            yield Results([], 0, step.total)


def _rank(casefile: Evidence, query: Query) -> Iterator[Ranking]:
    ranking = Ranking(casefile.engine, Probes(query))
    for step in _resolving(casefile, query):
        if isinstance(step, Query):
            ranking = Ranking(casefile.engine, Probes(step))
        else:
            ranking.progress = Progress(step.done, step.total, False)
            yield ranking
    for sessions, progress in casefile.engine.mark_sessions(ranking.probes):
        ranking.add(sessions)
        ranking.progress = progress
        yield ranking


def _resolving(casefile: Evidence, query: Query) -> Iterator[Progress | Query]:
    """Any analysis that terms about sessions have to wait for, and last the query with those resolved."""
    if any(session_terms(query)):
        labels = casefile.labels()
        verdicts: dict[str, Verdict] = dict.fromkeys(labels, "ok")  # tags and scores need no analysis
        if any(isinstance(term, HasVerdict) or term == HasOutcome("none") for term, _ in terms(query.root)):
            yield from casefile.catch_up()
            verdicts = {summary.session_id: summary.verdict for summary in casefile.sessions()}
        query = resolved(query, labels, verdicts)
    yield query
