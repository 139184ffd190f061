"""Search across all sessions."""

from collections.abc import Iterator

from agent_forensics.query.engine import Evidence, Hit, Results
from agent_forensics.query.language import Query, parse

__all__ = ["Hit", "Results", "matching_sessions", "search"]


def search(casefile: Evidence, query: Query | str, limit: int | None = None) -> Iterator[Results]:
    """Hits, newest first, in short steps. Stop iterating to cancel; only the last says that it is all."""
    return casefile.engine.search(parse(query) if isinstance(query, str) else query, limit)


def matching_sessions(casefile: Evidence, query: Query | str) -> list[str]:
    """The sessions in which any operation matches, newest first."""
    return list({hit.session_id: None for results in search(casefile, query) for hit in results.hits})
