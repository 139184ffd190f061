"""The kinds of finding, by name."""

from typing import Any

from agent_forensics.analysis.rules.base import Rule
from agent_forensics.analysis.rules.policy import Undecided, Violated
from agent_forensics.analysis.rules.registry import RULES
from agent_forensics.model.findings import Finding
from agent_forensics.model.reviews import MODEL_REVIEW


class _Opinion(Rule):
    """No rule finds these: they come from `forensics review`."""

    type = MODEL_REVIEW
    title = "Model's opinion"
    summary = "A model that reviewed the session found fault with a step"


_KINDS: tuple[type[Rule], ...] = (*RULES, Violated, Undecided, _Opinion)
PATTERNS = {rule.type: rule for rule in _KINDS}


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
