import os
import random
import shutil
import tempfile
import threading
import time

import pytest

from agent_forensics import Forensics
from agent_forensics.analysis.config import Config
from agent_forensics.casefile import Casefile
from agent_forensics.index.folders import sidecar_folder
from agent_forensics.model.events import Event
from agent_forensics.query.search import search
from agent_forensics.query.sql import run_sql
from tests.query.support import bury, hits, unapproved
from tests.store.support import run
from tests.support import wait_for

SESSIONS = 60


def answers(casefile):
    casefile.refresh()
    failed = sum(summary.verdict == "failed" for summary in casefile.sessions())
    rows = run_sql(casefile, "SELECT count(*) FROM agent_logs WHERE tool_name = 'delete_account'").rows
    return failed, len(hits(casefile, "goodbye")), rows[0][0]


@pytest.fixture
def recorded(f):
    for number in range(SESSIONS):
        unapproved(f, f"run-{number}")
    bury(f, 1100)
    return (SESSIONS,) * 3


def overwrite(path, start, data):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(data)


HARM = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "not a database": lambda path: path.write_text("hello" * 500),
    "cut short": lambda path: os.truncate(path, path.stat().st_size // 2),
    "scribbled on": lambda path: overwrite(path, 16384, b"\xff" * (path.stat().st_size - 16384)),
}


@pytest.mark.parametrize("harm", HARM)
def test_a_harmed_sidecar_mends_itself(db, casefile, recorded, harm):
    assert answers(casefile) == recorded
    casefile.close()
    for path in sidecar_folder(db).glob("*.db"):
        HARM[harm](path)
    with Casefile(db) as fresh:
        assert answers(fresh) == recorded
    assert answers(casefile) == recorded


@pytest.mark.parametrize("is_open", [False, True], ids=["closed", "open"])
def test_zeros_anywhere_in_any_sidecar_change_no_answer(f, db, is_open):
    rng = random.Random(1)
    for number in range(8):
        unapproved(f, f"run-{number}")
        f.decision("note", " ".join(f"{rng.getrandbits(40):x}" for _ in range(2000)) + " needle")
    with Casefile(db) as casefile:
        for _ in range(25):
            assert (answers(casefile), len(hits(casefile, "needle"))) == ((8, 8, 8), 8)
            if not is_open:
                casefile.close()
            files = [path for path in sorted(sidecar_folder(db).iterdir()) if not path.name.endswith("-shm")]
            (path,) = rng.choices(files, [path.stat().st_size + 20_000 for path in files])
            overwrite(path, rng.randrange(0, path.stat().st_size, 8192), bytes(8192))


def test_a_sound_sidecar_is_not_built_again(db, casefile, recorded):
    script = "import sys, agent_forensics as a; f = a.Forensics(db_path=sys.argv[1]); f.failure_stats()"
    for ending in ("", "; import os; os._exit(0)", "; import os; os.fork() or os._exit(0)"):
        shutil.rmtree(sidecar_folder(db), ignore_errors=True)
        run(script + ending * hasattr(os, "fork"), db)
        for _ in range(2):
            assert casefile.session_count() > SESSIONS
            casefile.close()


def test_a_sidecar_deleted_in_the_middle_of_any_work_loses_nothing(db, casefile, recorded):
    steps = casefile.catch_up()
    assert not next(steps).complete
    shutil.rmtree(sidecar_folder(db))
    assert list(steps)[-1].complete
    count = casefile.session_count()
    shutil.rmtree(sidecar_folder(db))
    assert casefile.session_count() == count == len(casefile.reader.session_ids())
    seen = []
    for results in search(casefile, "goodbye"):
        if results.hits and not seen:
            shutil.rmtree(sidecar_folder(db))
        seen += [hit.session_id for hit in results.hits]
    assert seen == [f"run-{number}" for number in reversed(range(SESSIONS))]


def test_a_sidecar_of_other_or_later_evidence_is_not_believed(f, db, casefile, recorded, tmp_path):
    f.close()
    casefile.close()
    backup = shutil.copy(db, tmp_path / "backup.db")
    unapproved(f, "later")
    f.close()
    assert answers(casefile) == (SESSIONS + 1,) * 3
    with Forensics(db_path=tmp_path / "other.db") as other:
        unapproved(other, "only")
    for replacement, expected in ((backup, recorded), (tmp_path / "other.db", (1, 1, 1))):
        casefile.close()
        shutil.copy(replacement, db)
        assert answers(casefile) == expected


