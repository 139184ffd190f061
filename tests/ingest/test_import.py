import gzip
import json
import runpy
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.ingest import json_records
from agent_forensics.store import ledger
from tests.ingest.support import (
    ADDRESS,
    FALSE_CLAIM,
    LINES,
    REFUND_TOTALS,
    chat_lines,
    claude_code_lines,
    codex_lines,
    event_count,
    json_lines,
    langfuse_lines,
    log_lines,
    only_session,
    operations,
    serious_findings,
    sessions,
    totals,
    write_lines,
)  # fmt: skip
from tests.support import wait_for

every_format = pytest.mark.parametrize("title", LINES)

SAVED_AS = {
    "gzip": lambda records: gzip.compress(json_lines(records).encode()),
    "Windows": lambda records: ("\n" + json_lines(records)).replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "no last newline": lambda records: json_lines(records).rstrip().encode(),
    "indented array": lambda records: json.dumps(records, indent=2).encode("utf-8-sig"),
    "array in lines": lambda records: ("[" + ",\n".join(map(json.dumps, records)) + "]").encode(),
}


@every_format
def test_a_false_claim_is_found_in_every_format_and_importing_again_adds_nothing(title, tmp_path, db, cli):
    path = write_lines(tmp_path / "run.jsonl", LINES[title]())
    done = cli("import", path, "--db", db)
    assert (done.exit_code, done.stdout) == (0, "")
    assert f"Read 1 file ({title}): {event_count(db)} new events in 1 session" in done.stderr
    assert totals(db) == REFUND_TOTALS
    assert FALSE_CLAIM in serious_findings(db)
    assert "nothing new" in cli("import", path, "--db", db).stderr


@every_format
@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_the_way_a_file_was_saved_makes_no_difference(title, saved_as, db, cli):
    assert cli("import", "-", "--db", db, input=SAVED_AS[saved_as](LINES[title]())).exit_code == 0
    assert totals(db) == REFUND_TOTALS


@every_format
def test_a_file_imported_after_every_line_ends_with_the_same_totals_and_finding(title, tmp_path, db, cli):
    records = LINES[title]()
    for length in range(1, len(records) + 1):
        assert cli("import", write_lines(tmp_path / "run.jsonl", records[:length]), "--db", db).exit_code == 0
    assert totals(db) == REFUND_TOTALS
    assert serious_findings(db).count(FALSE_CLAIM) == 1
    assert "nothing new" in cli("import", tmp_path / "run.jsonl", "--db", db).stderr


@every_format
def test_bad_records_are_named_by_line_without_their_text_and_the_rest_are_kept(title, tmp_path, db, cli):
    lines = json_lines(LINES[title]()).splitlines()
    path = tmp_path / "run.jsonl"
    path.write_text("\n".join(['{"password": "hunter2', lines[0], "7", *lines[1:], '{"token": "hunter2']))
    done = cli("import", path, "--db", db)
    assert done.exit_code == 2
    places = [line.partition(": ")[0] for line in done.stderr.splitlines() if line.startswith(str(path))]
    assert places == [f"{path}:{number}" for number in (1, 3, len(lines) + 3)]
    assert "the last line is cut short" in done.stderr
    assert "hunter2" not in done.stderr
    assert totals(db) == REFUND_TOTALS


@pytest.mark.parametrize("content", [b"name,age\nPat,3\n", b'{"a": 1}\n', b"[INFO] up\n", b"\n\x12\xff\x00"])
def test_an_unknown_format_gets_the_list_of_known_ones(content, tmp_path, db, cli):
    (path := tmp_path / "other").write_bytes(content)
    done = cli("import", path, "--db", db)
    assert done.exit_code == 2
    assert all(title in done.stderr for title in [*LINES, "agent-forensics 0.4"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"messages": []}'.encode("utf-16"), "save it as UTF-8"),
        (b'{\n "messages": [\n  oops\n]}', "bad:3: not valid JSON"),
        (b'{\n "role": "user"\n} {\n "role": "user"\n}\n', "put each value on one line"),
        (b"[" * 100_000, "nested"),
        (gzip.compress(b'{"a": 1}\n' * 50)[:-12], "gzip data is damaged"),
        (b"SQLite format 3\0" + b"x" * 2000, "not a database"),
        (b"\n", "it is empty"),
    ],
    ids=["UTF-16", "document", "documents", "nesting", "gzip", "database", "empty"],
)
def test_a_file_that_cannot_be_read_names_the_cause(content, cause, tmp_path, db, cli):
    (path := tmp_path / "bad").write_bytes(content)
    done = cli("import", path, "--db", db)
    assert done.exit_code == 2
    assert cause in done.stderr


