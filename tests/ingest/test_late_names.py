"""A root span ends last, so the session or user that only it names comes after the rest is stored."""

import json
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.formats.otlp import add_export
from agent_forensics.ingest.otlp import from_json
from agent_forensics.store.appender import Appender
from agent_forensics.store.event_store import EventStore
from agent_forensics.triage.notes import add_note, marks
from tests.ingest.support import (
    CLAIM,
    REFUND_TOTALS,
    chat_attributes,
    event_count,
    export,
    key_values,
    langfuse_lines,
    receive,
    refund_spans,
    sessions,
    span,
    totals,
    write_lines,
)

TRACE = f"{1:032x}"
KEYS = {"session_id": "session.id", "thread": "gen_ai.conversation.id", "user_id": "user.id"}


def run(trace=1, children=(), **root):
    """The spans of a refund in the order in which they end, with more attributes on the last."""
    spans = [one | {"traceId": f"{trace:032x}"} for one in refund_spans()]
    for one in spans:
        more = root if one is spans[-1] else dict(children)
        one["spanId"] = f"{trace:x}{one['spanId'][1:]}"
        one["parentSpanId"] = one["parentSpanId"] and f"{trace:x}{one['parentSpanId'][1:]}"
        one["attributes"] += key_values({KEYS[key]: value for key, value in more.items()})
    return spans


def listed(cli, db, *arguments):
    return json.loads(cli(*arguments, "--db", db, "--json").stdout)


def on_disk(db):
    return b"".join(p.read_bytes() for p in db.parent.rglob("*") if db.name in str(p) and p.is_file())


@pytest.mark.parametrize("key", ["session_id", "thread"])
def test_every_reader_finds_the_whole_trace_under_its_late_name_and_forget_erases_it(key, db, cli, tmp_path):
    *children, root = run(**{key: "chat-7"})
    cli("import", write_lines(tmp_path / "first.jsonl", [export(*children)]), "--db", db)
    assert [row["session_id"] for row in listed(cli, db, "sessions")] == [TRACE]
    assert {hit["session_id"] for hit in listed(cli, db, "search", "refund")} == {TRACE}

    cli("import", write_lines(tmp_path / "second.jsonl", [export(root)]), "--db", db)
    (row,) = listed(cli, db, "sessions")
    assert (row["session_id"], row["verdict"], row["llm_calls"], row["input_tokens"]) == (
        "chat-7",
        "failed",
        2,
        300,
    )
    assert {hit["session_id"] for hit in listed(cli, db, "search", "refund")} == {"chat-7"}
    assert "300" in cli("sql", "SELECT sum(input_tokens) FROM agent_logs", "--db", db).stdout
    assert CLAIM in cli("show", "chat-7", "--db", db).stdout
    assert CLAIM in cli("report", "chat-7", "--format", "md", "--db", db).stdout
    assert "its steps are now in 'chat-7'" in cli("show", TRACE, "--db", db).stderr
    with Forensics(db_path=db) as f:
        assert (f.sessions(), len(f.store.get_session_events("chat-7"))) == (["chat-7"], 9)
    assert cli("verify", "--db", db).exit_code == 0
    again = cli("import", tmp_path / "first.jsonl", tmp_path / "second.jsonl", "--db", db)
    assert "nothing new" in again.stderr

    assert cli("forget", "--session", "chat-7", "--yes", "--db", db).exit_code == 0
    assert b"Refund order" not in on_disk(db) and CLAIM.encode() not in on_disk(db)
    assert cli("verify", "--db", db).exit_code == 0


def test_the_name_holds_in_every_order_of_arrival(tmp_path):
    for number, order in enumerate(permutations(run(session_id="chat-7"))):
        receive(db := tmp_path / f"{number}.db", *map(export, order))
        assert (list(sessions(db)), totals(db)) == (["chat-7"], REFUND_TOTALS)


