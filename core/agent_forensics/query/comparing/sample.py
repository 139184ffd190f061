"""The sessions that a comparison looks into, each with all its traits."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, compress, repeat
from operator import contains
from typing import Any

from agent_forensics.analysis.traits.trait import SessionTraits, Trait, key_of
from agent_forensics.analysis.traits.values import values_in
from agent_forensics.model.summary import SessionSummary
from agent_forensics.query.comparing.sets import Sides, bits_of, bits_where
from agent_forensics.query.engine import FindingSessions, StoredTraits
from agent_forensics.store.labels import Labels

Numbers = dict[float, int]  # each with its step

ANY_FINDING = Trait("finding")  # in a small file, no one type may be common enough to stand out

_FEW_KEYS = 10  # for so few, asking every session is quicker than finding those that share a dict
_NOTHING = StoredTraits(SessionTraits(), {}, {})


class Layer:
    """For each session, the keys of some of its traits with their steps. Sessions may share one dict."""

    def __init__(self, steps: Sequence[dict[str, int]]) -> None:
        self.steps = steps

    def totals(self, marks: Iterable[bool]) -> Counter[str]:
        """How many of the marked sessions have each trait."""
        chosen = list(filter(None, compress(self.steps, marks)))
        distinct = dict(zip(map(id, chosen), chosen, strict=True))
        totals = Counter(chain.from_iterable(distinct.values()))
        for shared, sessions in Counter(map(id, chosen)).items() if len(distinct) < len(chosen) else ():
            for key in distinct[shared] if sessions > 1 else ():
                totals[key] += sessions - 1
        return totals

    def sessions_with(self, keys: Collection[str]) -> dict[str, int]:
        """The set of sessions that have each of these traits."""
        if len(keys) <= _FEW_KEYS:
            return {key: bits_where(map(contains, self.steps, repeat(key))) for key in keys}
        by_id: defaultdict[int, list[int]] = defaultdict(list)
        for position, steps in enumerate(self.steps):
            by_id[id(steps)].append(position)
        sharing = list(by_id.values())
        holders: dict[str, list[int]] = {key: [] for key in keys}
        wanted = set(keys).intersection
        for number, each in enumerate(sharing):
            for key in wanted(self.steps[each[0]]):
                holders[key].append(number)

        @lru_cache(maxsize=16)  # the sentences of one prompt come in a row
        def bits(numbers: tuple[int, ...]) -> int:
            return bits_of(chain.from_iterable(map(sharing.__getitem__, numbers)), len(self.steps))

        return {key: bits(tuple(numbers)) for key, numbers in holders.items()}


class Sample:
    """A session is known by its position, oldest first, and is in one group only."""

    def __init__(
        self,
        sessions: list[SessionSummary],
        in_a: Collection[str],
        stored: Mapping[str, StoredTraits],
        labels: Mapping[str, Labels],
        findings: Iterable[FindingSessions],
    ) -> None:
        self.sessions = sessions
        self.size = len(sessions)
        ids = [session.session_id for session in sessions]
        self.in_a = [key in in_a for key in ids]
        self.everyone = (1 << self.size) - 1
        a = bits_where(self.in_a)
        self.sides = Sides(a, self.everyone ^ a)
        own, shapes, fillings = zip(*(stored.get(key, _NOTHING) for key in ids), strict=True)
        tags = _tags_of([labels[key].tags for key in ids])
        self.steps = Layer([traits.steps for traits in own])
        self.labels = [Layer([traits.steps for traits in tags]), _findings_of(ids, findings)]
        self.wording = [Layer(shapes), Layer(fillings)]
        self.with_prompts = bits_where([not traits.lacks_prompts for traits in own])
        self.with_content = bits_where([not traits.lacks_content for traits in own])
        self.numbers: defaultdict[str, dict[int, Numbers]] = defaultdict(dict)
        for position, traits in chain(enumerate(own), enumerate(tags)):
            for key, numbers in traits.numbers.items():
                self.numbers[key][position] = numbers


def _tags_of(tags: list[dict[str, Any]]) -> list[SessionTraits]:
    read: dict[str, SessionTraits] = {}
    found = []
    for own in tags:
        if (traits := read.get(spelled := repr(own))) is None:
            traits = read[spelled] = SessionTraits()
            for name, value in values_in(own):
                if isinstance(value, str):
                    traits.add(key_of("tag", "", name, value), 1)
                else:
                    traits.add_number(key_of("tag", "", name), value, 1)
        found.append(traits)
    return found


def _findings_of(ids: list[str], findings: Iterable[FindingSessions]) -> Layer:
    found: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for each in findings:
        for key in (key_of(*ANY_FINDING), *(key_of("finding", on, each.type) for on in ("", each.subject))):
            for session_id, step in each.steps.items():
                found[session_id][key] = step
    return Layer([found.get(key, _NOTHING.shapes) for key in ids])
