"""What is on disk, and what happens with files that are not as they should be."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from agent_forensics import EventStore, Forensics, StoreError
from agent_forensics.store import reader
from tests.store.support import assert_sound, checked, record_chat, shell, stored_ids
from tests.support import wait_for


def test_a_closed_file_is_whole_private_and_plain_json(db):
    record_chat(db)
    assert [path.name for path in db.parent.iterdir()] == [db.name]
    assert shell(db, "PRAGMA journal_mode") == [("wal",)]
    assert shell(db, "SELECT body ->> 'output' FROM events WHERE seq = 4") == [('{"total":40}',)]
    if sys.platform != "win32":
        assert db.stat().st_mode & 0o777 == 0o600


def test_a_resent_message_is_stored_once_across_sessions_and_restarts(db):
    record_chat(db)
    record_chat(db)
    assert shell(db, "SELECT count(*) FROM contents") == [(1 + 2 * 3,)]


def test_a_conversation_ten_times_as_long_takes_about_ten_times_the_bytes(tmp_path):
    for turns in (30, 300):
        record_chat(tmp_path / f"{turns}.db", sessions=2, turns=turns)
    assert (tmp_path / "300.db").stat().st_size < 11 * (tmp_path / "30.db").stat().st_size


def test_opening_and_reading_leave_the_bytes_alone(db):
    record_chat(db)
    shell(db, "PRAGMA journal_mode = DELETE")
    before = db.read_bytes()
    with Forensics("s0", db_path=db) as f:
        assert len(f.events()) == 12
        f.classify()
    assert db.read_bytes() == before


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not replace an open file")
def test_a_finished_file_can_be_replaced_under_a_viewer(db, tmp_path):
    record_chat(other := tmp_path / "other.db", sessions=9)
    expected = stored_ids(other)
    with closing(reader.Reader(db)) as viewer:
        with Forensics(db_path=db) as f:
            f.decision("first file")
            assert viewer.head().seq == 1
        other.replace(db)
        assert viewer.head().seq == len(expected)
    assert stored_ids(db) == expected
    assert_sound(db)


def test_full_durability_syncs_every_commit(db):
    with EventStore(db) as store, store.edit() as connection:
        assert connection.execute("PRAGMA synchronous").fetchone() == (1,)
    with EventStore(db, durability="full") as store, store.edit() as connection:
        assert connection.execute("PRAGMA synchronous").fetchone() == (2,)


def test_every_sync_is_one_that_macos_passes_on_to_the_drive(db, monkeypatch):
    fcntl, flushed, statements, connect = pytest.importorskip("fcntl"), [], [], sqlite3.connect

    def traced(*arguments, **options):
        statements.append(own := [])
        (connection := connect(*arguments, **options)).set_trace_callback(own.append)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    with EventStore(db, durability="full") as store, store.edit() as connection:
        assert connection.execute("PRAGMA fullfsync").fetchone() == (1,)
    checkpointing = [own for own in statements if any("wal_checkpoint" in sql for sql in own)]
    assert checkpointing and all("PRAGMA fullfsync = ON" in own for own in checkpointing)

    with Forensics(db_path=db) as f, monkeypatch.context() as macos:
        macos.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        macos.setattr(fcntl, "fcntl", lambda _, command: flushed.append(command))
        macos.setattr(sys, "platform", "darwin")
        f.decision("step")
        assert wait_for(lambda: flushed)[0] == 51


@pytest.mark.parametrize("name", ["a b#c?d%20.db" if sys.platform != "win32" else "a b#c%20.db", "證據.db"])
def test_any_file_name_works(tmp_path, name):
    record_chat(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert_sound(tmp_path / name)


def test_a_newer_or_foreign_database_is_refused_unchanged(db, tmp_path, cli):
    record_chat(db)
    shell(db, "PRAGMA user_version = 2")
    shell(foreign := tmp_path / "shop.db", "CREATE TABLE orders (id)")
    for path, says in ((db, "newer version"), (foreign, "not one of agent events")):
        before = path.read_bytes()
        with pytest.raises(StoreError, match=says):
            Forensics(db_path=path)
        result = cli("sessions", "--db", path)
        assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
        assert says in result.stderr
        assert path.read_bytes() == before


@pytest.mark.parametrize("with_log", [False, True])
def test_a_file_in_a_read_only_folder_opens_with_all_its_events(db, tmp_path, monkeypatch, with_log):
    (frozen := tmp_path / "frozen").mkdir()
    record_chat(db)
    with Forensics(db_path=db) as f:
        if with_log:
            f.decision("only in the log")
            shutil.copy(f"{db}-wal", frozen)
        shutil.copy(db, frozen)
    if sys.platform == "linux" and os.geteuid() == 0:  # root writes anywhere, so refuse as SQLite would
        connect = reader.connect
        refused = tmp_path / "missing" / "x.db"
        monkeypatch.setattr(
            reader,
            "connect",
            lambda p, mode, *a: connect(refused if (p.parent, mode) == (frozen, "ro") else p, mode, *a),
        )
    frozen.chmod(0o500)
    try:
        assert len(stored_ids(frozen / db.name)) == 24 + with_log
    finally:
        frozen.chmod(0o700)


def test_a_cut_off_file_gets_a_clear_message_and_gives_up_what_it_still_has(db, tmp_path, cli):
    record_chat(db, sessions=40)
    whole = stored_ids(db)
    (cut := tmp_path / "cut.db").write_bytes(db.read_bytes()[: db.stat().st_size * 2 // 3])
    result = cli("sessions", "--db", cut)
    assert (result.exit_code, "forensics recover" in result.stderr) == (2, True)

    rescued = tmp_path / "rescued.db"
    assert cli("recover", "--db", cut, "-o", rescued).exit_code == 0
    ids = stored_ids(rescued)
    half = len(whole) // 2
    assert ids[:half] == whole[:half]
    assert set(ids) < set(whole)
    assert cli("sessions", "--db", rescued).exit_code == 0
    assert cli("recover", "--db", cut, "-o", rescued).exit_code == 2


def test_events_on_both_sides_of_a_damaged_page_are_recovered(db, tmp_path, cli):
    record_chat(db, sessions=40)
    whole = stored_ids(db)
    data = bytearray(db.read_bytes())
    page = data.rindex(b"answer 1", 0, len(data) // 2) // 4096 * 4096
    data[page : page + 4096] = bytes(4096)
    (damaged := tmp_path / "damaged.db").write_bytes(data)
    with closing(sqlite3.connect(damaged)) as connection, pytest.raises(sqlite3.DatabaseError):
        connection.execute("SELECT body FROM events").fetchall()

    result = cli("recover", "--db", damaged, "-o", rescued := tmp_path / "rescued.db")
    ids = stored_ids(rescued)
    assert (ids[0], ids[-1]) == (whole[0], whole[-1])
    assert 0 < len(whole) - len(ids) < 40
    assert f"{len(whole) - len(ids)} between them could not be read" in result.stderr
    assert "events removed before" in checked(rescued).problem
