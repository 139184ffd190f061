"""A model's whole response, in every provider's shape."""

from typing import Any

from agent_forensics.messages.message import Message, Reply, Usage
from agent_forensics.messages.parts import reader_of
from agent_forensics.messages.reading import BODY_KEYS, bare_message, read_message, role_of
from agent_forensics.messages.usage import read_usage
from agent_forensics.messages.values import fields, first, listing, spelled, text_of, word

_USAGE_KEYS = (
    "usage_metadata", "usageMetadata", "usage", "token_usage", "tokenUsage", "totalUsage", "metrics",
)  # fmt: skip
_MODEL_KEYS = ("model", "model_version", "modelVersion", "model_name", "modelId", "model_id")
_FINISH_KEYS = ("finish_reason", "stop_reason", "stopReason", "finishReason", "done_reason")
_NOTE_KEYS = ("response_metadata", "metadata", "generation_info", "llm_output")
_MESSAGE_KEYS = frozenset({"role", "call_id", "summary", *BODY_KEYS})
_ABOUT_KEYS = frozenset({"id", "object", "done", "tool_calls", *_USAGE_KEYS, *_MODEL_KEYS, *_FINISH_KEYS})
_ERROR_BODY = frozenset({"error", "type", "request_id"})


def read_body(response: Any) -> Reply | None:
    """The reply in a response or in an assistant's message; None if it is neither."""
    body = bare_message(response)
    choices = list(map(fields, listing(first(body, "choices", "candidates"))))
    generations = listing(next(iter(listing(body.get("generations"))), None))
    output = body.get("output")
    if role_of(body) == "assistant" and not _MESSAGE_KEYS.isdisjoint(body):
        reply = merged(read_message(body))
    elif choices and (first(choices[0], "message", "content", "text", *_FINISH_KEYS) is not None):
        reply = _of_choices(choices)
    elif generations:
        reply = _of_choices(list(map(bare_message, generations)))
    elif isinstance(output, list) and (body.get("object") == "response" or any(map(role_of, output))):
        reply = merged([message for item in output for message in read_message(item)])
    elif role_of(message := body.get("message") or fields(output).get("message")) == "assistant":
        reply = read_body(message) or Reply()
    elif blocked := first(
        fields(first(body, "promptFeedback", "prompt_feedback")), "blockReason", "block_reason"
    ):
        reply = Reply(finish_reason=word(blocked))
    elif _is_bare_reply(body):
        content = first(body, "content", "text", "response", "completion", "output_text")
        if content is None and not body.get("error") and not body.get("done"):  # the caller's own fields
            content = (
                spelled(own) if (own := {k: v for k, v in body.items() if v and k not in _ABOUT_KEYS}) else ""
            )
        reply = merged(read_message(body | {"role": "assistant", "type": None, "content": content}))
    else:
        return None
    describe(reply, body)
    return reply


def read_items(items: list[Any]) -> Reply | None:
    """The reply in a list of output items, of content parts or of messages; None if it is none of these."""
    if any(map(role_of, items)) and not any(fields(item).get("type") == "text" for item in items):
        asked = [at for at, item in enumerate(items) if role_of(item) == "user"]
        latest = items[asked[-1] + 1 :] if asked else items
        reply = merged([message for item in latest for message in read_message(item)])
        for item in reversed(latest):
            if role_of(item) == "assistant" and "call" not in str(fields(item).get("type")):
                describe(reply, bare_message(item))
        return reply
    if any(reader_of(fields(item)) for item in items):
        return merged(read_message({"role": "assistant", "content": items}))
    return None


def merged(messages: list[Message]) -> Reply:
    """One reply from its pieces."""
    reply = Reply()
    for message in messages:
        if message.role == "tool":
            reply.results.append(message)
        elif message.role == "assistant":
            reply.message.extend(message)
        else:
            reply.message.unread += message.unread
            reply.message.attachments += message.attachments
    reply.finish_reason = "refusal" if reply.message.refusal else None
    return reply


def describe(reply: Reply, body: dict[str, Any]) -> None:
    """Fills in what a body, or the notes that frameworks attach to it, says about the call."""
    for source in (body, *(fields(body[key]) for key in _NOTE_KEYS if body.get(key))):
        if reply.usage == _NO_USAGE:
            reply.usage = read_usage(source if source.get("eval_count") else first(source, *_USAGE_KEYS))
        reply.model = reply.model or word(
            first(source, *_MODEL_KEYS) or fields(source.get("modelInfo")).get("id")
        )
        cut_short = fields(source.get("incomplete_details")).get("reason")
        reply.finish_reason = reply.finish_reason or word(cut_short or first(source, *_FINISH_KEYS))
    reply.id = word(first(body, "id", "responseId", "response_id")) or reply.id
    state = body.get("status")
    if error := body.get("error") or body.get("errorMessage"):
        reply.error = read_error(error)
    if reply.error or state in ("failed", "error") or reply.finish_reason == "error":
        reply.status = "error"
    elif state == "cancelled" or reply.finish_reason == "aborted":
        reply.status = "cancelled"
    elif state == "incomplete":
        reply.finish_reason = reply.finish_reason or state
    if reply.finish_reason == "refusal" or reply.message.refusal:
        reply.finish_reason = "refusal"
        said = reply.message
        said.text, said.refusal = (
            said.text or text_of(fields(body.get("stop_details")).get("explanation")),
            True,
        )


def read_error(error: Any) -> dict[str, Any]:
    """A provider's error, as events hold one."""
    given = fields(error)
    kind = word(first(given, "code", "type", "status"))
    return {**({"type": kind} if kind else {}), "message": text_of(given.get("message")) or spelled(error)}


def _of_choices(choices: list[dict[str, Any]]) -> Reply:
    """The first is the reply. The words of any others are kept beside it."""
    reply, *others = map(_of_choice, choices)
    reply.message.attachments += [other_choice(other.message) for other in others]
    return reply


def other_choice(message: Message) -> dict[str, Any]:
    """An answer that the model also offered, as an attachment."""
    return {"type": "other_choice", "said": message.text, "calls": message.calls}


def _of_choice(choice: dict[str, Any]) -> Reply:
    given = first(choice, "message", "content", "text")
    message = (bare_message(given) or {"content": given}) | {"role": "assistant"}
    reply = merged(read_message(message))
    describe(reply, message)
    describe(reply, choice)
    return reply


def _is_bare_reply(body: dict[str, Any]) -> bool:
    """A body with no message in it: only an error, or text beside figures."""
    if fields(body.get("error")).get("message") and _ERROR_BODY.issuperset(body):
        return True
    if any(isinstance(body.get(key), list) for key in ("messages", "contents")):
        return False
    usage = read_usage(first(body, *_USAGE_KEYS))
    return (
        usage != _NO_USAGE
        or {"done", "model"} <= body.keys()
        or first(body, "tool_calls", *_FINISH_KEYS) is not None
    )


_NO_USAGE = Usage()
