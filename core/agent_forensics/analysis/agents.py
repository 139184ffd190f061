"""Who did what in a session: totals by agent and by tool, and the handoffs."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.patterns import finding_dict
from agent_forensics.analysis.session.describe import parties_to
from agent_forensics.analysis.session.usage import total
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation


@dataclass(slots=True)
class AgentTotals:
    """One agent's part in a session."""

    agent: str
    events: int
    decisions: int
    llm_calls: int
    tool_calls: int
    failed_tool_calls: int
    errors: int  # error events
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    findings: list[Finding]


@dataclass(slots=True)
class ToolTotals:
    """One tool's use in a session. Times are None if no call was timed."""

    tool: str
    calls: int
    failures: int
    total_ms: float | None
    slowest_ms: float | None
    first_step: int


@dataclass(slots=True)
class Handoff:
    """Work passed from one agent to another."""

    step: int
    source: str
    target: str
    reasoning: str


def agent_totals(session: Session) -> list[AgentTotals]:
    """Agents in order of first appearance."""
    work: defaultdict[str, list[Operation]] = defaultdict(list)
    for operation in session.operations:
        work[operation.agent].append(operation)
    findings: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in session.findings():
        findings[finding.agent].append(finding)
    totals = []
    for agent, events in session.events_by_agent.items():
        kinds = Counter(operation.kind for operation in work[agent])
        failed = sum(operation.kind == "tool" and operation.failed for operation in work[agent])
        used = total(map(session.usage, work[agent]))
        totals.append(
            AgentTotals(
                agent, events, kinds["decision"], kinds["llm"], kinds["tool"], failed, kinds["error"],
                used.input_tokens, used.output_tokens, used.cost_usd, findings[agent],
            )
        )  # fmt: skip
    return totals


def tool_totals(session: Session) -> list[ToolTotals]:
    """Tools, the most called first."""
    by_tool: defaultdict[str, list[Operation]] = defaultdict(list)
    timed: defaultdict[str, list[float]] = defaultdict(list)
    for operation in session.operations:
        if operation.kind == "tool":
            by_tool[operation.name].append(operation)
            if (took := operation.duration_ms) is not None:  # in step order, as a long session is paged
                timed[operation.name].append(took)
    totals = []
    for tool, calls in by_tool.items():
        times = timed[tool]
        failures = sum(call.failed for call in calls)
        spent = sum(times) if times else None
        totals.append(ToolTotals(tool, len(calls), failures, spent, max(times, default=None), calls[0].step))
    return sorted(totals, key=lambda tool: -tool.calls)


def handoffs(session: Session) -> list[Handoff]:
    """Every handoff, in order."""
    return [
        Handoff(operation.step, *parties_to(operation), operation.start.reasoning)
        for operation in session.operations
        if operation.kind == "handoff"
    ]


def handoff_chain(session: Session) -> list[str]:
    """The agents that held the work, in turn."""
    chain: list[str] = []
    for handoff in handoffs(session):
        chain += [handoff.target] if chain[-1:] == [handoff.source] else [handoff.source, handoff.target]
    return chain


def agent_stats(session: Session) -> dict[str, Any]:
    """The result of `Forensics.agent_stats()`. `tools` counts events, so each call is two."""
    tool_events = Counter(
        event.agent_id for event in session.events if event.event_type.startswith("tool_call_")
    )
    agents = {
        totals.agent: {
            "events": totals.events,
            "decisions": totals.decisions,
            "errors": totals.errors,
            "tools": tool_events[totals.agent],
            "failures": [finding_dict(finding) for finding in totals.findings],
        }
        for totals in agent_totals(session)
    }
    passed = [{"from": h.source, "to": h.target, "reasoning": h.reasoning} for h in handoffs(session)]
    return {
        "agents": agents,
        "handoffs": passed,
        "handoff_chain": handoff_chain(session),
        "total_agents": len(agents),
        "is_multi_agent": len(agents) > 1 or bool(passed),
    }
