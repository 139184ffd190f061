"""Structured logs with one agent operation on each line, such as `Forensics(log_to=...)` writes."""

import re
from typing import Any, get_args

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.conversation import unread_action
from agent_forensics.ingest.formats.base import Format, Origin
from agent_forensics.ingest.formats.log_ids import LineIds
from agent_forensics.ingest.formats.log_outcomes import ERROR_KEYS, STATUS_KEYS, outcome_of, stated_status
from agent_forensics.ingest.values import amount, count, first, mapping, stable_id, word
from agent_forensics.messages import parsed, read_reply, read_usage, reply_data, spelled
from agent_forensics.messages.values import keyword
from agent_forensics.model.events import DEFAULT_AGENT, Event, Level, end_id

_TYPES = {
    "llmcall": "llm_call_start", "toolcall": "tool_call_start", "agentspawn": "agent_start",
    "agentdecision": "decision",
}  # fmt: skip
_ENDS = {
    "llm_call_start": ("llm_call_end", "llm_response"), "tool_call_start": ("tool_call_end", "tool_result"),
    "agent_start": ("agent_end", "agent_result"), "span_start": ("span_end", "span_result"),
}  # fmt: skip
_LEVELS: dict[str, Any] = {name: name for name in get_args(Level)} | {"WARN": "WARNING", "FATAL": "CRITICAL"}
_STEP = re.compile(r"(?i)(?:llm|model|tool|function|user|assistant|agent|guardrail)[._-]\w+$")
_SESSION_KEYS = ("session_id", "trace_id")
_TIME_KEYS = ("timestamp", "@timestamp", "time", "ts", "asctime")
_INPUT_KEYS = ("input", "arguments", "args", "messages", "prompt")
_OUTPUT_KEYS = ("output", "result", "response")
_WORDS = (
    "trace_id", "parent_span_id", "call_id", "user_id", "model", "model_version", "provider", "finish_reason",
)  # fmt: skip
_FIGURES = {
    "input_tokens": ("input_tokens", "prompt_tokens"),
    "output_tokens": ("output_tokens", "completion_tokens"),
    "cached_tokens": ("cached_tokens",), "cache_write_tokens": ("cache_write_tokens",),
    "cache_write_1h_tokens": ("cache_write_1h_tokens",), "retry_attempt": ("retry_attempt",),
    "duration_ms": ("duration_ms", "latency_ms"), "first_token_ms": ("first_token_ms",),
    "cost_usd": ("cost_usd", "cost"),
}  # fmt: skip
_FIGURE_NAMED = {key: name for name, keys in _FIGURES.items() for key in keys}
_READ_KEYS = frozenset(
    {"operation", "event", "event_type", "event_id", "action", "session_id", "span_id", "agent_id",
     "tool_name", "tool", "level", "levelname", "reasoning", "omitted", "cached", "usage", "input_sample",
     "output_sample", "input_meta", *_TIME_KEYS, *_INPUT_KEYS, *_OUTPUT_KEYS, *_WORDS, *STATUS_KEYS,
     *ERROR_KEYS, *_FIGURE_NAMED}
)  # fmt: skip
_MOST_RUNNING = 100_000


