"""Files of chat messages: whole conversations, or one message on each line."""

from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.chat import SESSION_KEYS, Chat
from agent_forensics.ingest.chat_labels import add_scores, add_tags
from agent_forensics.ingest.chat_records import (
    ChatRecord,
    chat_in,
    chats_by_name,
    is_message,
    is_surely_message,
)
from agent_forensics.ingest.formats.base import Format, Origin
from agent_forensics.ingest.formats.chat_v1 import EarlierImports
from agent_forensics.ingest.runs import add_run
from agent_forensics.ingest.values import first, mapping, word


class Conversations(Format):
    title = "chat messages"

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin)
        self._earlier = EarlierImports(self.batch)
        self._count = 0
        self._lines: list[Any] = []  # single messages that have not been added yet
        self._sessions: dict[str, list[Any]] = {}  # the others
        self._session = origin.name  # of the last of those
        self._is_one: bool | None = None
        self._reported: dict[str, tuple[int, int]] = {}  # of each of those sessions

    @staticmethod
    def recognises(record: Any) -> bool:
        return is_surely_message(record) or bool(chat_in(record) or chats_by_name(record))

    def read(self, record: Any) -> None:
        if is_surely_message(record):
            self._lines.append(record)
        elif chat := chat_in(record):
            self._count += 1
            name = self.origin.name if self._count == 1 else f"{self.origin.name}-{self._count}"
            if isinstance(record, list) and self._names_sessions(record, name):
                self._lines += record
            else:
                self._add(chat, name)
        elif named := chats_by_name(record):
            for name, chat in named:
                self._add(chat, name or self.origin.name)
        elif is_message(record) or (isinstance(record, dict) and (self._lines or self._sessions)):
            self._lines.append(record)
        elif mapping(record).get("messages") == []:
            self.pass_over("empty conversations")
        else:
            raise ForensicsError("neither a chat message nor a list of them")

    def pause(self, *, last: bool) -> None:
        lines, self._lines = self._lines, []
        if lines and self._is_one is None:
            self._is_one = self._earlier.holds_lines(self.origin.name, lines)
        grown: dict[str, list[Any]] = {}
        for line in lines:
            if not self._is_one:
                self._session = word(first(mapping(line), *SESSION_KEYS)) or self._session
            grown.setdefault(self._session, self._sessions.setdefault(self._session, [])).append(line)
        for session, messages in grown.items():
            self._add(ChatRecord(messages, {}, {}), session, in_lines=True)

    def _names_sessions(self, messages: list[Any], name: str) -> bool:
        """Whether a list is rows of a table of messages, and was not imported as one conversation before."""
        return first(mapping(messages[0]), *SESSION_KEYS) is not None and not self._earlier.holds_lines(
            name, messages
        )

    def _add(self, record: ChatRecord, name: str, *, in_lines: bool = False) -> None:
        chat = Chat(record, name)
        times, passed = 0, 0
        if in_lines:  # such a session is read again whenever it grows, and only what is new is reported
            times, passed = self._reported.get(name, (0, 0))
            self._reported[name] = chat.unread_times, len(chat.passed_over)
        self.origin.outcome.unread_times += chat.unread_times - times
        for kind in chat.passed_over[passed:]:
            self.pass_over(kind)
        if events := chat.events:
            envelope = None if in_lines else record.envelope
            session = add_run(
                self.batch, events, lambda: self._earlier.find(envelope, record.messages, events)
            )
            add_tags(self.batch, session, record.messages if in_lines else [envelope])
            add_scores(self.batch, session, [*record.messages, envelope])
