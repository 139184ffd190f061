"""The outermost agent, step or model call ended on an exception.

HIGH, or LOW if the same run was tried again and got through. MEDIUM, at the end, if the last event is any
other failure. It cannot see a process that died between calls.

Given:
    f.error("purchase_failed", {"reason": "out of stock"})
Bad:
    pass
Good:
    f.finish("Sorry, it is out of stock.")
"""

from collections.abc import Iterator

from agent_forensics.analysis.facts.lazy import lazy
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import fate, label, why_failed
from agent_forensics.model.findings import Finding, Severity
from agent_forensics.model.operations import Operation


class Crash(Rule):
    type = "RUN_CRASHED"
    title = "Run crashed"
    summary = "The run ended on an error"
    advice = "Handle this error, so that the agent can recover or tell the user."
    kinds = ("agent",)
    covered_by = ("REPEATED_FAILURE",)

    @lazy
    def _crashed(self) -> dict[str, tuple[Operation, Finding]]:
        return {}

    def on_operation(self, operation: Operation) -> None:
        if operation.start.parent_span_id:
            return
        earlier, found = self._crashed.pop(operation.name, (None, None))
        if earlier and found and operation.status == "success" and earlier.input == operation.input:
            found.severity = "LOW"
        if operation.failed and (crash := self._describe(operation, "HIGH")):
            self._crashed[operation.name] = (operation, crash)
            self.found.append(crash)

    def if_over(self) -> Iterator[Finding]:
        last = self.facts.timeline.last_step
        if last.failed and not (last.kind == "agent" and not last.start.parent_span_id):
            raised = bool(last.detail("error")) and last.kind != "tool"
            if crash := self._describe(last, "HIGH" if raised else "MEDIUM"):
                yield crash

    def _describe(self, run: Operation, severity: Severity) -> Finding | None:
        """Blames the innermost call that failed as the run ended."""
        operation_at = self.facts.timeline.operation_at
        origin, step = run, (run.end_step or run.step) - 1
        while run.kind in ("agent", "span") and step > run.step:
            inner = operation_at(step)
            if inner.status == "blocked":
                return None  # a guardrail stopped the run, as it should
            if not inner.failed or inner.end_step != step:
                break
            origin, step = inner, step - 1
        if run.kind == "final" and step and operation_at(step).failed:
            origin = operation_at(step)
        what = f"the call to {label(origin) or 'the model'}" if origin.kind == "llm" else label(origin)
        sentence = f"The run ended when {what or 'its last step'} {fate(origin)}."
        if origin.kind == "error":
            detail = "" if origin.failure == origin.name else f" ({why_failed(origin)})"
            sentence = f"The run ended on {'an error' if what == 'error' else f'the error {what}'}{detail}."
        return self.finding(
            severity, origin, sentence, proof=[run.end_step or run.step], error=origin.failure
        )
