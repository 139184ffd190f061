"""The SQL box."""

import threading

from agent_forensics.index.engine import SQLiteEngine
from tests.support import wait_for
from tests.tui.support import investigating

ENDLESS = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT count(*) FROM n"


async def test_tab_completes_a_table_after_from_and_a_column_elsewhere(demo):
    async with investigating(demo) as user:
        await user.press(";SELECT verd<tab> from sess<tab> WHERE sess<tab> = 'refund-48129'<enter>")
        assert user.selected("rows") == "failed"


async def test_a_statement_that_the_event_loop_cannot_run_goes_to_a_thread(demo, monkeypatch):
    async def cannot(*_):
        return None

    monkeypatch.setattr(SQLiteEngine, "sql_async", cannot)
    async with investigating(demo) as user:
        await user.press(";SELECT 42<enter>")
        assert user.selected("rows") == "42"


async def test_a_new_statement_and_quitting_each_stop_the_one_that_is_running(demo, monkeypatch):
    monkeypatch.delattr(SQLiteEngine, "sql")
    before = set(threading.enumerate())
    async with investigating(demo) as user:
        user.send(f";{ENDLESS}<enter>")
        await user.until("Running the query")
        await user.press("<ctrl+u>SELECT 42<enter>")
        assert user.selected("rows") == "42"
        user.send(f";<ctrl+u>{ENDLESS}<enter>")
        await user.until("Running the query")
    wait_for(lambda: not [t for t in set(threading.enumerate()) - before if "connection_worker" in t.name])
