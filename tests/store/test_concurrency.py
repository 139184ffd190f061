"""Every id that was returned is stored, once."""

import gc
import os
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest

from agent_forensics import Forensics
from tests.store.support import assert_sound, python, run, stored_ids
from tests.support import wait_for

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")


def assert_stored_once(db, ids):
    Forensics(db_path=db).close()  # stores anything that a dead writer left waiting
    assert sorted(stored_ids(db)) == sorted(ids)
    assert_sound(db)


def test_eight_threads_on_one_object(db):
    with Forensics(db_path=db) as f, ThreadPoolExecutor(8) as pool:
        per_thread = list(pool.map(lambda _: [f.decision("step") for _ in range(200)], range(8)))
    assert_stored_once(db, [key for ids in per_thread for key in ids])
    order = {key: place for place, key in enumerate(stored_ids(db))}
    assert all(ids == sorted(ids, key=order.get) for ids in per_thread)


def test_eight_processes_create_and_fill_one_file_and_die_abruptly(db):
    script = """
import os, sys, agent_forensics
f = agent_forensics.Forensics(db_path=sys.argv[1])
for _ in range(150): print(f.decision("step"))
os._exit(1)
"""
    processes = [python(script, db) for _ in range(8)]
    ids = [key for process in processes for key in process.communicate()[0].split()]
    assert len(ids) == 1200
    assert_stored_once(db, ids)


@needs_fork
def test_a_forked_child_records_even_after_its_parent_has_closed_and_gone(db):
    script = """
import os, sys, threading, warnings, agent_forensics
warnings.simplefilter("ignore")
f = agent_forensics.Forensics(db_path=sys.argv[1])
def record(count):
    for _ in range(count): os.write(1, f.decision("step").encode() + b"\\n")
busy = threading.Thread(target=record, args=(300,))
busy.start()
record(1), f.events(), f.classify()
parent_gone, held_by_parent = os.pipe()
for _ in range(3):
    if os.fork() == 0:
        os.close(held_by_parent)
        record(50)
        os.read(parent_gone, 1)
        record(50)
        os._exit(0)
busy.join()
f.close()
"""
    ids = run(script, db)
    assert len(ids) == 601
    assert_stored_once(db, ids)


@needs_fork
def test_recording_from_a_signal_handler_in_the_middle_of_a_call(db):
    script = """
import signal, sys, agent_forensics
f = agent_forensics.Forensics(db_path=sys.argv[1])
ids = []
def interrupt(*_):
    ids.append(f.decision("signal"))
    if len(ids) < 1400: signal.setitimer(signal.ITIMER_REAL, 0.002)
signal.signal(signal.SIGALRM, interrupt)
interrupt()
for _ in range(1500): ids.append(f.decision("step"))
signal.signal(signal.SIGALRM, signal.SIG_IGN)
print(*ids)
"""
    ids = run(script, db)
    assert len(ids) > 1501
    assert_stored_once(db, ids)


def test_a_long_read_does_not_hold_up_writers(db):
    with Forensics(db_path=db) as f:
        ids = [f.decision("first")]
        with closing(sqlite3.connect(db, isolation_level=None)) as viewer:
            viewer.execute("BEGIN")
            viewer.execute("SELECT * FROM events").fetchall()
            ids += [f.decision("step") for _ in range(1500)]
            assert stored_ids(db) == ids


def test_the_log_is_reused_instead_of_growing(db):
    with Forensics(db_path=db) as f:
        writer = f.store.writer
        for _ in range(4):
            for _ in range(1100):
                f.decision("step")
            wait_for(lambda: not writer.overgrown)
        assert Path(f"{db}-wal").stat().st_size < 24 << 20


@pytest.mark.skipif(sys.platform != "linux", reason="handles are counted through /proc")
@pytest.mark.parametrize("closes", [True, False])
def test_a_recorder_per_request_leaks_no_handles_or_threads(tmp_path, closes):
    def handles():
        count = 0
        for link in Path("/proc/self/fd").iterdir():
            with suppress(FileNotFoundError):  # closed meanwhile
                count += tmp_path in link.readlink().parents
        return count

    threads = threading.active_count()
    for request in range(300):
        f = Forensics(f"request-{request}", db_path=tmp_path / f"{request % 2 * request // 10}.db")
        f.prompt_state("Be brief.")
        with f.tool("lookup"):
            pass
        if closes:
            f.close()
        assert handles() < 80
        assert threading.active_count() <= threads + 1
    del f
    gc.collect()
    wait_for(lambda: handles() == 0 and threading.active_count() <= threads)
