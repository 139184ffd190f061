"""Runs the built-in and custom detectors over a session. One that raises is reported, and the rest go on."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from agent_forensics.analysis.config import CustomDetector
from agent_forensics.analysis.detectors import DETECTORS
from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.patterns import fingerprint
from agent_forensics.analysis.session.unrecorded import UnrecordedCalls
from agent_forensics.model.findings import SEVERITY_RANK, Finding
from agent_forensics.model.operations import Operation

if TYPE_CHECKING:
    from agent_forensics.analysis.assessment import Session

_WATCHERS: defaultdict[str, list[int]] = defaultdict(list)
for _position, _detector in enumerate(DETECTORS):
    for _kind in _detector.kinds:
        _WATCHERS[_kind].append(_position)


class Detection:
    """The detectors of one session, and how far they have read."""

    def __init__(self, session: "Session") -> None:
        self._session = session
        self.detectors = [detector(session) for detector in DETECTORS]
        self._errors: dict[Detector, Finding] = {}
        self._tools_recorded = False
        self._unrecorded = UnrecordedCalls()
        # Each of these holds for the number of events beside it.
        self._custom: tuple[int, list[Finding]] = (0, [])
        self._at_end: tuple[int, list[Finding]] = (0, [])

    def read(self, ended: list[Operation]) -> None:
        """Shows the detectors some operations that have ended, in that order."""
        detectors = self.detectors
        for operation in ended:
            kind = operation.kind
            if kind == "tool":
                self._tools_recorded = True
            elif kind == "llm" and not self._tools_recorded and (calls := self._unrecorded.within(operation)):
                self.read(calls)
                self._tools_recorded = False
            for position in _WATCHERS[kind]:
                try:
                    detectors[position].see(operation)
                except Exception as error:
                    self._report(detectors[position], operation, error)

    def found(self) -> list[Finding]:
        """The findings that stand whatever happens next."""
        session = self._session
        found = [finding for detector in self.detectors for finding in detector.so_far()]
        if session.config.detectors and self._custom[0] != len(session.events):
            custom = [finding for detector in session.config.detectors for finding in self._run(detector)]
            self._custom = (len(session.events), custom)
        return [*found, *self._custom[1], *self._errors.values()]

    def if_over(self) -> list[Finding]:
        """The findings that stand if the session is over."""
        if self._at_end[0] != (length := len(self._session.events)):
            found: list[Finding] = []
            for detector in self.detectors:
                try:
                    found += detector.if_over()
                except Exception as error:
                    self._report(detector, self._session.operations[-1], error)
            self._at_end = (length, found)
        return list(self._at_end[1])

    def _report(self, detector: Detector, at: Operation, error: Exception) -> None:
        self._errors.setdefault(detector, _broken(type(detector).__name__, at, error))

    def _run(self, detector: CustomDetector) -> Iterator[Finding]:
        session = self._session
        try:
            for result in detector(list(session.events)) or ():
                yield _custom_finding(session, result)
        except Exception as error:
            yield _broken(
                getattr(detector, "__name__", type(detector).__name__), session.operations[0], error
            )


def _custom_finding(session: "Session", result: dict[str, Any]) -> Finding:
    severity: Any = str(result.get("severity", "MEDIUM")).upper()
    if severity not in SEVERITY_RANK:
        raise ValueError(f"severity must be HIGH, MEDIUM or LOW, not {result['severity']!r}")
    kind, subject = str(result["type"]), str(result.get("subject", ""))
    step = min(max(int(result.get("step") or 1), 1), len(session.events))
    event, evidence = session.events[step - 1], result.get("evidence", {})
    return Finding(
        kind,
        severity,
        str(result.get("description", "")),
        evidence if isinstance(evidence, dict) else {"value": evidence},
        step,
        event.event_id,
        event.agent_id,
        [step],
        str(result.get("suggestion", "")),
        subject,
        fingerprint(kind, subject),
    )


def _broken(name: str, at: Operation, error: Exception) -> Finding:
    raised = f"{type(error).__name__}: {error}"[:200]
    return finding(
        "DETECTOR_ERROR",
        "LOW",
        at,
        f"The detector {name} raised {raised}.",
        "Fix the detector: until then, some of its findings are missing.",
        subject=name,
        detector=name,
        error=raised,
    )
