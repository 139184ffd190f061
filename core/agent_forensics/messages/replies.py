"""Whatever a model call returned, and the form in which events hold it."""

from typing import Any

from agent_forensics.messages.bodies import read_body, read_items
from agent_forensics.messages.message import Message, Reply, ToolRequest
from agent_forensics.messages.stream import Stream
from agent_forensics.messages.tools import read_call
from agent_forensics.messages.values import fields, listing, spelled, text_of
from agent_forensics.model.events import Event


def read_reply(response: Any) -> Reply:
    """A response, a message, a list of items, parts or chunks, or text. Other data is the reply's text."""
    if reply := known_reply(response):
        return reply
    is_empty = response is None or (type(response) in (str, list, dict) and not response)
    return Reply(Message("assistant", "" if is_empty else _words(response) or spelled(response)))


def known_reply(response: Any) -> Reply | None:
    """The same, but None unless it is in some provider's shape."""
    if not isinstance(response, list):
        return None if isinstance(response, str) else read_body(response)
    if len(response) == 1 and not _is_chunk(response[0]) and (whole := read_body(response[0])):
        return whole
    if not (response and (any(map(_is_chunk, response[:3])) or all(isinstance(it, str) for it in response))):
        return read_items(response)
    stream = Stream()
    for chunk in response:
        stream.add(chunk)
    return stream.reply()


def stored_reply(event: Event) -> Reply:
    """What an `llm_call_end` or a `final_decision` said and asked for, however it was recorded."""
    output = event.output_data
    response = output.get("response", output) if isinstance(output, dict) else output
    if type(response) is str:
        reply = Reply(Message("assistant", response))
        reply.message.split_thinking()
    elif event.event_type != "llm_call_end" and _is_list_of_lines(response):
        reply = Reply(Message("assistant", "\n".join(response)))
    else:
        reply = read_reply(response)
    if response is not output and not reply.message.calls:
        reply.message.calls = [read_call(call) for call in listing(output.get("tool_calls")) if fields(call)]
    return reply


def reply_data(message: Message | None) -> dict[str, Any]:
    """A reply as `output_data`. Only `tool_calls` are left for the agent to run."""
    if message is None:
        return {}
    data: dict[str, Any] = {"response": content_of(message)}
    for call in message.calls:
        data.setdefault("hosted_calls" if call.hosted else "tool_calls", []).append(call_data(call))
    return data


def message_data(message: Message) -> dict[str, Any]:
    """A message in the shape of OpenAI's chat API, which `read_message` reads back."""
    if message.role == "unknown":
        return {"role": message.name or message.unread[0].kind, "content": message.text}
    content = message.result if isinstance(message.result, list) else content_of(message)
    known = {
        "name": message.name, "reasoning_content": message.thinking, "tool_call_id": message.call_id,
        "tool_calls": list(map(call_data, message.calls)), "status": message.status,
    }  # fmt: skip
    return {"role": message.role, "content": content} | {key: value for key, value in known.items() if value}


def content_of(message: Message) -> Any:
    """A message's text, or a list of parts if it holds more than text."""
    if not (message.attachments or message.unread):
        return message.text
    others = message.attachments + [part.content for part in message.unread]
    return [{"type": "text", "text": message.text}, *others] if message.text else others


def call_data(call: ToolRequest) -> dict[str, Any]:
    """One entry of `tool_calls`."""
    return {"id": call.id, "name": call.name, "arguments": call.arguments}


def _is_chunk(value: Any) -> bool:
    given = fields(value)
    choice = fields(next(iter(listing(given.get("choices"))), None))
    return bool(given) and not choice.get("message") and given.get("role") is None and Stream().add(value)


def _is_list_of_lines(value: Any) -> bool:
    """An answer may be a list of its own, while a stream's pieces carry the spaces between words."""
    return isinstance(value, list) and all(isinstance(line, str) and line == line.strip() for line in value)


def _words(response: Any) -> str:
    try:
        return text_of(response)
    except RecursionError:
        return ""
