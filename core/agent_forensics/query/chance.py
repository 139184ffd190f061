"""The statistics of counts and quantiles. Each is a closed formula, so no numerical library has to load."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import ceil, erfc, exp, floor, fsum, hypot, lgamma, log, sqrt
from typing import NamedTuple

FALSE_ALARMS = 0.01  # the share of comparisons of two random halves that may show any difference
_Z = 1.96  # for 95% intervals


@dataclass(slots=True)
class Estimate:
    """A figure with its 95% interval. An end is None where there are too few sessions to place it."""

    value: float | None
    low: float | None
    high: float | None
    sessions: int  # those for which it is known

    def texts(self, spell: Callable[[float], str]) -> tuple[str, str]:
        """Its value and its interval."""
        if self.value is None:
            return "unknown", ""
        low, high = ("?" if end is None else spell(end) for end in (self.low, self.high))
        return spell(self.value), f"{low} – {high}"


def percent(value: float) -> str:
    """A share that is rounded to 0% or 100% only if it is that."""
    text = f"{value:.0%}"
    return {"0%": "<1%", "100%": ">99%"}.get(text, text) if 0 < value < 1 else text


def share(count: int, of: int) -> Estimate:
    """A share with Wilson's interval, which holds for small counts too."""
    if not of:
        return Estimate(None, None, None, 0)
    middle, width = count + _Z**2 / 2, _Z * sqrt(count * (of - count) / of + _Z**2 / 4)
    low, high = ((middle + side * width) / (of + _Z**2) for side in (-1, 1))
    return Estimate(count / of, low if count else 0.0, high if count < of else 1.0, of)


def mean(values: Sequence[float]) -> Estimate:
    """A mean with Student's interval. The series for his t is good from five values on."""
    count = len(values)
    middle, free = fsum(value / count for value in values), count - 1
    if count < 5:
        return Estimate(middle, None, None, count)
    t = _Z + 2.3724 / free + 2.8227 / free**2 + 2.5561 / free**3
    width = t * hypot(*sorted(value - middle for value in values)) / sqrt(free * count)
    return Estimate(middle, max(middle - width, min(values)), min(middle + width, max(values)), count)


def quantile(ordered: Sequence[float], at: float) -> Estimate:
    """A quantile between two of the sorted values, which assumes nothing of their distribution."""
    if not (count := len(ordered)):
        return Estimate(None, None, None, 0)
    position, width = at * (count - 1), _Z * sqrt(count * at * (1 - at))
    below, above = ordered[floor(position)], ordered[ceil(position)]
    ranks = floor(count * at - width + 0.5), ceil(count * at + width + 0.5)
    low, high = (ordered[rank - 1] if 1 <= rank <= count else None for rank in ranks)
    return Estimate(below + (above - below) * (position % 1), low, high, count)


class Counts(NamedTuple):
    """How many sessions of each group have something, and of how many."""

    a: int
    a_of: int
    b: int
    b_of: int

    @property
    def excess(self) -> float:
        """How many more of A have it than if the groups were alike."""
        a, a_of, b, b_of = self
        return (a * b_of - b * a_of) / (a_of + b_of or 1)

    @property
    def variance(self) -> float:
        """Of the excess, if the groups were alike."""
        a, a_of, b, b_of = self
        total = a_of + b_of
        return a_of * b_of * (a + b) * (total - a - b) / (total * total * (total - 1)) if total > 1 else 0

    @property
    def chi_square(self) -> float:
        return self.excess**2 / variance if (variance := self.variance) else 0

    @property
    def surprise(self) -> float:
        """Minus the logarithm of Fisher's exact p, as twice the nearer tail. The p itself would underflow."""
        a, a_of, b, b_of = self if self.excess >= 0 else (*self[2:], *self[:2])
        first = _log_choose(a_of, a) + _log_choose(b_of, b) - _log_choose(a_of + b_of, a + b)
        term = tail = 1.0
        while term > 1e-9 * tail:
            term *= (a_of - a) * b / ((a + 1) * (b_of - b + 1))
            a, b, tail = a + 1, b - 1, tail + term
        return max(0.0, -first - log(2 * tail))


def within(strata: Iterable[Counts]) -> tuple[float, float]:
    """The excess that is left among like sessions, and its variance, after Mantel and Haenszel."""
    tables = list(strata)
    return sum(table.excess for table in tables), sum(table.variance for table in tables)


def p_of(excess: float, variance: float) -> float:
    """The two-sided p of an excess, by the normal approximation with a correction for continuity."""
    return erfc(max(abs(excess) - 0.5, 0) / sqrt(2 * variance)) if variance else 1.0


def corrected(totals: Counter[int], a_of: int, b_of: int, others: int) -> tuple[int, set[int]]:
    """How many tests to correct for, and the totals of the traits that are to be tested.

    This is Tarone's form of Bonferroni's correction: a trait that is too rare or too common to pass, however
    it fell, is not tested and does not count. `totals` says how many traits so many sessions have, and
    `others` how many further tests there are.
    """

    def at_best(total: int) -> float:
        splits = min(total, a_of), max(total - b_of, 0)
        return max(Counts(a, a_of, total - a, b_of).surprise for a in splits)

    tests, tested = others, set()
    for best, total in sorted(((at_best(total), total) for total in totals), reverse=True):
        if exp(-best) * (tests + totals[total]) > FALSE_ALARMS:
            break
        tests += totals[total]
        tested.add(total)
    return tests, tested


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
