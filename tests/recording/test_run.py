"""`forensics run` stays out of a program's way. tests/frameworks/clients has it with the real SDKs."""

import os
import signal
import subprocess
import sys
import venv

import pytest

from agent_forensics import Forensics

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these use POSIX signals and shells")

RUN = [sys.executable, "-m", "agent_forensics.cli", "run"]
RECORDS = "import agent_forensics; note = agent_forensics.tool('note')(lambda words: None); note('begun')\n"


@pytest.fixture
def run(db, tmp_path):
    def run(*command, **options):
        arguments = [*RUN, "--db", db.name, "--", *command]
        return subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, timeout=60, **options)

    return run


def the_session(db):
    (name,) = Forensics(db_path=db).sessions()
    return Forensics(name, db_path=db)


def test_input_output_arguments_and_the_exit_code_pass_through(run, db):
    program = "import sys; print(input(), sys.argv[1:], 'msgspec' in sys.modules); sys.exit(3)"

    done = run(sys.executable, "-c", program, "--db", "--help", input="Hello\n")

    assert (done.returncode, done.stdout) == (3, "Hello ['--db', '--help'] False\n")
    assert done.stderr.startswith("forensics: nothing was recorded")
    assert Forensics(db_path=db).sessions() == []


def test_threads_and_child_processes_are_one_session_wherever_they_run(run, db, tmp_path):
    (tmp_path / "agent.py").write_text(
        RECORDS
        + f"""
import os, subprocess, sys, threading
os.chdir("/")
(thread := threading.Thread(target=note, args=["thread"])).start()
thread.join()
if not os.fork():
    note("fork")
    os._exit(0)
os.wait()
subprocess.run([sys.executable, "-c", {RECORDS!r}])
subprocess.run([sys.executable, "-c", "raise KeyError('a tool may fail')"])
"""
    )

    done = run(sys.executable, "-m", "agent")

    f = the_session(db)
    assert [op.input["words"] for op in f.analyse().operations] == ["begun", "thread", "fork", "begun"]
    assert f.session.startswith("agent-") and f.events()[0].agent_id == "agent"
    assert done.stderr.endswith(f"--session {f.session}\n") and done.returncode == 0


@pytest.mark.parametrize("opening", ["", RECORDS, "import sys; sys.excepthook = print\n"])
def test_an_uncaught_exception_is_recorded(run, db, opening):
    done = run(sys.executable, "-c", opening + "{}['order']")

    f = the_session(db)
    assert done.returncode == 1 and "KeyError" in done.stderr + done.stdout
    assert [e.error["message"] for e in f.events() if e.event_type == "error"] == ["'order'"]
    assert f.explain()["verdict"] == "failed"


def test_a_threads_uncaught_exception_is_recorded(run, db):
    done = run(sys.executable, "-c", "import threading; threading.Thread(target=lambda: 1 / 0).start()")

    assert "ZeroDivisionError" in done.stderr and the_session(db).events()[0].action == "ZeroDivisionError"


def test_the_users_own_sitecustomize_runs_and_the_path_is_theirs(run, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine'); MINE = True")
    command = [sys.executable, "-c", "import sys, sitecustomize; print(sitecustomize.MINE, sys.path)"]
    env = os.environ | {"PYTHONPATH": str(tmp_path)}

    alone = subprocess.run(command, env=env, capture_output=True, text=True).stdout

    assert run(*command, env=env).stdout == "mine\n" + alone  # the first is from `forensics` itself


def test_an_environment_without_the_library_borrows_it(run, db, tmp_path):
    venv.create(tmp_path / "other", symlinks=True)

    done = run("other/bin/python", "-c", RECORDS + "note('ann@example.com')")

    assert done.returncode == 0, done.stderr
    assert the_session(db).events()[2].input_data["words"].startswith("[EMAIL:")


def test_a_python_that_cannot_borrow_it_says_so_and_runs(run, tmp_path):
    venv.create(tmp_path / "other", symlinks=True)
    (tmp_path / "sitecustomize.py").write_text(
        "import importlib.machinery as m, sys\nif 'other' in sys.prefix: m.EXTENSION_SUFFIXES[0] = '.old.so'"
    )

    done = run("other/bin/python", "-c", "print('ran')", env=os.environ | {"PYTHONPATH": str(tmp_path)})

    assert (done.returncode, done.stdout) == (0, "ran\n") and "nothing can be recorded in" in done.stderr


@pytest.mark.parametrize(("number", "last"), [(signal.SIGTERM, "exit"), (signal.SIGINT, "tool_result")])
def test_a_signal_reaches_the_program_and_ends_the_command_alike(db, number, last):
    command = [*RUN, "--db", db, sys.executable, "-uc", RECORDS + "print(); input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(number)

        assert process.wait(30) == -number
    assert the_session(db).events()[-1].action == last


def test_ctrl_c_at_a_terminal_arrives_once(db):
    import pexpect

    program = """
import signal, time
seen = []
signal.signal(signal.SIGINT, lambda *_: seen.append(1))
print("ready")
while not seen: time.sleep(0.01)
time.sleep(0.3)
print("seen", len(seen))
"""
    terminal = pexpect.spawn(RUN[0], [*RUN[1:], "--db", str(db), sys.executable, "-c", program])
    terminal.expect("ready")
    terminal.sendintr()

    assert b"seen 1" in terminal.read() and terminal.wait() == 0


def test_what_cannot_work_is_refused_before_the_program_runs(run, cli, tmp_path):
    (tmp_path / "notes.txt").write_text("This is not a database, and is long enough to show it." * 9)

    assert "try: forensics run -- python agent.py" in run("agent.py").stderr
    assert cli("run", "--db", tmp_path / "notes.txt", "touch", tmp_path / "ran").exit_code == 2
    assert not (tmp_path / "ran").exists()
