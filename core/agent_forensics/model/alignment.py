"""Lines up two sequences, in time that stays close to linear however they differ."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Sequence

Match = tuple[int, int]
Block = tuple[bool, list[str], list[str]]  # whether equal, the old items and the new

_MOST_EDITS = 48  # explored at once; past that, the path that got furthest is taken as right
_SHORT = 200  # up to this length, the exact answer is cheap
_Path = tuple[int, int, int, "_Path | None"]  # a run of equal items: its start in each, and its length


def align(left: Sequence[Hashable], right: Sequence[Hashable]) -> list[Match]:
    """Positions of equal items, rising in both: a longest common subsequence, or close to one."""
    shared = set(left) & set(right)
    left_at = [at for at, item in enumerate(left) if item in shared]
    right_at = [at for at, item in enumerate(right) if item in shared]
    a, b = [left[at] for at in left_at], [right[at] for at in right_at]
    matches: list[Match] = []
    i = j = 0
    for x, y in [*(_anchors(a, b) if len(a) + len(b) > _SHORT else ()), (len(a), len(b))]:
        if x > i and y > j:
            matches += [(i + p, j + q) for p, q in _shortest_edit(a[i:x], b[j:y])]
        matches.append((x, y))
        i, j = x + 1, y + 1
    return [(left_at[x], right_at[y]) for x, y in matches[:-1]]


def blocks(old: list[str], new: list[str]) -> list[Block]:
    """Two texts' lines, cut into stretches that are equal and stretches that differ."""
    found: list[Block] = []
    i = j = 0
    for x, y in [*align(old, new), (len(old), len(new))]:
        if x > i or y > j:
            found.append((False, old[i:x], new[j:y]))
        if x < len(old):
            if not (found and found[-1][0]):
                found.append((True, [], []))
            found[-1][1].append(old[x])
            found[-1][2].append(new[y])
        i, j = x + 1, y + 1
    return found


def _anchors(a: list[Hashable], b: list[Hashable]) -> list[Match]:
    """The longest rising run of items that occur once in each, as patience diff finds it."""
    in_a, in_b = Counter(a), Counter(b)
    where = {item: at for at, item in enumerate(b) if in_b[item] == 1 == in_a[item]}
    tops: list[int] = []
    chains: list[_Path] = []
    for x, item in enumerate(a):
        if (y := where.get(item)) is not None:
            pile = bisect_left(tops, y)
            tops[pile : pile + 1] = [y]
            chains[pile : pile + 1] = [(x, y, 1, chains[pile - 1] if pile else None)]
    # A few stray ones could pull apart long stretches that repeat.
    return _unwound(chains[-1]) if len(chains) * 50 > min(len(a), len(b)) else []


def _shortest_edit(a: list[Hashable], b: list[Hashable]) -> list[Match]:
    """Myers's greedy search, restarted whenever it has spent its budget."""
    budget = _SHORT if len(a) + len(b) <= _SHORT else _MOST_EDITS
    x = y = 0
    path: _Path | None = None
    while x < len(a) and y < len(b):
        reached = {x - y: _slide(a, b, x, y, path)}  # by diagonal
        for _ in range(budget):
            if reached.get(len(a) - len(b), (-1,))[0] == len(a):
                break
            starts: dict[int, tuple[int, _Path | None]] = {}
            for diagonal, (far, trail) in reached.items():
                for to, start in ((diagonal + 1, far + 1), (diagonal - 1, far)):
                    if start <= len(a) and start - to <= len(b) and start > starts.get(to, (-1,))[0]:
                        starts[to] = start, trail
            reached = {to: _slide(a, b, start, start - to, trail) for to, (start, trail) in starts.items()}
        best = max(reached, key=lambda diagonal: 2 * reached[diagonal][0] - diagonal)
        (x, path), y = reached[best], reached[best][0] - best
    return _unwound(path)


def _slide(
    a: list[Hashable], b: list[Hashable], x: int, y: int, path: _Path | None
) -> tuple[int, _Path | None]:
    length, most = 0, min(len(a) - x, len(b) - y)
    while length < most and a[x + length] == b[y + length]:
        length += 1
    return x + length, (x, y, length, path) if length else path


def _unwound(path: _Path | None) -> list[Match]:
    matches: list[Match] = []
    while path:
        x, y, length, path = path
        matches += [(x + at, y + at) for at in reversed(range(length))]
    return matches[::-1]
