import json
import statistics
import time

import pytest

from agent_forensics.query.logs import COLUMNS, LogRow, log_record
from agent_forensics.query.sql import EXAMPLES, Cancelled, SqlError, example, run_sql
from tests.query.support import ago

FOR_EVER = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"


def rows(casefile, sql):
    return run_sql(casefile, sql).rows


def test_an_operation_is_one_row_with_the_status_that_analysis_gave_it(f, casefile):
    f.tool_call("pay", {"amount": 40}, {"error": "card declined"}, "it is due", duration_ms=12, user_id="u1")
    table = run_sql(casefile, "SELECT * FROM agent_logs")
    (row,) = [dict(zip(table.columns, row, strict=True)) for row in table.rows]
    assert list(row) == list(COLUMNS) and set(row) == {*LogRow._fields, "input", "output", "reasoning"}
    assert (row["operation"], row["tool_name"], row["model"], row["user_id"]) == (
        "tool_call",
        "pay",
        None,
        "u1",
    )
    assert (row["status"], row["level"], row["error_message"]) == ("error", "ERROR", "card declined")
    session = casefile.session("s")
    decoded = {name: json.loads(row[name]) for name in ("input", "output")}
    assert row | decoded == log_record(session, session.operations[0])
    assert rows(casefile, "SELECT key, value FROM agent_logs, json_each(input)") == [("amount", 40)]


def test_nested_usage_sums_once_even_when_a_child_comes_late(f, casefile):
    parent = f.start("agent", "planner")
    f.llm_call("a", "b", input_tokens=10, parent_span_id=parent.span_id)
    parent.end("done", input_tokens=30)
    assert rows(casefile, "SELECT input_tokens FROM agent_logs") == [(20,), (10,)]
    f.llm_call("c", "d", input_tokens=20, parent_span_id=parent.span_id)
    assert rows(casefile, "SELECT input_tokens FROM agent_logs") == [(0,), (10,), (20,)]


def test_standard_percentiles_and_intervals(f, casefile):
    times = [5, 80, 13, 400, 21, 34, 1000]
    ago(f, 25 * 3600)
    f.tool_call("look", duration_ms=99_999)
    ago(f, 2 * 3600)
    for ms in (*times, None):
        f.tool_call("look", duration_ms=ms)
    sql = """SELECT count(*), percentile_cont(0.95) within group (order by duration_ms), -- INTERVAL '1 x'
                    PERCENTILE_DISC(0.5) WITHIN GROUP (ORDER BY abs(duration_ms) ASC), median(duration_ms),
                    PERCENTILE_CONT(0) WITHIN GROUP (ORDER BY duration_ms DESC), '- INTERVAL 1 day'
             FROM agent_logs WHERE timestamp > NOW() - INTERVAL '24 hours'"""
    p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
    assert rows(casefile, sql) == [(8, pytest.approx(p95), 34, 34, 1000, "- INTERVAL 1 day")]
    counts = {
        "timestamp > NOW() - INTERVAL '1 hour'": 0,
        "timestamp > CURRENT_TIMESTAMP - INTERVAL 3 HOUR": 8,
        "timestamp > (now() - interval '1' day) - interval '90 minutes'": 9,
        "timestamp + INTERVAL '3h' > now()": 8,
        "timestamp > datetime('now', '-119 minutes')": 0,
        "timestamp < datetime('now', '-119 minutes')": 9,
        "timestamp > '2001-01-01'": 9,
    }
    assert {w: rows(casefile, f"SELECT count(*) FROM agent_logs WHERE {w}")[0][0] for w in counts} == counts


def test_the_examples_run(f, casefile):
    f.session = "it's"
    for model in ("big", "big", "small"):
        f.llm_call("q", "a", model=model)
    f.tool_call("look", duration_ms=7)
    session, slowest, unusual = (rows(casefile, example(title, "it's")) for title in EXAMPLES)
    assert len(session) == 4
    assert slowest == [("look", "shop", 1, 7, 7, 0)]
    assert [row[2:4] for row in unusual] == [(5, "small")]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("DELETE FROM operations", "read-only"),
        ("UPDATE agent_logs SET status = 'success'", "read-only"),
        ("DROP VIEW agent_logs", "read-only"),
        ("CREATE TEMP TABLE t (a)", "read-only"),
        ("PRAGMA query_only = 0", "read-only"),
        ("SELECT * FROM pragma_database_list", "read-only"),
        ("ATTACH '{other}' AS other", "read-only"),
        ("VACUUM INTO '{other}'", "read-only|transaction"),
        ("SELECT load_extension('{other}')", "read-only"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("SELECT tool FROM agent_logs", "the columns of agent_logs are timestamp"),
        ("SELECT * FROM events", "the tables are agent_logs"),
        ("SELECT zeroblob(100000000)", "over the limit"),
        ("SELECT percentile_cont(95) WITHIN GROUP (ORDER BY step) FROM agent_logs", "from 0 to 1"),
        ("SELECT NOW() - INTERVAL '1 month'", "days or weeks"),
        ("WITHIN GROUP", "write a percentile"),
        ("SELEC 1", "syntax"),
        ("SELECT '\0'", "null character"),
        (" ; ", "no statement"),
    ],
)
def test_anything_but_a_sound_select_is_refused_and_changes_nothing(f, casefile, tmp_path, sql, message):
    f.tool_call("look", {}, {"error": "refused"})
    with pytest.raises(SqlError, match=message):
        run_sql(casefile, sql.format(other=tmp_path / "other.db"))
    assert rows(casefile, "SELECT status FROM agent_logs") == [("error",)]
    assert not (tmp_path / "other.db").exists()


def test_an_endless_query_is_cut_short_or_cancelled(f, casefile):
    table = run_sql(casefile, FOR_EVER.format("i"), max_rows=3)
    assert (table.rows, table.truncated) == ([(1,), (2,), (3,)], True)
    with pytest.raises(SqlError, match="over 64 MB"):
        run_sql(casefile, FOR_EVER.format("zeroblob(30000000)"))
    deadline = time.monotonic() + 0.05
    with pytest.raises(Cancelled):
        run_sql(casefile, FOR_EVER.format("count(*)"), cancelled=lambda: time.monotonic() > deadline)


def test_sql_on_the_command_line(f, db, cli):
    f.tool_call("look\x1b[2J", duration_ms=2.5)
    sql = "-- tools\nSELECT tool_name, duration_ms AS ms, step AS ms FROM agent_logs;"
    expected = [{"tool_name": "look\x1b[2J", "ms": 2.5, "ms:3": 1}]
    assert json.loads(cli("sql", sql, "--db", db, "--json").stdout) == expected
    saved = b"\xef\xbb\xbf" + sql.replace("\n", "\r\n").encode()
    assert json.loads(cli("sql", "-", "--db", db, "--json", input=saved).stdout) == expected
    assert "look␛[2J" in cli("sql", sql, "--db", db).stdout
    assert "Stopped at 2 rows" in cli("sql", FOR_EVER.format("i"), "-n", 2, "--db", db).stderr
    assert cli("sql", "DELETE FROM agent_logs", "--db", db).exit_code == 2
