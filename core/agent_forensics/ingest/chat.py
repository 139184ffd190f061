"""A list of chat messages, or a record that holds one, as events."""

from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.conversation import Conversation
from agent_forensics.ingest.values import first, listing, mapping, micros, word
from agent_forensics.messages import (
    SYSTEM_KEYS,
    Message,
    Reply,
    Usage,
    bare_message,
    instructions_of,
    known_reply,
    read_message,
    read_reply,
    role_of,
)
from agent_forensics.messages.bodies import describe
from agent_forensics.messages.reading import BODY_KEYS, is_item, speaker_of
from agent_forensics.model.events import Event, from_micros

LIST_KEYS = (
    "messages", "data", "items", "conversation", "history", "contents", "input", "output", "conversations",
    "chat_messages", "chat_history", "chat", "transcript", "turns", "dialog", "traj", "prompt",
)  # fmt: skip
SESSION_KEYS = ("session_id", "sessionId", "conversation_id")
TIME_KEYS = ("timestamp", "created_at", "createdAt", "ts", "time", "created", "create_time", "date")
_USER_KEYS = ("user_id", "userId", "user", "safety_identifier")
_REQUEST_KEYS = ("request", "body", "request_body", "inputs", "input", "values")
_REPLY_KEYS = ("response", "response_body", "completion", "output", "outputs")
READ_KEYS = frozenset(
    {"id", "agent", "model", "tools", "usage", "error", "choices", "object", *LIST_KEYS, *SESSION_KEYS,
     *TIME_KEYS, *_USER_KEYS, *_REQUEST_KEYS, *_REPLY_KEYS, *SYSTEM_KEYS}
)  # fmt: skip
_SAMPLE = 50  # messages that are looked at to recognise a list
_PLAIN_BODY = ("content", "parts", "tool_calls", "function_call")


def is_message(record: Any) -> bool:
    """Whether a record has a speaker and something said, or is a Responses item or a whole response."""
    if not isinstance(record, dict):
        return False
    message = bare_message(record)
    if is_item(message) and any(key in message for key in ("call_id", "summary", "status", "arguments")):
        return True
    spoken = (role_of(message) or speaker_of(message)) and any(key in message for key in BODY_KEYS)
    return bool(spoken) or _is_response(record)


def is_surely_message(record: Any) -> bool:
    """Whether a record proves its file to be chat. Other logs also have a `type`, a `role` or a `message`."""
    if not is_message(record):
        return False
    message = bare_message(record)
    role, is_plain = role_of(message), any(key in message for key in _PLAIN_BODY)
    if speaker_of(message):
        return role == "assistant" or (role is not None and is_plain and "role" in message)
    kind = str(message.get("type")).lower()
    is_langchain = kind in ("human", "ai") or kind.endswith("message")
    return (role is not None and is_plain and is_langchain) or "call_id" in message or _is_response(record)


def recognises(record: Any) -> bool:
    """Whether a record is a list of chat messages, or an object that holds one."""
    return bool(messages_in(record))


def messages_in(record: Any) -> list[Any]:
    """A record's messages, with the output items of a Responses call after its input."""
    if isinstance(record, list):
        return record if _is_chat(record) else []
    request = _request(mapping(record))
    key = _list_key(request)
    if key == "input":
        return [*request[key], *listing(request.get("output"))]
    return list(request[key]) if key else []


def session_of(record: Any, default: str) -> str:
    """The name that a record gives its conversation."""
    return str(named) if (named := first(mapping(record), "id", *SESSION_KEYS)) is not None else default


def events_of(record: Any, default_session: str) -> list[Event]:
    """A conversation's events. Reading it again, or a longer copy of it, gives the same ids."""
    return Chat(record, messages_in(record), session_of(record, default_session)).events


