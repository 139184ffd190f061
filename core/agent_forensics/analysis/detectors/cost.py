"""COST_OVER_THRESHOLD: one call, or the whole session, cost more than it should."""

from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.session.describe import label
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import money

_ADVICE = "Shorten the request, cache its prefix or use a cheaper model; or raise the threshold."


class Cost(Detector):
    kinds = ("llm", "tool")
    _spent = 0.0

    def see(self, operation: Operation) -> None:
        cost = operation.cost_usd
        if not cost:
            return
        config = self.session.config
        if cost > config.max_call_cost_usd and not any(
            found.subject == operation.name for found in self.found
        ):
            sentence = f"One call to {label(operation) or 'a model'} cost {money(cost)}"
            self._report(operation, sentence, operation.name, cost, config.max_call_cost_usd)
        before, limit = self._spent, config.max_session_cost_usd
        self._spent += self.session.usage(operation).cost_usd or 0
        if limit and before <= limit < self._spent:
            self._report(
                operation, f"The session's cost reached {money(self._spent)}", "session", self._spent, limit
            )

    def _report(self, call: Operation, sentence: str, subject: str, cost: float, limit: float) -> None:
        self.found.append(
            finding(
                "COST_OVER_THRESHOLD",
                "MEDIUM",
                call,
                f"{sentence}, over the threshold of {money(limit)}.",
                _ADVICE,
                subject=subject,
                cost_usd=cost,
                threshold_usd=limit,
            )
        )