def test_turns_that_run_side_by_side_gather_in_their_sessions_under_a_reader(db):
    runs = [run(trace, session_id=name) for trace, name in enumerate("aab", 1)]
    with EventStore(db) as store, Casefile(db, priced=False) as watching:
        batch = Batch(store)
        for together in zip(*runs, strict=True):
            for one in together:
                add_export(batch, from_json.decode(export(one)))
                batch.commit()
                watching.refresh()
        assert {row.session_id: row.llm_calls for row in watching.sessions()} == {"a": 4, "b": 2}


def test_a_late_session_id_outranks_the_thread_that_the_children_gave(db, cli):
    thread = {"thread": "1"}
    first, second = run(1, thread, session_id="ann"), run(2, thread, session_id="bob")
    receive(db, export(*first[:-1], *second[:-1]), export(first[-1]))
    assert {row["session_id"]: row["llm_calls"] for row in listed(cli, db, "sessions")} == {"1": 2, "ann": 2}
    receive(db, export(second[-1]))
    assert {row["session_id"]: row["llm_calls"] for row in listed(cli, db, "sessions")} == {
        "ann": 2,
        "bob": 2,
    }
    assert cli("verify", "--db", db).exit_code == 0


def test_spans_that_named_a_session_themselves_stay_in_it(db):
    receive(db, *map(export, run(1, {"session_id": "own"}, session_id="other")))
    assert {name: session.summary().llm_calls for name, session in sessions(db).items()} == {
        "own": 2,
        "other": 0,
    }


def test_notes_holds_and_scores_go_along(db, cli):
    *children, root = run(session_id="chat-7")
    receive(db, export(*children))
    with Casefile(db) as casefile:
        session = casefile.session(TRACE)
        add_note(casefile, session, 1, "look here")
    cli("hold", TRACE, "--db", db)
    with Forensics(db_path=db) as f:
        f.score("solved", False, session_id=TRACE)
    receive(db, export(root))
    assert listed(cli, db, "sessions")[0]["scores"] == {"solved": False}
    with Casefile(db) as casefile:
        assert "look here" in str(marks(casefile, casefile.session("chat-7")))
    assert "on hold" in cli("forget", "--session", "chat-7", "--yes", "--db", db).stderr


def test_what_was_erased_before_the_name_came_stays_erased(db, cli):
    *children, root = run(session_id="chat-7")
    receive(db, export(*children))
    cli("forget", "--session", TRACE, "--yes", "--db", db)
    receive(db, export(root), export(*children))
    assert (list(sessions(db)), totals(db)) == (["chat-7"], REFUND_TOTALS)
    assert CLAIM.encode() not in on_disk(db) and cli("verify", "--db", db).exit_code == 0


def test_a_move_that_fails_changes_nothing_and_is_made_on_the_retry(db, monkeypatch):
    *children, root = run(session_id="chat-7")
    receive(db, export(*children))
    append = Appender.append

    def fail_on_steps(self, connection, records, ledger=0):
        if not ledger:
            raise OSError("the disk is full")
        return append(self, connection, records, ledger)

    with monkeypatch.context() as trouble, pytest.raises(Exception, match="disk is full"):
        trouble.setattr(Appender, "append", fail_on_steps)
        receive(db, export(root))
    assert (list(sessions(db)), totals(db)) == ([TRACE], REFUND_TOTALS)
    receive(db, export(root))
    assert (list(sessions(db)), totals(db)) == (["chat-7"], REFUND_TOTALS)


def test_a_receiver_follows_a_move_that_another_process_made(db):
    first, *others, root = run(session_id="chat-7")
    with EventStore(db) as store:
        running = Batch(store)
        add_export(running, from_json.decode(export(first)))
        running.commit()
        receive(db, export(root))
        add_export(running, from_json.decode(export(*others)))
        running.commit()
    assert (list(sessions(db)), totals(db)) == (["chat-7"], REFUND_TOTALS)


