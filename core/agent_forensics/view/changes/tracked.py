"""One file through a session: its row, and all that a patch needs of it."""

from typing import NamedTuple

from agent_forensics.analysis.facts.writes import kinds
from agent_forensics.analysis.facts.writes.kinds import Swap, lines_of
from agent_forensics.view.changes import editing
from agent_forensics.view.changes.contents import Contents
from agent_forensics.view.changes.editing import Outdated, Unplaced
from agent_forensics.view.changes.lines import UNKNOWN, Change, alike, hunk_between
from agent_forensics.view.changes.rows import FileChange, Hunk, State

_UNRECORDED = "it was changed in a way that the record does not show"


class By(NamedTuple):
    step: int
    agent: str


class Tracked:
    """Its row counts every edit. Its `contents` and `earlier` diffs make a patch, unless it is `lost`."""

    def __init__(self, path: str) -> None:
        self.first_path, self.row = path, FileChange(path)
        self.existed: bool | None = None  # before the session
        self.exists = True
        self.contents = Contents()
        self.earlier: list[list[kinds.Hunk]] = []  # diffs that come before that of `contents`
        self.lost = ""  # why no patch can be made of it
        self.by_context = False  # an edit had no line numbers, and may fit in more places than one
        self.from_git = 0  # the step whose `git diff` stands in for edits that are not on record
        self._original: list[str] | None = None  # all that it first held, kept from when it was lost

    @property
    def state(self) -> State:
        if not self.exists:
            return "deleted" if self.existed else "temporary"
        if not self.existed:
            return "written" if self.existed is None else "created"
        if self.row.path != self.first_path:
            return "moved"
        return "edited" if self.lost or self.earlier or self.contents.old != self.contents.now else "undone"

    def see(self, shown: kinds.Shown, by: By) -> None:
        if not self.row.steps:
            self.existed = True
        if self.exists and self.contents.see(shown):
            return
        if self.row.steps:
            self.lose(f"before step {by.step}, {_UNRECORDED}")
        self.contents, self.exists = Contents(), True
        self.contents.see(shown)

    def lose(self, why: str) -> None:
        """Forgets what the file holds. Only a write of all of it can then make a patch possible again."""
        if not (self.lost or self.earlier) and self.contents.ended and UNKNOWN not in self.contents.old:
            self._original = self.contents.old
        self.lost, self.contents = self.lost or why, Contents()

    def put(self, write: kinds.Whole, by: By, *, listed: bool) -> None:
        """`listed` says that something earlier showed a file of this name."""
        lines, contents = lines_of(write.text), self.contents
        if self.existed is None and not self.row.steps:
            self.existed = (
                True if write.is_new is False else False if write.is_new else True if listed else None
            )
            contents.ended = not self.existed
        if write.hunks and self.existed and not write.is_new:
            if (old := editing.undone(lines, write.hunks)) is None:  # the user changed it as they allowed it
                return self.edit(kinds.Patch(write.path, write.hunks), by)
            self.see(kinds.Shown(write.path, old, 0, True), by)
            contents = self.contents
        self.exists = True
        if contents.is_whole:
            unsure = self.existed is None and not self.row.steps
            self._record(by, contents.change([Change(0, len(contents.now), lines)]), removed=not unsure)
        else:
            self.lose(f"step {by.step} overwrote it, and what it held is not on record")
            self.contents.learn(0, lines, to_end=True)
            self._record(by, [kinds.Hunk([f"+{line}" for line in lines], 0)], "overwrote it", removed=False)
        return self._recover(lines)

    def edit(self, write: kinds.Replace | kinds.Patch | kinds.Splice | kinds.Sed, by: By) -> None:
        if not self.row.steps or not self.exists:
            self.existed, self.exists = self.existed is not False or not self.row.steps, True
        numbered = (
            isinstance(write, kinds.Replace | kinds.Patch)
            and write.hunks
            and write.hunks[0].start is not None
        )
        try:
            try:
                changes = self._changes(write)
            except Outdated as outdated:
                if self.row.steps:
                    self.lose(f"before step {by.step}, {outdated}")
                self.contents = Contents()
                changes = self._changes(write)
            if hunks := self.contents.change(changes):
                self._record(by, hunks)
        except Unplaced as why:
            self._unplaced(write, by, str(why), numbered=bool(numbered))

    def unseen(self, by: By, why: str, swaps: list[Swap], command: str = "") -> None:
        """A change whose lines cannot be counted."""
        self.exists = True
        self.lose(f"at step {by.step}, {why}")
        note = f"{why}: {command}" if command else why
        self._record(by, _hunks_of(swaps), note, added=False, removed=False)

    def delete(self, by: By, hunks: list[kinds.Hunk]) -> None:
        if len(hunks) == 1:
            self.see(kinds.Shown(self.row.path, hunks[0].old, 0, True), by)
            self.contents.end_as("".join(hunks[0].old[-1:]))
        if not self.row.steps:
            self.existed = True
        if self.earlier:
            self.lost = f"step {by.step} deleted it, and what it first held is not on record"
        if self.contents.is_whole:
            self._record(by, self.contents.change([Change(0, len(self.contents.now), [])]), "deleted")
        else:
            self.lose(f"step {by.step} deleted it, and what it held is not on record")
            self.contents = Contents(empty=True)
            self._record(by, [], "deleted", removed=False)
        self.exists = False
        self._recover([])

    def agrees_with(self, diff: kinds.Compared) -> bool:
        """Whether the lines that the record has left in it are those that git saw."""
        shift = 0
        for hunk in diff.hunks:
            start, new = (hunk.start or 0) + shift, hunk.new
            known = self.contents.now[start : start + len(new)]
            if not all(map(alike, known, new)) or (self.contents.ended and len(known) < len(new)):
                return False
            shift += len(new) - len(hunk.old)
        return self.exists == diff.exists

    def learn_from(self, diff: kinds.Compared) -> None:
        """The lines around its edits, which a patch needs."""
        shift = 0
        for hunk in diff.hunks:
            self.contents.learn((hunk.start or 0) + shift, hunk.new)
            shift += len(hunk.new) - len(hunk.old)

    def take(self, diff: kinds.Compared, by: By) -> None:
        """Puts git's account of the changes so far in the place of the record's."""
        contents = Contents(empty=not diff.existed)
        try:
            editing.learn_hunks(contents, diff.hunks)
            hunks = contents.change(editing.by_hunks(contents, diff.hunks))
        except Unplaced:
            return
        self.contents, self.existed, self.exists = contents, diff.existed, diff.exists
        self.lost, self.earlier, self.by_context, self.from_git = "", [], False, by.step
        steps, self.row.added, self.row.removed = self.row.steps.copy(), 0, 0
        self._record(by, hunks, "all changes so far, as git diff showed them")
        self.row.steps = steps

    def note(self, by: By, words: str) -> None:
        """A step that changed none of its lines."""
        self._record(by, [], words)

    def _recover(self, lines: list[str]) -> None:
        original = self._original if self.existed else []
        if self.lost and original is not None:
            self.lost, self.earlier, self.contents = "", [], Contents()
            self.contents.learn(0, original, to_end=True)
            self.contents.change([Change(0, len(original), lines)])

    def _changes(self, write: kinds.Replace | kinds.Patch | kinds.Splice | kinds.Sed) -> list[Change]:
        contents = self.contents
        if isinstance(write, kinds.Splice):
            return editing.by_splice(contents, write)
        if isinstance(write, kinds.Sed):
            return editing.by_sed(contents, write)
        if isinstance(write, kinds.Replace):
            if write.hunks:
                return editing.by_swaps_and_hunks(contents, write.swaps, write.hunks)
            return editing.by_swaps(contents, write.swaps)
        if write.hunks[0].start is not None:
            editing.learn_hunks(contents, write.hunks)
            return editing.by_hunks(contents, write.hunks)
        hunks = editing.located(contents, write.hunks)
        self.by_context |= not contents.has(0, hunks[-1].start or 0)
        return editing.by_hunks(contents, hunks)

    def _unplaced(
        self,
        write: kinds.Replace | kinds.Patch | kinds.Splice | kinds.Sed,
        by: By,
        why: str,
        *,
        numbered: bool,
    ) -> None:
        """Shows what the call itself says."""
        if isinstance(write, kinds.Sed):
            return self.unseen(by, why, [], write.command)
        if isinstance(write, kinds.Patch) and not numbered and not self.contents.is_whole:
            self.earlier += [self.contents.net(), write.hunks]
            self.contents, self.by_context = Contents(), True
            return self._record(by, write.hunks)
        self.lose(f"at step {by.step}, {why}")
        if isinstance(write, kinds.Splice):
            lines = [f"+{line}" for line in lines_of(write.text)]
            return self._record(by, [kinds.Hunk(lines, write.start)], removed=write.start == write.stop)
        if isinstance(write, kinds.Patch) or numbered:
            return self._record(by, write.hunks)
        once = not any(swap.every for swap in write.swaps)
        note = "" if once else "wherever it occurs"
        return self._record(by, _hunks_of(write.swaps), note, added=once, removed=once)

    def _record(
        self, by: By, hunks: list[kinds.Hunk], note: str = "", *, added: bool = True, removed: bool = True
    ) -> None:
        """`added` and `removed` say whether the hunks have all such lines."""
        row, shift = self.row, 0
        row.steps += [by.step] * (by.step not in row.steps[-1:])
        signs = [line[0] for hunk in hunks for line in hunk.lines]
        row.added = row.added + signs.count("+") if added and row.added is not None else None
        row.removed = row.removed + signs.count("-") if removed and row.removed is not None else None
        for hunk in hunks or [kinds.Hunk([])] * bool(note):
            lines = tuple(line.removesuffix("\n").removesuffix("\r") for line in hunk.lines)
            starts = (None, None) if hunk.start is None else (hunk.start + 1, hunk.start + shift + 1)
            row.hunks.append(Hunk(by.step, by.agent, lines, starts[0], starts[1], note))
            shift += len(hunk.new) - len(hunk.old)


def _hunks_of(swaps: list[Swap]) -> list[kinds.Hunk]:
    return [hunk_between(_bare(swap.old), _bare(swap.new)) for swap in swaps]


def _bare(text: str) -> list[str]:
    return [line.removesuffix("\n") for line in lines_of(text)]
