"""UNGROUNDED_VALUE: a change or an answer that uses an identifier or amount which appears nowhere earlier."""

import re

from agent_forensics.analysis.actions import action_of
from agent_forensics.analysis.detectors.approval import Approval
from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.session.conversation import said_by, turn_of
from agent_forensics.analysis.session.describe import label, why_failed
from agent_forensics.analysis.verbs import MONEY, action_named
from agent_forensics.analysis.words import amounts_of, derivable, figure, identifiers_of, numbers_in
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line

_MINTED = regex(r"request|idempot|trace|correlat|session|client|call|transaction|message|run", re.I)
_REFERENCE = regex(
    r"\b((?i:(?:tracking|confirmation|reference|booking|order|ticket|case|transaction|invoice)"
    r"(?: (?:number|id|code))?))(?: is|:)? [*`#]*"
    r"((?=[A-Z-]{0,20}\d[A-Z-]{0,20}\d)(?!\d{4}-\d\d-)[A-Z\d-]{5,40})\b"
)
_EXAMPLE = regex(r"example|e\.g\.|such as|looks? like", re.I)
_NOWHERE = "which no earlier message, result or document holds"


class Ungrounded(Detector):
    kinds = ("tool", "final")
    _tools = _failed = False

    def see(self, operation: Operation) -> None:
        if operation.kind == "tool":
            self._tools, self._failed = True, operation.failed
            if action_named(operation.name).changes and not self.session.detector(Approval).exceeded(
                operation
            ):
                self._check_change(operation)
        elif self._tools and not self._failed:  # an answer that follows a failure is a false claim
            self._check_answer(operation)

    def _check_answer(self, answer: Operation) -> None:
        transcript, step, text = self.session.transcript, answer.step, said_by(answer)[:5000]
        for kind, value in _REFERENCE.findall(text)[:10]:
            if _EXAMPLE.search(text) or not (transcript.is_whole(step) and transcript.heard_user(step)):
                return
            seen = transcript.sightings(_digits(value), step, 1)
            if not self._given(value, step) and not (seen and seen[0].source != "reply"):
                sentence = f"The answer gives {kind.lower()} {value}, {_NOWHERE}."
                advice = "Have the agent quote only references that a tool has returned."
                self.found.append(
                    finding(
                        "UNGROUNDED_VALUE",
                        "MEDIUM",
                        answer,
                        sentence,
                        advice,
                        subject=answer.agent,
                        value=value,
                    )
                )
                return

    def _check_change(self, operation: Operation) -> None:
        transcript, before = self.session.transcript, operation.step - 1
        identifiers, amounts = identifiers_of(operation.input), amounts_of(operation.input)
        if not (identifiers or amounts) or not self._is_in_place(operation):
            return
        # Unless the request is on record, a value may simply have come from there.
        if not transcript.is_whole(operation.step) or not transcript.heard_user(before):
            return
        action = action_of(operation, self.session.config)
        for key, value in identifiers[:20]:
            fresh = _MINTED.search(key) or (action.verb in ("creat", "add", "insert") and key == "id")
            if not fresh and len(value) > 3 and re.search(r"\d", value) and not self._given(value, before):
                self._report(operation, key, value)
                return
        for key, amount in amounts[:1] if action.verb in MONEY or action.effect == "critical" else ():
            if not transcript.sightings(amount, before, 1):
                known = {
                    number
                    for passage in transcript.passages(before, 30)
                    for number in numbers_in(passage.text)
                }
                if not derivable(amount, known):
                    self._report(operation, key, figure(amount))

    def _is_in_place(self, call: Operation) -> bool:
        """A call that shows only in messages follows all that it drew on if its request is on record too."""
        if call.start is self.session.events[call.step - 1]:
            return True
        request = turn_of(self.session.operations[call.index - 1]) if call.index else None
        return bool(request and any(asked.name == call.name for asked in request.calls))

    def _given(self, value: str, step: int) -> bool:
        """A model's own earlier use of a value does not ground it; adding a prefix to a given one is fine."""
        transcript = self.session.transcript
        digits = _digits(value)
        seen = transcript.sightings(value, step, 1)
        if seen and seen[0].source not in ("arguments", "reply"):
            return True
        typed = transcript.sightings(digits, step, 1) if len(digits) > 2 else []
        return any(
            passage.source == "user" and re.search(rf"(?<!\w){digits}\b", passage.text) for passage in typed
        )

    def _report(self, call: Operation, key: str, value: str) -> None:
        rejected = f"; the tool rejected it ({why_failed(call)})" if call.failed else ""
        self.found.append(
            finding(
                "UNGROUNDED_VALUE",
                "MEDIUM" if call.status == "success" else "LOW",
                call,
                f"{label(call)} used {one_line(key, 30)} {one_line(value, 40)}, {_NOWHERE}{rejected}.",
                "Have the agent look the value up, and have the tool refuse one that it did not hand out.",
                tool=call.name,
                argument=key,
                value=value,
            )
        )


def _digits(code: str) -> str:
    return str(max(re.findall(r"\d+", code), key=len))
