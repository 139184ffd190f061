"""MLflow's attributes. It spells the value of every attribute as JSON."""

from contextlib import suppress
from typing import Any

from agent_forensics.ingest.json_records import parse
from agent_forensics.ingest.otlp.vocabularies.flattened import under
from agent_forensics.ingest.otlp.wire import Attributes
from agent_forensics.ingest.traces.content import take_metadata, take_request, take_response
from agent_forensics.ingest.traces.model import Span, SpanKind
from agent_forensics.ingest.values import listing, mapping, word
from agent_forensics.messages import read_usage, role_of

PREFIXES: tuple[str, ...] = ("mlflow.", "metadata", "invocation_params", "tools", "tool_call_id")
_KINDS: dict[str, SpanKind] = {
    "CHAT_MODEL": "llm", "LLM": "llm", "TOOL": "tool", "AGENT": "agent", "RETRIEVER": "retrieval",
    "GUARDRAIL": "guardrail",
}  # fmt: skip
_COUNTS = {
    "cached_tokens": "cache_read_input_tokens",  # within the input here, unlike Anthropic's of these names
    "cache_write_tokens": "cache_creation_input_tokens",
    "cache_write_1h_tokens": "cache_creation_input_tokens_above_1hr",
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
}


def decoded(attributes: Attributes) -> Attributes:
    """The attributes with their values read back, if MLflow spelled them."""
    marker = attributes.get("mlflow.traceRequestId") or attributes.get("mlflow.spanType")
    if not (isinstance(marker, str) and marker.startswith('"')):
        return attributes
    return {key: _value(value) for key, value in attributes.items()}


def read(span: Span, attributes: Attributes) -> bool:
    get = attributes.get
    if "mlflow.spanType" not in attributes and "mlflow.spanInputs" not in attributes:
        return False
    span.kind = _KINDS.get(str(get("mlflow.spanType")).upper(), span.kind)
    take_metadata(span, mapping(get("metadata")) | under(attributes, "mlflow.traceTag."))
    usage = {name: mapping(get("mlflow.chat.tokenUsage")).get(key) for name, key in _COUNTS.items()}
    span.take_usage(read_usage(usage | {"cost": mapping(get("mlflow.llm.cost")).get("total_cost")}))
    given, answer = get("mlflow.spanInputs"), get("mlflow.spanOutputs")
    if span.kind != "llm":
        span.input, span.output, span.call_id = given, answer, word(get("tool_call_id"))
        return True
    settings = mapping(get("invocation_params"))
    span.settings = {key: value for key, value in settings.items() if value is not None and key != "tools"}
    span.model = word(
        get("mlflow.llm.model") or get("model") or settings.get("model") or mapping(given).get("model")
    )
    span.provider = word(get("mlflow.llm.provider"))
    span.tools = listing(get("mlflow.chat.tools") or get("tools"))
    if (chat := listing(get("mlflow.chat.messages"))) and role_of(
        chat[-1]
    ) == "assistant":  # before version 3
        take_request(span, chat[:-1])
        take_response(span, chat[-1])
    take_request(span, given)
    take_response(span, answer)
    return True


def _value(value: Any) -> Any:
    with suppress(ValueError):
        return parse(value.encode(errors="surrogatepass")) if isinstance(value, str) else value
    return value
