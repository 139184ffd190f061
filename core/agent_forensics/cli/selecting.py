"""Choosing sessions by a search."""

from typing import TYPE_CHECKING

from agent_forensics.cli.common import progress
from agent_forensics.errors import ForensicsError

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile


def sessions_matching(casefile: "Casefile", query: str) -> list[str]:
    """The sessions in which a step matches, oldest first. That none does is an error."""
    from agent_forensics.query.search import search

    if not query.strip():  # most likely a shell variable that was not set
        raise ForensicsError("the query is empty; leave it out to take every session")
    found: dict[str, None] = {}
    with progress("Searching") as update:
        for results in search(casefile, query):
            found.update((hit.session_id, None) for hit in results.hits)
            update(results.done, results.total)
    if not found:
        raise ForensicsError(f"no session matches {query!r}")
    return list(found)[::-1]
