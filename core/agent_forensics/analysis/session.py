"""One session under analysis: the source of every verdict on screen, in reports and in alerts."""

import time
from collections.abc import Callable, Iterable

from agent_forensics.analysis.config import Config
from agent_forensics.analysis.pairing import Pairing
from agent_forensics.model.events import Event, to_epoch
from agent_forensics.model.findings import Activity, Finding
from agent_forensics.model.operations import Operation
from agent_forensics.model.prompts import PromptVersion
from agent_forensics.model.summary import SessionSummary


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
        self.config = config or Config()
        self.clock = clock
        self.events: list[Event] = []
        self.prompts: list[PromptVersion] = []
        self.dismissed: frozenset[str] = frozenset()  # fingerprints marked as false alarms
        self.preserved: list[Finding] = []  # findings saved before content was pruned
        self.unpriced = False  # list prices were skipped, and would have mattered
        self._priced = priced
        self._pairing = Pairing()
        self.operations = self._pairing.operations

    def extend(self, events: Iterable[Event]) -> None:
        """Takes the session's next events."""
        for event in events:
            self.events.append(event)
            self._pairing.add(event)

    def operation_at(self, step: int) -> Operation:
        """The operation that an event belongs to."""
        return self._pairing.by_step[step - 1]

    @property
    def activity(self) -> Activity:
        return "idle"

    @property
    def recheck_at(self) -> float | None:
        """When the verdict may change with no new event, as a running call comes to count as hung."""
        return None

    def all_findings(self) -> list[Finding]:
        """Every finding in step order, false alarms included."""
        return list(self.preserved)

    def findings(self) -> list[Finding]:
        """The findings that count."""
        return [finding for finding in self.all_findings() if finding.fingerprint not in self.dismissed]

    def summary(self) -> SessionSummary:
        """The session in one row."""
        tools = [op for op in self.operations if op.kind == "tool"]
        return SessionSummary(
            self.id, self.activity, len(self.events), sum(op.kind == "llm" for op in self.operations),
            len(tools), sum(op.failed for op in tools), None, None, None, 0, 0, 0, "",
            list(dict.fromkeys(event.agent_id for event in self.events)),
            to_epoch(self.events[0].timestamp) if self.events else None,
            to_epoch(self.events[-1].timestamp) if self.events else None,
            (self.events[-1].seq or 0) if self.events else 0,
        )  # fmt: skip
