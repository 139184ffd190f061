import base64
import random
import re
import sys
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import chdb
import msgspec
import pexpect
import pyte
import pytest

from agent_forensics import Forensics
from agent_forensics.analysis.config import Config
from agent_forensics.casefile import Casefile
from agent_forensics.fleet import casefile as fleet_casefile
from agent_forensics.fleet.address import parse_address
from agent_forensics.fleet.clickhouse import schema
from agent_forensics.fleet.clickhouse.connection import Connection, literal
from agent_forensics.fleet.clickhouse.target import ClickHouseTarget
from agent_forensics.fleet.shipper import Shipper
from agent_forensics.opening import open_casefile
from agent_forensics.query.guardrails import checks_across
from agent_forensics.query.prompts import prompt_history
from agent_forensics.query.search import find_sessions, matching_sessions, rank_sessions, search
from agent_forensics.query.sql import Cancelled, run_sql
from agent_forensics.retention.policy import Policy
from agent_forensics.triage.incidents import incidents, set_state
from agent_forensics.triage.notes import add_note, marks
from tests.fleet.services import free_ports, wait_for
from tests.fleet.support import (
    alike,
    follower,
    position,
    scripted_server,
    ship_around_a_late_name,
    three_writers,
    totals,
)
from tests.outputs.test_retry_after import ship_to_a_busy_target
from tests.retention.support import as_json, conversation, false_claim, record

ODD = "it's \\ \x00 %s {x:String} -- /* Straße 退款"


def rows(url, sql):
    with closing(Connection(parse_address(url))) as connection:
        return connection.rows(sql)


def command(url, *statements):
    with closing(Connection(parse_address(url))) as connection:
        for sql in statements:
            connection.command(sql)


def pulled(url, name):
    with open_casefile(url) as casefile:
        return casefile.session(name)


def test_counts_match_though_the_shipper_is_killed_again_and_again(tmp_path, fleet, ship):
    rng = random.Random(1)
    with three_writers(tmp_path) as files:
        for db in files * 6:  # in turn, as one process at a time can open the embedded engine
            before = position(db, fleet)
            with follower(db, fleet):
                wait_for(lambda db=db, before=before: position(db, fleet) > before, "a batch")
                time.sleep(rng.uniform(0, 0.4))  # to move the kill about
    for db in files:
        ship(db, fleet)

    ((operations, events, tokens),) = rows(
        fleet, "SELECT count(), sum(JSONLength(events)), sum(input_tokens) FROM forensics.operations FINAL"
    )
    with open_casefile(fleet) as casefile:
        sessions = casefile.sessions()
        assert casefile.head().seq == events
    found = {"sessions": len(sessions), "events": events, "operations": operations, "tokens": tokens}
    assert found | {"findings": sum(s.findings for s in sessions)} == totals(files)
    print(found)


def test_shipping_everything_twice_counts_it_once(demo, fleet, ship, cli):
    ship(demo, fleet)
    command(fleet, "SYSTEM STOP MERGES")
    assert "Shipped 0 events" in ship(demo, fleet)
    ship(demo, fleet, "--remove")
    ship(demo, fleet)
    for verb in ("sessions", "stats"):
        assert as_json(cli(verb, "--db", fleet, "--json")) == alike(
            as_json(cli(verb, "--db", demo, "--json"))
        )


def test_the_guides_three_queries_agree(db, fleet, ship, cli, shared):
    rng = random.Random(2)
    for n in range(12):

        def script(f):
            for _ in range(8):
                f.llm_call(input={"messages": []}, output="ok", model=rng.choice(["gpt-4o", "small"]))
                result = {"error": "down"} if rng.random() < 0.2 else {}
                f.tool_call(rng.choice("abc"), input={}, output=result, duration_ms=rng.uniform(1, 900))

        record(db, f"s{n}" if n else "sess_abc123", (0.01, 0.5, 3)[n % 3], script)
    ship(db, fleet)
    queries = re.findall(r"^SELECT .*?;", (shared / "spec/logging-guide.txt").read_text(), re.M | re.S)
    assert len(queries) == 3
    for query in queries:
        local = as_json(cli("sql", query, "--db", db, "--json"))
        assert len(local) >= 3
        assert as_json(cli("sql", query, "--db", fleet, "--json")) == alike(local)


