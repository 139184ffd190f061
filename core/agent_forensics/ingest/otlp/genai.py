"""OpenTelemetry's GenAI conventions: attributes, and the events that carry content."""

from typing import Any

from agent_forensics.ingest.otlp.wire import Attributes
from agent_forensics.ingest.traces.content import reply_of
from agent_forensics.ingest.traces.model import Exchange, Span, SpanKind
from agent_forensics.ingest.values import amount, count, first, listing, mapping, word
from agent_forensics.messages import parsed, text_of

PREFIXES = ("gen_ai.", "logfire.", "pydantic_ai.", "model_request_parameters", "final_result", "gcp.vertex.")
_KINDS: dict[str, SpanKind] = {
    "chat": "llm", "text_completion": "llm", "generate_content": "llm", "execute_tool": "tool",
    "invoke_agent": "agent", "retrieval": "retrieval",
}  # fmt: skip
_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_REQUEST, _USAGE = "gen_ai.request.", "gen_ai.usage."
_ARGUMENTS = ("gen_ai.tool.call.arguments", "tool_arguments", "gcp.vertex.agent.tool_call_args")
_RESULTS = ("gen_ai.tool.call.result", "tool_response", "gcp.vertex.agent.tool_response")
_INPUTS = ("gen_ai.input.messages", "gen_ai.retrieval.query.text")
_OUTPUTS = ("gen_ai.output.messages", "gen_ai.retrieval.documents", "final_result")
_COUNTS = {
    "input_tokens": ("input_tokens", "prompt_tokens"),
    "output_tokens": ("output_tokens", "completion_tokens"),
    "cached_tokens": ("cache_read.input_tokens", "cache_read_input_tokens", "details.cache_read_tokens"),
    "cache_write_tokens": (
        "cache_creation.input_tokens", "cache_write.input_tokens", "cache_creation_input_tokens",
    ),
}  # fmt: skip


def read(span: Span, attributes: Attributes) -> None:
    """Fills in what these attributes say, where no other vocabulary has."""
    ours = {key: value for key, value in attributes.items() if key.startswith("gen_ai.")}
    if not ours:
        return
    get = ours.get
    operation = get("gen_ai.operation.name")
    if span.kind == "span":
        unnamed: SpanKind = "llm" if operation is None and "gen_ai.request.model" in ours else "span"
        span.kind = _KINDS.get(str(operation), "span" if "embed" in span.name else unnamed)
    span.agent = span.agent or word(get("gen_ai.agent.name"))
    span.conversation = word(get("gen_ai.conversation.id")) or span.conversation
    span.model = span.model or word(first(ours, "gen_ai.request.model", "gen_ai.response.model"))
    span.model_version = span.model_version or word(get("gen_ai.response.model"))
    span.provider = span.provider or word(first(ours, "gen_ai.provider.name", "gen_ai.system"))
    usage = {key.removeprefix(_USAGE): value for key, value in ours.items() if key.startswith(_USAGE)}
    if usage and span.input_tokens is None:
        for field, keys in _COUNTS.items():
            setattr(span, field, count(first(usage, *keys)))
        span.cost_usd = amount(usage.get("cost"))
    if span.kind == "llm":
        _model_call(span, ours)
    elif span.kind == "tool":
        span.name = word(get("gen_ai.tool.name")) or span.name.removeprefix("execute_tool ")
        span.call_id = span.call_id or word(get("gen_ai.tool.call.id"))
        _fill(span, attributes, _ARGUMENTS, _RESULTS)
    else:
        _fill(span, attributes, _INPUTS, _OUTPUTS)


def read_event(exchange: Exchange, name: str, body: Any, attributes: Attributes) -> bool:
    """Adds the content of a span event or log record, and says whether it was of that kind."""
    fields = mapping(parsed(body)) or mapping(parsed(attributes.get("gen_ai.event.content")))
    fields = fields or {key: value for key, value in attributes.items() if "." not in key}
    if name in _ROLES:
        message = {"role": _ROLES[name], "content": None} | fields
        if name == "gen_ai.tool.message":
            message["tool_call_id"] = message.pop("id", None)
        if "tool_calls" in message:
            message["tool_calls"] = parsed(message["tool_calls"])
        exchange.messages.append(message)
    elif name == "gen_ai.choice":
        said = parsed(fields.get("message"))
        message = {"role": "assistant"} | (said if isinstance(said, dict) else {"content": said})
        exchange.reply = exchange.reply or reply_of(message)
        exchange.finish_reason = exchange.finish_reason or word(fields.get("finish_reason"))
    elif name == "gen_ai.client.inference.operation.details":
        exchange.fill_from(_exchange(attributes))
    else:
        return False
    return True


def _fill(span: Span, attributes: Attributes, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> None:
    if span.input is None:
        span.input = parsed(first(attributes, *inputs))
    if span.output is None:
        span.output = parsed(first(attributes, *outputs))


def _model_call(span: Span, ours: Attributes) -> None:
    span.exchange.fill_from(_exchange(ours))
    span.response_id = word(ours.get("gen_ai.response.id")) or span.response_id
    span.tools = span.tools or listing(parsed(ours.get("gen_ai.tool.definitions")))
    span.settings |= {
        key.removeprefix(_REQUEST): value for key, value in ours.items() if key.startswith(_REQUEST)
    }


def _exchange(attributes: Attributes) -> Exchange:
    answers = listing(parsed(attributes.get("gen_ai.output.messages")))
    reasons = parsed(attributes.get("gen_ai.response.finish_reasons"))
    reason = reasons[0] if reasons and isinstance(reasons, list) else reasons
    return Exchange(
        listing(parsed(attributes.get("gen_ai.input.messages"))),
        text_of(parsed(attributes.get("gen_ai.system_instructions"))),
        reply_of(answers),
        word(reason) or (word(mapping(answers[0]).get("finish_reason")) if answers else None),
    )
