"""A request uses 90% of the model's context window.

LOW. It cannot see models that genai-prices does not list.

Bad:
    f.llm_call(model="gpt-4o", input_tokens=125_000, output_tokens=10)
Good:
    f.llm_call(model="gpt-4o", input_tokens=60_000, output_tokens=10)
"""

from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import label
from agent_forensics.analysis.session.prices import context_window
from agent_forensics.model.operations import Operation


class ContextWindow(Rule):
    type = "CONTEXT_NEARLY_FULL"
    title = "Context nearly full"
    summary = "A request filled most of the model's context window"
    advice = "Summarise or drop old messages and long tool results."
    kinds = ("llm",)

    def on_operation(self, operation: Operation) -> None:
        tokens = operation.end.input_tokens if operation.end else None
        if (
            not tokens
            or not self.facts.timeline.priced
            or any(found.subject == operation.name for found in self.found)
        ):
            return
        window = context_window(operation)
        # A request that was answered although it is larger had a larger window than the list knows of.
        if window and window * self.facts.config.context_share <= tokens <= window:
            sentence = f"A request to {label(operation)} used {tokens:,} of its {window:,} tokens of context."
            self.report("LOW", operation, sentence, input_tokens=tokens, context_window=window)
