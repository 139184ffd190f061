"""A call has a `retry_attempt`.

LOW.

Bad:
    f.tool_call("search", {"q": "mouse"}, {"hits": 3}, retry_attempt=1)
Good:
    f.tool_call("search", {"q": "mouse"}, {"hits": 3})
"""

from agent_forensics.analysis.facts.lazy import lazy
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import label
from agent_forensics.model.operations import Operation


class Retry(Rule):
    type = "RETRIED"
    title = "Retries"
    summary = "A call had to be tried again"
    advice = "If this is common, look at the service's limits and timeouts."
    kinds = ("llm", "tool")

    @lazy
    def _retries(self) -> dict[str, tuple[int, Operation, int]]:
        """For each tool or model: where its finding stands, its first retry and how many there were."""
        return {}

    def on_operation(self, operation: Operation) -> None:
        if not (operation.start.retry_attempt or (operation.end and operation.end.retry_attempt)):
            return
        slot, first, count = self._retries.get(operation.name, (len(self.found), operation, 0))
        count = max(count + 1, operation.detail("retry_attempt"))
        self._retries[operation.name] = (slot, first, count)
        sentence = (
            f"{label(first) or 'A model call'} was retried {'once' if count == 1 else f'{count:,} times'}."
        )
        self.found[slot : slot + 1] = [
            self.finding("LOW", first, sentence, proof=[operation.step], retries=count)
        ]
