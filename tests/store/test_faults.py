"""A locked, full or vanished disk never raises into the agent, and loses nothing silently."""

import os
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from agent_forensics import Forensics
from agent_forensics.store import spool, writer
from agent_forensics.store.reader import Reader
from benchmarks.faults import kill_run
from tests.store.support import assert_sound, run, stored_ids
from tests.support import wait_for

posix = pytest.mark.skipif(
    sys.platform == "win32", reason="Windows neither limits file size nor moves open files"
)
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a folder in memory")


@contextmanager
def locked(db):
    with closing(sqlite3.connect(db, isolation_level=None, timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


def test_events_wait_out_a_lock_and_are_written_in_order_unasked(db):
    with Forensics(db_path=db) as f:
        ids = [f.prompt_state("one")]
        with locked(db):
            ids += [f.prompt_state("two"), f.prompt_state("two"), *(f.decision("step") for _ in range(700))]
            assert stored_ids(db) == ids[:1]
            assert Reader(db).waiting() == 702
        wait_for(lambda: stored_ids(db) == ids)
        assert [e.event_type for e in f.events()[:3]] == ["prompt_state", "prompt_drift", "prompt_state"]
    assert not db.with_name(db.name + ".waiting").exists()
    assert_sound(db)


@pytest.mark.parametrize("ending", ["os._exit(0)", "sys.exit(0)"])
def test_events_outlive_a_process_that_ends_while_the_file_is_locked(db, cli, ending):
    script = f"""
import os, sys, agent_forensics
f = agent_forensics.Forensics("s", db_path=sys.argv[1])
messages = []
for turn in range(3):
    messages.append({{"role": "user", "content": f"{{turn}} ann@example.com"}})
    print(f.llm_call({{"messages": messages}}))
{ending}
"""
    Forensics(db_path=db).close()
    with locked(db):
        ids = run(script, db)
    (spooled,) = db.with_name(db.name + ".waiting").iterdir()
    assert "ann@" not in spooled.read_text()
    assert "6 events waiting" in cli("verify", "--db", db).stderr

    with Forensics("s", db_path=db) as f:
        assert [e.event_id for e in f.events()[1::2]] == ids
        assert [m["content"][0] for m in f.events()[4].input_data["messages"]] == ["0", "1", "2"]
    assert not spooled.parent.exists()
    assert_sound(db)


@posix
def test_events_wait_out_a_full_disk(db):
    script = """
import resource, signal, sys, agent_forensics
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
f = agent_forensics.Forensics(db_path=sys.argv[1])
_, unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
print(f.decision("before"))
resource.setrlimit(resource.RLIMIT_FSIZE, (100, unlimited))
for _ in range(50): print(f.decision("during", "x" * 2000))
assert len(f.events()) == 1
resource.setrlimit(resource.RLIMIT_FSIZE, (unlimited, unlimited))
print(f.decision("after"))
"""
    ids = run(script, db)
    assert stored_ids(db) == ids
    assert_sound(db)


@pytest.mark.parametrize("ending", ["os._exit(0)", "sys.exit(0)"])
@pytest.mark.parametrize("home_too", [False, pytest.param(True, marks=linux)])
def test_events_outlive_a_process_that_ends_while_the_disk_is_full(db, cli, ending, home_too):
    script = f"""
import errno, os, sqlite3, sys, agent_forensics
from agent_forensics.store.appender import Appender
f = agent_forensics.Forensics(db_path=sys.argv[1])
print(f.decision("before"))
full, mkdir = (os.path.dirname(sys.argv[1]), *[os.environ["XDG_STATE_HOME"]] * {home_too}), os.mkdir
def no_room(*_): raise sqlite3.OperationalError("database or disk is full")
def no_folder(path, *more):
    if str(path).startswith(full): raise OSError(errno.ENOSPC, "No space left on device")
    mkdir(path, *more)
Appender.append, os.mkdir = no_room, no_folder
for _ in range(5): print(f.decision("during"))
{ending}
"""
    ids = run(script, db)
    assert "5 events waiting" in cli("verify", "--db", db).stderr
    Forensics(db_path=db).close()
    assert stored_ids(db) == ids
    assert not spool.files_for(db)


@posix
def test_events_wait_for_a_vanished_folder_to_come_back(tmp_path, caplog):
    (disk := tmp_path / "disk").mkdir()
    with Forensics(db_path=disk / "a.db") as f:
        ids = [f.decision("before")]
        disk.rename(tmp_path / "unmounted")
        ids += [f.decision("during"), f.prompt_state("during")]
        assert "folder does not exist" in caplog.text
        assert not disk.exists()
        (tmp_path / "unmounted").rename(disk)
        wait_for(lambda: stored_ids(disk / "a.db") == ids)
    assert_sound(disk / "a.db")


@posix
def test_a_file_moved_from_under_the_agent_keeps_its_events_and_a_new_one_starts(db, tmp_path):
    with Forensics(db_path=db) as f:
        request = {"messages": [{"role": "user", "content": "hi"}]}
        before = f.llm_call(request)
        shutil.move(db, old := tmp_path / "old.db")
        after = f.llm_call(request)
        assert f.events()[0].input_data == request
    assert (stored_ids(old)[1:], stored_ids(db)[1:]) == ([before], [after])
    assert_sound(old)
    assert_sound(db)


def test_events_lost_after_all_are_logged_and_leave_a_gap_in_their_place(db, monkeypatch, caplog):
    monkeypatch.setattr(writer, "MAX_WAITING_BYTES", 20_000)
    with Forensics(db_path=db) as f:
        with locked(db):
            for number in range(30):
                f.decision(str(number), "x" * 1500)
        wait_for(f.store.flush)
        f.decision("after")
        *kept, gap, after = f.events()
        assert [e.action for e in kept] == [str(number) for number in range(len(kept))]
        assert (gap.event_type, gap.input_data["lost"], after.action) == ("gap", 30 - len(kept), "after")
        assert f"{30 - len(kept)} events were lost" in caplog.text
        assert f"{30 - len(kept)} events" in f.report()


def test_writers_killed_at_random_beside_a_viewer_lose_no_returned_id(db):
    result = kill_run(db, kills=int(os.environ.get("FORENSICS_KILLS", "6")), writers=3, rng=random.Random(1))
    assert result.returned > 0
    assert (result.lost, result.problem) == (0, None)


@posix
def test_a_file_moved_after_the_last_call_keeps_its_events(db, tmp_path):
    with Forensics(db_path=db) as f:
        ids = [f.decision("last")]
        db.rename(tmp_path / "old.db")
    assert stored_ids(tmp_path / "old.db") == ids


@posix
def test_a_second_process_can_start_on_a_file_deleted_from_under_the_first(db):
    with Forensics(db_path=db) as f:
        f.decision("deleted")
        db.unlink()
        ids = run("import sys, agent_forensics as a; print(a.Forensics(db_path=sys.argv[1]).finish())", db)
        ids.append(f.decision("after"))
    assert stored_ids(db) == ids
    assert_sound(db)


def test_a_call_after_closing_waits_for_a_vanished_folder_too(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    with Forensics(db_path=disk / "a.db") as f:
        f.close()
        disk.rename(tmp_path / "unmounted")
        ids = [f.decision("late")]
        (tmp_path / "unmounted").rename(disk)
        wait_for(lambda: stored_ids(disk / "a.db") == ids)


def test_a_finalizer_can_record_while_the_interpreter_exits(db):
    script = """
import sys, threading, agent_forensics
class Agent:
    f = agent_forensics.Forensics(db_path=sys.argv[1])
    def __del__(self): print(self.f.finish("bye"))
agent = Agent()
for thread in threading.enumerate()[1:]: thread.join()
"""
    assert run(script, db) == stored_ids(db) != []


@posix
def test_an_interrupt_at_any_moment_leaves_the_file_free_for_other_threads(db):
    script = """
import random, signal, sys, threading, agent_forensics
f, armed = agent_forensics.Forensics(db_path=sys.argv[1]), False
def interrupt(*_):
    if armed: raise KeyboardInterrupt
signal.signal(signal.SIGALRM, interrupt)
for _ in range(4000):
    try:
        armed = True
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 1e-4))
        returned, armed = f.decision("step"), False
        print(returned)
    except KeyboardInterrupt:
        armed = False
signal.setitimer(signal.ITIMER_REAL, 0)
closing = threading.Thread(target=f.close, daemon=True)
closing.start()
closing.join(10)
assert not closing.is_alive()
"""
    assert set(run(script, db)) <= set(stored_ids(db))
    assert_sound(db)


def test_a_temporary_file_goes_without_a_warning():
    script = (
        "import agent_forensics as a; f = a.Forensics(db_path=':memory:'); f.finish(); print(f.store.path)"
    )
    done = subprocess.run([sys.executable, "-W", "error", "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert not Path(done.stdout.strip()).parent.exists()


@posix
def test_a_folder_that_may_not_be_entered_is_refused_by_name(tmp_path):
    script = """
import os, sys, agent_forensics
from agent_forensics.errors import StoreError
agent_forensics.Forensics(db_path=sys.argv[1]).close()
os.chmod(os.path.dirname(sys.argv[1]), 0)
if os.getuid() == 0: os.setuid(65534)
try: agent_forensics.Forensics(db_path=sys.argv[1])
except StoreError as error: print(error)
"""
    said = run(script, tmp_path / "a.db")
    tmp_path.chmod(0o700)
    assert " ".join(said) == f"cannot use {tmp_path / 'a.db'}: Permission denied"
