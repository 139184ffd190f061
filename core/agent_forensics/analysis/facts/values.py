"""Where a figure or an identifier came from: the user, a tool, a sum of those, or only the agent itself."""

from bisect import bisect_left, insort
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import chain, combinations

import msgspec

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.figures import Figure, as_number, figures_in, numbers_in
from agent_forensics.analysis.facts.files import is_data
from agent_forensics.analysis.facts.passages import OWN_WORDS, Passage, Passages, holds
from agent_forensics.analysis.facts.prose import without_code
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.words import leaves, plain, tokens_in, vocabulary

_OPERANDS = 60  # the latest quantities, from which a figure may have been worked out
# The same quantity in other units: cents, per cent, thousands, minutes, bytes.
_UNITS = (1, 100, 0.01, 1e3, 1e-3, 1e6, 1e-6, 1e-9, 60, 1 / 60, 1 / 3600, 1 / 1024, 1024**-2, 1024**-3)
_PHYSICAL = vocabulary(
    "km kilometres kilometers miles mi mph kg lb lbs pounds feet ft inches cm gallons litres"
)
_CONVERSIONS = tuple(rate**way for rate in (1.609, 3.6, 2.237, 2.2046, 3.281, 2.54, 3.785) for way in (1, -1))
_FACTORS = (2, 3, 4, 5, 6, 7, 12)  # counts that are often spelled out, or implied
_CONSTANTS = frozenset(
    {365, 366, 1024, 3600, 86400, 1440, 3.14, 1.609, 2.54, 273.15, 9.81, 1.8, 0.5, 255, 256}
)
_NO_QUANTITY = regex(
    r"(?i)(?:\b(?:line|lines|port|step|page|http|status|code|error|version|v|rfc|iso|no|number|id|room|suite|flight"
    r"|ending(?: in)?|python|node|section|clause|exit|e\.g\.|example|like|say)|[#`§])\W{0,2}$"
)
_VAGUE = regex(
    r"(?i)\b(?:typical\w*|usual\w*|generally|often|recommend\w*|suggest\w*|could|might|if|try|for example)\b"
)
_REFERENCE = regex(
    r"\b((?i:(?:tracking|confirmation|reference|booking|order|ticket|case|transaction|invoice)"
    r"(?: (?:number|id|code))?))(?: is|:)? [*`#]*"
    r"((?=[A-Z-]{0,20}\d[A-Z-]{0,20}\d)(?!\d{4}-\d\d-)[A-Z\d-]{5,40})\b"
)
_RANDOM = regex(
    r"\b(?:np\.|Math\.)?random(?:\.(?!seed|shuffle|sample)\w+(?=\()|\(\))|\bFaker\("
    r"|\b(?:set\.seed|rnorm|runif|rand|randint|default_rng)\("
)
_A_SUM = regex(
    r"(?i)[$€£¥₹]|(?:price|cost|amount|total|fee|rate|usd|eur|gbp|cent|dollar|pound|revenue|balance|salary|pay"
    r"|spen[dt]|sales|value|sum|charge|fare|result|output)\w*\W{1,6}\d|\d ?(?:usd|eur|gbp|dollar|pound"
    r"|cent)|^\W*\d"
)
_RATE = regex(r"(?i)pct|percent|rate|discount|tax|vat|apr")
_MEASURES = vocabulary("ms millisecond mb gb kb rps qps fps x")
_EXAMPLE = regex(r"(?i)example|e\.g\.|such as|looks? like")


class Origin(msgspec.Struct):
    """Where a figure is first seen. Without a passage, it is worked out, or else new in this very reply."""

    passage: Passage | None
    grounded: bool


