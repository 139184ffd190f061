"""A call costs over $1, or the session passes `max_session_cost_usd`.

MEDIUM. It cannot see models that have no price.

Bad:
    f.llm_call(model="gpt-4o", cost_usd=2.5)
Good:
    f.llm_call(model="gpt-4o", cost_usd=0.02)
"""

from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import label
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import money


class Cost(Rule):
    type = "COST_OVER_THRESHOLD"
    title = "Cost over threshold"
    summary = "A call or the session cost more than the threshold"
    advice = "Shorten the request, cache its prefix or use a cheaper model; or raise the threshold."
    kinds = ("llm", "tool")
    _spent = 0.0

    def on_operation(self, operation: Operation) -> None:
        if not (cost := operation.cost_usd):
            return
        config = self.facts.config
        if cost > config.max_call_cost_usd and not any(
            found.subject == operation.name for found in self.found
        ):
            sentence = f"One call to {label(operation) or 'a model'} cost {money(cost)}"
            self._report(operation, sentence, operation.name, cost, config.max_call_cost_usd)
        before, limit = self._spent, config.max_session_cost_usd
        self._spent += self.facts.timeline.usage(operation).cost_usd or 0
        if limit and before <= limit < self._spent:
            self._report(
                operation, f"The session's cost reached {money(self._spent)}", "session", self._spent, limit
            )

    def _report(self, call: Operation, sentence: str, subject: str, cost: float, limit: float) -> None:
        sentence += f", over the threshold of {money(limit)}."
        self.report("MEDIUM", call, sentence, subject=subject, cost_usd=cost, threshold_usd=limit)
