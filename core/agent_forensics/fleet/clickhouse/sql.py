"""A person's own SQL on `agent_logs`, in ClickHouse's dialect plus the standard percentiles and intervals."""

import os
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from itertools import starmap
from typing import Any

import msgspec

from agent_forensics.errors import StoreError
from agent_forensics.fleet.clickhouse.connection import Connection, QueryRefusedError, literal
from agent_forensics.fleet.clickhouse.search import iso
from agent_forensics.query.dialect import standard_sql
from agent_forensics.query.engine import Table, Tables
from agent_forensics.query.session_tables import TABLES
from agent_forensics.query.sql import MAX_ANSWER_BYTES, Cancelled, SqlError

MAX_SECONDS = 300
_TYPES = {str: "String", int: "Int64", float: "Float64"}
# Read-only mode refuses the table functions that reach outside, but not these ordinary ones.
_OUTSIDE = re.compile(r"^ *Function (file|catboostEvaluate|ai[A-Z]\w*) ", re.M | re.I)


def run(
    connection: Connection, statement: str, tables: Tables, max_rows: int, cancelled: Callable[[], bool]
) -> Table:
    """Runs on a connection and a thread of its own, so that it can be left behind."""
    tag, answer = os.urandom(8).hex(), Future[list[Any]]()

    def work() -> None:
        try:
            with closing(Connection(connection.address)) as own:
                answer.set_result(_rows(own, statement, tables, max_rows, tag))
        except BaseException as error:
            answer.set_exception(error)

    threading.Thread(target=work, name="forensics-sql", daemon=True).start()
    try:
        while not wait([answer], 0.05).done:
            if cancelled():
                raise Cancelled
    finally:
        if not answer.done():
            with suppress(StoreError):
                connection.command(f"KILL QUERY WHERE Settings['log_comment'] = '{tag}' ASYNC")
    try:
        names, types, *rows = answer.result()
    except QueryRefusedError as error:
        raise SqlError(str(error).removeprefix(f"{connection.address}: ")) from None
    spell = [iso if "DateTime64(6, 'UTC')" in kind and "Array" not in kind else _plain for kind in types]
    shown = [tuple(how(value) for how, value in zip(spell, row, strict=True)) for row in rows[:max_rows]]
    return Table(names, shown, len(rows) > max_rows)


def _rows(connection: Connection, statement: str, tables: Tables, max_rows: int, tag: str) -> list[Any]:
    # Parsed as a value first, which runs nothing, and fails unless it is one whole statement.
    text = literal(standard_sql(statement, _percentile, _interval))
    ((parsed,),) = connection.rows(f"SELECT formatQuerySingleLine({text})")
    if not re.match(r"\(*(SELECT|WITH)\b", parsed):
        raise SqlError("only SELECT can be run")
    # As a subquery, it can name no output file or format.
    query = f"SELECT * FROM ({parsed})"
    tree = "\n".join(line for (line,) in connection.rows(f"SELECT * FROM (EXPLAIN AST {query})"))
    if outside := _OUTSIDE.search(tree + " "):
        raise SqlError(f"{outside[1]}() reads outside the database, so it cannot be used")
    known = [
        f"agent_logs AS (SELECT * FROM {connection.table('agent_logs')})",
        *starmap(_given, tables.items()),
    ]
    query = f"WITH {', '.join(known)} {query}"
    limits = f"readonly = 1, max_execution_time = {MAX_SECONDS}, max_result_bytes = {MAX_ANSWER_BYTES}"
    return connection.rows(
        f"{query} LIMIT {max_rows + 1} SETTINGS log_comment = '{tag}', {limits}", headed=True
    )


def _given(name: str, rows: list[tuple[Any, ...]]) -> str:
    """A table whose rows travel with the query."""
    types = ", ".join(f"Nullable({_TYPES[kind]})" for kind in TABLES[name].values())
    columns = ", ".join(f"cells.{at} AS {column}" for at, column in enumerate(TABLES[name], 1))
    listed = f"JSONExtract({literal(msgspec.json.encode(rows).decode())}, 'Array(Tuple({types}))')"
    return f"{name} AS (SELECT {columns} FROM (SELECT arrayJoin({listed}) AS cells))"


def _percentile(values: str, fraction: str, interpolate: bool) -> str:
    if interpolate:
        return f"quantileExactInclusive({fraction})({values})"
    return f"arraySort(groupArray({values}))[greatest(toInt64(ceil(({fraction}) * count({values}))), 1)]"


def _interval(moment: str, seconds: float) -> str:
    return f"addMilliseconds(toDateTime64({moment}, 6, 'UTC'), {round(seconds * 1000)})"


def _plain(value: Any) -> Any:
    return int(value) if isinstance(value, bool) else value
