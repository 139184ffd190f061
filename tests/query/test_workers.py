"""Processes that help to build an index, started from inside other people's programs."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.index import derived, workers
from agent_forensics.index.cores import usable_cores
from agent_forensics.index.folders import sidecar_folder
from agent_forensics.model.events import Event
from agent_forensics.query.sql import run_sql
from tests.query.support import hits, unapproved
from tests.support import wait_for

SESSIONS = 150
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture(scope="module")
def evidence(tmp_path_factory):
    path = tmp_path_factory.mktemp("workers") / "many.db"
    with Forensics(db_path=path) as f:
        for number in range(SESSIONS):
            f.store.append(
                Event("", "decision", "a", f"go {n}", {}, {}, "", f"run-{number}") for n in range(10)
            )
            unapproved(f, f"run-{number}")
            f.decision("tick", {"on": "quokka"}, session_id="throughout")
    return path


@pytest.fixture
def many(evidence, db, monkeypatch):
    """A file that counts as large, on a machine with three cores."""
    monkeypatch.setattr(derived, "_LARGE", 1000)
    monkeypatch.setattr(workers, "usable_cores", lambda: 3)
    monkeypatch.delenv("FORENSICS_WORKERS", raising=False)
    return shutil.copy(evidence, db)


@pytest.fixture
def started(monkeypatch):
    """The worker processes, as they are started."""
    processes, start = [], workers._start
    monkeypatch.setattr(workers, "_start", lambda: processes.append(start()) or processes[-1])
    return processes


def answers(casefile):
    casefile.refresh()
    steps = run_sql(casefile, "SELECT session_id, step, status FROM agent_logs ORDER BY 1, 2").rows
    return casefile.sessions(), casefile.engine.occurrences(), steps, hits(casefile, "goodbye")


@pytest.fixture(scope="module")
def expected(evidence):
    with Casefile(evidence) as alone:
        return answers(alone)


@pytest.mark.parametrize("writable", [True, False], ids=["beside the file", "in a private folder"])
def test_workers_alone_build_both_indexes_as_one_process_would(many, started, expected, writable):
    if not writable:
        sidecar_folder(many).write_text("something that stands in the way")
    with Casefile(many) as casefile:
        steps = casefile.engine.catch_up(findings=True)
        next(steps), next(steps)
        assert [process.wait() for process in started] == [0, 0]
        casefile.reader.select, select = lambda *a, **k: [], casefile.reader.select  # it has nothing to read
        assert list(steps)[-1].complete
        casefile.reader.select = select
        assert answers(casefile) == expected


def test_in_the_background_they_take_every_core_and_say_how_much_is_left(many, started, expected):
    with Casefile(many) as casefile:
        helpers = casefile.index_in_background()
        assert len(started) == 3
        wait_for(lambda: not helpers.running)
        assert helpers.left == 0 and casefile.sessions() == expected[0]
        helpers.stop()
        assert casefile.index_in_background() is None


def test_what_a_killed_worker_had_claimed_is_done_by_another(many, started, expected, monkeypatch):
    with Casefile(many) as gone:
        gone.index.waiting()
        assert gone.index.backlog.claim(20).session_ids
    with Casefile(many) as casefile:
        for progress in casefile.catch_up():
            if started and casefile.index.backlog.others_at_work() > 1:
                started[0].kill()
            assert progress.complete or progress.done < progress.total
        assert answers(casefile) == expected


def test_sessions_are_listed_while_the_rest_are_analysed(many, expected, cli):
    with Casefile(many) as casefile:
        pieces = [(piece, casefile.index.backlog.left()) for piece in casefile.sessions_as_ready() if piece]
        assert pieces[0][1] > 0 and [summary for piece, _ in pieces for summary in piece] == expected[0]
        assert casefile.sessions_as_ready() is None
    whole = cli("sessions", "--db", many).stdout
    shutil.rmtree(sidecar_folder(many))
    assert cli("sessions", "--db", many).stdout.split() == whole.split()


def test_they_end_when_the_question_is_dropped(many, started):
    with Casefile(many) as casefile, closing(casefile.catch_up()) as steps:
        next(steps)
        assert not started  # one step is all that a live viewer takes
        next(steps)
    assert len(started) == 2 and None not in [process.poll() for process in started]


@pytest.mark.parametrize("why", ["small", "frozen", "embedded", "switched off", "one core"])
def test_when_none_is_started(many, started, expected, monkeypatch, why):
    if why == "small":
        monkeypatch.setattr(derived, "_LARGE", 20_000)
        monkeypatch.setattr(derived, "_SMALL", 3000)
    elif why == "frozen":
        monkeypatch.setattr(sys, "frozen", True, raising=False)
    elif why == "embedded":
        monkeypatch.setattr(sys, "executable", "/usr/bin/uwsgi")
    elif why == "switched off":
        monkeypatch.setenv("FORENSICS_WORKERS", "0")
    else:
        monkeypatch.setattr(workers, "usable_cores", lambda: 1)
    with Casefile(many) as casefile:
        casefile.refresh()
        assert casefile.sessions() == expected[0] and not started


def test_an_interpreter_that_cannot_be_started_does_no_harm(many, expected, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    with Casefile(many) as casefile:
        assert answers(casefile) == expected


def test_a_detector_that_cannot_be_pickled_still_sees_every_session(many, started):
    seen = set()
    with Forensics(db_path=many) as f:
        f.add_pattern(lambda events: seen.add(events[0].session_id) or [{"type": "MINE"}])
        stats = f.failure_stats()["by_type"]
    assert (stats["MINE"]["count"], stats["MISSING_APPROVAL"]["count"]) == (len(seen), SESSIONS)
    assert len(seen) == SESSIONS + 1


def test_text_that_is_erased_while_they_work_is_not_written_back(many, started, cli):
    with Casefile(many) as casefile:
        steps = casefile.engine.catch_up()
        next(steps), next(steps)
        wait_for(
            lambda: casefile.engine._operations.backlog.others_at_work() or started[0].poll() is not None
        )
        assert cli("forget", "--session", "throughout", "--yes", "--db", many).exit_code == 0
        for process in started:
            process.wait()
        assert not [path for path in sidecar_folder(many).iterdir() if b"quokka" in path.read_bytes()]
        list(steps)
        assert hits(casefile, "quokka") == []


PROGRAM = """
import os, sys, threading, time
from agent_forensics import Forensics
from agent_forensics.index import derived, workers

