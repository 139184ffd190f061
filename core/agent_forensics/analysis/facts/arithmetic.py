"""Whether a figure that no source holds can be worked out from those that the sources do."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import accumulate, chain, combinations, groupby
from typing import Self

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.figures import Figure, as_number, figures_in
from agent_forensics.analysis.facts.passages import OWN_WORDS, Passage, Passages
from agent_forensics.analysis.facts.sources import Sources
from agent_forensics.analysis.payloads import leaves

_OPERANDS = 60  # the latest quantities, from which a figure may have been worked out
_FACTORS = (2, 3, 4, 5, 6, 7, 12)  # counts that are often spelled out, or implied
_A_SUM = regex(
    r"(?i)[$€£¥₹]|(?:price|cost|amount|total|fee|rate|usd|eur|gbp|cent|dollar|pound|revenue|balance|salary|pay"
    r"|spen[dt]|sales|value|sum|charge|fare|result|output)\w*\W{1,6}\d|\d ?(?:usd|eur|gbp|dollar|pound"
    r"|cent)|^\W*\d"
)
_RATE = regex(r"(?i)pct|percent|rate|discount|tax|vat|apr")


class Arithmetic:
    """The latest operands, rates and totals of the sources."""

    def __init__(self, passages: Passages, sources: Sources) -> None:
        self.totals: deque[float] = deque(maxlen=2000)
        self._passages, self._sources = passages, sources
        self._read = 0
        self._has_sums = False  # without one, no sum of money can have been worked out
        self._operands: deque[float] = deque(maxlen=_OPERANDS)
        self._rates: deque[float] = deque(maxlen=12)  # the latest percentages
        self._pages: dict[tuple[str, str], list[float]] = {}

    def up_to_date(self) -> Self:
        """Reads the passages that are new."""
        self._sources.up_to_date()
        for passage in self._passages.since(self._read):
            if passage.source not in OWN_WORDS:
                self._take(passage)
            self._read += 1
        return self

    def gives(self, figure: Figure, helpers: list[float]) -> bool:
        """Whether one step leads to a figure, from the sources and from `helpers`."""
        margin = min(figure.margin, 0.02)
        for value in figure.readings if self._has_sums or figure.text[0] not in "$€£¥₹" else ():
            low, high = value * (1 - margin), value * (1 + margin)
            operands = [number for number in {*self._operands, *helpers} if number and number != value]
            results = self._shares(operands) if figure.is_percent else self._amounts(operands, helpers, value)
            if any(low <= result <= high for result in results):
                return True
        return False

    def _shares(self, operands: list[float]) -> Iterator[float]:
        shares = (
            share for a in operands for b in operands for share in (100 * a / b, abs(100 * a / b - 100))
        )
        rates = (rate for a in self._rates for b in (*self._rates, 100) for rate in (a + b, abs(a - b)))
        return chain(shares, rates, self.totals)

    def _amounts(self, operands: list[float], helpers: list[float], value: float) -> Iterator[float]:
        totals = [
            *self.totals,
            sum(set(helpers) - {value}),
            *map(sum, combinations(sorted(set(helpers))[-16:], 3)),
        ]
        pairs = (result for a in operands for b in operands for result in (a + b, a - b, a * b, a / b))
        scaled = (result for a in operands for b in _FACTORS for result in (a * b, a / b))
        less_a_header = (a - 1 for a in operands if a - 1 == value)  # the rows among a file's lines
        rated = (a * rate / 100 for a in operands for b in self._rates for rate in (b, 100 + b, 100 - b))
        return chain(totals, (total / 100 for total in totals), pairs, scaled, less_a_header, rated)

    def _take(self, passage: Passage) -> None:
        figures, is_echo = figures_in(passage.text), self._sources.is_echo
        if passage.source != "prompt" or len(figures) < 12:
            values = dict.fromkeys(figure.value for figure in figures[-_OPERANDS:])
            self._operands.extend(
                value for value in values if not is_echo(value, self._read) and value not in self._operands
            )
        columns = _columns(passage, figures)
        self._has_sums = (
            self._has_sums
            or any(len(each) > 2 for each in columns.values())
            or _A_SUM.occurs_in(passage.text)
        )
        rates = [rate for key, column in columns.items() if _RATE.occurs_in(key) for rate in column]
        rates += [f.value * (1 if f.is_percent else 100) for f in figures if f.is_percent or f.value < 1]
        self._rates.extend(rate for rate in rates[-12:] if not is_echo(rate, self._read))
        self.totals.extend(_totals(columns))
        self.totals.append(sum(figure.value for figure in figures))
        for key, column in columns.items():  # a column goes on over the pages of one tool
            pages = [*self._pages.get((passage.name, key), ())[-8:], sum(column)]
            self._pages[passage.name, key] = pages
            self.totals.extend(sum(pages[first:]) for first in range(len(pages) - 1))


def _columns(passage: Passage, figures: list[Figure]) -> dict[str, list[float]]:
    """The numbers under each key. In a text, a column is counted from the end of each line."""
    columns: defaultdict[str, list[float]] = defaultdict(list)
    if not isinstance(passage.payload, str):
        for key, value in leaves(passage.payload, 3000):
            if (number := as_number(value)) is not None:
                columns[key].append(number)
    elif figures:
        ends = list(accumulate(map(len, passage.text.splitlines(keepends=True)[:300])))
        for line, in_line in groupby(figures, lambda figure: bisect_right(ends, figure.at)):
            for at, figure in enumerate([*in_line][:-7:-1] if line < len(ends) else ()):
                columns[str(at)].append(figure.value)
    return columns


def _totals(columns: dict[str, list[float]]) -> Iterator[float]:
    """The sums and means of a result's columns, and of any part of a short column."""
    for column in columns.values():
        if len(column) > 1:
            yield from (sum(column), sum(column) / len(column))
            for size in range(3, len(column) if len(column) <= 7 else 0):
                yield from map(sum, combinations(column, size))