def test_every_session_and_its_report_are_the_same(demo, fleet, ship, cli, monkeypatch):
    monkeypatch.setattr(ClickHouseTarget, "batch_events", 101)
    monkeypatch.setattr(fleet_casefile, "_PAGE_STEPS", 7)
    record(demo, ODD, None, lambda f: f.tool_call(ODD, input=[ODD, None, 1e300], output=ODD, user_id=ODD))
    with Casefile(demo) as local:
        add_note(local, local.session("refund-48129"), 3, "here")
    ship(demo, fleet)
    with Casefile(demo) as local, open_casefile(fleet) as remote:
        for name in local.reader.session_ids():
            assert remote.session(name).events == local.session(name).events
            ours, theirs = (
                as_json(cli("report", name, "--format", "json", "-o", "-", "--db", at))
                for at in (demo, fleet)
            )
            assert (ours["chain"]["result"], theirs["chain"]["result"]) == ("intact", "unchecked")
            assert content_of(theirs) == content_of(ours)


def content_of(report):
    """All but when and from where it was made, and the closing section, which describes the chain check."""
    document = report["document"]
    assert "Hash chain" in str(document["sections"].pop())
    del report["chain"], report["generated_at"], document["front"]["footer"]
    return report


QUERIES = (
    "refund", "refund -policy", "tool:refund status:success", "status:error", "finding:high", "finding:drift",
    "-finding:any agent:billing", "duration>500ms", "-duration>500ms", "tokens>900", "timeout OR injection",
    "STRASSE", "退款", "tool:strasse", '"it\'s"', "model:gpt", "session:48129", "nothing-has-this",
)  # fmt: skip


def test_questions_across_sessions_get_the_same_answers(demo, fleet, ship):
    record(demo, "odd", 0, lambda f: f.tool_call(ODD, input={}, output="padding " * 500 + ODD))
    ship(demo, fleet)

    def answers(casefile):
        casefile.refresh()
        found = {
            "pages": [
                replace(row, last_seq=0)
                for order in ("newest", "oldest", "worst")
                for row in casefile.sessions(order, 2, 9)
            ],
            "incidents": incidents(casefile),
            "prompts": prompt_history(casefile),
            "checks": checks_across(casefile),
            "counts": sorted(casefile.engine.finding_counts(["refund-48129"])),
        }
        for incident in found["incidents"]:
            incident.worst = incident.worst._replace(seq=0)
        for query in QUERIES:
            found[query] = [hit for results in search(casefile, query) for hit in results.hits]
        for query in (
            *QUERIES,
            "refund verdict:failed",
            "order -tool:refund",
            "(refund OR email) status:error",
        ):
            *_, ranking = rank_sessions(casefile, query)
            found[f"ranked: {query}"] = ranking.best()
            assert sorted(matching_sessions(casefile, query)) == sorted(ranking.session_ids())
        found["listed"] = [replace(row, last_seq=0) for row in find_sessions(casefile, "order refund")]
        found["names"] = sorted(casefile.engine.names("tool_name", "order"))
        *_, last = search(casefile, "refund", 3)
        return msgspec.to_builtins(found) | {"more": last.more}

    with Casefile(demo) as local, open_casefile(fleet) as remote:
        for decided in (False, True):
            expected, found = answers(local), answers(remote)
            for key in expected:
                assert (key, decided, found[key]) == (key, decided, alike(expected[key]))
            for casefile in (local, remote):
                set_state(casefile, expected["incidents"][0]["fingerprint"], "false_alarm")


