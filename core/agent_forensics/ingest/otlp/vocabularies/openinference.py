"""The OpenInference vocabulary, which Arize's instrumentors write."""

import re
from typing import Any

from agent_forensics.ingest.otlp.vocabularies.flattened import chat_message, lists_in, members
from agent_forensics.ingest.otlp.wire import Attributes
from agent_forensics.ingest.traces.content import take_metadata, take_reply, take_request, take_response
from agent_forensics.ingest.traces.model import Span, SpanKind
from agent_forensics.ingest.values import first, mapping, word
from agent_forensics.messages import parsed, read_message, read_usage
from agent_forensics.messages.bodies import merged

PREFIXES: tuple[str, ...] = (
    "openinference.", "llm.", "input.", "output.", "tool.", "retrieval.", "embedding.", "graph.node.",
    "agent.name", "metadata", "tag.tags",
)  # fmt: skip
_KINDS: dict[str, SpanKind] = {
    "LLM": "llm", "TOOL": "tool", "AGENT": "agent", "RETRIEVER": "retrieval", "GUARDRAIL": "guardrail",
}  # fmt: skip
_COUNTS = {
    "input_tokens": "llm.token_count.prompt", "output_tokens": "llm.token_count.completion",
    "cached_tokens": "llm.token_count.prompt_details.cache_read",
    "cache_write_tokens": "llm.token_count.prompt_details.cache_write", "cost": "llm.cost.total",
}  # fmt: skip
_FUNCTION = "tool_call.function"
_HIDDEN = "__REDACTED__"  # what the instrumentors write when told to hide content
_RESPONSE_ID = re.compile(r'\{\s*"id":\s*"([^"]{1,200})"')


def read(span: Span, attributes: Attributes) -> bool:
    kind = attributes.get("openinference.span.kind")
    if kind is None and attributes.keys().isdisjoint(("input.value", "llm.model_name")):
        return False
    if _HIDDEN in attributes.values():
        attributes = {key: value for key, value in attributes.items() if value != _HIDDEN}
    get = attributes.get
    span.kind = _KINDS.get(str(kind or ("llm" if "llm.model_name" in attributes else "")).upper(), span.kind)
    metadata = mapping(parsed(get("metadata")))
    span.agent = word(get("agent.name"))
    take_metadata(span, metadata, get("tag.tags"))
    span.take_usage(read_usage({name: attributes[key] for name, key in _COUNTS.items() if key in attributes}))
    span.model = word(first(attributes, "llm.model_name", "embedding.model_name"))
    if span.kind == "llm":
        _model_call(span, attributes)
        return True
    span.input, span.output = parsed(get("input.value")), parsed(get("output.value"))
    if span.kind == "agent":
        span.agent = span.agent or word(get("graph.node.id"))
    elif span.kind == "retrieval":
        documents = members(attributes, "retrieval.documents")
        span.output = [{key.removeprefix("document."): value for key, value in d.items()} for d in documents]
    elif span.kind == "tool" and span.name.startswith("handoff to "):
        span.kind, span.name = "handoff", span.name.removeprefix("handoff to ")
        span.agent = word(span.input) or span.agent
    elif span.kind == "tool":
        span.name = word(get("tool.name")) or span.name
        span.call_id = word(first(attributes, "tool.id", "tool_call.id") or metadata.get("lc_tool_call_id"))
    return True


def _model_call(span: Span, attributes: Attributes) -> None:
    get = attributes.get
    lists = lists_in(attributes)
    span.exchange.messages = list(map(_message, lists.get("llm.input_messages", ())))
    span.exchange.finish_reason = word(get("llm.finish_reason"))
    take_request(span, get("input.value") or get("llm.prompts"))
    answers = map(_message, lists.get("llm.output_messages", ()))
    take_reply(
        span,
        merged(
            [
                turn
                for answer in answers
                for turn in read_message(answer | {"role": answer["role"] or "assistant"})
            ]
        ),
    )
    if not span.exchange.reply:
        take_response(span, get("output.value"))
    span.settings = mapping(parsed(get("llm.invocation_parameters")))
    span.settings.pop("instructions", None)  # the messages have them
    offered = [parsed(tool.get("tool.json_schema")) for tool in lists.get("llm.tools", ())]
    span.tools = offered or span.tools
    if requested := word(get("llm.request.model_name") or span.settings.get("model")):
        span.model, span.model_version = requested, span.model
    span.provider = word(first(attributes, "llm.provider", "llm.system"))
    if named := _RESPONSE_ID.match(str(get("output.value"))):
        span.response_id = named[1]


def _message(flat: Attributes) -> dict[str, Any]:
    role, content = flat.get("message.role"), flat.get("message.content")
    if len(flat) == 2 and role and content is not None:  # the usual case
        return {"role": role, "content": content}
    lists = lists_in(flat)
    calls = [
        (call.get("tool_call.id"), call.get(f"{_FUNCTION}.name"), call.get(f"{_FUNCTION}.arguments"))
        for call in lists.get("message.tool_calls", ())
    ]
    if content is None:
        content = [part for part in map(_part, lists.get("message.contents", ())) if part] or None
    name, answers = flat.get("message.name"), flat.get("message.tool_call_id")
    return chat_message("tool" if answers else role, content, calls, name=name, tool_call_id=answers)


def _part(flat: Attributes) -> dict[str, Any] | None:
    if url := flat.get("message_content.image.image.url"):
        return {"type": "image_url", "image_url": {"url": url}}
    text = flat.get("message_content.text")
    thought = flat.get("message_content.type") == "reasoning"
    return None if text is None else {"type": "reasoning" if thought else "text", "text": text}
