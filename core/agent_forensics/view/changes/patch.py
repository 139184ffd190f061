"""A session's changes as one patch for `git apply`, with nothing in it that the record does not bear out."""

from typing import NamedTuple

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.facts.writes.kinds import Hunk
from agent_forensics.view.changes import caveats_of
from agent_forensics.view.changes.lines import is_exact
from agent_forensics.view.changes.tracked import Tracked
from agent_forensics.view.changes.workspace import Workspace

_NO_FILE = "/dev/null"


class Patch(NamedTuple):
    """`text` is exact, so it has not passed through `visible`."""

    text: str
    left_out: dict[str, str]  # why, by path
    notes: list[str]


def patch_of(session: Session) -> Patch:
    """From the files as the session found them to the files as it left them."""
    workspace = Workspace(session)
    files = [file for file in workspace.files if file.state not in ("undone", "temporary")]
    diffs = {file: [diff for diff in (*file.earlier, file.contents.net()) if diff] for file in files}
    flaws = {file: why for file in files if (why := _flaw(file, diffs[file]))}
    # A file can take another's first path only if that one is moved or deleted by the patch too.
    takers = {file.row.path: file for file in files if file.exists}
    waiting = list(flaws)
    while waiting:
        if (taker := takers.get(waiting.pop().first_path)) and taker not in flaws:
            flaws[taker] = "it takes the place of a file that is left out"
            waiting.append(taker)
    kept = sorted((file for file in files if file not in flaws), key=lambda f: (f.exists, not f.existed))
    notes = caveats_of(session, workspace)
    if kept and workspace.root and not workspace.root_is_stated:
        notes.append(f"The record names no working folder, so paths are from {workspace.root}.")
    if kept and workspace.root[2:3] == ":":
        notes.append("Few agents record carriage returns, so on Windows git may need --ignore-whitespace.")
    for file in kept:
        if file.existed is None:
            notes.append(f"{file.row.path} is taken to be new; git refuses the patch if it is already there.")
        if file.contents.end_assumed and any(hunk.at_end for diff in diffs[file] for hunk in diff):
            notes.append(f"{file.first_path} is taken to end with a line end; git refuses the patch if not.")
        if file.from_git:
            notes.append(
                f"{file.row.path} is as git diff showed it at step {file.from_git}, "
                "with any change that was uncommitted before the session."
            )
        if file.by_context:
            notes.append(f"{file.row.path} has edits without line numbers, placed by their context alone.")
    text = "".join(_section(file, diffs[file]) for file in kept)
    left_out = {path: why for file, why in flaws.items() for path in (file.first_path, file.row.path)}
    return Patch(text, left_out, notes)


def _flaw(file: Tracked, diffs: list[list[Hunk]]) -> str:
    paths = [file.first_path] * bool(file.existed) + [file.row.path] * file.exists
    if any(path[0] in "/~" or {"..", ".git"} & set(path.lower().split("/")) for path in paths):
        return "it is not among the files of the working folder"
    if file.lost:
        return file.lost
    if not all(is_exact(path) and not {"$", "*", "?", "`"} & set(path) and path != "." for path in paths):
        return "its name is not on record"
    hunks = [hunk for diff in diffs for hunk in diff]
    if not all(is_exact(line) for hunk in hunks for line in hunk.lines):
        return "lines that were changed are masked or cut in the record"
    if any(hunk.lines[-1][0] != " " and not hunk.at_end for hunk in hunks):
        return "the line after an edit is masked or not on record, and git needs it"
    return ""


def _section(file: Tracked, diffs: list[list[Hunk]]) -> str:
    old, new = (
        file.first_path if file.existed else file.row.path,
        file.row.path if file.exists else file.first_path,
    )
    text = ""
    for hunks in diffs or [[]]:
        a, b = _quoted(f"a/{old}"), _quoted(f"b/{new}")
        text += f"diff --git {a} {b}\n"
        if not file.existed:
            text, a = f"{text}new file mode 100644\n", _NO_FILE
        elif not file.exists:
            text, b = f"{text}deleted file mode 100644\n", _NO_FILE
        elif old != new:
            text += f"rename from {_quoted(old)}\nrename to {_quoted(new)}\n"
        text += f"--- {a}\n+++ {b}\n{_hunks(hunks)}" if hunks else ""
        old = new
    return text


def _hunks(hunks: list[Hunk]) -> str:
    """git ties a hunk at line 1 to the top of the file, so one that has no number is put at line 2."""
    parts, shift, stop = [], 0, 1
    for hunk in hunks:
        old, new = len(hunk.old), len(hunk.new)
        start = stop if hunk.start is None else hunk.start
        parts.append(f"@@ -{start + bool(old)},{old} +{start + shift + bool(new)},{new} @@\n")
        parts += (
            line if line[-1] == "\n" else f"{line}\n\\ No newline at end of file\n" for line in hunk.lines
        )
        shift, stop = shift + new - old, start + old
    return "".join(parts)


def _quoted(path: str) -> str:
    """As git spells a name that has a space, a quote or a control character."""
    if path.isprintable() and not {" ", '"', "\\"} & set(path):
        return path
    spelled = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}" for byte in path.encode()
    )
    return f'"{"".join(spelled)}"'
