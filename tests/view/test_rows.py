import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_forensics import Forensics
from agent_forensics.view.folds import routine_runs, run_row
from agent_forensics.view.rows import Row, Rows


@pytest.fixture
def f(db):
    with Forensics("s", db_path=db) as recorder:
        recorder.context_injection("environment", {"cwd": "/srv/app"})
        yield recorder


def last_row(f):
    session = f.analyse()
    row = Rows.of(session).row(session.operations[-1])
    return row.kind, row.text(), row.tone


@pytest.mark.parametrize(
    ("name", "arguments", "result", "expected"),
    [
        ("Bash", {"description": "Run the suite", "command": "cd /srv/app && pytest -q"},
         {"output": "3 failed, 9 passed in 1s", "exit_code": 1},
         ("test", "pytest -q → 3 failed, 9 passed", "bad")),
        ("Bash", {"command": "pytest | tail -1"}, {"output": "1 failed in 1s", "exit_code": 0},
         ("test", "pytest | tail -1 → 1 failed", "bad")),
        ("exec_command", {"cmd": "npm test"}, {"output": "Tests: 4 passed, 4 total", "exit_code": 0},
         ("test", "npm test → 4 passed", "good")),
        ("shell", {"command": "python load.py"}, {"output": "Traceback\nKeyError: 'id'\n", "exit_code": 1},
         ("run", "python load.py → exit code 1: KeyError: 'id'", "bad")),
        ("Read", {"file_path": "/srv/app/a/b.py"}, "one\ntwo\n", ("read", "a/b.py → 2 lines", "")),
        ("Read", {"file_path": "/srv/apple/b.py"}, "one", ("read", "/srv/apple/b.py → 1 line", "")),
        ("Edit", {"file_path": "/srv/app/b.py", "old_string": "a\nb", "new_string": "a\nc\nd"}, "Done",
         ("edit", "b.py → +2 −1", "")),
        ("Write", {"file_path": "b.py", "content": "a\nb\n"}, "Done", ("write", "b.py → +2", "")),
        ("bash", {"command": "make"}, {"output": "<output>\nok\n</output>", "exit_code": 0},
         ("run", "make → ok", "")),
        ("get_order", {"id": "A1"}, {"total": 40}, ("tool", "get_order A1 → 40", "")),
        ("issue_refund", {"id": "A1"}, {"error": "no funds"}, ("tool", "issue_refund A1 → no funds", "bad")),
        ("Bash", {"command": "echo \x1b[2J"}, "", ("read", "echo ␛[2J", "")),
    ],
)  # fmt: skip
def test_a_call_leads_with_its_command_or_path(f, name, arguments, result, expected):
    f.tool_call(name, arguments, result)

    assert last_row(f) == expected


def test_a_model_is_named_only_if_it_is_not_the_usual_one(f):
    f.llm_call("Hi", "Hello.", model="small")
    assert last_row(f) == ("model", "Hello.", "")

    f.llm_call("Hi", "Good day.", model="large")
    assert last_row(f) == ("model", "large Good day.", "")


@given(st.text("abc /", max_size=300), st.text("xyz ", max_size=300), st.integers(40, 200))
def test_a_short_failure_is_never_cut_to_make_room(lead, arguments, width):
    text = Row("run", lead, arguments, "exit code 127", "bad").text(width)

    assert text.endswith("exit code 127") and len(text) <= width


def test_routine_reads_fold_but_never_a_failure_or_the_newest_steps(f):
    def read(name, result="text"):
        f.llm_call("", "")
        f.tool_call("Read", {"file_path": f"/srv/app/{name}"}, result)

    for name in ("a.py", "b.py", "a.py"):
        read(name)
    read("gone.py", {"error": "no such file"})
    read("c.py")
    read("d.py")
    f.tool_call("Write", {"file_path": "e.py", "content": "x"}, "ok")
    for name in ("f.py", "g.py", "h.py"):
        read(name)
    session = f.analyse()

    (run,) = routine_runs(session)
    assert (
        run_row(Rows.of(session), session.operations[run.start : run.stop]).text() == "3 reads a.py ×2, b.py"
    )
    assert routine_runs(session, {session.operations[run.start + 2]}) == []
