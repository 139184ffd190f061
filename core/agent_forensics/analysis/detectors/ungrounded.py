"""UNGROUNDED_VALUE: a change that uses an identifier or an amount which appears nowhere earlier."""

import re

from agent_forensics.analysis.actions import action_of
from agent_forensics.analysis.describe import label, why_failed
from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.verbs import MONEY, action_named
from agent_forensics.analysis.words import amounts_of, derivable, figure, identifiers_of, numbers_in
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line

_MINTED = re.compile(r"request|idempot|trace|correlat|session|client|call|transaction|message|run", re.I)


class Ungrounded(Detector):
    kinds = ("tool",)

    def see(self, operation: Operation) -> None:
        if action_named(operation.name).effect not in ("write", "critical"):
            return
        transcript, before = self.session.transcript, operation.step - 1
        identifiers, amounts = identifiers_of(operation.input), amounts_of(operation.input)
        if operation.start is not self.session.events[before] or not (identifiers or amounts):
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

    def _given(self, value: str, step: int) -> bool:
        """A model's own earlier use of a value does not ground it; adding a prefix to a given one is fine."""
        transcript = self.session.transcript
        digits = max(re.findall(r"\d+", value), key=len)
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
                f"{label(call)} used {one_line(key, 30)} {one_line(value, 40)}, which no earlier"
                f" message, result or document holds{rejected}.",
                "Have the agent look the value up, and have the tool refuse one that it did not hand out.",
                tool=call.name,
                argument=key,
                value=value,
            )
        )