def test_reading_stops_at_a_line_over_the_limit_and_keeps_what_came_before(db, cli, monkeypatch):
    monkeypatch.setattr(json_records, "MAX_BYTES", 5000)
    done = cli("import", "--db", db, input=gzip.compress(json_lines(codex_lines()).encode() + b" " * 10**6))
    assert (done.exit_code, totals(db)) == (2, REFUND_TOTALS)
    assert "line 11 is over the limit of 5.0 kB" in done.stderr


def test_a_missing_file_is_refused_before_a_database_is_made(tmp_path, db, cli):
    done = cli("import", tmp_path / "nowhere.json", "--db", db)
    assert (done.exit_code, db.exists()) == (2, False)
    assert "nowhere.json does not exist" in done.stderr


def test_a_folder_is_searched_and_other_files_and_the_database_itself_are_passed_over(tmp_path, db, cli):
    write_lines(tmp_path / "a/one.jsonl", claude_code_lines())
    write_lines(tmp_path / "b/two.jsonl", codex_lines())
    write_lines(tmp_path / "b/settings.json", [{"theme": "dark"}])
    with closing(sqlite3.connect(tmp_path / "b/shop.db")) as connection:
        connection.execute("CREATE TABLE orders (id)")
    for added in (True, False):
        done = cli("import", tmp_path, "--db", db, "--json")
        report = json.loads(done.stdout)
        assert (done.exit_code, bool(report["added"])) == (0, added)
        assert [file["format"] for file in report["files"]] == ["Claude Code", None, None, "Codex"]
    assert list(sessions(db)) == ["cc", "cx"]


def test_two_conversations_in_files_of_one_name_stay_apart_as_they_grow(tmp_path, db, cli):
    opening = {"role": "system", "content": "Be brief."}
    for length in (1, 2):
        for name in "abc":
            said = [{"role": "user", "content": name}] * length
            cli("import", write_lines(tmp_path / name / "chat.jsonl", [opening, *said]), "--db", db)
    heard = [[op.input["content"] for op in s.operations[1:]] for s in sessions(db).values()]
    assert heard == [["a", "a"], ["b", "b"], ["c", "c"]]


def test_logs_without_ids_in_files_of_one_name_stay_apart_and_like_lines_both_count(tmp_path, db, cli):
    for name in "ab":
        line = {"operation": "tool_call", "tool_name": name, "status": "success"}
        cli("import", write_lines(tmp_path / name / "agent.log", [line, line]), "--db", db)
    assert [[op.name for op in s.operations] for s in sessions(db).values()] == [["a", "a"], ["b", "b"]]


def test_no_time_or_usage_is_invented(tmp_path, db, cli):
    bare = [{key: value for key, value in line.items() if key != "usage"} for line in chat_lines()]
    cli("import", write_lines(tmp_path / "run.jsonl", bare), "--db", db)
    summary = only_session(db).summary()
    assert (summary.started_at, summary.input_tokens, summary.cost_usd) == (None, None, None)


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-01-01T09:00:01+09:00",
        "2026-01-01 00:00:01,000",
        "2026-01-01 00:00:01 UTC",
        1767225601,
        "1767225601000",
    ],
)
def test_times_are_read_in_their_usual_spellings(spelling, db, cli):
    cli("import", "--db", db, input=json_lines([log_lines()[0] | {"timestamp": spelling}]))
    assert only_session(db).events[0].timestamp == "2026-01-01T00:00:01.000000+00:00"