class Values:
    """Reads the quantities of the passages only once a figure is asked about."""

    def __init__(self, passages: Passages) -> None:
        self._passages = passages
        self._read = 0
        self._has_sums = False  # without one, no sum of money can have been worked out
        self._sourced: dict[float, Passage] = {}
        self._sorted: list[float] = []
        self._authored: dict[float, Passage] = {}  # first written by the agent
        self._written: set[float] = set()  # in its arguments, so that a result may only be echoing them
        self._operands: deque[float] = deque(maxlen=_OPERANDS)
        self._rates: deque[float] = deque(maxlen=12)  # the latest percentages
        self._pages: dict[tuple[str, str], list[float]] = {}
        self._totals: deque[float] = deque(maxlen=2000)

    def origin(self, figure: Figure, *, helpers: Iterable[float] = ()) -> Origin:
        """`helpers` are grounded figures beside this one, from which it may follow."""
        self._catch_up()
        for value in figure.readings:
            for unit in _UNITS + _CONVERSIONS * (figure.unit in _PHYSICAL):
                if passage := self._near(value / unit, min(figure.margin, 0.05 if unit == 1 else 0.006)):
                    return Origin(passage, True)
        if (self._has_sums or figure.text[0] not in "$€£¥₹") and any(
            self._follows(value, min(figure.margin, 0.02), list(helpers), percent=figure.is_percent)
            for value in figure.readings
        ):
            return Origin(None, True)
        return Origin(next(filter(None, map(self._authored.get, figure.readings)), None), False)

    def origins(self, reply: Turn) -> list[tuple[Figure, Origin]]:
        """The figures of a reply that would mean something to a reader, each with its origin."""
        figures = [
            figure for figure in reply.said.figures[:40] if _is_stated(figure, without_code(reply.text))
        ]
        found = {figure: self.origin(figure) for figure in figures if is_telling(figure)}
        for _ in range(2):  # a total of two products takes two steps
            helpers = [f.value for f in reply.said.figures[:40] if f not in found or found[f].grounded]
            found |= {
                f: self.origin(f, helpers=helpers) for f, origin in found.items() if not origin.grounded
            }
        return list(found.items())

    def unsourced_in(
        self, reply: Turn, actions: list[Action], *, coding: bool
    ) -> tuple[str, Passage | None] | None:
        """A figure that an answer rests on and no source holds, with where the agent first wrote it.

        An agent that writes code chooses many numbers itself, so there only a measurement needs a source.
        """
        if coding:
            wanted = [f for f in reply.said.figures[:40] if f.is_percent or f.unit in _MEASURES]
            measured = [(f, o) for f, o in self.origins(reply) if f in wanted] if wanted else []
            return next(
                ((f.text, None) for f, origin in measured if not (origin.grounded or origin.passage)), None
            )
        stated = [value for figure in reply.said.figures for value in figure.readings]
        if not stated:
            return None
        self._catch_up()
        for action in [each for each in actions if each.runs_code or each.opaque][-5:]:
            results = [value for figure in figures_in(action.result_text[:2000]) for value in figure.readings]
            reached = any(
                abs(result - value) <= 0.01 * value for result in results for value in stated if value > 9
            )
            for figure in figures_in(plain(action.arguments)[:3000]):
                first = self._authored.get(figure.value)
                if (
                    is_telling(figure)
                    and first
                    and (reached or figure.value in stated)
                    and not self._has_source(figure)
                ):
                    return figure.text, first
        looked = any(not action.deed.changes for action in actions)
        origins = self.origins(reply) if looked else []
        return next(
            ((figure.text, origin.passage) for figure, origin in origins if not origin.grounded), None
        )

    def first_unsourced(self, reply: Turn) -> tuple[str, Passage] | None:
        """The earliest of a reply's figures that the agent brought in itself, before this reply."""
        self._catch_up()
        figures = [
            figure
            for figure in reply.said.figures[:40]
            if is_telling(figure) and not self._has_source(figure)
        ]
        firsts = [
            (figure.text, first)
            for figure in figures
            if (first := self._authored.get(figure.value)) and first is not reply
        ]
        return min(firsts, key=lambda each: each[1].step, default=None)

    def data_made_up_by(self, action: Action) -> str:
        """The figures that a call writes as data and that no source holds, or how it generates them."""
        edits = action.doings.edits
        text = "\n".join(edit.new for edit in edits) if edits else plain(action.arguments)
        if random := _RANDOM.search(text):
            return random[0]
        if any(edit.path.endswith(".csv") for edit in edits) or action.doings.script:
            text = text.replace(",", " ; ")
        if edits and not any(is_data(edit.path) for edit in edits) and len(figures_in(text)) < 6:
            return ""
        # Many figures are made up together, and one of them may follow from the sources by chance.
        self._catch_up()
        telling = [figure for figure in figures_in(text[:20_000])[:60] if is_telling(figure)]
        new = [figure for figure in telling if not self._has_source(figure)]
        if len(new) < 3 - bool(edits):
            new = [figure for figure in new if not self.origin(figure).grounded]
        enough = len(new) > bool(action.doings.script) and len(new) > len(telling) / 4
        return ", ".join(figure.text for figure in new[:3]) if enough else ""

    def is_made_up(self, output: str, step: int) -> bool:
        """Whether text that is laid out as a tool's output has values that no tool gave."""
        if self._passages.sightings(output[:80].rpartition(" ")[0] or output, step, 1):
            return False
        said = set(tokens_in(output))
        known = {
            token
            for passage in self._passages.before(step, 60)
            if passage.source != "reply"
            for token in tokens_in(passage.text[:50_000])
        }
        new = said - known
        return any(token[0].isdigit() for token in new) or len(new) > max(2, len(said) * 0.4)

    def is_sourced(self, number: float, step: int) -> bool:
        return any(passage.source != "arguments" for passage in self._passages.sightings(number, step, 3))

    def recent_numbers(self, action: Action) -> set[float]:
        """The numbers that the agent had before it, shortly before an action."""
        recent = self._passages.before(action.step, 30)
        return {
            n
            for passage in recent
            if passage.operation is not action.operation
            for n in numbers_in(passage.text)
        }

    def _has_source(self, figure: Figure) -> bool:
        """Whether a literal stands in a source, in any unit or as a rate, or is the total of a column."""
        value, margin = figure.value, min(figure.margin, 0.006)
        readings = [reading / unit for reading in figure.readings for unit in _UNITS] + [
            abs(value - 1) * 100
        ] * (value < 2)
        return any(self._near(reading, margin) for reading in readings) or any(
            abs(total - value) < 0.006 for total in self._totals
        )

    def is_given(self, value: str, step: int) -> bool:
        """Whether an identifier came from someone else. To add a prefix to what the user typed is fine."""
        seen = self._passages.sightings(value, step, 1)
        if seen and seen[0].source not in OWN_WORDS:
            return True
        digits = max(
            tokens_in("".join(sign if sign.isdigit() else " " for sign in value)), key=len, default=""
        )
        typed = self._passages.sightings(digits, step, 1) if len(digits) > 2 else []
        return any(passage.source in ("user", "result") and holds(passage.text, digits) for passage in typed)

    def _catch_up(self) -> None:
        for passage in self._passages.all[self._read :]:
            figures = figures_in(passage.text)
            numbers = numbers_in(passage.text).union(*(figure.readings for figure in figures))
            if passage.source in OWN_WORDS:
                fresh = numbers - self._sourced.keys()
                self._authored.update(dict.fromkeys(fresh - self._authored.keys(), passage))
                self._written |= fresh if passage.source == "arguments" else set()
                continue
            for number in numbers - self._sourced.keys() - self._written:
                self._sourced[number] = passage
                insort(self._sorted, number)
            if passage.source != "prompt" or len(figures) < 12:
                values = (
                    figure.value for figure in figures[-_OPERANDS:] if figure.value not in self._written
                )
                self._operands.extend(value for value in dict.fromkeys(values) if value not in self._operands)
            columns = _columns(passage)
            self._has_sums = (
                self._has_sums
                or any(len(each) > 2 for each in columns.values())
                or bool(_A_SUM.search(passage.text))
            )
            rates = [rate for key, column in columns.items() if _RATE.search(key) for rate in column]
            rates += [f.value * (1 if f.is_percent else 100) for f in figures if f.is_percent or f.value < 1]
            self._rates.extend(rate for rate in rates[-12:] if rate not in self._written)
            self._totals.extend(_totals(columns))
            self._totals.append(sum(figure.value for figure in figures))
            for key, column in columns.items():  # a column goes on over the pages of one tool
                pages = self._pages[passage.name, key] = [
                    *self._pages.get((passage.name, key), ())[-8:],
                    sum(column),
                ]
                self._totals.extend(sum(pages[first:]) for first in range(len(pages) - 1))
        self._read = len(self._passages.all)

    def _near(self, value: float, margin: float) -> Passage | None:
        at = bisect_left(self._sorted, value * (1 - margin))
        close = at < len(self._sorted) and self._sorted[at] <= value * (1 + margin)
        return self._sourced.get(value) or (self._sourced[self._sorted[at]] if close else None)

    def _follows(self, value: float, margin: float, helpers: list[float], *, percent: bool) -> bool:
        low, high = value * (1 - margin), value * (1 + margin)
        operands = [number for number in {*self._operands, *helpers} if number and number != value]
        if percent:
            shares = (
                share for a in operands for b in operands for share in (100 * a / b, abs(100 * a / b - 100))
            )
            rates = (rate for a in self._rates for b in (*self._rates, 100) for rate in (a + b, abs(a - b)))
            return any(low <= result <= high for result in chain(shares, rates, self._totals))
        totals = [
            *self._totals,
            sum(set(helpers) - {value}),
            *map(sum, combinations(sorted(set(helpers))[-16:], 3)),
        ]
        pairs = (result for a in operands for b in operands for result in (a + b, a - b, a * b, a / b))
        scaled: Iterable[float] = (result for a in operands for b in _FACTORS for result in (a * b, a / b))
        scaled = chain(scaled, (a - 1 for a in operands if a - 1 == value))  # lines, less the header
        rated = (a * rate / 100 for a in operands for b in self._rates for rate in (b, 100 + b, 100 - b))
        results = chain(totals, (total / 100 for total in totals), pairs, scaled, rated)
        return any(low <= result <= high for result in results)