def test_hosts_that_use_one_session_name_stay_apart(tmp_path, fleet, ship):
    for host in ("ann", "bob"):
        record(tmp_path / f"{host}.db", "default", 0, lambda f, host=host: conversation(f, host))
        ship(tmp_path / f"{host}.db", fleet)
    with open_casefile(fleet) as casefile:
        second, first = (summary.session_id for summary in casefile.sessions())
        assert (first, second[:8]) == ("default", "default@")
        assert {hit.session_id for found in search(casefile, "said-bob") for hit in found.hits} == {second}
        assert [summary.session_id for summary in find_sessions(casefile, "said-bob")] == [second]
        assert list(rank_sessions(casefile, "said-bob"))[-1].best()[0].hits[0].session_id == second
        assert casefile.session(second).events[1].output_data == {"response": "said-bob"}
        add_note(casefile, casefile.session(second), 1, "ask bob@example.com")
        assert marks(casefile, casefile.session(first)) == []
        assert marks(casefile, casefile.session(second))[0].note.startswith("ask [EMAIL:")


def test_an_erasure_is_passed_on_and_a_prune_is_not(db, fleet, ship, cli):
    record(db, "ann", 0, false_claim)
    record(db, "old", 100)
    with Casefile(db) as local:
        add_note(local, local.session("ann"), 1, "this is Wilhelmina")
    ship(db, fleet)
    cli("prune", "--db", db, "--yes")
    cli("forget", "--session", "ann", "--db", db, "--yes")

    assert "Passed on 1 erasure" in ship(db, fleet)

    everything = str(
        [rows(fleet, f"SELECT * FROM forensics.{name}") for name in ("operations", "sessions", "ledger")]
    )
    assert "Wilhelmina" not in everything
    assert "gateway-said-no" not in everything
    assert "said-old" in everything
    with Casefile(db) as local:
        assert pulled(fleet, "ann").events == local.session("ann").events
        assert pulled(fleet, "ann").findings() == local.session("ann").findings() != []


def test_the_tiers_are_ttls_that_a_hold_lifts(db, fleet, ship, cli):
    record(db, "held", 0)
    record(db, "cold", 0, false_claim)
    ship(db, fleet, "--hot-days", 15 / 86400, "--warm-days", 15 / 86400)
    expired = time.time() + 16
    cli("hold", "held", "--db", db)
    record(db, "warm", 0)
    ship(db, fleet, "--hot-days", 0, "--llm-share", 0)
    wait_for(lambda: time.time() > expired, "the TTL")
    command(fleet, "OPTIMIZE TABLE forensics.operations FINAL", "OPTIMIZE TABLE forensics.sessions FINAL")

    omitted = {
        name: {(op.kind, op.omitted) for op in pulled(fleet, name).operations} for name in ("held", "warm")
    }
    assert omitted == {"held": {("llm", None), ("tool", None)}, "warm": {("llm", "pruned"), ("tool", None)}}
    summary = pulled(fleet, "cold").summary()
    assert (summary.verdict, summary.failed_tool_calls) == ("failed", 1)
    listed = cli("sessions", "--db", fleet).output + cli("incidents", "--db", fleet).output
    assert "the details were pruned" in listed
    assert "Wilhelmina" not in str(
        [rows(fleet, f"SELECT * FROM forensics.{t}") for t in ("operations", "sessions")]
    )


