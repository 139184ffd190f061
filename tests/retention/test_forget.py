import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from agent_forensics import Forensics
from agent_forensics.capture.encoder import encoder_for
from agent_forensics.casefile import Casefile
from agent_forensics.model.events import Event, now_iso
from agent_forensics.retention import scrub, sweep
from agent_forensics.store.event_store import EventStore
from agent_forensics.store.spool import Spool
from agent_forensics.triage.notes import add_note
from tests.retention.support import (
    PROMPT,
    as_json,
    conversation,
    false_claim,
    intact,
    omissions,
    places_holding,
    record,
    session_of,
    sidecars,
)  # fmt: skip

ERASED = {("llm", "erased"), ("tool", "erased")}


def test_the_bytes_go_though_an_agent_and_a_viewer_have_the_file_open(db, cli):
    with Forensics(session="ann", db_path=db) as agent, Casefile(db) as viewer:
        conversation(agent, "ann")
        false_claim(agent)
        agent.session = "bob"
        conversation(agent, "bob")
        add_note(viewer, viewer.session("ann"), 1, "she wrote asked-ann")
        viewer.refresh()
        assert as_json(cli("search", "found-ann", "--db", db, "--json"))
        assert f"{db.name}-wal" in places_holding(db, "asked-ann")
        assert sidecars(db)

        assert cli("forget", "--session", "ann", "--db", db, "--yes").exit_code == 0

        for text in ("asked-ann", "said-ann", "found-ann", "Wilhelmina", "gateway-said-no"):
            assert places_holding(db, text) == []
        assert {event.omitted for event in viewer.session("ann").events} == {"erased"}
        assert viewer.session("ann").summary().verdict == "failed"
        assert viewer.session("bob").events[0].input_data["messages"][0]["content"] == PROMPT
        conversation(agent, "ann")  # the same messages again, which the agent had seen stored
        assert "asked-ann" in viewer.session("bob").events[-4].input_data["messages"][1]["content"]
    assert intact(db)


def test_a_user_is_found_by_an_id_that_was_redacted(db, cli):
    record(db, "first", 1, user_id="Ann@example.com")
    record(db, "ann@example.com/2", 1, user_id="ann@example.com")
    record(db, "other", 1, user_id="bob@example.com")
    result = as_json(cli("forget", "--user", "ann@example.com", "--db", db, "--yes", "--json"))
    assert [session["events"] for session in result["sessions"]] == [8, 8]
    assert omissions(db, "first") == omissions(db, "ann@example.com/2") == ERASED
    assert omissions(db, "other") == {("llm", None), ("tool", None)}


def test_a_session_shared_with_another_user_is_pointed_out(db, cli):
    record(db, "shared", 1, user_id="ann")
    record(db, "shared", 1, user_id="bob")
    result = cli("forget", "--user", "ann", "--db", db, "--dry-run")
    assert "Other users' steps are erased too" in result.output
    assert places_holding(db, "said-shared")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--session", "free", "--session", "held", "--yes"), "is on hold"),
        (("--session", "free", "--session", "typo", "--yes"), "no session named"),
        (("--user", "nobody@example.com", "--yes"), "redaction key"),
        (("--session", "free"), "--yes"),
        (("--yes",), "name what to erase"),
    ],
)
def test_a_refusal_erases_nothing(db, cli, arguments, cause):
    record(db, "free", 1)
    record(db, "held", 1)
    cli("hold", "held", "--db", db)
    result = cli("forget", "--db", db, *arguments)
    assert (result.exit_code, cause in result.output) == (2, True)
    assert omissions(db, "free") == {("llm", None), ("tool", None)}


def test_events_left_in_the_spool_are_erased_too(db, cli):
    record(db, "other", 1)
    event = Event(
        now_iso(), "decision", "agent", "plan", {"text": "spooled-secret"}, {}, "", "ann", user_id="ann"
    )
    Spool(db).add([encoder_for(None).encode(event)])
    assert cli("forget", "--user", "ann", "--db", db, "--yes").exit_code == 0
    assert places_holding(db, "spooled-secret") == []
    assert omissions(db, "ann") == {("decision", "erased")}


def test_importing_again_brings_nothing_back(db, cli, tmp_path_factory):
    chat = tmp_path_factory.mktemp("source") / "chat.jsonl"
    turns = [
        ("system", PROMPT + "imported-secret"),
        ("user", "imported-secret"),
        ("assistant", "imported-secret"),
    ]
    chat.write_text(json.dumps({"id": "ann", "messages": [{"role": r, "content": c} for r, c in turns]}))
    cli("import", chat, "--db", db)
    cli("forget", "--session", "ann", "--db", db, "--yes")
    assert cli("import", chat, "--db", db).exit_code == 0
    assert places_holding(db, "imported-secret") == []


