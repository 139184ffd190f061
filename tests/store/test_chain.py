"""`verify` names the first edited, removed or reordered event or content."""

import json
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent_forensics import Forensics, StoreError
from tests.store.support import checked, record_chat, shell


@pytest.fixture
def chat(db):
    record_chat(db)
    return db


def test_an_untouched_file_verifies(chat, cli):
    result = cli("verify", "--db", chat)
    assert (result.exit_code, result.stdout) == (0, f"Intact: 24 events. Head: {checked(chat).head}\n")


@pytest.mark.parametrize(
    ("tampering", "says"),
    [
        (
            ["UPDATE events SET action = 'tool:other' WHERE seq IN (7, 11)"],
            "event 7 (tool_call_start .* was edited",
        ),
        (
            ["UPDATE events SET body = replace(body, '40', '4') WHERE seq >= 8"],
            "the content of event 8 .* was edited",
        ),
        (["UPDATE events SET body = NULL WHERE seq = 8"], "the content of event 8 .* was removed"),
        (
            ["UPDATE contents SET body = replace(body, 'question 0.1', 'x')"],
            "the content of event 5 .* was edited",
        ),
        (["DELETE FROM contents WHERE body LIKE '%question 1.0%'"], "a message of event 13 .* was removed"),
        (["DELETE FROM events WHERE seq IN (3, 4)"], "2 events removed before event 5 "),
        (["DELETE FROM events WHERE seq = 1"], "1 event removed before event 2 "),
        (["UPDATE events SET ledger = 1 WHERE seq = 3"], "event 3 .* was edited"),
        (
            [
                "UPDATE events SET seq = -seq WHERE seq IN (6, 7)",
                "UPDATE events SET seq = 13 + seq WHERE seq < 0",
            ],
            "event 6 .* was moved",
        ),
        (
            [
                "UPDATE events SET seq = -seq WHERE seq IN (4, 20)",
                "UPDATE events SET seq = 24 + seq WHERE seq < 0",
            ],
            "event 4 .* was moved",
        ),
    ],
)
def test_tampering_is_named(chat, cli, tampering, says):
    for statement in tampering:
        shell(chat, statement)
    result = cli("verify", "--db", chat)
    assert result.exit_code == 1
    first, _, last = says.partition(".*")
    assert result.stdout.startswith(f"Broken: {first}")
    assert last in result.stdout


def test_a_file_cut_short_is_caught_only_by_a_head_kept_elsewhere(chat, cli):
    head = json.loads(cli("verify", "--db", chat, "--json").stdout)["head"]
    with Forensics(db_path=chat) as f:
        f.decision("later")
    assert cli("verify", "--db", chat, "--head", head.upper()).exit_code == 0
    shell(chat, "DELETE FROM events WHERE seq > 20")
    assert cli("verify", "--db", chat).exit_code == 0
    assert cli("verify", "--db", chat, "--head", head).exit_code == 1
    assert cli("verify", "--db", chat, "--head", "").exit_code == 2


def test_a_keyed_chain_cannot_be_remade_or_extended_without_its_key(db, tmp_path, cli, monkeypatch):
    record_chat(db, chain_key="ours")
    record_chat(forged := tmp_path / "forged.db")
    with pytest.raises(StoreError, match="keyed chain"):
        Forensics(db_path=db)
    assert cli("verify", "--db", db).exit_code == 2
    assert "another key" in checked(db, key="theirs").problem

    monkeypatch.setenv("FORENSICS_CHAIN_KEY", "ours")
    assert cli("verify", "--db", db).exit_code == 0
    assert "not keyed" in checked(forged).problem
    shell(forged, "UPDATE file SET key_check = ?", shell(db, "SELECT key_check FROM file")[0][0])
    assert checked(forged).seq == 1


COLUMNS = [
    "stored_at",
    "session_id",
    "event_id",
    "timestamp",
    "event_type",
    "agent_id",
    "action",
    "meta",
    "digest",
    "link",
    "parts",
    "body",
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(
    st.integers(1, 24),
    st.sampled_from(COLUMNS),
    st.text(max_size=5) | st.binary(max_size=20) | st.integers(0, 9),
)
def test_any_change_to_any_cell_is_pinned_to_its_event(chat, tmp_path, seq, column, value):
    copy = shutil.copyfile(chat, tmp_path / "copy.db")
    shell(copy, f"UPDATE events SET {column} = ? WHERE seq = ?", value, seq)
    assert checked(copy).seq == seq
