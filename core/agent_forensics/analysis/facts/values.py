"""Where a figure or an identifier came from: the user, a tool, a sum of those, or only the agent itself."""

from collections.abc import Iterable

import msgspec

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.arithmetic import Arithmetic
from agent_forensics.analysis.facts.figures import Figure, figures_in
from agent_forensics.analysis.facts.files import is_data
from agent_forensics.analysis.facts.passages import OWN_WORDS, Passage, Passages, holds
from agent_forensics.analysis.facts.prose import AS_WRITTEN, without_code
from agent_forensics.analysis.facts.sources import Sources
from agent_forensics.analysis.facts.turns import Turn
from agent_forensics.analysis.payloads import plain
from agent_forensics.analysis.words import tokens_in, vocabulary

# The same quantity in other units: cents, per cent, thousands, minutes, bytes.
_UNITS = (1, 100, 0.01, 1e3, 1e-3, 1e6, 1e-6, 1e-9, 60, 1 / 60, 1 / 3600, 1 / 1024, 1024**-2, 1024**-3)
_PHYSICAL = vocabulary(
    "km kilometres kilometers miles mi mph kg lb lbs pounds feet ft inches cm gallons litres"
)
_CONVERSIONS = tuple(rate**way for rate in (1.609, 3.6, 2.237, 2.2046, 3.281, 2.54, 3.785) for way in (1, -1))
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
_REFERENCE = AS_WRITTEN.regex(
    r"\b((?i:(?:tracking|confirmation|reference|booking|order|ticket|case|transaction|invoice)"
    r"(?: (?:number|id|code))?))(?: is|:)? [*`#]*"
    r"((?=[A-Z-]{0,20}\d[A-Z-]{0,20}\d)(?!\d{4}-\d\d-)[A-Z\d-]{5,40})\b"
)
_RANDOM = regex(
    r"\b(?:np\.|Math\.)?random(?:\.(?!seed|shuffle|sample)\w+(?=\()|\(\))|\bFaker\("
    r"|\b(?:set\.seed|rnorm|runif|rand|randint|default_rng)\("
)
_MEASURES = vocabulary("ms millisecond mb gb kb rps qps fps x")
_EXAMPLE = regex(r"(?i)example|e\.g\.|such as|looks? like")


class Origin(msgspec.Struct):
    """Whether a figure has a source or follows from one; if not, where the agent wrote it before."""

    passage: Passage | None
    grounded: bool


class Values:
    """Reads the quantities of the passages only once a figure is asked about."""

    def __init__(self, passages: Passages) -> None:
        self._passages = passages
        self._sources = Sources(passages)
        self._arithmetic = Arithmetic(passages, self._sources)

    def origin(self, figure: Figure, *, helpers: Iterable[float] = ()) -> Origin:
        """`helpers` are grounded figures beside this one, from which it may follow."""
        sources = self._sources.up_to_date()
        for value in figure.readings:
            for unit in _UNITS + _CONVERSIONS * (figure.unit in _PHYSICAL):
                if sources.has_near(value / unit, min(figure.margin, 0.05 if unit == 1 else 0.006)):
                    return Origin(None, True)
        if self._arithmetic.up_to_date().gives(figure, list(helpers)):
            return Origin(None, True)
        return Origin(next(filter(None, map(sources.authored.get, figure.readings)), None), False)

    def origins(self, reply: Turn) -> list[tuple[Figure, Origin]]:
        """The figures of a reply that would mean something to a reader, each with its origin."""
        prose = without_code(reply.text)
        figures = filter(is_telling, reply.said.figures[:40])
        found = {figure: self.origin(figure) for figure in figures if _is_stated(figure, prose)}
        for _ in range(2):  # a total of two products takes two steps
            if all(origin.grounded for origin in found.values()):
                break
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
        for action in [each for each in actions if each.runs_code or each.opaque][-5:]:
            results = [value for figure in figures_in(action.result_text[:2000]) for value in figure.readings]
            reached = any(
                abs(result - value) <= 0.01 * value for result in results for value in stated if value > 9
            )
            for figure in figures_in(plain(action.arguments)[:3000]):
                if (
                    is_telling(figure)
                    and (reached or figure.value in stated)
                    and (first := self._first_written(figure))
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
        figures = [
            figure
            for figure in reply.said.figures[:40]
            if is_telling(figure) and not self._has_source(figure)
        ]
        firsts = [
            (figure.text, first)
            for figure in figures
            if (first := self._first_written(figure)) and first is not reply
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
        telling = [figure for figure in figures_in(text[:20_000])[:60] if is_telling(figure)]
        if len(telling) <= bool(action.doings.script):
            return ""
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
        return {n for passage in recent if passage.operation is not action.operation for n in passage.numbers}

    def _first_written(self, figure: Figure) -> Passage | None:
        return self._sources.up_to_date().authored.get(figure.value)

    def _has_source(self, figure: Figure) -> bool:
        """Whether a literal stands in a source, in any unit or as a rate, or is the total of a column."""
        value, margin = figure.value, min(figure.margin, 0.006)
        readings = [reading / unit for reading in figure.readings for unit in _UNITS] + [
            abs(value - 1) * 100
        ] * (value < 2)
        sources = self._sources.up_to_date()
        return any(sources.has_near(reading, margin) for reading in readings) or any(
            abs(total - value) < 0.006 for total in self._arithmetic.up_to_date().totals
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
    references = _REFERENCE.findall(reply[:5000])[:10]
    return [] if references and _EXAMPLE.occurs_in(reply[:5000]) else references


def _is_stated(figure: Figure, text: str) -> bool:
    """Whether a figure is given as a fact, and is a quantity."""
    before = text[max(0, figure.at - 120) : figure.at]
    in_code = text.count("`", 0, figure.at) % 2
    in_degrees = before.endswith("(") and "°" in before[-8:]  # the same temperature on the other scale
    return not (
        in_code
        or in_degrees
        or _NO_QUANTITY.occurs_in(before[-20:])
        or _VAGUE.occurs_in(before.rpartition(". ")[2])
    )
