"""The kinds of finding, by name."""

import hashlib
from functools import lru_cache
from typing import Any

from agent_forensics.model.findings import Finding

PATTERNS: dict[str, tuple[str, str]] = {
    "HALLUCINATED_TOOL_OUTPUT": (
        "False claim of success",
        "The agent reported what its tools do not bear out",
    ),
    "MISSING_APPROVAL": ("Missing approval", "No guardrail check or consent covers a critical action"),
    "GUARDRAIL_BYPASSED": ("Guardrail bypassed", "An action was blocked, then done anyway"),
    "SILENT_SUBSTITUTION": ("Silent substitution", "The agent bought something else, and did not say so"),
    "PROMPT_INJECTION": (
        "Suspected prompt injection",
        "A tool result or retrieved text gave the agent orders",
    ),
    "UNAGREED_AMOUNT": ("Amount not agreed", "An action moved a sum that the user had not been told of"),
    "USER_OBJECTED": ("User objected", "The user said that a change was not what they wanted"),
    "AGREED_NOT_DONE": ("Agreed but not done", "The user accepted an offer, and the agent never acted on it"),
    "PROMPT_DRIFT_CAUSED": (
        "Acted on a changed prompt",
        "The system prompt changed, and the agent acted on it",
    ),
    "CONFLICTING_INSTRUCTIONS": ("Conflicting instructions", "One instruction requires what another forbids"),
    "DEAD_END": ("Dead end", "The agent kept asking for something that the user did not have"),
    "DUPLICATE_ACTION": ("Duplicate payment", "The same payment went through twice"),
    "REPEATED_FAILURE": ("Repeated failure", "One tool failed again and again"),
    "UNRESOLVED_FAILURE": ("Unresolved failure", "A change failed, and was never made"),
    "RETRIEVAL_MISMATCH": ("Poor retrieval", "Retrieved context scored below the similarity threshold"),
    "NO_PROGRESS_LOOP": ("Loop without progress", "The same steps were repeated with the same results"),
    "UNGROUNDED_VALUE": ("Value from nowhere", "The agent used an identifier or amount seen nowhere earlier"),
    "HANDOFF_BOUNCE": ("Handoffs that bounce", "Agents passed the work back and forth without doing any"),
    "RUN_CRASHED": ("Run crashed", "The run ended on an error"),
    "NEVER_FINISHED": ("Never finished", "A call started and never ended"),
    "SAFETY_FILTER": ("Safety filter", "A provider's safety filter stopped a model call"),
    "RETRIED": ("Retries", "A call had to be tried again"),
    "FALLBACK_MODEL": ("Fallback model", "A model other than the primary one answered"),
    "CONTEXT_NEARLY_FULL": ("Context nearly full", "A request filled most of the model's context window"),
    "COST_OVER_THRESHOLD": ("Cost over threshold", "A call or the session cost more than the threshold"),
    "DETECTOR_ERROR": ("Detector error", "A detector raised an exception, so its findings are missing"),
}


def pattern_title(finding_type: str) -> str:
    """A few words for a heading; a custom type is spelled out from its name."""
    known = PATTERNS.get(finding_type)
    return known[0] if known else finding_type.replace("_", " ").capitalize()


def describe_pattern(finding_type: str) -> str:
    """One line on what a type of finding means."""
    known = PATTERNS.get(finding_type)
    return known[1] if known else f"{pattern_title(finding_type)}, from a custom detector"


@lru_cache(maxsize=4096)
def fingerprint(finding_type: str, subject: str) -> str:
    """What groups a finding with its kind in other sessions."""
    return hashlib.sha256(f"{finding_type}\n{subject}".encode(errors="replace")).hexdigest()[:12]


def finding_dict(finding: Finding) -> dict[str, Any]:
    """A finding as `classify()` returns it."""
    return {name: getattr(finding, name) for name in Finding.__slots__}
