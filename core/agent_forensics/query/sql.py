"""Read-only SQL over `agent_logs`."""

from collections.abc import Callable
from dataclasses import dataclass

from agent_forensics.errors import ForensicsError
from agent_forensics.query.engine import Engine, Evidence, Table, Tables
from agent_forensics.query.session_tables import named_in, rows_of

MAX_STATEMENT_CHARS = 100_000
MAX_ANSWER_BYTES = 64 << 20
_ALL_ROWS = 2**62

_RECENT = " AND timestamp > NOW() - INTERVAL '24 hours'"
EXAMPLES = {
    "Operations of a session": """\
SELECT timestamp, operation, tool_name, status, duration_ms, error_message
FROM agent_logs
WHERE session_id = 'SESSION'
ORDER BY step""",
    "Slowest tools": f"""\
SELECT tool_name, agent_id, count(*) AS calls,
  PERCENTILE_CONT(0.95) WITHIN GROUP (ORDER BY duration_ms) AS p95_ms,
  avg(duration_ms) AS avg_ms, sum(status IN ('error', 'timeout')) AS errors
FROM agent_logs
WHERE operation = 'tool_call'{_RECENT}
GROUP BY tool_name, agent_id
ORDER BY p95_ms DESC""",
    "Calls to other than the usual model": """\
SELECT timestamp, session_id, step, model, trace_id
FROM agent_logs
WHERE operation = 'llm_call' AND model NOT IN (
  SELECT model FROM agent_logs WHERE operation = 'llm_call' AND model IS NOT NULL
  GROUP BY model ORDER BY count(*) DESC LIMIT 1)
ORDER BY at DESC""",
}


class SqlError(ForensicsError):
    """A statement that is wrong, or that does more than read."""


class Cancelled(ForensicsError):
    """The caller stopped the query."""

    def __init__(self) -> None:
        super().__init__("the query was cancelled")


def example(title: str, session_id: str, *, recent: bool = True) -> str:
    """One of `EXAMPLES`, about this session if it is about one. Unless `recent`, it covers all time."""
    statement = EXAMPLES[title] if recent else EXAMPLES[title].replace(_RECENT, "")
    return statement.replace("'SESSION'", "'" + session_id.replace("'", "''") + "'")


def run_sql(
    casefile: Evidence,
    statement: str,
    max_rows: int | None = None,
    cancelled: Callable[[], bool] = lambda: False,
) -> Table:
    """Runs one SELECT on all that the file holds, asking `cancelled` often whether to go on.

    It gives every row or raises SqlError. Only with `max_rows` can the table be `truncated`.
    """
    return prepare_sql(casefile, statement, max_rows, cancelled).run(cancelled)


@dataclass
class PreparedSql:
    """A statement, with the indexes and tables that it reads made ready."""

    engine: Engine
    statement: str
    tables: Tables
    max_rows: int

    def run(self, cancelled: Callable[[], bool]) -> Table:
        return self._checked(self.engine.sql(self.statement, self.tables, self.max_rows, cancelled))

    async def run_async(self) -> Table | None:
        """Runs it until the task is cancelled. None if the engine cannot do so now, and `run` has to."""
        table = await self.engine.sql_async(self.statement, self.tables, self.max_rows)
        return table and self._checked(table)

    def _checked(self, table: Table) -> Table:
        if table.truncated and len(table.rows) != self.max_rows:
            raise SqlError(f"the answer is over {MAX_ANSWER_BYTES >> 20} MB: select fewer rows or columns")
        return table


def prepare_sql(
    casefile: Evidence, statement: str, max_rows: int | None, cancelled: Callable[[], bool]
) -> PreparedSql:
    """The part of `run_sql` that analyses sessions, and so has no place on an event loop."""
    statement = statement.encode(errors="replace").decode().removeprefix("\ufeff")
    if len(statement) > MAX_STATEMENT_CHARS:
        raise SqlError(f"a statement can be {MAX_STATEMENT_CHARS:,} characters long at most")
    if not statement.strip("; \t\r\n"):
        raise SqlError("there is no statement; try SELECT * FROM agent_logs LIMIT 10")
    named = named_in(statement)
    for _ in casefile.engine.catch_up(findings=bool(named)):
        if cancelled():
            raise Cancelled
    tables = {name: list(rows_of(name, casefile)) for name in named}
    return PreparedSql(casefile.engine, statement, tables, _ALL_ROWS if max_rows is None else max_rows)
