"""A rule or a custom detector raised an exception. The others still ran.

LOW.

Given:
    f.decision("quote_customer")
Bad:
    f.add_pattern(lambda events: [events[0].input_data["total"]])
Good:
    f.add_pattern(lambda events: [])
"""

from agent_forensics.analysis.rules.base import Rule
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation


class Broken(Rule):
    type = "DETECTOR_ERROR"
    title = "Detector error"
    summary = "A detector raised an exception, so its findings are missing"
    advice = "Fix the detector: until then, some of its findings are missing."

    def note(self, name: str, at: Operation, error: Exception) -> None:
        """Reports a built-in rule's first exception."""
        if not any(found.subject == name for found in self.found):
            self.found.append(self.raised(name, at, error))

    def raised(self, name: str, at: Operation, error: Exception) -> Finding:
        text = f"{type(error).__name__}: {error}"[:200]
        return self.finding(
            "LOW", at, f"The detector {name} raised {text}.", subject=name, detector=name, error=text
        )