print("top level", flush=True)
derived._LARGE, workers.usable_cores = 1000, lambda: 2
threading.Thread(target=time.sleep, args=[60], daemon=True).start()
f = Forensics(db_path=sys.argv[1])
f.decision("which opens the file for writing")
steps = f.casefile.catch_up()
next(steps), next(steps)
index = f.casefile.index
with index.sidecar.database as connection, index.sidecar.transaction(connection):  # so that it cannot finish
    print(open(f"/proc/self/task/{os.getpid()}/children").read(), flush=True)
    if sys.argv[2] == "fork" and not os.fork():
        sys.stdin.read()
        os._exit(0)
    sys.stdin.read()
"""


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as status:  # noqa: PTH123
            return status.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@linux_only
@pytest.mark.parametrize("ending", ["kill", "ctrl+c", "fork"])
def test_they_die_with_a_program_that_has_no_main_guard(many, tmp_path, ending):
    (script := tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "sitecustomize.py").write_text("open('customised', 'a').write('x')")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command, env = [sys.executable, script, many, ending], os.environ | {"PYTHONPATH": str(tmp_path)}
    with subprocess.Popen(
        command, cwd=tmp_path, env=env, text=True, start_new_session=True, **pipes
    ) as program:
        assert program.stdout.readline() == "top level\n"
        (worker,) = program.stdout.readline().split()
        time.sleep(0.3)
        assert is_running(worker)
        if ending == "ctrl+c":
            os.killpg(program.pid, signal.SIGINT)
        else:
            program.kill()
        wait_for(lambda: not is_running(worker), 15)
        out, errors = program.communicate()
    assert not out and errors.count("Traceback") == (ending == "ctrl+c")
    assert (tmp_path / "customised").read_text() == "x"


@linux_only
@pytest.mark.parametrize(
    ("own", "files", "cores"),
    [
        ("0::/a/b", {}, 16),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "400000 100000"}, 4),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000", "memory.max": str(1 << 30)}, 2),
        (
            "4:cpu,cpuacct:/docker/x",
            {"cpu,cpuacct/cpu.cfs_quota_us": "300000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            3,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_the_limits_of_a_container_are_kept(tmp_path, monkeypatch, own, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    for name, text in {
        "proc/self/cgroup": own,
        **{f"sys/fs/cgroup/{k}": v for k, v in files.items()},
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert usable_cores(tmp_path) == cores
