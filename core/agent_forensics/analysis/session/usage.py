"""Tokens and cost, counted once however many nested operations repeat them."""

from collections.abc import Iterable
from typing import NamedTuple

from agent_forensics.analysis.session.prices import list_price, model_of
from agent_forensics.model.operations import Operation

_Figures = list[float | None]


class Usage(NamedTuple):
    """`None` means that nothing reported the figure."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cost_usd: float | None = None


UNKNOWN = Usage()


def total(usages: Iterable[Usage]) -> Usage:
    """The sum of what is known."""
    figures: _Figures = [None] * 4
    for usage in usages:
        _add(figures, usage)
    return _usage(figures)


class Meter:
    """An operation stands for the larger of what it reports and what the operations inside it do."""

    def __init__(self, *, priced: bool) -> None:
        self.unpriced = False
        self._priced = priced
        self._own: dict[Operation, Usage] = {}
        self._inside: dict[Operation | None, _Figures] = {None: [None] * 4}  # None is the whole session

    @property
    def total(self) -> Usage:
        return _usage(self._inside[None])

    def add(self, operation: Operation) -> None:
        """Takes an operation that has just ended with some usage, and prices it."""
        detail = operation.detail
        tokens = detail("input_tokens"), detail("output_tokens")
        operation.cost_usd = detail("cost_usd")
        if any(tokens) and model_of(operation):
            self.unpriced = not self._priced  # even with a cost given: context windows are listed there too
            if self._priced and operation.cost_usd is None and not detail("cached"):
                operation.cost_usd = list_price(operation)
        before = self._whole(operation)
        self._own[operation] = Usage(*tokens, detail("cached_tokens"), operation.cost_usd)
        self._carry(_holder(operation), _minus(self._whole(operation), before))

    def move(self, child: Operation) -> None:
        """Follows an operation whose parent has only now arrived."""
        whole = self._whole(child)
        if holder := _holder(child):
            self._carry(None, _minus([None] * 4, whole))
            self._carry(holder, whole)

    def share(self, operation: Operation) -> Usage:
        """What an operation adds to the total beyond the operations inside it."""
        own = self._own.get(operation, UNKNOWN)
        inside = self._inside.get(operation)
        if inside is None or own is UNKNOWN:
            return own
        pairs = zip(own, inside, strict=True)
        return _usage([None if mine is None else max(0, mine - (theirs or 0)) for mine, theirs in pairs])

    def _whole(self, operation: Operation) -> _Figures:
        pairs = zip(self._own.get(operation, UNKNOWN), self._inside.get(operation, UNKNOWN), strict=True)
        return [theirs if mine is None else max(mine, theirs or 0) for mine, theirs in pairs]

    def _carry(self, holder: Operation | None, change: _Figures) -> None:
        while holder:
            before = self._whole(holder)
            _add(self._inside.setdefault(holder, [None] * 4), change)
            change = _minus(self._whole(holder), before)
            holder = _holder(holder)
        _add(self._inside[None], change)


def _holder(operation: Operation) -> Operation | None:
    """The operation whose usage may include this one's. A model call's never includes its tools'."""
    parent = operation.parent
    while parent and parent.kind == "llm" and operation.kind == "tool":
        parent = parent.parent
    return parent


def _add(figures: _Figures, more: Iterable[float | None]) -> None:
    for at, value in enumerate(more):
        if value is not None:
            figures[at] = (figures[at] or 0) + value


def _minus(after: _Figures, before: _Figures) -> _Figures:
    pairs = zip(after, before, strict=True)
    return [None if new is None and old is None else (new or 0) - (old or 0) for new, old in pairs]


def _usage(figures: _Figures) -> Usage:
    *tokens, cost = figures
    sent, received, cached = (None if count is None else int(count) for count in tokens)
    return Usage(sent, received, cached, None if cost is None else round(cost, 12))
