"""`agent_forensics.open()`."""

import asyncio
import gc
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pandas
import polars
import pytest

import agent_forensics
from agent_forensics import Forensics, ForensicsError

DEMO = Path(__file__).parents[2] / "demo.db"


@pytest.fixture
def demo(db):
    db.write_bytes(DEMO.read_bytes())
    return db


def record(db, session, *tools):
    with Forensics(session=session, db_path=db) as f:
        for tool in tools:
            f.tool_call(tool, {}, {"error": "declined"} if tool == "charge" else "ok")


def run_python(code, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


async def take(steps, count):
    async with asyncio.timeout(30):
        return [(step["session_id"], step["name"]) for step in [await anext(steps) for _ in range(count)]]


def test_answers_are_those_of_the_commands(demo, cli):
    def printed(*arguments):
        return json.loads(cli(*arguments, "--json", "--db", demo).stdout)

    odd = "SELECT x'00ff' AS raw, 1e999 AS huge, step, step FROM agent_logs"
    with agent_forensics.open(demo) as evidence:
        assert evidence.sessions() == printed("sessions") != []
        assert evidence.sessions("tool:refund") == printed("sessions", "tool:refund") != []
        assert evidence.search("kind:tool") == printed("search", "kind:tool") != []
        assert evidence.sql(odd) == printed("sql", odd) != []
        row = evidence.sessions("verdict:failed")[0]
        session = evidence.session(row["session_id"])
        assert session.pop("steps") == printed("show", row["session_id"])
        assert session | {"findings": len(session["findings"])} == row


def test_answers_are_whole_fresh_and_the_callers_own(db):
    record(db, "first", *["look"] * 1200)
    evidence = agent_forensics.open(db)
    assert len(evidence.search("look")) == len(evidence.sql("SELECT * FROM agent_logs")) == 1200
    record(db, "second", "look")
    assert [row["session_id"] for row in evidence.sessions()] == ["second", "first"]
    evidence.session("second")["steps"][0]["input"]["added"] = 1
    assert evidence.session("second")["steps"][0]["input"] == {}


def test_rows_with_gaps_and_mixed_values_make_data_frames(db):
    with Forensics(session="old", db_path=db, tags={"release": 2, "team": "a"}) as f:
        f.llm_call("hi", "hello", model="gpt-4o", input_tokens=10, output_tokens=5)
        f.score("quality", 0.5)
        f.score("liked", True)
    with Forensics(session="odd", db_path=db, tags={"release": "next"}) as f:
        f.tool_call("look", {"id": 1}, ["a"], duration_ms=1.5)
        f.score("quality", 1)
    with Forensics(db_path=db) as f:
        for number in range(120):
            f.session = f"plain-{number}"
            f.tool_call("look", {"id": "x"}, "ok")
    evidence = agent_forensics.open(db)
    tables = [f"SELECT * FROM {name}" for name in ("agent_logs", "sessions", "scores", "tags")]
    for rows in (evidence.sessions(), evidence.search("look"), *map(evidence.sql, tables)):
        shape = len(rows), len(rows[0])
        assert pandas.DataFrame(rows).shape == polars.DataFrame(rows, infer_schema_length=None).shape == shape
    assert pandas.json_normalize(evidence.sessions())["scores.quality"].sum() == 1.5
    assert polars.DataFrame(evidence.sessions(), infer_schema_length=None)["input_tokens"].sum() == 10


def test_the_session_tables_agree_with_the_list(demo, cli):
    evidence = agent_forensics.open(demo)
    first, second = (row["session_id"] for row in evidence.sessions()[:2])
    cli("score", first, "resolved", "true", "--db", demo)
    cli("score", second, "resolved", "false", "--db", demo)
    listed = {row["session_id"]: row for row in evidence.sessions()}
    table = evidence.sql("SELECT * FROM sessions")
    assert len(table) == len(listed)
    assert all(row.items() <= listed[row["session_id"]].items() for row in table)
    assert listed[first].keys() - table[0].keys() == {"agents", "tags", "scores"}
    counts = evidence.sql("SELECT session_id, count(*) AS n FROM findings GROUP BY 1")
    assert {row["session_id"]: row["n"] for row in counts} == {
        key: row["findings"] for key, row in listed.items() if row["findings"]
    }
    share = "SELECT sum(value) / count(*) AS share FROM scores WHERE name = 'resolved'"
    assert evidence.sql(share) == [{"share": 0.5}]


def test_the_settings_file_applies(db, tmp_path, monkeypatch):
    record(db, "run", "look")
    rule = '[[rule]]\nname = "no-looking"\non = "tool=look"\nmessage = "It looked"\nseverity = "HIGH"\n'
    (tmp_path / "forensics.toml").write_text(rule)
    assert not agent_forensics.open(db).sessions("verdict:failed")
    assert agent_forensics.open(db, config=tmp_path / "forensics.toml").sessions("verdict:failed")
    monkeypatch.chdir(tmp_path)
    assert agent_forensics.open(db).sessions("verdict:failed")


def test_mistakes_raise_and_create_nothing(db):
    with pytest.raises(ForensicsError, match="does not exist"):
        agent_forensics.open(db)
    assert not db.exists()
    record(db, "run", "look")
    evidence = agent_forensics.open(db)
    for call, argument in ((evidence.session, "other"), (evidence.sql, "DELETE FROM agent_logs"),
                           (evidence.search, "status:odd"), (evidence.follow, "status:odd")):  # fmt: skip
        with pytest.raises(ForensicsError):
            call(argument)


def test_importing_the_package_loads_no_reader_and_hides_no_built_in():
    code = """
        import builtins, sys, agent_forensics
        print([name for name in ("asyncio", "sqlite3", "aiosqlite", "watchfiles") if name in sys.modules])
        from agent_forensics import *
        print(open is builtins.open)"""
    assert run_python(code) == "[]\nTrue\n"


def test_the_imports_of_version_1_0_still_work(demo):
    from agent_forensics.casefile import Casefile
    from agent_forensics.query.search import search
    from agent_forensics.query.sql import run_sql
    from agent_forensics.query.stats import statistics
    from agent_forensics.triage.incidents import incidents, open_findings, set_state
    from agent_forensics.triage.notes import add_note

    shown = Casefile, search, run_sql, statistics, incidents, open_findings, set_state, add_note
    homes = "casefile", "query.search", "query.sql", "query.stats", *["triage.incidents"] * 3, "triage.notes"
    assert [each.__module__ for each in shown] == [f"agent_forensics.{home}" for home in homes]
    with Casefile(demo) as casefile:
        hits = [hit for results in search(casefile, "kind:tool") for hit in results.hits]
        count = run_sql(casefile, "SELECT count(*) FROM agent_logs WHERE operation = 'tool_call'").rows[0][0]
        assert len(hits) == count == sum(tool.calls for tool in statistics(casefile).tools)


async def test_follow_gives_what_comes_after_the_call_in_order(db):
    record(db, "before", "look")
    evidence = agent_forensics.open(db)
    new, errors, everything = (
        evidence.follow(),
        evidence.follow("status:error"),
        evidence.follow(from_start=True),
    )
    record(db, "a", "look")
    assert await take(new, 1) == [("a", "look")]
    record(db, "b", "charge", *["look"] * 700)
    record(db, "a", "last")
    assert await take(new, 702) == [("b", "charge"), *[("b", "look")] * 700, ("a", "last")]
    assert await take(errors, 1) == [("b", "charge")]
    assert await take(everything, 2) == [("before", "look"), ("a", "look")]


async def test_follow_waits_for_a_file_and_takes_its_replacement_from_the_start(db, tmp_path):
    path = tmp_path / "later" / "agent.db"
    steps = agent_forensics.open(path, missing_ok=True).follow()
    first = asyncio.create_task(take(steps, 1))
    await asyncio.sleep(0.1)
    assert not path.parent.exists()
    path.parent.mkdir()
    record(path, "one", "look")
    assert await first == [("one", "look")]
    record(db, "two", "look", "again")
    for old in list(path.parent.glob("agent.db-*")):
        old.unlink()
    db.replace(path)
    assert await take(steps, 2) == [("two", "look"), ("two", "again")]


@pytest.mark.skipif(sys.platform != "linux", reason="lists open files through /proc")
async def test_a_cancelled_follow_lets_go_of_the_file(db):
    record(db, "run", "look")
    with agent_forensics.open(db) as evidence:
        steps = evidence.follow(from_start=True)
        await take(steps, 1)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(steps), 0.1)
    gc.collect()
    assert not [fd for fd in Path("/proc/self/fd").iterdir() if str(db) in os.path.realpath(fd)]


