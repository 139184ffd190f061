"""The `ai.*` attributes of the Vercel AI SDK. From version 7 it can write the GenAI conventions too."""

from agent_forensics.ingest.otlp.vocabularies.flattened import under
from agent_forensics.ingest.otlp.wire import Attributes
from agent_forensics.ingest.traces.content import take_metadata, take_request, take_response
from agent_forensics.ingest.traces.model import Span
from agent_forensics.ingest.values import amount, first, listing, unquoted, word
from agent_forensics.messages import parsed, read_usage

PREFIXES: tuple[str, ...] = ("ai.", "operation.name", "resource.name")
_ANSWER = ("ai.response.text", "ai.response.object", "ai.result.text", "ai.result.object")


def read(span: Span, attributes: Attributes) -> bool:
    get = attributes.get
    operation = word(get("ai.operationId"))
    if operation is None:
        return False
    metadata = under(attributes, "ai.telemetry.metadata.") | under(attributes, "ai.settings.context.")
    labels = metadata.pop("tags", None)
    take_metadata(span, metadata, labels)
    span.agent = span.agent or word(get("ai.telemetry.functionId"))
    span.model = span.model or word(get("ai.model.id"))
    if operation == "ai.toolCall":
        span.kind, span.name = "tool", word(get("ai.toolCall.name")) or span.name
        span.call_id = word(get("ai.toolCall.id"))
        span.input = parsed(first(attributes, "ai.toolCall.args", "ai.toolCall.input"))
        result = first(attributes, "ai.toolCall.result", "ai.toolCall.output")
        span.output = unquoted(result)
    elif operation.endswith((".doGenerate", ".doStream")):
        _model_call(span, attributes)
    else:  # the loop around these, whose usage is that of its last step in some versions and all in others
        span.input = parsed(first(attributes, "ai.prompt", "ai.value", "ai.values"))
        span.output = parsed(first(attributes, *_ANSWER))
    return True


def _model_call(span: Span, attributes: Attributes) -> None:
    get = attributes.get
    span.kind = "llm"
    span.provider = (word(get("ai.model.provider")) or "").partition(".")[0] or None
    span.model_version = word(get("ai.response.model"))
    span.response_id = word(get("ai.response.id"))
    span.first_token_ms = amount(get("ai.response.msToFirstChunk"))
    span.settings |= under(attributes, "ai.settings.")
    span.tools = list(map(parsed, listing(get("ai.prompt.tools"))))
    span.exchange.finish_reason = word(first(attributes, "ai.response.finishReason", "ai.finishReason"))
    usage = {key.rpartition(".")[2]: value for key, value in under(attributes, "ai.usage.").items()}
    span.take_usage(read_usage(usage))
    take_request(span, get("ai.prompt.messages"))
    said = {
        "role": "assistant",
        "content": first(attributes, *_ANSWER),
        "reasoning": get("ai.response.reasoning"),
        "tool_calls": first(attributes, "ai.response.toolCalls", "ai.result.toolCalls"),
    }
    take_response(span, said)
