"""What one session's stored events say of its spans, model calls and tool calls."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from agent_forensics.ingest.traces.tool_names import marks_of, tool_key
from agent_forensics.ingest.values import listing, mapping
from agent_forensics.messages import text_of
from agent_forensics.model.events import Event

REBUILT = "Rebuilt from the model's messages: this call has no span of its own."
_NODE_KINDS = {"llm_call_end": "llm", "tool_call_end": "tool", "span_end": "span"}
_OPEN_KEPT = 500  # tool calls in a session that a late span may still turn out to be


class Node(NamedTuple):
    """A stored span."""

    kind: str | None  # only calls and plain spans matter
    parent_id: str | None
    repeats: bool  # it is a model call that was counted under another span


class Request(NamedTuple):
    """A tool call that a model asked for, and when that model call began."""

    name: str
    arguments: Any
    at: int


class ToolRun(NamedTuple):
    span_id: str
    start: int
    end: int


class SessionMemory:
    """One session's spans, model calls and tool calls."""

    def __init__(self, session_id: str) -> None:
        self.id = session_id
        self.event_ids: set[str] = set()
        self.trace_ids: set[str] = set()
        self.users: set[str] = set()
        self.spoken: set[str | None] = set()  # the traces in which the user has said something
        self.began: dict[str | None, int] = {}  # the time of each trace's earliest stored step
        self.said: Counter[tuple[str | None, int]] = (
            Counter()
        )  # how often, by trace or None, and a hash of the words
        self.with_messages: set[str | None] = set()  # the model calls that were stored with their content
        self.nodes: dict[str, Node] = {}
        self.children: defaultdict[str | None, list[str]] = defaultdict(list)
        self.replies: dict[str | None, dict[str, Any]] = {}  # by the model call's span
        self.requests: dict[str, Request] = {}
        self.unanswered: dict[str, Request] = {}
        self.answered: dict[str, int] = {}  # when each tool call last ran
        self.rebuilt: dict[str, Request] = {}  # tool calls known only from messages
        self.unmatched_tools: set[str] = set()  # for tool spans that no request is known for: see `marks_of`
        self.tool_spans: dict[str | None, str] = {}  # the `tool_key` of each span that is a tool call
        self.spanned: set[str] = set()  # those keys
        self.tool_runs: dict[str, ToolRun] = {}  # by call id
        self.outcomes: dict[
            str | None, Event
        ] = {}  # by a tool's span: the end of a part of it that went wrong
        self.asked_for_tools: set[str | None] = set()  # model calls, by their finish reason
        self.handed_to: dict[str | None, str] = {}  # by trace
        self.logged: defaultdict[str, dict[int, int]] = defaultdict(dict)

    @property
    def unnamed(self) -> bool:
        """Whether it only goes by the id of one of its traces."""
        return self.id in self.trace_ids

    def note_requests(self, calls: Any, at: int) -> None:
        """Takes the `tool_calls` of a reply."""
        for call in map(mapping, listing(calls)):
            if isinstance(key := call.get("id"), str):
                request = Request(str(call.get("name")), call.get("arguments"), at)
                if key not in self.requests or self.requests[key].at <= at:
                    self.requests[key] = request
                if self.answered.get(key, -1) < at:
                    _keep(self.unanswered, key, request)

    def note(self, event: Event, start: int) -> None:
        """Takes an event that ends something, or stands alone."""
        kind, output = event.event_type, mapping(event.output_data)
        if start <= self.began.get(event.trace_id, start):
            self.began[event.trace_id] = start
        if event.span_id and kind != "tool_call_start":
            repeats = kind == "span_end" and bool(event.model)
            self.nodes[event.span_id] = Node(_NODE_KINDS.get(kind), event.parent_span_id, repeats)
            self.children[event.parent_span_id].append(event.span_id)
        if kind == "user_message":
            self.spoken.add(event.trace_id)
            words = hash(text_of(event.input_data))
            self.said.update([(None, words), (event.trace_id, words)])
        elif kind in ("llm_call_end", "llm_call_reply", "final_decision"):
            self.note_requests(output.get("tool_calls"), start)
            if "tool" in (event.finish_reason or ""):
                self.asked_for_tools.add(event.span_id)
            if output.get("response") or output.get("tool_calls"):
                self.replies[event.span_id if kind == "llm_call_end" else event.parent_span_id] = output
        elif kind == "handoff":
            self.handed_to[event.trace_id] = str(mapping(event.input_data).get("to_agent"))
        elif kind == "tool_call_start":
            name = event.action.removeprefix("tool:")
            if event.reasoning != REBUILT:
                self.tool_spans[event.span_id] = tool_key(name)
                self.spanned.add(tool_key(name))
                if event.call_id not in self.requests:
                    self.unmatched_tools |= (
                        {tool_key(name)} if event.call_id else marks_of(name, event.input_data)
                    )
            else:
                _keep(self.rebuilt, event.call_id or event.event_id, Request(name, event.input_data, start))
            if not event.call_id:
                return
            self.answered[event.call_id] = max(start, self.answered.get(event.call_id, 0))
            self.unanswered.pop(event.call_id, None)
        elif kind == "span_end" and event.call_id:
            if ran := self.rebuilt.pop(event.call_id, None):
                self.spanned.add(tool_key(ran.name))
            if event.status:
                self.outcomes[event.parent_span_id] = event
        elif kind == "tool_call_end" and event.call_id and event.span_id:
            end = start + round((event.duration_ms or 0) * 1000)
            self.tool_runs[event.call_id] = ToolRun(event.span_id, start, end)


def _keep(calls: dict[str, Request], call_id: str, request: Request) -> None:
    calls[call_id] = request
    if len(calls) > _OPEN_KEPT:
        del calls[next(iter(calls))]
