"""Messages as events, for every importer of a transcript."""

import json
from collections import Counter, deque
from hashlib import blake2b
from typing import Any, Self

import msgspec

from agent_forensics.ingest.values import stable_id
from agent_forensics.messages import (
    Approval,
    Message,
    Reply,
    ToolRequest,
    content_of,
    read_message,
    reply_data,
)
from agent_forensics.model.events import Event, end_id

_sorted_json = msgspec.json.Encoder(order="sorted").encode


class Conversation:
    """One session's events, in order. The same steps give the same ids, and so does a longer copy of them.

    Each method takes further `Event` fields as keywords, and returns the event that completes its step.
    """

    def __init__(self, session_id: str, agent: str = "assistant", **always: Any) -> None:
        """`always` holds `Event` fields that every step has, such as `user_id`."""
        self.session_id = session_id
        self.agent = agent
        self.model: str | None = None  # for replies that name none
        self.events: list[Event] = []
        self._always = self._fields = _known(always)
        self._time = ""
        self._key: object = None
        self._uses: Counter[tuple[object, str]] = Counter()
        self._digest = blake2b(session_id.encode(errors="replace"), digest_size=8)
        self._begun = False
        self._waiting: dict[str | None, deque[Event]] = {}  # calls without a result; ids can repeat
        self._latest: dict[str, Event] = {}  # those of them that the last reply made, by event id
        self._questions: dict[str | None, ToolRequest] = {}
        self._refused: set[str | None] = set()  # the ids of calls that were not approved
        self._reply: tuple[Message, Event] | None = None  # the one that is still open, with its end

    def at(self, time: str = "", key: object = None, **fields: Any) -> Self:
        """Describes the record that the next steps come from.

        With the record's own id as `key`, their ids follow from that. Without one, they follow from all that
        has been said so far.
        """
        self._time, self._key, self._fields = (
            time,
            key,
            (self._always | _known(fields)) if fields else self._always,
        )
        return self

    def take(self) -> list[Event]:
        """The events that have not been taken yet. They must not change once they are in a batch."""
        events, self.events, self._reply = self.events, [], None
        return events

    def read(self, message: Any) -> None:
        """Adds a message in any provider's shape."""
        for read in read_message(message):
            self.add(read)

    def add(self, message: Message) -> None:
        """Adds a message as whatever its role makes it."""
        if message.role == "assistant":
            self.reply(Reply(message))
            return
        if message.role == "tool":
            self.result(message)
        elif message.role == "system" and not (self._begun or message.attachments):
            self.step(
                "prompt_state", "prompt_state", {"system_prompt": message.text, "prompt_changed": False}
            )
        elif message.role == "system":  # a later one adds to the prompt; it does not replace it
            self.context("system", content_of(message))
        elif message.role == "user" and not (message.approvals and message.is_empty):
            named = {"name": message.name} if message.name else {}
            self.step("user_message", "user_message", {"content": content_of(message)} | named)
        self._add_asides(message)

    def reply(self, reply: Reply, *, started: str = "", continues: bool = False, **fields: Any) -> Event:
        """A model call, and the start of each tool call that it asks for.

        With `continues`, it is a further piece of the last reply, unless some other step has come between.
        """
        message = reply.message
        self.agent = message.name or self.agent
        if not (continues and self._reply) or (message.text and self._reply[0].text):
            start = self._event("llm_call_start", "llm_call", self._id("llm", self.agent), {})
            end = self._event("llm_call_end", "llm_response", end_id(start.event_id), None)
            start.timestamp, end.span_id = started or start.timestamp, start.event_id
            start.model = end.model = reply.model or self.model
            self._reply, self._latest = (Message("assistant"), end), {}
        whole, end = self._reply
        whole.extend(message)
        end.output_data, end.reasoning = reply_data(whole), whole.thinking
        if message.text or message.attachments:
            end.event_id = self._end_id(str(end.span_id), content_of(message))
            end.source_index = self._fields.get("source_index")
        details = reply.details() | ({"finish_reason": "refusal"} if whole.refusal else {})
        details.pop("model_version", None)  # it is the call's own name here
        _fill(end, details | fields)
        self._add_asides(message)
        for call in message.calls:
            self.call(call, **({"parent_span_id": end.span_id} if call.hosted else {}))
        for result in reply.results:
            self.result(result)
        return end

    def call(self, call: ToolRequest, **fields: Any) -> Event:
        """The start of a tool call. `reply` makes these for the calls in its message."""
        arguments = call.arguments if isinstance(call.arguments, dict) else {"input": call.arguments}
        event_id = self._id("tool", call.id, call.name, arguments)
        start = self._event("tool_call_start", f"tool:{call.name or 'tool'}", event_id, arguments)
        _fill(start, {"call_id": call.id} | fields)
        self._waiting.setdefault(call.id, deque()).append(start)
        self._latest[event_id] = start
        return start

    def result(self, result: Message, **fields: Any) -> Event:
        """The end of the call with this id, else of the last reply's call of this name, else of a new one."""
        start = self._caller(result) or self.call(ToolRequest(result.call_id, result.name, {}))
        waiting = self._waiting[start.call_id]
        waiting.remove(start)
        if not waiting:
            del self._waiting[start.call_id]
        self._latest.pop(start.event_id, None)
        event_id = self._end_id(start.event_id, result.result, result.status)
        end = self._event("tool_call_end", "tool_result", event_id, None, result.result)
        end.agent_id, end.parent_span_id = start.agent_id, start.parent_span_id
        _fill(end, {"span_id": start.event_id, "call_id": start.call_id, "status": result.status} | fields)
        if end.status == "error" and start.call_id in self._refused:  # as the Vercel AI SDK reports a refusal
            end.status = "blocked"
        self._refused.discard(start.call_id)
        if self._reply and start.parent_span_id == self._reply[1].span_id:
            # The model went on after its provider ran this tool, so its words come after the result.
            self._move_to_end(self._reply[1])
        else:
            self._reply = None
        return end

    def context(self, source: str, content: Any, **fields: Any) -> Event:
        """What the program, and not a person, put before the model."""
        return self.step("context_injection", f"context:{source}", {"content": content}, **fields)

    def unread(self, kind: object, content: Any, **fields: Any) -> Event:
        """Content that we do not understand."""
        open_reply = self._reply
        event = self.step("unread", unread_action(kind), content, **fields)
        self._reply = open_reply
        return event

    def step(
        self, event_type: str, action: str, data: Any = None, output: Any = None, **fields: Any
    ) -> Event:
        """Any event that stands alone."""
        self._reply = None
        event = self._event(event_type, action, self._id(event_type, action, data, output), data, output)
        _fill(event, fields)
        return event

    def _add_asides(self, message: Message) -> None:
        if not (message.unread or message.approvals):
            return
        open_reply = self._reply
        for part in message.unread:
            self.unread(*part)
        for approval in message.approvals:
            self._approval(approval, message.calls)
        self._reply = open_reply

    def _approval(self, approval: Approval, calls: list[ToolRequest]) -> None:
        call = approval.call or self._questions.get(approval.id) or ToolRequest(None, "", {})
        call = self._questions[approval.id] = next((it for it in calls if it.id == call.id), call)
        name = call.name or "tool"
        asked = {"action": name, "arguments": call.arguments}
        if approval.allowed is None:
            self.step("approval_request", f"approval:{name}", asked)
        else:
            answer = asked | {"intent": name, "allowed": approval.allowed, "by": approval.by}
            kind = "guardrail_pass" if approval.allowed else "guardrail_block"
            self.step(kind, f"guardrail:{name}", answer, reasoning=approval.reason)
        if approval.allowed is False and call.id:
            self._refused.add(call.id)
        for start in list(self._waiting.get(call.id, ()))[-1:] if call.id else ():
            # It began with the reply that asked for it, but it does not run before this.
            if self._move_to_end(start):
                start.timestamp = self._time

    def _move_to_end(self, event: Event) -> bool:
        """Says whether the event was still here to be moved."""
        for at in reversed(range(len(self.events))):
            if self.events[at] is event:
                self.events.append(self.events.pop(at))
                return True
        return False

    def _caller(self, result: Message) -> Event | None:
        if result.call_id is not None and (waiting := self._waiting.get(result.call_id)):
            return next((start for start in waiting if start.event_id in self._latest), waiting[0])
        named = (start for start in self._latest.values() if start.action == f"tool:{result.name}")
        unnamed = iter(() if result.name and result.call_id else self._latest.values())
        return next(named, None) or next(unnamed, None)

    def _id(self, kind: str, *content: Any) -> str:
        if self._key is None:
            self._digest.update(canonical([kind, self._time, content]))
            return self._digest.hexdigest()
        self._uses[self._key, kind] += 1
        return stable_id(self.session_id, self._key, kind, self._uses[self._key, kind])

    def _end_id(self, start_id: str, *content: Any) -> str:
        return self._id("end", *content) if self._key is None else end_id(start_id)

    def _event(self, event_type: str, action: str, event_id: str, data: Any, output: Any = None) -> Event:
        event = Event(
            self._time, event_type, self.agent, action, {} if data is None else data,
            {} if output is None else output, "", self.session_id, event_id,
        )  # fmt: skip
        if event_type.endswith("_start"):
            event.span_id = event_id
        for name, value in self._fields.items():
            setattr(event, name, value)
        self.events.append(event)
        self._begun = True
        return event


def unread_action(kind: object) -> str:
    """The action of an `unread` event. A long kind is no name, and cutting it could hide a secret's shape."""
    name = str(kind).strip()
    return f"unread:{name if 0 < len(name) <= 60 else 'content'}"


def canonical(value: Any) -> bytes:
    """JSON that is the same whatever the order of the keys."""
    try:
        return _sorted_json(value)
    except UnicodeError:  # half an emoji
        return json.dumps(value, sort_keys=True, default=str).encode()


def _known(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _fill(event: Event, fields: dict[str, Any]) -> None:
    for name, value in fields.items():
        if value is not None:
            setattr(event, name, value)
