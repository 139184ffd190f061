"""What the record shows of one file: as it was, and as the edits so far have left it."""

from collections.abc import Iterator
from itertools import groupby

from agent_forensics.analysis.facts.writes.kinds import Hunk, Shown
from agent_forensics.view.changes.lines import UNKNOWN, Change, alike, changes_between, hunks_of, is_exact

_MOST_LINES = 200_000  # a line number past this is not followed, as each line before it takes room


class Contents:
    """A line that is not known is never changed, so those of `old` and `now` pair up in order."""

    def __init__(self, *, empty: bool = False) -> None:
        self.old: list[str] = []
        self.now: list[str] = []
        self.ended = empty  # no line follows those of `now`
        self.end_assumed = False  # the last line of `old` may have no line end
        self._origins: list[int] = []  # where each line of `now` is in `old`; -1 if it was added

    @property
    def is_whole(self) -> bool:
        return self.ended and UNKNOWN not in self.now

    def has(self, start: int, stop: int) -> bool:
        """Whether these lines are all known."""
        return 0 <= start <= stop <= len(self.now) and UNKNOWN not in self.now[start:stop]

    def learn(self, start: int, lines: list[str], *, to_end: bool = False) -> bool:
        """Takes lines that were seen. False, with nothing taken, if they are not what was known."""
        stop, known = start + len(lines), self.now[start : start + len(lines)]
        too_long, too_short = self.ended and stop > len(self.now), to_end and stop < len(self.now)
        if (
            too_long
            or too_short
            or stop > _MOST_LINES
            or not (known == lines or all(map(alike, known, lines)))
        ):
            return False
        more = max(stop - len(self.now), 0)
        self._origins += range(len(self.old), len(self.old) + more)
        self.old += [UNKNOWN] * more
        self.now += [UNKNOWN] * more
        for at, line in enumerate(lines if known != lines else (), start):
            held = self.now[at]
            if held == UNKNOWN or (line.endswith("\r\n") and held == f"{line[:-2]}\n"):
                self._correct(at, line)
        self.ended |= to_end
        return True

    def see(self, shown: Shown) -> bool:
        """`learn`, from a listing."""
        ended = self.ended
        if learnt := self.learn(shown.start, shown.lines, to_end=shown.to_end):
            self.end_assumed |= shown.end_assumed and not ended
        return learnt

    def end_as(self, line: str) -> None:
        """A diff says exactly how the last line ends, where a listing may not."""
        if self.now and self._origins[-1] >= 0 and self.now[-1].rstrip("\n") == line.rstrip("\n"):
            self._correct(len(self.now) - 1, line)
            self.end_assumed = False

    def change(self, rough: list[Change]) -> list[Hunk]:
        """Puts new lines in place of known ones, and gives the diff."""
        changes = [
            change
            for start, stop, new in rough
            for change in changes_between(self.now[start:stop], new, start)
        ]
        hunks = hunks_of(self.now, changes, UNKNOWN.__ne__)
        for start, stop, new in reversed(changes):
            self.now[start:stop], self._origins[start:stop] = new, [-1] * len(new)
        return hunks

    def net(self) -> list[Hunk]:
        """From the file as it was to the file as it is, with only exact lines for context."""
        changes: list[Change] = []
        for (start, old), (_, now) in zip(_stretches(self.old), _stretches(self.now), strict=True):
            changes += changes_between(old, now, start)
        hunks = hunks_of(self.old, changes, is_exact)
        return [hunk._replace(at_end=hunk.at_end and self.ended) for hunk in hunks]

    def _correct(self, at: int, line: str) -> None:
        self.now[at] = line
        if (origin := self._origins[at]) >= 0:
            self.old[origin] = line


def _stretches(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """The known lines before each unknown one and after the last, with their position."""
    start, known = 0, list[str]()
    for unknown, group in groupby(lines, UNKNOWN.__eq__):
        run = list(group)
        if not unknown:
            known = run
        for _ in run if unknown else ():
            yield start, known
            start, known = start + len(known) + 1, []
    yield start, known
