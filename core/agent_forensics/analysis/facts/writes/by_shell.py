"""What the commands of a script did to files, as far as the script and its output show."""

import posixpath
from itertools import pairwise

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.commands import git_words, in_place
from agent_forensics.analysis.facts.runs import UNKNOWN_FOLDER, Run
from agent_forensics.analysis.facts.shell import Command, commands_in
from agent_forensics.analysis.facts.writes.diffs import writes_in_patch
from agent_forensics.analysis.facts.writes.kinds import (
    Delete,
    Enter,
    Folder,
    Move,
    Ran,
    Revert,
    Rewrite,
    Sed,
    Shown,
    Splice,
    Staged,
    Swap,
    Unseen,
    Whole,
    Write,
)
from agent_forensics.analysis.facts.writes.outcomes import Outcomes
from agent_forensics.analysis.facts.writes.placing import Place, places_of
from agent_forensics.analysis.facts.writes.printouts import compared_by, shown_by

_FORMATS = regex(
    r"(?:black|isort|rustfmt|autopep8|yapf|gofmt -\w*w|clang-format -i|(?:cargo|go|terraform|deno) fmt"
    r"|(?:ruff|mix|dotnet|dart|make|\w+ run) (?:format|fmt)|pre-commit run|.* --(?:fix|write))\b"
)
WRITES_IN_CODE = regex(
    r"""\.write_(?:text|bytes)\(|writeFile|open\([^()\n]{1,200}, ?(?:mode=)?["'](?:[wa]|r\+)|\bsed -i"""
)
_EXPANDED = "the shell filled in part of the text, and the result is not on record"
_INTERPRETERS = ("python", "node", "ruby", "perl", "bash", "sh")


def writes_by_run(run: Run, *, patches: bool) -> list[Write]:
    """Without `patches`, those of `apply_patch` are left out, as the result has them with line numbers."""
    commands = commands_in(run.script)
    own = [command for command in commands if command.program != "cd"]
    if not any(map(_may_matter, commands)):
        return []
    outcomes = Outcomes(run, commands, list(places_of(run.script, commands)))
    writes: list[Write] = []
    folders = [(len(run.script) * 4, run.folder)]  # by where the subshell that each is for ends
    for at, (command, place) in enumerate(zip(commands, outcomes.places, strict=True)):
        while len(folders) > 1 and command.at >= folders[-1][0]:
            folders.pop()
        folder, ran = folders[-1][1], outcomes.of(at)
        if ran == "no" or (command.program == "apply_patch" and not patches):
            continue
        if command.program in ("cd", "pushd", "popd"):
            known = ran == "yes" and place.words and len(place.words) == 2 and place.words[1] != "-"
            folders.append((place.scope, _under(folder, command.words[1]) if known else UNKNOWN_FOLDER))
            continue
        fed = _text(commands[at - 1], outcomes.places[at - 1]) if at and commands[at - 1].piped else None
        made = _writes(command, place, place.document if command.stdin else fed)
        if run.ok and command is own[0] and (shown := shown_by(own, run.output, trimmed=run.trimmed)):
            made = [shown]
        for write in (each for each in made if not outcomes.blames(command, each.path)):
            if ran == "maybe" and not isinstance(write, Shown | Rewrite | Folder | Revert | Ran | Staged):
                write = Unseen(
                    write.path,
                    "the record does not show whether the command ran",
                    _swaps(command),
                    command.line,
                )
            write.path = _under(folder, write.path)
            if isinstance(write, Move):
                write.to = _under(folder, write.to)
            writes.append(write)
    left_in = next(folder for end, folder in reversed(folders) if end >= len(run.script.rstrip()))
    return writes + compared_by(commands, run.output) + [Enter(left_in)] * (left_in != run.folder)


def _may_matter(command: Command) -> bool:
    return bool(command.outputs) or command.program not in ("ls", "grep", "rg", "find", "echo", "pytest")


def _under(folder: str, path: str) -> str:
    return path if path.startswith(("~", "$")) else posixpath.join(folder, path)


def _swaps(command: Command) -> list[Swap]:
    """The text of a here-document. The words of `sed` or `echo` are no lines of the file."""
    return [Swap("", command.stdin)] if command.stdin and command.program in ("cat", "tee") else []


