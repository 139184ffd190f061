"""Files that are moved, deleted or overwritten under recorders, which may then be killed."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import pytest

from agent_forensics import Forensics
from agent_forensics.store.reader import Reader
from tests.store.support import assert_sound, python, record_chat, shell, stored_ids
from tests.support import wait_for

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows does not move an open file")

AGENT = """
import os, sys, agent_forensics
f = agent_forensics.Forensics(f"agent-{os.getpid()}", db_path=sys.argv[1])
for line in sys.stdin:
    print(*(f.decision("step", "x" * 500) for _ in range(int(line))))
"""


class Agent:
    """A recorder in a process of its own."""

    def __init__(self, process):
        self.process = process

    def record(self, count=3):
        print(count, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().split()

    def freeze(self):
        """So that it notices nothing before it is killed."""
        import signal

        self.process.send_signal(signal.SIGSTOP)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait() == 0


@pytest.fixture
def start(db):
    with ExitStack() as stack:

        def agent():
            process = stack.enter_context(python(AGENT, db, stdin=subprocess.PIPE))
            stack.callback(process.kill)
            return Agent(process)

        yield agent


def record_one(path):
    with Forensics(db_path=path) as f:
        return [f.decision("later")]


def alone(path):
    """The ids in a file without its log."""
    with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as connection:
        try:
            return [key for (key,) in connection.execute("SELECT event_id FROM events ORDER BY seq")]
        except sqlite3.DatabaseError:
            return None


@pytest.mark.parametrize("first", ["viewer", "recorder at the old name", "recorder at the new name"])
@pytest.mark.parametrize("count", [3, 1500])
def test_a_file_renamed_under_a_writer_that_is_killed_keeps_its_events(db, tmp_path, start, first, count):
    agent = start()
    ids = agent.record(count)
    agent.freeze()
    db.rename(moved := tmp_path / "moved.db")
    agent.kill()
    if first == "recorder at the old name":
        assert record_one(db) == stored_ids(db)
    elif first == "recorder at the new name":
        ids += record_one(moved)
    assert stored_ids(moved) == ids
    record_one(db)
    assert stored_ids(moved) == ids
    assert_sound(moved)
    assert not list(tmp_path.glob("*orphan*"))


def test_a_file_can_be_rotated_over_the_last_one_that_crashed(db, tmp_path, start):
    for _ in range(2):
        agent = start()
        ids = agent.record()
        agent.kill()
        assert stored_ids(db.replace(tmp_path / "last.db")) == ids


def test_a_log_whose_file_went_to_another_folder_is_kept_for_recover(db, tmp_path, start, cli, caplog):
    agent = start()
    ids = agent.record()
    agent.freeze()
    (away := tmp_path / "away").mkdir()
    db.rename(away / "moved.db")
    agent.kill()
    record_one(db)
    (log,) = tmp_path.glob("*-wal")
    assert str(log) in caplog.text
    assert cli("recover", "--db", away / "moved.db", "--log", log, "-o", away / "whole.db").exit_code == 0
    assert stored_ids(away / "whole.db") == ids
    assert_sound(away / "whole.db")


def test_the_file_of_a_resting_writer_is_whole_by_itself(db, tmp_path, start):
    agent = start()
    ids = agent.record()
    wait_for(lambda: alone(db) == ids, 10)
    wait_for(lambda: b'"copying":false' in db.with_name(db.name + "-owner").read_bytes())
    agent.kill()
    db.unlink()
    assert record_one(db) == stored_ids(db)
    assert not list(tmp_path.glob("*orphan*"))


def test_a_viewer_of_the_new_name_and_the_living_writers_stay_in_step(db, tmp_path, start):
    agents = [start(), start()]
    before = [key for agent in agents for key in agent.record()]
    db.rename(moved := tmp_path / "moved.db")
    with closing(Reader(moved)) as viewer:
        assert viewer.head().seq == len(before)
        before += record_one(moved)
        after = [key for agent in agents for key in agent.record()]
        assert viewer.head().seq == len(before)
    for agent in agents:
        agent.kill()
    assert (stored_ids(moved), stored_ids(db)) == (before, after)
    assert_sound(moved)
    assert_sound(db)


def make_backup(kind, db, backup):
    if kind in ("small", "large"):
        record_chat(backup, sessions=1 if kind == "small" else 60)
        return
    record_chat(db, sessions=20)
    if kind == "rebuilt":
        shell(db, "VACUUM INTO ?", str(backup))
    else:
        shutil.copy(db, backup)
    if kind == "earlier":
        record_chat(db, sessions=20)
    elif kind == "continued":
        record_chat(backup, sessions=20)


@pytest.mark.parametrize("then", ["records", "exits", "is killed"])
@pytest.mark.parametrize("put", [shutil.copyfile, os.replace], ids=["cp", "mv"])
@pytest.mark.parametrize("kind", ["small", "large", "earlier", "continued", "rebuilt"])
def test_a_backup_put_in_place_under_a_writer_survives(db, tmp_path, start, kind, put, then):
    make_backup(kind, db, backup := tmp_path / "backup.db")
    expected, agent = stored_ids(backup), start()
    agent.record(30)
    put(backup, db)
    if then == "records":
        expected += agent.record()
    if then == "exits":
        agent.finish()
    else:
        agent.kill()
    assert stored_ids(db) == expected
    expected += record_one(db)
    assert stored_ids(db) == expected
    assert_sound(db)


@pytest.mark.parametrize("resting", [False, True])
def test_a_backup_copied_in_under_several_writers_and_a_viewer_survives(db, tmp_path, start, resting):
    record_chat(backup := tmp_path / "backup.db", sessions=60)
    expected, agents = stored_ids(backup), [start(), start()]
    with Forensics(db_path=db) as f, closing(Reader(db)) as viewer:
        old = [*(key for agent in agents for key in agent.record()), f.decision("old")]
        assert viewer.head().seq == len(f.events()) + 6
        if resting:
            wait_for(lambda: alone(db) == old, 10)
            # Each writer checkpoints once as it comes to rest, and a copy that lands inside one is damaged.
            wait_for(lambda: time.time() - db.with_name(f"{db.name}-owner").stat().st_mtime > 1.5, 20)
        shutil.copyfile(backup, db)
        assert viewer.head().seq == len(expected)
        expected += [f.decision("new"), *(key for agent in agents for key in agent.record())]
        assert viewer.head().seq == len(expected)
    assert stored_ids(db) == expected
    assert_sound(db)


def test_a_message_that_a_restored_backup_lacks_is_stored_again(db, tmp_path):
    make_backup("same", db, backup := tmp_path / "backup.db")
    request = {"messages": [{"role": "user", "content": "sent before and after"}]}
    with Forensics(db_path=db) as f:
        f.llm_call(request)
        wait_for(lambda: alone(db) == stored_ids(db), 10)
        shutil.copyfile(backup, db)
        f.llm_call(request)
        assert f.events()[0].input_data == request
    assert_sound(db)


@pytest.mark.parametrize("kind", ["large", "same"])
def test_events_wait_while_a_backup_is_half_copied(db, tmp_path, kind):
    make_backup(kind, db, backup := tmp_path / "backup.db")
    expected, data = stored_ids(backup), backup.read_bytes()
    with Forensics(db_path=db) as f:
        f.decision("old")
        with db.open("wb", buffering=0) as copying:
            expected.append(f.decision("nothing copied yet"))
            copying.write(data[:40_000])
            expected.append(f.decision("half copied"))
            copying.write(data[40_000:])
        wait_for(f.store.flush)
    assert stored_ids(db) == expected
    assert_sound(db)


def test_a_file_that_is_only_touched_or_copied_with_its_folder_keeps_its_log(db, tmp_path_factory, start):
    agent = start()
    ids = agent.record()
    os.utime(db)
    ids += agent.record()
    agent.kill()
    copy = shutil.copytree(db.parent, tmp_path_factory.mktemp("copy") / "folder") / db.name
    shutil.copy(db, same := db.with_name("same.db"))
    same.replace(db)
    for path in (db, copy):
        assert stored_ids(path) == ids
        assert [*ids, *record_one(path)] == stored_ids(path)
        assert_sound(path)


def test_events_recorded_after_the_folder_has_gone_outlive_a_kill(db, tmp_path, tmp_path_factory, start):
    agent = start()
    before = agent.record()
    moved = tmp_path.rename(tmp_path_factory.mktemp("away") / "folder")
    after = agent.record()
    agent.kill()
    tmp_path.mkdir()
    assert [*after, *record_one(db)] == stored_ids(db)
    assert stored_ids(moved / db.name) == before


def test_a_log_deleted_under_a_writer_loses_nothing(db, start):
    agent = start()
    ids = agent.record()
    db.with_name(db.name + "-wal").unlink()
    wait_for(lambda: alone(db) == ids, 10)
    ids += agent.record()
    agent.kill()
    assert stored_ids(db) == ids


@pytest.mark.parametrize("put", [shutil.copyfile, os.replace], ids=["cp", "mv"])
def test_a_file_put_in_place_with_its_own_log_keeps_it(db, tmp_path, start, put):
    def crash():
        agent = start()
        ids = agent.record()
        agent.kill()
        return ids

    ids = crash()
    for suffix in ("", "-wal"):
        shutil.move(f"{db}{suffix}", tmp_path / f"saved{suffix}")
    crash()
    for suffix in ("", "-wal"):
        put(tmp_path / f"saved{suffix}", f"{db}{suffix}")
    assert stored_ids(db) == ids
    assert [*ids, *record_one(db)] == stored_ids(db)
