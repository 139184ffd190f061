"""A session's operations in tree order, less what is folded away. Growing it costs only as much as is new."""

from collections.abc import Sequence

from agent_forensics.model.operations import Operation

_MOST_INSERTS = 30  # past this many in the middle, starting again is quicker


class Outline:
    """Keeps its own note of each parent, since the reading thread may give an operation one at any time."""

    def __init__(self) -> None:
        self.rows: list[Operation] = []
        self.children: dict[Operation | None, list[Operation]] = {None: []}
        self.parents: dict[Operation, Operation] = {}
        self.folded: set[Operation] = set()
        self._count = 0
        self._awaited: set[str] = set()  # spans that an operation names as its parent, and that have not come

    def grow(self, operations: Sequence[Operation], count: int) -> None:
        """Takes in the operations up to `count`."""
        new = operations[self._count : count]
        if self._awaited and any(operation.start.span_id in self._awaited for operation in new):
            self.rows, self.children, self.parents, self._awaited = [], {None: []}, {}, set()
            self._count, new = 0, operations[:count]
        inserts = _MOST_INSERTS if self._count else -1
        self._count = count
        for operation in new:
            parent = operation.parent
            if parent and parent.index < count:
                self.parents[operation] = parent
                if inserts >= 0 and parent.index > operation.index:
                    inserts = -1
                elif inserts >= 0 and not self._hides(parent):
                    inserts -= self._insert_after(self._last_row_of(parent), operation)
            else:
                parent = None
                self.rows.append(operation)
                if operation.start.parent_span_id:
                    self._awaited.add(operation.start.parent_span_id)
            self.children.setdefault(parent, []).append(operation)
        if inserts < 0:
            self._flatten()

    def ancestors(self, operation: Operation, most: int | None = None) -> list[Operation]:
        """Nearest first."""
        found: list[Operation] = []
        while len(found) != most and (parent := self.parents.get(operation)):
            found.append(operation := parent)
        return found

    def is_last(self, operation: Operation) -> bool:
        """Whether it has no later sibling."""
        return self.children[self.parents.get(operation)][-1] is operation

    def fold(self, operations: Sequence[Operation], folded: bool) -> None:
        before = len(self.folded)
        (self.folded.update if folded else self.folded.difference_update)(
            operation for operation in operations if operation in self.children
        )
        if len(self.folded) != before:
            self._flatten()

    def shown_for(self, operation: Operation) -> Operation:
        """The operation itself, or the row that it is folded into."""
        hiding = (
            [parent for parent in self.ancestors(operation) if parent in self.folded] if self.folded else []
        )
        return hiding[-1] if hiding else operation

    def _hides(self, parent: Operation) -> bool:
        return bool(self.folded) and (parent in self.folded or self.shown_for(parent) is not parent)

    def _last_row_of(self, operation: Operation) -> Operation:
        while operation in self.children and operation not in self.folded:
            operation = self.children[operation][-1]
        return operation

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
        stack = [iter(children[None])]
        while stack:
            for operation in stack[-1]:
                rows.append(operation)
                if operation in children and operation not in folded:
                    stack.append(iter(children[operation]))
                    break
            else:
                stack.pop()
        self.rows = rows


def position(rows: list[Operation], operation: Operation) -> int:
    """Where an operation is among rows that hold it. It is usually near its own index."""
    try:
        return rows.index(operation, max(min(operation.index, len(rows)) - 200, 0))
    except ValueError:
        return rows.index(operation)
