"""CONTEXT_NEARLY_FULL: a request filled most of the model's context window."""

from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.session.describe import label
from agent_forensics.analysis.session.prices import context_window
from agent_forensics.model.operations import Operation


class ContextWindow(Detector):
    kinds = ("llm",)

    def see(self, operation: Operation) -> None:
        tokens = operation.end.input_tokens if operation.end else None
        if (
            not tokens
            or not self.session.priced
            or any(earlier.subject == operation.name for earlier in self.found)
        ):
            return
        window = context_window(operation)
        # A request that was answered although it is larger had a larger window than the list knows of.
        if window and window * self.session.config.context_share <= tokens <= window:
            self.found.append(
                finding(
                    "CONTEXT_NEARLY_FULL",
                    "LOW",
                    operation,
                    f"A request to {label(operation)} used {tokens:,} of its {window:,} tokens of context.",
                    "Summarise or drop old messages and long tool results.",
                    input_tokens=tokens,
                    context_window=window,
                )
            )
