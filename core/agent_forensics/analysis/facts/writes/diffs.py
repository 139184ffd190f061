"""Unified diffs and `apply_patch` envelopes, as the writes that they make."""

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.writes.kinds import (
    Delete,
    Hunk,
    Move,
    Patch,
    Unseen,
    Whole,
    Write,
    lines_of,
)

_RANGES = regex(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@")
_ENVELOPED = regex(r"(?m)^\*\*\* (Update|Add|Delete) File: (.+)\n")
_FILE = regex(r"(?m)^--- (?:a/)?([^\t\n]+).*\n\+\+\+ (?:b/)?([^\t\n]+).*\n(?=@@ )")
_NO_FILE = "/dev/null"


def hunks_in(diff: str) -> list[Hunk] | None:
    """None if a hunk has other lines than it says it has, as when some were cut or masked."""
    hunks: list[Hunk] = []
    old = new = 0  # the lines still to come
    for line in lines_of(diff if diff.endswith("\n") else f"{diff}\n"):
        if line[0] == "\\" and hunks and hunks[-1].lines:
            hunks[-1].lines[-1] = hunks[-1].lines[-1].removesuffix("\n")
        elif old or new:
            line = " \n" if line == "\n" else line
            old, new = old - (line[0] != "+"), new - (line[0] != "-")
            if line[0] not in " +-" or min(old, new) < 0:
                return None
            hunks[-1].lines.append(line)
        elif ranges := _RANGES.match(line):
            old, new = int(ranges[2] or 1), int(ranges[3] or 1)
            hunks.append(Hunk([], max(int(ranges[1]) - bool(old), 0)))
        elif line[0] in "+-" and hunks:
            return None
    return None if old or new else hunks


def writes_in_patch(patch: str) -> list[Write]:
    """A unified diff is applied wherever its context fits, so its line numbers are left out."""
    if "*** Begin Patch" in patch:
        parts = _ENVELOPED.split(patch.rpartition("*** End Patch")[0] or patch)[1:]
        files = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        return [write for verb, path, body in files for write in _enveloped(verb, path.strip(), body)]
    writes: list[Write] = []
    for old, new, hunks in files_in_diff(patch):
        if not hunks:
            writes.append(Unseen(new or old, "its diff is not whole"))
        elif not old:
            writes.append(Whole(new, "".join(hunks[0].new), True))
        elif not new:
            writes.append(Delete(old, hunks))
        else:
            writes.append(Patch(new, [hunk._replace(start=None) for hunk in hunks]))
    return writes


def files_in_diff(diff: str) -> list[tuple[str, str, list[Hunk] | None]]:
    """Each file's old path, new path and hunks. A path is empty where there is no such file."""
    parts = _FILE.split(diff)[1:]
    paths = ["" if path == _NO_FILE else path for path in parts]
    return list(zip(paths[::3], paths[1::3], map(hunks_in, parts[2::3]), strict=True))


def _enveloped(verb: str, path: str, body: str) -> list[Write]:
    lines = lines_of(body)
    if verb == "Delete":
        return [Delete(path)]
    if verb == "Add":
        return [Whole(path, "".join(line[1:] for line in lines if line[0] == "+"), True)]
    hunks, moves = [Hunk([])], []
    for line in lines:
        if line.startswith("*** Move to: "):
            moves.append(Move(path, line.partition(": ")[2].strip()))
        elif line.startswith("*** End of File"):
            hunks[-1] = hunks[-1]._replace(at_end=True)
        elif line.startswith("@@"):
            anchors = () if hunks[-1].lines else hunks.pop().anchors
            anchor = "" if _RANGES.match(line) else line[2:].strip()
            hunks.append(Hunk([], anchors=(*anchors, anchor) if anchor else anchors))
        elif line[0] in " +-\n":
            hunks[-1].lines.append(" \n" if line == "\n" else line)
    changed = [hunk for hunk in hunks if hunk.lines]
    return [*([Patch(path, changed)] if changed else []), *moves]
