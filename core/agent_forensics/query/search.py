"""Search across all sessions."""

from collections.abc import Iterator

from agent_forensics.model.summary import Order, SessionSummary
from agent_forensics.query.engine import Evidence, Hit, Results
from agent_forensics.query.language import Query, parse
from agent_forensics.query.session_terms import holds, resolved, session_terms

__all__ = ["Hit", "Results", "find_sessions", "matching_sessions", "search"]


def search(casefile: Evidence, query: Query | str, limit: int | None = None) -> Iterator[Results]:
    """Hits, newest first, in short steps. Stop iterating to cancel; only the last says that it is all."""
    parsed = parse(query) if isinstance(query, str) else query
    return _search(casefile, parsed, limit)


def matching_sessions(casefile: Evidence, query: Query | str) -> list[str]:
    """The sessions in which any operation matches, newest first."""
    return list({hit.session_id: None for results in search(casefile, query) for hit in results.hits})


def find_sessions(casefile: Evidence, query: Query | str, order: Order = "newest") -> list[SessionSummary]:
    """The sessions in which any operation matches. Terms about sessions alone need no search of the steps."""
    parsed = parse(query) if isinstance(query, str) else query
    casefile.refresh()
    if all(session_terms(parsed)):
        labels = casefile.labels()
        return [s for s in casefile.sessions(order) if holds(parsed.root, labels[s.session_id], s.verdict)]
    found = set(matching_sessions(casefile, parsed))
    return [summary for summary in casefile.sessions(order) if summary.session_id in found]


def _search(casefile: Evidence, query: Query, limit: int | None) -> Iterator[Results]:
    if any(session_terms(query)):
        for progress in casefile.catch_up():
            yield Results([], 0, progress.total)
        query = resolved(query, casefile.labels(), {s.session_id: s.verdict for s in casefile.sessions()})
    yield from casefile.engine.search(query, limit)
