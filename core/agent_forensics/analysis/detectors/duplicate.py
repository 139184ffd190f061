"""DUPLICATE_ACTION: the same payment went through twice."""

from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.session.describe import called
from agent_forensics.analysis.verbs import MONEY, action_named
from agent_forensics.analysis.words import identifiers_of
from agent_forensics.model.operations import Operation


class Duplicate(Detector):
    kinds = ("tool", "guardrail", "gap")
    _paid: tuple[Operation, ...] = ()  # since anyone last approved anything

    def see(self, operation: Operation) -> None:
        if operation.kind != "tool":
            self._paid = ()
        elif (
            action_named(operation.name).verb in MONEY
            and operation.status == "success"
            and not operation.omitted
        ):
            same = [
                paid for paid in self._paid if (paid.name, paid.input) == (operation.name, operation.input)
            ]
            self._paid = (*self._paid[-20:], operation)
            if len(same) == 1 and identifiers_of(operation.input) and not self._meant(same[0], operation):
                self.found.append(
                    finding(
                        "DUPLICATE_ACTION",
                        "MEDIUM",
                        operation,
                        f"{called(operation)} succeeded twice with the same arguments,"
                        f" first at step {same[0].step}.",
                        "Give the call an idempotency key, and see whether the second must be undone.",
                        proof=[same[0].step],
                        tool=operation.name,
                    )
                )

    def _meant(self, first: Operation, second: Operation) -> bool:
        """Whether the call is safe to repeat, or the user spoke in between."""
        dialogue = self.session.transcript.dialogue(second.step, 4)
        keyed = isinstance(second.input, dict) and any("idempot" in str(key).lower() for key in second.input)
        return keyed or any(said.source == "user" and said.step > first.step for said in dialogue)
