"""Longer sessions have more of every tool, error and finding, which says nothing about any one of them."""

from math import exp, log

from agent_forensics.query.chance import FALSE_ALARMS, p_of, share, within
from agent_forensics.query.comparing.candidates import Candidate
from agent_forensics.query.comparing.ranges import bins_of
from agent_forensics.query.comparing.sample import Sample

_OVERLAP = 0.2  # with less than this share of the variance left, few sessions of one length can be compared
_LEEWAY = 1.25  # since averages only roughly say how many chances the sessions had


class Length:
    """How the groups differ in their numbers of steps."""

    def __init__(self, sample: Sample, tests: int) -> None:
        self._sample = sample
        _, self._bins = bins_of([(session.events,) for session in sample.sessions])
        longer, self._strength, self.a_is_longer = 0, 0.0, False
        for sessions in self._bins[:0:-1]:
            longer |= sessions
            counts = sample.sides.counts(longer)
            if (surprise := counts.surprise) > self._strength:
                self._strength, self.a_is_longer = surprise, counts.excess > 0
        self.differs = exp(min(0, log(tests * len(self._bins)) - self._strength)) <= FALSE_ALARMS
        self._ratio = self._how_much_longer() if self.differs else 1

    def accounts_for(self, candidate: Candidate, rivals: int) -> bool:
        """Whether length alone would give a trait that grows with it, one of so many, its difference."""
        if candidate.leans_to_a != self.a_is_longer or candidate.strength >= self._strength:
            return False
        sides, counts = self._sample.sides.among(candidate.known), candidate.counts
        excess, variance = within(sides.among(alike).counts(candidate.has) for alike in self._bins)
        if excess * counts.excess > 0 and p_of(excess, variance) <= FALSE_ALARMS / rivals:
            return False
        if variance >= _OVERLAP * counts.variance:
            return True
        # A session that is k times as long has k times as many chances.
        long, short = (counts[:2], counts[2:]) if self.a_is_longer else (counts[2:], counts[:2])
        return bool((share(*long).low or 0) <= 1 - (1 - (share(*short).high or 1)) ** (self._ratio * _LEEWAY))

    def _how_much_longer(self) -> float:
        ratios = []
        for figure in ("events", "tool_calls"):
            sums = {True: 0, False: 0}
            for session, in_a in zip(self._sample.sessions, self._sample.in_a, strict=True):
                sums[in_a] += getattr(session, figure)
            a, b = (
                sums[in_a] / side.bit_count() for in_a, side in zip(sums, self._sample.sides, strict=True)
            )
            long, short = (a, b) if self.a_is_longer else (b, a)
            ratios.append(long / short if short else 1)
        return max(ratios)
