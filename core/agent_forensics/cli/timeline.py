"""The timeline that `forensics show` prints."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import click

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.patterns import pattern_title
from agent_forensics.casefile import Casefile
from agent_forensics.cli.common import Table, load_session, print_table, say
from agent_forensics.errors import StoreError
from agent_forensics.model.findings import verdict_word
from agent_forensics.model.operations import Operation
from agent_forensics.model.progress import Progress
from agent_forensics.model.summary import SessionSummary
from agent_forensics.model.text import duration, one_line, plural
from agent_forensics.outputs.report.timeline import Scale, depth_of, severities_by_step
from agent_forensics.query.language import parse
from agent_forensics.query.matching import matching
from agent_forensics.view.rows import Rows

LONG = 5000  # steps; a longer session is printed as it is read, and so has its verdict last
_PATIENCE = 200  # steps that a row waits for its call to end
_BEFORE, _AFTER = ("STEP", "AT", "AGENT", "KIND", "STATUS"), ("TOOK", "WHAT")


def print_timeline(casefile: Casefile, session_id: str, query: str) -> None:
    """All steps, or those that match."""
    parsed, pages = parse(query), casefile.pages(session_id)
    if not query and (first := next(pages, None)) and first[1].total > LONG:
        _print_as_read(casefile, *first, pages)
        return
    session = load_session(casefile, session_id)
    _print_verdict(casefile, session.summary())
    click.echo()
    operations = matching(session, parsed, casefile.labels_of(session.id))
    scale, wording = Scale(session), Rows.of(session)
    flags = severities_by_step(session, session.findings())
    rows = (_row(op, scale, wording, flags.get(op, "")) for op in operations)
    table = Table((*_BEFORE, "FINDING", *_AFTER), right=(0, 1, 6))
    if not (piece := list(islice(rows, LONG))):
        say("No step matches.")
    while piece:
        table.print(piece)
        piece = list(islice(rows, LONG))


def _print_as_read(
    casefile: Casefile, session: Session, first: Progress, pages: Iterator[tuple[Session, Progress]]
) -> None:
    """A later step can withdraw a finding, so none is shown until all have been read."""
    about = f"{one_line(session.id)}  {plural(first.total, 'step')}"
    click.echo(f"{click.style(about, bold=True)}\nThe verdict and the findings follow the last step.\n")
    table = Table((*_BEFORE, *_AFTER), right=(0, 1, 5), widths=(len(str(first.total)), 8, 0, 6, 7, 6))
    scale, wording = Scale(session), Rows.of(session)._replace(over=False)
    printed, begun = 0, list[Operation]()
    # The rules take most of the time, so what the index has of them is used.
    judged = None if first.complete else casefile.index.judged(session.id)
    for same, progress in chain([(session, first)], pages):
        if same is not session:
            raise StoreError(f"{casefile.path} was pruned or replaced while the session was read: try again")
        if progress.complete:
            wording = wording._replace(over=session.over)
        new = list(_due(session.operations[printed:], progress))
        printed += len(new)
        # A call that outlasts its patience has two rows: where it began, and where it ended.
        placed = [(op.step, op) for op in new]
        placed += [(op.end_step or progress.done, op) for op in begun if op.end_step or progress.complete]
        begun = [] if progress.complete else [op for op in (*begun, *new) if not op.end_step]
        rows = [_row(op, scale, wording) for _, op in sorted(placed, key=lambda each: each[0])]
        open_steps = {op.step for op in begun}
        table.print([(*row[:4], "began", *row[5:]) if row[0] in open_steps else row for row in rows])
        if not judged:
            session.catch_up()
    click.echo()
    summary, findings = (
        judged
        if judged and judged[0].events == len(session.events)
        else (session.summary(), session.findings())
    )
    _print_verdict(casefile, summary)
    if found := [(f.step, f.severity, pattern_title(f.type), f.description) for f in findings]:
        click.echo()
        print_table(("STEP", "FINDING", "PATTERN", "WHAT"), found, right=(0,))


def _due(operations: Iterable[Operation], progress: Progress) -> Iterator[Operation]:
    for operation in operations:
        if not (operation.end_step or progress.complete) and operation.step > progress.done - _PATIENCE:
            return
        yield operation


def _print_verdict(casefile: Casefile, summary: SessionSummary) -> None:
    session_id = summary.session_id
    verdict = verdict_word(summary.verdict).upper()
    click.secho(f"{verdict}  {one_line(session_id)}  {plural(summary.events, 'step')}", bold=True)
    for line in filter(None, (summary.title, casefile.labels_of(session_id).summary(), summary.headline)):
        click.echo(one_line(line, 600))


def _row(operation: Operation, scale: Scale, wording: Rows, *flag: str) -> tuple[Any, ...]:
    row, status = wording.row(operation), "" if operation.status == "success" else wording.status(operation)
    return (
        operation.step, scale.offset(operation), one_line(operation.agent, 24), row.kind, status, *flag,
        duration(operation.duration_ms), "› " * depth_of(operation) + row.text(160),
    )  # fmt: skip