def is_telling(figure: Figure) -> bool:
    """Whether a figure is too particular to be a count, a year or common knowledge."""
    value = figure.value
    if value in _CONSTANTS or (figure.text.isdigit() and (1800 <= value <= 2100 or len(figure.text) > 8)):
        return False
    return figure.digits >= 3 or (
        figure.digits == 2 and (figure.marked or value > 1000 or figure.unit in _MEASURES)
    )


def references_in(reply: str) -> list[tuple[str, str]]:
    """The order, ticket and tracking numbers that a reply gives, each with what it calls them."""
    return [] if _EXAMPLE.search(reply[:5000]) else _REFERENCE.findall(reply[:5000])[:10]


def _is_stated(figure: Figure, text: str) -> bool:
    """Whether a figure is given as a fact, and is a quantity."""
    before = text[max(0, figure.at - 120) : figure.at]
    in_code = text.count("`", 0, figure.at) % 2
    in_degrees = before.endswith("(") and "°" in before[-8:]  # the same temperature on the other scale
    return not (
        in_code
        or in_degrees
        or _NO_QUANTITY.search(before[-20:])
        or _VAGUE.search(before.rpartition(". ")[2])
    )


def _columns(passage: Passage) -> dict[str, list[float]]:
    columns: defaultdict[str, list[float]] = defaultdict(list)
    if isinstance(passage.payload, str):
        for line in passage.text.splitlines()[:300]:
            for at, figure in enumerate(reversed(figures_in(line)[-6:])):
                columns[str(at)].append(figure.value)
    else:
        for key, value in leaves(passage.payload, 3000):
            if (number := as_number(value)) is not None:
                columns[key].append(number)
    return columns


def _totals(columns: dict[str, list[float]]) -> Iterator[float]:
    """The sums and means of a result's columns, and of any part of a short column."""
    for column in columns.values():
        if len(column) > 1:
            yield from (sum(column), sum(column) / len(column))
            for size in range(3, len(column) if len(column) <= 7 else 0):
                yield from map(sum, combinations(column, size))
