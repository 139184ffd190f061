"""Request bodies from real instrumentors, against what the scripted model and the tools really saw."""

import json
import random

import httpx
import pytest

from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.formats.otlp import add_export
from agent_forensics.ingest.otlp import from_json
from agent_forensics.ingest.receiver import Receiver
from agent_forensics.store.event_store import EventStore
from tests.ingest.support import FALSE_CLAIM, event_count, operations, serious_findings, sessions, totals

WITHOUT_CONTENT = "otel-openai-v2-default"
CAPTURES = [
    "openinference-anthropic", "openinference-crewai", "openinference-langgraph-double",
    "openinference-openai", "openinference-openai-agents", "openinference-openai-agents-tripwire",
    "openllmetry-langgraph", "openllmetry-openai", WITHOUT_CONTENT, "otel-openai-v2-latest",
    "otel-openai-v2-logs", "pydantic-ai",
]  # fmt: skip

pytestmark = pytest.mark.parametrize("name", CAPTURES)


@pytest.fixture
def truth(shared, name):
    captures = json.loads((shared / "otlp/expected.json").read_text())["captures"]
    assert {key.removesuffix(".logs") for key in captures} == set(CAPTURES)
    return captures[name]


def files(shared, name, suffix):
    paths = [shared / "otlp" / f"{name}{part}.{suffix}" for part in ("", ".logs")]
    return [path for path in paths if path.exists()]


def singly(shared, name):
    """One request for each span, in the order in which they ended; and one for each log record."""
    spans, logs = [], []
    for path in files(shared, name, "json"):
        body = json.loads(path.read_text())
        for outer, middle, inner, found in (
            ("resourceSpans", "scopeSpans", "spans", spans),
            ("resourceLogs", "scopeLogs", "logRecords", logs),
        ):
            for group in body.get(outer, []):
                for scoped in group[middle]:
                    for one in scoped[inner]:
                        time = int(one.get("endTimeUnixNano") or one["observedTimeUnixNano"])
                        found.append((time, {outer: [group | {middle: [scoped | {inner: [one]}]}]}))
    return sorted(spans, key=lambda pair: pair[0]), logs


def check_totals(db, truth):
    llm_calls, _, _, sent, received = totals(db)
    assert (llm_calls, sent, received) == (
        truth["llm_calls"],
        truth["tokens"]["input"],
        truth["tokens"]["output"],
    )
    assert sum(call.failed for call in operations(db, "llm")) == truth["llm_calls_failed"]


def check_all(db, name, truth):
    check_totals(db, truth)
    ran = sorted(operations(db, "tool"), key=lambda call: call.detail("call_id"))
    assert [(c.detail("call_id"), c.name) for c in ran] == [
        (c["call_id"], c["name"]) for c in truth["tool_calls"]
    ]
    assert {call.name for call in operations(db, "llm")} <= {truth["model"]}
    if name == WITHOUT_CONTENT:
        assert serious_findings(db) == []
        return
    assert [(c.input, c.failed) for c in ran] == [
        (c["arguments"], c["status"] != "ok") for c in truth["tool_calls"]
    ]
    assert [c.output for c in ran[:2]] == [json.loads(c["result"]) for c in truth["tool_calls"][:2]]
    assert serious_findings(db) == ([FALSE_CLAIM] if truth["final_answer"] else [])
    assert [handoff.name.split("→") for handoff in operations(db, "handoff")] == truth.get("handoffs", [])
    tripped = [check["name"] for check in truth.get("guardrails", []) if check["triggered"]]
    assert [check.name for check in operations(db, "guardrail") if check.status == "blocked"] == tripped


@pytest.mark.parametrize("suffix", ["pb", "json"])
def test_a_capture_imports_once(shared, name, truth, suffix, db, cli):
    assert cli("import", *files(shared, name, suffix), "--db", db).exit_code == 0
    check_all(db, name, truth)
    if truth["in_capture"]["session"]:
        assert truth["session"] in sessions(db)
    if truth["in_capture"]["system_prompt"]:
        prompts = [version.text for session in sessions(db).values() for version in session.prompts]
        assert prompts == truth["system_prompts"]
    other = "pb" if suffix == "json" else "json"
    assert "nothing new" in cli("import", *files(shared, name, other), "--db", db).stderr


def test_a_capture_is_whole_when_its_logs_join_it_in_a_later_import(shared, name, truth, db, cli):
    paths = files(shared, name, "json")
    cli("import", paths[0], "--db", db)
    cli("import", *paths, "--db", db)
    check_all(db, name, truth)
    assert "nothing new" in cli("import", paths[-1], "--db", db).stderr


@pytest.mark.parametrize("direction", [1, -1], ids=["logs last", "logs first"])
def test_a_capture_is_received_and_retried(shared, name, truth, direction, db):
    counts = []
    for _ in range(2):
        with Receiver(db, port=0) as receiver, httpx.Client(base_url=receiver.url, trust_env=False) as client:
            for path in files(shared, name, "pb")[::direction]:
                signal = "logs" if ".logs." in path.name else "traces"
                headers = {"Content-Type": "application/x-protobuf"}
                assert (
                    client.post(f"/v1/{signal}", content=path.read_bytes(), headers=headers).status_code
                    == 200
                )
            check_all(db, name, truth)
            counts.append(event_count(db))
    assert counts[0] == counts[1]


def send(db, requests, *, restarting):
    with EventStore(db) as store:
        batch = Batch(store)
        for _, body in requests:
            batch = Batch(store) if restarting else batch
            add_export(batch, from_json.decode(body))
            batch.commit()


@pytest.mark.parametrize("restarting", [False, True], ids=["running", "restarting"])
@pytest.mark.parametrize("order", ["by time", "logs first", "logs last"])
def test_a_capture_arrives_span_by_span(shared, name, truth, order, restarting, db):
    spans, logs = singly(shared, name)
    by_time = sorted(logs + spans, key=lambda pair: pair[0])
    requests = {"by time": by_time, "logs first": logs + spans, "logs last": spans + logs}[order]
    send(db, requests, restarting=restarting)
    check_all(db, name, truth)
    assert sum(bool(session.summary().llm_calls) for session in sessions(db).values()) <= 1
    before = event_count(db)
    send(db, requests, restarting=restarting)
    assert event_count(db) == before


@pytest.mark.parametrize("seed", range(10))
def test_totals_hold_in_any_order_of_spans(shared, name, truth, seed, db):
    spans, logs = singly(shared, name)
    random.Random(seed).shuffle(spans)
    send(db, spans + logs, restarting=False)
    check_totals(db, truth)
    if name != "openinference-langgraph-double":  # out of order, nothing ties its four traces to one session
        assert totals(db)[1] == len(truth["tool_calls"])
