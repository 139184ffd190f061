"""After `forget`, nothing of a session remains, or the exit code is not 0 and the message says what does."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from agent_forensics import Forensics, Redaction
from agent_forensics.casefile import Casefile
from agent_forensics.query.search import matching_sessions
from agent_forensics.triage.incidents import incidents, set_state
from tests.retention.support import false_claim, places_holding
from tests.store.support import run, shell

ANN, BOB = "ann@example.com", "bob@example.com"


@pytest.fixture
def forget(db, cli):
    return lambda *arguments, db=db: cli("forget", "--yes", "--db", db, *arguments)


@pytest.fixture
def imported(db, cli, tmp_path_factory):
    def read(*records):
        path = tmp_path_factory.mktemp("input") / "input.jsonl"
        path.write_text("\n".join(map(json.dumps, records)))
        assert cli("import", path, "--db", db).exit_code == 0

    return read


def chat(name, text):
    return {"id": name, "messages": [{"role": "user", "content": text}]}


def line(text, **ids):
    return {"operation": "tool_call", "tool_name": "look", "input": {"text": text}, "output": "ok", **ids}


def record_under(key, db, session, user, text):
    script = """
import os, sys, agent_forensics
os.environ["FORENSICS_REDACTION_KEY"], db, session, user, text = sys.argv[1:]
agent_forensics.Forensics(session, db_path=db, user_id=user or None).user_message(text)
"""
    run(script, key or os.environ["FORENSICS_REDACTION_KEY"], db, session, user, text)


def test_every_conversation_that_was_imported_under_the_id_goes(db, imported, forget):
    for text in ("first-secret", "second-secret", "third-secret"):
        imported(chat("c1", text))
    with Forensics("c1-482113", db_path=db) as f:
        f.user_message("another-order")
    assert forget("--session", "c1").exit_code == 0
    assert not places_holding(db, "-secret") and places_holding(db, "another-order")


def test_a_conversation_that_only_looks_like_a_namesake_is_named_and_left(db, imported, forget):
    imported(chat("c1", "first-secret"), chat("c1-3fa2c9", "perhaps-secret"))
    result = forget("--session", "c1")
    assert (result.exit_code, "Not erased: c1-3fa2c9" in result.stderr) == (1, True)
    assert not places_holding(db, "first-secret") and places_holding(db, "perhaps-secret")
    assert forget("--session", "c1", "--only-certain").exit_code == 0


@pytest.mark.parametrize("option", ["--user", "--session"])
def test_one_id_under_two_keys(db, forget, tmp_path_factory, option):
    for key, name, who, text in (
        ("", "a", ANN, "here-secret"), ("", "b", BOB, "bobs-words"), ("other", "c", ANN, "yonder-secret"),
    ):  # fmt: skip
        record_under(key, db, *((name, who) if option == "--user" else (who, "")), text)
    result = forget(option, ANN)
    assert (result.exit_code, result.stderr.count("Not erased"), "redaction key" in result.stderr) == (
        1,
        1,
        True,
    )
    assert not places_holding(db, "here-secret")
    (key := tmp_path_factory.mktemp("keys") / "redaction.key").write_text("other\n")
    assert forget(option, ANN, "--key-file", key).exit_code == 0
    assert not places_holding(db, "-secret") and places_holding(db, "bobs-words")


def test_the_key_of_an_id_travels_with_an_export(db, forget, cli, tmp_path_factory):
    record_under("", db, "a", ANN, "here-secret")
    record_under("", db, "b", BOB, "bobs-words")
    folder = tmp_path_factory.mktemp("copy")
    cli("export", "--db", db, "-o", folder / "all.jsonl")
    cli("import", folder / "all.jsonl", "--db", folder / "copy.db")
    assert forget("--user", ANN, db=folder / "copy.db").exit_code == 0


def test_ids_from_before_keys_were_noted_are_in_doubt(db, forget):
    record_under("", db, "a", ANN, "here-secret")
    record_under("other", db, "c", ANN, "yonder-secret")
    shell(db, "UPDATE events SET meta = json_remove(meta, '$.name_key')")
    result = forget("--user", ANN)
    assert (result.exit_code, "Not erased: c," in result.stderr) == (1, True)


def test_an_id_that_the_recorders_own_pattern_masked_is_found(db, forget):
    for number in (7, 8):
        redact = Redaction({"CUSTOMER": r"C-\d+"})
        with Forensics(f"s{number}", db_path=db, user_id=f"eu/C-{number}", redact=redact) as f:
            f.user_message(f"words-of-{number}")
    assert forget("--user", "eu/C-7").exit_code == 0
    assert not places_holding(db, "words-of-7") and places_holding(db, "words-of-8")


@pytest.mark.parametrize("wanted", [("--user", "u1"), ("--session", "s1")])
def test_a_trace_of_which_only_the_first_line_names_anyone(db, imported, forget, wanted):
    imported(
        line("first-secret", trace_id="t1", session_id="s1", user_id="u1"),
        line("second-secret", trace_id="t1"),
        line("another-trace", trace_id="t2"),
    )
    assert forget(*wanted).exit_code == 0
    assert not places_holding(db, "-secret") and places_holding(db, "another-trace")


def test_a_named_session_in_the_users_trace_is_named_and_another_users_is_left(db, imported, forget):
    imported(
        line("first-secret", trace_id="t1", session_id="s1", user_id="u1"),
        line("whose-words", trace_id="t1", session_id="helper"),
        line("their-words", trace_id="t1", session_id="s2", user_id="u2"),
    )
    result = forget("--user", "u1", "--json")
    assert (result.exit_code, list(json.loads(result.stdout)["doubtful"])) == (1, ["helper"])
    assert forget("--user", "u1", "--session", "helper").exit_code == 0
    assert places_holding(db, "their-words")


def indexed(db, text):
    with Forensics("s", db_path=db) as f:
        f.user_message(text)
    with Casefile(db) as casefile:
        assert matching_sessions(casefile, text) == ["s"]


@pytest.mark.parametrize("to", ["renamed.db", "away/moved.db"])
@pytest.mark.parametrize("name_is_reused", [False, True])
def test_an_index_that_stayed_behind_goes(db, tmp_path, forget, to, name_is_reused, monkeypatch):
    indexed(db, "indexed-secret")
    indexed(other := tmp_path / "other.db", "others-words")
    (moved := tmp_path / to).parent.mkdir(exist_ok=True)
    db.rename(moved)
    if name_is_reused:
        Forensics(db_path=db).close()
    if moved.parent == tmp_path:  # so that it is found though someone else built it
        shutil.rmtree(os.environ["XDG_STATE_HOME"], ignore_errors=True)
    assert forget("--session", "s", db=moved).exit_code == 0
    assert not places_holding(other, "indexed-secret")
    assert any(name.startswith("operations") for name in places_holding(other, "others-words"))


def test_so_does_the_temporary_index_of_a_viewer_that_is_open(db, tmp_path, forget, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    db.with_name(db.name + ".index").write_text("in the way")
    with Forensics("s", db_path=db) as f, Casefile(db) as viewer:
        f.user_message("indexed-secret")
        assert matching_sessions(viewer, "indexed-secret") == ["s"]
        assert forget("--session", "s").exit_code == 0
        assert not places_holding(db, "indexed-secret")


def test_a_log_that_a_move_left_behind_is_named(db, tmp_path, forget):
    with Forensics("the-session", db_path=db) as f:
        f.user_message("logged-secret")
        stray = Path(shutil.copy(f"{db}-wal", tmp_path / "gone.db-wal"))
    result = forget("--session", "the-session")
    assert (result.exit_code, str(stray) in result.stderr) == (1, True)
    stray.unlink()
    assert forget("--session", "the-session").exit_code == 0


@pytest.mark.parametrize("can_be_emptied", [True, False])
def test_where_open_files_cannot_be_deleted_as_on_windows(db, forget, monkeypatch, can_be_emptied):
    def refuse(path, *_, **__):
        raise PermissionError(13, "The process cannot access the file", str(path))

    indexed(db, "indexed-secret")
    unlink = Path.unlink
    with Casefile(db) as viewer, monkeypatch.context() as windows:
        assert matching_sessions(viewer, "indexed-secret") == ["s"]
        windows.setattr(
            Path, "unlink", lambda p, **k: (refuse if p.parent.suffix == ".index" else unlink)(p, **k)
        )
        if not can_be_emptied:
            windows.setattr(os, "truncate", refuse)
        result = forget("--session", "s")
        if can_be_emptied:
            assert (result.exit_code, matching_sessions(viewer, "indexed-secret")) == (0, [])
        else:
            assert (result.exit_code, "close any viewer" in result.stderr) == (1, True)
    assert can_be_emptied or forget("--session", "s").exit_code == 0
    assert not places_holding(db, "indexed-secret")


def test_notes_on_its_incidents_go_and_their_states_stay(db, forget):
    with Forensics("ann", db_path=db, user_id=ANN) as f, Casefile(db) as casefile:
        false_claim(f)
        f.session, f.user_id = "bob", None
        f.tool_call("delete_db")
        casefile.refresh()
        by_type = {incident.type: incident.fingerprint for incident in incidents(casefile)}
        set_state(casefile, by_type["HALLUCINATED_TOOL_OUTPUT"], "resolved", "she said quoted-secret")
        set_state(casefile, by_type["MISSING_APPROVAL"], "open", f"named-secret, as with {ANN}")
        set_state(casefile, by_type["MISSING_APPROVAL"], "acknowledged", "planned-cleanup")
        assert forget("--user", ANN).exit_code == 0
        casefile.refresh()
        decided = {i.type: (i.state, i.note) for i in incidents(casefile) if i.state != "open"}
        assert casefile.verify().ok
    assert decided == {
        "HALLUCINATED_TOOL_OUTPUT": ("resolved", ""), "MISSING_APPROVAL": ("acknowledged", "planned-cleanup"),
    }  # fmt: skip
    assert not places_holding(db, "-secret")


def test_an_old_transcript_is_not_pruned_as_soon_as_it_is_imported(db, imported, cli):
    imported(line("old-words", session_id="s", timestamp="2020-01-01T00:00:00Z"))
    result = cli("prune", "--db", db, "--yes", "--json")
    assert json.loads(result.stdout)["kept"] == {"s": "a recent import"}
    assert places_holding(db, "old-words")
    assert cli("prune", "--db", db, "--yes", "--hot-days", 0).exit_code == 0
    assert not places_holding(db, "old-words")