def test_a_reader_in_the_way_is_reported_and_a_second_run_finishes(db, cli, monkeypatch):
    record(db, "ann", 1)
    monkeypatch.setattr(scrub, "PATIENCE_SECONDS", 0.2)
    with closing(sqlite3.connect(db, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM events").fetchall()
        result = cli("forget", "--session", "ann", "--db", db, "--yes")
        assert result.exit_code == 1
        assert "may still be on disk" in result.output
        assert "Erased" not in result.output
        assert places_holding(db, "said-ann")
        reader.execute("COMMIT")
        assert cli("forget", "--session", "ann", "--db", db, "--yes").exit_code == 0
        assert places_holding(db, "said-ann") == []
    with Casefile(db) as casefile:
        assert [e.action for e in casefile.ledger("ann")] == ["erased:all:8"]


def test_a_message_sent_again_during_the_sweep_stays(db, cli, monkeypatch):
    record(db, "ann", 1)
    marked = sweep._used_contents

    def while_an_agent_writes(*arguments):
        used = marked(*arguments)
        record(db, "later", 0, lambda f: conversation(f, "ann"))
        return used

    monkeypatch.setattr(sweep, "_used_contents", while_an_agent_writes)
    cli("forget", "--session", "ann", "--db", db, "--yes")
    assert intact(db)
    assert session_of(db, "later").events[0].input_data["messages"][0]["content"] == PROMPT


def test_a_keyed_chain_needs_its_key_and_still_verifies(db, cli, monkeypatch):
    monkeypatch.setenv("FORENSICS_CHAIN_KEY", "key")
    record(db, "ann", 1)
    monkeypatch.delenv("FORENSICS_CHAIN_KEY")
    assert "FORENSICS_CHAIN_KEY" in cli("forget", "--session", "ann", "--db", db, "--yes").output
    monkeypatch.setenv("FORENSICS_CHAIN_KEY", "key")
    cli("forget", "--session", "ann", "--db", db, "--yes")
    assert omissions(db, "ann") == ERASED
    assert intact(db)


AGENT = """
import itertools, os, sys, time
from agent_forensics import Forensics
with Forensics(session="live", db_path=sys.argv[1]) as f:
    for n in itertools.count(1):
        f.llm_call(input={"messages": [{"role": "system", "content": sys.argv[2]}]}, output=str(n))
        if n == 1:
            print(flush=True)
        if os.path.exists(sys.argv[3]):
            break
        time.sleep(0.004)
print(n)
"""
DYING = """
import os, sys
from agent_forensics.cli import main
from agent_forensics.retention import removal, scrub, sweep
removal.ROWS_PER_COMMIT = 10
module, name = {"removal": removal.time, "sweep": sweep, "scrub": scrub}[sys.argv[1]], sys.argv[2]
if module is removal.time:
    module = removal.time = type("time", (), {})
setattr(module, name, lambda *_: os._exit(9))
main(sys.argv[3:])
"""


def test_killed_at_each_stage_beside_a_running_agent(db, cli, tmp_path_factory):
    for n in range(6):
        record(db, f"cold{n}", 100)
    stop = tmp_path_factory.mktemp("signal") / "stop"
    agent = subprocess.Popen(
        [sys.executable, "-c", AGENT, db, PROMPT, stop], stdout=subprocess.PIPE, text=True
    )
    try:
        agent.stdout.readline()
        for stage in ("removal sleep", "sweep compress", "scrub _empty_log", "scrub remove_sidecars"):
            command = [sys.executable, "-c", DYING, *stage.split(), "prune", "--db", db, "--yes"]
            assert subprocess.run(command, capture_output=True).returncode == 9
            assert intact(db)
        assert "An earlier run was stopped" in cli("prune", "--db", db, "--yes").output
        for text in ("asked-cold", "said-cold", "found-cold"):
            assert places_holding(db, text) == []
    finally:
        stop.touch()
        calls = int(agent.communicate()[0])
    with EventStore(db) as store:
        answers = [e.output_data["response"] for e in store.get_session_events("live")[1::2]]
    assert answers == [str(n) for n in range(1, calls + 1)]
    assert intact(db)
