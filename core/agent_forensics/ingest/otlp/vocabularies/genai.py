"""OpenTelemetry's GenAI conventions: attributes, and the events that carry content or an evaluation."""

from typing import Any

from agent_forensics.ingest.otlp.vocabularies.flattened import parts_in
from agent_forensics.ingest.otlp.wire import Attributes
from agent_forensics.ingest.traces.content import said_in, take_request, take_response
from agent_forensics.ingest.traces.model import Exchange, Score, Span, SpanKind
from agent_forensics.ingest.values import amount, first, listing, mapping, unquoted, word
from agent_forensics.messages import parsed, read_reply, read_usage, request_messages, text_of
from agent_forensics.store.labels import score_value

PREFIXES: tuple[str, ...] = (
    "gen_ai.", "logfire.", "pydantic_ai.", "model_request_parameters", "final_result", "gcp.vertex.",
    "tool_arguments", "tool_response", "request_data", "response_data",
)  # fmt: skip
EVALUATION = "gen_ai.evaluation.result"
_KINDS: dict[str, SpanKind] = {
    "chat": "llm", "text_completion": "llm", "generate_content": "llm", "execute_tool": "tool",
    "invoke_agent": "agent", "retrieval": "retrieval",
}  # fmt: skip
_PLAIN = ("embeddings", "create_agent", "invoke_workflow", "chain", "workflow", "execute_event_loop_cycle")
_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_WITHHELD = "<elided>"
_REQUEST, _USAGE = "gen_ai.request.", "gen_ai.usage."
_ARGUMENTS = ("gen_ai.tool.call.arguments", "tool_arguments", "gcp.vertex.agent.tool_call_args")
_RESULTS = ("gen_ai.tool.call.result", "tool_response", "gcp.vertex.agent.tool_response")
_INPUTS = ("gen_ai.input.messages", "gen_ai.retrieval.query.text", "gen_ai.prompt")
_OUTPUTS = ("gen_ai.output.messages", "gen_ai.retrieval.documents", "final_result", "gen_ai.completion")
_REQUESTS = ("gen_ai.input.messages", "gen_ai.prompt", "gcp.vertex.agent.llm_request", "request_data")
_RESPONSES = ("gen_ai.output.messages", "gen_ai.completion", "gcp.vertex.agent.llm_response", "response_data")
# The conventions count the cache within the input, whatever a provider means by the same names.
_COUNTS = {
    "input_tokens": ("input_tokens", "prompt_tokens"),
    "output_tokens": ("output_tokens", "completion_tokens"),
    "cached_tokens": ("cache_read.input_tokens", "cache_read_input_tokens", "details.cache_read_tokens"),
    "cache_write_tokens": (
        "cache_creation.input_tokens", "cache_write.input_tokens", "cache_creation_input_tokens",
        "cache_write_input_tokens", "details.cache_write_tokens",
    ),
    "cost": ("cost",),
}  # fmt: skip


def read(span: Span, attributes: Attributes) -> bool:
    ours = {key: value for key, value in attributes.items() if key.startswith("gen_ai.")}
    if not ours:
        return False
    get = ours.get
    if span.kind == "span" and not span.understood:
        _settle_kind(span, ours)
    span.agent = span.agent or word(get("gen_ai.agent.name"))
    span.conversation = word(get("gen_ai.conversation.id")) or span.conversation
    span.model = span.model or word(first(ours, "gen_ai.request.model", "gen_ai.response.model"))
    span.model_version = span.model_version or word(get("gen_ai.response.model"))
    span.provider = span.provider or word(first(ours, "gen_ai.provider.name", "gen_ai.system"))
    if usage := {key.removeprefix(_USAGE): value for key, value in ours.items() if key.startswith(_USAGE)}:
        span.take_usage(read_usage({name: first(usage, *keys) for name, keys in _COUNTS.items()}))
    if span.kind == "llm":
        _model_call(span, attributes)
    elif span.kind == "tool":
        span.name = word(get("gen_ai.tool.name")) or span.name.removeprefix("execute_tool ")
        span.call_id = span.call_id or word(first(ours, "gen_ai.tool.call.id", "gen_ai.tool.call_id"))
        _fill(span, attributes, (*_ARGUMENTS, *_INPUTS), (*_RESULTS, *_OUTPUTS))
    else:
        _fill(span, attributes, _INPUTS, _OUTPUTS)
    return span.understood or span.kind != "span"


