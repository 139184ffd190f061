"""One row of the timeline: step, time, agent, tree, what happened, what was found, and the waterfall."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from agent_forensics.analysis.assessment import worst_of
from agent_forensics.analysis.patterns import pattern_title
from agent_forensics.analysis.session.describe import prompt_gist
from agent_forensics.analysis.session.drift import word_diff
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation
from agent_forensics.model.prompts import PromptVersion
from agent_forensics.model.text import duration, one_line
from agent_forensics.view.folds import run_row
from forensics_tui import clock
from forensics_tui.drawing import signs
from forensics_tui.drawing.findings import row_spans
from forensics_tui.drawing.lines import Line, Span, cells, fit, joined, spread, styled, width_of
from forensics_tui.views import SessionView

_LONGEST_INLINE_DIFF = 20_000


class Columns(msgspec.Struct, frozen=True):
    """Widths in cells, 0 for a column that is left out, and the time that the waterfall covers."""

    step: int
    time: int
    agent: int
    waterfall: int
    duration: int
    began: float
    window: tuple[float, float]


class Shown(NamedTuple):
    """An operation with what the outline adds to its row."""

    operation: Operation
    tree: str  # the guides and the fold sign
    run: Sequence[Operation]  # the reads that are folded into it
    findings: list[Finding]


def columns_for(view: SessionView, width: int, window: tuple[float, float] | None, timed: bool) -> Columns:
    """What fits, and has anything to show."""
    summary = view.summary
    agents = max(map(cells, summary.agents[:50])) if len(summary.agents) > 1 and width >= 60 else 0
    return Columns(
        max(len(str(view.steps)), 2),
        6
        if window and (width >= 96 or (width >= 76 and not timed)) and (timed or window[1] - window[0] >= 1)
        else 0,
        min(agents, 16 if width >= 110 else 8),
        (width // 6 if width >= 120 else width // 9) if window and timed and width >= 70 else 0,
        7 if timed and width >= 56 else 0,
        summary.started_at or 0,
        window or (0, 0),
    )


def row_line(view: SessionView, shown: Shown, columns: Columns, width: int) -> Line:
    """A user's message is a bar across the pane, which sets the turns apart."""
    operation, tree = shown.operation, shown.tree
    status, started = view.rows.status(operation), operation.started_at
    lead: list[Span] = [(f"{operation.step:>{columns.step}} ", "faint")]
    if columns.time:
        lead += [(f"{'' if started is None else clock.offset(started - columns.began):>6} ", "faint")]
    if columns.agent:
        lead += [*fit([(operation.agent, "muted")], columns.agent), (" ", "")]
    took = operation.duration_ms
    if (
        shown.run
        and started is not None
        and (last := shown.run[-1]).started_at
        and last.duration_ms is not None
    ):
        took = (last.started_at - started) * 1000 + last.duration_ms
    if status == "running" and started is not None:
        took = max(clock.now() - started, 0) * 1000
    tail: list[Span] = []
    if columns.waterfall:
        tail += [(" ", ""), *_waterfall(operation, status, took, columns)]
    if columns.duration:
        tail += [
            (" ", ""),
            *fit([(duration(took), "accent" if status == "running" else "muted")], 7, right=True),
        ]
    room = max(width - width_of(lead) - width_of(tail), 1)
    tags = _tags(view, shown, room)
    what = _what(view, shown, status, room - len(tree) - width_of(tags) - bool(tags))
    line = (*lead, *spread(((tree, "faint"), *what), tags, room), *tail)
    return styled(line, "bar") if operation.kind == "user" else line


def _what(view: SessionView, shown: Shown, status: str, room: int) -> Line:
    operation = shown.operation
    version = view.prompts.get(operation) if operation.kind == "prompt" else None
    row = run_row(view.rows, shown.run) if shown.run else view.rows.row(operation)
    kind, style = signs.kind("drift" if version and version.previous else row.kind)
    sign = signs.STATUSES["error" if row.tone == "bad" and status == "success" else status]
    head: Line = ((f"{kind:<7} ", style), (f"{sign[0]} ".lstrip(), sign[1]))
    room = max(room - width_of(head), 8)
    return (*head, *(_prompt(version, room) if version else row_spans(row, room)))


def _prompt(version: PromptVersion, room: int) -> list[Span]:
    """A drift row shows the words that changed, so that one is seen without opening a panel."""
    shown: list[Span] = [(prompt_gist(version), "muted")]
    if not version.previous:
        return [*shown, (f"  {one_line(version.text, room)}", "faint")]
    if len(version.text) > _LONGEST_INLINE_DIFF:
        return shown
    shown = shown if room >= 70 else [(f"v{version.number}", "muted")]
    changes = [
        p for p in word_diff(version.previous.text, version.text) if p.tag != "same" and p.text.strip()
    ][:2]
    for piece in changes:
        words = one_line(piece.text, max((room - width_of(shown[:1])) // len(changes) - 2, 8))
        shown += [(" ", ""), (("+" if piece.tag == "added" else "−") + words, piece.tag)]
    return shown


def _tags(view: SessionView, shown: Shown, room: int) -> Line:
    tags: list[Span] = []
    operation, worst = shown.operation, worst_of(shown.findings)
    if mark := view.insight.marks.get(operation):
        tags += [sign for sign, on in ((signs.BOOKMARK, mark.bookmarked), (signs.NOTE, mark.note)) if on]
    if (version := view.prompts.get(operation)) and version.previous and operation.kind != "prompt":
        tags.append(("drift", "warn bold"))
    if (cause := view.insight.cause) and cause.step == operation.step and not view.insight.self_evident:
        tags.append(
            (f"{signs.CAUSE[0]} cause" if room >= (64 if worst else 44) else signs.CAUSE[0], "bad bold")
        )
    if worst:
        sign, style = signs.SEVERITIES[worst.severity]
        words = pattern_title(worst.type) if room >= 85 else worst.severity.removesuffix("IUM")
        tags.append((f"{sign} {words}" if room >= 44 else sign, f"{style} bold"))
    return joined(tags, " ")


def _waterfall(operation: Operation, status: str, took: float | None, columns: Columns) -> Line:
    width, (first, last) = columns.waterfall, columns.window
    if (started := operation.started_at) is None:
        return ((" " * width, ""),)
    scale = width * 2 / max(last - first, 1e-6)  # in half cells
    start = min(max(int((started - first) * scale), 0), width * 2 - 1)
    if took is None and status != "unfinished":
        return fit([(" " * (start // 2) + "·", "faint")], width)
    end = (
        width * 2
        if took is None
        else min(max(round((started + took / 1000 - first) * scale), start + 1), width * 2)
    )
    full = {"running": "╍", "unfinished": "┄"}.get(status, "━")
    halves = ((start <= cell * 2 < end, start <= cell * 2 + 1 < end) for cell in range(width))
    bar = "".join(
        full if left and right else "╸" if left else "╺" if right else " " for left, right in halves
    )
    return ((bar, signs.STATUSES[status][1] or signs.kind(operation.kind)[1]),)
