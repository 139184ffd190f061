"""What OpenLLMetry (Traceloop) adds to the GenAI conventions, and its older flattened messages."""

from typing import Any

from agent_forensics.ingest.otlp.vocabularies.flattened import chat_message, members, parts_in, under
from agent_forensics.ingest.otlp.wire import Attributes
from agent_forensics.ingest.traces.content import arguments_in, take_metadata, take_request, take_response
from agent_forensics.ingest.traces.model import Span, SpanKind
from agent_forensics.ingest.values import first, mapping, word
from agent_forensics.messages import parsed

PREFIXES: tuple[str, ...] = ("llm.", "traceloop.", "gen_ai.prompt.", "gen_ai.completion.")
_KINDS: dict[str, SpanKind] = {"tool": "tool", "agent": "agent"}
_PROPERTY = "traceloop.association.properties."


def read(span: Span, attributes: Attributes) -> bool:
    get = attributes.get
    kind = get("traceloop.span.kind")
    is_call = "gen_ai.prompt.0.role" in attributes or get("llm.request.type") in ("chat", "completion")
    properties = under(attributes, _PROPERTY)
    if properties:
        span.session = span.session or word(properties.get("session_id"))
        take_metadata(span, properties)
    if kind:
        span.kind = _KINDS.get(str(kind), span.kind)
        span.name = word(get("traceloop.entity.name")) or span.name
        span.call_id = word(properties.get("lc_tool_call_id")) if kind == "tool" else None
        span.input = _arguments(parsed(get("traceloop.entity.input")))
        span.output = _result(parsed(get("traceloop.entity.output")))
    elif is_call:
        span.kind = "llm"
        take_request(span, [_message(flat, "user") for flat in members(attributes, "gen_ai.prompt")])
        for flat in members(attributes, "gen_ai.completion")[:1]:
            take_response(span, _message(flat, "assistant") | {"finish_reason": flat.get("finish_reason")})
        span.tools = span.tools or members(attributes, "llm.request.functions")
    return bool(kind or is_call)


def _message(flat: Attributes, usual_role: str) -> dict[str, Any]:
    calls = [(c.get("id"), c.get("name"), c.get("arguments")) for c in members(flat, "tool_calls")]
    content = parts_in(flat.get("content"))
    return chat_message(flat.get("role") or usual_role, content, calls, tool_call_id=flat.get("tool_call_id"))


def _arguments(value: Any) -> Any:
    envelope = mapping(value)
    if "kwargs" in envelope and "args" not in envelope:  # LangChain's
        return parsed(first(envelope, "inputs", "input_str"))
    return arguments_in(value)


def _result(value: Any) -> Any:
    envelope = mapping(value)
    wrapped = "kwargs" in envelope and ("output" in envelope or "outputs" in envelope)
    return parsed(first(envelope, "output", "outputs")) if wrapped else value
