"""RUN_CRASHED: the run ended on an error."""

from collections.abc import Iterator
from functools import cached_property

from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.detectors.repeated_failure import RepeatedFailure
from agent_forensics.analysis.session.describe import fate, label, why_failed
from agent_forensics.model.findings import Finding, Severity
from agent_forensics.model.operations import Operation

_ADVICE = "Handle this error, so that the agent can recover or tell the user."


class Crash(Detector):
    kinds = ("agent",)

    @cached_property
    def _crashed(self) -> dict[str, tuple[Operation, Finding]]:
        return {}

    def see(self, operation: Operation) -> None:
        if operation.start.parent_span_id:
            return
        earlier, found = self._crashed.pop(operation.name, (None, None))
        if earlier and found and operation.status == "success" and earlier.input == operation.input:
            found.severity = "LOW"  # the same run was tried again, and got through
        if operation.failed and (crash := self._report(operation, "HIGH")):
            self._crashed[operation.name] = (operation, crash)
            self.found.append(crash)

    def if_over(self) -> Iterator[Finding]:
        last = self.session.operation_at(len(self.session.events))
        if not last.failed or (last.kind == "agent" and not last.start.parent_span_id):
            return
        if (
            last.kind in ("tool", "error")
            and not last.detail("error")
            and self.session.detector(RepeatedFailure).covers(last)
        ):
            return
        raised = bool(last.detail("error")) and last.kind != "tool"
        if crash := self._report(last, "HIGH" if raised else "MEDIUM"):
            yield crash

    def _report(self, run: Operation, severity: Severity) -> Finding | None:
        """Blames the innermost call that failed as the run ended."""
        origin, step = run, (run.end_step or run.step) - 1
        while run.kind in ("agent", "span") and step > run.step:
            inner = self.session.operation_at(step)
            if inner.status == "blocked":
                return None  # a guardrail stopped the run, as it should
            if not inner.failed or inner.end_step != step:
                break
            origin, step = inner, step - 1
        if run.kind == "final" and step and self.session.operation_at(step).failed:
            origin = self.session.operation_at(step)
        what = f"the call to {label(origin) or 'the model'}" if origin.kind == "llm" else label(origin)
        sentence = f"The run ended when {what or 'its last step'} {fate(origin)}."
        if origin.kind == "error":
            detail = "" if origin.failure == origin.name else f" ({why_failed(origin)})"
            sentence = f"The run ended on the error {what}{detail}."
        return finding(
            "RUN_CRASHED",
            severity,
            origin,
            sentence,
            _ADVICE,
            proof=[run.end_step or run.step],
            error=origin.failure,
        )
