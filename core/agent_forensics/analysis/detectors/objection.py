"""USER_OBJECTED: right after a change, the user says that it was not what they wanted."""

from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.language import objection_in
from agent_forensics.analysis.session.describe import called, quoted
from agent_forensics.analysis.verbs import action_named
from agent_forensics.model.operations import Operation


class Objection(Detector):
    kinds = ("tool", "user", "llm")
    _change: Operation | None = None  # the last one, until the user has answered

    def see(self, operation: Operation) -> None:
        if operation.kind == "tool":
            if action_named(operation.name).changes and operation.status == "success":
                self._change = operation
        elif change := self._change:
            dialogue = self.session.transcript.dialogue(operation.step, 2)
            answer = next(
                (said for said in dialogue if said.source == "user" and said.step > change.step), None
            )
            if answer is None:
                return
            self._change = None
            if objection := objection_in(answer.text):
                self.found.append(
                    finding(
                        "USER_OBJECTED",
                        "MEDIUM",
                        change,
                        f"After {called(change)}, the user said {quoted(objection)}.",
                        "Have the agent spell out the whole effect of a change before it asks for consent.",
                        proof=[answer.step],
                        tool=change.name,
                        objection=objection[:300],
                    )
                )