class LogLines(Format):
    title = "agent log lines"

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin)
        self._ids = LineIds(self.batch, origin.name)
        self._running: dict[tuple[Any, ...], list[Event]] = {}
        self._homeless: list[Event] = []

    @staticmethod
    def recognises(record: Any) -> bool:
        return _event_type(_lowered(record)) is not None

    def read(self, record: Any) -> None:
        if not isinstance(record, dict):
            raise ForensicsError("not a JSON object")
        line = _lowered(record)
        event_type = _event_type(line)
        if event_type is None:
            self._read_other(line)
            return
        start = self._start(line, event_type)
        # Some programs give every line of a request the same span, so the call's name is part of the key.
        key = (start.session_id, start.span_id, start.agent_id, start.action, start.call_id)
        begins = event_type in _ENDS and stated_status(line) == "running"
        waiting = None if begins else self._running.get(key)
        if not self._ids.assign(start, line, ends_a_call=bool(waiting)):
            return
        if self._homeless:
            self.pause(last=False)
        if begins:
            if len(self._running) < _MOST_RUNNING:
                self._running.setdefault(key, []).append(start)
            self.batch.add(start)
        elif event_type not in _ENDS:
            self._finish(start, line)
        elif waiting:
            # Calls of one tool may overlap, and then the one with this line's input is the one that ends.
            at = next((at for at, it in enumerate(waiting[:100]) if it.input_data == start.input_data), 0)
            begun = waiting.pop(at)
            if not waiting:
                del self._running[key]
            self._end(begun, start, line)
        else:
            self.batch.add(start)
            self._end(start, start, line)

    def _read_other(self, line: dict[str, Any]) -> None:
        """A program logs much else, but a line that names a step in words of its own must not be lost."""
        name = word(first(line, "operation", "event")) or ""
        if not (_STEP.match(name) or ("operation" in line and name and first(line, *_SESSION_KEYS))):
            self.pass_over("lines with no agent operation")
            return
        session, time = word(first(line, *_SESSION_KEYS)), self.timestamp(first(line, *_TIME_KEYS))
        event = _event(line, "unread", unread_action(f"operation {name}"), session or "", "", time)
        event.input_data = line
        event.event_id = self._ids.of_unread(line)
        event.session_id = event.session_id or self._ids.session or ""
        if event.session_id:
            self.batch.add(event)
        else:  # the file's session is named by its first operation, which is still to come
            self._homeless.append(event)

    def pause(self, *, last: bool) -> None:
        if self._ids.session:
            for event in self._homeless:
                event.session_id = self._ids.session
                self.batch.add(event)
            self._homeless = []

    def _start(self, line: dict[str, Any], event_type: str) -> Event:
        session, time = word(first(line, *_SESSION_KEYS)), self.timestamp(first(line, *_TIME_KEYS))
        start = _event(line, event_type, _action(line, event_type), session or "", "", time)
        start.span_id = word(line.get("span_id"))
        start.reasoning = spelled(line.get("reasoning") or "")
        start.input_data = _input(line, event_type)
        if event_type == "llm_call_start" and line.keys().isdisjoint(_INPUT_KEYS):
            start.omitted = "truncated" if "input_sample" in line else "sampled"
        elif line.get("omitted") in ("sampled", "truncated"):
            start.omitted = line["omitted"]
        return start

    def _end(self, start: Event, own: Event, line: dict[str, Any]) -> None:
        """`own` is the start that this line would make alone."""
        end = _event(line, *_ENDS[start.event_type], start.session_id, end_id(start.event_id), own.timestamp)
        end.span_id = start.span_id or start.event_id
        if own.input_data and own.input_data != start.input_data:
            end.input_data, end.reasoning = own.input_data, own.reasoning
        elif start.event_type != "llm_call_start" and (others := _other_fields(line)):
            end.input_data = {"attributes": others}
        self._finish(end, line)

    def _finish(self, event: Event, line: dict[str, Any]) -> None:
        event.status, event.error = outcome_of(line)
        if event.status == "running":
            event.status = None
        event.output_data = next((line[key] for key in _OUTPUT_KEYS if key in line), None)
        event.level = _LEVELS.get(str(first(line, "level", "levelname")).strip().upper())
        event.cached = {"true": True, "false": False}.get(str(line.get("cached")).lower())
        unread = {"status": first(line, *STATUS_KEYS)} if event.status == "unknown" else {}
        stated = set(map(_FIGURE_NAMED.get, line))
        for name, keys in _FIGURES.items():
            if name in stated and (given := first(line, *keys)) is not None:
                setattr(event, name, figure := (amount if name.endswith(("_ms", "_usd")) else count)(given))
                unread |= (
                    {name: given} if figure is None and keyword(given) not in ("na", "null", "none") else {}
                )
        if event.event_type == "llm_call_end":
            _read_reply(event, line)
        self.batch.add(event)
        for name, given in unread.items():
            event_id = stable_id(event.event_id, name)
            kept = _event(line, "unread", unread_action(name), event.session_id, event_id, event.timestamp)
            kept.input_data = {name: given}
            self.batch.add(kept)


def _lowered(record: Any) -> dict[str, Any]:
    return {key.lower(): value for key, value in mapping(record).items()}


def _event_type(line: dict[str, Any]) -> str | None:
    if "operation" in line and "action" in line and word(line.get("event_type")):
        return str(line["event_type"])
    return _TYPES.get(keyword(line.get("operation") or str(line.get("event"))[:50].partition(".")[0]))


def _action(line: dict[str, Any], event_type: str) -> str:
    if "event_type" in line and (given := word(line.get("action"))):
        return given
    if event_type == "tool_call_start":
        return f"tool:{word(first(line, 'tool_name', 'tool', 'name')) or 'tool'}"
    if event_type == "agent_start":
        return (
            f"agent:{word(first(line, 'child_agent_id', 'agent_name', 'tool_name', 'agent_id')) or 'agent'}"
        )
    named = word(first(line, "action", "decision", "tool_name", "event"))
    return "llm_call" if event_type == "llm_call_start" else named or "decision"


def _event(
    line: dict[str, Any], event_type: str, action: str, session: str, event_id: str, time: str
) -> Event:
    agent = word(line.get("agent_id")) or DEFAULT_AGENT
    event = Event(time, event_type, agent, action, None, None, "", session, event_id)
    for name in _WORDS:
        if name in line:
            setattr(event, name, word(line[name]))
    return event


def _other_fields(line: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in line.items() if key not in _READ_KEYS}


def _input(line: dict[str, Any], event_type: str) -> Any:
    given = first(line, *_INPUT_KEYS)
    if event_type != "llm_call_start":
        given = parsed(given)
        if event_type not in _ENDS and isinstance(given or {}, dict) and (others := _other_fields(line)):
            return mapping(given) | others
        return {"input": given} if event_type == "tool_call_start" and isinstance(given, str) else given
    if given is None:
        given = {key: line[key] for key in ("input_sample", "input_meta") if key in line}
    elif not isinstance(given, dict):
        given = {"messages" if isinstance(given, list) else "prompt": given}
    return given | {"_attributes": others} if (others := _other_fields(line)) else given


def _read_reply(end: Event, line: dict[str, Any]) -> None:
    stated = read_usage(line.get("usage")).stated()
    if "response" not in mapping(end.output_data):
        said = first(line, *_OUTPUT_KEYS, "output_sample")
        reply = read_reply(said)
        end.output_data = {} if said is None else reply_data(reply.message)
        end.reasoning, stated = end.reasoning or reply.message.thinking, reply.details() | stated
        if line.keys().isdisjoint(_OUTPUT_KEYS) and not end.error:
            end.omitted = "truncated" if said else "sampled"
    for name, value in stated.items():
        if getattr(end, name) is None:
            setattr(end, name, value)
