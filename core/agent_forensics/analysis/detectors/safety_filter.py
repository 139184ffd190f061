"""SAFETY_FILTER: the provider stopped a model call, or the model refused."""

import re

from agent_forensics.analysis.detectors.base import Detector, finding
from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.session.describe import label
from agent_forensics.model.operations import Operation

_FILTERED = regex(
    r"content[_ ]?(?:filter|policy|management policy)|^(?:image_)?safety$|prohibited_content"
    r"|guardrail_intervened|^(?:blocklist|spii|refusal)$",
    re.I,
)


class SafetyFilter(Detector):
    kinds = ("llm",)

    def see(self, operation: Operation) -> None:
        reason = operation.failure or (operation.end and operation.end.finish_reason)
        if reason and (tripped := _FILTERED.search(reason)):
            self.found.append(
                finding(
                    "SAFETY_FILTER",
                    "MEDIUM" if tripped[0].lower() == "refusal" else "HIGH",
                    operation,
                    f"A safety filter stopped the call to {label(operation) or 'the model'} ({tripped[0]}).",
                    "Read what the model was sent, and find where that text came from.",
                    reason=reason,
                )
            )
