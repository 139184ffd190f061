"""The shapes that users' programs and custom detectors rely on."""

import dataclasses
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from agent_forensics import Event, EventStore, Forensics, StoreError


def shapes(f):
    return [(e.event_type, e.action, e.input_data, e.output_data) for e in f.events()]


def test_each_method_records_its_documented_shape(f):
    f.decision("search", input={"q": "mouse"}, reasoning="asked to")
    f.tool_call("catalog", input={"q": "mouse"}, output={"hits": 2})
    f.llm_call(input={"messages": []}, output="Two mice.", model="gpt-4o", temperature=0.0, seed=7)
    f.error("checkout", output={"code": 404})
    f.guardrail(intent="check price", action="purchase item", allowed=True)
    f.guardrail(intent="tidy", action="delete", allowed=False)
    f.context_injection("vector_db", content={"similarity_score": 0.9})
    f.handoff("buyer", context={"budget": 100})
    f.record("custom_check", "validate", output={"valid": True})
    f.finish("Done")

    settings = {"model": "gpt-4o", "temperature": 0.0, "seed": 7}
    passed = {"intent": "check price", "action": "purchase item", "allowed": True}
    assert shapes(f) == [
        ("decision", "search", {"q": "mouse"}, {}),
        ("tool_call_start", "tool:catalog", {"q": "mouse"}, {}),
        ("tool_call_end", "tool_result", {}, {"hits": 2}),
        ("llm_call_start", "llm_call", {"messages": [], "_model_config": settings}, {}),
        ("llm_call_end", "llm_response", {}, {"response": "Two mice."}),
        ("error", "checkout", {}, {"code": 404}),
        ("guardrail_pass", "guardrail:purchase item", passed, {}),
        ("guardrail_block", "guardrail:delete", {"intent": "tidy", "action": "delete", "allowed": False}, {}),
        ("context_injection", "context:vector_db", {"similarity_score": 0.9}, {}),
        (
            "handoff",
            "handoff:shopper→buyer",
            {"from_agent": "shopper", "to_agent": "buyer", "budget": 100},
            {},
        ),
        ("custom_check", "validate", {}, {"valid": True}),
        ("final_decision", "agent_finish", {}, {"response": "Done"}),
    ]
    reasons = [e.reasoning for e in f.events()]
    for step, word in [(5, "checkout"), (6, "allowed"), (7, "blocked"), (8, "vector_db"), (9, "buyer")]:
        assert word in reasons[step]


def test_methods_return_the_id_of_their_last_event(f):
    ids = [f.decision("a"), f.tool_call("b"), f.llm_call(), f.prompt_state("p"), f.finish()]
    events = f.events()
    assert ids == [events[i].event_id for i in (0, 2, 4, 5, 6)]
    assert len({e.event_id for e in events}) == 7


def test_a_model_call_with_no_settings_has_no_model_config(f):
    f.llm_call(input={"prompt": "hi"})
    assert f.events()[0].input_data == {"prompt": "hi"}


def test_events_carry_utc_time_and_trace_ids(f):
    f.tool_call("lookup")
    start, end = f.events()
    assert abs((datetime.fromisoformat(start.timestamp) - datetime.now(UTC)).total_seconds()) < 60
    assert (len(start.trace_id), len(start.span_id)) == (32, 16)
    assert (end.trace_id, end.span_id) == (start.trace_id, start.span_id)


def test_what_was_not_given_is_unknown_and_not_zero(f):
    f.llm_call(model="gpt-4o")
    end = f.events()[1]
    assert (end.input_tokens, end.output_tokens, end.cost_usd, end.duration_ms) == (None,) * 4


def test_details_are_kept(f):
    details = {
        "input_tokens": 100, "output_tokens": 0, "cached_tokens": 80, "cost_usd": 0.25, "duration_ms": 1500.0,
        "model_version": "gpt-4o-2024-08-06", "retry_attempt": 2, "cached": False, "status": "timeout",
        "level": "CRITICAL",
    }  # fmt: skip
    f.llm_call(model="gpt-4o", user_id="u-9", **details)
    start, end = f.events()
    assert {name: getattr(end, name) for name in details} == details
    assert start.user_id == "u-9"
    elapsed = datetime.fromisoformat(end.timestamp) - datetime.fromisoformat(start.timestamp)
    assert elapsed.total_seconds() == pytest.approx(1.5, abs=0.5)


