"""What is new in each model request. Where only model calls are recorded, the rest of the run shows here."""

from collections.abc import Iterator
from typing import Any

from agent_forensics.analysis.session.compact_map import CompactMap
from agent_forensics.analysis.session.pairing import Judge
from agent_forensics.messages import Message, ToolRequest, read_message, request_messages, role_of
from agent_forensics.model.events import Event
from agent_forensics.model.operations import Operation

_REQUESTS_KEPT = 200
_TURNS_KEPT = 2000  # with their texts
_MOST_DROPPED = 200  # messages that a window is looked for to have moved by


class Requests:
    """Takes model calls in order."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._sent: dict[str, list[Any]] = {}
        self._asked: dict[str | None, ToolRequest] = {}
        self._answered: set[str] = set()
        # Each turn that has been met, and how many of its recordings a request may yet repeat.
        self._said: dict[tuple[str, str], int] = {}
        self._said_long_ago: CompactMap | None = None

    def news(self, call: Operation, *, tools_recorded: bool) -> tuple[Iterator[Message], bool]:
        """The messages that the agent's last request lacked, and whether this one carries on from it."""
        messages = request_messages(call.start.input_data)
        earlier = self._sent.get(call.agent, [])
        if messages:
            self._sent[call.agent] = messages
        known = len(earlier)
        continues = 0 < known <= len(messages) and messages[known - 1] == earlier[-1]
        fresh = messages[known:] if continues else _not_kept(earlier, messages)
        if continues and tools_recorded:  # the agent's replies have events of their own
            fresh = [message for message in fresh if role_of(message) != "assistant"]
        return (read for message in fresh for read in read_message(message)), continues

    def note_recorded(self, message: Message) -> None:
        """Takes a message that has an event of its own."""
        key = message.role, message.text
        self._count(key, (self._count_of(key) or 0) + 1)

    def is_new(self, message: Message, continues: bool) -> bool:
        """Whether a user's or an assistant's message in a request has not been met before."""
        key = message.role, message.text
        if count := self._count_of(key):
            self._count(key, count - 1)
            return False
        new = bool(message.text) and (count is None or (continues and message.role == "user"))
        if new:
            self._count(key, 0)
        return new

    def _count_of(self, key: tuple[str, str]) -> int | None:
        count = self._said.get(key)
        return self._said_long_ago.get(key) if count is None and self._said_long_ago else count

    def _count(self, key: tuple[str, str], count: int) -> None:
        self._said[key] = count
        if len(self._said) > _TURNS_KEPT:
            old = self._said_long_ago = self._said_long_ago or CompactMap()
            for each in self._said.items():
                old.put(*each)
            self._said = {}

    def note(self, reply: Message) -> None:
        """Takes a message that may ask for tools."""
        if reply.calls:
            kept = list(self._asked.items())[-_REQUESTS_KEPT:]
            self._asked = dict(kept) | {request.id: request for request in reply.calls}

    def call_behind(self, result: Message, call: Operation) -> Operation | None:
        """The tool call that a result answers, at the model call's step; None if it was given before."""
        if result.call_id in self._answered:
            return None
        if result.call_id:
            self._answered.add(result.call_id)
        request = self._asked.get(result.call_id)
        name, arguments = (request.name, request.arguments) if request else (result.name or "tool", {})
        start = Event(
            "", "tool_call_start", call.agent, name, arguments, {}, "", event_id=call.start.event_id
        )
        end = Event("", "tool_call_end", call.agent, name, {}, result.result, "", omitted=call.start.omitted)
        end.status = result.status
        operation = Operation(call.index, "tool", name, call.step, start, end, call.step)
        operation.status, operation.failure = self._judge(operation)
        return operation


def _not_kept(earlier: list[Any], messages: list[Any]) -> list[Any]:
    """A request less what it keeps of the one before: the same opening, and a window that has moved on."""
    shortest = min(len(earlier), len(messages))
    # Mostly only the last few differ, and lists are compared far quicker whole.
    same = max(0, shortest - 8)
    same *= earlier[:same] == messages[:same]
    while same < shortest and earlier[same] == messages[same]:
        same += 1
    old, new = earlier[same:], messages[same:]
    for dropped in range(1, min(len(old) - 1, _MOST_DROPPED)):
        kept = len(old) - dropped
        if kept <= len(new) and old[dropped] == new[0] and old[dropped:] == new[:kept]:
            return new[kept:]
    return new
