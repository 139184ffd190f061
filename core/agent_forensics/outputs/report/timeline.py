"""The timeline, with its waterfall."""

from collections.abc import Iterable

from agent_forensics.analysis.assessment import Session
from agent_forensics.model.events import to_epoch
from agent_forensics.model.findings import Finding
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import duration, one_line, plural
from agent_forensics.outputs.report.document import (
    SEVERITY_TONES,
    Block,
    Cell,
    Column,
    Row,
    table,
)
from agent_forensics.outputs.report.findings import worst_first
from agent_forensics.outputs.report.wording import left_out, tone_of
from agent_forensics.view.folds import routine_runs, run_row
from agent_forensics.view.rows import Rows

_WHOLE = 100  # a session of up to this many operations is shown whole
_AROUND = 2
_ENDS = 5
_DEEPEST = 5


def waterfall(session: Session, findings: list[Finding], cited: list[Operation], full: bool) -> list[Block]:
    """One row an operation; in a long session, only around the `cited` ones and at each end."""
    operations = session.operations
    total = len(operations)
    if not total:
        return []
    wanted = set(range(total))
    if total > _WHOLE and not full:
        ends = _ENDS if cited else _WHOLE // 4
        near = {op.index + offset for op in cited for offset in range(-_AROUND, _AROUND + 1)}
        wanted &= near | {*range(ends), *range(total - ends, total)}
    flags = severities_by_step(session, findings)
    scale = Scale(session, [operations[index] for index in wanted])
    several = len({operation.agent for operation in operations}) > 1
    rows: list[Row] = []
    due = 0
    wording = Rows.of(session)
    runs = {} if full else {run.start: run for run in routine_runs(session, {*cited, *flags})}
    for index in sorted(wanted):
        if index < due:
            continue
        if index > due:
            rows.append(_skipped(operations[due:index], flags))
        if (run := runs.get(index)) and wanted.issuperset(run):
            rows.append(_folded(wording, operations[run.start : run.stop]))
            due = run.stop
        else:
            rows.append(_row(wording, operations[index], flags.get(operations[index], ""), scale, several))
            due = index + 1
    columns = [
        Column("Step", "number"), Column("At", "number"), Column("Agent"), Column("Kind"),
        Column("What", "text"), Column("Waterfall", "bar"), Column("Took", "number"),
    ]  # fmt: skip
    return [table(columns, rows), *left_out(total - len(wanted), "row")]


class Scale:
    """Places operations along the session's time."""

    def __init__(self, session: Session, shown: Iterable[Operation] = ()) -> None:
        """The `shown` operations fit on it, also one whose duration reaches past the last event."""
        moments = [moment for moment in session.times if moment is not None]
        moments += [moment for operation in shown for moment in self._extent(operation) or ()]
        self._start = min(moments, default=None)
        self._length = max(moments, default=0) - (self._start or 0)

    def offset(self, operation: Operation) -> str:
        if self._start is None or (start := operation.started_at) is None:
            return ""
        sign, seconds = "+" if start >= self._start else "-", abs(start - self._start)
        return f"{sign}{seconds:.1f} s" if seconds < 60 else f"{sign}{duration(seconds * 1000)}"

    def bar(self, operation: Operation) -> tuple[float, float] | None:
        extent = self._extent(operation)
        if not (extent and self._length) or operation.duration_ms is None or self._start is None:
            return None
        start, end = extent
        return round((start - self._start) / self._length, 4), round((end - start) / self._length, 4)

    @staticmethod
    def _extent(operation: Operation) -> tuple[float, float] | None:
        start = operation.started_at
        if start is None:
            return None
        if operation.duration_ms is not None:
            return start, start + operation.duration_ms / 1000
        return start, max(start, (to_epoch(operation.end.timestamp) or 0) if operation.end else 0)


def severities_by_step(session: Session, findings: list[Finding]) -> dict[Operation, str]:
    """The worst finding's severity on each operation that has any."""
    placed = (finding for finding in worst_first(findings)[::-1] if 0 < finding.step <= len(session.events))
    return {session.operation_at(finding.step): finding.severity for finding in placed}


def depth_of(operation: Operation) -> int:
    """How far to indent an operation."""
    depth, parent = 0, operation.parent
    while parent and depth < _DEEPEST:
        depth, parent = depth + 1, parent.parent
    return depth


def _folded(wording: Rows, run: list[Operation]) -> Row:
    row = run_row(wording, run)
    return Row([Cell(f"Steps {run[0].step}–{run[-1].step}, {row.lead}: {row.given}")])


def _row(wording: Rows, operation: Operation, flag: str, scale: Scale, with_agent: bool) -> Row:
    row = wording.row(operation)
    tone = row.tone if row.tone in ("bad", "warn") else tone_of(operation)
    lead = row.fitted(160).lead
    rest = row._replace(lead="").text(max(160 - len(lead), 80))
    cells = [
        Cell(str(operation.step), tone="quiet"),
        Cell(scale.offset(operation), tone="quiet"),
        Cell(one_line(operation.agent, 30) if with_agent else ""),
        Cell(row.kind, tone=tone),
        Cell(rest, lead, flag=flag, depth=depth_of(operation)),
        Cell("", tone=tone, bar=scale.bar(operation)),
        Cell(duration(operation.duration_ms)),
    ]
    steps = tuple({operation.step, operation.end_step or operation.step})
    return Row(cells, SEVERITY_TONES.get(flag, ""), steps)


def _skipped(operations: list[Operation], flags: dict[Operation, str]) -> Row:
    failed = sum(operation.failed for operation in operations)
    flagged = sum(operation in flags for operation in operations)
    counts = [f"{failed:,} failed"] * bool(failed) + [f"{flagged:,} with findings"] * bool(flagged)
    return Row([Cell(", ".join([f"… {plural(len(operations), 'row')} not shown", *counts]))])
