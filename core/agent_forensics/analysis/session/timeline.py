"""A session's operations, with their usage and prompts. It grows with each event."""

import time
from collections.abc import Callable, Collection, Iterable

from agent_forensics.analysis.session.paging import PagedEvents, Source
from agent_forensics.analysis.session.pairing import Judge, Pairing
from agent_forensics.analysis.session.prompt_history import PromptHistory
from agent_forensics.analysis.session.usage import Meter, Usage
from agent_forensics.errors import ForensicsError
from agent_forensics.model.events import Event, to_epoch
from agent_forensics.model.findings import Activity, Finding
from agent_forensics.model.operations import FAILED, Operation

_WORK = ("llm", "tool", "decision", "guardrail", "user")  # any of these ends a pause for approval
_AFTERWORDS = 50  # events of a custom type, such as feedback, that may follow the end of a run


class Timeline:
    """Grows with `extend`, at a cost that follows the new events and not the old."""

    def __init__(
        self,
        session_id: str,
        judge: Judge,
        quiet_seconds: float,
        *,
        priced: bool = True,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.id = session_id
        self.judge = judge
        self.clock = clock
        self.priced = priced
        self.events: list[Event] | PagedEvents = []
        self._quiet_seconds = quiet_seconds
        self._pairing = Pairing(judge)
        self._history = PromptHistory()
        self._meter = Meter(priced=priced)
        self.events_by_agent: dict[str, int] = {}  # in order of first appearance
        self._llm_calls = self._tool_calls = self._failed_tool_calls = 0
        self._paused = False
        self._partial = False  # more of it is known to be stored
        self.late_parents = 0  # how many operations have got a parent that came after them
        self._earliest = self._latest = ""
        self.operations = self._pairing.operations
        self.by_step = self._pairing.by_step
        self.running = self._pairing.running
        self.prompts = self._history.versions

    def extend(self, events: Iterable[Event]) -> None:
        """Takes the session's next events."""
        pair, adopted, agents = self._pairing.add, self._pairing.adopted, self.events_by_agent
        for event in events:
            self.events.append(event)
            agents[event.agent_id] = agents.get(event.agent_id, 0) + 1
            if moment := event.timestamp:
                if moment > self._latest:
                    self._latest = moment
                if moment < self._earliest or not self._earliest:
                    self._earliest = moment
            operation = pair(event)
            while adopted:
                self._meter.move(adopted.pop())
                self.late_parents += 1
            kind, start = operation.kind, operation.start
            if start is event:
                if kind == "llm":
                    self._llm_calls += 1
                    self._history.send(operation)
                elif kind == "tool":
                    self._tool_calls += 1
                elif kind == "prompt":
                    self._history.declare(operation)
                if self._paused and kind in _WORK:
                    self._paused = False
            if operation.end is event:
                if operation.status != "success":
                    self._paused |= operation.status == "paused"
                    self._failed_tool_calls += kind == "tool" and operation.status in FAILED
                if _has_usage(event) or _has_usage(start):
                    self._meter.add(operation)

    def release(self, count: int, source: Source) -> None:
        """Lets go of the first events, which are read from `source` whenever they are wanted again."""
        if isinstance(self.events, list):
            self.events = PagedEvents(self.events, source)
        self._pairing.release(self.events, self.events.release(count))

    @property
    def read_failure(self) -> ForensicsError | None:
        """Why released events could not be read again, after which the analysis is not to be trusted."""
        return None if isinstance(self.events, list) else self.events.failure

    def operation_of(self, finding: Finding) -> Operation:
        """The operation that a finding is on, or the last if its step is past the end."""
        return self.operation_at(min(finding.step, len(self.events)))

    def operation_at(self, step: int) -> Operation:
        """The operation that an event belongs to."""
        return self._pairing.by_step[step - 1]

    def steps_of(self, event_ids: Collection[str]) -> dict[str, int]:
        """The steps of those of these events that it has."""
        if isinstance(self.events, PagedEvents):
            return {key: at + 1 for key, at in self.events.positions_of(event_ids).items()}
        return {e.event_id: step for step, e in enumerate(self.events, 1) if e.event_id in event_ids}

    def usage(self, operation: Operation) -> Usage:
        """The operation's share of the session's tokens and cost; shares add up to the totals."""
        return self._meter.share(operation)

    @property
    def times(self) -> tuple[float | None, float | None]:
        """Of the earliest event and of the latest, in epoch seconds."""
        return to_epoch(self._earliest), to_epoch(self._latest)

    @property
    def total_usage(self) -> Usage:
        return self._meter.total

    @property
    def unpriced(self) -> bool:
        """Whether list prices were skipped, and would have mattered."""
        return self._meter.unpriced

    @property
    def activity(self) -> Activity:
        if self._paused:
            return "paused"
        return "running" if self.running and not self._quiet else "idle"

    @property
    def last_step(self) -> Operation:
        """The operation of the newest event, leaving aside remarks that were recorded afterwards."""
        latest = reversed(self.by_step[-_AFTERWORDS:])
        return next(
            (operation for operation in latest if operation.kind not in ("other", "context")),
            self.by_step[-1],
        )

    @property
    def interrupted(self) -> bool:
        """Whether a person stopped the run, so that it is nobody's fault that it did not finish."""
        after = self.by_step[(self.last_step.end_step or self.last_step.step) :]
        return (
            any(operation.name == "interrupted" for operation in after)
            or self.last_step.status == "cancelled"
        )

    @property
    def over(self) -> bool:
        """Whether the run gave its answer, its outermost call ended, or it has long been silent."""
        if self._paused or self._partial or not self.events:
            return False
        last = self.last_step
        raised = last.kind in ("span", "error") and last.detail("error") and not last.start.parent_span_id
        return self._quiet or (not self.running and (last.kind in ("final", "agent") or bool(raised)))

    @property
    def _quiet_at(self) -> float:
        """A transcript without times is of a run that ended long ago."""
        return (to_epoch(self._latest) or -self._quiet_seconds) + self._quiet_seconds

    @property
    def _quiet(self) -> bool:
        return self.clock() >= self._quiet_at


def _has_usage(event: Event) -> bool:
    return not (event.input_tokens is None and event.output_tokens is None and event.cost_usd is None)
