"""A model call's finish reason or error names a content filter.

HIGH, or MEDIUM for a refusal. It cannot see a refusal in plain prose.

Bad:
    f.llm_call(model="gpt-4o", finish_reason="content_filter")
Good:
    f.llm_call(model="gpt-4o", finish_reason="stop")
"""

from agent_forensics.analysis.facts.results import filter_in
from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.session.describe import label
from agent_forensics.model.operations import Operation


class SafetyFilter(Rule):
    type = "SAFETY_FILTER"
    title = "Safety filter"
    summary = "A provider's safety filter stopped a model call"
    advice = "Read what the model was sent, and find where that text came from."
    kinds = ("llm",)

    def on_operation(self, operation: Operation) -> None:
        if tripped := filter_in(operation):
            sentence = f"A safety filter stopped the call to {label(operation) or 'the model'} ({tripped})."
            self.report(
                "MEDIUM" if tripped.lower() == "refusal" else "HIGH", operation, sentence, reason=tripped
            )
