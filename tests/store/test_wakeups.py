"""Followers sleep while their files are quiet, and are woken for each kind of change."""

import sys
import threading
import time

import pytest
import watchfiles

from agent_forensics import Forensics, wakeups
from agent_forensics.ingest.mirror import Mirror
from agent_forensics.store.reader import Reader
from agent_forensics.wakeups import Wakeups, database_files
from tests.support import wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems report less, or later")

ASLEEP = 4 * wakeups.BLIND_POLL


@pytest.fixture(autouse=True)
def _only_reports_wake(monkeypatch):
    monkeypatch.setattr(wakeups, "_watcher", wakeups._Watcher())
    monkeypatch.setattr(wakeups, "_START_SECONDS", 0)
    monkeypatch.setattr(wakeups, "SLOW_POLL", 3600)


class Sleeper(Wakeups):
    def __init__(self, files):
        self.woken = threading.Event()
        super().__init__(files, self.woken.set)

    def fall_asleep(self):
        self.wake()  # so that it takes long enough for reports that are on their way to arrive
        wait_for(lambda: self.pause() > ASLEEP)
        self.woken.clear()

    def wakes_for(self, change):
        self.fall_asleep()
        change()
        return self.woken.wait(10)


def test_a_commit_wakes_and_neighbours_and_reading_do_not(db, cli):
    with Forensics(db_path=db) as f, Sleeper(database_files(db)) as sleeper:
        assert sleeper.wakes_for(lambda: f.decision("first"))
    cli("sessions", "--db", db)
    with Sleeper(database_files(db)) as sleeper:
        reader = Reader(db)
        reader.head()
        sleeper.fall_asleep()
        reader.head()
        (db.parent / "other.log").write_text("noise")
        (db.parent / f"{db.name}.index" / "more.db").write_text("derived")
        assert not sleeper.woken.wait(0.4)


def test_a_file_that_appears_in_a_new_folder_or_is_replaced_wakes(tmp_path):
    file, other = tmp_path / "a" / "b" / "file", tmp_path / "other"
    other.write_text("new")
    with Sleeper([file]) as sleeper:
        assert sleeper.wakes_for(lambda: file.parent.mkdir(parents=True))
        assert sleeper.wakes_for(file.touch)
        assert sleeper.wakes_for(lambda: other.replace(file))


def test_a_write_to_a_links_target_wakes(tmp_path, db):
    link = tmp_path / "links" / "current.db"
    link.parent.mkdir()
    link.symlink_to(db)
    with Forensics(db_path=db) as f, Sleeper(database_files(link)) as sleeper:
        assert sleeper.wakes_for(lambda: f.decision("first"))


def test_a_report_is_followed_by_more_looks_as_its_commit_may_not_show_yet(db):
    with Sleeper([db]) as sleeper:
        sleeper.fall_asleep()
        before = time.monotonic()
        assert sleeper.wakes_for(db.touch)
        assert sleeper.pause() <= max(time.monotonic() - before, wakeups.QUICK_POLL)


def test_a_file_whose_changes_go_unreported_is_polled_until_one_is_reported(db, monkeypatch):
    monkeypatch.setattr(wakeups, "_FLOWING_SECONDS", 0)
    with Sleeper([db]) as sleeper:
        sleeper.fall_asleep()
        sleeper.changed()
        assert sleeper.pause() == wakeups.BLIND_POLL
        db.touch()
        sleeper.fall_asleep()


def test_at_the_systems_limit_it_polls_and_tries_again(db, monkeypatch):
    real, tries, refused = watchfiles.watch, [], threading.Event()

    def watch(*folders, **options):
        tries.append(folders)
        if not refused.is_set():
            raise OSError("OS file watch limit reached")
        return real(*folders, **options)

    monkeypatch.setattr(watchfiles, "watch", watch)
    monkeypatch.setattr(wakeups, "_REST_SECONDS", 0.3)
    with Sleeper([db]) as sleeper:
        wait_for(lambda: len(tries) > 1)
        assert sleeper.pause() < ASLEEP
        refused.set()
        assert sleeper.wakes_for(db.touch)


def test_a_busy_folder_is_polled_instead_of_watched(db, monkeypatch):
    monkeypatch.setattr(wakeups, "_BUSY_SECONDS", 0.1)
    with Sleeper([db]) as sleeper:
        sleeper.fall_asleep()
        wait_for(lambda: (db.parent / "noise").touch() or not wakeups._watcher.working)
        assert sleeper.pause() <= wakeups.BLIND_POLL


def test_a_followed_folder_wakes_for_a_file_in_a_new_subfolder(tmp_path, monkeypatch):
    monkeypatch.setattr(wakeups, "_FLOWING_SECONDS", 0)
    monkeypatch.setattr(Wakeups, "pause", lambda *_: 3600)
    day = tmp_path / "2026" / "03"
    with Mirror([tmp_path]) as mirror:
        wait_for(lambda: wakeups._watcher.working)
        time.sleep(0.3)
        day.mkdir(parents=True)
        wait_for(lambda: str(day) in wakeups._watcher._ancestors)
        time.sleep(0.3)
        (day / "chat.jsonl").write_text('{"id": "late", "messages": [{"role": "user", "content": "hi"}]}\n')
        assert wait_for(Reader(mirror.path).session_ids) == ["late"]
