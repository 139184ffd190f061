"""Agents: the handoff chain, and totals for each agent and each tool."""

from agent_forensics.analysis.agents import (
    AgentTotals,
    ToolTotals,
    agent_totals,
    handoff_chain,
    handoffs,
    tool_totals,
)
from agent_forensics.analysis.assessment import worst_of
from agent_forensics.model.text import duration, money
from forensics_tui.drawing import signs
from forensics_tui.drawing.lines import Span, joined
from forensics_tui.drawing.page import Cell, Column, Page, Place, heading, inline, table, text
from forensics_tui.drawing.values import folded
from forensics_tui.panels import Subject

_AGENTS = [
    Column("Agent", 24), Column("Events", right=True, needs=70), Column("LLM", right=True),
    Column("Tools", right=True), Column("Failed", right=True), Column("In", right=True, needs=60),
    Column("Out", right=True, needs=60), Column("Cost", right=True), Column("Findings"),
]  # fmt: skip
_TOOLS = [
    Column("Tool", 36),
    Column("Calls", right=True),
    Column("Failed", right=True),
    Column("Total", right=True),
    Column("Slowest", right=True),
]
_SHOWN_HANDOFFS = 12


def page(subject: Subject) -> Page:
    session, session_id = subject.session, subject.session.id
    first_steps = {operation.agent: operation.step for operation in reversed(session.operations)}
    blocks = []
    if chain := handoff_chain(session):
        blocks.append(
            text(*joined([(agent, "bold") for agent in chain[:200]], " → "), first=(("Chain  ", "muted"),))
        )
    agents = inline(
        table(
            _AGENTS, agent_totals(session), _agent, lambda a: Place(session_id, first_steps.get(a.agent, 1))
        )
    )
    agents[0].gap = True
    blocks += agents
    if passed := handoffs(session):
        rows = (
            text(
                (f"{h.source} → {h.target}", "bold"), (f"  {h.reasoning}", "muted"),
                first=((f"step {h.step:<4} ", "accent"),), place=Place(session_id, h.step),
            )
            for h in passed
        )  # fmt: skip
        blocks += [heading("Handoffs"), *folded(rows, _SHOWN_HANDOFFS)]
    if tools := inline(table(_TOOLS, tool_totals(session), _tool, lambda t: Place(session_id, t.first_step))):
        tools[0].gap = True
    return Page(blocks + tools)


def _agent(totals: AgentTotals) -> list[Cell]:
    worst = worst_of(totals.findings)
    found: Span = ("", "")
    if worst:
        found = (
            f"{signs.SEVERITIES[worst.severity][0]} {len(totals.findings):,}",
            signs.SEVERITIES[worst.severity][1],
        )
    return [
        (totals.agent, "bold"),
        (f"{totals.events:,}", ""),
        (f"{totals.llm_calls:,}", ""),
        (f"{totals.tool_calls:,}", ""),
        _failures(totals.failed_tool_calls),
        (signs.tokens(totals.input_tokens), ""),
        (signs.tokens(totals.output_tokens), ""),
        (money(totals.cost_usd), ""),
        found,
    ]


def _tool(totals: ToolTotals) -> list[Cell]:
    times = [(duration(ms), "") for ms in (totals.total_ms, totals.slowest_ms)]
    return [(totals.tool, "tool"), (f"{totals.calls:,}", ""), _failures(totals.failures), *times]


def _failures(count: int) -> Span:
    return f"{count:,}", "bad" if count else "faint"
