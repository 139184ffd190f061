"""Runs of routine reads, which a timeline folds so that what the agent changed stands out."""

from collections.abc import Collection, Sequence

from agent_forensics.analysis.assessment import Session
from agent_forensics.model.operations import Operation
from agent_forensics.model.text import one_line, plural
from agent_forensics.view.rows import Row, Rows, counted

_FEWEST_READS = 3
_SHORT, _LONG = 14, 20_000  # operations. A short session fits on a screen, and a long one is searched.


def routine_runs(session: Session, telling: Collection[Operation] = ()) -> list[range]:
    """Each run as indexes of operations, from a read to a read. None holds a step that is `telling`.

    The model calls that only led from one read to the next are part of a run. The newest steps never are.
    """
    operations = session.operations
    if not _SHORT < len(operations) <= _LONG:
        return []
    parents = {operation.parent for operation in operations}
    reading = {action.operation for action in session.facts.actions if action.is_call and action.reads}
    runs: list[range] = []
    reads: list[Operation] = []
    for operation in operations:
        plain = operation.status == "success" and operation not in telling and operation not in parents
        read = plain and operation in reading
        beside = not reads or (operation.parent, operation.agent) == (reads[0].parent, reads[0].agent)
        if not (beside and (read or (plain and operation.kind == "llm"))):
            if len(reads) >= _FEWEST_READS:
                runs.append(range(reads[0].index, reads[-1].index + 1))
            reads = []
        if read:
            reads.append(operation)
    return runs


def run_row(rows: Rows, run: Sequence[Operation]) -> Row:
    """A folded run, such as `4 reads: cart.py, prices.py, Grep ×2`."""
    calls = [operation for operation in run if operation.kind == "tool"]
    names = [_subject(rows, call) for call in calls[:60]]
    return Row("read", plural(len(calls), "read"), one_line(counted(names), 240))


def _subject(rows: Rows, call: Operation) -> str:
    doings, row = rows.doings(call), rows.row(call)
    if row.kind == "read" and doings.shown:
        return doings.shown[0].rpartition("/")[2]
    return (
        doings.commands[-1 if doings.commands[0].program == "cd" else 0].program
        if doings.commands
        else row.lead
    )
