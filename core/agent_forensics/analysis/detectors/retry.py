"""RETRIED: calls that the recorder marked as second or later attempts."""

from functools import cached_property

from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.session.describe import label
from agent_forensics.model.operations import Operation


class Retry(Detector):
    kinds = ("llm", "tool")

    @cached_property
    def _retries(self) -> dict[str, tuple[int, Operation, int]]:
        """For each tool or model: where its finding stands, its first retry and how many there were."""
        return {}

    def see(self, operation: Operation) -> None:
        if not (operation.start.retry_attempt or (operation.end and operation.end.retry_attempt)):
            return
        slot, first, count = self._retries.get(operation.name, (len(self.found), operation, 0))
        count = max(count + 1, operation.detail("retry_attempt"))
        self._retries[operation.name] = (slot, first, count)
        often = "once" if count == 1 else f"{count:,} times"
        self.found[slot : slot + 1] = [
            finding(
                "RETRIED",
                "LOW",
                first,
                f"{label(first) or 'A model call'} was retried {often}.",
                "If this is common, look at the service's limits and timeouts.",
                proof=[operation.step],
                retries=count,
            )
        ]
