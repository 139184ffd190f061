"""A user's SQL on an event loop."""

import asyncio
import shutil
import threading

import pytest

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.index.folders import sidecar_folder
from agent_forensics.query.sql import SqlError, prepare_sql, run_sql
from tests.support import wait_for

ENDLESS = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n)"


@pytest.fixture
def casefile(db):
    with Forensics(session="run", db_path=db) as f:
        for number in range(5):
            f.tool_call("look", {"id": number}, "ok", duration_ms=number)
    with Casefile(db) as opened:
        yield opened


def prepared(casefile, statement, most=3):
    return prepare_sql(casefile, statement, most, lambda: False)


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT step, input, verdict FROM agent_logs JOIN sessions USING (session_id)",
        "SELECT PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY duration_ms) AS p50 FROM agent_logs",
        "SELECT * FROM findings WHERE 0",
        f"{ENDLESS} SELECT x FROM n",
    ],
)
async def test_it_answers_as_the_blocking_call_does(casefile, statement):
    assert await prepared(casefile, statement).run_async() == run_sql(casefile, statement, 3)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("DELETE FROM agent_logs", "read-only"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("SELECT odd FROM agent_logs", "the columns of agent_logs"),
        ("SELECT zeroblob(40000000) FROM agent_logs", "over 64 MB"),
    ],
)
async def test_it_has_the_same_guards(casefile, statement, cause):
    with pytest.raises(SqlError, match=cause):
        await prepared(casefile, statement).run_async()


@pytest.mark.parametrize("after", [0, 0.001, 0.2])
async def test_cancelling_stops_the_statement_and_its_thread(casefile, after):
    sql = prepared(casefile, f"{ENDLESS} SELECT count(*) FROM n")
    before = set(threading.enumerate())
    task = asyncio.create_task(sql.run_async())
    await asyncio.sleep(after)
    task.cancel()
    await asyncio.wait([task], timeout=30)
    assert task.cancelled()
    wait_for(lambda: set(threading.enumerate()) <= before)


async def test_an_index_that_has_just_gone_is_left_to_the_blocking_call(casefile, db):
    sql = prepared(casefile, "SELECT count(*) FROM agent_logs")
    shutil.rmtree(sidecar_folder(db))
    assert await sql.run_async() is None
    assert sql.run(lambda: False).rows == [(5,)]
