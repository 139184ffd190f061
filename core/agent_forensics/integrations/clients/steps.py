"""The steps that show only in a model's messages: the user's turns, undecorated tools and the answer."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from agent_forensics.integrations.common import guarded
from agent_forensics.messages import (
    Message,
    Reply,
    ToolRequest,
    content_of,
    read_message,
    request_messages,
    spelled,
)
from agent_forensics.model.events import Event
from agent_forensics.recording.recorded import REBUILT, Asked, Tools, moments, tools_of
from agent_forensics.recording.recorder import Recorder
from agent_forensics.recording.spans import Span, end_of

_MOST_REMEMBERED = 10_000


class _Turn(NamedTuple):
    position: int  # of the request's message that holds it
    message: Message


class _News(NamedTuple):
    """What was added to a conversation since the model last spoke."""

    turns: list[_Turn]
    calls: list[ToolRequest]  # that the model asked for then
    after: str | None  # what it said; None if it has not spoken


class _Waiting(NamedTuple):
    """The latest request of a task or thread."""

    tools: Tools
    since: int
    offered: Any


_waiting: ContextVar[_Waiting | None] = ContextVar("agent_forensics.waiting", default=None)


class Exchange:
    """Makes the steps that led up to a request, and later those that follow from its reply."""

    def __init__(self, recorder: Recorder, request: dict[str, Any], around: list[Span]) -> None:
        self.earlier: list[Event] = []
        self._recorder, self._turns, self._event = recorder, recorder.turns, recorder.make_event
        self._tools = tools_of(recorder.destination.store.path, recorder.destination.session)
        self._since = next(moments)
        agent = recorder.current_agent
        self._turns.speaker = self._turns.speaker or agent
        # In a tool, a helper agent or a framework's run, the prompt is the program's, and so is the reply.
        self._inner = agent != self._turns.speaker or any(
            span.kind in ("tool", "llm") or not span.was_entered for span in around
        )
        self._aside = False  # the same seems true, though of a tool that has no span
        self._turns.held_answer = self._turns.rebuilt_answer = None
        self._record_news(request)

    @guarded
    def replied(self, span: Span, reply: Reply, *, is_whole: bool) -> None:
        """Comes before the span's end. A whole reply that asks for nothing is the answer."""
        results = {result.call_id: result for result in reply.results}
        for call in reply.message.calls:
            if call.hosted and (result := results.get(call.id)):
                inside = _place(span) | {"parent_span_id": span.span_id}
                self._recorder.destination.store.write(*self._tool(call, result, inside))
        said, turns = reply.message, self._turns
        later: list[Event] = []
        span.later = later
        calls = [call for call in said.calls if not call.hosted]
        keys = _keys(call.id for call in calls)
        self._tools.asked.extend(Asked(*it, self._since, self._aside) for it in zip(keys, calls, strict=True))
        for question in said.approvals:
            if question.call:
                self._tools.asked.append(Asked(question.id, question.call, self._since, self._aside))
                name = question.call.name
                data = {"action": name, "arguments": question.call.arguments}
                later.append(
                    self._event("approval_request", f"approval:{name}", data, None, "", _place(span))
                )
        if not is_whole or self._inner:
            return
        turns.unanswered.clear()
        if calls or said.approvals or not said.text or reply.finish_reason == "pause_turn":
            return
        if self._aside:
            turns.held_answer = said.text
        else:
            turns.answers += 1
            answer = {"response": said.text}
            later.append(self._event("final_decision", "agent_finish", None, answer, "", _place(span)))
            turns.rebuilt_answer = said.text, later[-1].event_id

    @guarded
    def _record_news(self, request: dict[str, Any]) -> None:
        news = _news(request_messages(request), self._tools)
        results = [turn for turn in news.turns if turn.message.role == "tool"]
        answers = self._record_approvals(news)
        answers += self._record_results(results, news.calls) if results else []
        kept_by_provider = request.get("previous_response_id") or request.get("conversation")
        offered, waiting = request.get("tools"), _waiting.get()
        if answers:
            self._aside = all(asked.aside for asked in answers)
        elif waiting and waiting.tools is self._tools and news.after is None and not kept_by_provider:
            # A new conversation, with other tools, while this thread owes the model a tool's result.
            owed = any(asked.since == waiting.since for asked in list(self._tools.asked))
            self._aside = owed and offered != waiting.offered
        if not (self._aside or self._inner):
            _waiting.set(_Waiting(self._tools, self._since, offered))
            beside_results = {turn.position for turn in results}  # such a remark is the program's
            for position, message in () if self._turns.by_hand else news.turns:
                if message.role == "user" and not message.is_empty and position not in beside_results:
                    self._record_user(
                        message, (position, news.after, kept_by_provider and self._turns.answers)
                    )

    def _record_user(self, message: Message, place: object) -> None:
        turns, content = self._turns, content_of(message)
        words = hash(spelled(content))
        if (
            _is_new(turns.heard, hash((self._recorder.destination.session, place, words)))
            and words not in turns.unanswered
        ):
            turns.unanswered.add(words)  # a request that fails may be sent again with less history
            self.earlier.append(
                self._event("user_message", "user_message", {"content": content}, None, "", {})
            )

    def _record_results(self, results: list[_Turn], calls: list[ToolRequest]) -> list[Asked]:
        """Returns the calls that they answer, of those that we saw asked for."""
        in_history = dict(zip(_keys(call.id for call in calls), calls, strict=True))
        answers: list[Asked] = []
        new: list[tuple[ToolRequest, int, Message]] = []
        for key, (position, result) in zip(_keys(t.message.call_id for t in results), results, strict=True):
            asked = self._tools.answer(key)
            answers += [asked] if asked else []
            if _is_new(self._tools.sent, key if result.call_id else (key, position)) or asked:
                call = in_history.get(key) or (asked and asked.call) or ToolRequest(None, result.name, {})
                new.append((call, asked.since if asked else -1, result))
        unrecorded = self._tools.unrecorded([(call, since) for call, since, _ in new])
        for at in sorted(unrecorded):
            self.earlier += self._tool(new[at][0], new[at][2], {})
        return answers

    def _record_approvals(self, news: _News) -> list[Asked]:
        answers = []
        for answer in (answer for turn in news.turns for answer in turn.message.approvals):
            if asked := self._tools.answer(answer.id):
                answers.append(asked)
                name, arguments = asked.call.name, asked.call.arguments
                self._recorder.guardrail(name, name, bool(answer.allowed), answer.reason, arguments=arguments)
        return answers

    def _tool(self, call: ToolRequest, result: Message, place: dict[str, Any]) -> tuple[Event, Event]:
        arguments = call.arguments if isinstance(call.arguments, dict) else {"input": call.arguments}
        details = place | {"call_id": result.call_id}
        start = self._event(
            "tool_call_start", f"tool:{call.name or 'tool'}", arguments, None, REBUILT, details
        )
        return start, end_of("tool", start, start.timestamp, result.result, {"status": result.status})


