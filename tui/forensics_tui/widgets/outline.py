"""A session's operations in tree order, less what is folded away. Growing it costs only as much as is new."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from agent_forensics.model.operations import Operation

_MOST_INSERTS = 30  # past this many in the middle, starting again is quicker
_index = attrgetter("index")


class Outline:
    """Three things fold: a call with others inside it, a user's turn, and a run of routine reads.

    The last two are siblings that fold into their first row. It keeps its own note of each parent, since the
    reading thread may give an operation one at any time.
    """

    def __init__(self) -> None:
        self.rows: list[Operation] = []
        self.children: dict[Operation | None, list[Operation]] = {None: []}
        self.parents: dict[Operation, Operation] = {}
        self.turns: dict[Operation | None, list[Operation]] = {}  # the user's messages, by parent
        self.runs: dict[Operation, Sequence[Operation]] = {}  # by the first of each
        self.folded: set[Operation] = set()
        self._run_of: dict[Operation, Operation] = {}
        self._count = 0
        self._late_parents = 0

    def grow(self, operations: Sequence[Operation], count: int, late_parents: int) -> None:
        """Takes in the operations up to `count`, and starts again if more parents have come late."""
        new = operations[self._count : count]
        if late_parents != self._late_parents:
            self.rows, self.children, self.parents, self.turns = [], {None: []}, {}, {}
            self._count, self._late_parents, new = 0, late_parents, operations[:count]
        inserts = _MOST_INSERTS if self._count else -1
        self._count = count
        for operation in new:
            parent = operation.parent
            if parent and parent.index < count:
                self.parents[operation] = parent
                if inserts >= 0 and parent.index > operation.index:
                    inserts = -1
                elif inserts >= 0 and not self._hidden(operation):
                    inserts -= self._insert_after(self._last_row_of(parent), operation)
            else:
                parent = None
                if not self._hidden(operation):
                    self.rows.append(operation)
            self.children.setdefault(parent, []).append(operation)
            if operation.kind == "user":
                self.turns.setdefault(parent, []).append(operation)
        if inserts < 0:
            self._flatten()

    def take_runs(self, runs: Iterable[Sequence[Operation]], *, folding: bool) -> None:
        """With `folding`, runs that are new are folded. One that is routine no longer is opened."""
        before, self.runs = self.runs, {run[0]: run for run in runs}
        if self.runs != before:
            self._run_of = {member: first for first, run in self.runs.items() for member in run[1:]}
            self.folded -= before.keys() - self.runs.keys()
            self.folded |= self.runs.keys() - before.keys() if folding else set()
            self._flatten()

    def ancestors(self, operation: Operation, most: int | None = None) -> list[Operation]:
        """Nearest first."""
        found: list[Operation] = []
        while len(found) != most and (parent := self.parents.get(operation)):
            found.append(operation := parent)
        return found

    def holders(self, operation: Operation) -> Iterator[Operation]:
        """The rows that an operation folds into, nearest first."""
        while (
            holder := self._run_of.get(operation) or self._turn_of(operation) or self.parents.get(operation)
        ):
            yield (operation := holder)

    def is_last(self, operation: Operation) -> bool:
        """Whether it has no later sibling."""
        return self.children[self.parents.get(operation)][-1] is operation

    def folds(self, operation: Operation) -> bool:
        if operation in self.children or operation in self.runs:
            return True
        return operation.kind == "user" and not self.is_last(operation)

    def fold(self, operations: Iterable[Operation], folded: bool) -> None:
        before = len(self.folded)
        (self.folded.update if folded else self.folded.difference_update)(filter(self.folds, operations))
        if len(self.folded) != before:
            self._flatten()

    def fold_all(self) -> None:
        turns = (turn for siblings in self.turns.values() for turn in siblings)
        self.fold([*filter(None, self.children), *self.runs, *turns], True)

    def shown_for(self, operation: Operation) -> Operation:
        """The operation itself, or the row that it is folded into."""
        hiding = (
            [holder for holder in self.holders(operation) if holder in self.folded] if self.folded else []
        )
        return hiding[-1] if hiding else operation

    def _turn_of(self, operation: Operation) -> Operation | None:
        turns = self.turns.get(self.parents.get(operation))
        at = bisect_left(turns, operation.index, key=_index) if turns and operation.kind != "user" else 0
        return turns[at - 1] if turns and at else None

    def _hidden(self, operation: Operation) -> bool:
        return bool(self.folded) and self.shown_for(operation) is not operation

    def _last_row_of(self, operation: Operation) -> Operation:
        while operation in self.children:
            operation = self.children[operation][-1]
        return self.shown_for(operation)

    def _insert_after(self, row: Operation, operation: Operation) -> bool:
        """Says whether it had to search."""
        if self.rows[-1] is row:
            self.rows.append(operation)
            return False
        self.rows.insert(position(self.rows, row) + 1, operation)
        return True

    def _flatten(self) -> None:
        children, folded = self.children, self.folded
        rows: list[Operation] = []
        stack = [self._unfolded(children[None])]
        while stack:
            for operation in stack[-1]:
                rows.append(operation)
                if operation in children and operation not in folded:
                    stack.append(self._unfolded(children[operation]))
                    break
            else:
                stack.pop()
        self.rows = rows

    def _unfolded(self, siblings: list[Operation]) -> Iterator[Operation]:
        folded, in_folded_turn = self.folded, False
        for operation in siblings:
            if operation.kind == "user":
                in_folded_turn = operation in folded
            elif in_folded_turn or self._run_of.get(operation) in folded:
                continue
            yield operation


def position(rows: list[Operation], operation: Operation) -> int:
    """Where an operation is among rows that hold it. It is usually near its own index."""
    try:
        return rows.index(operation, max(min(operation.index, len(rows)) - 200, 0))
    except ValueError:
        return rows.index(operation)
