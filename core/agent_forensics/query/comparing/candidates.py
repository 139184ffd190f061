"""The traits that one group has more of than chance would give it, however many were looked at."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from math import exp, log

from agent_forensics.analysis.traits.trait import Trait, key_of
from agent_forensics.query.chance import FALSE_ALARMS, Counts, corrected
from agent_forensics.query.comparing.ranges import Range, best_range, is_serial
from agent_forensics.query.comparing.sample import Layer, Numbers, Sample
from agent_forensics.query.comparing.selection import Selection
from agent_forensics.query.comparing.sets import bits_of, bits_where

_FEWEST = 3  # sessions that have a trait
_WORTH_TESTING = 6  # a chi-square below this is far from passing
_MOST = 500  # traits of one layer that are followed up


@dataclass(slots=True, eq=False)
class Candidate:
    """A trait whose difference is beyond chance."""

    trait: Trait
    has: int  # the sessions that have it
    known: int  # those in which it could have shown
    among: str  # in words, unless that is all of them
    counts: Counts
    p: float  # corrected for the number of tests
    strength: float
    step_in: Callable[[int], int]  # where a session shows it
    range: Range | None = None

    @property
    def leans_to_a(self) -> bool:
        return self.counts.excess > 0


class Screening:
    """Counts every trait, and works out sets of sessions only for the few that stand out."""

    def __init__(self, sample: Sample, selection: Selection) -> None:
        self._sample, self._selection = sample, selection
        self._layers = [sample.steps, *sample.labels, *sample.wording]
        _, a_of, _, b_of = sample.sides.counts(0)
        # The smaller group is counted, and the other is what remains of the totals.
        self._counted_a = a_of <= b_of
        fewer = [in_a == self._counted_a for in_a in sample.in_a]
        self._totals = {layer: layer.totals(repeat(True)) for layer in self._layers}
        self._of_fewer = {layer: layer.totals(fewer) for layer in self._layers}
        self._numbers = {key: found for key, found in sample.numbers.items() if len(found) >= 2 * _FEWEST}
        totals = sum((Counter(each.values()) for each in self._totals.values()), Counter[int]())
        totals = Counter({total: count for total, count in totals.items() if total >= _FEWEST})
        # The length of the sessions is one more test.
        self.tests, self._tested = corrected(totals, a_of, b_of, len(self._numbers) + 1)

    def candidates(self) -> list[Candidate]:
        """Those that pass, in no order."""
        standing = {layer: self._standing_out(layer) for layer in self._layers}
        scopes = {self._scope(trait) for traits in standing.values() for trait in traits.values()}
        tools = {key_of("tool", tool) for tool in scopes if tool}
        sets = {
            layer: layer.sessions_with([*keys, *(tools if layer is self._sample.steps else ())])
            for layer, keys in standing.items()
        }
        found = list(self._ranges())
        for layer, traits in standing.items():
            for key, trait in traits.items():
                known, among = self._recorded_in(trait)
                if tool := self._scope(trait):
                    known &= sets[self._sample.steps][key_of("tool", tool)]
                    among = f"sessions that called {tool}"
                step_in = partial(_step_of_key, layer, key)
                found.append(self._weighed(trait, sets[layer][key], known, among, step_in))
        return [each for each in found if each.p <= FALSE_ALARMS]

    def _scope(self, trait: Trait) -> str:
        """The tool among whose callers a trait is counted, as it would otherwise only repeat the tool."""
        inside = trait.kind in ("argument", "command") or (
            trait.kind in ("error", "finding", "source") and self._selection.names_tool(trait.owner)
        )
        is_tool = inside and key_of("tool", trait.owner) in self._totals[self._sample.steps]
        return trait.owner if is_tool else ""

    def _recorded_in(self, trait: Trait) -> tuple[int, str]:
        """A session whose content is gone does not lack a trait: nobody knows."""
        sample = self._sample
        if trait.kind == "prompt" or (trait.kind == "argument" and not trait.owner):
            known = sample.with_prompts
        else:
            known = sample.with_content if trait.value and trait.kind != "tag" else sample.everyone
        return known, "" if known == sample.everyone else "sessions whose content was kept"

    def _split(self, layer: Layer, key: str) -> tuple[int, int]:
        fewer = self._of_fewer[layer][key]
        more = self._totals[layer][key] - fewer
        return (fewer, more) if self._counted_a else (more, fewer)

    def _standing_out(self, layer: Layer) -> dict[str, Trait]:
        sample, found = self._sample, []
        sizes: dict[int, Counts] = {}
        for key in [key for key, total in self._totals[layer].items() if total in self._tested]:
            trait = Trait("prompt", value=key) if layer in sample.wording else Trait.from_key(key)
            known, _ = self._recorded_in(trait)
            if id(known) not in sizes:
                sizes[id(known)] = sample.sides.counts(known)
            a_of, _, b_of, _ = sizes[id(known)]
            if tool := self._scope(trait):
                a_of, b_of = map(min, (a_of, b_of), self._split(sample.steps, key_of("tool", tool)))
            a, b = self._split(layer, key)
            score = Counts(min(a, a_of), a_of, min(b, b_of), b_of).chi_square
            if score >= _WORTH_TESTING:
                found.append((score, key, trait))
        return {key: trait for _, key, trait in sorted(found, key=lambda each: -each[0])[:_MOST]}

    def _ranges(self) -> Iterator[Candidate]:
        sample = self._sample
        for key, by_position in self._numbers.items():
            values = list(by_position.values())
            if is_serial(values):
                continue
            if not (found := best_range(values, bits_where([sample.in_a[at] for at in by_position]))):
                continue
            low, high = found[:2]
            inside = (at for at, own in by_position.items() for value in own if low <= value < high)
            has, known = bits_of(inside, sample.size), bits_of(by_position, sample.size)
            trait = Trait.from_key(key)
            among = "" if known == sample.everyone else f"sessions that have this {trait.kind}"
            yield self._weighed(trait, has, known, among, partial(_step_in_range, by_position, found), found)

    def _weighed(
        self, trait: Trait, has: int, known: int, among: str, step_in: Callable[[int], int],
        found: Range | None = None,
    ) -> Candidate:  # fmt: skip
        sides = self._sample.sides
        counts = sides.among(known).counts(has)
        surprise = strength = counts.surprise
        p = exp(min(0, log(self.tests) + (found.tried if found else 0) - surprise))
        overall = sides.counts(has)
        if self._scope(trait) and overall.excess * counts.excess > 0:
            strength = max(surprise, overall.surprise)  # which puts it on one scale with its tool
        return Candidate(trait, has & known, known, among, counts, p, strength, step_in, found)


def _step_of_key(layer: Layer, key: str, position: int) -> int:
    return layer.steps[position][key]


def _step_in_range(by_position: dict[int, Numbers], found: Range, position: int) -> int:
    return min(step for value, step in by_position[position].items() if found.holds(value))
