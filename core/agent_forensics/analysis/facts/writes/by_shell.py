"""What the commands of a script did to files, as far as the script and its output show."""

import posixpath
from itertools import pairwise
from typing import Literal

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.checks import tally_of
from agent_forensics.analysis.facts.commands import deeds_of_command, git_words, in_place
from agent_forensics.analysis.facts.edits import edits_by_command
from agent_forensics.analysis.facts.runs import UNKNOWN_FOLDER, Run
from agent_forensics.analysis.facts.shell import Command, commands_in
from agent_forensics.analysis.facts.writes.diffs import writes_in_patch
from agent_forensics.analysis.facts.writes.kinds import (
    Delete,
    Enter,
    Folder,
    Move,
    Revert,
    Rewrite,
    Sed,
    Shown,
    Splice,
    Swap,
    Unseen,
    Whole,
    Write,
)
from agent_forensics.analysis.facts.writes.listings import bare_lines, numbered_lines
from agent_forensics.analysis.facts.writes.placing import Place, places_of

# These complain under their own name when they fail, so silence shows that they did not.
_QUIET = frozenset({"cd", "mkdir", "cat", "echo", "printf", "tee", "sed", "rm", "mv", "cp", "touch", "chmod"})
_COMPLAINT = regex(r"(?m)^(?:Output: |Error: |stderr: )?(?:/\S*/|\(eval\))?(\w*):(.*)")
_SHELLS = ("bash", "sh", "zsh", "")
_FORMATS = regex(
    r"(?:black|isort|rustfmt|autopep8|yapf|gofmt -\w*w|clang-format -i|(?:cargo|go|terraform|deno) fmt"
    r"|(?:ruff|mix|dotnet|dart|make|\w+ run) (?:format|fmt)|pre-commit run|.* --(?:fix|write))\b"
)
_WRITES_IN_CODE = regex(r"""\.write(?:_text|_bytes|lines)?\(|writeFile|open\([^()\n]{1,200}, ?["'][wa]""")
_HEADING = regex(r"(?s)(?:Chunk ID|Exit code|Wall time)\b.{0,400}?\nOutput:\n")
_WRAPPED = ("Command: ", "<untrusted_context>", "Output: ", "New Terminal Output", "(no output", "(Bash comp")
_LINE_RANGE = regex(r"(\d{1,7}),(\d{1,7})p")
_EXPANDED = "the shell filled in part of the text, and the result is not on record"
_MOST_COMMANDS = 2000


def writes_by_run(run: Run, *, patches: bool) -> list[Write]:
    """Without `patches`, those of `apply_patch` are left out, as the result has them with line numbers."""
    commands = commands_in(run.script)
    own = [command for command in commands if command.program != "cd"]
    if not any(map(_may_matter, commands)):
        return []
    outcomes = _Outcomes(run, commands, list(places_of(run.script, commands)))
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
        if run.ok and command is own[0] and (shown := _shown(own, run.output)):
            made = [shown]
        for write in (each for each in made if not outcomes.blames(command, each.path)):
            if ran == "maybe" and not isinstance(write, Shown | Rewrite | Folder | Revert):
                write = Unseen(
                    write.path, "the record does not show whether the command ran", _swaps(command)
                )
            write.path = _under(folder, write.path)
            if isinstance(write, Move):
                write.to = _under(folder, write.to)
            writes.append(write)
    left_in = next(folder for end, folder in reversed(folders) if end >= len(run.script.rstrip()))
    return writes + [Enter(left_in)] * (left_in != run.folder)


