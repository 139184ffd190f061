"""Lists that only grow, so that what was worked out about them for one subject serves the next."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import msgspec

from agent_forensics.policy.cel.frame import Frame, Record, UndecidedError

LEFT_OUT = object()
_MOST_PROOF = 8


class Hole(NamedTuple):
    """Stands where it is unknown what an item is, or whether there is one."""

    why: str


class Series:
    """Some of the items of a source, or values made from them, in its order."""

    __slots__ = ("holes", "items", "origins", "read", "records")

    def __init__(self) -> None:
        self.items: list[Any] = []
        self.records: list[Record] = []  # what each item was made from
        self.origins: list[int] = []  # each item's position in the source
        self.holes: list[int] = []
        self.read = 0  # how much of the source has been taken in

    def add(self, item: Any, record: Record, origin: int) -> None:
        if type(item) is Hole:
            self.holes.append(len(self.items))
        self.items.append(item)
        self.records.append(record)
        self.origins.append(origin)

    def before(self, origin: int) -> "View":
        """The items that come from before a place in the source."""
        return View(self, bisect_left(self.origins, origin))

    def follow(
        self, frame: Frame, source: "View", make: Callable[[Any], Any], places: Iterable[int] | None = None
    ) -> "View":
        """Takes in what `make` gives for each new item of a source, or for those at some places."""
        items, records = source.series.items, source.series.records
        for at in range(self.read, source.length) if places is None else places:
            frame.spend(1)
            try:
                made = items[at] if type(items[at]) is Hole else make(items[at])
            except UndecidedError as error:
                made = Hole(str(error))
            if made is not LEFT_OUT:
                self.add(made, records[at], at)
        self.read = max(self.read, source.length)
        return self.before(source.length)


class View(msgspec.Struct, frozen=True):
    """The start of a series, as a list that runs backwards: item 0 is the last that it holds."""

    series: Series
    length: int

    def size(self, frame: Frame) -> int:
        self._check(0)
        frame.proof += self.series.records[max(0, self.length - _MOST_PROOF) : self.length]
        return self.length

    def item(self, frame: Frame, index: int) -> Any:
        """A hole beyond the item does not matter. Raises IndexError."""
        at = self.length - 1 - index
        self._check(max(at, 0))
        if not 0 <= at < self.length:
            raise IndexError
        frame.proof.append(self.series.records[at])
        return self.series.items[at]

    def as_list(self, frame: Frame) -> list[Any]:
        frame.spend(self.size(frame))
        return self.series.items[: self.length][::-1]

    def fold(self, frame: Frame, combine: Callable[[Any, Any], Any], start: Any) -> Any:
        """Combines all the items, in the series' order."""
        totals = frame.memos.setdefault((combine, self.series), [start])
        for at in range(len(totals) - 1, self.size(frame)):
            totals.append(combine(totals[-1], self.series.items[at]))
        return totals[self.length]

    def holds(self, frame: Frame, keys: Iterable[Hashable], key_of: Callable[[Frame, Any], Hashable]) -> bool:
        """Whether some item has one of these keys."""
        lookup = frame.memos.get(self.series) or frame.memos.setdefault(self.series, Lookup())
        lookup.take(self, lambda item: key_of(frame, item))
        for key in keys:
            if (first := lookup.places.get(key, [self.length])[0]) < self.length:
                frame.proof.append(self.series.records[first])
                return True
        self._check(0)
        return False

    def _check(self, start: int) -> None:
        holes = self.series.holes
        if holes and (count := bisect_left(holes, self.length)) and holes[count - 1] >= start:
            raise UndecidedError(self.series.items[holes[count - 1]].why)


class Lookup:
    """Where each key is in a series."""

    def __init__(self) -> None:
        self.places: dict[Hashable, list[int]] = {}
        self._unknown: list[int] = []
        self._read = 0
        self._groups: dict[Hashable, Series] = {}

    def take(self, source: View, key_of: Callable[[Any], Hashable]) -> None:
        for at in range(self._read, source.length):
            try:
                if type(item := source.series.items[at]) is Hole:
                    self._unknown.append(at)
                elif (key := key_of(item)) is not LEFT_OUT:
                    self.places.setdefault(key, []).append(at)
            except UndecidedError:
                self._unknown.append(at)
            self._read = at + 1

    def group(self, frame: Frame, source: View, key: Hashable, *, alike: bool) -> View:
        """The items that have a key, or may have it.

        If those whose key is unknown are all `alike` to the caller, the two ends of a run stand for it.
        """
        if key not in self.places and not self._unknown:
            return View(source.series, 0)
        group = self._groups.get(key) or self._groups.setdefault(key, Series())
        known, unknown, start = self.places.get(key, []), self._unknown, group.read
        places: list[int] = []
        for at in [*known[bisect_left(known, start) : bisect_left(known, source.length)], source.length]:
            run = range(bisect_left(unknown, start), bisect_left(unknown, at))
            places += [unknown[each] for each in (run[:: max(len(run) - 1, 1)] if alike else run)]
            places.append(start := at)
        return group.follow(frame, source, lambda item: item, places[:-1])


class Search:
    """How far the question whether any item passes a test has been answered."""

    __slots__ = ("_cleared", "_doubt", "_found")

    def __init__(self) -> None:
        self._cleared = 0  # none before this place passes
        self._found: int | None = None
        self._doubt: tuple[int, str] | None = None  # the first place that could not be tested

    def any(self, frame: Frame, view: View, test: Callable[[Any], bool]) -> bool:
        if self._found is None or self._found >= view.length:
            self._scan(frame, view, test)
        if self._found is not None and self._found < view.length:
            frame.proof.append(view.series.records[self._found])
            return True
        if self._doubt and self._doubt[0] < view.length:
            raise UndecidedError(self._doubt[1])
        return False

    def _scan(self, frame: Frame, view: View, test: Callable[[Any], bool]) -> None:
        items, doubt = view.series.items, None
        for at in range(view.length - 1, self._cleared - 1, -1):
            frame.spend(1)
            try:
                if type(items[at]) is Hole:
                    doubt = at, items[at].why
                elif test(items[at]):
                    self._found = at
                    return
            except UndecidedError as error:
                doubt = at, str(error)
        self._cleared, self._doubt = max(self._cleared, view.length), self._doubt or doubt
