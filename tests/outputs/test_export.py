import csv
import dataclasses
import json
import sqlite3
from contextlib import closing

import pytest

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError
from agent_forensics.outputs.export.lines import decode_record
from agent_forensics.outputs.files import private_file
from agent_forensics.triage.incidents import open_findings, set_state
from agent_forensics.triage.notes import add_note, marks
from tests.outputs.support import NO_CONTENT, everywhere, false_claim, healthy, shop
from tests.store.support import record_chat, shell


@pytest.fixture
def annotated(db):
    with Casefile(shop(db)) as casefile:
        for name, state in (("failed", "resolved"), ("warning", "acknowledged")):
            session = casefile.session(name)
            add_note(casefile, session, 1, f"note on {name}")
            set_state(casefile, session.findings()[0].fingerprint, state, f"decision on {name}")
    return db


def contents(path):
    with Casefile(path) as casefile:
        events = [event for name in casefile.reader.session_ids() for event in casefile.session(name).events]
        return [
            [dataclasses.replace(e, seq=None, stored_at=None) for e in rows]
            for rows in (events, casefile.ledger())
        ]


def test_json_lines_import_back_whole(annotated, cli, tmp_path):
    with Forensics("odd", db_path=annotated, llm_log=NO_CONTENT, user_id="u1") as f:
        everywhere(f, "ann@example.com \u2028 \x9b head\x00tail 退款")
        f.tool_call(
            "count", input={"n": 2**53 + 1, "forensics": 1}, output=0, error=ValueError("no"), cost_usd=0.5
        )
    lines, copy = tmp_path / "all.jsonl", tmp_path / "copy.db"
    assert cli("export", "--db", annotated, "-o", lines).exit_code == 0
    for _ in range(2):
        assert cli("import", lines, "--db", copy).exit_code == 0
    events, entries = contents(annotated)
    assert contents(copy) == [events, entries]
    assert "sampled" in {event.omitted for event in events}
    assert len(lines.read_text("utf-8").splitlines()) == len(events) + len(entries)
    assert cli("export", "--db", annotated).stdout_bytes == lines.read_bytes()


@pytest.mark.parametrize("name", ["copy.db", "copy.jsonl"])
def test_a_forgotten_session_keeps_its_marks_and_its_verdict(db, cli, tmp_path, name):
    assert cli("forget", "--session", "failed", "--yes", "--db", shop(db)).exit_code == 0
    copy = tmp_path / "copy.db"
    cli("export", "failed", "--db", db, "-o", tmp_path / name)
    if name != copy.name:
        cli("import", tmp_path / name, "--db", copy)
    with Casefile(db) as source, Casefile(copy) as casefile:
        assert {event.omitted for event in casefile.session("failed").events} == {"erased"}
        assert casefile.session("failed").findings() == source.session("failed").findings()
        assert casefile.verify().ok
    assert "**Erased:** 5 steps" in cli("report", "failed", "--db", copy).stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"forensics": 2}, "upgrade"),
        ({"input_tokens": "many"}, "input_tokens"),
        ({"event_id": ""}, "event_id"),
    ],
)
def test_a_bad_line_is_refused_with_its_cause(change, message):
    with pytest.raises(ForensicsError, match=message):
        decode_record({"forensics": 1, "event_type": "decision", "session_id": "s", "event_id": "e"} | change)


def test_a_database_holds_the_chosen_sessions_with_their_notes_and_no_byte_of_others(
    annotated, cli, tmp_path
):
    copy = tmp_path / "out" / "case.db"
    assert cli("export", "failed", "--db", annotated, "-o", copy).exit_code == 0
    assert list(copy.parent.iterdir()) == [copy]
    data = copy.read_bytes()
    assert b"decision on failed" in data
    assert not any(other in data for other in (b"warning", b"has shipped", b"similarity"))
    assert cli("verify", "--db", copy).stdout.startswith("Intact")
    with Casefile(copy) as casefile, Casefile(annotated) as source:
        session = casefile.session("failed")
        assert [mark.note for mark in marks(casefile, session)] == ["note on failed"]
        assert session.findings() == source.session("failed").findings()
        assert open_findings(casefile, session) == []
        assert casefile.ledger()[-1].action == f"verified:{source.head().link}"