class _Outcomes:
    """A script has one exit code, so whether each of its commands ran has to be worked out."""

    def __init__(self, run: Run, commands: list[Command], places: list[Place]) -> None:
        self._run, self._commands, self.places = run, commands, places
        self._complaints: dict[str, str] = {}
        for program, words in _COMPLAINT.findall(run.output[:20_000]):
            name = "sh" if program in _SHELLS else program
            self._complaints[name] = f"{self._complaints.get(name, '')}{words}\n"
        self._may_stop = not run.ok and (
            run.exit_code is None or any(each.program in ("set", "exit") for each in commands)
        )

    def blames(self, command: Command, path: str) -> bool:
        """Whether the command or the shell complained of this path, or the command of none in particular."""
        own = self._complaints.get(command.program, "")
        if own and not any(word in own for word in command.operands if word):
            return command.program in _QUIET
        return bool(path) and path in own + self._complaints.get("sh", "")

    def of(self, at: int) -> Literal["yes", "no", "maybe"]:
        commands, place, run = self._commands, self.places[at], self._run
        if not place.certain or at > _MOST_COMMANDS:
            return "maybe"
        line = [n for n in range(at) if self._may_stop or self.places[n].statement == place.statement]
        before = [commands[n] for n in line if not commands[n].piped]
        in_last_line = place.statement == self.places[-1].statement and self.places[-1].certain
        if run.ok and in_last_line:
            return "yes"
        failed = (each for each in before if any(self.blames(each, path) for path in _named(each)))
        if (not run.ok and at == len(commands) - 1) or (not self._may_stop and any(failed)):
            return "no"
        if all(each.program in _QUIET for each in before):
            return "yes"
        later = commands[at + 1 :] if in_last_line or self._may_stop else []
        tested_later = any(map(_tests, later)) and not any(map(_tests, commands[:at]))
        return "yes" if tested_later and tally_of(run.output) else "maybe"


def _may_matter(command: Command) -> bool:
    return bool(command.outputs) or command.program not in ("ls", "grep", "rg", "find", "echo", "pytest")


def _named(command: Command) -> list[str]:
    return command.operands + [path for path, _ in command.outputs]


def _tests(command: Command) -> bool:
    return any(deed.effect == "test" for deed in deeds_of_command(command))


def _under(folder: str, path: str) -> str:
    return path if path.startswith(("~", "$")) else posixpath.join(folder, path)


def _swaps(command: Command) -> list[Swap]:
    return [Swap(edit.old or "", edit.new) for edit in edits_by_command(command)[:1]]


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
    if text is not None:
        return [
            Splice(path, text) if adds else Whole(path, text) for path, adds in outputs if path[:5] != "/dev/"
        ]
    why = (
        _EXPANDED
        if command.stdin or program in ("echo", "printf")
        else "a command's output was written to it"
    )
    unseen: list[Write] = [Unseen(path, why, _swaps(command)) for path, _ in outputs if path[:5] != "/dev/"]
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
    return [Rewrite("")] if program[4:] in ("pull", "merge", "rebase", "cherry-pick", "revert", "am") else []


def _by_other(command: Command) -> list[Write]:
    formats = _FORMATS.match(command.line) and not command.has("--check", "--diff")
    inline = command.stdin or (command.words[-1] if command.has("-c", "-e") else "")
    in_find = command.program == "find" and any(word in ("-delete", "-exec") for word in command.words)
    return [Rewrite("")] if formats or in_find or _WRITES_IN_CODE.search(inline) else []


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
        return [Sed(path, scripts, bool(options & {"-E", "-r", "-Ei"}), _swaps(command)) for path in paths]
    return [
        Unseen(path, "the lines that the command changed are not on record", _swaps(command))
        for path in paths
    ]


def _shown(commands: list[Command], output: str) -> Shown | None:
    """The lines that a script printed, if all that it does is to print one file or a part of it."""
    first = commands[0]
    if heading := _HEADING.match(output):
        output = output[heading.end() :] if "Total output lines" not in heading[0] else ""
    if not first.operands or output.startswith(_WRAPPED) or any(each.outputs for each in commands):
        return None
    path, options = first.operands[-1], first.words[1:-1]
    if (first.program, options) in (("nl", ["-ba"]), ("cat", ["-n"])):
        cuts = all(each.program in ("sed", "head", "tail") for each in commands[1:2]) and len(commands) < 3
        return numbered_lines(path, output, whole=len(commands) == 1) if cuts else None
    # Some programs trim what a command printed, and most files end with a line end.
    text = output if output.endswith("\n") or not output else f"{output}\n"
    if len(commands) == 1 and first.program == "cat" and not options and "*" not in path:
        return bare_lines(path, text)
    span = (
        _LINE_RANGE.fullmatch(options[1])
        if first.program == "sed" and options[:1] == ["-n"] and options[1:]
        else None
    )
    if len(commands) == 1 and span and int(span[1]):
        to_end = output.endswith("\n") and text.count("\n") <= int(span[2]) - int(span[1])
        return bare_lines(path, text, int(span[1]) - 1, to_end=to_end)
    return None
