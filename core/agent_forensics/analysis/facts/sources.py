"""The numbers that the user, a tool or a document gave, and those that the agent was the first to write."""

from bisect import bisect_left, insort
from collections import defaultdict
from math import log2
from typing import Self

from agent_forensics.analysis.facts.figures import readings_in
from agent_forensics.analysis.facts.passages import OWN_WORDS, Passage, Passages


class Sources:
    """A result that only echoes a number from the agent's own arguments is no source for it."""

    def __init__(self, passages: Passages) -> None:
        self.authored: dict[float, Passage] = {}  # where the agent first wrote a number that nobody had given
        self._passages = passages
        self._read = 0
        self._in_arguments: dict[float, int] = {}  # the passage in which a call first held each
        self._given: set[float] = set()
        # The given numbers, in short sorted lists.
        self._by_size: defaultdict[int, list[float]] = defaultdict(list)

    def up_to_date(self) -> Self:
        """Reads the passages that are new."""
        for passage in self._passages.since(self._read) if self._read < len(self._passages.all) else ():
            for number in (passage.numbers | readings_in(passage.text)) - self._given:
                if passage.source in OWN_WORDS:
                    self.authored.setdefault(number, passage)
                    if passage.source == "arguments":
                        self._in_arguments.setdefault(number, self._read)
                elif number not in self._in_arguments:
                    self._given.add(number)
                    insort(self._by_size[_size(number)], number)
            self._read += 1
        return self

    def has_near(self, value: float, margin: float) -> bool:
        """Whether a number was given that is within some share of a value."""
        low, high = value * (1 - margin), value * (1 + margin)
        for size in range(_size(low), _size(high) + 1):
            numbers = self._by_size.get(size, ())
            if (at := bisect_left(numbers, low)) < len(numbers) and numbers[at] <= high:
                return True
        return False

    def is_echo(self, number: float, position: int) -> bool:
        """Whether the agent had put a number in a call before the passage at a position."""
        return self._in_arguments.get(number, position) < position


def _size(number: float) -> int:
    return int(16 * log2(1 + number))
