"""The range of a quantity that best tells two groups apart."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from itertools import chain, pairwise
from math import floor, inf, log, log10
from operator import lt
from typing import NamedTuple

from agent_forensics.query.chance import Counts
from agent_forensics.query.comparing.sets import bits_of

_BINS = 20
_TAILS = (0.002, 0.005, 0.01, 0.02, 0.98, 0.99, 0.995, 0.998)  # trouble is often with the few largest
# With two ends to choose, a band fits chance better than a threshold does, so its chi-square is cut down.
_BAND_SHARE, _BAND_MARGIN = 0.9, 8
_SORTED = 4000  # values that are enough to place the cuts


class Range(NamedTuple):
    """From `low` up to but not including `high`."""

    low: float
    high: float
    only: float | None  # the one value that was seen in it, if there was just one
    tried: float  # the logarithm of how many ranges it has to answer for

    def holds(self, value: float) -> bool:
        return self.low <= value < self.high

    def __str__(self) -> str:
        if self.only is not None:
            return f"= {self.only:.10g}"
        if self.low > -inf and self.high < inf:
            return f"from {self.low:.10g} to under {self.high:.10g}"
        return f"≥ {self.low:.10g}" if self.high == inf else f"< {self.high:.10g}"


def bins_of(values: Sequence[Collection[float]]) -> tuple[list[float], list[int]]:
    """Round numbers that part sessions' values into bins, and the sessions with a value in each bin."""
    cuts = _cuts(list(chain.from_iterable(values)))
    members: list[list[int]] = [[] for _ in range(len(cuts) + 1)]
    for position, own in enumerate(values):
        for value in own:
            members[bisect_right(cuts, value)].append(position)
    return cuts, [bits_of(each, len(values)) for each in members]


def best_range(values: Sequence[Collection[float]], in_a: int) -> Range | None:
    """Of the ranges that a session may have a value in, the one in which the groups differ most."""
    cuts, bins = bins_of(values)
    ends, a_of, last = [-inf, *cuts, inf], in_a.bit_count(), len(cuts)
    best, found = 0.0, None
    for first in range(last + 1):
        inside = 0
        for final in range(first, last + (first > 0)):
            inside |= bins[final]
            a = (inside & in_a).bit_count()
            counts = Counts(a, a_of, inside.bit_count() - a, len(values) - a_of)
            # A range and the rest say the same, and what A has more of reads better.
            score = counts.chi_square * (1 if counts.excess > 0 else 0.9)
            if first > 0 and final < last:
                score = _BAND_SHARE * score - _BAND_MARGIN
            if score > best:
                best, found = score, (first, final)
    if found is None:
        return None
    low, high = ends[found[0]], ends[found[1] + 1]
    tried = 2 * last if low == -inf or high == inf else last * (last - 1) / 2
    held = (value for own in values for value in own if low <= value < high)
    some = next(held, None)
    # Thresholds and bands each get half of the quantity's share of false alarms.
    return Range(low, high, some if all(value == some for value in held) else None, log(2 * tried))


def is_serial(values: Sequence[Collection[float]]) -> bool:
    """Whether values, oldest session first, only count up, as the numbers of tickets and clocks do."""
    least = list(map(min, values))
    return len(least) > 10 and sum(map(lt, least, least[1:])) > 0.8 * len(least)


def _cuts(values: list[float]) -> list[float]:
    if len(distinct := set(values)) <= _BINS:
        return sorted(distinct)[1:]
    ordered = sorted(values[:: len(values) // _SORTED + 1])
    shares = (0, *_TAILS, *(at / _BINS for at in range(1, _BINS)), 1)
    marks = sorted({ordered[int(at * (len(ordered) - 1))] for at in shares})
    cuts = [_roundest(low, high) for low, high in pairwise(marks)]
    # Two cuts with no value between them are one.
    return list({bisect_left(ordered, cut): cut for cut in cuts}.values())


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low`, and at most `high`."""
    top = floor(log10(max(abs(low), abs(high)))) + 1
    for power in range(top, top - 12, -1):
        for unit in (10.0**power, 10.0**power / 2):
            if low < (number := round(floor(high / unit) * unit, 1 - power)) <= high:
                return number
    return high
