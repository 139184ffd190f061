"""What a script's output shows of files: their lines, or git's diff of them."""

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.commands import git_words
from agent_forensics.analysis.facts.shell import Command
from agent_forensics.analysis.facts.writes.diffs import files_in_diff
from agent_forensics.analysis.facts.writes.kinds import Compared, Shown, Write
from agent_forensics.analysis.facts.writes.listings import bare_lines, numbered_lines

_HEADING = regex(r"(?s)(?:Chunk ID|Exit code|Wall time)\b.{0,400}?\nOutput:\n")
_WRAPPED = ("Command: ", "<untrusted_context>", "Output: ", "New Terminal Output", "(no output", "(Bash comp")
_TAG = regex(r"<[a-z_-]+>\n")  # how programs open a notice of their own
_MARKUP = (".html", ".xml", ".svg", ".vue", ".svelte")
_CUT = regex(r"(?im)^[^ +@-].*(?:truncated|omitted|elided|clipped)|\[cut: ")
_LINE_RANGE = regex(r"(\d{1,7}),(\d{1,7})p")
_PLAIN_OPTIONS = frozenset({"--", "--cached", "--staged", "--no-color", "--no-pager", "--no-ext-diff"})


def shown_by(commands: list[Command], output: str, *, trimmed: bool) -> Shown | None:
    """The lines that a script printed, if all that it does is to print one file or a part of it."""
    first = commands[0]
    if heading := _HEADING.match(output):
        output = output[heading.end() :] if "Total output lines" not in heading[0] else ""
    if not first.operands or output.startswith(_WRAPPED) or any(each.outputs for each in commands):
        return None
    path, options = first.operands[-1], first.words[1:-1]
    if _TAG.match(output) and not path.endswith(_MARKUP):
        return None
    if (first.program, options) in (("nl", ["-ba"]), ("cat", ["-n"])):
        cuts = all(each.program in ("sed", "head", "tail") for each in commands[1:2]) and len(commands) < 3
        return numbered_lines(path, output, whole=len(commands) == 1) if cuts else None
    if len(commands) == 1 and first.program == "cat" and not options and "*" not in path:
        return bare_lines(path, output, trimmed=trimmed)
    prints_part = first.program == "sed" and len(commands) == 1 and len(options) == 2 and options[0] == "-n"
    if prints_part and (span := _LINE_RANGE.fullmatch(options[1])) and int(span[1]):
        to_end = output.endswith("\n") and output.count("\n") <= int(span[2]) - int(span[1])
        return bare_lines(path, output, int(span[1]) - 1, to_end=to_end, trimmed=trimmed)
    return None


def compared_by(commands: list[Command], output: str) -> list[Write]:
    """The files in the output of a `git diff` that ends a script, and that is of the working tree."""
    last = commands[-1]
    if last.program != "git" or git_words(last)[0] != "diff" or last.outputs or _CUT.search(output):
        return []
    operands, gits = git_words(last)[1:], [each.words[1:] for each in commands if each.program == "git"]
    with_index = operands[:1] != ["HEAD"]
    if last.has("--cached", "--staged"):
        if gits[-2:-1] not in ([["add", "-A"]], [["add", "."]], [["add", "--all"]]):
            return []
        with_index = False
    files = files_in_diff(output)
    paths = [new or old for old, new, _ in files]
    named = operands[operands[:1] == ["HEAD"] :]
    # A word that is no part of any path is a branch or a commit.
    if not _PLAIN_OPTIONS.issuperset(word for word in last.words if word.startswith("-")) or not all(
        any(word.rstrip("/") in path or word.endswith(path) for path in paths) for word in named[:1]
    ):
        return []
    return [
        Compared(new or old, hunks, with_index, bool(old), bool(new))
        for old, new, hunks in files
        if hunks and paths.count(new or old) == 1 and (old == new or not (old and new))
    ]