def test_erased_text_is_neither_found_nor_written_back_by_a_viewer_that_was_indexing(f, db, casefile, cli):
    f.store.append(Event("", "decision", "a", "pick", {"x": "quokka"}, {}, "", "s") for _ in range(4100))
    steps = casefile.engine.catch_up()
    for _ in range(3):
        assert not next(steps).complete
    assert cli("forget", "--session", "s", "--yes", "--db", db).exit_code == 0
    list(steps)
    assert not [path for path in sidecar_folder(db).iterdir() if b"quokka" in path.read_bytes()]
    assert hits(casefile, "quokka") == []


def test_viewers_share_a_sidecar_while_an_agent_writes(f, db, recorded):
    results, writing = [], True

    def view():
        with Casefile(db) as viewer:
            while writing:
                answers(viewer)
            results.append(answers(viewer))

    viewers = [threading.Thread(target=view) for _ in range(2)]
    for viewer in viewers:
        viewer.start()
    for number in range(SESSIONS):
        unapproved(f, f"live-{number}")
        time.sleep(0.003)  # spreads the writes over the viewers' steps
    writing = False
    for viewer in viewers:
        viewer.join()
    assert results == [(2 * SESSIONS,) * 3] * 2
    assert len(list(sidecar_folder(db).glob("*.db"))) == 2


def test_a_long_live_session_is_not_read_again_however_many_others_come_and_go(f, casefile, monkeypatch):
    f.store.append(Event("", "decision", "a", f"step {n}", {}, {}, "", "s") for n in range(4500))
    assert len(list(casefile.catch_up())) > 2  # and it can be interrupted
    answers(casefile)
    read, select = [], casefile.reader.select

    def counted(*arguments, **options):
        read.extend(events := select(*arguments, **options))
        return events

    monkeypatch.setattr(casefile.reader, "select", counted)
    for round_ in range(2):
        f.decision("another")
        f.store.append(Event("", "decision", "a", "x", {}, {}, "", f"short-{round_}-{n}") for n in range(150))
        answers(casefile)
    assert sum(event.session_id == "s" for event in read) == 2
    assert len(hits(casefile, "another")) == 2


def test_events_that_arrive_while_a_long_session_is_half_read_are_not_missed(f, casefile):
    f.store.append(Event("", "decision", "a", f"step {n}", {}, {}, "", "s") for n in range(2100))
    assert not next(casefile.load("s")).complete
    f.decision("late")
    casefile.refresh()
    assert casefile.sessions()[0].events == 2101


def test_a_call_that_hangs_changes_the_verdict_with_no_new_event(f, db):
    f.start("tool", "look")
    with Casefile(db, Config(quiet_seconds=0.3)) as casefile:
        casefile.refresh()
        wait_for(lambda: casefile.refresh() or casefile.sessions()[0].findings)
        assert casefile.sessions()[0].verdict != "running"


def test_a_private_sidecar_is_used_when_needed_and_removed_on_closing(f, db, tmp_path, monkeypatch):
    unapproved(f, "a")
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    sidecar_folder(db).write_text("something that stands in the way")
    with Casefile(db) as casefile:
        assert answers(casefile) == (1, 1, 1)
        assert list(scratch.iterdir())
    assert not list(scratch.iterdir())
    assert answers(casefile) == (1, 1, 1)
    casefile.close()


def test_what_other_settings_built_long_ago_is_removed(f, db):
    unapproved(f, "a")
    for repeats in (3, 4, 5):
        with Casefile(db, Config(repeats=repeats)) as casefile:
            casefile.refresh()
        if repeats == 3:
            for path in (old := list(sidecar_folder(db).iterdir())):
                os.utime(path, (0, 0))
    assert not any(path.exists() for path in old) and len(list(sidecar_folder(db).glob("*.db"))) == 2


def test_browsing_leaves_the_evidence_as_it_was(f, db, casefile, recorded):
    f.close()
    before = db.read_bytes()
    answers(casefile)
    casefile.close()
    assert db.read_bytes() == before
