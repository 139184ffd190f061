"""The engine for one evidence file: SQLite, over its sidecars."""

import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import msgspec

from agent_forensics.analysis.guardrails import Check
from agent_forensics.index.cache import SessionCache
from agent_forensics.index.sessions import SessionIndex
from agent_forensics.index.traits import read_traits
from agent_forensics.model.findings import Severity
from agent_forensics.model.progress import Progress
from agent_forensics.query.engine import (
    FileChecks,
    FindingGroup,
    FindingSessions,
    Hit,
    ModelUsage,
    Occurrence,
    PromptUse,
    Results,
    Scope,
    SessionCheck,
    StoredTraits,
    Table,
    Tables,
    ToolStats,
)
from agent_forensics.store import lists

if TYPE_CHECKING:
    from agent_forensics.index.operations import OperationIndex
    from agent_forensics.query.marks import Marked
    from agent_forensics.query.probes import Probes
    from agent_forensics.query.tree import Node, Query

_OCCURRENCE = ", ".join(Occurrence._fields)
_SINCE = "(:since IS NULL OR at >= :since)"
_SCOPE = f"{_SINCE} AND (:ids IS NULL OR {lists.LISTED.replace('?', ':ids')})"
_FAILED = "status IN ('error', 'timeout')"
_NAMES = 200


