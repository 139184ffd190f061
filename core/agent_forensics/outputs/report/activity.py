"""Tables of what a session did: guardrail checks, agents, tools and cost."""

from collections import defaultdict

from agent_forensics.analysis.agents import agent_totals, handoff_chain, handoffs, tool_totals
from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.guardrails import guardrail_checks
from agent_forensics.analysis.session.describe import label
from agent_forensics.analysis.session.usage import UNKNOWN, Usage, total
from agent_forensics.model.text import duration, money, one_line, plural
from agent_forensics.outputs.report.document import (
    Block,
    Cell,
    Column,
    Entries,
    Entry,
    Paragraph,
    Row,
    Tone,
    table,
)
from agent_forensics.outputs.report.wording import count, left_out, listed

_ROWS = 20
_OUTCOMES: dict[str, tuple[str, Tone]] = {  # in the order in which they earn a place
    "bypassed": ("blocked, then done", "bad"),
    "missing": ("no check", "bad"),
    "blocked": ("blocked", "warn"),
    "paused": ("asked a person", "info"),
    "consented": ("user agreed", "good"),
    "passed": ("passed", "good"),
}


def guardrails(session: Session, full: bool) -> list[Block]:
    """Checks, and critical actions that had none, beside what happened next."""
    checks = guardrail_checks(session)
    if not checks:
        return []
    order = list(_OUTCOMES)
    chosen = checks if full else sorted(checks, key=lambda check: order.index(check.outcome))[:_ROWS]
    rows = []
    for check in sorted(chosen, key=lambda check: check.step):
        outcome, tone = _OUTCOMES[check.outcome]
        later = f"step {check.then_step}: " if check.then_step not in (None, check.step) else ""
        cells = [
            Cell(str(check.step), tone="quiet"),
            Cell(outcome, tone=tone),
            Cell(one_line(check.intent), one_line(check.action, 80)),
            Cell(one_line(check.reason, 200)),
            Cell(later + one_line(check.then, 200)),
        ]
        rows.append(Row(cells))
    texts = [Column(title, "text") for title in ("Action and intent", "Reason", "What happened")]
    columns = [Column("Step", "number"), Column("Outcome"), *texts]
    return [table(columns, rows), *left_out(len(checks) - len(chosen), "more check")]


def agents(session: Session, full: bool) -> list[Block]:
    """Each agent's totals and the handoffs; nothing for an agent that worked alone."""
    totals, passed = agent_totals(session), handoffs(session)
    if len(totals) < 2 and not passed:
        return []
    most = None if full else _ROWS
    rows = [
        _figures(
            a.agent, count(a.events), count(a.llm_calls), count(a.tool_calls), count(a.failed_tool_calls),
            count(len(a.findings)), money(a.cost_usd),
        )
        for a in totals[:most]
    ]  # fmt: skip
    columns = _columns("Agent", "Steps", "Model calls", "Tool calls", "Failed", "Findings", "Cost")
    blocks: list[Block] = [table(columns, rows), *left_out(len(totals) - len(rows), "more agent")]
    if passed:
        lines = ((h.step, one_line(f"{h.source} → {h.target}: {h.reasoning}", 240)) for h in passed[:most])
        entries = [Entry(f"Step {step}", line.rstrip(":"), step=step) for step, line in lines]
        blocks += [Paragraph(listed(handoff_chain(session), 12, " → "), "Handoffs:"), Entries(entries)]
        blocks += left_out(len(passed) - len(entries), "more handoff")
    return blocks


def tools(session: Session, full: bool) -> list[Block]:
    """Calls, failures and times by tool; those that failed come first."""
    totals = sorted(tool_totals(session), key=lambda tool: not tool.failures)
    rows = [
        _figures(t.tool, *map(count, (t.calls, t.failures)), *map(duration, (t.total_ms, t.slowest_ms)))
        for t in totals[: None if full else _ROWS]
    ]
    columns = _columns("Tool", "Calls", "Failed", "Total time", "Slowest")
    return [table(columns, rows), *left_out(len(totals) - len(rows), "more tool")] if rows else []


def cost(session: Session) -> list[Block]:
    """Tokens and cost by model, and where the figures come from."""
    if session.total_usage == UNKNOWN:
        return []
    shares: defaultdict[str, list[Usage]] = defaultdict(list)
    estimated = unpriced = 0
    for operation in session.operations:
        used = session.usage(operation)
        if operation.kind == "llm":
            shares[label(operation)].append(used)
            estimated += operation.cost_usd is not None and operation.detail("cost_usd") is None
            unpriced += operation.cost_usd is None and not operation.detail("cached")
        elif any(used):
            shares["(outside model calls)"].append(used)
    if len(shares) > 1:
        shares["Total"] = [used for group in shares.values() for used in group]
    rows = []
    for model, group in shares.items():
        used = total(group)
        tokens = map(count, (used.input_tokens, used.cached_tokens, used.output_tokens))
        rows.append(_figures(model, count(len(group)), *tokens, money(used.cost_usd)))
    blocks: list[Block] = [
        table(_columns("Model", "Calls", "Tokens in", "Of which cached", "Tokens out", "Cost"), rows)
    ]
    remarks = [f"The cost of {plural(estimated, 'call')} is worked out from list prices."] * bool(estimated)
    remarks += [f"No cost is known for {plural(unpriced, 'model call')}."] * bool(unpriced)
    return [*blocks, Paragraph(" ".join(remarks), tone="quiet")] if remarks else blocks


def _columns(name: str, *figures: str) -> list[Column]:
    return [Column(name, "text"), *(Column(title, "number") for title in figures)]


def _figures(name: str, *figures: str) -> Row:
    return Row([Cell(one_line(name, 80)), *map(Cell, figures)])