def _writes(command: Command, place: Place, stdin: str | None) -> list[Write]:
    program = command.program
    operands = Command(place.words or command.words).operands
    if program == "git":
        verb, *operands = git_words(command)
        program = verb if verb in ("mv", "rm") else f"git {verb}"
    if program in ("apply_patch", "patch", "git apply"):
        reverses = command.has("-R", "--reverse", "--check", "--dry-run", "--cached", "--stat")
        patch = stdin or (place.words or [""])[-1]
        return (not reverses and writes_in_patch(patch)) or [Rewrite("")]
    if program in ("rm", "unlink"):
        return [] if command.has("--cached") else [Delete(path) for path in operands]
    if program in ("mv", "cp") and len(operands) > 1:
        if not place.words or command.has("-t", "-n", "-i", "-u", "--target-directory"):
            return [
                Unseen(path, "the record does not show which files were moved or copied") for path in operands
            ]
        to = operands[-1] + "/" * (len(operands) > 2)
        return [Move(path, to, program == "cp") for path in operands[:-1]]
    if program in ("mkdir", "touch"):
        return [Folder(path) if program == "mkdir" else Splice(path, "") for path in operands]
    if in_place(command):
        return _in_place(command, place)
    outputs = command.outputs + [
        (path, command.has("-a", "--append")) for path in operands if program == "tee"
    ]
    text = (
        stdin if program in ("cat", "tee") and (program == "tee" or not operands) else _text(command, place)
    )
    if program == "sort" and "-o" in command.words[:-1]:
        outputs.append((command.words[command.words.index("-o") + 1], False))
    if text is not None:
        return [
            Splice(path, text) if adds else Whole(path, text) for path, adds in outputs if path[:5] != "/dev/"
        ]
    why = (
        _EXPANDED
        if command.stdin or program in ("echo", "printf")
        else "a command's output was written to it"
    )
    unseen: list[Write] = [
        Unseen(path, why, _swaps(command), command.line) for path, _ in outputs if path[:5] != "/dev/"
    ]
    return unseen + (
        _by_git(command, program, operands) if program.startswith("git ") else _by_other(command)
    )


def _by_git(command: Command, program: str, operands: list[str]) -> list[Write]:
    if program == "git stash" and operands[:1] not in (["list"], ["show"], ["drop"], ["clear"]):
        return [Revert("", -1 if operands[:1] in (["pop"], ["apply"]) else 1)]
    if program in ("git checkout", "git restore") and not command.has("-b", "-B", "--staged"):
        return [Revert(path) for path in operands]
    if (program == "git reset" and command.has("--hard")) or (
        program == "git clean" and not command.has("-n")
    ):
        return [Revert("")]
    if program[4:] in ("pull", "merge", "rebase", "cherry-pick", "revert", "am"):
        return [Rewrite(""), Staged("", commits=True)]
    return [Staged("", program != "git add")] if program[4:] in ("add", "commit", "switch", "reset") else []


def _by_other(command: Command) -> list[Write]:
    formats = _FORMATS.match(command.line) and not command.has("--check", "--diff")
    inline = command.stdin or (command.words[-1] if command.has("-c", "-e") else "")
    in_find = command.program == "find" and not {"-delete", "-i", "rm", "mv"}.isdisjoint(command.words)
    if formats or in_find or WRITES_IN_CODE.search(inline):
        return [Rewrite("", inline)]
    if command.program.rstrip("0123456789.") in _INTERPRETERS and not inline:
        return [Ran(path) for path in command.operands[:1]]
    return [Ran(command.words[0])] if command.words[0].startswith("./") else []


def _text(command: Command, place: Place) -> str | None:
    """What a command prints, where its words alone decide that."""
    words = (place.words or [""])[1:]
    if command.program == "cat" and not command.operands:
        return place.document
    if command.program == "echo" and place.words and not any("\\" in word for word in words):
        options = words[:1] if words[:1] in (["-n"], ["-e"]) else []
        return " ".join(words[len(options) :]) + "\n" * (options != ["-n"])
    if command.program == "printf" and len(words) == 1:
        text = words[0].replace("\\n", "\n").replace("\\t", "\t").replace("\\r", "\r")
        return None if "\\" in text or "%" in text else text
    return None


def _in_place(command: Command, place: Place) -> list[Write]:
    words = [word for word in (place.words or command.words)[1:] if word]
    scripts = [word for before, word in pairwise(words) if before == "-e"]
    operands = [word for word in words if not word.startswith("-") and word not in scripts]
    scripts, paths = (scripts, operands) if scripts else (operands[:1], operands[1:])
    options = {word for word in words if word.startswith("-")}
    if command.program == "sed" and place.words and options <= {"-i", "-e", "-E", "-r", "-Ei", "--in-place"}:
        return [Sed(path, scripts, bool(options & {"-E", "-r", "-Ei"}), command.line) for path in paths]
    return [
        Unseen(path, "the lines that the command changed are not on record", [], command.line)
        for path in paths
    ]