class SQLiteEngine:
    """See `query.engine.Engine`. The operation index and its modules are loaded on first use."""

    def __init__(self, cache: SessionCache, sessions: SessionIndex) -> None:
        self._cache, self._sessions = cache, sessions

    @cached_property
    def _operations(self) -> "OperationIndex":
        from agent_forensics.index.operations import OperationIndex

        return OperationIndex(self._cache)

    def close(self) -> None:
        """Releases the operation index."""
        if "_operations" in vars(self):
            self._operations.sidecar.close()

    def catch_up(self, *, findings: bool = False) -> Iterator[Progress]:
        if findings:
            for step in self._sessions.catch_up(self._operations):
                if not step.complete:
                    yield step
        yield from self._operations.catch_up()

    def search(self, query: "Query", limit: int | None) -> Iterator[Results]:
        from agent_forensics.index.search import StepSearch

        return StepSearch(self._operations, self._sessions, query, limit).run()

    def mark_sessions(self, probes: "Probes") -> Iterator[tuple[list["Marked"], Progress]]:
        from agent_forensics.index.session_search import SessionSearch

        return SessionSearch(self._operations, self._sessions, probes).run()

    def hits_at(self, query: "Query", places: Sequence[tuple[str, int]]) -> list[Hit]:
        from agent_forensics.index.search import hits_at

        return hits_at(self._operations, query, places)

    def sessions_with(self, test: "Node") -> list[str]:
        from agent_forensics.index.search import sessions_with

        return sessions_with(self._operations, self._sessions, test)

    def names(self, column: str, part: str) -> list[str]:
        sidecar = self._operations.sidecar
        sql = "SELECT value FROM names WHERE field = ? AND instr(folded, ?) LIMIT ?"
        return [row[0] for row in sidecar.query(sql, (column, part.encode(errors="replace"), _NAMES))]

    def sql(self, statement: str, tables: Tables, max_rows: int, cancelled: Callable[[], bool]) -> Table:
        from agent_forensics.index.agent_logs import run

        index, reader = self._operations, self._cache.reader
        return index.read(lambda _: run(index.sidecar.path, reader, tables, statement, max_rows, cancelled))

    async def sql_async(self, statement: str, tables: Tables, max_rows: int) -> Table | None:
        from agent_forensics.index.agent_logs import run_async

        try:
            index = self._operations.sidecar.path
            return await run_async(index, self._cache.reader, tables, statement, max_rows)
        except sqlite3.Error:  # the index has just been damaged or deleted, and `sql` builds it again
            return None

    def tool_stats(self, scope: Scope) -> list[ToolStats]:
        from agent_forensics.index.agent_logs import percentile

        sql = f"""SELECT tool_name, count(*), sum({_FAILED}), group_concat(duration_ms) FROM operations
                  WHERE operation = 'tool_call' AND {_SCOPE} GROUP BY 1"""
        stats = []
        for tool, calls, errors, listed in self._operations.query(sql, _parameters(scope)):
            times = sorted(map(float, listed.split(","))) if listed else []
            stats.append(ToolStats(tool, calls, errors, *(percentile(times, at) for at in (0.5, 0.95, 1))))
        return stats

    def period(self, scope: Scope) -> tuple[float, float] | None:
        sql = f"SELECT min(at), max(at) FROM operations WHERE {_SCOPE}"
        ((first, last),) = self._operations.query(sql, _parameters(scope))
        return None if first is None else (first, last)

    def model_usage(self, scope: Scope, start: float, bucket_seconds: float) -> list[ModelUsage]:
        sql = f"""SELECT coalesce(model, ''), CAST((at - :start) / :seconds AS INTEGER),
                         sum(operation = 'llm_call'), sum(operation = 'llm_call' AND {_FAILED}),
                         sum(input_tokens), sum(output_tokens), sum(cost_usd)
                  FROM operations WHERE (operation = 'llm_call' OR input_tokens OR output_tokens OR cost_usd)
                  AND {_SCOPE} GROUP BY 1, 2"""
        parameters = {**_parameters(scope), "start": start, "seconds": bucket_seconds}
        return [ModelUsage(*row) for row in self._operations.query(sql, parameters)]

    def finding_counts(self, session_ids: Sequence[str] | None) -> list[tuple[str, Severity, int]]:
        among, parameters = ("1", []) if session_ids is None else (lists.LISTED, [lists.listed(session_ids)])
        sql = f"SELECT type, severity, count(*) FROM findings WHERE NOT dismissed AND {among} GROUP BY 1, 2"
        return self._sessions.query(sql, parameters)

    def finding_groups(self, buckets: int) -> list[FindingGroup]:
        # Beside a lone max(), SQLite takes the other columns from the row that has it.
        worst = f"""SELECT {_OCCURRENCE}, max((severity = 'HIGH') * 2e15 + (severity = 'MEDIUM') * 1e15 + seq)
                    FROM findings GROUP BY fingerprint"""
        totals = """SELECT fingerprint, count(*), count(DISTINCT session_id), min(at), max(at),
                           max(seq), max(dated) FROM findings GROUP BY 1"""
        spread = """SELECT fingerprint, min(:n - 1, coalesce(CAST(:n * (at - first) / span AS INT), :n)),
                           count(*)
                    FROM (SELECT min(at) AS first, 1.0 * max(at) - min(at) AS span FROM findings)
                    CROSS JOIN findings GROUP BY 1, 2"""

        def read(connection: sqlite3.Connection) -> list[FindingGroup]:
            examples = [Occurrence(*row[:-1]) for row in connection.execute(worst)]
            figures: dict[str, list[Any]] = {
                key: [*rest, [0] * buckets] for key, *rest in connection.execute(totals)
            }
            for key, bucket, count in connection.execute(spread, {"n": buckets}):
                figures[key][-1][bucket] = count
            return [FindingGroup(o, *figures[o.fingerprint]) for o in examples]

        return self._sessions.read(read)

    def occurrences(
        self, *, fingerprint: str = "", type: str = "", since: float | None = None, limit: int | None = None
    ) -> list[Occurrence]:
        given = {"fingerprint": fingerprint, "type": type}
        where = "".join(f"{name} = :{name} AND " for name, value in given.items() if value)
        sql = f"SELECT {_OCCURRENCE} FROM findings WHERE {where}{_SINCE} ORDER BY at DESC, seq DESC LIMIT :n"
        rows = self._sessions.query(sql, {**given, "since": since, "n": -1 if limit is None else limit})
        return [Occurrence(*row) for row in rows]

    def finding_sessions(self) -> list[FindingSessions]:
        sql = """SELECT fingerprint, type, subject, severity, json_group_object(session_id, step)
                 FROM findings NOT INDEXED GROUP BY fingerprint, severity"""
        decode = msgspec.json.Decoder(dict[str, int]).decode
        return [FindingSessions._make((*kind, decode(steps))) for *kind, steps in self._sessions.query(sql)]

    def traits(self, session_ids: Collection[str]) -> dict[str, StoredTraits]:
        return self._sessions.read(partial(read_traits, session_ids))

    def wording(self, prefix: str, limit: int) -> dict[str, str]:
        sql = "SELECT * FROM wording WHERE key BETWEEN ? AND ? LIMIT ?"
        return dict(self._sessions.query(sql, (prefix, prefix + "~", limit)))

    def prompt_uses(self) -> list[PromptUse]:
        sql = """SELECT agent, key, text, first, last, sessions, failed, session_id, step
                 FROM (SELECT agent, key, min(at) AS first, session_id, step FROM prompts GROUP BY 1, 2)
                 JOIN (SELECT agent, key, max(at) AS last, count(*) AS sessions, sum(high > 0) AS failed
                       FROM prompts JOIN sessions USING (session_id) GROUP BY 1, 2) USING (agent, key)
                 JOIN prompt_texts USING (key)"""
        return [PromptUse(*row) for row in self._sessions.query(sql)]

    def checks(self, outcome: str | None, limit: int) -> FileChecks:
        self._sessions.complete_checks()
        counts = dict(self._sessions.query("SELECT outcome, count(*) FROM checks GROUP BY 1 ORDER BY 2 DESC"))
        sql = """SELECT session_id, at, json FROM checks WHERE coalesce(outcome = ?, 1)
                 ORDER BY at DESC, seq DESC LIMIT ?"""
        rows = self._sessions.query(sql, (outcome, limit))
        decode = msgspec.json.Decoder(Check).decode
        return FileChecks(
            counts, [SessionCheck(session_id, at, decode(json)) for session_id, at, json in rows]
        )


def _parameters(scope: Scope) -> dict[str, Any]:
    return {
        "since": scope.since,
        "ids": None if scope.session_ids is None else lists.listed(scope.session_ids),
    }
