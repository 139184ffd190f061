"""A script has one exit code, so whether each of its commands ran has to be worked out."""

from typing import Literal

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.checks import tally_of
from agent_forensics.analysis.facts.commands import deeds_of_command, in_place
from agent_forensics.analysis.facts.runs import Run
from agent_forensics.analysis.facts.shell import Command
from agent_forensics.analysis.facts.writes.placing import Place

# These complain under their own name when they fail, so silence shows that they did not.
_QUIET = frozenset({"cd", "mkdir", "cat", "echo", "printf", "tee", "sed", "rm", "mv", "cp", "touch", "chmod"})
_GOES_ON = ("rm", "sed", "touch")  # to its other files, after one that it cannot reach
_COMPLAINT = regex(r"(?m)^(?:Output: |Error: |stderr: )?(?:/\S*/|\(eval\))?(\w*):(.*)")
_BETWEEN_WORDS = regex(r"""[\s:'"`‘’]+""")
_SHELLS = ("bash", "sh", "zsh", "")
_MOST_COMMANDS = 2000


class Outcomes:
    def __init__(self, run: Run, commands: list[Command], places: list[Place]) -> None:
        self._run, self._commands, self.places = run, commands, places
        self._complaints: dict[str, str] = {}
        for program, words in _COMPLAINT.findall(run.output[:20_000]):
            name = "sh" if program in _SHELLS else program
            self._complaints[name] = self._complaints.get(name, "") + _spaced(words)
        self._may_stop = not run.ok and (
            run.exit_code is None or any(each.program in ("set", "exit") for each in commands)
        )

    def blames(self, command: Command, path: str) -> bool:
        """Whether the command or the shell complained of this path, or the command of none in particular."""
        own = self._complaints.get(command.program, "")
        if own and not self._names_a_file(command):
            return command.program in _QUIET
        return bool(path) and _spaced(path) in own + self._complaints.get("sh", "")

    def of(self, at: int) -> Literal["yes", "no", "maybe"]:
        commands, place, run = self._commands, self.places[at], self._run
        if run.doubtful:  # words in answer to a script that prints nothing are a refusal
            return "no" if all(map(_is_silent, commands)) else "maybe"
        if not place.certain or at > _MOST_COMMANDS:
            return "maybe"
        in_last_line = place.statement == self.places[-1].statement and self.places[-1].certain
        if (run.ok and in_last_line) or (
            commands[at].program in _GOES_ON and self._names_a_file(commands[at])
        ):
            return "yes"
        line = [n for n in range(at) if self._may_stop or self.places[n].statement == place.statement]
        before = [commands[n] for n in line if not commands[n].piped]
        failed = (each for each in before if any(self.blames(each, path) for path in _named(each)))
        if (not run.ok and at == len(commands) - 1) or (not self._may_stop and any(failed)):
            return "no"
        if all(each.program in _QUIET for each in before):
            return "yes"
        later = commands[at + 1 :] if in_last_line or self._may_stop else []
        tested_later = any(map(_tests, later)) and not any(map(_tests, commands[:at]))
        return "yes" if tested_later and tally_of(run.output) else "maybe"

    def _names_a_file(self, command: Command) -> bool:
        own = self._complaints.get(command.program, "")
        return bool(own) and any(_spaced(word) in own for word in command.operands if word)


def _spaced(text: str) -> str:
    """So that `a.py` is not found in a complaint of `data.py`."""
    return _BETWEEN_WORDS.sub(" ", f" {text} ")


def _is_silent(command: Command) -> bool:
    if command.program in ("cat", "echo", "printf", "tee", "sed"):
        return bool(command.outputs) or command.piped or in_place(command)
    return command.program in _QUIET


def _named(command: Command) -> list[str]:
    return command.operands + [path for path, _ in command.outputs]


def _tests(command: Command) -> bool:
    return any(deed.effect == "test" for deed in deeds_of_command(command))