def read_event(exchange: Exchange, name: str, body: Any, attributes: Attributes) -> bool:
    """Adds the content of a span event or log record, and says whether it was of that kind."""
    if not name.startswith("gen_ai."):
        return False
    fields = mapping(parsed(body)) or mapping(parsed(attributes.get("gen_ai.event.content")))
    fields = fields or {key: value for key, value in attributes.items() if "." not in key}
    if fields.get("content") == _WITHHELD:
        exchange.finish_reason = exchange.finish_reason or word(fields.get("finish_reason"))
    elif name in _ROLES:
        whole = mapping(fields.get("content"))  # Google's libraries log any message so, with its own role
        message = {"role": _ROLES[name], "content": None} | (whole if "parts" in whole else fields)
        message["role"] = message["role"] or _ROLES[name]
        message["content"] = parts_in(message["content"])
        if name == "gen_ai.tool.message":
            message["tool_call_id"] = message.pop("id", None)
        if "tool_calls" in message:
            message["tool_calls"] = parsed(message["tool_calls"])
        exchange.messages.append(message)
    elif name == "gen_ai.choice":
        said = parsed(first(fields, "message", "content"))
        reply = read_reply({"role": "assistant"} | (said if isinstance(said, dict) else {"content": said}))
        exchange.fill_from(Exchange(reply=said_in(reply), finish_reason=word(fields.get("finish_reason"))))
    elif name == "gen_ai.client.inference.operation.details" or name.startswith("gen_ai.content."):
        attributes = fields | attributes
        reply = read_reply(parsed(first(attributes, *_RESPONSES)))
        messages = request_messages(parsed(first(attributes, *_REQUESTS)))
        reason = _finish_reason(attributes) or reply.finish_reason
        exchange.fill_from(Exchange(messages, instructions_in(attributes), said_in(reply), reason))
    else:
        return False
    return True


def score_in(attributes: Attributes) -> Score:
    """An evaluation's number, unless it has none or its label says that the number means true or false."""
    get = attributes.get
    value, label = get("gen_ai.evaluation.score.value"), get("gen_ai.evaluation.score.label")
    if value is None or (value in (0, 1) and isinstance(score_value(label), bool)):
        value, label = label, None
    comment = ": ".join(filter(None, map(word, (label, get("gen_ai.evaluation.explanation")))))
    return Score(word(get("gen_ai.evaluation.name")) or "evaluation", value, comment)


def instructions_in(attributes: Attributes) -> str:
    return text_of(unquoted(attributes.get("gen_ai.system_instructions")))


def _settle_kind(span: Span, ours: Attributes) -> None:
    operation = str(ours.get("gen_ai.operation.name", "embeddings" if "embed" in span.name else ""))
    if (
        ours.get("gen_ai.tool.name") == "(merged tools)"
    ):  # Google's ADK gathers parallel calls' results in this
        operation = "chain"
    if operation == "agent_handoff" and (target := word(ours.get("gen_ai.handoff.to_agent"))):
        span.kind, span.name, span.agent = "handoff", target, word(ours.get("gen_ai.handoff.from_agent"))
    elif operation in _KINDS:
        span.kind = _KINDS[operation]
    elif not operation and "gen_ai.request.model" in ours:
        span.kind = "llm"
    elif not operation and "gen_ai.tool.name" in ours:
        span.kind = "tool"
    span.understood = operation in _PLAIN


def _fill(span: Span, attributes: Attributes, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> None:
    if span.input is None:
        span.input = parsed(first(attributes, *inputs))
    if span.output is None and not (span.understood and span.status):
        span.output = parsed(first(attributes, *outputs))


def _model_call(span: Span, attributes: Attributes) -> None:
    get, exchange = attributes.get, span.exchange
    exchange.system = exchange.system or instructions_in(attributes)
    exchange.finish_reason = exchange.finish_reason or _finish_reason(attributes)
    span.tools = span.tools or listing(parsed(get("gen_ai.tool.definitions")))
    take_request(span, first(attributes, *_REQUESTS))
    if not exchange.reply:
        take_response(span, first(attributes, *_RESPONSES))
    span.response_id = word(get("gen_ai.response.id")) or span.response_id
    if (seconds := amount(get("gen_ai.response.time_to_first_chunk"))) is not None:
        span.first_token_ms = seconds * 1000
    span.settings |= {k.removeprefix(_REQUEST): v for k, v in attributes.items() if k.startswith(_REQUEST)}


def _finish_reason(attributes: Attributes) -> str | None:
    reasons = parsed(attributes.get("gen_ai.response.finish_reasons"))
    return word(reasons[0] if reasons and isinstance(reasons, list) else reasons)
