"""Works out which lines a write changed. Each function raises `Unplaced` where the record does not say."""

from agent_forensics.analysis.facts.writes.kinds import Hunk, Sed, Splice, Swap, lines_of
from agent_forensics.analysis.facts.writes.sed import sed_commands
from agent_forensics.view.changes.contents import Contents
from agent_forensics.view.changes.lines import UNKNOWN, Change, alike

NOT_SHOWN = "the lines around the edit are not on record"


class Unplaced(Exception):
    """Says why, in a few words."""


class Outdated(Unplaced):
    """The file is not as the record had left it."""


def by_swaps(contents: Contents, swaps: list[Swap]) -> list[Change]:
    """A tool that replaces one occurrence refuses if there are more, so one in the known lines is the one."""
    text = before = "".join(contents.now)
    first = len(text)  # of the characters that any swap touched
    for old, new, every in swaps:
        if every and not contents.is_whole:
            raise Unplaced("text was replaced throughout a file that is only partly on record")
        if not old or old not in text or (not every and text.count(old) > 1):
            raise Unplaced(NOT_SHOWN)
        first = min(first, text.index(old))
        text = text.replace(old, new)
    start = before.count("\n", 0, first)
    old_lines, new_lines = contents.now[start:], lines_of(text[before.rfind("\n", 0, first) + 1 :])
    if contents.ended and UNKNOWN not in old_lines:
        return [Change(start, len(contents.now), new_lines)]
    # The unknown lines are the same ones before and after, unless a swap joined a line to one of them.
    old_lines, new_lines = [*old_lines, UNKNOWN], [*new_lines, UNKNOWN]
    joined = not contents.ended and text[-1:] not in ("", "\n")
    if joined or old_lines.count(UNKNOWN) != new_lines.count(UNKNOWN):
        raise Unplaced(NOT_SHOWN)
    changes, here, there = [], 0, 0
    while here < len(old_lines):
        stop, end = old_lines.index(UNKNOWN, here), new_lines.index(UNKNOWN, there)
        if stop > here or end > there:
            changes.append(Change(start + here, start + stop, new_lines[there:end]))
        here, there = stop + 1, end + 1
    return changes


def learn_hunks(contents: Contents, hunks: list[Hunk]) -> None:
    """Takes the old side of a numbered diff."""
    for hunk in hunks:
        old, signs = hunk.old, {line[0] for line in hunk.lines}
        # A diff that gives context at all gives some after a change, unless the file ends there.
        has_context = " " in signs or not hunk.start
        ends = (has_context and hunk.lines[-1][0] != " ") or any(
            line[-1] != "\n" for line in old[-1:] if line
        )
        if not contents.learn(hunk.start or 0, old, to_end=ends):
            raise Outdated("it was changed in a way that the record does not show")
        if old and ends:
            contents.end_as(old[-1])


def by_hunks(contents: Contents, hunks: list[Hunk]) -> list[Change]:
    """The context of a hunk is taken from the file, as a diff may have altered it."""
    changes: list[Change] = []
    for hunk in hunks:
        start = at = hunk.start or 0
        if changes and start < changes[-1].stop:
            raise Unplaced("the hunks of its diff overlap")
        new = []
        for line in hunk.lines:
            if line[0] != "-":
                new.append(line[1:] if line[0] == "+" else contents.now[at])
            at += line[0] != "+"
        changes.append(Change(start, at, new))
    return changes


def by_swaps_and_hunks(contents: Contents, swaps: list[Swap], hunks: list[Hunk]) -> list[Change]:
    """The diff gives the place, and the arguments the exact text.

    Claude Code's diffs have spaces for tabs, opencode's lack the indentation that their lines share, and most
    have no carriage returns.
    """
    learn_hunks(contents, hunks)
    recorded = by_hunks(contents, hunks)
    olds = [
        (contents.now[start:stop], hunk.old) for (start, stop, _), hunk in zip(recorded, hunks, strict=True)
    ]
    crlf = any(line.endswith("\r\n") for known, _ in olds for line in known)
    if crlf and not any("\r" in old + new for old, new, _ in swaps):
        swaps = [
            Swap(old.replace("\n", "\r\n"), new.replace("\n", "\r\n"), every) for old, new, every in swaps
        ]
    if len(swaps) == 1 or len(hunks) == 1:
        exact = [Change(at, stop, _swapped(contents.now[at:stop], swaps)) for at, stop, _ in recorded]
        if all(_agree(one.new, other.new) for one, other in zip(exact, recorded, strict=True)):
            return exact
    try:
        exact = by_swaps(contents, swaps)
        if _agree(_applied(contents.now, exact), _applied(contents.now, recorded)):
            return exact
    except Unplaced:
        pass
    given = {line for swap in swaps for line in swap.new.splitlines()}
    indented = {line.strip() for line in given if line.strip() and line != line.lstrip()}
    added = [line[1:].rstrip("\n") for hunk in hunks for line in hunk.lines if line[0] == "+"]
    shifted = any(line.strip() in indented and not _ends_with_any(line, given) for line in added)
    if shifted or any(known != shown for known, shown in olds):
        raise Unplaced("the recorded diff has other indentation or line ends than the file")
    return recorded


