"""A session's model settings, steps and tool results, as plain data."""

from collections import Counter
from typing import Any

from agent_forensics.analysis.assessment import Session


def replay_config(session: Session) -> dict[str, Any]:
    """In `tool_responses`, "tool_result" is the first result, "tool_result#2" the second, and so on."""
    configs = (
        op.input.get("_model_config")
        for op in session.operations
        if op.kind == "llm" and isinstance(op.input, dict)
    )
    tools = [op for op in session.operations if op.kind == "tool"]
    counts: Counter[str] = Counter()
    responses = {}
    for end in filter(None, (op.end for op in tools)):
        counts[end.action] += 1
        responses[end.action + (f"#{counts[end.action]}" if counts[end.action] > 1 else "")] = end.output_data
    return {
        "session_id": session.id,
        "model_config": next(filter(None, configs), {}),
        "steps": [
            {
                "step": step, "type": event.event_type, "action": event.action, "agent": event.agent_id,
                "input": event.input_data, "output": event.output_data, "reasoning": event.reasoning,
            }
            for step, event in enumerate(session.events, 1)
        ],
        "tool_responses": responses,
        "tool_calls": [
            {
                "step": op.step, "tool": op.name, "input": op.input, "output": op.output, "status": op.status,
                "error": op.detail("error"),
            }
            for op in tools
        ],
        "total_events": len(session.events),
    }  # fmt: skip