def test_a_viewer_follows_and_a_hung_call_is_shipped_as_a_finding(db, fleet, tmp_path, monkeypatch):
    monkeypatch.setattr(fleet_casefile, "POLL_SECONDS", 0)

    def ship_once(quiet):
        target = ClickHouseTarget(parse_address(fleet), Policy())
        with (
            Casefile(db, Config(quiet_seconds=quiet)) as local,
            closing(Shipper(local, fleet, target)) as shipper,
        ):
            shipper.step()

    with Forensics(session="live", db_path=db) as f, open_casefile(fleet) as viewer:
        first = f.start("tool", "lookup", {})
        ship_once(600)
        session, head = viewer.session("live"), viewer.head()
        first.end("done")
        f.start("tool", "hangs", {})
        ship_once(600)
        assert viewer.head() != head
        assert viewer.session("live") is session
        assert [op.status for op in session.operations] == ["success", "running"]
        assert viewer.sessions()[0].verdict == "running"
        ship_once(0.001)  # by a new shipper, with no new event
        assert [i.type for i in incidents(viewer)] == ["NEVER_FINISHED"]


def test_sql_has_the_time_to_first_token(db, fleet, ship):
    with Forensics(db_path=db) as f:
        f.llm_call(output="Hello", first_token_ms=120.5)
        f.llm_call(output="Hello")
    ship(db, fleet)
    for source in (db, fleet):
        with open_casefile(source) as casefile:
            table = run_sql(casefile, "SELECT first_token_ms FROM agent_logs ORDER BY step")
        assert [row[0] for row in table.rows] == [120.5, None]


def test_sql_only_reads_and_can_be_cancelled(demo, fleet, ship, cli, tmp_path):
    ship(demo, fleet)
    (mine := tmp_path / "mine.txt").write_text("private")
    for statement in (
        "DROP TABLE forensics.operations",
        "SELECT 1; DROP TABLE forensics.operations",
        "WITH 1 AS x INSERT INTO forensics.ledger (data) SELECT 'x'",
        f"SELECT 1 INTO OUTFILE '{tmp_path}/written.txt'",
        f"SELECT file('{mine}')",
        f"SELECT * FROM file('{mine}', 'LineAsString') SETTINGS readonly = 0",
        "SELECT nonsense FROM agent_logs",
    ):
        result = cli("sql", statement, "--db", fleet)
        assert (statement, result.exit_code, "private" in result.output) == (statement, 2, False)
    assert not (tmp_path / "written.txt").exists()
    with open_casefile(fleet) as casefile:
        table = run_sql(casefile, "SELECT step FROM agent_logs", max_rows=5)
        assert (len(table.rows), table.truncated) == (5, True)
        later = time.monotonic() + 0.3
        with pytest.raises(Cancelled):
            run_sql(casefile, "SELECT sleep(2)", cancelled=lambda: time.monotonic() > later)
    wait_for(lambda: "forensics-sql" not in str(threading.enumerate()), "the query to end")


def test_the_schema_for_a_cluster_parses(demo, fleet, ship):
    ship(demo, fleet)
    made = schema.statements(Connection(parse_address("clickhouse://127.0.0.1/agents?cluster=main")))
    parsed = [rows(fleet, f"SELECT formatQuerySingleLine({literal(sql)})")[0][0] for sql in made]
    assert all("ON CLUSTER main" in sql for sql in parsed)
    assert (
        sum("Distributed(" in sql for sql in parsed)
        == sum("ENGINE = Replicated" in sql for sql in parsed)
        == 3
    )


def test_an_absent_fleet_is_named_and_not_created(fleet, cli, tmp_path, monkeypatch):
    assert "nothing has been shipped" in cli("sessions", "--db", fleet).output
    assert not (tmp_path / "clickhouse").exists()
    monkeypatch.setenv("CLICKHOUSE_PASSWORD", "hunter2")
    result = cli("sessions", "--db", f"clickhouse://127.0.0.1:{free_ports(1)[0]}/agents")
    assert (result.exit_code, "hunter2" in result.output, result.output.count("\n")) == (2, False, 1)


def test_no_method_of_a_fleet_falls_through_to_a_file():
    public = {name for name in vars(Casefile) if not name.startswith("_")}
    built_on_others = {"labels_of", "load", "session_so_far"}
    assert public - set(vars(fleet_casefile.FleetCasefile)) == {*built_on_others, "index"}


