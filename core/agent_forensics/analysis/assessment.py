"""One session under analysis: the source of every verdict on screen, in reports and in alerts."""

import time
import weakref
from collections.abc import Callable, Iterable
from functools import cached_property
from operator import attrgetter
from typing import TypeVar, cast

from agent_forensics.analysis.config import Config
from agent_forensics.analysis.detection import Detection
from agent_forensics.analysis.detectors import DETECTORS
from agent_forensics.analysis.detectors.base import Detector
from agent_forensics.analysis.session.pairing import Pairing
from agent_forensics.analysis.session.prompt_history import PromptHistory
from agent_forensics.analysis.session.usage import Meter, Usage
from agent_forensics.analysis.transcript import Transcript
from agent_forensics.messages import messages_of
from agent_forensics.model.events import Event, to_epoch
from agent_forensics.model.findings import SEVERITY_RANK, Activity, Finding
from agent_forensics.model.operations import FAILED, Operation
from agent_forensics.model.summary import SessionSummary

D = TypeVar("D", bound=Detector)
_WORK = ("llm", "tool", "decision", "guardrail", "user")  # any of these ends a pause for approval


class Session:
    """Grows with `extend`, at a cost that follows the new events and not the old."""

    def __init__(
        self,
        session_id: str,
        config: Config | None = None,
        *,
        priced: bool = True,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.id = session_id
        self.config = config or _DEFAULTS
        self.clock = clock
        self.priced = priced
        self.events: list[Event] = []
        self.dismissed: frozenset[str] = frozenset()  # fingerprints marked as false alarms
        self.preserved: list[Finding] = []  # findings saved before content was pruned
        self._pairing = Pairing()
        self._history = PromptHistory()
        self._meter = Meter(priced=priced)
        self._unread: list[Operation] = []  # ended, and not yet shown to the detectors
        self._agents: dict[str, None] = {}
        self._llm_calls = self._tool_calls = self._failed_tool_calls = self._user_messages = 0
        self._last_call: Operation | None = None
        self._paused = False
        self._earliest = self._latest = ""
        self.operations = self._pairing.operations
        self.running = self._pairing.running
        self.prompts = self._history.versions

    def extend(self, events: Iterable[Event]) -> None:
        """Takes the session's next events."""
        pair, adopted, agents = self._pairing.add, self._pairing.adopted, self._agents
        for event in events:
            self.events.append(event)
            agents[event.agent_id] = None
            if moment := event.timestamp:
                if moment > self._latest:
                    self._latest = moment
                if moment < self._earliest or not self._earliest:
                    self._earliest = moment
            operation = pair(event)
            while adopted:
                self._meter.move(adopted.pop())
            kind, start = operation.kind, operation.start
            if start is event:
                if kind == "llm":
                    self._llm_calls += 1
                    self._last_call = operation
                    self._history.send(operation)
                elif kind == "tool":
                    self._tool_calls += 1
                elif kind == "user":
                    self._user_messages += 1
                elif kind == "prompt":
                    self._history.declare(operation)
                if self._paused and kind in _WORK:
                    self._paused = False
            if operation.end is event:
                self._unread.append(operation)
                if operation.status != "success":
                    self._paused |= operation.status == "paused"
                    self._failed_tool_calls += kind == "tool" and operation.status in FAILED
                if _has_usage(event) or _has_usage(start):
                    self._meter.add(operation)

    def operation_at(self, step: int) -> Operation:
        """The operation that an event belongs to."""
        return self._pairing.by_step[step - 1]

    def usage(self, operation: Operation) -> Usage:
        """The operation's share of the session's tokens and cost; shares add up to the totals."""
        return self._meter.share(operation)

    @property
    def total_usage(self) -> Usage:
        return self._meter.total

    @property
    def unpriced(self) -> bool:
        """Whether list prices were skipped, and would have mattered."""
        return self._meter.unpriced

    @cached_property
    def transcript(self) -> Transcript:
        return Transcript(self._pairing.by_step)

    @property
    def user_turns(self) -> int:
        """At most how often the user has spoken. It costs far less than reading the transcript."""
        messages = messages_of(self._last_call.input) if self._last_call else []
        roles = [m.get("role") or m.get("type") for m in messages if isinstance(m, dict)]
        return self._user_messages + roles.count("user") + roles.count("human")

    @property
    def activity(self) -> Activity:
        if self._paused:
            return "paused"
        return "running" if self.running and not self._quiet else "idle"

    @property
    def over(self) -> bool:
        """Whether the run gave its answer, its outermost call ended, or it has long been silent."""
        if self._paused or not self.events:
            return False
        last = self._pairing.by_step[-1]
        raised = last.kind in ("span", "error") and last.detail("error") and not last.start.parent_span_id
        return self._quiet or (not self.running and (last.kind in ("final", "agent") or bool(raised)))

    @property
    def recheck_at(self) -> float | None:
        """When the verdict may change with no new event, as a running call comes to count as hung."""
        if self._paused or not self.events or self.over or not (self.running or self._detection().if_over()):
            return None
        return self._quiet_at

    def detector(self, kind: type[D]) -> D:
        """A built-in detector that has seen the whole session."""
        return cast(D, self._detection().detectors[DETECTORS.index(kind)])

    def all_findings(self) -> list[Finding]:
        """Every finding in step order, false alarms included."""
        if not self.events:
            return list(self.preserved)
        detection = self._detection()
        found = detection.if_over() if self.over else []
        found += detection.found()
        if self.preserved:
            # What was found with the content at hand outranks what can be found without it.
            saved = {(finding.type, finding.step) for finding in self.preserved}
            proven = {(finding.fingerprint, step) for finding in self.preserved for step in finding.steps}
            found = self.preserved + [
                finding
                for finding in found
                if (finding.type, finding.step) not in saved
                and proven.isdisjoint((finding.fingerprint, step) for step in finding.steps)
            ]
        if rules := self.config.suppress:
            found = [finding for finding in found if not any(rule.covers(finding, self.id) for rule in rules)]
        return sorted(found, key=attrgetter("step"))

    def findings(self) -> list[Finding]:
        """The findings that count."""
        return [finding for finding in self.all_findings() if finding.fingerprint not in self.dismissed]

    def summary(self) -> SessionSummary:
        """The session in one row."""
        findings, used = self.findings(), self._meter.total
        severities = [finding.severity for finding in findings]
        worst = worst_of(findings)
        return SessionSummary(
            self.id,
            self.activity,
            len(self.events),
            self._llm_calls,
            self._tool_calls,
            self._failed_tool_calls,
            used.input_tokens,
            used.output_tokens,
            used.cost_usd,
            severities.count("HIGH"),
            severities.count("MEDIUM"),
            severities.count("LOW"),
            worst.description if worst else "",
            list(self._agents),
            to_epoch(self._earliest),
            to_epoch(self._latest),
            (self.events[-1].seq or 0) if self.events else 0,
        )

    @cached_property
    def _detectors(self) -> Detection:
        return Detection(weakref.proxy(self))  # no cycle, so that a session is freed once it is let go

    def _detection(self) -> Detection:
        if self._unread:
            ended, self._unread = self._unread, []
            self._detectors.read(ended)
        return self._detectors

    @property
    def _quiet_at(self) -> float:
        """A transcript without times is of a run that ended long ago."""
        return (to_epoch(self._latest) or -self.config.quiet_seconds) + self.config.quiet_seconds

    @property
    def _quiet(self) -> bool:
        return self.clock() >= self._quiet_at


_DEFAULTS = Config()


def worst_of(findings: list[Finding]) -> Finding | None:
    """The first of the most severe findings."""
    return max(findings, key=lambda finding: SEVERITY_RANK[finding.severity], default=None)


def _has_usage(event: Event) -> bool:
    return not (event.input_tokens is None and event.output_tokens is None and event.cost_usd is None)
