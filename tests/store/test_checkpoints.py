"""A check from checkpoints must find all that a check of every row does."""

import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent_forensics import Forensics
from agent_forensics.store import chain, checkpoints, verify
from agent_forensics.store.places import state_folder
from tests.store.support import checked, record_chat, shell
from tests.store.test_chain import COLUMNS

VALUES = st.none() | st.text(max_size=5) | st.binary(max_size=20) | st.integers(0, 9)


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(verify, "PAGE", 5)


@pytest.fixture
def chat(db):
    """24 events, of which the first 20 have checkpoints."""
    record_chat(db)
    assert checked(db, checkpoints=True).ok
    return db


@pytest.fixture
def walked(monkeypatch):
    """The rows whose links have been worked out."""
    rows, next_link = [], chain.next_link
    monkeypatch.setattr(chain, "next_link", lambda *given: rows.append(given[1][0]) or next_link(*given))
    return rows


def test_a_report_walks_only_what_has_no_checkpoint_but_verify_walks_all(chat, cli, walked):
    assert "Intact. Its head" in cli("report", "s0", "--db", chat).stdout
    assert walked == [21, 22, 23, 24]
    with Forensics(db_path=chat) as f:
        f.tool_call("later", output="ok")
    for expected in (range(21, 27), [26]):
        walked.clear()
        assert checked(chat, checkpoints=True).ok
        assert walked == list(expected)
    walked.clear()
    assert cli("verify", "--db", chat).exit_code == 0
    assert walked == list(range(1, 27))


@pytest.mark.parametrize(
    "tampering",
    [
        "UPDATE events SET session_id = 'elsewhere' WHERE seq = 7",
        "UPDATE events SET ledger = 1 WHERE seq = 3",
        "UPDATE events SET action = CAST(action AS BLOB) WHERE seq = 3",
        "UPDATE events SET seq = -1 WHERE seq = 1",
        "UPDATE events SET body = NULL WHERE seq = 8",
        "UPDATE contents SET body = replace(body, 'question 1.1', 'question 1.2')",
        "UPDATE contents SET id = id + 100 WHERE id = 2",
        "DELETE FROM contents WHERE id = 1",
        "DELETE FROM events WHERE seq = 10",
        "DELETE FROM events WHERE seq BETWEEN 6 AND 10",
        "DELETE FROM events WHERE seq <= 5",
        "UPDATE file SET id = 'another'",
    ],
)
def test_tampering_behind_a_checkpoint_is_named_as_it_is_without(chat, cli, tampering):
    shell(chat, tampering)
    assert not checked(chat).ok
    for _ in range(2):  # a page that failed gets no checkpoint
        assert checked(chat, checkpoints=True) == checked(chat)
    assert "Evidence altered" in cli("report", "s1", "--db", chat).stdout


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.integers(1, 24), st.sampled_from(COLUMNS), VALUES, st.integers(0, 12))
def test_any_change_to_any_cell_gives_the_same_result(chat, tmp_path, seq, column, value, after):
    copy = shutil.copyfile(chat, tmp_path / "copy.db")
    shell(copy, f"UPDATE OR IGNORE events SET {column} = ? WHERE seq = ?", value, seq)
    assert checked(copy, after=after, checkpoints=True) == checked(copy, after=after)


def test_a_kept_head_is_looked_for_behind_checkpoints(chat):
    ((link,),) = shell(chat, "SELECT link FROM events WHERE seq = 8")
    assert checked(chat, head=link.hex(), checkpoints=True).ok
    assert not checked(chat, head="00" * 20, checkpoints=True).ok


def test_an_erasure_passes_only_while_its_entry_is_there(chat, cli):
    assert cli("forget", "--session", "s0", "--yes", "--db", chat).exit_code == 0
    assert checked(chat, checkpoints=True).ok
    shell(chat, "DELETE FROM events WHERE seq > 24")
    assert "content of event 1 " in checked(chat, checkpoints=True).problem


def test_a_checkpoint_of_a_keyed_chain_counts_only_if_it_was_made_with_the_key(db, monkeypatch):
    record_chat(db, chain_key="ours")
    shell(db, "UPDATE events SET action = 'tool:other' WHERE seq = 7")
    with monkeypatch.context() as lax:
        lax.setattr(verify._Walk, "_step", lambda walk, _, row: vars(walk).update(seq=row[0], link=row[11]))
        lax.setattr(verify, "Checkpoints", lambda file_id, _: checkpoints.Checkpoints(file_id, None))
        assert checked(db, key="ours", checkpoints=True).ok
    assert checked(db, key="ours", checkpoints=True).seq == 7


@pytest.mark.parametrize("fault", ["damaged", "shared", "no folder"])
def test_checkpoints_that_cannot_be_trusted_or_read_are_done_without(chat, walked, fault):
    folder = state_folder("checkpoints")
    if fault == "damaged":
        next(folder.iterdir()).write_bytes(b"\x93no")
    elif fault == "shared":
        folder.chmod(0o777)
    else:
        shutil.rmtree(folder)
        folder.touch()
    assert checked(chat, checkpoints=True).ok
    assert walked == list(range(1, 25))
