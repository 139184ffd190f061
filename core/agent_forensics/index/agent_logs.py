"""Runs a user's SQL on the operation index, through a connection that can only read."""

import math
import re
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import msgspec

from agent_forensics.index.sidecar import insert, is_damage
from agent_forensics.model.events import to_epoch, to_iso
from agent_forensics.model.operations import Operation
from agent_forensics.query.dialect import standard_sql
from agent_forensics.query.engine import Table, Tables
from agent_forensics.query.logs import COLUMNS, reasoning_of
from agent_forensics.query.session_tables import TABLES
from agent_forensics.query.sql import MAX_ANSWER_BYTES, Cancelled, SqlError
from agent_forensics.store.database import connect
from agent_forensics.store.reader import Reader

_COMPUTED = {name: f"payload(id, end_seq, '{name}')" for name in ("input", "output", "reasoning")}
_COMPUTED["timestamp"] = "timestamp COLLATE moment"  # so that any spelling of a time compares rightly
_SELECTED = ", ".join(f"{_COMPUTED.get(name, name)} AS {name}" for name in COLUMNS)
_VIEW = f"CREATE TEMP VIEW agent_logs AS SELECT {_SELECTED} FROM operations"
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_TYPES = {str: "TEXT", int: "INTEGER", float: "REAL"}
_NOT_READING = "agent_logs is read-only: only a SELECT can be run"


def percentile(ordered: list[float], fraction: float) -> float | None:
    """The value at a fraction of the way through sorted values, interpolated as PERCENTILE_CONT does."""
    if not ordered:
        return None
    at = fraction * (len(ordered) - 1)
    low, high = ordered[math.floor(at)], ordered[math.ceil(at)]
    return low + (high - low) * (at % 1)


class _Continuous:
    def __init__(self) -> None:
        self.values: list[float] = []
        self.fraction = 0.5

    def step(self, value: Any, fraction: float = 0.5) -> None:
        if not 0 <= fraction <= 1:
            raise ValueError
        self.fraction = fraction
        if value is not None:
            self.values.append(value + 0)

    def finalize(self) -> float | None:
        return percentile(sorted(self.values), self.fraction)


class _Discrete(_Continuous):
    def finalize(self) -> float | None:
        rank = max(1, math.ceil(round(self.fraction * len(self.values), 9)))
        return sorted(self.values)[rank - 1] if self.values else None


class _Answer:
    """Takes rows as SQLite makes them, on whichever thread that is, and stops it at the limits."""

    class FullError(Exception):
        pass

    def __init__(self, max_rows: int) -> None:
        self.table, self._max_rows, self._size = Table([], [], False), max_rows, 0

    def name_columns(self, description: Sequence[Sequence[Any]] | None) -> None:
        if not description:
            raise SqlError(_NOT_READING)
        self.table.columns = [column[0] for column in description]

    def take(self, _cursor: sqlite3.Cursor, row: tuple[Any, ...]) -> None:
        self._size += sum(len(cell) if isinstance(cell, str | bytes) else 8 for cell in row)
        if len(self.table.rows) == self._max_rows or self._size > MAX_ANSWER_BYTES:
            raise self.FullError
        self.table.rows.append(row)

    @contextmanager
    def filling(self, connection: Any) -> Iterator[None]:
        connection.row_factory = self.take
        try:
            yield
        except self.FullError:
            self.table.truncated = True
        except (sqlite3.Error, MemoryError) as error:
            if is_damage(error):
                raise  # for the sidecar to mend itself
            raise _explained(error) from error


def run(
    index: Path, reader: Reader, tables: Tables, statement: str, max_rows: int, cancelled: Callable[[], bool]
) -> Table:
    """The rows of one statement, up to the limits."""
    answer, statement = _Answer(max_rows), _for_sqlite(statement)
    with closing(_connect(index, reader, tables)) as connection, answer.filling(connection):
        connection.set_progress_handler(cancelled, 20_000)
        cursor = connection.execute(statement)
        answer.name_columns(cursor.description)
        for _ in cursor:
            if cancelled():
                raise Cancelled
    return answer.table


async def run_async(index: Path, reader: Reader, tables: Tables, statement: str, max_rows: int) -> Table:
    """The same through aiosqlite. Cancelling the task interrupts the statement."""
    from agent_forensics.store.async_connection import AsyncConnection

    answer, statement = _Answer(max_rows), _for_sqlite(statement)
    async with AsyncConnection(partial(_connect, index, reader, tables)) as connection:
        with answer.filling(connection):
            cursor = await connection.execute(statement)
            answer.name_columns(cursor.description)
            await cursor.fetchall()
    return answer.table


