"""What the LangSmith SDK puts on a span. Its exports hold the same runs, and are read through this."""

from typing import Any

from agent_forensics.ingest.otlp.vocabularies.flattened import under
from agent_forensics.ingest.otlp.wire import Attributes
from agent_forensics.ingest.traces.content import take_metadata, take_request, take_response
from agent_forensics.ingest.traces.model import Span, SpanKind
from agent_forensics.ingest.values import first, mapping, word
from agent_forensics.messages import parsed, read_usage

PREFIXES: tuple[str, ...] = ("langsmith.",)
_KINDS: dict[str, SpanKind] = {"llm": "llm", "chat_model": "llm", "tool": "tool", "retriever": "retrieval"}


def read(span: Span, attributes: Attributes) -> bool:
    get = attributes.get
    kind = get("langsmith.span.kind")
    if kind is None:
        return False
    labels = [label.strip() for label in (word(get("langsmith.span.tags")) or "").split(",")]
    content = parsed(get("gen_ai.prompt")), parsed(get("gen_ai.completion"))
    read_run(span, kind, *content, under(attributes, "langsmith.metadata."), labels)
    return True


def read_run(span: Span, kind: Any, inputs: Any, outputs: Any, metadata: dict[str, Any], labels: Any) -> None:
    span.kind = _KINDS.get(str(kind).strip().lower(), span.kind)
    take_metadata(span, metadata, labels)
    answer = _unwrapped(outputs, "output", "outputs", "documents")
    if span.kind != "llm":
        span.input = _unwrapped(inputs, "query" if span.kind == "retrieval" else "input")
        span.output = answer
        return
    span.model, span.provider = word(metadata.get("ls_model_name")), word(metadata.get("ls_provider"))
    span.take_usage(
        read_usage(parsed(first(metadata, "usage_metadata") or mapping(outputs).get("usage_metadata")))
    )
    take_request(span, _unwrapped(inputs, "prompts"))
    take_response(span, answer or None)


def _unwrapped(value: Any, *keys: str) -> Any:
    """Inputs and outputs have to be objects, so anything else is put under one key."""
    fields = mapping(value)
    return parsed(first(fields, *keys)) if len(fields) == 1 and fields.keys() & keys else value
