"""Makes events that know their session, agent and place."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from agent_forensics.capture.details import apply
from agent_forensics.capture.sampling import Sampler, has_failed
from agent_forensics.capture.values import as_text, snapshot
from agent_forensics.model.events import Event, new_id, to_epoch, to_iso
from agent_forensics.recording.clock import Clock
from agent_forensics.recording.context import enclosing_span, otel_ids
from agent_forensics.recording.entry_point import Origin
from agent_forensics.recording.recorded import Turns, is_followed, tools_of
from agent_forensics.recording.replaying import current_replay, open_replays
from agent_forensics.recording.spans import SHAPES, Span, SpanKind, SpanOwner, end_of
from agent_forensics.store.event_store import EventStore

# What a one-shot call's start carries; its other details describe how it ended.
_START_DETAILS = (
    "session_id", "agent_id", "trace_id", "span_id", "parent_span_id", "call_id", "user_id", "effect",
)  # fmt: skip
_MODEL_SETTINGS = ("temperature", "seed", "top_p", "max_tokens")


class EventMaker:
    """What the recording methods are built on."""

    def __init__(
        self, store: EventStore, session: str, agent: str, user_id: str | None, sampler: Sampler | None
    ) -> None:
        self.store = store
        self.session = as_text(session)
        self.agent = as_text(agent)
        self.user_id = None if user_id is None else as_text(user_id)
        self.sampler = sampler
        self.clock = Clock()
        self.entered: dict[Span, None] = {}  # spans whose block is running, outside thread pools
        self.turns = Turns()
        self.origin = Origin()

    @property
    def destination(self) -> SpanOwner:
        """Whose session and file this records into: its own, unless a replay is running."""
        return replay.recorder if open_replays and (replay := current_replay()) else self

    @property
    def current_agent(self) -> str:
        """Whose work the running code is."""
        span = enclosing_span(self, self.destination.session)
        return span.delegate if span and span.recorder is self and span.delegate else self.agent

    def _note_tool(self, name: str, input: Any, details: Mapping[str, Any]) -> None:
        if is_followed():
            self.turns.rebuilt_answer = None
            session = as_text(details.get("session_id")) or self.destination.session
            tools_of(self.destination.store.path, session).note(name, as_text(details.get("call_id")), input)

    def make_start(
        self, kind: SpanKind, name: str, input: Any, reasoning: str, details: Mapping[str, Any]
    ) -> Event:
        """The start of a call here and now, not yet stored."""
        given: dict[str, Any] = {"agent_id": name, **details} if kind == "agent" else dict(details)
        if kind == "llm":
            input = _request(input)
            settings = {key: input.get(key) for key in _MODEL_SETTINGS} if isinstance(input, dict) else {}
            input = with_settings(input, {"model": name or None, **settings})
        start = self.make_event(
            SHAPES[kind][0], "llm_call" if kind == "llm" else f"{kind}:{name}", input, None, reasoning, given
        )
        if kind == "llm":
            start.model = name or None
        if self.origin.sought:
            self.origin.note(kind, start, self)
        return start

    def _call(
        self, kind: SpanKind, action: str, input: Any, output: Any, reasoning: str,
        details: dict[str, Any], model: str | None = None,
    ) -> str:  # fmt: skip
        first = (
            {name: details.pop(name) for name in _START_DETAILS if name in details} if details else details
        )
        start = self.make_event(SHAPES[kind][0], action, input, None, reasoning, first)
        start.model = model or None
        if self.origin.sought:
            self.origin.note(kind, start, self)
        end = end_of(kind, start, start.timestamp, output, details)
        if end.duration_ms:
            with suppress(TypeError, ValueError, OverflowError, OSError):  # the encoder reports a bad figure
                start.timestamp = to_iso((to_epoch(end.timestamp) or 0) - end.duration_ms / 1000)
        if kind == "llm" and self.sampler:
            _, keeps_output = self.sampler.thin_start(start, failed=has_failed(end))
            self.sampler.thin_end(end, None, keeps_output)
        replay = current_replay() if open_replays else None
        if replay and replay.has_recorded(kind, action.removeprefix("tool:")):
            return end.event_id
        self.destination.store.write(start, end)
        if replay:
            replay.permit(kind, model or action.removeprefix("tool:"), has_run=True)
        return end.event_id

    def make_event(
        self, event_type: str, action: str, input: Any, output: Any, reasoning: str, details: dict[str, Any]
    ) -> Event:
        """An event here and now, not yet stored."""
        session = (details and as_text(details.get("session_id"))) or self.session
        if open_replays and (replay := current_replay()):  # never add to the evidence that is being replayed
            session = details["session_id"] = replay.recorder.session
        now = self.clock.now()
        event = Event(now, event_type, self.agent, action, input, output, reasoning, session, new_id())
        event.user_id = self.user_id
        if span := enclosing_span(self, session):
            event.trace_id, event.parent_span_id = span.start.trace_id, span.span_id
            if span.recorder is self and span.delegate:
                event.agent_id = span.delegate
        if event.trace_id is None and (otel := otel_ids()):
            event.trace_id, event.parent_span_id = otel[0], event.parent_span_id or otel[1]
        if details:
            apply(event, details)
        return event


def with_settings(input: Any, settings: dict[str, Any]) -> Any:
    """A model call's input with `_model_config` added, leaving the caller's value as it was."""
    given = {name: value for name, value in settings.items() if value is not None}
    if not given:
        return input
    if type(input := _request(input)) is not dict:
        input = {} if input is None else {"messages" if type(input) is list else "input": input}
    earlier = input.get("_model_config")
    return {**input, "_model_config": earlier | given if isinstance(earlier, dict) else given}


def _request(input: Any) -> Any:
    return input if type(input) in (dict, list) else snapshot(input)
