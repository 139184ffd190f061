"""The one place that decides whether a call failed."""

from agent_forensics.model.events import Status
from agent_forensics.model.operations import Operation


def judge(operation: Operation) -> tuple[Status, str | None]:
    """The status of an ended operation, and a few words on why it failed if it did."""
    end = operation.end
    assert end is not None
    if end.event_type == "guardrail_block":
        return "blocked", None
    if operation.kind == "approval":
        return "paused", None
    if end.error:
        return end.status or "error", str(end.error.get("message") or end.error.get("type"))
    if operation.kind == "error":
        return "error", operation.name
    if operation.kind == "tool" and isinstance(end.output_data, dict) and end.output_data.get("error"):
        return "error", str(end.output_data["error"])[:200]
    return end.status or "success", None
