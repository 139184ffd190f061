"""The kinds of finding, by name."""

from typing import Any

from agent_forensics.analysis.rules.policy import Undecided, Violated
from agent_forensics.analysis.rules.registry import RULES
from agent_forensics.model.findings import Finding

PATTERNS = {rule.type: rule for rule in RULES} | {Violated.type: Violated, Undecided.type: Undecided}


def pattern_title(finding_type: str) -> str:
    """A few words for a heading; a custom type is spelled out from its name."""
    known = PATTERNS.get(finding_type)
    return known.title if known else finding_type.replace("_", " ").capitalize()


def describe_pattern(finding_type: str) -> str:
    """One line on what a type of finding means."""
    known = PATTERNS.get(finding_type)
    return known.summary if known else f"{pattern_title(finding_type)}, from a custom detector"


def finding_dict(finding: Finding) -> dict[str, Any]:
    """A finding as `classify()` returns it."""
    return {name: getattr(finding, name) for name in Finding.__slots__}
