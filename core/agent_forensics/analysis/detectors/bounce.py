"""HANDOFF_BOUNCE: agents pass the work back and forth, and none of them does any."""

from functools import cached_property

from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.session.conversation import asks_for_tools, said_by
from agent_forensics.analysis.session.describe import parties_to
from agent_forensics.analysis.words import name_words
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line

_BOUNCES = 4
_SUBSTANTIAL = 200  # characters; a shorter reply between handoffs is only a remark


class Bounce(Detector):
    kinds = ("handoff", "tool", "user", "llm", "final", "gap")
    _passing = False

    @cached_property
    def _handoffs(self) -> list[Operation]:
        """Those since anyone last did some work."""
        return []

    def see(self, operation: Operation) -> None:
        if operation.kind == "handoff":
            self._passing = True
            self._handoffs.append(operation)
            self._report()
        elif self._passing and _is_work(operation):
            self._passing = False
            self._handoffs.clear()

    def _report(self) -> None:
        first, recent = self._handoffs[0], self._handoffs[-20:]
        routes = [parties_to(handoff) for handoff in recent]
        if len(routes) < _BOUNCES or routes[-1] not in routes[:-1]:
            return
        if self.found and self.found[-1].step == first.step:
            self.found.pop()
        agents = sorted({agent for route in routes for agent in route})
        count = len(self._handoffs)
        self.found.append(
            finding(
                "HANDOFF_BOUNCE",
                "MEDIUM",
                first,
                f"{one_line(' and '.join(agents), 80)} passed the work around {count} times, with no"
                " tool result or answer in between.",
                "Say in each agent's instructions which requests are its own, and limit the handoffs.",
                proof=[handoff.step for handoff in recent],
                subject=", ".join(agents),
                agents=agents,
                handoffs=count,
            )
        )


def _is_work(operation: Operation) -> bool:
    if operation.kind == "llm":
        return bool(operation.omitted) or (
            not asks_for_tools(operation) and len(said_by(operation)) > _SUBSTANTIAL
        )
    if operation.kind == "tool":
        return operation.status == "success" and {"transfer", "handoff", "delegate"}.isdisjoint(
            name_words(operation.name)
        )
    return True
