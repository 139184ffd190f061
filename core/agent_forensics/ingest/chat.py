"""A chat record as events."""

from collections.abc import Iterable
from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.chat_labels import LABEL_KEYS
from agent_forensics.ingest.chat_records import ChatRecord, exchange_keys, is_response
from agent_forensics.ingest.conversation import Conversation
from agent_forensics.ingest.values import first, mapping, micros, word
from agent_forensics.messages import (
    SYSTEM_KEYS,
    Message,
    Reply,
    Usage,
    bare_message,
    instructions_of,
    read_message,
    read_reply,
)
from agent_forensics.messages.bodies import describe
from agent_forensics.messages.reading import BODY_KEYS, is_item
from agent_forensics.model.events import Event, from_micros

_ID_KEYS = ("id", "session_id", "sessionId", "conversation_id")
SESSION_KEYS = (*_ID_KEYS[1:], "conversationId", "thread_id", "chat_id", "session")  # of a single message
_TIME_KEYS = (
    "timestamp",
    "created_at",
    "createdAt",
    "ts",
    "time",
    "datetime",
    "created",
    "create_time",
    "date",
)
_USER_KEYS = ("user_id", "userId", "user", "safety_identifier")
_READ_KEYS = frozenset(
    {"agent", "model", "tools", "usage", "error", "object", "status", "finish_reason", *_ID_KEYS, *_TIME_KEYS,
     *_USER_KEYS, *SYSTEM_KEYS, *LABEL_KEYS}
)  # fmt: skip
_PLAIN_KEYS = frozenset({"role", "content", "name", "tool_calls", "tool_call_id"})
_MESSAGE_KEYS = frozenset({*BODY_KEYS, "toolInvocations", "tool_call_chunks", "tools"})


class Chat:
    """One conversation, read."""

    def __init__(self, record: ChatRecord, default_session: str) -> None:
        self.unread_times = 0
        self.passed_over: list[str] = []
        envelope, request = record.envelope, record.request
        session = default_session if (named := first(envelope, *_ID_KEYS)) is None else str(named)
        self._agent = word(envelope.get("agent")) or "assistant"
        self._talk = talk = Conversation(session, self._agent, user_id=_user(envelope) or _user(request))
        self._last_reply: Event | None = None
        talk.model = word(request.get("model") or envelope.get("model"))
        if instructions := instructions_of(request):
            talk.add(Message("system", instructions))
        if "input" in record.used and isinstance(asked := request.get("input"), str):
            talk.add(Message("user", asked))
        for index, message in enumerate(record.messages):
            self._read(index, message)
        talk.at(source_index=len(record.messages))
        self._conclude(record)
        talk.at(key="envelope", source_index=len(record.messages))  # the same ids when the messages grow
        self._set_aside(envelope, record.used)
        self.events = talk.take()
        if tools := request.get("tools"):
            for start in [event for event in self.events if event.event_type == "llm_call_start"][:1]:
                start.input_data = {"tools": tools}
        time = self._time(envelope) or self._time(mapping(record.response))
        if time and not any(event.timestamp for event in self.events):
            for event in self.events:
                event.timestamp = time

    def _read(self, index: int, given: Any) -> None:
        talk = self._talk
        if not isinstance(given, dict | list):
            raise ForensicsError(f"message {index} of {talk.session_id!r} is not an object with a role")
        message = bare_message(given)
        if _PLAIN_KEYS.issuperset(message):
            talk.at(source_index=index)
            self._add(read_message(given), None)
        elif keys := exchange_keys(message):
            about = {key: value for key, value in message.items() if key not in keys}
            talk.at(self._time(about), source_index=index, user_id=_user(about))
            self._add([Message("user", message[keys[0]]), *read_message(("ai", message[keys[1]]))], about)
            self._set_aside(about, SESSION_KEYS)
        else:
            talk.at(self._time(message), source_index=index, user_id=_user(message))
            self._read_annotated(given, message)

    def _read_annotated(self, given: Any, message: dict[str, Any]) -> None:
        if is_response(message):
            self._answer(read_reply(message))
            return
        pieces = read_message(given)
        self._add(pieces, message)
        if not pieces:
            self.passed_over.append(str(message.get("type")))
        elif pieces[0].role in ("user", "assistant"):
            for key in sorted(message.keys() - _MESSAGE_KEYS):
                if "tool" in key.lower() and message[key] and isinstance(message[key], list | dict):
                    self._talk.unread(f"field {key}", message[key])

    def _add(self, pieces: list[Message], about: dict[str, Any] | None) -> None:
        """`about` may hold the model and the usage of the last reply among the pieces."""
        last = about and next((piece for piece in reversed(pieces) if piece.role == "assistant"), None)
        for piece in pieces:
            if piece.role != "assistant":
                self._talk.add(piece)
                continue
            reply, continues = Reply(piece), about is not None and is_item(about)
            if about and piece is last and not continues:
                describe(reply, about)
            self._answer(reply, continues=continues)

    def _answer(self, reply: Reply, *, continues: bool = False) -> None:
        self._talk.agent = self._agent
        self._last_reply = self._talk.reply(reply, continues=continues)

    def _conclude(self, record: ChatRecord) -> None:
        """A log of calls has the reply beside the messages, and an export may have only figures there."""
        talk, last, reply = self._talk, self._last_reply, read_reply(record.response)
        describe(reply, {key: it for key, it in record.envelope.items() if key not in ("metrics", "model")})
        said = reply.message
        repeats = (
            last and last is talk.events[-1] and not said.calls and last.output_data["response"] == said.text
        )
        if record.response is not None and not repeats:
            self._answer(reply)
            return
        failed, error = reply.status == "error", reply.error
        reply.error = reply.status = reply.model = None
        if any(event.input_tokens or event.output_tokens for event in talk.events):
            reply.usage = Usage()  # the conversation's usage is the total of its messages'
        for name, value in reply.details().items() if last else ():
            if getattr(last, name) is None:
                setattr(last, name, value)
        if failed:
            talk.step("error", "error", error=error or {"message": "its record says that the run failed"})

    def _set_aside(self, record: dict[str, Any], used: Iterable[str]) -> None:
        """Other fields are named. One that lists records may hold steps, so it is also kept."""
        for key in sorted(record.keys() - _READ_KEYS - set(used)):
            if _lists_records(record[key]):
                self._talk.unread(f"field {key}", record[key])
            elif record[key] not in (None, "", [], {}):
                self.passed_over.append(f"field {key}")

    def _time(self, record: dict[str, Any]) -> str:
        if (given := first(record, *_TIME_KEYS)) is None:
            return ""
        moment = micros(given)
        self.unread_times += moment is None
        return from_micros(moment) if moment else ""


def _lists_records(value: Any) -> bool:
    held = value.values() if isinstance(value, dict) else [value]
    return any(isinstance(items, list) and items and isinstance(items[0], dict) for items in held)


def _user(record: dict[str, Any]) -> str | None:
    given = first(record, *_USER_KEYS) or first(mapping(record.get("metadata")), "user_id", "userId")
    return word(given.get("id") if isinstance(given, dict) else given)
