"""A session that lets go of its events must answer as one that holds them all."""

import csv
import gc
import json
import random
import shutil
import threading
from functools import partial

import pytest

from agent_forensics import Event, Forensics
from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.explain import explain
from agent_forensics.analysis.facts import passages, reader
from agent_forensics.analysis.session import paging, requests
from agent_forensics.analysis.traits.steps import add_traits
from agent_forensics.analysis.traits.trait import SessionTraits
from agent_forensics.casefile import Casefile
from agent_forensics.cli import timeline
from agent_forensics.errors import StoreError
from agent_forensics.index import derived, sessions
from agent_forensics.index.traits import read_traits
from agent_forensics.model.text import to_json
from agent_forensics.query.language import parse
from agent_forensics.query.logs import log_record
from agent_forensics.query.matching import matching
from agent_forensics.store import session_rows
from agent_forensics.view.conversation import conversation


@pytest.fixture(autouse=True)
def little_room(monkeypatch):
    monkeypatch.setattr(paging, "PAGE", 4)
    monkeypatch.setattr(paging, "_ROOM", 0)
    monkeypatch.setattr(paging, "_thread", threading.local())  # an app may have drawn on this thread
    for name, value in {"PAGE": 60, "_FIRST_PAGE": 10, "_WHOLE_BYTES": 0, "_KEPT_BYTES": 1}.items():
        monkeypatch.setattr(session_rows, name, value)
    monkeypatch.setattr(session_rows, "_PAGE_BYTES", 10)


def record(path, seed=0, turns=120, others=0):
    rng, history, spans = random.Random(seed), [], []
    with Forensics(db_path=path, session="s") as f:
        for turn in range(turns):
            history.append({"role": "user", "content": f"Refund order A{turn}00, private-words."})
            f.llm_call(input={"messages": history}, output=rng.choice(["I refunded it.", "Looking."]))
            outcome = rng.choice([{"error": "declined"}, {"total": turn}])
            f.tool_call(rng.choice(["get_order", "issue_refund"]), input={"id": f"A{turn}00"}, output=outcome)
            if rng.random() < 0.3:  # spans that end late or never, and children of parents long gone
                spans.append(f"span-{turn}")
                kind = rng.choice(["span_start", "tool_call_start", "decision"])
                parent = rng.choice(spans)
                f.store.save(
                    Event("", kind, "b", "x", {}, {}, "", "s", span_id=spans[-1], parent_span_id=parent)
                )
                kind = rng.choice(["span_end", "tool_call_end"])
                f.store.save(Event("", kind, "b", "x", {}, {}, "", "s", span_id=rng.choice([None, *spans])))
            f.store.append(Event("", "decision", "a", "x", {}, {}, "", "other") for _ in range(others))
        f.finish("All refunds went through.")
    return path


def described(session):
    parents = [operation.parent and operation.parent.index for operation in session.operations]
    found = [op.step for op in matching(session, parse("A700"), None)]
    rows = [log_record(session, operation) for operation in session.operations]
    return rows, parents, found, session.findings(), session.summary(), explain(session).summary


@pytest.mark.parametrize(("seed", "others"), [(0, 0), (1, 2), (2, 50)])
def test_a_paged_session_answers_like_a_whole_one(tmp_path, seed, others):
    with Casefile(record(tmp_path / "f.db", seed, others=others)) as casefile:
        whole = Session("s")
        whole.extend(events := casefile.reader.events("s"))
        if seed:
            assert [step.complete for step in casefile.load("s")].count(True) == 1
        session = casefile.session("s")
        assert not isinstance(session.events, list)
        assert whole.findings()
        assert described(session) == described(whole)
        assert session.events == events
        assert (session.events[-len(events)], session.events[3:90:7]) == (events[0], events[3:90:7])
        for beyond in (len(events), -len(events) - 1):
            with pytest.raises(IndexError):
                session.events[beyond]


@pytest.mark.parametrize("seed", [0, 1])
def test_facts_that_let_go_of_old_content_give_the_same_findings(tmp_path, monkeypatch, seed):
    path = record(tmp_path / "f.db", seed, turns=60)
    with Casefile(path) as casefile:
        session = casefile.session("s")
        whole, parts = described(session), [part.step for part in conversation(session)]
        texts = [passage.text for passage in session.facts.passages.all]
    monkeypatch.setattr(requests, "_TURNS_KEPT", 3)
    monkeypatch.setattr(reader, "_ACTIONS_KEPT", 1)
    monkeypatch.setattr(passages, "_IN_MEMORY", 2)
    with Casefile(path) as casefile:
        session = casefile.session("s")
        assert described(session) == whole
        assert [part.step for part in conversation(session)] == parts
        assert [passage.text for passage in session.facts.passages.all] == texts


@pytest.mark.parametrize("read_before", [False, True])
def test_a_session_that_is_indexed_in_pages_has_the_traits_of_a_whole_one(tmp_path, monkeypatch, read_before):
    with Casefile(record(tmp_path / "f.db")) as casefile:
        whole = SessionTraits()
        add_traits(whole, casefile.session("s"), 0)
    for module in (derived, sessions):
        monkeypatch.setattr(module, "PAGE", 50)
    with Casefile(casefile.path) as casefile:
        if read_before:
            casefile.session("s")
        assert len(list(casefile.catch_up())) > 8
        assert casefile.index.read(partial(read_traits, {"s"}))["s"].own == whole
        assert casefile.sessions() == [casefile.session("s").summary()]


