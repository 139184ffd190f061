import json
import os
import shutil

import pytest

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError, StoreError
from agent_forensics.index.folders import sidecar_folder
from agent_forensics.model.events import Event
from agent_forensics.triage.incidents import (
    incidents,
    occurrences,
    open_findings,
    open_occurrences,
    set_state,
)
from agent_forensics.triage.notes import add_note, marked_sessions, marks, set_bookmark
from tests.query.support import ago, unapproved


def current(casefile):
    casefile.refresh()
    return incidents(casefile)


def left_on(casefile, session_id):
    return [(mark.step, mark.note, mark.bookmarked) for mark in marks(casefile, casefile.session(session_id))]


def test_findings_of_one_kind_make_one_incident(f, casefile):
    for session, age in (("a", 1200), ("b", 1150), ("c", 0)):
        ago(f, age)
        unapproved(f, session)
    unapproved(f, "d", "drop_table")
    common, rare = current(casefile)
    assert (common.title, common.count, common.sessions) == ("Missing approval: delete_account", 3, 3)
    assert (common.state, common.worst.session_id, rare.subject) == ("open", "c", "drop_table")
    assert common.sparkline == [2, *[0] * 10, 1]
    assert common.last_seen - common.first_seen == pytest.approx(1200, abs=30)
    assert [found.session_id for found in occurrences(casefile, common.fingerprint)] == ["c", "b", "a"]


@pytest.mark.parametrize("clock_behind", [0, 9000, -9000])
def test_a_resolved_incident_reopens_when_it_recurs_whatever_the_agents_clock_says(f, casefile, clock_behind):
    ago(f, clock_behind)
    unapproved(f, "a")
    key = current(casefile)[0].fingerprint
    set_state(casefile, key, "acknowledged", "looking")
    assert len(open_findings(casefile, casefile.session("a"))) == 1
    set_state(casefile, key, "resolved")
    assert [(i.state, i.reopened, i.note) for i in current(casefile)] == [("resolved", False, "looking")]
    assert open_findings(casefile, casefile.session("a")) == open_occurrences(casefile) == []
    unapproved(f, "b")
    assert [(i.state, i.reopened, i.count) for i in current(casefile)] == [("open", True, 2)]
    assert [found.session_id for found in open_occurrences(casefile)] == ["b"]


def test_a_false_alarm_stops_counting_for_every_viewer_until_it_is_taken_back(f, db, casefile):
    unapproved(f, "a")
    key = current(casefile)[0].fingerprint
    with Casefile(db) as other:
        set_state(other, key, "false_alarm")
    unapproved(f, "b")
    assert [(i.state, i.count) for i in current(casefile)] == [("false_alarm", 2)]
    assert [summary.verdict for summary in casefile.sessions()] == ["ok", "ok"]
    assert (f.failure_stats()["total_failures"], f.classify("a")) == (0, [])
    set_state(casefile, key, "open")
    assert f.failure_stats()["total_failures"] == 2


def test_notes_and_bookmarks_are_no_steps_and_can_be_changed(f, casefile):
    unapproved(f, "a")
    session = casefile.session("a")
    add_note(casefile, session, 3, "first thought")
    add_note(casefile, session, 3, "ask ann@example.com")
    set_bookmark(casefile, session, 1)
    (bookmark, note) = left_on(casefile, "a")
    assert bookmark == (1, "", True) and note[1].startswith("ask [EMAIL:")
    assert len(f.events("a")) == 3 and marked_sessions(casefile) == ["a"]
    add_note(casefile, session, 3, " ")
    set_bookmark(casefile, session, 1, on=False)
    assert left_on(casefile, "a") == marked_sessions(casefile) == []
    with pytest.raises(ForensicsError, match="no step 4"):
        add_note(casefile, session, 4, "x")


def test_a_note_stays_on_an_event_whose_id_looks_like_a_card_number(f, casefile):
    f.store.save(Event("", "decision", "a", "pick", {}, {}, "", "s", "4111111111111111"))
    add_note(casefile, casefile.session("s"), 1, "odd")
    assert left_on(casefile, "s") == [(1, "odd", False)]


def test_a_note_finds_its_session_in_a_file_recorded_without_redaction(db):
    with Forensics(session="ann@example.com/1", db_path=db, redact=False) as plain:
        plain.decision("pick")
    with Casefile(db) as casefile:
        add_note(casefile, casefile.session(plain.session), 1, "bob@example.com")
        ((step, note, _),) = left_on(casefile, plain.session)
        assert step == 1 and note.startswith("[EMAIL:") and casefile.verify().ok


def test_triage_survives_a_rebuilt_sidecar_and_an_export(f, db, casefile, cli, tmp_path):
    unapproved(f, "earlier", "wipe_disk")
    unapproved(f, "a")
    unapproved(f, "a2", "drop_table")
    for incident in current(casefile):
        set_state(casefile, incident.fingerprint, "resolved", "mended")
    unapproved(f, "b")
    add_note(casefile, casefile.session("a"), 1, "the cause")
    shutil.rmtree(sidecar_folder(db))
    assert cli("export", "a", "a2", "b", "-o", tmp_path / "copy.db", "--db", db).exit_code == 0
    assert cli("export", "-o", tmp_path / "all.jsonl", "--db", db).exit_code == 0
    assert cli("import", tmp_path / "all.jsonl", "--db", tmp_path / "imported.db").exit_code == 0
    for path in (db, tmp_path / "copy.db", tmp_path / "imported.db"):
        with Casefile(path) as opened:
            states = {i.subject: (i.state, i.note) for i in current(opened)}
            assert (states["delete_account"], states["drop_table"]) == (
                ("open", "mended"),
                ("resolved", "mended"),
            )
            assert left_on(opened, "a") == [(1, "the cause", False)]
        assert cli("verify", "--db", path).exit_code == 0


def test_a_read_only_file_says_that_triage_cannot_be_saved(f, db, casefile, monkeypatch):
    unapproved(f, "a")
    f.close()
    db.chmod(0o400)
    if os.access(db, os.W_OK):  # root may write anything
        monkeypatch.setattr(os, "access", lambda path, mode: (path, mode) != (db, os.W_OK))
    with pytest.raises(StoreError, match=r"cannot be saved.*read-only"):
        set_state(casefile, current(casefile)[0].fingerprint, "resolved")
    assert current(casefile)[0].state == "open"


def test_incidents_on_the_command_line(f, db, cli):
    unapproved(f, "a")
    (listed,) = json.loads(cli("incidents", "--db", db, "--json").stdout)
    key = listed["fingerprint"][:6]
    assert listed["worst"]["session_id"] == "a" and key in cli("incidents", "--db", db).stdout
    assert (
        "false alarm" in cli("incidents", key, "--set", "false-alarm", "--note", "a drill", "--db", db).stderr
    )
    assert "Note: a drill" in cli("incidents", key, "--db", db).stdout
    assert cli("incidents", "--open", "--db", db, "--json").stdout.strip() == "[]"
    assert cli("incidents", "zzz", "--set", "open", "--db", db).exit_code == 2
    assert cli("incidents", "--set", "open", "--db", db).exit_code == 2