def _news(messages: list[Any], tools: Tools) -> _News:
    """Reads from the end, so that history costs nothing. Parallel calls may alternate with results."""
    turns: list[_Turn] = []
    calls: list[ToolRequest] = []
    after: str | None = None
    past_reply = False
    for position in reversed(range(len(messages))):
        read = read_message(messages[position])
        if said := [message for message in read if message.role == "assistant"]:
            if turns:  # else it is the opening that the program gives the reply
                calls[:0] = [call for message in said for call in message.calls if not call.hosted]
                after, past_reply = said[0].text if after is None else after, True
            continue
        if past_reply and read:
            found = {turn.message.call_id for turn in turns}
            ids = {message.call_id for message in read if message.role == "tool" and message.call_id} - found
            if not any(asked.call.id in ids for asked in list(tools.asked)):
                break
            past_reply = False
        turns[:0] = [_Turn(position, message) for message in read]
    return _News(turns, calls, after)


def _keys(ids: Iterable[str | None]) -> Iterator[tuple[str, int]]:
    """Some servers give every call the same id, or none, and then only the order tells them apart."""
    seen: Counter[str] = Counter()
    for call_id in ids:
        seen[call_id or ""] += 1
        yield call_id or "", seen[call_id or ""]


def _is_new(seen: dict[object, object], key: object) -> bool:
    """True for only the first of any number of threads."""
    if len(seen) > _MOST_REMEMBERED:
        seen.clear()
    return seen.setdefault(key, mark := object()) is mark


def _place(span: Span) -> dict[str, Any]:
    """A stream may end anywhere, so what follows from it goes where it began."""
    start = span.start
    return {"agent_id": start.agent_id, "trace_id": start.trace_id, "parent_span_id": start.parent_span_id}
