"""Tells chat from other JSON, and finds the messages in the records that people wrap them in."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from agent_forensics.ingest.values import first, listing, mapping
from agent_forensics.messages import bare_message, role_of
from agent_forensics.messages.reading import BODY_KEYS, is_item, speaker_of

_LIST_KEYS = (
    "messages", "data", "items", "conversation", "history", "contents", "input", "output", "conversations",
    "chat_messages", "chat_history", "chat", "transcript", "turns", "dialog", "traj", "prompt",
)  # fmt: skip
_REQUEST_KEYS = ("request", "body", "request_body", "inputs", "input", "values")
_REPLY_KEYS = ("response", "response_body", "completion", "output", "outputs")
_PLAIN_BODY = ("content", "parts", "tool_calls", "function_call")
_ASKED_KEYS = ("user_message", "user_input", "user_query", "human", "prompt", "user")
_ANSWER_KEYS = (
    "assistant",
    "ai",
    "bot",
    "assistant_message",
    "assistant_response",
    "ai_response",
    "bot_response",
)
_LOOSE_ANSWER_KEYS = ("response", "reply", "completion")  # beside `user`, these may be any server's
_SAMPLE = 50  # messages that are looked at to recognise a list
_DEEPEST = 3  # of objects that hold conversations by their names


class ChatRecord(NamedTuple):
    """A conversation, with what surrounds it."""

    messages: list[Any]
    envelope: dict[str, Any]
    request: dict[str, Any]  # the object that holds the messages: the envelope, or one inside it
    response: Any = None  # in a log of calls, the reply to the messages
    used: tuple[str, ...] = ()  # the envelope's keys that gave these


def chat_in(record: Any) -> ChatRecord | None:
    """The conversation that a record is or holds, if it is chat."""
    if not isinstance(record, dict):
        return ChatRecord(record, {}, {}) if isinstance(record, list) and _is_chat(record) else None
    request, used, key = record, [], _list_key(record)
    for inner in _REQUEST_KEYS if key in (None, "output") else ():
        if found := _list_key(mapping(record.get(inner))):
            request, used, key = record[inner], [inner], found
            break
    if key is None:
        return None
    messages = request[key]
    used = used or [key]
    if key == "input" and isinstance(request.get("output"), list):
        messages, used = messages + request["output"], [*used, "output"]
    elif key == "output" and isinstance(request.get("input"), str):
        used.append("input")
    if "choices" in record:
        return ChatRecord(messages, record, request, record, (*used, "choices"))
    for key in _REPLY_KEYS:
        if key not in used and (given := record.get(key)):
            return ChatRecord(messages, record, request, mapping(given).get("body") or given, (*used, key))
    return ChatRecord(messages, record, request, None, tuple(used))


def chats_by_name(record: Any, depth: int = 1) -> list[tuple[str, ChatRecord]]:
    """The conversations in an object that holds nothing else, each under its name."""
    found: list[tuple[str, ChatRecord]] = []
    for name, value in mapping(record).items():
        if chat := chat_in(value):
            found.append((name, chat))
        elif depth < _DEEPEST and (inner := chats_by_name(value, depth + 1)):
            found += inner
        elif value not in ([], {}, {"messages": []}):
            return []
    return found


def is_message(record: Any) -> bool:
    """Whether a record has a speaker and something said, or is a Responses item, response or exchange."""
    if not isinstance(record, dict):
        return False
    message = bare_message(record)
    if (speaker_of(message) or role_of(message)) and not message.keys().isdisjoint(BODY_KEYS):
        return True
    if is_item(message) and any(key in message for key in ("call_id", "summary", "status", "arguments")):
        return True
    return is_response(record) or exchange_keys(record) is not None


def is_surely_message(record: Any) -> bool:
    """Whether a record proves its file to be chat. Other logs also have a `type`, a `role` or a `message`."""
    if not is_message(record):
        return False
    message = bare_message(record)
    role, is_plain = role_of(message), not message.keys().isdisjoint(_PLAIN_BODY)
    if speaker_of(message):
        return role == "assistant" or (role is not None and is_plain and "role" in message)
    if role is None:
        return is_response(record) or exchange_keys(record) is not None
    kind = str(message.get("type")).lower()
    return "call_id" in message or (is_plain and (kind in ("human", "ai") or kind.endswith("message")))


def is_response(record: dict[str, Any]) -> bool:
    """Whether a record is a provider's whole response, with no conversation in it."""
    if "role" in record or record.keys().isdisjoint(("choices", "candidates", "stopReason", "done")):
        return False
    choice = mapping(next(iter(listing(first(record, "choices", "candidates"))), None))
    message = first(choice, "message", "content") or (mapping(record.get("output")) or record).get("message")
    return role_of(message) == "assistant" and record.get("done") is not False and not chat_in(record)


def exchange_keys(record: dict[str, Any]) -> tuple[str, str] | None:
    """The keys of the question and the answer, in a record such as `{"user": ..., "assistant": ...}`."""
    if "role" in record or (asked := next(_texts(record, _ASKED_KEYS), None)) is None:
        return None
    answered = next(_texts(record, _ANSWER_KEYS + (() if asked == "user" else _LOOSE_ANSWER_KEYS)), None)
    return (asked, answered) if answered and not _list_key(record) else None


def _texts(record: dict[str, Any], keys: tuple[str, ...]) -> Iterator[str]:
    return (key for key in keys if isinstance(record.get(key), str))


def _list_key(record: dict[str, Any]) -> str | None:
    return next((key for key in _LIST_KEYS if type(held := record.get(key)) is list and _is_chat(held)), None)


def _is_chat(items: list[Any]) -> bool:
    """One item is surely a message, and at least half may be."""
    sample, shaped = items[:_SAMPLE], 0
    for item in sample if any(map(is_surely_message, sample)) else ():
        shaped += is_message(item)
        if shaped * 2 >= len(sample):
            return True
    return False
