"""Detail: everything recorded of one operation."""

from collections.abc import Sequence
from typing import Any

from agent_forensics.analysis.session.describe import field_of, label
from agent_forensics.messages import messages_of
from agent_forensics.model.findings import SEVERITY_RANK
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import duration, money, plural
from agent_forensics.view.rows import STATES, kind_word
from forensics_tui import clock
from forensics_tui.drawing import signs
from forensics_tui.drawing.diffs import diff_blocks
from forensics_tui.drawing.findings import finding_block, step_block
from forensics_tui.drawing.lines import Span, joined
from forensics_tui.drawing.page import Block, Page, heading, row, text
from forensics_tui.drawing.values import field_blocks, folded, value_blocks
from forensics_tui.views import SessionView

OMISSIONS = {
    "sampled": "Content was sampled out when this was recorded.",
    "truncated": "Content was truncated when this was recorded.",
    "pruned": "Content was pruned under the retention policy.",
    "erased": "Content was erased on request.",
}
_RECENT_MESSAGES = 2
_SHOWN_READS = 100
_RECORD = (
    "event_id", "trace_id", "span_id", "parent_span_id", "call_id", "user_id", "provider", "model_version",
    "source_index",
)  # fmt: skip
_ALLOWED = {"human": "approved by a person", "policy": "allowed without asking"}


def detail_page(view: SessionView, operation: Operation, side_by_side: bool) -> Page:
    """What was found of it comes first, then what it did."""
    blocks = [text(*_identity(view, operation))]
    if figures := _figures(operation):
        blocks.append(text(*figures))
    if operation.omitted:
        blocks.append(text((OMISSIONS[operation.omitted], "warn"), first=(("▲ ", "warn"),)))
    if (mark := view.insight.marks.get(operation)) and mark.note:
        blocks.append(text((mark.note, "italic"), first=((f"{signs.NOTE[0]} ", "accent"),), value=mark.note))
    for finding in sorted(view.findings.get(operation, ()), key=lambda each: -SEVERITY_RANK[each.severity])[
        :10
    ]:
        state = "false_alarm" if finding.fingerprint in view.dismissed else "open"
        blocks.append(finding_block(view.id, finding, state, gap=False))
    version = view.prompts.get(operation)
    if version and version.previous:
        change = f"v{version.previous.number} → v{version.number}"
        blocks.append(heading("Prompt change", (change, "muted"), value=version.text))
        blocks += diff_blocks(version.previous.text, version.text, side_by_side=side_by_side, context=0)
        blocks += _section("System prompt", version.text)
    if operation.failed:
        blocks += _section("Error", operation.detail("error") or operation.failure, "bad")
    given = operation.input
    if version and operation.kind == "prompt" and isinstance(given, dict):
        blocks += [] if version.previous else _section("System prompt", version.text)
        given = {k: v for k, v in given.items() if k not in ("system_prompt", "prompt_changed", "diff")}
    sections = [_request(given) if operation.kind == "llm" else _section("Input", given)]
    sections.append(_section("Output", operation.output))
    blocks += [block for part in (sections[::-1] if operation.kind == "llm" else sections) for block in part]
    thoughts = {
        event.reasoning: None for event in (operation.start, operation.end) if event and event.reasoning
    }
    blocks += _section("Reasoning", "\n".join(thoughts), "italic")
    record = {
        name: operation.detail(name) if name != "event_id" else operation.start.event_id for name in _RECORD
    }
    known = {name: value for name, value in record.items() if value is not None}
    blocks.append(
        row(
            ("… ids (Enter)", "faint"), value=known, gap=True, more=lambda: _section("Record", known, "muted")
        )
    )
    return Page(blocks)


def run_page(view: SessionView, run: Sequence[Operation]) -> Page:
    """The steps of a folded run of reads."""
    return Page(folded((step_block(view.id, each, (), view.rows) for each in run), _SHOWN_READS))


def _identity(view: SessionView, operation: Operation) -> list[Span]:
    status = view.rows.status(operation)
    sign, style = signs.STATUSES[status]
    outcome = "" if status == "success" else f"{sign} {STATES[status][0].replace('…', 'running')}"
    name = label(operation)
    facts = [
        (f"step {operation.step}", "accent"),
        (outcome, f"{style} bold"),
        (operation.agent, "muted"),
        (clock.moment(operation.started_at, "%H:%M:%S.%f")[:-3], "muted"),
        (duration(operation.duration_ms), ""),
    ]
    return [
        signs.kind(kind_word(operation.kind)),
        (f" {name}" if name else "", "bold"),
        (" · ", "faint"),
        *joined(facts),
    ]


def _figures(operation: Operation) -> list[Span]:
    detail = operation.detail
    counts = (("input_tokens", "tokens in"), ("cached_tokens", "of them cached"), ("output_tokens", "out"))
    facts = [(f"{detail(name):,} {words}", "muted") for name, words in counts if detail(name) is not None]
    facts += [
        (money(operation.cost_usd), ""),
        (f"first token after {wait}" if (wait := duration(detail("first_token_ms"))) else "", "muted"),
        (f"finish: {detail('finish_reason')}" if detail("finish_reason") else "", "muted"),
        (f"retry {detail('retry_attempt')}" if detail("retry_attempt") else "", "warn"),
        (_ALLOWED.get(detail("allowed_by"), ""), "muted"),
        ("answered from a cache" if detail("cached") else "", "muted"),
    ]
    return list(joined(facts))


def _section(title: str, value: Any, style: str = "") -> list[Block]:
    if value is None or value in ({}, ""):
        return []
    if isinstance(value, dict) and list(value) in (["response"], ["content"]):
        (value,) = value.values()
    return [heading(title, value=value), *value_blocks(value, style=style)]


def _request(request: Any) -> list[Block]:
    """Each call sends the whole conversation again, and it is the end that is news."""
    messages = messages_of(request)
    earlier = len(messages) - _RECENT_MESSAGES
    if earlier < 1:
        return _section("Input", request)
    blocks = [heading("Input", value=request)]
    folded = f"… {plural(earlier, 'earlier message')} (Enter)"
    blocks.append(row((folded, "accent"), value=messages, more=lambda: value_blocks(messages[:earlier])))
    for at, message in enumerate(messages[earlier:], earlier):
        plain = field_of(message, "content") if isinstance(message, dict) and len(message) == 2 else None
        role = field_of(message, "role")
        blocks += field_blocks(f"[{at}] {role or 'message'}", plain if plain and role else message)
    if isinstance(request, dict) and (rest := {k: v for k, v in request.items() if v is not messages}):
        blocks += value_blocks(rest)
    return blocks