def located(contents: Contents, hunks: list[Hunk]) -> list[Hunk]:
    """Hunks without numbers, each at the first place after the last where its lines are known to be."""
    placed, at = [], 0
    bare = [line.strip() for line in contents.now]
    for hunk in hunks:
        old = [line.strip() for line in hunk.old]
        for anchor in hunk.anchors:
            at = _find(bare, [anchor], at) + 1
        if not old or hunk.at_end:  # lines with no context are appended
            at = len(bare) - len(old) if contents.ended else -1
        try:
            at = _find(contents.now, hunk.old, at)
        except Unplaced:  # `apply_patch` then looks for lines that differ only in their spaces
            at = _find(bare, old, at)
        placed.append(hunk._replace(start=at))
        at += len(old)
    return placed


def by_splice(contents: Contents, splice: Splice) -> list[Change]:
    size = len(contents.now)
    if splice.start is None or splice.stop is None:
        if not (contents.ended and contents.has(max(size - 1, 0), size)):
            raise Unplaced("text was appended, and the end of the file is not on record")
        return [Change(max(size - 1, 0), size, lines_of("".join(contents.now[-1:]) + splice.text))]
    start, stop = splice.start, min(splice.stop, size) if contents.ended else splice.stop
    if not contents.has(start, stop) or (start and not contents.now[start - 1].endswith("\n")):
        raise Unplaced(NOT_SHOWN)
    return [Change(start, stop, lines_of(splice.text))]


def by_sed(contents: Contents, sed: Sed) -> list[Change]:
    if (commands := sed_commands(sed.scripts, extended=sed.extended)) is None:
        raise Unplaced("the lines that the command changed are not on record")
    lines = contents.now.copy()
    edited: set[int] = set()
    for command in commands:
        start, stop = command.span or (0, len(lines))
        stop = min(stop, len(lines)) if contents.ended else stop
        if not (contents.has(min(start, stop), stop) and (command.span or contents.ended)):
            raise Unplaced("the lines that the command worked on are not on record")
        for at, text in list(command.edits(lines)):
            lines[at] = text
            edited.add(at)
    return [Change(at, at + 1, lines_of(lines[at])) for at in sorted(edited)]


def undone(lines: list[str], hunks: list[Hunk]) -> list[str] | None:
    """What a file held before a diff, given what it holds after; None if the diff did not make that."""
    old: list[str] = []
    at = 0
    for hunk in hunks:
        between = (hunk.start or 0) - len(old)
        old, at = old + lines[at : at + between], at + between
        if between < 0 or not _agree(lines[at : at + len(hunk.new)], hunk.new):
            return None
        for line in hunk.lines:
            if line[0] != "+":
                old.append(line[1:] if line[0] == "-" else lines[at])
            at += line[0] != "-"
    return old + lines[at:]


def _swapped(lines: list[str], swaps: list[Swap]) -> list[str]:
    text = "".join(lines)
    for old, new, _ in swaps:
        text = text.replace(old, new) if old else text
    return lines_of(text)


def _applied(lines: list[str], changes: list[Change]) -> list[str]:
    lines = lines.copy()
    for start, stop, new in reversed(changes):
        lines[start:stop] = new
    return lines


def _agree(one: list[str], other: list[str]) -> bool:
    return one == other or (len(one) == len(other) and all(map(alike, one, other)))


def _ends_with_any(line: str, given: set[str]) -> bool:
    """The first line of a swap may start in the middle of the file's indentation."""
    return any(line[at:] in given for at in range(len(line) - len(line.lstrip())))


def _find(lines: list[str], wanted: list[str], start: int) -> int:
    text = "\1".join(["", *lines[start:], ""])
    found = text.find("\1".join(["", *wanted, ""])) if start >= 0 else -1
    if found < 0:
        raise Unplaced(NOT_SHOWN)
    return start + text.count("\1", 0, found)