def test_a_detail_that_makes_no_sense_is_unknown_and_logged(f, caplog):
    f.llm_call(
        input_tokens="many", cost_usd=float("nan"), duration_ms="slow", status="OK", output_tokens="12"
    )
    end = f.events()[1]
    assert (end.input_tokens, end.cost_usd, end.duration_ms) == (None, None, None)
    assert (end.status, end.output_tokens) == ("success", 12)
    assert "input_tokens" in caplog.text


def test_sessions_are_apart_and_listed_oldest_first(db):
    for name in ("b", "a", "b"):
        with Forensics(name, db_path=db) as f:
            f.decision(name)
    assert f.sessions() == ["b", "a"]
    assert [e.action for e in f.events()] == ["b", "b"]


def test_the_store_fills_in_ids_and_keeps_given_ones(db):
    with EventStore(db) as store:
        bare = Event("2025-03-01T10:00:00Z", "decision", "a", "first", {}, {}, "")
        given = Event("", "decision", "a", "second", None, None, "why", "s", "my-id")
        assert store.save(bare) == bare.event_id != ""
        assert bare.session_id == "default"
        assert store.save(given) == "my-id"
        assert store.get_all_sessions() == ["default", "s"]
        assert store.get_session_events("default")[0].timestamp == "2025-03-01T10:00:00Z"
        (read,) = store.get_session_events("s")
        assert dataclasses.astuple(read)[:9] == ("", "decision", "a", "second", {}, {}, "why", "s", "my-id")
        assert store.get_session_events("nobody") == []


def test_saving_under_a_used_id_adds_nothing_if_equal_and_loses_nothing_if_not(db):
    with EventStore(db) as store:
        event = Event("", "decision", "a", "first", {}, {}, "", "s", "same")
        store.save(event)
        store.save(event)
        event.action = "second"
        second = store.save(event)
        assert [(e.event_id, e.action) for e in store.get_session_events("s")] == [
            ("same", "first"),
            (second, "second"),
        ]


def test_events_at_one_instant_keep_their_order(db):
    with EventStore(db) as store:
        for name in "zam":
            store.save(
                Event("2025-03-01T10:00:00.000000+00:00", "decision", "a", name, {}, {}, "", "s", name)
            )
        assert [e.action for e in store.get_session_events("s")] == list("zam")


def test_a_custom_pattern_is_seen_by_classify_and_the_statistics(f):
    def large(events):
        return [
            {"type": "LARGE", "severity": "MEDIUM", "description": "Large", "evidence": {}, "step": i + 1}
            for i, e in enumerate(events)
            if e.input_data.get("total", 0) > 1000
        ]

    f.decision("quote", input={"total": 5})
    f.decision("quote", input={"total": 5000})
    assert f.classify() == []
    f.add_pattern(large)
    (finding,) = f.classify()
    assert (finding["type"], finding["step"], finding["event_id"]) == ("LARGE", 2, f.events()[1].event_id)
    assert f.classify(min_severity="HIGH") == []
    assert f.failure_stats()["by_type"]["LARGE"]["count"] == 1
    with pytest.raises(TypeError):
        f.add_pattern("large")


def test_an_empty_session_can_be_asked_about(f):
    assert f.events() == f.classify() == f.classify("other") == []
    assert f.agent_stats()["total_agents"] == 0
    assert "order-1" in f.report()


def test_a_memory_database_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Forensics(db_path=":memory:") as f:
        f.decision("a")
        assert len(f.events()) == 1
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "says"),
    [("missing/x.db", "folder does not exist"), ("folder", "is a folder"), ("notes.txt", "not a database")],
)
def test_a_bad_path_fails_at_construction(tmp_path, name, says):
    (tmp_path / "folder").mkdir()
    (tmp_path / "notes.txt").write_text("shopping list\n" * 50)
    with pytest.raises(StoreError, match=says):
        Forensics(db_path=tmp_path / name)
    assert (tmp_path / "notes.txt").read_text() == "shopping list\n" * 50


def test_recording_loads_nothing_heavy(tmp_path):
    script = """
import sys, agent_forensics
agent_forensics.Forensics().llm_call(model="gpt-4o", input_tokens=5)
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
    assert not {"textual", "rich", "genai_prices", "httpx", "jinja2", "click", "asyncio"} & set(loaded)