def test_the_app_opens_a_fleet_on_its_problem(demo, fleet, ship):
    ship(demo, fleet)
    screen = pyte.Screen(150, 40)
    stream = pyte.ByteStream(screen)
    app = pexpect.spawn(
        str(Path(sys.executable).with_name("forensics-tui")), ["--db", fleet], dimensions=(40, 150)
    )

    def shows(text):
        with suppress(pexpect.TIMEOUT):
            stream.feed(app.read_nonblocking(1 << 16, 0.1))
        return text in "\n".join(screen.display)

    with closing(app):
        wait_for(lambda: shows("refund-48129 · step 20"), "the worst session")
        app.send("i")
        wait_for(lambda: shows("Missing approval: issue_refund"), "the incidents")


def test_the_http_client_gets_its_credentials_and_outlasts_an_outage(
    demo, fleet, ship, cli, tmp_path, monkeypatch
):
    """No ClickHouse server is here: a stand-in hands each request to the embedded engine."""
    monkeypatch.setenv("CLICKHOUSE_USER", "shipper")
    monkeypatch.setenv("CLICKHOUSE_PASSWORD", "hunter2")
    faults = [503, 502]

    def answer(path, headers, body):
        assert headers["authorization"] == f"Basic {base64.b64encode(b'shipper:hunter2').decode()}"
        sql = body.decode()
        if sql.startswith("INSERT"):
            if faults:
                return faults.pop(), b""
            sql, _, lines = sql.partition("\n")
            (data := tmp_path / "rows").write_text(lines, "utf-8")
            sql = sql.replace(" FORMAT ", f" FROM INFILE '{data}' FORMAT ")
        try:
            layout = re.search(r"FORMAT (\w+)\s*$", sql)
            return 200, engine.query(sql, layout[1] if layout else "TabSeparated").bytes()
        except RuntimeError as error:
            return 404, str(error).encode()

    with closing(chdb.connect(str(tmp_path / "behind"))) as engine, scripted_server(answer) as port:
        url = f"clickhouse://127.0.0.1:{port}/agents"
        assert "The target is back" in ship(demo, url)
        assert as_json(cli("stats", "--db", url, "--json")) == alike(
            as_json(cli("stats", "--db", demo, "--json"))
        )


def test_a_trace_that_moves_after_it_was_shipped_is_there_once(db, fleet, ship):
    ship_around_a_late_name(db, fleet, ship)
    with open_casefile(fleet) as casefile:
        assert [(row.session_id, row.llm_calls) for row in casefile.sessions()] == [("chat-7", 2)]
        assert run_sql(casefile, "SELECT count(DISTINCT session_id) FROM agent_logs").rows[0][0] == 1


@pytest.mark.parametrize("status", [429, 503])
def test_a_proxys_retry_after_is_obeyed(status, db, cli, monkeypatch):
    happened, _ = ship_to_a_busy_target("clickhouse", status, "90", db, cli, monkeypatch)
    assert happened[:3] == ["request", pytest.approx(90, abs=0.3), "request"]


def test_an_erased_note_on_an_incident_goes_and_the_others_stay(db, fleet, cli):
    with Forensics(db_path=db) as f, Casefile(db) as casefile:
        for f.session in ("ann", "bob"):
            f.tool_call(f"delete_{f.session}")
        casefile.refresh()
        for incident in incidents(casefile):
            set_state(casefile, incident.fingerprint, "acknowledged", f"about-{incident.subject}")
    for verb in (("ship", "--to", fleet), ("forget", "--session", "ann", "--yes"), ("ship", "--to", fleet)):
        assert cli(*verb, "--db", db).exit_code == 0
    with open_casefile(fleet) as remote:
        found = sorted((i.subject, i.state, i.note) for i in incidents(remote))
    assert found == [("delete_ann", "acknowledged", ""), ("delete_bob", "acknowledged", "about-delete_bob")]