def test_a_date_that_could_be_either_way_round_is_not_guessed(db, cli):
    done = cli("import", "--db", db, input=json_lines([log_lines()[0] | {"timestamp": "01/02/2026"}]))
    assert "Left 1 timestamp empty, for being neither ISO 8601 nor an epoch" in done.stderr
    assert [event.timestamp for event in only_session(db).events] == ["", ""]


def test_what_is_piped_in_is_stored_while_the_pipe_is_still_open(db):
    command = [sys.executable, "-m", "agent_forensics.cli", "import", "--db", db]
    Forensics(db_path=db).close()
    with subprocess.Popen(command, stdin=subprocess.PIPE) as importing:
        importing.stdin.write(json_lines(log_lines()).encode())
        importing.stdin.flush()
        wait_for(lambda: totals(db) == REFUND_TOTALS)
    assert importing.returncode == 0


def test_imported_text_is_redacted_and_odd_characters_survive(db, cli):
    line = '{"role": "user", "content": "%s \u2028 \\ud83d end", "n": NaN}\n' % ADDRESS  # noqa: UP031
    assert cli("import", "--db", db, input=line.encode()).exit_code == 0
    assert only_session(db).events[0].input_data["content"].endswith("end")
    assert ADDRESS.encode() not in b"".join(path.read_bytes() for path in db.parent.iterdir())


def test_claude_code_results_between_the_lines_of_one_reply_make_one_model_call(db, cli):
    *opening, call, result, _, _ = claude_code_lines()
    second = json.loads(json_lines([call, result]).replace("c1", "c2").join("[]").replace("\n", ",", 1))
    cli("import", "--db", db, input=json_lines([*opening, call, result, *second]))
    assert [op.kind for op in only_session(db).operations] == ["user", "llm", "tool", "tool"]
    assert totals(db) == (1, 2, 2, 100, 10)


def test_a_tool_that_the_user_refused_in_claude_code_is_blocked_and_has_not_failed(db, cli):
    text = json_lines(claude_code_lines()[:5])
    cli(
        "import",
        "--db",
        db,
        input=text.replace("no gateway", "The user doesn't want to proceed with this tool use."),
    )
    assert [(op.kind, op.status) for op in only_session(db).operations[2:]] == [
        ("tool", "blocked"),
        ("guardrail", "blocked"),
    ]


def test_a_claude_code_subagent_is_another_agent_of_the_same_session(db, cli):
    main = json_lines(claude_code_lines())
    helper = main.replace('"sessionId"', '"isSidechain": true, "agentId": "a7", "sessionId"')
    cli("import", "--db", db, input=main)
    cli("import", "--db", db, input=helper.replace('"m1"', '"m3"').replace('"m2"', '"m4"'))
    assert [call.agent for call in operations(db, "llm")] == ["claude"] * 2 + ["subagent a7"] * 2


def test_a_langfuse_download_names_its_session_and_counts_nested_generations_once(db, cli):
    camel = json_lines(langfuse_lines()).replace("start_time", "startTime").replace("end_time", "endTime")
    inner = [json.loads(line) | {"parentObservationId": "all"} for line in camel.splitlines()]
    outer = inner[0] | {
        "id": "all",
        "parentObservationId": None,
        "usage_details": {"input": 300, "output": 30},
    }
    download = {"trace": {"id": "t1", "sessionId": "ticket-7"}, "observations": [*inner[::-1], outer]}
    cli("import", "--db", db, input=json.dumps(download, indent=1))
    assert (list(sessions(db)), totals(db)) == (["ticket-7"], REFUND_TOTALS)
    assert only_session(db).total_usage.cached_tokens == 80


def record_a_run(path, **options):
    with Forensics("run", "shop", path, **options) as f:
        f.prompt_state("Be kind.")
        f.llm_call(
            input={"messages": [{"role": "user", "content": "hi"}]},
            output="Hello.",
            model="gpt-4o",
            input_tokens=9,
        )
        with f.spawn("helper"), f.tool("pay", {"amount": 4}) as call:
            call.output = {"error": "declined"}
        f.guardrail(intent="pay", action="pay", allowed=False, reason="too much")
        f.finish("Paid.")


def outline(db):
    return [(o.kind, o.name, o.agent, o.status, o.input, o.output or {}) for o in only_session(db).operations]