@pytest.mark.parametrize(
    "ending",
    [
        "asyncio.run(first())",
        "asyncio.run(leave())",
        "asyncio.new_event_loop().run_until_complete(first())",
        "loop = asyncio.new_event_loop(); loop.run_until_complete(first()); loop.close(); time.sleep(1.3)",
    ],
)
def test_a_follow_that_is_left_open_neither_hangs_nor_spoils_the_exit(db, ending):
    record(db, "run", "look")
    code = f"""
        import asyncio, sys, time, agent_forensics
        steps = agent_forensics.open(sys.argv[1]).follow(from_start=True)
        async def first():
            print((await anext(steps))["name"])
        async def leave():
            async for step in agent_forensics.open(sys.argv[1]).follow(from_start=True):
                return print(step["name"])
        {ending}"""
    assert run_python(code, db) == "look\n"


@pytest.mark.skipif(sys.platform != "linux", reason="lists open files through /proc")
def test_a_fork_inherits_no_connection_from_a_follow_which_then_goes_on(db):
    record(db, "run", "look")
    code = """
        import asyncio, glob, os, sys, warnings, agent_forensics
        warnings.simplefilter("ignore", DeprecationWarning)
        async def main():
            steps = agent_forensics.open(sys.argv[1]).follow(from_start=True)
            await anext(steps)
            if not os.fork():
                held = [fd for fd in glob.glob("/proc/self/fd/*") if sys.argv[1] in os.path.realpath(fd)]
                with agent_forensics.Forensics(db_path=sys.argv[1]) as f:
                    f.tool_call(f"held-{len(held)}", {}, "ok")
                os._exit(0)
            print((await anext(steps))["name"])
            os.wait()
        asyncio.run(main())"""
    assert run_python(code, db) == "held-0\n"
