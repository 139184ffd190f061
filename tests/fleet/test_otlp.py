import json

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from agent_forensics.cli import ship as ship_verb
from agent_forensics.ingest.receiver import Receiver
from tests.fleet.services import free_ports
from tests.fleet.support import position, scripted_server, totals
from tests.retention.support import as_json, false_claim, record, session_of


def test_our_own_receiver_gets_every_call_once(demo, ship, cli, tmp_path):
    copy = tmp_path / "received.db"
    (port,) = free_ports(1)
    url = f"otlp://127.0.0.1:{port}"
    with Receiver(copy, port=port):
        ship(demo, url)
        ship(demo, url, "--remove")
        ship(demo, url)

    figures = ("llm_calls", "tool_calls", "failed_tool_calls", "input_tokens", "output_tokens")
    sent, received = (
        {
            s["session_id"]: [s[name] for name in figures]
            for s in as_json(cli("sessions", "--db", db, "--json"))
        }
        for db in (demo, copy)
    )
    assert received == sent
    before, after = (
        [
            (op.name, op.input, op.output)
            for op in session_of(db, "refund-48129").operations
            if op.kind == "tool"
        ]
        for db in (demo, copy)
    )
    assert after == before


def test_spans_follow_the_genai_conventions(db, ship):
    record(db, "s", 0, lambda f: f.llm_call(
        input={"messages": [{"role": "user", "content": "hi"}]}, output="hello", model="gpt-4o",
        temperature=0.5, input_tokens=5, duration_ms=250,
    ))  # fmt: skip
    bodies = []
    with scripted_server(lambda path, headers, body: (bodies.append(body), (200, b""))[1]) as port:
        ship(db, f"otlp://127.0.0.1:{port}?signals=traces")
    (span,) = ExportTraceServiceRequest.FromString(bodies[-1]).resource_spans[0].scope_spans[0].spans
    found = {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in span.attributes}
    assert (span.name, span.end_time_unix_nano - span.start_time_unix_nano) == ("chat gpt-4o", 250_000_000)
    assert json.loads(found["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [{"type": "text", "content": "hi"}]}
    ]
    assert (found["gen_ai.usage.input_tokens"], found["gen_ai.request.temperature"]) == (5, 0.5)


def test_logs_alone_reach_a_path_like_lokis_through_an_outage(demo, ship, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "X-Scope-OrgID=shop,Authorization=Bearer%20abc")
    records, statuses = [], iter([200, 503, 429])

    def answer(path, headers, body):
        assert (path, headers["x-scope-orgid"], headers["authorization"]) == (
            "/otlp/v1/logs",
            "shop",
            "Bearer abc",
        )
        if (status := next(statuses, 204)) == 204:
            records.extend(
                ExportLogsServiceRequest.FromString(body).resource_logs[0].scope_logs[0].log_records
            )
        return status, b""

    with scripted_server(answer) as port:
        assert "The target is back" in ship(demo, f"otlp://127.0.0.1:{port}/otlp?signals=logs")
    kinds = [json.loads(record.body.string_value)["operation"] for record in records]
    expected = totals([demo])
    assert (kinds.count("finding"), len(kinds)) == (
        expected["findings"],
        expected["findings"] + expected["operations"],
    )


def test_what_cannot_be_passed_on_is_said(db, ship, cli):
    record(db, "ann", 0, false_claim)
    cli("forget", "--session", "ann", "--db", db, "--yes")
    dropped = ExportLogsServiceResponse(
        partial_success={"rejected_log_records": 2, "error_message": "too old"}
    )
    with scripted_server(lambda *_: (200, dropped.SerializeToString())) as port:
        output = ship(db, f"otlp://127.0.0.1:{port}?signals=logs")
    assert "1 erasure cannot be passed on" in output
    assert "dropped 2 logs: too old" in output


def test_a_target_that_was_never_reached_does_not_hold_prune_back(db, cli, monkeypatch):
    monkeypatch.setattr(ship_verb, "PATIENCE_SECONDS", 0)
    record(db, "old", 100)
    url = f"otlp://127.0.0.1:{free_ports(1)[0]}"
    assert (cli("ship", "--db", db, "--to", url).exit_code, position(db, url)) == (1, 0)
    assert "all content goes" in cli("prune", "--db", db, "--dry-run").output


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://127.0.0.1", "begins with"),
        ("otlp://", "needs a host"),
        ("otlp://127.0.0.1:port", "not valid"),
        ("otlp://127.0.0.1?signals=metrics", "traces, logs"),
        ("clickhouse://127.0.0.1/a?password=hunter2", "the options of"),
        ("clickhouse://me:hunter2@127.0.0.1/a", "from the environment"),
        ("clickhouse://127.0.0.1/a`b", "letters, digits"),
        ("opensearch://127.0.0.1/Logs*", "lower-case"),
    ],
)
def test_a_bad_address_is_explained(db, cli, url, cause):
    record(db, "s", 0)
    result = cli("ship", "--db", db, "--to", url)
    assert (result.exit_code, cause in result.output, "hunter2" in result.output) == (2, True, False)