@pytest.mark.parametrize("named", [{}, {"session_id": "chat-7"}])
def test_a_user_who_is_named_late_is_found_and_forgotten(named, db, cli):
    receive(db, *map(export, run(user_id="u-17", **named)))
    assert {hit["session_id"] for hit in listed(cli, db, "search", "user:u-17")} == set(sessions(db))
    assert cli("forget", "--user", "u-17", "--yes", "--db", db).exit_code == 0
    assert CLAIM.encode() not in on_disk(db)


def test_a_second_export_of_the_same_spans_can_bring_their_session_and_user(db, cli, tmp_path):
    cli("import", write_lines(tmp_path / "observations.jsonl", langfuse_lines()), "--db", db)
    whole = {"id": "t1", "sessionId": "chat-7", "userId": "u-17", "observations": langfuse_lines()}
    cli("import", write_lines(tmp_path / "trace.json", [whole]), "--db", db)
    assert (list(sessions(db)), totals(db)) == (["chat-7"], REFUND_TOTALS)
    assert cli("forget", "--user", "u-17", "--yes", "--db", db).exit_code == 0
    assert CLAIM.encode() not in on_disk(db)


def test_a_repeat_of_the_call_in_another_trace_moves_too(db):
    sdk = span(9, "chat", 2, 3, chat_attributes(100), scope="sdk", trace=2)
    framework = span(2, "chat", 1, 4, chat_attributes(100), scope="framework", parent=1)
    receive(db, *map(export, [sdk, framework, span(1, "run", 0, 5, {"session.id": "chat-7"})]))
    assert (list(sessions(db)), totals(db)) == (["chat-7"], (1, 0, 0, 100, 10))


@pytest.mark.parametrize("began", [2.5, 0.5], ids=["after the first call", "seemingly before it"])
def test_a_subagent_with_a_conversation_of_its_own_loses_the_trace_nothing(began, db, cli):
    main, sub = ({"gen_ai.conversation.id": name} for name in ("main", "sub"))
    spans = [
        span(2, "chat", 1, 2, chat_attributes(100) | main, parent=1),
        span(4, "chat", 3, 4, chat_attributes(200) | sub, parent=3),
        span(3, "subagent", began, 5, sub, parent=1),
        span(1, "run", 0, 6, main),
    ]
    receive(db, *map(export, spans))
    assert (totals(db), event_count(db), cli("verify", "--db", db).exit_code) == ((2, 0, 0, 300, 30), 8, 0)
    assert list(sessions(db)) == ["main" if began > 2 else "sub"]


@given(st.data())
def test_no_order_of_arrival_or_of_names_loses_a_span_or_breaks_the_chain(tmp_path_factory, data):
    names = st.dictionaries(st.sampled_from(list(KEYS.values())), st.sampled_from("abc"), max_size=2)
    spans = [
        span(n, "work", data.draw(st.integers(0, 3)), 9, data.draw(names), parent=n // 2, trace=trace)
        for trace in (1, 2)
        for n in range(1, 5)
    ]
    db = tmp_path_factory.mktemp("moves") / "evidence.db"
    receive(db, *map(export, data.draw(st.permutations(spans))))
    assert event_count(db) == 16
    with Casefile(db, priced=False) as casefile:
        assert not casefile.verify().problem


def test_a_copy_of_the_file_that_was_begun_before_the_move_makes_it_too(db, cli, tmp_path):
    *children, root = run(session_id="chat-7")
    for spans in (children, [root]):
        receive(tmp_path / "source.db", export(*spans))
        assert cli("import", tmp_path / "source.db", "--db", db).exit_code == 0
    assert (list(sessions(db)), totals(db)) == (["chat-7"], REFUND_TOTALS)
    cli("forget", "--session", "chat-7", "--yes", "--db", db)
    assert CLAIM.encode() not in on_disk(db) and cli("verify", "--db", db).exit_code == 0
