"""The workload as OpenInference spans, which Phoenix reads natively."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import workload

SPANS_PER_SESSION = 21
_BEGINNING = 1_767_225_600 * 10**9


def requests(sessions: range, batch: int) -> Iterator[Any]:
    """Export requests of `batch` spans each, in the order in which the spans ended."""
    spans = (span for session in sessions for span in of_session(session))
    while some := list(islice(spans, batch)):
        request = ExportTraceServiceRequest()
        scoped = request.resource_spans.add().scope_spans.add()
        for fields, attributes in some:
            span = scoped.spans.add(**fields)
            for key, value in attributes.items():
                kind = "int_value" if isinstance(value, int) else "string_value"
                span.attributes.add(key=key, value={kind: value})
        yield request


def of_session(session: int) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each span's fields and attributes."""

    def span(number: int, name: str, start: int, end: int, kind: str, attributes: dict[str, Any]) -> Any:
        began = _BEGINNING + session * 60 * 10**9
        fields = {
            "trace_id": (session + 1).to_bytes(16), "span_id": (session * 100 + number).to_bytes(8),
            "parent_span_id": b"" if number == 1 else (session * 100 + 1).to_bytes(8), "name": name,
            "start_time_unix_nano": began + start * 10**9, "end_time_unix_nano": began + end * 10**9,
        }  # fmt: skip
        return fields, {"openinference.span.kind": kind, "session.id": f"run-{session}"} | attributes

    for number, (method, call) in enumerate(workload.calls(session), 2):
        if method == "llm_call":
            yield span(number, "chat", number, number + 1, "LLM", _model_call(call))
        else:
            values = {"input.value": json.dumps(call["input"]), "output.value": json.dumps(call["output"])}
            yield span(
                number, call["action"], number, number + 1, "TOOL", values | {"tool.name": call["action"]}
            )
    yield span(1, "agent", 0, 30, "AGENT", {})


def _model_call(call: dict[str, Any]) -> dict[str, Any]:
    messages = call["input"]["messages"]
    attributes = {
        "llm.model_name": call["model"],
        "llm.token_count.prompt": sum(len(message["content"]) for message in messages) // 4,
        "llm.token_count.completion": len(call["output"]) // 4,
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": call["output"],
    }
    for index, message in enumerate(messages):
        attributes |= {f"llm.input_messages.{index}.message.{key}": value for key, value in message.items()}
    return attributes