def _for_sqlite(statement: str) -> str:
    return standard_sql(statement, _percentile_call, lambda moment, by: f"shifted({moment}, {by})")


def _connect(index: Path, reader: Reader, tables: Tables) -> sqlite3.Connection:
    @lru_cache(maxsize=2)
    def operation(start: int, end: int | None) -> Operation | None:
        events = reader.select("seq IN (?, ?)", (start, end))
        return Operation(0, "other", "", 0, events[0], events[-1] if end else None) if events else None

    def payload(start: int, end: int | None, column: str) -> str | None:
        found = operation(start, end)
        if found is None or column == "reasoning":
            return reasoning_of(found) if found else None
        return msgspec.json.encode(getattr(found, column)).decode()

    now = to_iso(time.time())
    connection = connect(index, "ro")
    connection.create_function("payload", 3, payload, deterministic=True)
    connection.create_function("now", 0, lambda: now, deterministic=True)
    connection.create_function("shifted", 2, _shifted, deterministic=True)
    connection.create_collation("moment", _compare_moments)
    aggregates: list[Any] = [("percentile_cont", 2, _Continuous), ("percentile_disc", 2, _Discrete)]
    for aggregate in (*aggregates, ("median", 1, _Continuous)):
        connection.create_aggregate(*aggregate)
    connection.execute("PRAGMA temp_store = MEMORY")
    connection.execute(_VIEW)
    for name, rows in tables.items():
        columns = ", ".join(f"{column} {_TYPES[kind]}" for column, kind in TABLES[name].items())
        connection.execute(f"CREATE TEMP TABLE {name} ({columns})")
        insert(connection, f"INSERT INTO temp.{name}", rows)
        connection.execute(f"CREATE INDEX temp.{name}_by_session ON {name} (session_id)")
    # These set themselves up on first use, with statements that the authorizer would refuse.
    connection.execute("SELECT 1 FROM json_each('[]'), json_tree('[]')").fetchall()
    connection.execute("PRAGMA query_only = 1")
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_ANSWER_BYTES)
    connection.set_authorizer(_authorize)
    return connection


def _authorize(action: int, _table: str | None, name: str | None, *_: str | None) -> int:
    unsafe = action == sqlite3.SQLITE_FUNCTION and name in ("load_extension", "fts3_tokenizer")
    return sqlite3.SQLITE_OK if action in _READING and not unsafe else sqlite3.SQLITE_DENY


def _percentile_call(values: str, fraction: str, interpolate: bool) -> str:
    return f"percentile_{'cont' if interpolate else 'disc'}({values}, {fraction})"


def _shifted(moment: str | float | None, seconds: float) -> str | float | None:
    if isinstance(moment, str):
        at = to_epoch(moment)
        return None if at is None else to_iso(at + seconds)
    return None if moment is None else moment + seconds


def _compare_moments(left: str, right: str) -> int:
    if left[26:] != "+00:00" or right[26:] != "+00:00" or left[10] != right[10]:
        left, right = _respelled(left), _respelled(right)
    return (left > right) - (left < right)


@lru_cache(maxsize=8)
def _respelled(moment: str) -> str:
    if moment[26:] == "+00:00" and moment[10] == "T":
        return moment
    try:
        return str(_shifted(moment, 0) or moment)
    except (ValueError, OverflowError, OSError):
        return moment


def _explained(error: Exception) -> Exception:
    message = str(error) or "the query needs more memory than there is"
    if message == "interrupted":
        return Cancelled()
    if re.search("not authorized|authorization denied|cannot modify|readonly|may not be", message):
        message = _NOT_READING
    elif "one statement" in message:
        message = "run one statement at a time"
    elif message.startswith("no such column"):
        message += f"; the columns of agent_logs are {', '.join(COLUMNS)}"
    elif message.startswith("no such table"):
        message += f"; the tables are agent_logs, {', '.join(TABLES)}"
    elif "user-defined aggregate" in message:
        message = "a percentile takes numbers, and a fraction from 0 to 1"
    elif "too big" in message:
        message = f"a value is over the limit of {MAX_ANSWER_BYTES >> 20} MB"
    return SqlError(message)
