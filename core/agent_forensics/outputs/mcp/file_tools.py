"""What an assistant can ask across the sessions of a file."""

import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, Literal

from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError
from agent_forensics.model.progress import Progress
from agent_forensics.model.summary import Order
from agent_forensics.outputs.mcp.pages import PAGE_CHARS, Answer, bounded, clipped, page_of, sliced
from agent_forensics.query.fields import moment_of
from agent_forensics.query.logs import COLUMNS
from agent_forensics.query.search import rank_sessions, search
from agent_forensics.query.session_tables import TABLES
from agent_forensics.query.sql import Cancelled, run_sql
from agent_forensics.query.stats import statistics
from agent_forensics.triage.incidents import incidents

_SECONDS = 20  # clients give up on a call after a minute or so
_PARTIAL = "The file is still being indexed, so this answer covers only its newest part. Ask again for more."
_MOST_ROWS = 100_000  # that a statement is paged through


class FileTools:
    """Each public method is a tool, and its docstring is what the assistant reads."""

    def __init__(self, casefile: Casefile) -> None:
        self._casefile = casefile

    def list_sessions(self, order: Order = "worst", offset: int = 0, limit: int = 20) -> Answer:
        """List recorded agent sessions with their verdict, worst finding, tokens and cost."""
        state = _wait_for(self._casefile.catch_up())
        summaries = self._casefile.sessions(order, min(max(offset, 0), sys.maxsize), bounded(limit))
        rows = [{"verdict": summary.verdict} | asdict(summary) for summary in summaries]
        return state | page_of("sessions", rows, offset, self._casefile.session_count())

    def list_incidents(self, offset: int = 0, limit: int = 20) -> Answer:
        """List findings grouped across sessions, open and severe ones first, each with its worst example."""
        state = _wait_for(self._casefile.catch_up())
        found = incidents(self._casefile)
        rows = [asdict(i) | {"worst": i.worst._asdict()} for i in sliced(found, offset, limit)]
        return state | page_of("incidents", rows, offset, len(found))

    def search(self, query: str, offset: int = 0, limit: int = 20) -> Answer:
        """Find steps in all sessions, newest first.

        All terms must match: words, "phrases", tool:refund, status:failed, agent:, model:, user:, session:,
        kind:llm, level>=warning, finding:any, duration>1s, cost>0.1, tokens>10k, since:1h, until:2026-05-01.
        Put - before a term to exclude it, and OR between alternatives. Text is literal and ignores case.
        """
        deadline, hits, offset = time.monotonic() + _SECONDS, [], max(offset, 0)
        for results in search(self._casefile, query, offset + bounded(limit)):
            hits += results.hits
            if time.monotonic() > deadline:
                break
        page = page_of("hits", [asdict(hit) for hit in hits[offset:]], offset, len(hits))
        more = results.more or page["next_offset"] is not None
        state = {} if more or results.complete else {"partial": _PARTIAL}
        next_offset = offset + len(page["hits"]) if more else None
        return {"hits": page["hits"], "more": more, "next_offset": next_offset} | state

    def find_sessions(self, query: str, offset: int = 0, limit: int = 20) -> Answer:
        """Find the sessions that best match a query, as in search, each with its best hit.

        The words may be in different steps. Also: verdict:failed, outcome:bad, tag.KEY=VALUE, score.NAME<0.5.
        """
        deadline = time.monotonic() + _SECONDS
        for ranking in rank_sessions(self._casefile, query):
            if ranking.progress.complete or time.monotonic() > deadline:
                break
        best = ranking.best(bounded(limit), max(offset, 0))
        rows = [
            {"session_id": m.session_id, "title": m.title, "best": list(map(asdict, m.hits))} for m in best
        ]
        state = {} if ranking.progress.complete else {"partial": _PARTIAL}
        return state | page_of("sessions", rows, offset, len(ranking))

    def statistics(
        self,
        of: Literal["tools", "models", "fallbacks"] = "tools",
        since: str = "",
        offset: int = 0,
        limit: int = 30,
    ) -> Answer:
        """Get calls, errors and latency by tool, tokens and cost by model, or the fallbacks to another model.

        `since` is an age such as 24h, or a date.
        """
        try:
            start = moment_of(since, time.time()) if since else None
        except ValueError as error:
            raise ForensicsError(f"since needs {error}") from None
        self._index()
        stats = statistics(self._casefile, start)
        tables: dict[str, list[Answer]] = {
            "tools": [asdict(tool) | {"error_rate": tool.error_rate} for tool in stats.tools],
            "models": list(map(asdict, stats.models)),
            "fallbacks": [found._asdict() for found in stats.fallbacks],
        }
        series = {"start": stats.start, "bucket_seconds": stats.bucket_seconds} if of == "models" else {}
        return series | page_of(of, sliced(tables[of], offset, limit), offset, len(tables[of]))

    def describe_tables(self) -> Answer:
        """List the tables and columns that run_sql can read."""
        return {"agent_logs": COLUMNS} | {name: list(columns) for name, columns in TABLES.items()}

    def run_sql(self, statement: str, offset: int = 0, limit: int = 50) -> Answer:
        """Run one SELECT. agent_logs has a row for each operation; describe_tables lists the columns.

        Long cells are cut: select session_id and step, and use read_step for the whole value.
        """
        if (offset := max(offset, 0)) > _MOST_ROWS:
            raise ForensicsError(f"an offset can be {_MOST_ROWS:,} at most: narrow the statement")
        deadline = time.monotonic() + _SECONDS
        try:
            table = run_sql(
                self._casefile, statement, offset + bounded(limit), lambda: time.monotonic() > deadline
            )
        except Cancelled:
            raise ForensicsError(
                f"stopped after {_SECONDS} seconds: narrow the statement, or ask again if the file is new"
            ) from None
        page = page_of("rows", table.rows[offset:], offset, len(table.rows), _cells)
        more = table.truncated or page["next_offset"] is not None
        rest = {"more": more, "next_offset": offset + len(page["rows"]) if more else None}
        return {"columns": _cells(table.columns), "rows": page["rows"]} | rest

    def _index(self) -> None:
        """Figures of a part of the file would mislead."""
        if _wait_for(self._casefile.engine.catch_up(findings=True)):
            raise ForensicsError("the file is still being indexed: ask again")


def _cells(row: Sequence[Any]) -> list[Any]:
    """Up to 200 cells, which share the room."""
    room = max(PAGE_CHARS // max(len(row), 1), 40)
    cells = [cell.hex() if isinstance(cell, bytes) else cell for cell in row[:200]]
    return [clipped(cell, room) for cell in cells] + ["…"] * (len(row) > 200)


def _wait_for(steps: Iterator[Progress]) -> Answer:
    deadline = time.monotonic() + _SECONDS
    late = any(not step.complete and time.monotonic() > deadline for step in steps)
    return {"partial": _PARTIAL} if late else {}
