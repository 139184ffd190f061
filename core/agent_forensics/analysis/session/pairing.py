"""Pairs events into operations and nests them. Every view of a session rests on this."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from agent_forensics.analysis.session.compact_map import CompactMap
from agent_forensics.analysis.session.model_names import model_that_answered
from agent_forensics.model.events import Event, Status
from agent_forensics.model.operations import Kind, Operation, Origin

_STARTS: dict[str, Kind] = {
    "llm_call_start": "llm", "tool_call_start": "tool", "agent_start": "agent", "span_start": "span",
}  # fmt: skip
_ENDS: dict[str, Kind] = {
    "llm_call_end": "llm", "tool_call_end": "tool", "agent_end": "agent", "span_end": "span",
}  # fmt: skip
_SINGLES: dict[str, Kind] = {
    "user_message": "user", "decision": "decision", "guardrail_pass": "guardrail",
    "guardrail_block": "guardrail", "approval_request": "approval", "context_injection": "context",
    "prompt_state": "prompt", "prompt_drift": "prompt", "handoff": "handoff", "error": "error",
    "final_decision": "final", "gap": "gap", "unread": "unread",
}  # fmt: skip

Judge = Callable[[Operation], tuple[Status, str | None]]  # an ended operation's status, and why it failed
_Caller = tuple[Kind, str, str | None]  # kind, agent and call id


class Pairing:
    """Takes a session's events one at a time, in recorded order."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self.operations: list[Operation] = []
        self.by_step: list[Operation] = []
        self.running: dict[Operation, None] = {}  # an ordered set
        self.adopted: list[Operation] = []  # children whose parent came after them, for the caller to drain
        self._by_span: dict[str | None, Operation] = {}
        self._old_spans: CompactMap | None = None  # those of released operations
        self._origins: dict[str, Origin] = {}
        self._names: dict[str, str] = {}  # one string for all the operations of a name
        self._orphans: defaultdict[str, list[Operation]] = defaultdict(list)
        self._queues: defaultdict[_Caller, deque[Operation]] = defaultdict(deque)
        self._queued = 0  # operations before this one have been considered for the queues

    def add(self, event: Event) -> Operation:
        """Returns the operation that the event starts, ends or is."""
        step = len(self.by_step) + 1
        event_type = event.event_type
        if kind := _STARTS.get(event_type):
            operation = self._open(kind, event, step)
            self.running[operation] = None
        else:
            if kind := _ENDS.get(event_type):
                operation = self._claim(kind, event) or self._open(kind, event, step)
            else:
                operation = self._open(_SINGLES.get(event_type, "other"), event, step)
            operation.end, operation.end_step = event, step
            if kind == "llm" and (answered := event.model_version or event.model):
                name = model_that_answered(operation.name, answered)
                operation.name = self._names.setdefault(name, name)
            operation.status, operation.failure = self._judge(operation)
        self.by_step.append(operation)
        return operation

    def release(self, events: Sequence[Event], positions: range) -> None:
        """Has the operations that ended at these positions ask `events` for theirs from now on."""
        old = self._old_spans = self._old_spans or CompactMap()
        for step, operation in enumerate(self.by_step[positions.start : positions.stop], positions.start + 1):
            if operation.end_step != step:
                continue
            span_id, agent = operation.start.span_id, operation.start.agent_id
            if span_id and self._by_span.get(span_id) is operation:
                del self._by_span[span_id]
                old.put(span_id, operation.index)
            if agent not in self._origins:
                self._origins[agent] = Origin(events, agent)
            operation.release(self._origins[agent])

    def _old(self, span_id: str | None) -> Operation | None:
        index = self._old_spans.get(span_id) if self._old_spans else None
        return None if index is None else self.operations[index]

    def _claim(self, kind: Kind, end: Event) -> Operation | None:
        """The running call that `end` finishes: by span, or else the agent's oldest that has none."""
        operation = self._by_span.get(end.span_id) or self._old(end.span_id)
        if operation is None and end.span_id in (None, end.event_id):
            operation = self._oldest_without_span((kind, end.agent_id, end.call_id))
        if operation is None or operation.kind != kind or operation.end_step:
            return None
        del self.running[operation]
        return operation

    def _oldest_without_span(self, caller: _Caller) -> Operation | None:
        """The queues are filled only here, as most sources give every end its span."""
        for operation in self.operations[self._queued :]:
            if operation.end_step is None and (start := operation.start).span_id in (None, start.event_id):
                self._queues[operation.kind, start.agent_id, start.call_id].append(operation)
        self._queued = len(self.operations)
        queue = self._queues.get(caller)
        while queue:
            if (operation := queue.popleft()).end_step is None:
                return operation
        return None

    def _open(self, kind: Kind, event: Event, step: int) -> Operation:
        name = name_at_start(kind, event)
        operation = Operation(len(self.operations), kind, self._names.setdefault(name, name), step, event)
        self.operations.append(operation)
        if parent_id := event.parent_span_id:
            operation.parent = self._by_span.get(parent_id) or self._old(parent_id)
            if operation.parent is None:
                self._orphans[parent_id].append(operation)
        if event.span_id:
            self._by_span[event.span_id] = operation
            if self._orphans:
                self._adopt(operation, self._orphans.pop(event.span_id, []))
        return operation

    def _adopt(self, parent: Operation, children: list[Operation]) -> None:
        if children:
            root = parent
            while root.parent:
                root = root.parent
            for child in children:
                if child is not root:  # spans that name each other as parent must not form a ring
                    child.parent = parent
                    self.adopted.append(child)


def name_at_start(kind: Kind, event: Event) -> str:
    """What was called. A model call that has ended is named for the model that answered."""
    if kind != "llm":
        return event.action.removeprefix(f"{kind}:")
    settings = event.input_data.get("_model_config") if isinstance(event.input_data, dict) else None
    return event.model or (str(settings.get("model") or "") if isinstance(settings, dict) else "")
