"""Notes and triage on a file that is only viewed are there the next time."""

import json
import os
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.triage.incidents import incidents, set_state
from agent_forensics.triage.notes import add_note, marks
from forensics_tui.launch import _source
from tests.ingest.support import write_legacy
from tests.tui.support import investigating


def add_run(path, session, text="hello"):
    line = {"operation": "tool_call", "session_id": session, "tool_name": "delete_db", "input": {"why": text}}
    with path.open("a") as file:
        file.write(json.dumps(line) + "\n")
    return path


@contextmanager
def source_of(*files):
    with ExitStack() as stack:
        source = _source(stack, tuple(map(str, files)), None, None, None)
        source.mirror.wait()
        yield source


@contextmanager
def viewing(*files):
    with source_of(*files) as source, source.open() as casefile:
        casefile.refresh()
        yield casefile


def notes(casefile, session="a"):
    return [mark.note for mark in marks(casefile, casefile.session(session))]


def kept_bytes():
    files = [path for path in Path(os.environ["XDG_STATE_HOME"]).rglob("notes*") if path.is_file()]
    assert sys.platform == "win32" or all(path.stat().st_mode & 0o077 == 0 for path in files)
    return b"".join(path.read_bytes() for path in files)


@pytest.fixture
def log(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    return add_run(folder / "agent.jsonl", "a")


async def test_a_note_typed_in_the_app_is_there_after_the_file_has_grown(log):
    with source_of(log) as source:
        async with investigating(source) as user:
            await user.press("<enter>asuspicious<enter>")
            await user.until("saved")
    add_run(log, "a", "more")
    with source_of(log) as source:
        async with investigating(source) as user:
            await user.press("M")
            await user.until("suspicious")
    assert list(log.parent.iterdir()) == [log]


def test_a_resolved_incident_stays_so_until_it_happens_again(log):
    with viewing(log) as casefile:
        set_state(casefile, incidents(casefile)[0].fingerprint, "resolved", "rule restored")
    with viewing(log) as casefile:
        assert [(i.state, i.note) for i in incidents(casefile)] == [("resolved", "rule restored")]
    with viewing(add_run(log, "b")) as casefile:
        assert [(i.state, i.reopened) for i in incidents(casefile)] == [("open", True)]


def test_a_note_follows_its_file_and_a_false_alarm_covers_no_other(log, monkeypatch):
    other = add_run(log.with_name("other.jsonl"), "a")
    with viewing(log) as casefile:
        add_note(casefile, casefile.session("a"), 1, "mine")
        set_state(casefile, incidents(casefile)[0].fingerprint, "false_alarm")
    monkeypatch.chdir(log.parent)
    for files, expected in (
        ([log.name], (["mine"], "false_alarm")), ([log.parent], (["mine"], "open")), ([other], ([], "open")),
    ):  # fmt: skip
        with viewing(*files) as casefile:
            assert (notes(casefile), incidents(casefile)[0].state) == expected


def test_what_is_kept_is_redacted_private_and_erasable(log, cli):
    with viewing(log) as casefile:
        add_note(casefile, casefile.session("a"), 1, "first-wording")
        add_note(casefile, casefile.session("a"), 1, "second-wording, from ann@example.com")
        set_state(casefile, incidents(casefile)[0].fingerprint, "acknowledged", "third-wording")
    assert [text in kept_bytes() for text in (b"first-", b"second-", b"ann@")] == [False, True, False]
    assert "Erased 2 marks" in cli("forget", "--notes-on", log, "--yes").stderr
    assert b"-wording" not in kept_bytes()


def test_notes_come_along_into_an_import_and_go_when_it_is_forgotten(log, db, cli):
    with viewing(log) as casefile:
        add_note(casefile, casefile.session("a"), 1, "my-wording")
    for _ in range(2):
        cli("import", log, "--db", db)
    with Casefile(db) as casefile:
        assert (notes(casefile), len(casefile.ledger("a"))) == (["my-wording"], 1)
    assert cli("forget", "--session", "a", "--db", db, "--yes").exit_code == 0
    assert b"-wording" not in kept_bytes()


def test_a_0_4_database_keeps_them_through_commands_and_its_upgrade(db, cli):
    write_legacy(db, "a")
    before = db.read_bytes()
    with viewing(db) as casefile:
        add_note(casefile, casefile.session("a"), 1, "old news")
        fingerprint = incidents(casefile)[0].fingerprint
    assert cli("incidents", fingerprint, "--set", "acknowledged", "--db", db).exit_code == 0
    assert "old news" in cli("report", "a", "--db", db).stdout
    assert db.read_bytes() == before
    Forensics(db_path=db).close()
    with Casefile(db) as casefile:
        casefile.refresh()
        assert notes(casefile) == ["old news"]
        assert [i.state for i in incidents(casefile) if i.fingerprint == fingerprint] == ["acknowledged"]