class Chat:
    """One conversation, read."""

    def __init__(self, record: Any, messages: list[Any], session: str) -> None:
        self.unread_times = 0
        self.passed_over: list[str] = []
        envelope = mapping(record)
        request = _request(envelope)
        agent = word(envelope.get("agent")) or "assistant"
        self._agent = agent
        self._talk = talk = Conversation(session, agent, user_id=_user(envelope) or _user(request))
        self._last_reply: Event | None = None
        talk.model = word(request.get("model") or envelope.get("model"))
        if instructions := instructions_of(request):
            talk.add(Message("system", instructions))
        if _list_key(request) == "output" and isinstance(asked := request.get("input"), str):
            talk.add(Message("user", asked))
        for index, message in enumerate(messages):
            self._read(index, message)
        talk.at(source_index=len(messages))
        self._conclude(envelope, request)
        self.events = talk.take()
        if tools := request.get("tools"):
            for start in [event for event in self.events if event.event_type == "llm_call_start"][:1]:
                start.input_data = {"tools": tools}
        time = self._time(envelope) or self._time(mapping(first(envelope, *_REPLY_KEYS)))
        if time and not any(event.timestamp for event in self.events):
            for event in self.events:
                event.timestamp = time

    def _read(self, index: int, given: Any) -> None:
        talk = self._talk
        if not isinstance(given, dict | list):
            raise ForensicsError(f"message {index} of {talk.session_id!r} is not an object with a role")
        message = bare_message(given)
        talk.at(self._time(message), source_index=index, user_id=_user(message))
        if _is_response(message):
            self._answer(read_reply(message))
            return
        pieces = read_message(given)
        if not pieces:
            self.passed_over.append(str(message.get("type")))
        spoken = [piece for piece in pieces if piece.role == "assistant"]
        for piece in pieces:
            if piece.role != "assistant":
                talk.add(piece)
                continue
            reply, continues = Reply(piece), is_item(message)
            if piece is spoken[-1] and not continues:
                describe(reply, message)
            self._answer(reply, continues=continues)

    def _answer(self, reply: Reply, *, continues: bool = False) -> None:
        self._talk.agent = self._agent
        self._last_reply = self._talk.reply(reply, continues=continues)

    def _conclude(self, envelope: dict[str, Any], request: dict[str, Any]) -> None:
        """A log of calls has the reply beside the messages, and an export may have only figures there."""
        talk, last = self._talk, self._last_reply
        given = _response(envelope, request)
        reply = Reply() if given is None else read_reply(given)
        describe(reply, {key: value for key, value in envelope.items() if key not in ("metrics", "model")})
        said = reply.message
        repeats = last and not said.calls and last.output_data.get("response") == said.text
        if given is not None and not (repeats and last is talk.events[-1]):
            self._answer(reply)
            return
        error, reply.error, reply.status, reply.model = reply.error, None, None, None
        if any(event.input_tokens or event.output_tokens for event in talk.events):
            reply.usage = Usage()  # it is their total
        for name, value in reply.details().items() if last else ():
            if getattr(last, name) is None:
                setattr(last, name, value)
        if error:
            talk.step("error", "error", None, envelope.get("error"), error=error)

    def _time(self, record: dict[str, Any]) -> str:
        if (given := first(record, *TIME_KEYS)) is None:
            return ""
        moment = micros(given)
        self.unread_times += moment is None
        return from_micros(moment) if moment else ""


def _is_chat(items: list[Any]) -> bool:
    sample = items[:_SAMPLE]
    if not any(map(is_surely_message, sample)):
        return False
    shaped = 0
    for item in sample:
        shaped += is_message(item)
        if shaped * 2 >= len(sample):
            return True
    return False


def _is_response(record: dict[str, Any]) -> bool:
    has_reply = any(key in record for key in ("choices", "candidates", "stopReason", "done"))
    return has_reply and "role" not in record and not _list_key(record) and _says_something(record)


def _says_something(record: dict[str, Any]) -> bool:
    choice = mapping(next(iter(listing(first(record, "choices", "candidates"))), None))
    message = first(choice, "message", "content") or first(mapping(record.get("output")) or record, "message")
    return role_of(message) == "assistant" and record.get("done") is not False


def _list_key(record: dict[str, Any]) -> str | None:
    return next((key for key in LIST_KEYS if type(held := record.get(key)) is list and _is_chat(held)), None)


def _request(record: dict[str, Any]) -> dict[str, Any]:
    """The object that holds the messages: the record, or the request in it."""
    inner = [held for key in _REQUEST_KEYS if isinstance(held := record.get(key), dict) and _list_key(held)]
    return inner[0] if inner and _list_key(record) in (None, "output") else record


def _response(envelope: dict[str, Any], request: dict[str, Any]) -> Any:
    if "choices" in envelope and known_reply(envelope):
        return envelope
    taken = envelope is request and _list_key(request) in ("input", "output")
    for key in _REPLY_KEYS:
        if (given := envelope.get(key)) and not (key == "output" and taken and isinstance(given, list)):
            return mapping(given).get("body") or given
    return None


def _user(record: dict[str, Any]) -> str | None:
    given = first(record, *_USER_KEYS) or first(mapping(record.get("metadata")), "user_id", "userId")
    return word(given.get("id") if isinstance(given, dict) else given)
