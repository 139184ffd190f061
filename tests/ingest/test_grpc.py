"""The real gRPC client against the receiver."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import pytest
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

from agent_forensics.errors import StoreError
from agent_forensics.ingest import endpoint
from agent_forensics.ingest import receiver as receiver_module
from agent_forensics.ingest.otlp import transports
from agent_forensics.ingest.receiver import Receiver
from agent_forensics.store.event_store import EventStore
from tests.ingest.support import event_count, only_session

SERVICES = {
    "traces": "trace.v1.Trace",
    "logs": "logs.v1.Logs",
    "metrics": "metrics.v1.Metrics",
    "other": "x.X",
}
Code = grpc.StatusCode


def request(*span_ids, text=""):
    message = traces.ExportTraceServiceRequest()
    spans = message.resource_spans.add().scope_spans.add().spans
    for span_id in span_ids:
        span = spans.add(trace_id=b"t" * 16, span_id=span_id, name="work")
        span.attributes.add(key="text", value={"string_value": text})
    return message.SerializeToString()


def connect(url, *options):
    return grpc.insecure_channel(url.removeprefix("http://"), [("grpc.enable_http_proxy", 0), *options])


def call(channel, body=None, signal="traces", **options):
    method = channel.unary_unary(f"/opentelemetry.proto.collector.{SERVICES[signal]}Service/Export")
    return method(request(b"12345678") if body is None else body, timeout=20, **options)


def refusal(*arguments, **options):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **options)
    assert " " in caught.value.details()
    return caught.value.code()


@pytest.fixture
def receiver(db, monkeypatch):
    monkeypatch.delenv("FORENSICS_OTLP_TOKEN", raising=False)
    with Receiver(db, port=0) as running:
        yield running


@pytest.fixture
def channel(receiver):
    with connect(receiver.url) as opened:
        yield opened


@pytest.mark.parametrize("compression", list(grpc.Compression), ids=str)
def test_each_signal_is_answered_once_it_is_stored(compression, channel, db):
    record = logs.ExportLogsServiceRequest()
    record.resource_logs.add().scope_logs.add().log_records.add(
        trace_id=b"t" * 16, body={"string_value": "hi"}
    )
    bodies = {
        "traces": request(b"12345678", text="a" * 999),
        "logs": record.SerializeToString(),
        "metrics": b"\n\0",
    }
    for signal, body in bodies.items():
        assert call(channel, body, signal, compression=compression) == b""
    assert [operation.name for operation in only_session(db).operations] == ["work", "log"]


def test_spans_without_ids_are_a_partial_success(channel):
    answer = traces.ExportTraceServiceResponse.FromString(call(channel, request(b"12345678", b"")))
    assert answer.partial_success.rejected_spans == 1


def test_large_calls_at_once_on_one_connection_are_all_stored(channel, db):
    bodies = [request(b"%08d" % number, text="word " * 100_000) for number in range(12)]
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda body: call(channel, body), bodies)) == {b""}
    assert event_count(db) == 24


def test_each_refusal_has_its_code_and_leaves_the_connection_working(receiver, channel, db, monkeypatch):
    monkeypatch.setattr(transports, "MAX_BODY_BYTES", 10_000)
    large = request(b"12345678", text="a" * 10**6)
    assert refusal(channel, b"\xff\xff") == Code.INVALID_ARGUMENT
    assert refusal(channel, signal="other") == Code.UNIMPLEMENTED
    assert refusal(channel, large) == Code.RESOURCE_EXHAUSTED
    assert refusal(channel, large, compression=grpc.Compression.Gzip) == Code.RESOURCE_EXHAUSTED
    assert refusal(channel, large, metadata=[("origin", "https://example.com")]) == Code.PERMISSION_DENIED
    with connect(receiver.url, ("grpc.default_authority", "example.com")) as misnamed:
        assert refusal(misnamed) == Code.PERMISSION_DENIED
    assert event_count(db) == 0
    assert (call(channel), event_count(db)) == (b"", 2)


def test_a_call_that_cannot_be_stored_now_is_to_be_retried(channel, db, monkeypatch):
    def fail(*_, **__):
        raise StoreError("the disk is full")

    for owner, name, value in ((endpoint, "MAX_WAITING_BYTES", 10), (EventStore, "append", fail)):
        with monkeypatch.context() as trouble:
            trouble.setattr(owner, name, value)
            assert (refusal(channel), event_count(db)) == (Code.UNAVAILABLE, 0)
    assert (call(channel), event_count(db)) == (b"", 2)


def test_with_a_token_only_its_bearer_is_heard(db):
    with Receiver(db, port=0, token="sesame") as receiver, connect(receiver.url) as channel:
        assert refusal(channel) == Code.UNAUTHENTICATED
        assert (
            refusal(channel, signal="metrics", metadata=[("authorization", "Bearer x")])
            == Code.UNAUTHENTICATED
        )
        assert call(channel, metadata=[("authorization", "Bearer sesame")]) == b""


@pytest.fixture
def default_ports(monkeypatch):
    """Two free ports, which stand in for 4318 and 4317."""
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in "ab"]
    monkeypatch.setattr(receiver_module, "DEFAULT_PORT", ports[0])
    monkeypatch.setattr(receiver_module, "GRPC_PORT", ports[1])
    return ports


def loopbacks():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return ["127.0.0.1", "localhost"]
    return ["127.0.0.1", "localhost", "[::1]"]


def test_both_default_ports_are_served_on_both_loopback_addresses(default_ports, db):
    addresses = [f"{host}:{port}" for host in loopbacks() for port in default_ports]
    with Receiver(db, port=default_ports[0]) as receiver:
        for address in addresses:
            with connect(address) as channel:
                call(channel)
    assert (receiver.received, receiver.taken) == (len(addresses), [])


def test_the_second_port_being_taken_is_told_and_stops_nothing(default_ports, db):
    with (
        socket.create_server(("127.0.0.1", default_ports[1])),
        Receiver(db, port=default_ports[0]) as receiver,
    ):
        assert receiver.taken == [f"http://127.0.0.1:{default_ports[1]}"]
        with connect(receiver.url) as channel:
            assert call(channel) == b""
