"""What OpenLLMetry (Traceloop) adds to the GenAI conventions, and its older flattened messages."""

from typing import Any

from agent_forensics.ingest.otlp.flattened import chat_message, members
from agent_forensics.ingest.otlp.wire import Attributes
from agent_forensics.ingest.traces.content import reply_of
from agent_forensics.ingest.traces.model import Exchange, Span, SpanKind
from agent_forensics.ingest.values import first, mapping, word
from agent_forensics.messages import parsed

PREFIXES = ("traceloop.",)
_KINDS: dict[str, SpanKind] = {"tool": "tool", "agent": "agent"}
_PROPERTY = "traceloop.association.properties."


def read(span: Span, attributes: Attributes) -> None:
    """Fills in what these attributes say."""
    get = attributes.get
    span.agent = span.agent or word(get(_PROPERTY + "lc_agent_name"))
    span.session = span.session or word(get(_PROPERTY + "session_id"))
    span.conversation = span.conversation or word(get(_PROPERTY + "thread_id"))
    span.user_id = span.user_id or word(get(_PROPERTY + "user_id"))
    if kind := get("traceloop.span.kind"):
        span.kind = _KINDS.get(str(kind), span.kind)
        span.name = word(get("traceloop.entity.name")) or span.name
        span.call_id = word(get(_PROPERTY + "lc_tool_call_id")) if kind == "tool" else None
        span.input = _arguments(parsed(get("traceloop.entity.input")))
        span.output = _result(parsed(get("traceloop.entity.output")))
    elif "gen_ai.prompt.0.role" in attributes or get("llm.request.type") in ("chat", "completion"):
        span.kind = "llm"
        answers = members(attributes, "gen_ai.completion")[:1]
        span.exchange.fill_from(
            Exchange(
                [_message(flat, "user") for flat in members(attributes, "gen_ai.prompt")],
                reply=reply_of([_message(flat, "assistant") for flat in answers]),
                finish_reason=word(answers[0].get("finish_reason")) if answers else None,
            )
        )
        span.tools = span.tools or members(attributes, "llm.request.functions")


def _message(flat: Attributes, usual_role: str) -> dict[str, Any]:
    calls = [(c.get("id"), c.get("name"), c.get("arguments")) for c in members(flat, "tool_calls")]
    content = flat.get("content")
    parts = parsed(content)
    if parts and isinstance(parts, list) and all("type" in mapping(part) for part in parts):
        content = parts
    return chat_message(flat.get("role") or usual_role, content, calls, tool_call_id=flat.get("tool_call_id"))


def _arguments(value: Any) -> Any:
    envelope = mapping(value)
    if "kwargs" not in envelope:
        return value
    if "args" in envelope:  # a decorated function
        return (
            {"args": envelope["args"]} | mapping(envelope["kwargs"])
            if envelope["args"]
            else envelope["kwargs"]
        )
    return parsed(first(envelope, "inputs", "input_str"))


def _result(value: Any) -> Any:
    envelope = mapping(value)
    wrapped = "kwargs" in envelope and ("output" in envelope or "outputs" in envelope)
    return parsed(first(envelope, "output", "outputs")) if wrapped else value