def test_a_copy_of_a_keyed_file_verifies_without_the_key(db, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("FORENSICS_CHAIN_KEY", "ours")
    cli("export", "--db", shop(db), "-o", tmp_path / "case.db")
    monkeypatch.delenv("FORENSICS_CHAIN_KEY")
    assert cli("verify", "--db", tmp_path / "case.db").exit_code == 0


def test_altered_evidence_is_not_given_a_fresh_chain(db, cli, tmp_path):
    with closing(sqlite3.connect(shop(db))) as connection, connection:
        connection.execute("UPDATE events SET body = replace(body, 'declined', 'accepted')")
    result = cli("export", "failed", "--db", db, "-o", tmp_path / "case.db")
    assert (result.exit_code, "was edited" in result.stderr) == (1, True)
    assert not (tmp_path / "case.db").exists()


def test_sessions_are_chosen_by_name_or_by_query(db, cli):
    def exported(*arguments):
        return {
            json.loads(line)["session_id"]
            for line in cli("export", *arguments, "--db", db).stdout.splitlines()
        }

    shop(db)
    assert exported("--query", "tool:get_order") == {"ok"}
    assert exported("warning", "--query", "status:error") == {"warning", "failed"}
    assert cli("export", "--query", "tool:nothing", "--db", db).exit_code == 2
    assert cli("export", "--query", "", "--db", db).exit_code == 2


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-1+2", "@SUM(A1)", " =1", "\t=1", "\r=1", "＝1", 'a;=1,"|\n=2']
)
def test_no_csv_cell_is_a_formula(db, cli, tmp_path, text):
    with Forensics(text, text, db) as f:
        everywhere(f, text)
        operations = len(f.analyse().operations)
    cli("export", "--db", db, "-o", tmp_path / "steps.csv")
    with (tmp_path / "steps.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == operations
    assert rows[0]["session_id"].endswith(text.lstrip("\r"))
    assert not any(cell.lstrip().startswith(tuple("=+-@＝")) for row in rows for cell in row.values())


def test_csv_keeps_numbers_and_fits_a_spreadsheets_cell(db, cli):
    with Forensics("s", db_path=db) as f:
        healthy(f)
        f.tool_call("balance", input={"text": "退款 " * 20_000}, output=-5, duration_ms=12.5)
    row = list(csv.DictReader(cli("export", "-f", "csv", "--db", db).stdout.splitlines()))[-1]
    assert (row["tool_name"], row["duration_ms"], row["output"], row["cost_usd"]) == (
        "balance",
        "12.5",
        "-5",
        "",
    )
    assert len(row["input"]) < 32_767
    assert "[cut: " in row["input"]


def test_a_recurrence_is_still_open_in_the_copy(annotated, cli, tmp_path):
    with Forensics("again", "billing", annotated) as f:
        false_claim(f)
    cli("export", "failed", "again", "--db", annotated, "-o", tmp_path / "case.db")
    checked = json.loads(cli("check", "--json", "--db", tmp_path / "case.db").stdout)["sessions"]
    assert {row["session_id"]: row["passed"] for row in checked} == {"failed": True, "again": False}


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "steps.csv"
    path.write_text("the old export")
    with pytest.raises(KeyboardInterrupt), private_file(path) as stream:
        stream.write(b"half of the n")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["the old export"]


def test_a_whole_file_is_exported_with_its_chain(db, tmp_path, cli):
    record_chat(db)
    cli("forget", "--session", "s0", "--db", db, "--yes")
    head = json.loads(cli("verify", "--db", db, "--json").stdout)["head"]
    assert cli("export", "--db", db, "-o", copy := tmp_path / "copy.db").exit_code == 0
    assert cli("verify", "--db", copy, "--head", head).exit_code == 0
    assert b"question 0." not in copy.read_bytes() and b"question 1." in copy.read_bytes()
    assert cli("forget", "--session", "s1", "--db", copy, "--yes").exit_code == 0
    assert b"question 1." not in copy.read_bytes()


def test_verify_says_when_events_came_from_a_broken_chain(db, tmp_path, cli):
    record_chat(broken := tmp_path / "broken.db")
    shell(broken, "UPDATE events SET action = 'edited' WHERE seq = 2")
    cli("import", broken, "--db", db)
    assert "copied from a file whose chain was broken" in cli("verify", "--db", db).stderr
