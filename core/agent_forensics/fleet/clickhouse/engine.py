"""Questions across a fleet's sessions, answered in ClickHouse."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import msgspec

from agent_forensics.analysis.guardrails import Check, Outcome
from agent_forensics.fleet.clickhouse import sql
from agent_forensics.fleet.clickhouse.connection import Connection, among, literal
from agent_forensics.fleet.clickhouse.names import labeller, resolve
from agent_forensics.fleet.clickhouse.search import Search, casefolded
from agent_forensics.model.findings import Severity
from agent_forensics.model.progress import Progress
from agent_forensics.model.summary import Order, SessionSummary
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
    Table,
    Tables,
    ToolStats,
)  # fmt: skip
from agent_forensics.query.marks import Marked
from agent_forensics.query.probes import Probes
from agent_forensics.query.tree import Node, Query
from agent_forensics.retention.removal import general_description

_ERRORS = "status IN ('error', 'timeout')"
_USED = "input_tokens > 0 OR output_tokens > 0 OR cost_usd > 0"
_RANKS = "['LOW', 'MEDIUM', 'HIGH']"
_OCCURRENCE = """session_id, source, f.step, f.event_id, f.agent, f.type, f.severity, f.subject,
                 descriptions[n], f.fingerprint, f.at, 0, f.dated"""
_NEWEST = "last_stored DESC, source, last_seq DESC"
_ORDERS: dict[Order, str] = {
    "newest": _NEWEST,
    "oldest": "last_stored, source DESC, last_seq",
    "worst": f"high > 0 DESC, medium > 0 DESC, {_NEWEST}",
}


class ClickHouseEngine:
    """Findings are as each host judged them. What is a false alarm is decided here, for the whole fleet."""

    def __init__(self, connection: Connection, false_alarms: Callable[[], frozenset[str]]) -> None:
        self._connection = connection
        self._rows = connection.rows
        self._false_alarms = false_alarms
        self._table = connection.table("operations")
        self._operations = f"{self._table} FINAL"
        self._sessions = f"{connection.table('sessions')} FINAL"
        self._findings = f"{self._sessions} ARRAY JOIN findings AS f, arrayEnumerate(findings) AS n"

    def sessions(self, order: Order, offset: int, limit: int, where: str = "1") -> list[SessionSummary]:
        """A page of the session list. `last_seq` is a time, since that is the only order that hosts share."""
        dismissed = among("fingerprint", self._false_alarms())
        rows = self._rows(
            f"""WITH arrayMap((fingerprint, severity) -> if({dismissed}, 0, indexOf({_RANKS}, severity)),
                              findings.fingerprint, findings.severity) AS ranks,
                     indexOf(ranks, greatest(arrayMax(ranks), 1)) AS worst
                SELECT session_id, source, activity, events, llm_calls, tool_calls, failed_tool_calls,
                       input_tokens, output_tokens, cost_usd,
                       countEqual(ranks, 3) AS high, countEqual(ranks, 2) AS medium, countEqual(ranks, 1),
                       descriptions[worst], findings.type[worst], findings.subject[worst],
                       agents, started_at, ended_at, last_stored, descriptions[length(findings) + 1]
                FROM {self._sessions} WHERE {where} ORDER BY {_ORDERS[order]}
                LIMIT {limit if limit >= 0 else 2**62} OFFSET {offset}"""
        )
        label = labeller(self._connection, [row[0] for row in rows])
        for row in rows:
            row[13:16] = [described(*row[13:16]) if row[14] else ""]
            row[:2] = [label(*row[:2])]
        return [SessionSummary(*row) for row in rows]

    def catch_up(self, *, findings: bool = False) -> Iterator[Progress]:
        yield Progress(1, 1, True)

    def search(self, query: Query, limit: int | None) -> Iterator[Results]:
        return self._search().steps(query, limit)

    def mark_sessions(self, probes: Probes) -> Iterator[tuple[list[Marked], Progress]]:
        yield self._search().mark_sessions(probes), Progress(1, 1, True)

    def hits_at(self, query: Query, places: Sequence[tuple[str, int]]) -> list[Hit]:
        return self._search().hits_at(query, places)

    def sessions_with(self, test: Node) -> list[str]:
        return self._search().sessions_with(test)

    def _search(self) -> Search:
        return Search(self._connection, self._counted())

    def names(self, column: str, part: str) -> list[str]:
        recent = f"SELECT {column} FROM {self._table} ORDER BY day DESC LIMIT 1000000"
        holds = f"position({casefolded(column)}, {literal(part)}) > 0 AND {column} != ''"
        return [
            row[0]
            for row in self._rows(f"SELECT DISTINCT * FROM ({recent}) WHERE {holds} ORDER BY 1 LIMIT 200")
        ]

    def sql(self, statement: str, tables: Tables, max_rows: int, cancelled: Callable[[], bool]) -> Table:
        return sql.run(self._connection, statement, tables, max_rows, cancelled)

    async def sql_async(self, statement: str, tables: Tables, max_rows: int) -> None:
        """The client of the server blocks."""

    def _within(self, scope: Scope) -> str:
        if scope.session_ids is None:
            return _since("at", scope.since)
        keys = resolve(self._connection, scope.session_ids).values()
        return f"{_since('at', scope.since)} AND {among('(session_id, source)', keys)}"

    def tool_stats(self, scope: Scope) -> list[ToolStats]:
        rows = self._rows(
            f"""WITH quantilesExactInclusive(0.5, 0.95)(duration_ms) AS middle, max(duration_ms) AS most
                SELECT name, count(), countIf({_ERRORS}),
                       if(isNull(most), NULL, middle[1]), if(isNull(most), NULL, middle[2]), most
                FROM {self._operations} WHERE operation = 'tool_call' AND {self._within(scope)}
                GROUP BY name"""
        )
        return [ToolStats(*row) for row in rows]

    def period(self, scope: Scope) -> tuple[float, float] | None:
        # Every version of a row has the same time, so duplicates do no harm here.
        ((first, last),) = self._rows(
            f"SELECT min(at), max(at) FROM {self._table} WHERE {self._within(scope)}"
        )
        return None if first is None else (first, last)

    def model_usage(self, scope: Scope, start: float, bucket_seconds: float) -> list[ModelUsage]:
        # Asked first, so that the key can skip the other kinds; finding the latest versions is the main cost.
        others = f"SELECT DISTINCT operation FROM {self._table} WHERE operation != 'llm_call' AND ({_USED})"
        kinds = among("operation", ["llm_call", *(kind for (kind,) in self._rows(others))])
        rows = self._rows(
            f"""SELECT ifNull(model, ''), toInt64(floor((at - {start}) / {bucket_seconds})),
                       countIf(operation = 'llm_call'), countIf(operation = 'llm_call' AND {_ERRORS}),
                       sum(input_tokens), sum(output_tokens), sum(cost_usd)
                FROM {self._operations}
                WHERE {kinds} AND (operation = 'llm_call' OR {_USED}) AND {self._within(scope)}
                GROUP BY 1, 2"""
        )
        return [ModelUsage(*row) for row in rows]

    def finding_counts(self, session_ids: Sequence[str] | None) -> list[tuple[str, Severity, int]]:
        where = self._counted()
        if session_ids is not None:
            where += f" AND {among('(session_id, source)', resolve(self._connection, session_ids).values())}"
        rows = self._rows(
            f"SELECT f.type, f.severity, count() FROM {self._findings} WHERE {where} GROUP BY 1, 2"
        )
        return list(map(tuple, rows))

    def finding_groups(self, buckets: int) -> list[FindingGroup]:
        ((first, last),) = self._rows(f"SELECT min(f.at), max(f.at) FROM {self._findings}")
        place = f"greatest((f.at - {first}) / {last - first}, 0)" if last > first else "1"
        rows = self._rows(
            f"""SELECT argMax(tuple({_OCCURRENCE}), (indexOf({_RANKS}, f.severity), f.at, last_seq, f.step)),
                       count(), uniqExact(session_id, source), min(f.at), max(f.at), 0, max(f.dated),
                       countResample(0, {buckets}, 1)(1, least(toInt64({place} * {buckets}), {buckets - 1}))
                FROM {self._findings} GROUP BY f.fingerprint"""
        )
        worst = self._occurrences([row[0] for row in rows])
        return [FindingGroup(found, *row[1:]) for found, row in zip(worst, rows, strict=True)]

    def occurrences(
        self, *, fingerprint: str = "", type: str = "", since: float | None = None, limit: int | None = None
    ) -> list[Occurrence]:
        wanted = {"f.fingerprint": fingerprint, "f.type": type}
        where = "".join(f"{column} = {literal(value)} AND " for column, value in wanted.items() if value)
        rows = self._rows(
            f"""SELECT {_OCCURRENCE} FROM {self._findings} WHERE {where}{_since("f.at", since)}
                ORDER BY f.at DESC, {_NEWEST}, f.step DESC {"" if limit is None else f"LIMIT {limit}"}"""
        )
        return self._occurrences(rows)

    def finding_sessions(self) -> list[FindingSessions]:
        rows = self._rows(
            f"""SELECT f.fingerprint, f.type, f.subject, f.severity, groupArray(session_id),
                       groupArray(source), groupArray(f.step)
                FROM {self._findings} GROUP BY 1, 2, 3, 4"""
        )
        label = labeller(self._connection, {session_id for row in rows for session_id in row[4]})
        return [
            FindingSessions._make((*kind, dict(zip(map(label, ids, sources), steps, strict=True))))
            for *kind, ids, sources, steps in rows
        ]

    def traits(self, session_ids: Collection[str]) -> None:
        """Hosts do not ship them."""

    def wording(self, prefix: str, limit: int) -> dict[str, str]:
        return {}

    def prompt_uses(self) -> list[PromptUse]:
        failed = f"arrayExists(f -> f.severity = 'HIGH' AND {self._counted()}, findings)"
        rows = self._rows(
            f"""SELECT p.agent, p.key,
                       argMin((p.text, session_id, source, p.step), (p.at, last_seq, p.step)), min(p.at),
                       max(p.at), uniqExact(session_id, source), uniqExactIf(session_id, source, {failed})
                FROM {self._sessions} ARRAY JOIN prompts AS p GROUP BY 1, 2"""
        )
        label = labeller(self._connection, [row[2][1] for row in rows])
        return [
            PromptUse(agent, key, text, first, last, sessions, bad, label(session_id, source), step)
            for agent, key, (text, session_id, source, step), first, last, sessions, bad in rows
        ]

    def checks(self, outcome: str | None, limit: int) -> FileChecks:
        table = f"{self._sessions} ARRAY JOIN checks AS c, arrayEnumerate(checks) AS n"
        rows = self._rows(
            f"""SELECT session_id, source, c.at, c.step, c.agent, c.outcome, check_details[n] FROM {table}
                WHERE {f"c.outcome = {literal(outcome)}" if outcome else "1"}
                ORDER BY c.at DESC, {_NEWEST}, c.step DESC LIMIT {limit}"""
        )
        label = labeller(self._connection, [row[0] for row in rows])
        checks = [SessionCheck(label(key, source), at, _check(*rest)) for key, source, at, *rest in rows]
        return FileChecks(dict(self._rows(f"SELECT c.outcome, count() FROM {table} GROUP BY 1")), checks)

    def _counted(self) -> str:
        return f"NOT ({among('f.fingerprint', self._false_alarms())})"

    def _occurrences(self, rows: list[Any]) -> list[Occurrence]:
        label = labeller(self._connection, [row[0] for row in rows])
        return [
            found._replace(description=described(found.description, found.type, found.subject))
            for found in (Occurrence(label(*row[:2]), *row[2:]) for row in rows)
        ]


def described(description: str, finding_type: str, subject: str) -> str:
    """A finding's sentence, or what can still be said once that has expired."""
    return description or general_description(finding_type, subject, "pruned")


def _check(step: int, agent: str, outcome: Outcome, details: str) -> Check:
    expired = Check(step, agent, outcome, "", "(pruned)", "", "", None)
    return msgspec.json.decode(details, type=Check) if details else expired


def _since(column: str, since: float | None) -> str:
    return "1" if since is None else f"{column} >= {since}"
