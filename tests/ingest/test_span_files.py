"""Files from console exporters, tracing backends, LangSmith, MLflow and Langfuse."""

import json

import pytest

from agent_forensics.ingest import node_console
from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.importer import Importer
from agent_forensics.store.event_store import EventStore
from tests.ingest.span_files import RECORDS, javascript_console, langsmith_runs, mlflow, python_console
from tests.ingest.support import (
    FALSE_CLAIM,
    REFUND_TOTALS,
    json_lines,
    langfuse_lines,
    only_session,
    operations,
    serious_findings,
    totals,
    write_lines,
)

LAYOUTS = {
    "lines": json_lines,
    "an array, with a BOM and CRLF": lambda records: (
        "\ufeff" + json.dumps(records, indent=2).replace("\n", "\r\n")
    ),
    "indented in turn, keys sorted": lambda records: "\n".join(
        json.dumps(record, indent=4, sort_keys=True) for record in records
    ),
}


def check_refund(db):
    assert (only_session(db).id, totals(db), serious_findings(db)) == ("chat-7", REFUND_TOTALS, [FALSE_CLAIM])
    calls = operations(db, "llm") + operations(db, "tool")
    assert {(call.duration_ms, call.parent.name) for call in calls} == {(1000, "support")}
    assert operations(db, "unread") == []


def row(cli, db):
    (found,) = json.loads(cli("sessions", "--db", db, "--json").stdout)
    return found


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("source", RECORDS)
def test_a_file_gives_the_run_once(source, layout, db, cli):
    records = list(RECORDS[source]())
    done = cli("import", "--db", db, input=LAYOUTS[layout](records).encode())
    assert done.exit_code == 0, done.stderr
    check_refund(db)
    assert "nothing new" in cli("import", "--db", db, input=json_lines(records)).stderr


CONSOLES = {
    "Python": lambda: [json.dumps(one, indent=4) + "\n" for one in python_console()],
    "JavaScript": lambda: list(javascript_console()),
}


@pytest.mark.parametrize("opening", ["", "Starting up\n"])
@pytest.mark.parametrize("language", CONSOLES)
def test_console_output_is_read_among_the_programs_own(language, opening, db, cli):
    done = cli("import", "--db", db, input=opening + "[INFO] working\n".join(CONSOLES[language]()))
    assert (done.exit_code, "other output" in done.stderr) == (0, True), done.stderr
    check_refund(db)


@pytest.mark.parametrize("language", CONSOLES)
def test_console_output_is_followed_as_it_grows(language, db, tmp_path):
    text, path = "".join(CONSOLES[language]()), tmp_path / "agent.log"
    with EventStore(db) as store:
        importer = Importer(batch := Batch(store), str(path))
        for size in [*range(97, len(text), 97), len(text)]:
            path.write_text(text[:size])
            importer.read_file(path, growing=True)
            batch.commit()
    assert (totals(db), importer.outcome.problems) == (REFUND_TOTALS, [])


@pytest.mark.parametrize("language", CONSOLES)
def test_a_span_that_is_cut_short_is_reported_and_the_others_are_kept(language, db, cli):
    done = cli("import", "--db", db, input="".join(CONSOLES[language]())[:-40])
    assert (done.exit_code, "cut short" in done.stderr, totals(db)) == (2, True, REFUND_TOTALS)


def test_text_is_read_back_as_node_quoted_it():
    printed = b"""{\n  a: 'b: undefined \\x1B\\\\n',\n  'c.d': `'"`,\n"""
    printed += b"""  e: 'cut'... 9 more characters,\n  f: [ -1.5e+21, NaN ]\n}"""
    expected = {"a": "b: undefined \x1b\\n", "c.d": "'\"", "e": "cut", "f": [-1.5e21, None]}
    assert json.loads(node_console.as_json(printed)) == expected


def test_langsmith_feedback_and_metadata_are_labels(db, cli, tmp_path):
    runs = list(langsmith_runs())
    runs[-1]["feedback_stats"] = {
        "relevance": {"n": 2, "avg": 0.5},
        "tone": {"avg": None, "values": {"curt": 1}},
    }
    feedback = {"id": "f1", "run_id": "run-4", "trace_id": "run-1", "key": "solved", "score": False}
    for name, records in (("feedback", [feedback]), ("runs", runs)):
        assert cli("import", write_lines(tmp_path / name, records), "--db", db).exit_code == 0
    found = row(cli, db)
    assert (found["scores"], found["tags"]) == (
        {"solved": False, "relevance": 0.5},
        {"arm": "b", "tone": "curt"},
    )


def test_mlflow_feedback_and_tags_are_labels(db, cli):
    (trace,) = mlflow()
    trace["info"]["assessments"] = [
        {"assessment_name": "solved", "feedback": {"value": "no"}, "rationale": "no refund"},
        {"assessment_name": "solved", "feedback": {"value": "yes"}, "valid": False},
        {"assessment_name": "answer", "expectation": {"value": "a refund"}},
    ]
    cli("import", "--db", db, input=json.dumps(trace))
    assert (row(cli, db)["scores"], row(cli, db)["tags"]) == ({"solved": False}, {"arm": "b"})


def test_langfuse_scores_tags_and_metadata_are_labels(db, cli, tmp_path):
    scores = [
        {"name": "relevance", "dataType": "NUMERIC", "value": 1},
        {"name": "tone", "dataType": "CATEGORICAL", "value": 0, "stringValue": "curt"},
    ]
    trace = {"id": "t1", "sessionId": "chat-7", "tags": ["beta"], "metadata": {"arm": "b"}, "scores": scores}
    apart = {"name": "solved", "dataType": "BOOLEAN", "value": 0, "subject": {"kind": "trace", "id": "t1"}}
    for name, record in (
        ("trace", trace | {"observations": langfuse_lines()}),
        ("scores", {"data": [apart]}),
    ):
        assert cli("import", write_lines(tmp_path / name, [record]), "--db", db).exit_code == 0
    found = row(cli, db)
    assert (found["scores"], found["outcome"]) == ({"relevance": 1, "solved": False}, "bad")
    assert found["tags"] == {"beta": True, "arm": "b", "tone": "curt"}


@pytest.mark.parametrize(
    ("record", "kind"),
    [
        (list(langsmith_runs())[-1], "run without its child runs"),
        (next(mlflow()) | {"data": {}}, "trace without its spans"),
    ],
)
def test_an_export_that_leaves_out_the_calls_is_not_taken_for_a_clean_run(record, kind, db, cli):
    assert json.loads(cli("import", "--db", db, "--json", input=json.dumps(record)).stdout)["unread"] == {
        kind: 1
    }


def test_langsmith_runs_that_name_only_their_parents_are_one_trace(db, cli):
    runs = [
        {key: value for key, value in run.items() if key not in ("trace_id", "extra")}
        for run in langsmith_runs()
    ]
    runs[1]["parent_run_id"] = "run-2"
    cli("import", "--db", db, input=json_lines([runs[1], runs[0], *runs[2:]]))
    assert (only_session(db).id, totals(db), operations(db, "unread")) == ("run-1", REFUND_TOTALS, [])


def test_a_langsmith_run_that_gives_only_its_status_has_still_failed(db, cli):
    runs = [
        run | {"error": None, "status": "error" if run["error"] else "success"} for run in langsmith_runs()
    ]
    cli("import", "--db", db, input=json_lines(runs))
    assert totals(db) == REFUND_TOTALS
