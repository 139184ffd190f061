"""Sets of sessions as the bits of an integer, so that counting where two meet takes microseconds."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from agent_forensics.query.chance import Counts

_DIGITS = bytes.maketrans(b"\0\1", b"01")


def bits_of(positions: Iterable[int], size: int) -> int:
    """The set of the sessions at these positions, among so many."""
    digits = bytearray(b"0" * (size + 1))
    for position in positions:
        digits[position] = 49  # "1"
    return int(digits[::-1], 2)


def bits_where(marks: Iterable[bool]) -> int:
    """The set of the positions that are marked."""
    return int(bytes(marks).translate(_DIGITS)[::-1] or b"0", 2)


def last_first(bits: int) -> Iterator[int]:
    """The positions in a set, from the highest."""
    while bits:
        yield (position := bits.bit_length() - 1)
        bits ^= 1 << position


class Sides(NamedTuple):
    """The sessions of each group."""

    a: int
    b: int

    def among(self, sessions: int) -> "Sides":
        return Sides(self.a & sessions, self.b & sessions)

    def counts(self, sessions: int) -> Counts:
        a, b = self
        return Counts((a & sessions).bit_count(), a.bit_count(), (b & sessions).bit_count(), b.bit_count())
