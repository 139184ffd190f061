"""Files of chat messages: whole conversations, or one message on each line."""

from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest import chat
from agent_forensics.ingest.chat_labels import LABEL_KEYS, add_scores, add_tags
from agent_forensics.ingest.formats.base import Format, Origin
from agent_forensics.ingest.formats.chat_v1 import EarlierImports
from agent_forensics.ingest.runs import add_run
from agent_forensics.ingest.values import first, mapping, word

_SESSION_KEYS = (*chat.SESSION_KEYS, "conversationId", "thread_id", "chat_id")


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
        self._counted: dict[str, tuple[int, int]] = {}  # what has been reported of each of those sessions

    @staticmethod
    def recognises(record: Any) -> bool:
        if isinstance(record, list) and any(first(mapping(item), *_SESSION_KEYS) for item in record[:1]):
            return False  # they may be of several sessions, so they are read one by one
        return chat.recognises(record) or chat.is_surely_message(record)

    def read(self, record: Any) -> None:
        if not chat.is_surely_message(record) and (messages := chat.messages_in(record)):
            self._count += 1
            default = self.origin.name if self._count == 1 else f"{self.origin.name}-{self._count}"
            self._add(record, messages, chat.session_of(record, default))
        elif chat.is_message(record) or (isinstance(record, dict) and (self._lines or self._sessions)):
            self._lines.append(record)
        else:
            raise ForensicsError("neither a chat message nor a list of them")

    def pause(self, *, last: bool) -> None:
        lines, self._lines = self._lines, []
        if lines and self._is_one is None:
            self._is_one = self._earlier.holds_lines(self.origin.name, lines)
        grown: dict[str, list[Any]] = {}
        for line in lines:
            if not self._is_one:
                self._session = word(first(line, *_SESSION_KEYS)) or self._session
            grown.setdefault(self._session, self._sessions.setdefault(self._session, [])).append(line)
        for session, messages in grown.items():
            self._add(None, messages, session)

    def _add(self, record: Any, messages: list[Any], name: str) -> None:
        read = chat.Chat(record, messages, name)
        self._report(read, name if record is None else None)
        for key in mapping(record).keys() - chat.READ_KEYS - LABEL_KEYS:
            self.pass_over(f"field {key}")
        if events := read.events:
            session = add_run(self.batch, events, lambda: self._earlier.find(record, messages, events))
            add_tags(self.batch, session, messages if record is None else [record])
            add_scores(self.batch, session, [*messages, record])

    def _report(self, read: chat.Chat, growing: str | None) -> None:
        """A session of single messages is read again whenever it grows, and only what is new counts."""
        times, passed = 0, 0
        if growing:
            times, passed = self._counted.get(growing, (0, 0))
            self._counted[growing] = read.unread_times, len(read.passed_over)
        self.origin.outcome.unread_times += read.unread_times - times
        for kind in read.passed_over[passed:]:
            self.pass_over(kind)
