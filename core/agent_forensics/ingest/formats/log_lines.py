"""Structured logs with one agent operation on each line, such as `Forensics(log_to=...)` writes."""

from collections import Counter
from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.formats.base import Format, Origin
from agent_forensics.ingest.traces.content import reply_of
from agent_forensics.ingest.values import amount, count, first, mapping, stable_id, word
from agent_forensics.messages import parsed, reply_data, spelled
from agent_forensics.model.events import DEFAULT_AGENT, Event, end_id

_TYPES = {
    "llm_call": "llm_call_start", "tool_call": "tool_call_start", "agent_spawn": "agent_start",
    "agent_decision": "decision",
}  # fmt: skip
_ENDS = {
    "llm_call_start": ("llm_call_end", "llm_response"), "tool_call_start": ("tool_call_end", "tool_result"),
    "agent_start": ("agent_end", "agent_result"), "span_start": ("span_end", "span_result"),
}  # fmt: skip
_STATUSES: dict[str, Any] = {
    "success": "success", "ok": "success", "error": "error", "failed": "error", "failure": "error",
    "timeout": "timeout", "cancelled": "cancelled", "canceled": "cancelled", "blocked": "blocked",
    "paused": "paused",
}  # fmt: skip
_LEVELS: dict[str, Any] = {name: name for name in ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")}
_WORDS = (
    "trace_id",
    "parent_span_id",
    "call_id",
    "user_id",
    "model",
    "model_version",
    "provider",
    "finish_reason",
)
_COUNTS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "retry_attempt")
_MOST_RUNNING = 100_000


class LogLines(Format):
    title = "agent log lines"

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin)
        self._session: str | None = None  # for lines that name neither a session nor a trace
        self._running: dict[tuple[Any, ...], list[tuple[str, str | None]]] = {}
        self._lines = 0
        self._moment = ""
        self._repeats: Counter[str] = Counter()  # of the lines of that moment

    @staticmethod
    def recognises(record: Any) -> bool:
        return _event_type(_lowered(record)) is not None

    def read(self, record: Any) -> None:
        if not isinstance(record, dict):
            raise ForensicsError("not a JSON object")
        line = _lowered(record)
        if (event_type := _event_type(line)) is None:
            self.pass_over("lines with no agent operation")
            return
        start = self._start(line, event_type)
        if event_type not in _ENDS:
            _finish(start, line)
            self.batch.add(start)
            return
        # Some programs give every line of a request the same span, so the call's name is part of the key.
        key = (start.session_id, start.span_id, start.agent_id, start.action, start.call_id)
        if _only_begins(line):
            if len(self._running) < _MOST_RUNNING:
                self._running.setdefault(key, []).append((start.event_id, start.span_id))
            self.batch.add(start)
            return
        if waiting := self._running.get(key):
            start.event_id, start.span_id = waiting.pop(0)
            if not waiting:
                del self._running[key]
        else:
            self.batch.add(start)
        end = _event(line, *_ENDS[event_type], start.session_id, end_id(start.event_id), start.timestamp)
        end.span_id = start.span_id or start.event_id
        _finish(end, line)
        self.batch.add(end)

    def _start(self, line: dict[str, Any], event_type: str) -> Event:
        moment = self.timestamp(first(line, "timestamp", "@timestamp", "time", "ts", "asctime"))
        self._lines += 1
        event_id = word(line.get("event_id")) or self._id(line, moment)
        self._session = self._session or f"{self.origin.name}-{event_id[:6]}"
        session = word(first(line, "session_id", "trace_id")) or self._session
        start = _event(line, event_type, _action(line, event_type), session, event_id, moment)
        start.span_id = word(line.get("span_id"))
        start.reasoning = spelled(line.get("reasoning") or "")
        start.input_data = _input(line, event_type)
        if "input" not in line and event_type == "llm_call_start":
            start.omitted = "truncated" if "input_sample" in line else "sampled"
        elif line.get("omitted") in ("sampled", "truncated"):
            start.omitted = line["omitted"]
        return start

    def _id(self, line: dict[str, Any], moment: str) -> str:
        """From the content, so that rotated logs may overlap; lines that are alike still count apart."""
        content = stable_id(spelled(dict(sorted(line.items())) | {"timestamp": moment}))
        if not moment:
            return stable_id(content, self._lines)
        if moment != self._moment:
            self._moment, self._repeats = moment, Counter()
        self._repeats[content] += 1
        return stable_id(content, self._repeats[content])


def _lowered(record: Any) -> dict[str, Any]:
    return {key.lower(): value for key, value in mapping(record).items()}


def _event_type(line: dict[str, Any]) -> str | None:
    if "operation" in line and "action" in line and word(line.get("event_type")):
        return str(line["event_type"])
    operation = line.get("operation") or str(line.get("event")).partition(".")[0]
    return _TYPES.get(str(operation).strip().lower())


def _only_begins(line: dict[str, Any]) -> bool:
    stage = str(line.get("status") or str(line.get("event")).rpartition(".")[2]).lower()
    return stage in ("running", "start", "started")


def _action(line: dict[str, Any], event_type: str) -> str:
    if "event_type" in line and (given := word(line.get("action"))):
        return given
    if event_type == "tool_call_start":
        return f"tool:{word(first(line, 'tool_name', 'tool')) or 'tool'}"
    if event_type == "agent_start":
        return (
            f"agent:{word(first(line, 'child_agent_id', 'agent_name', 'tool_name', 'agent_id')) or 'agent'}"
        )
    named = word(first(line, "action", "decision", "tool_name", "event"))
    return "llm_call" if event_type == "llm_call_start" else named or "decision"


def _event(
    line: dict[str, Any], event_type: str, action: str, session: str, event_id: str, time: str
) -> Event:
    event = Event(
        time,
        event_type,
        word(line.get("agent_id")) or DEFAULT_AGENT,
        action,
        None,
        None,
        "",
        session,
        event_id,
    )
    for name in _WORDS:
        setattr(event, name, word(line.get(name)))
    return event


def _input(line: dict[str, Any], event_type: str) -> Any:
    given = line.get("input")
    if event_type != "llm_call_start":
        given = parsed(given)
        return {"input": given} if event_type == "tool_call_start" and isinstance(given, str) else given
    if given is None:
        return {key: line[key] for key in ("input_sample", "input_meta") if key in line}
    return given if isinstance(given, dict) else {"messages" if isinstance(given, list) else "prompt": given}


def _finish(event: Event, line: dict[str, Any]) -> None:
    output = line.get("output")
    if event.event_type == "llm_call_end" and "response" not in mapping(output):
        said = first(line, "output", "output_sample")
        output = reply_data(reply_of(said))
        if "output" not in line and not line.get("error_type"):
            event.omitted = "truncated" if said else "sampled"
    event.output_data = output
    event.status = _STATUSES.get(str(line.get("status")).strip().lower())
    event.level = _LEVELS.get(str(first(line, "level", "levelname")).upper())
    event.duration_ms, event.cost_usd = amount(line.get("duration_ms")), amount(line.get("cost_usd"))
    event.first_token_ms = amount(line.get("first_token_ms"))
    for name in _COUNTS:
        setattr(event, name, count(line.get(name)))
    event.cached = {"true": True, "false": False}.get(str(line.get("cached")).lower())
    # In our own lines, a message with no type only repeats what the output shows.
    if event.status != "success" and (line.get("error_type") or "event_type" not in line or not output):
        error = {
            "type": line.get("error_type"),
            "message": line.get("error_message"),
            "traceback": line.get("traceback"),
        }
        event.error = {key: value for key, value in error.items() if value} or None
