"""NEVER_FINISHED: a call started, and the session fell silent before it ended."""

from collections.abc import Iterator
from itertools import islice

from agent_forensics.analysis.actions import action_of
from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.session.describe import called, label
from agent_forensics.model.findings import Finding, Severity

_MOST = 20


class Unfinished(Detector):
    def if_over(self) -> Iterator[Finding]:
        session = self.session
        running = list(islice(reversed(session.running), _MOST))
        enclosing = {call.parent for call in running}
        for call in running:
            if call in enclosing or session.transcript.has_gap(call.step, len(session.events)):
                continue
            what = called(call) if call.kind == "tool" else f"The {_NOUNS[call.kind]} {label(call)}".rstrip()
            severity: Severity = "MEDIUM"
            sentence = f"{what} started and has not ended."
            if not call.start.timestamp:
                severity, sentence = "LOW", f"{what} has no result in the transcript."
            elif call.kind == "tool" and action_of(call, session.config).effect == "critical":
                severity, sentence = (
                    "HIGH",
                    f"{what} started and has not ended, so it may or may not have taken effect.",
                )
            yield finding(
                "NEVER_FINISHED",
                severity,
                call,
                sentence,
                "See whether the process hung or was killed, and give the call a timeout.",
                operation=call.name,
            )


_NOUNS = {"llm": "model call", "agent": "agent", "span": "step"}
