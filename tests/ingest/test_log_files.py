import pytest
from click.testing import CliRunner

from agent_forensics.cli import main
from tests.ingest.support import only_session, operations, totals, write_lines


def charge(second=1, amount=40, **fields):
    place = {"timestamp": f"2026-01-01T00:00:0{second}Z", "session_id": "s", "operation": "tool_call"}
    return place | {"tool_name": "charge", "input": {"amount": amount, "card": "on file"}} | fields


@pytest.fixture
def run(db, tmp_path):
    def importing(*files):
        paths = [str(write_lines(tmp_path / f"{n}.jsonl", lines)) for n, lines in enumerate(files)]
        for _ in range(2):
            result = CliRunner().invoke(main, ["import", *paths, "--db", str(db)])
            assert result.exit_code == 0, result.output
        assert "nothing new" in result.stderr

    return importing


def amounts(db):
    return [call.input["amount"] for call in operations(db, "tool")]


def test_identical_charges_in_one_second_are_all_stored(run, db):
    run([charge(), charge(2, 5), charge()])
    assert amounts(db) == [40, 5, 40]


def test_they_are_also_stored_when_more_lines_part_them_than_memory_holds(run, db, monkeypatch):
    monkeypatch.setattr("agent_forensics.ingest.formats.log_ids._MOST_IN_MEMORY", 2)
    run([charge(), charge(2, 5), charge(3, 6), charge(), charge(4, 7), charge()])
    assert amounts(db) == [40, 5, 6, 40, 7, 40]


@pytest.mark.parametrize("apart", [False, True], ids=["one file", "two files"])
@pytest.mark.parametrize("other", [charge(amount=5), charge(second=2)], ids=["amount", "time"])
def test_different_lines_with_one_event_id_are_all_stored(other, apart, run, db):
    first, second = charge(event_id="1"), other | {"event_id": "1"}
    run(*([[first], [second]] if apart else [[first, second]]))
    assert amounts(db) == [40, other["input"]["amount"]]


def test_a_line_that_is_delivered_twice_or_split_by_rotation_is_one_call(run, db):
    began, ended = charge(event_id="1", status="started"), charge(2, event_id="1", status="ok")
    run([began], [ended], [began, ended, ended])
    assert [call.status for call in operations(db, "tool")] == ["success"]


def test_the_order_of_nested_keys_makes_no_second_call(run, db):
    run([charge()], [charge(input={"card": "on file", "amount": 40})])
    assert amounts(db) == [40]


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        *(
            ({"status": word}, "error")
            for word in ("FAIL", "exception", "denied", 500, "503 Service Unavailable", "ValueError")
        ),
        *(({"status": word}, "timeout") for word in ("timed_out", "TimedOut", 504)),
        *(({"status": word}, "success") for word in ("OK", "Completed", 200, True)),
        ({"error": "card declined"}, "error"),
        ({"status": "success", "error": {"code": 402}}, "error"),
        ({"success": False}, "error"),
        ({"event": "tool_call.error"}, "error"),
        ({"level": "ERROR"}, "error"),
        ({"error": None}, "success"),
        ({"error": "none"}, "success"),
        ({"error": {"message": ""}}, "success"),
        ({"status": "wobbly"}, "unknown"),
    ],
)
def test_an_outcome_in_any_usual_words(fields, status, run, db):
    run([charge(**fields)])
    call, *unread = only_session(db).operations
    assert (call.status, [step.input for step in unread]) == (status, [fields] if status == "unknown" else [])


def test_figures_are_read_as_people_write_them_or_else_are_unread(run, db):
    figures = {"cost_usd": "$0.25", "input_tokens": "1,200", "output_tokens": "1.200", "duration_ms": "12,5"}
    run([charge(operation="llm_call", output="Hi", **figures)])
    call, unread = only_session(db).operations
    assert (call.cost_usd, call.duration_ms, totals(db)[3:]) == (0.25, 12.5, (1200, 0))
    assert unread.input == {"output_tokens": "1.200"}


def test_other_fields_and_other_operations_are_kept(run, db):
    rerank = {"session_id": "s", "operation": "rerank", "kept": 3}
    run([charge(region="eu"), rerank])
    call, unread = only_session(db).operations
    assert (call.end.input_data, unread.name, unread.input) == (
        {"attributes": {"region": "eu"}},
        "operation rerank",
        rerank,
    )


def test_a_step_that_is_logged_in_other_words_is_unread_and_in_its_place(run, db):
    asked, result = {"event": "user_message", "text": "Pay"}, {"event": "tool_result", "ok": False}
    run([asked, {"event": "cache warmed"}, {"event": "tool_call", "tool": "charge"}, result, result])
    assert [step.kind for step in only_session(db).operations] == ["unread", "tool", "unread", "unread"]


def test_overlapping_calls_of_one_tool_get_their_own_ends(run, db):
    run(
        [
            charge(1, 1, status="started"),
            charge(1, 2, status="started"),
            charge(2, 2, status="error"),
            charge(3, 1, status="ok"),
        ]
    )
    assert [(call.input["amount"], call.status) for call in operations(db, "tool")] == [
        (1, "success"),
        (2, "error"),
    ]
