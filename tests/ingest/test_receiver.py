import gzip
import json
import re
import signal
import subprocess
import sys
import zlib

import httpx
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from agent_forensics.errors import ForensicsError, StoreError
from agent_forensics.ingest import endpoint
from agent_forensics.ingest.otlp import transports
from agent_forensics.ingest.receiver import Receiver, parse_address
from agent_forensics.store.event_store import EventStore
from tests.ingest.support import REFUND_TOTALS, event_count, export, refund_spans, span, totals

JSON, PROTOBUF = {"Content-Type": "application/json"}, {"Content-Type": "application/x-protobuf"}
BODY = json.dumps(export(*refund_spans())).encode()


def post(url, content=BODY, headers=JSON, path="/v1/traces", method="POST"):
    with httpx.Client(trust_env=False, verify=False) as client:  # plain HTTP, and no certificates to load
        return client.request(method, url + path, content=content, headers=headers)


@pytest.fixture
def url(db, monkeypatch):
    monkeypatch.delenv("FORENSICS_OTLP_TOKEN", raising=False)
    with Receiver(db, port=0) as receiver:
        yield receiver.url


def protobuf(*span_ids):
    message = service.ExportTraceServiceRequest()
    spans = message.resource_spans.add().scope_spans.add().spans
    for span_id in span_ids:
        spans.add(trace_id=b"t" * 16, span_id=span_id, name="work")
    return message.SerializeToString()


def test_a_request_is_stored_before_the_answer_and_a_retry_adds_nothing(url, db):
    answer = post(url)
    assert (answer.status_code, answer.json(), totals(db)) == (200, {}, REFUND_TOTALS)
    before = event_count(db)
    for encoding, packed in (("gzip", gzip.compress(BODY)), ("deflate", zlib.compress(BODY))):
        assert post(url, packed, JSON | {"Content-Encoding": encoding}).status_code == 200
    assert event_count(db) == before


def test_spans_without_ids_are_a_partial_success_in_the_encoding_of_the_request(url, db):
    answer = post(url, protobuf(b"12345678", b""), PROTOBUF)
    assert (answer.status_code, answer.headers["content-type"]) == (200, PROTOBUF["Content-Type"])
    assert service.ExportTraceServiceResponse.FromString(answer.content).partial_success.rejected_spans == 1
    body = export(span(1, "kept", 1, 2), span(0, "no id", 1, 2), span(2, "odd", 1, 2) | {"attributes": 7})
    assert post(url, json.dumps(body)).json()["partialSuccess"]["rejectedSpans"] == "2"
    assert event_count(db) == 4


def test_an_empty_request_succeeds_and_a_bad_protobuf_gets_a_status(url):
    assert post(url, b"", PROTOBUF, "/v1/logs").status_code == 200
    answer = post(url, b"\xff\xff", PROTOBUF)
    assert (answer.status_code, Status.FromString(answer.content).message) == (
        400,
        "not OTLP traces in protobuf",
    )


def test_metrics_are_accepted_and_dropped(url, db):
    assert post(url, b'{"resourceMetrics": []}', path="/v1/metrics").json() == {}
    assert (post(url, b"\n\0", PROTOBUF, "/v1/metrics").status_code, event_count(db)) == (200, 0)


def test_each_refusal_has_its_status_and_stores_nothing(url, db, monkeypatch):
    monkeypatch.setattr(transports, "MAX_BODY_BYTES", 10_000)
    packed = JSON | {"Content-Encoding": "gzip"}
    refusals = [
        (400, {"content": b"{"}),
        (400, {"content": b"[]"}),
        (400, {"content": b'{"resourceSpans": 7}'}),
        (400, {"headers": packed}),
        (403, {"headers": JSON | {"Origin": "https://example.com"}}),
        (403, {"headers": {"Origin": "null", "Access-Control-Request-Method": "POST"}, "method": "OPTIONS"}),
        (403, {"headers": JSON | {"Host": "example.com:4318"}}),
        (404, {"path": "/v1/profiles"}),
        (405, {"method": "GET"}),
        (413, {"content": BODY + b" " * 10_000}),
        (413, {"content": iter([BODY, b" " * 10_000])}),
        (413, {"content": gzip.compress(BODY + b" " * 10**6), "headers": packed}),
        (415, {"headers": {"Content-Type": "text/plain"}}),
        (415, {"headers": JSON | {"Content-Encoding": "br"}}),
    ]
    for status, change in refusals:
        answer = post(url, **change)
        assert (answer.status_code, bool(answer.json()["message"])) == (status, True), change
        assert "access-control-allow-origin" not in answer.headers
    assert event_count(db) == 0


@pytest.mark.parametrize("status", [429, 503])
def test_a_request_that_cannot_be_stored_now_is_to_be_retried_and_then_is(status, url, db, monkeypatch):
    def fail(*_, **__):
        raise StoreError("the disk is full")

    with monkeypatch.context() as trouble:
        if status == 429:
            trouble.setattr(endpoint, "MAX_WAITING_BYTES", 10)
        else:
            trouble.setattr(EventStore, "append", fail)
        answer = post(url)
    assert (answer.status_code, answer.headers["retry-after"], event_count(db)) == (status, "2", 0)
    assert (post(url).status_code, totals(db)) == (200, REFUND_TOTALS)


def test_with_a_token_only_its_bearer_is_heard(db):
    with Receiver(db, port=0, token="open sesame") as receiver:
        assert post(receiver.url).status_code == 401
        assert post(receiver.url, headers=JSON | {"Authorization": "Bearer other"}).status_code == 401
        assert post(receiver.url, headers=JSON | {"Authorization": "Bearer open sesame"}).status_code == 200
    assert receiver.received == 4


def test_listening_beyond_loopback_needs_a_token(db, cli, monkeypatch):
    monkeypatch.setenv("FORENSICS_OTLP_TOKEN", " ")
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it began to listen"))
    with pytest.raises(ForensicsError, match="set FORENSICS_OTLP_TOKEN"):
        Receiver(db, "0.0.0.0").start()
    assert not db.exists()


def test_a_port_that_is_taken_is_named(url, db):
    with pytest.raises(ForensicsError, match=f"cannot listen on {url}"):
        Receiver(db, *parse_address(url.removeprefix("http://"))).start()


def test_addresses_may_leave_out_the_host_or_the_port():
    given = {"80": ("127.0.0.1", 80), "box": ("box", 4318), "[::1]": ("::1", 4318), "[::1]:80": ("::1", 80)}
    assert {text: parse_address(text) for text in given} == given
    with pytest.raises(ForensicsError):
        parse_address("box:99999")


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_what_the_command_has_answered_for_outlives_it(ending, db):
    command = [sys.executable, "-m", "agent_forensics.cli", "serve", "--port", "0", "--db", db]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert post(re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]).status_code == 200
        finally:
            getattr(server, ending)()
        if ending == "terminate" and hasattr(signal, "SIGKILL"):  # on Windows, the two are the same
            assert (server.stderr.read(), server.wait()) == ("Stopped after 4 records.\n", 0)
    assert totals(db) == REFUND_TOTALS


def test_a_saved_protobuf_request_imports(db, cli):
    assert cli("import", "--db", db, input=protobuf(b"12345678")).exit_code == 0
    assert event_count(db) == 2
