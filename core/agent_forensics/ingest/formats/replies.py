"""Model calls in transcripts that spread one reply, and its usage, over several lines."""

from dataclasses import dataclass, field
from typing import Any

from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.values import mapping, stable_id
from agent_forensics.messages import Message, ToolRequest, reply_data
from agent_forensics.model.events import Event, end_id, usual_span

COUNTS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")
_CONTINUED = "llm_call_continued"

Usage = dict[str, int]


@dataclass(slots=True)
class Reply:
    """A model call that may not be complete yet, and the steps that wait behind it."""

    session_id: str
    agent: str
    id: str
    started: str
    ended: str = ""
    model: str | None = None
    provider: str | None = None
    finish_reason: str | None = None
    error: dict[str, Any] | None = None
    said: Message = field(default_factory=lambda: Message("assistant"))
    usage: Usage = field(default_factory=dict)
    following: list[Event] = field(default_factory=list)

    def hear(self, turn: Message, time: str) -> None:
        """Takes one more part of what the model said."""
        said, self.ended = self.said, time
        said.text = "\n".join(filter(None, (said.text, turn.text)))
        said.thinking = "\n".join(filter(None, (said.thinking, turn.thinking)))
        said.calls += turn.calls
        said.attachments += turn.attachments

    def call(self, request: ToolRequest, event_id: str, time: str) -> Event:
        """The start of a tool call that this reply asks for."""
        arguments = request.arguments if isinstance(request.arguments, dict) else {"input": request.arguments}
        start = Event(
            time, "tool_call_start", self.agent, f"tool:{request.name}", arguments, None, "",
            self.session_id, event_id, call_id=request.id,
        )  # fmt: skip
        self.following.append(start)
        return start


def result_of(start: Event, output: Any, time: str) -> Event:
    """A tool call's end. It has no duration, as the time between lines may include a wait for a person."""
    return Event(
        time, "tool_call_end", start.agent_id, "tool_result", None, output, "",
        start.session_id, end_id(start.event_id), call_id=start.call_id,
    )  # fmt: skip


class Replies:
    """A stored event cannot change, so what a reply gains later becomes an event of its own."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._session_id: str | None = None
        self._stored: dict[str, tuple[Usage, set[str]]] = {}  # usage so far, and digests of the texts

    def store(self, reply: Reply) -> None:
        """Adds whatever of a reply, and of the steps behind it, has not been added yet."""
        if reply.session_id != self._session_id:
            self._session_id, self._stored = reply.session_id, {}
            for event in self._batch.stored(reply.session_id, "llm_call_end", _CONTINUED):
                self._note(event.call_id or usual_span(event.event_id), event, event.output_data)
        for event in self._more(reply) if reply.id in self._stored else self._whole(reply):
            self._batch.add(event)
        for event in reply.following:
            self._batch.add(event)
        reply.following = []

    def _whole(self, reply: Reply) -> list[Event]:
        start = _event(reply, reply.started, "llm_call_start", "llm_call", reply.id, None, {})
        data = reply_data(reply.said)
        end = _event(reply, reply.ended, "llm_call_end", "llm_response", end_id(reply.id), data, reply.usage)
        end.reasoning, end.finish_reason, end.error = reply.said.thinking, reply.finish_reason, reply.error
        self._note(reply.id, end, data)
        return [start, end]

    def _more(self, reply: Reply) -> list[Event]:
        usage, texts = self._stored[reply.id]
        gained = {name: n - usage.get(name, 0) for name, n in reply.usage.items() if n > usage.get(name, 0)}
        data = reply_data(reply.said)
        stored_form = self._batch.store.encoder.copy(data)
        spoke = reply.said.text and not texts & {_digest(data), _digest(stored_form), _GONE}
        if not (gained or spoke):
            return []
        key = stable_id(reply.id, sorted(reply.usage.items()), reply.said.text)
        more = _event(reply, reply.ended, _CONTINUED, "reply continued", key, data if spoke else None, gained)
        more.call_id = reply.id
        self._note(reply.id, more, data)
        if not spoke or reply.said.calls:
            return [more]
        return [more, _event(reply, reply.ended, "final_decision", "agent_finish", stable_id(key), data, {})]

    def _note(self, reply_id: str, event: Event, data: Any) -> None:
        usage, texts = self._stored.setdefault(reply_id, ({}, set()))
        for name in COUNTS:
            usage[name] = usage.get(name, 0) + (getattr(event, name) or 0)
        texts.add(_GONE if event.omitted else _digest(data))


_GONE = "gone"  # the text was pruned or erased, and must not come back


def _digest(data: Any) -> str:
    return stable_id(mapping(data).get("response"))


def _event(
    reply: Reply, time: str, kind: str, action: str, event_id: str, output: Any, usage: Usage
) -> Event:
    event = Event(
        time or reply.started, kind, reply.agent, action, None, output, "", reply.session_id, event_id
    )
    event.model, event.provider = reply.model, reply.provider
    for name, tokens in usage.items():
        setattr(event, name, tokens)
    return event
