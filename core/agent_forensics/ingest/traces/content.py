"""Puts on a span the content, labels and errors that every tracing library spells in its own way."""

import re
from typing import Any

from agent_forensics.ingest.traces.model import Exchange, Span
from agent_forensics.ingest.values import first, listing, mapping, word
from agent_forensics.messages import (
    Message,
    Reply,
    bare_message,
    instructions_of,
    parsed,
    read_message,
    read_reply,
    request_messages,
)
from agent_forensics.model.events import Status

# Frameworks steer with these exceptions, and their instrumentors report them as errors.
_NOT_FAILURES: dict[str, Status | None] = {
    "GraphInterrupt": "paused", "NodeInterrupt": "paused", "ApprovalRequired": "paused",
    "CallDeferred": "paused", "CancelledError": "cancelled", "GeneratorExit": "cancelled",
    "ParentCommand": None,
}  # fmt: skip
_TRIPWIRE = re.compile(r"Guardrail tripwire triggered(?:: \{'guardrail': '([^']{1,200})')?")
_LEADING_NAME = re.compile(r"[\w.]{0,200}")
_OPENS_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_CONVERSATION_KEYS = ("session_id", "sessionId", "thread_id", "conversation_id", "langfuse_session_id")
_USER_KEYS = ("user_id", "userId", "langfuse_user_id")
# Metadata that frameworks and SDKs add to each span for their own use.
_INTERNAL = (
    "langgraph_", "ls_", "lc_", "checkpoint_", "LANGSMITH_", "LANGCHAIN_", "_", "usage_metadata",
    "resourceAttributes", "scope", "attributes", "langfuse", "seq:step:", "graph:step:", "langsmith:",
)  # fmt: skip
_TAG_CHARS = 500


def take_request(span: Span, request: Any) -> None:
    """Takes a request's body, messages or prompt, unless the span has its messages already."""
    exchange = span.exchange
    request = None if exchange.messages else parsed(request)
    if request in (None, "", [], {}):
        return
    if _is_cut_off(request):
        span.input, span.unread = request, "messages that are cut off"
        return
    exchange.messages = [bare_message(message) or message for message in request_messages(request)]
    exchange.system = exchange.system or instructions_of(request)
    span.tools = span.tools or listing(mapping(request).get("tools"))
    span.input = None if exchange.messages else request


def take_response(span: Span, response: Any) -> None:
    """Takes a response in any provider's shape, and from it all that the span does not say itself."""
    if response not in (None, ""):
        take_reply(span, read_reply(parsed(response)))


def take_reply(span: Span, reply: Reply) -> None:
    span.exchange.fill_from(Exchange(reply=said_in(reply), finish_reason=reply.finish_reason))
    span.hosted_results = span.hosted_results or reply.results
    span.take_usage(reply.usage)
    span.model_version = span.model_version or reply.model
    span.model = span.model or reply.model
    span.status, span.error = span.status or reply.status, span.error or reply.error


def said_in(reply: Reply) -> Message | None:
    """None if the content was not captured."""
    return reply.message if reply.message.unread or not reply.message.is_empty else None


def take_metadata(span: Span, metadata: Any, labels: Any = None) -> None:
    """The caller's metadata become tags, and so does each of a list of labels, with the value true."""
    if not (metadata or labels):
        return
    given = mapping(parsed(metadata))
    span.agent = span.agent or word(given.get("lc_agent_name"))
    span.conversation = span.conversation or word(first(given, *_CONVERSATION_KEYS))
    span.user_id = span.user_id or word(first(given, *_USER_KEYS))
    for key, value in (dict.fromkeys(filter(None, map(word, listing(parsed(labels)))), True) | given).items():
        if key.startswith(_INTERNAL) or key in _CONVERSATION_KEYS or key in _USER_KEYS:
            continue
        if len(str(value)) <= _TAG_CHARS:
            span.tags[key] = value
        else:
            span.attributes[f"metadata.{key}"] = value


def arguments_in(value: Any) -> Any:
    """A decorated function's arguments, without the envelope that decorators put them in."""
    if mapping(value).keys() != {"args", "kwargs"}:
        return value
    return ({"args": value["args"]} if value["args"] else {}) | mapping(value["kwargs"])


def unwrap_result(span: Span) -> None:
    """Where a tool's output is the message made from it, keeps the result and the call's id."""
    message = bare_message(span.output)
    if "tool_call_id" in message and "content" in message:
        result = read_message(message | {"role": "tool"})[0]
        span.output, span.call_id = result.result, span.call_id or result.call_id
        span.status = span.status or result.status


def fail(span: Span, kind: str | None, message: str, traceback: str | None = None) -> None:
    """Marks a span that its source calls an error, unless that was only a guardrail or control flow."""
    said, found, _ = message.partition("Traceback (most recent call last)")
    if found:  # the last line of a traceback repeats the exception
        message, traceback = said.strip() or message.strip().rpartition("\n")[2], traceback or message
    opening = _LEADING_NAME.match(message)
    names = [name.rpartition(".")[2] for name in (kind or "", opening[0] if opening else "")]
    name = names[1] if names[0] in ("", "Exception") else names[0]
    if tripwire := _TRIPWIRE.match(message):
        span.status, span.tripped = "blocked", tripwire[1] or "guardrail"
    elif name in _NOT_FAILURES:
        span.status = _NOT_FAILURES[name]
    else:
        details = {"type": kind, "message": message, "traceback": traceback}
        span.status = "error"
        span.error = {key: value for key, value in details.items() if value} or span.error


def _is_cut_off(value: Any) -> bool:
    """Exporters cut long attributes short, which leaves text that only begins as JSON."""
    return isinstance(value, str) and bool(_OPENS_JSON.match(value))