def test_our_own_log_lines_import_as_the_run_that_wrote_them(tmp_path, db, cli):
    with (tmp_path / "agent.log").open("w", encoding="utf-8") as log:
        record_a_run(tmp_path / "source.db", log_to=log)
    assert cli("import", tmp_path / "agent.log", "--db", db).exit_code == 0
    assert outline(db) == outline(tmp_path / "source.db")
    assert totals(db) == totals(tmp_path / "source.db")


@pytest.mark.parametrize("through", ["the file", "a pipe", "an export"])
def test_our_own_evidence_imports_with_its_ids_and_its_ledger(through, tmp_path, db, cli):
    record_a_run(source := tmp_path / "source.db")
    with Casefile(source) as casefile:
        casefile.annotate(ledger.entry("note", "note", "run", {"text": "see step 3"}))
    before = source.read_bytes()
    piped = {"a pipe": before, "an export": cli("export", "--db", source).stdout_bytes}.get(through)
    assert cli("import", "-" if piped else source, "--db", db, input=piped).exit_code == 0
    assert outline(db) == outline(source)
    assert [e.event_id for e in only_session(db).events] == [e.event_id for e in only_session(source).events]
    with Casefile(db) as casefile:
        assert [entry.input_data for entry in casefile.ledger("run")] == [{"text": "see step 3"}]
        assert casefile.verify().ok
    assert source.read_bytes() == before
    assert "into itself" in cli("import", db, "--db", db).stderr


def replace_something(value, choose, odd):
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    if not keys or not choose(6):
        return odd
    key = keys[choose(len(keys))]
    value[key] = replace_something(value[key], choose, odd)
    return value


@every_format
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.randoms(), st.sampled_from([None, -1, 1e308, 10**30, "", "\ud83d", [], [[]], {}, {"a": None}, True])
)
def test_a_value_of_the_wrong_kind_anywhere_never_ends_in_a_traceback(title, db, cli, random, odd):
    records = replace_something(json.loads(json.dumps(LINES[title]())), random.randrange, odd)
    assert cli("import", "--db", db, input=json.dumps(records)).exit_code in (0, 2)
    assert "DETECTOR_ERROR" not in [f.type for session in sessions(db).values() for f in session.findings()]


def test_the_example_log_shows_its_false_claim(db, cli, capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/import_log.py"))
    assert cli("import", "--db", db, input=capsys.readouterr().out).exit_code == 0
    assert "Your refund has been issued" in cli("explain", "ticket-42", "--db", db).stdout


def test_a_claude_code_error_whose_call_is_not_in_the_file_is_still_an_error(db, cli):
    cli("import", "--db", db, input=json_lines(claude_code_lines()[4:5]))
    assert [op.status for op in only_session(db).operations] == ["error"]


def test_copies_of_an_altered_database_keep_its_events_and_say_that_it_was_altered(tmp_path, db, cli):
    source, second = tmp_path / "source.db", tmp_path / "second.db"
    with Forensics("s", db_path=source) as f:
        f.finish("Refunded $400.")
    with closing(sqlite3.connect(source)) as connection, connection:
        connection.execute("UPDATE events SET body = replace(body, '400', '40')")
    for _ in range(2):
        done = cli("import", source, "--db", db)
        assert (done.exit_code, "hash chain is broken" in done.stderr) == (2, True)
    assert "nothing new" in done.stderr
    cli("export", "s", "--db", db, "-o", second)
    for copy in (db, second):
        report = cli("report", "s", "--db", copy).stdout
        assert "Refunded" in report and "copied from one whose hash chain was broken" in report


def test_a_keyed_database_imports_without_its_key_and_reports_say_that_it_was_not_verified(
    tmp_path, db, cli, monkeypatch
):
    with monkeypatch.context() as keyed:
        keyed.setenv("FORENSICS_CHAIN_KEY", "key")
        with Forensics("s", db_path=tmp_path / "source.db") as f:
            f.finish("Done.")
    assert cli("import", tmp_path / "source.db", "--db", db).exit_code == 0
    assert "could not be verified" in cli("report", "s", "--db", db).stdout
