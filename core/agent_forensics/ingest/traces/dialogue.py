"""The steps that show only in a model's messages: the user's words, and tools that have no spans."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from agent_forensics.ingest.conversation import unread_action
from agent_forensics.ingest.traces.model import Exchange, Span
from agent_forensics.ingest.traces.session_memory import REBUILT, SessionMemory
from agent_forensics.ingest.traces.span_events import spelled_time
from agent_forensics.ingest.traces.tool_names import marks_of, tool_key
from agent_forensics.ingest.values import mapping, stable_id
from agent_forensics.messages import (
    Message,
    ToolRequest,
    content_of,
    messages_of,
    read_message,
    reply_data,
    role_of,
    spelled,
)
from agent_forensics.model.events import Event, end_id


def _turns(message: Any) -> list[Message]:
    """One message that is nested beyond reading must not cost the other spans of its batch."""
    try:
        return read_message(message)
    except RecursionError:
        return []


def latest_turns(messages: list[Any]) -> tuple[list[Message], list[ToolRequest], bool]:
    """The turns since the model last spoke, what it asked for then, and whether it has spoken at all."""
    news: list[Message] = []
    asked: list[ToolRequest] = []
    spoke = False
    for message in reversed(messages):
        for turn in reversed(_turns(message)):
            if turn.role == "assistant":
                asked, spoke = turn.calls + asked, True
            elif spoke:
                return news[::-1], asked, True
            else:
                news.append(turn)
    return news[::-1], asked, spoke


def run_in(root: Span) -> tuple[Message, list[Message]] | None:
    """The user's words in a root span's input, and the turns after them in its output, if it holds a chat."""
    given, answer = (messages_of(value) for value in (root.input, root.output))
    words = [turn for message in given if role_of(message) for turn in _turns(message) if turn.role == "user"]
    if not words and root.kind == "agent" and root.input and isinstance(root.input, str):
        words = [Message("user", root.input)]
    if not words:
        return None
    turns = [turn for message in answer if role_of(message) for turn in _turns(message)]
    if not turns and root.output and isinstance(root.output, str):
        turns = [Message("assistant", root.output)]
    repeated = [at for at, turn in enumerate(turns, 1) if (turn.role, turn.text) == ("user", words[-1].text)]
    return words[-1], turns[max(repeated, default=0) :]


@dataclass(slots=True)
class Dialogue:
    """Makes events for one model call. Their ids come from their content, as every call repeats the past."""

    session: SessionMemory
    trace_id: str
    call_span_id: str | None
    parent_id: str | None
    agent: str
    time: int
    user_id: str | None
    with_spans: Container[str | None] = ()  # tool calls whose own spans have come with this one

    def before_call(self, exchange: Exchange, *, first: bool) -> Iterator[Event]:
        """What happened since the model last spoke. Only a trace's `first` call opens with a user's words."""
        news, asked, spoke = latest_turns(exchange.messages)
        if sum(turn.role == "tool" for turn in news) != len(asked):  # some list tool definitions in this role
            news = [turn for turn in news if turn.role != "tool" or turn.call_id or turn.name]
        position = len(exchange.messages)
        results = [turn for turn in news if turn.role == "tool"]
        for number, result in enumerate(results):
            in_order = asked[number] if len(asked) == len(results) else None
            request = next((call for call in asked if call.id and call.id == result.call_id), in_order)
            yield from self._tool(result, request, (position, number))
        yield from self._unread(news)
        if (
            news
            and news[-1].role == "user"
            and not results
            and (first or spoke)
            and not self._logged(exchange, news[-1])
        ):
            yield from self._user(news[-1], 0 if not spoke else position)

    def apart_from_call(self, exchange: Exchange, nanoseconds: int) -> Iterator[Event]:
        """Messages that cannot go on their model call, as that is stored already or yet to come."""
        opening = [turn.text for turn in chain(*map(_turns, exchange.messages[:1])) if turn.role == "system"]
        told = self.call_span_id in self.session.with_messages
        if not told and (prompt := "\n".join(filter(None, [exchange.system, *opening]))):
            data = {"system_prompt": prompt, "prompt_changed": False}
            yield self._event("prompt_state", "prompt_state", data, None, prompt)
        if len(exchange.messages) == 1:
            yield from self._one_of_many(exchange.messages[0], nanoseconds, told=told)
        elif not told:
            yield from self.before_call(exchange, first=self.trace_id not in self.session.spoken)

    def _one_of_many(self, message: Any, nanoseconds: int, *, told: bool) -> Iterator[Event]:
        """A message that was logged by itself, so that nothing says whether it is news or history."""
        for turn in _turns(message):
            repeats = self._repeats(turn, nanoseconds)
            yield from self._unread([turn])
            if turn.role == "user" and not told and repeats >= self.session.said[None, hash(turn.text)]:
                yield from self._user(turn, repeats)
            elif turn.role == "tool":
                yield from self._tool(
                    turn, None, repeats if turn.call_id else (repeats, turn.name, turn.text)
                )
            elif turn.calls:
                unknown = Message(
                    "assistant", calls=[c for c in turn.calls if c.id not in self.session.requests]
                )
                self.session.note_requests(reply_data(unknown).get("tool_calls"), 0)

    def reply(self, reply: Message | None) -> Iterator[Event]:
        """A reply as a step of its own, unless its model call has it."""
        if reply and (reply.text or reply.calls) and self.call_span_id not in self.session.replies:
            goes_on = reply.calls or self.call_span_id in self.session.asked_for_tools
            names = ("llm_call_reply", "llm_reply") if goes_on else ("final_decision", "agent_finish")
            event = self._event(*names, None, reply_data(reply), self.call_span_id)
            event.parent_span_id, event.reasoning = self.call_span_id, reply.thinking
            yield event

    def question(self, asked: Message) -> Iterator[Event]:
        """The user's words that open a trace."""
        yield from self._user(asked, 0)

    def retold(self, turns: list[Message]) -> Iterator[Event]:
        """The steps of a run that only its outermost span tells."""
        asked: dict[str | None, ToolRequest] = {}
        for place, turn in enumerate(turns, 1):
            asked |= {call.id: call for call in turn.calls}
            if turn.role == "user":
                yield from self._user(turn, place)
            elif turn.role == "tool":
                yield from self._tool(turn, asked.get(turn.call_id), place)
            elif turn.role == "assistant" and turn.text and not turn.calls:
                yield self._event("final_decision", "agent_finish", None, reply_data(turn), place)

    def inside_call(self, reply: Message | None, results: list[Message]) -> Iterator[Event]:
        """The tools that the provider ran for a reply, and any part of it that is not understood."""
        calls = {call.id: call for call in reply.calls} if reply else {}
        for number, result in enumerate(results):
            yield from self._tool(result, calls.get(result.call_id), (self.call_span_id, number))
        yield from self._unread([reply] if reply else [])

    def _unread(self, turns: list[Message]) -> Iterator[Event]:
        for kind, content in chain.from_iterable(turn.unread for turn in turns):
            yield self._event("unread", unread_action(kind), content, None, spelled(content))

    def _logged(self, exchange: Exchange, turn: Message) -> bool:
        """Whether log records have told these words already, as often as the messages have them."""
        told = self.session.said[self.trace_id, hash(turn.text)] if self.session.logged else 0
        said = (other for message in exchange.messages for other in _turns(message) if other.role == "user")
        return told > 0 and told >= sum(other.text == turn.text for other in said)

    def _repeats(self, turn: Message, moment: int) -> int:
        """How often the same words came earlier in this call, as a user may well say "yes" twice."""
        moments = self.session.logged[stable_id(self.call_span_id, turn.role, turn.call_id, turn.text)]
        return moments.setdefault(moment, len(moments))

    def _user(self, turn: Message, place: object) -> Iterator[Event]:
        if turn.text or turn.attachments:
            content = content_of(turn)
            yield self._event(
                "user_message", "user_message", {"content": content}, None, place, spelled(content)
            )

    def _tool(self, result: Message, asked: ToolRequest | None, place: object) -> Iterator[Event]:
        session, call_id = self.session, (asked and asked.id) or result.call_id
        request = session.requests.get(call_id or "")
        known = asked or request
        name = known.name if known else result.name or "tool"
        ran = session.answered.get(call_id or "")
        if call_id in self.with_spans:
            return
        if ran is not None and not (request and ran < request.at < self.time):  # an id can be used again
            return
        handoff = name.startswith("transfer_to_") and (
            session.handed_to or "assistant" in mapping(result.result)
        )
        arguments = known.arguments if known else {}
        if handoff or not session.unmatched_tools.isdisjoint(marks_of(name, arguments)):
            return
        # A tool that has spans lacks one only for a call that is known to be waiting. Some libraries make up
        # new ids each time that they spell a message.
        if tool_key(name) in session.spanned and call_id not in session.unanswered:
            return
        arguments = arguments if isinstance(arguments, dict) else {"input": arguments}
        start = self._event("tool_call_start", f"tool:{name}", arguments, None, call_id, place)
        end = self._event("tool_call_end", "tool_result", None, result.result)
        end.event_id, end.span_id, start.reasoning = end_id(start.event_id), start.span_id, REBUILT
        start.call_id = end.call_id = call_id
        end.status = result.status
        start.omitted = end.omitted = "sampled" if result.result is None else None
        yield from (start, end)

    def _event(self, event_type: str, action: str, data: Any, output: Any, *identity: object) -> Event:
        event_id = stable_id(self.trace_id, event_type, *identity)
        return Event(
            spelled_time(self.time), event_type, self.agent, action, data, output, "",
            self.session.id, event_id, self.trace_id, event_id, self.parent_id, user_id=self.user_id,
        )  # fmt: skip
