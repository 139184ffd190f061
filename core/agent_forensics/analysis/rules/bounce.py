"""Four handoffs go round with no tool result or substantial reply in between.

MEDIUM.

Bad:
    for source, target in ["ab", "ba", "ab", "ba"]:
        f.handoff(target, agent_id=source)
Good:
    for page, (source, target) in enumerate(["ab", "ba", "ab", "ba"]):
        f.handoff(target, agent_id=source)
        f.tool_call("search", {"page": page}, {"hits": page}, agent_id=target)
"""

from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import parties_to
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line

_BOUNCES = 4
_SUBSTANTIAL = 200  # characters; a shorter reply between handoffs is only a remark


class Bounce(Rule):
    type = "HANDOFF_BOUNCE"
    title = "Handoffs that bounce"
    summary = "Agents passed the work back and forth without doing any"
    advice = "Say in each agent's instructions which requests are its own, and limit the handoffs."
    kinds = ("handoff", "user", "final", "gap")
    _first: Operation | None = None  # the first handoff since the last real work
    _recent: tuple[Operation, ...] = ()
    _count = 0

    def on_operation(self, operation: Operation) -> None:
        if operation.kind != "handoff":
            self._first = None
            return
        if self._first is None:
            self._first, self._recent, self._count = operation, (), 0
        self._recent, self._count = (*self._recent[-19:], operation), self._count + 1
        routes = [parties_to(handoff) for handoff in self._recent]
        if len(routes) < _BOUNCES or routes[-1] not in routes[:-1]:
            return
        if self.found and self.found[-1].step == self._first.step:
            self.found.pop()
        agents = sorted({agent for route in routes for agent in route})
        self.report(
            "MEDIUM",
            self._first,
            f"{one_line(' and '.join(agents), 80)} passed the work around {self._count} times, with no"
            " tool result or answer in between.",
            proof=[handoff.step for handoff in self._recent],
            subject=", ".join(agents),
            agents=agents,
            handoffs=self._count,
        )

    def on_action(self, action: Action) -> None:
        if self._first and action.is_call and action.succeeded and not action.delegates:
            self._first = None

    def on_reply(self, reply: Turn) -> None:
        if self._first and (reply.operation.omitted or (reply.is_answer and len(reply.text) > _SUBSTANTIAL)):
            self._first = None
