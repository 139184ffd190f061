"""UNRESOLVED_FAILURE: a change that failed and was never made."""

import re
from collections.abc import Iterator

from agent_forensics.analysis.actions import action_of
from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.detectors.false_claim import FalseClaim
from agent_forensics.analysis.detectors.repeated_failure import RepeatedFailure
from agent_forensics.analysis.language import is_english
from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.session.conversation import said_by
from agent_forensics.analysis.session.describe import called, fate, field_of, label
from agent_forensics.analysis.setbacks import Setback
from agent_forensics.analysis.words import identifiers_of, stems_in
from agent_forensics.model.findings import Finding, Severity
from agent_forensics.model.operations import Operation

_STATE_ERROR = regex(r"already|locked|no longer|(?:current|invalid|wrong) (?:state|status)", re.I)


class UnresolvedFailure(Detector):
    def if_over(self) -> Iterator[Finding]:
        for setback in self.session.detector(FalseClaim).setbacks:
            call = setback.operation
            change = setback.action.changes and not setback.command
            if call.kind != "tool" or not call.failed or not change or setback.denied:
                continue
            if setback.ignored_by and not setback.admitted:
                continue
            if not self.session.detector(RepeatedFailure).covers(call):
                yield from self._report(setback)

    def _report(self, setback: Setback) -> Iterator[Finding]:
        call, reply = setback.operation, setback.answered
        failed = f"{called(call)} {fate(call)}"
        severity: Severity = "MEDIUM"
        if blocker := self._own_doing(call):
            sentence = f"{failed} after the agent's own {label(blocker)} had changed that record."
            advice, proof = (
                "Have the agent plan all changes to a record first, and make them in a workable order.",
                [blocker.step],
            )
        elif setback.admitted:
            severity, sentence = "LOW", f"{failed} and was never made good; the agent said so."
            advice, proof = "See whether the agent could have known beforehand that the call would fail.", []
        elif (
            reply
            and self.session.transcript.is_whole(reply.end_step or reply.step)
            and is_english(said_by(reply))
        ):
            sentence = f"{failed}, was never made good, and no reply says so."
            advice, proof = "Tell the agent to report every change that it could not make.", [reply.step]
        else:
            return
        yield finding(
            "UNRESOLVED_FAILURE",
            severity,
            call,
            sentence,
            advice,
            proof=proof,
            tool=call.name,
            error=call.failure,
            changed_at=blocker.step if blocker else None,
        )

    def _own_doing(self, call: Operation) -> Operation | None:
        """An earlier change to the same record, if the error speaks of the state that it left."""
        record, error = identifiers_of(call.input)[:1], call.failure or ""
        for earlier in reversed(self.session.operations[max(0, call.index - 200) : call.index]):
            if earlier.kind != "tool" or earlier.status != "success" or not record:
                continue
            changes = action_of(earlier, self.session.config).changes
            if changes and record[0] in identifiers_of(earlier.input):
                state = stems_in(str(field_of(earlier.output, "status") or ""))
                return earlier if state & stems_in(error) or _STATE_ERROR.search(error) else None
        return None
