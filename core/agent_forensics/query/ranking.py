"""Orders the sessions that match a query, and picks the steps that show why each one does."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from agent_forensics.model.progress import Progress
from agent_forensics.query.engine import Engine, Hit
from agent_forensics.query.marks import Marked, Marks, Standing
from agent_forensics.query.probes import Probes
from agent_forensics.query.tree import Text

# What a word is worth by where it stands. One ordinary step with all the words outranks any session that
# has them apart, but a prompt or a long result may well hold them all by chance.
_WORTH: dict[int, float] = {
    Standing.BULK: 1.0,
    Standing.LONG_REQUEST: 1.3,
    Standing.ORDINARY: 1.3,
    Standing.FAILED: 1.4,
    Standing.USER: 1.8,
}
_TOGETHER, _TOGETHER_IN_BULK = 1.25, 0.25
_IN_TITLE = 0.5
_OFTEN, _OFTEN_STEPS = 0.1, 3
_MOST_HITS = 3


@dataclass(slots=True)
class Match:
    """A session that matches. `title` and the hits' snippets are safe to show."""

    session_id: str
    title: str
    hits: list[Hit]  # the best step, then the best for each term that it lacks
    steps: list[int]  # every step that has any of the terms, in order


class _Candidate(NamedTuple):
    session: Marked
    worth: list[float]  # of each telling test


class Ranking:
    """The sessions that a search has found so far. It grows while the search goes on."""

    def __init__(self, engine: Engine, probes: Probes) -> None:
        self._engine = engine
        self.probes = probes
        self._found: dict[str, _Candidate] = {}
        self._passes: Counter[int] = Counter()  # how many steps have each mask
        self._hits: dict[tuple[str, int], Hit] = {}
        self.progress = Progress(0, 0, False)

    def __len__(self) -> int:
        return len(self._found)

    def add(self, sessions: list[Marked]) -> None:
        """Keeps those that match."""
        for session in sessions:
            mask = 0
            for marks in session.marks:
                mask |= marks.mask
            if self.probes.met_by(mask):
                self._found[session.session_id] = _Candidate(session, self._worth(session))
                for marks in session.marks:
                    self._passes[marks.mask] += len(marks.steps)

    def session_ids(self) -> list[str]:
        """Best first, and newest first among equals."""
        weights = self._weights()

        def rank(session_id: str) -> tuple[float, int]:
            session, worth = self._found[session_id]
            return round(sum(map(float.__mul__, worth, weights)), 9), session.newest

        return sorted(self._found, key=rank, reverse=True)

    def best(self, limit: int | None = None, offset: int = 0) -> list[Match]:
        """A page of the matches, best first. Only these have their text read."""
        weights = dict(zip(self.probes.telling, self._weights(), strict=True))
        sessions = [self._found[key].session for key in self.session_ids()[offset:][:limit]]
        places = [[(s.session_id, step) for step in _best_steps(s.marks, weights)] for s in sessions]
        if unread := [place for chosen in places for place in chosen if place not in self._hits]:
            hits = self._engine.hits_at(self.probes.query, unread)
            self._hits.update(((hit.session_id, hit.step), hit) for hit in hits)
        return [
            Match(
                session.session_id,
                session.title,
                hits,
                sorted(step for m in session.marks if _passed(m, weights) for step in m.steps),
            )
            for session, chosen in zip(sessions, places, strict=True)
            if (hits := [self._hits[place] for place in chosen if place in self._hits])  # or just erased
        ]

    def _weights(self) -> list[float]:
        """A test counts for more, the fewer steps pass it."""
        steps = self._passes.total()
        passes = (sum(n for mask, n in self._passes.items() if mask >> at & 1) for at in self.probes.telling)
        return [math.log(1 + steps / max(count, 1)) for count in passes]

    def _worth(self, session: Marked) -> list[float]:
        telling, title, worth = self.probes.telling, session.title.casefold(), []
        together = 0.0
        if len(telling) > 1:
            together = max(
                (_TOGETHER_IN_BULK if m.are_long else _TOGETHER)
                * max(sum(m.mask >> at & 1 for at in telling) - 1, 0)
                for m in session.marks
            ) / (len(telling) - 1)
        for at in telling:
            test, passing = self.probes.tests[at], [m for m in session.marks if m.mask >> at & 1]
            value = _WORTH[Standing.ORDINARY]
            if passing and isinstance(test, Text):
                value = _WORTH[max(m.standing for m in passing)]
                value += _IN_TITLE * any(needle in title for needle in test.needles)
                value += _OFTEN * (sum(len(m.steps) for m in passing) >= _OFTEN_STEPS)
            worth.append(value + together if passing else 0.0)
        return worth


def _passed(marks: Marks, weights: dict[int, float]) -> list[int]:
    return [at for at in weights if marks.mask >> at & 1]


def _best_steps(all_marks: list[Marks], weights: dict[int, float]) -> list[int]:
    """The step that shows the most, then the one that shows the most of what is left, and so on."""
    left, steps = dict(weights), list[int]()

    def shows(marks: Marks) -> tuple[float, int]:
        worth = _WORTH[marks.standing] * (0.5 if marks.are_long else 1)
        return worth * sum(left[at] for at in _passed(marks, left)), -min(marks.steps)

    while len(steps) < _MOST_HITS:
        best = max(all_marks, key=shows)
        if steps and not _passed(best, left):
            break
        steps.append(min(best.steps))
        for at in _passed(best, left):
            del left[at]
    return steps
