import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from tests.ingest.support import ADDRESS, FALSE_CLAIM, event_count, serious_findings, sessions, write_legacy

RECORD = "import sys, agent_forensics as a; a.Forensics('new', db_path=sys.argv[1]).decision('go')"
DIE_HALFWAY = f"""
import itertools, os
from agent_forensics.capture.encoder import Encoder
encode, calls = Encoder.encode, itertools.count()
Encoder.encode = lambda self, event: os._exit(9) if next(calls) == 11_000 else encode(self, event)
{RECORD}
"""


def ids_in(db):
    return [event.event_id for session in sessions(db).values() for event in session.events]


def bytes_beside(db):
    return b"".join(path.read_bytes() for path in db.parent.iterdir() if path.is_file())


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_recorder_upgrades_it_keeping_every_id_and_leaving_nothing_unredacted(journal, db):
    write_legacy(db, *(f"deleted-{n}" for n in range(500)))
    with closing(sqlite3.connect(db, isolation_level=None)) as connection:
        connection.executescript(
            f"PRAGMA journal_mode = {journal}; PRAGMA secure_delete = 0; DELETE FROM events"
        )
    ids = write_legacy(db, "b", "a")
    assert bytes_beside(db).count(ADDRESS.encode()) > 100
    with Forensics("b", db_path=db) as f:
        assert ADDRESS.encode() not in bytes_beside(db)
        assert [event.event_id for event in f.events()] == ids[:3]
    assert (ids_in(db), serious_findings(db).count(FALSE_CLAIM)) == (ids, 2)
    with Casefile(db) as casefile:
        assert casefile.verify().ok


def test_the_upgrade_redacts_as_that_recorder_does(db):
    write_legacy(db, "a")
    with Forensics("a", db_path=db, redact=False) as f:
        assert f.events()[0].input_data == {"customer": ADDRESS}


def test_processes_that_start_together_upgrade_it_once(db):
    ids = write_legacy(db, *map(str, range(1000)))
    recorders = [subprocess.Popen([sys.executable, "-c", RECORD, db]) for _ in range(3)]
    assert [recorder.wait() for recorder in recorders] == [0, 0, 0]
    Forensics(db_path=db).close()  # takes in whatever one of them had to leave waiting
    assert (ids_in(db)[:-3], len(sessions(db)["new"].events)) == (ids, 3)


def test_an_upgrade_that_is_killed_halfway_loses_nothing(db):
    ids = write_legacy(db, *map(str, range(4000)))
    assert subprocess.run([sys.executable, "-c", DIE_HALFWAY, db]).returncode == 9
    with closing(sqlite3.connect(db)) as connection:
        assert [key for key, _ in connection.execute("SELECT event_id, input_data FROM events")] == ids


def test_it_imports_and_the_reading_commands_work_on_it_without_changing_it(tmp_path, db, cli):
    ids = write_legacy(old := tmp_path / "old.db", "a")
    before = old.read_bytes()
    assert json.loads(cli("sessions", "--db", old, "--json").stdout)[0]["verdict"] == "failed"
    assert "has no hash chain" in cli("report", "a", "--format", "md", "-o", "-", "--db", old).stdout
    assert [cli(*verb, "--db", old).exit_code for verb in (["hold", "a"], ["verify"], ["prune"])] == [2, 2, 2]
    assert list(tmp_path.iterdir()) == [old]
    for _ in range(2):
        assert cli("import", old, "--db", db).exit_code == 0
    assert (ids_in(db), event_count(db), old.read_bytes()) == (ids, 3, before)