def test_old_events_are_let_go_and_new_ones_are_followed(tmp_path):
    def in_memory():
        gc.collect()
        return sum(type(each) is Event for each in gc.get_objects())

    before = in_memory()  # other tests' caches hold some
    with Casefile(record(tmp_path / "f.db", turns=200)) as casefile:
        session = casefile.session("s")
        count = len(session.events)
        assert in_memory() - before < count / 3
        with Forensics(db_path=casefile.path, session="s") as f:
            for number in range(100):
                f.decision(f"more {number}")
                assert casefile.session("s") is session
        assert session.events == casefile.reader.events("s")


def test_erased_content_is_not_read_back_nor_kept_in_a_page(tmp_path, cli):
    with Casefile(record(tmp_path / "f.db")) as casefile:
        session = casefile.session("s")
        first = session.operations[0]
        assert "private-words" in str(first.input)
        assert cli("forget", "--session", "s", "--yes", "--db", casefile.path).exit_code == 0
        with Forensics(db_path=casefile.path, session="new") as f:  # whose messages take the freed ids
            f.llm_call(input={"messages": [{"role": "user", "content": "other words " * 9}]}, output="ok")
        assert session.operations[50].omitted == "erased"
        assert (first.input, first.omitted) == ({}, "erased")


def test_a_replaced_file_is_an_error_but_a_blank_to_a_thread_that_draws(tmp_path):
    with Casefile(record(tmp_path / "f.db")) as casefile:
        session, drawn = casefile.session("s"), []
        casefile.close()
        shutil.move(record(tmp_path / "other.db", seed=5), casefile.path)

        def draw():
            paging.blank_if_unreadable()
            drawn.append(session.operations[0].input)

        (thread := threading.Thread(target=draw)).start()
        thread.join()
        assert drawn == [{}]
        with pytest.raises(StoreError, match="was replaced"):
            session.findings()
        assert casefile.session("s").events == casefile.reader.events("s")


def test_show_prints_a_long_session_as_it_reads_and_its_verdict_last(tmp_path, cli, monkeypatch):
    path = record(tmp_path / "f.db")
    whole = cli("show", "s", "--db", path).stdout.splitlines()
    monkeypatch.setattr(timeline, "LONG", 100)
    monkeypatch.setattr(timeline, "_PATIENCE", 3)
    _, rows, verdict, findings = cli("show", "s", "--db", path).stdout.split("\n\n")
    assert verdict.splitlines() == whole[: whole.index("")]
    with Casefile(path) as casefile:
        session = casefile.session("s")
        assert [int(line.split()[0]) for line in findings.splitlines()[1:]] == [
            f.step for f in session.findings()
        ]
        steps = [operation.step for operation in session.operations]
    lines = rows.splitlines()[1:]
    assert any(" began " in line for line in lines)
    assert sorted(int(line.split()[0]) for line in lines if " began " not in line) == steps
    assert rows.count(" running ") == "".join(whole).count(" running ") > 0


def test_show_takes_a_long_sessions_findings_from_an_index_only_if_it_is_up_to_date(
    tmp_path, cli, monkeypatch
):
    path = record(tmp_path / "f.db")
    monkeypatch.setattr(timeline, "LONG", 100)

    def findings():
        return cli("show", "s", "--db", path).stdout.split("\n\n")[2:]

    worked_out = findings()
    cli("sessions", "--db", path)
    with monkeypatch.context() as patch:
        patch.delattr(Session, "catch_up")
        assert findings() == worked_out
    with Forensics(db_path=path, session="s") as f:
        f.tool_call("delete_database", output="ok")
    assert "delete_database" in findings()[1]
    cli("sessions", "--db", path)
    assert cli("forget", "--session", "s", "--yes", "--db", path).exit_code == 0
    assert "private-words" in worked_out[0] and "private-words" not in "".join(findings())


def test_a_csv_cell_holds_the_start_of_a_long_conversation(tmp_path, cli):
    messages = [{"role": "user", "content": f"{number} " + "é words" * 9} for number in range(900)]
    with Forensics(db_path=tmp_path / "f.db") as f:
        f.llm_call({"seed": 1, "messages": messages}, "ok")
    (row,) = csv.DictReader(cli("export", "-f", "csv", "--db", tmp_path / "f.db").stdout.splitlines())
    assert row["input"] == to_json({"seed": 1, "messages": messages})[:16_000] + "[cut: 900 items in all]"


def test_json_that_is_printed_in_pieces_is_what_it_would_be_whole(tmp_path, cli):
    path = record(tmp_path / "f.db", turns=3)
    printed = cli("show", "s", "--json", "--db", path).stdout
    assert printed == to_json(json.loads(printed), 2) + "\n"
    assert cli("show", "s", "--json", "-q", "nowhere", "--db", path).stdout == "[]\n"
