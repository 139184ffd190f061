"""The shell commands of an action, each with its exit code and what it printed."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.printed import exit_code_in
from agent_forensics.analysis.facts.results import EXIT_KEYS
from agent_forensics.analysis.payloads import plain
from agent_forensics.analysis.session.describe import field_of

_FOLDER_KEYS = ("workdir", "cwd", "dir_path", "directory", "working_directory", "working_dir")
_FOLDER_IN_CODE = regex(r"""\bworkdir["']?: ?(?:["'`]([^"'`\n]*))?""")
_TAGGED = regex(r"\s*(?:<returncode>-?\d+</returncode>\s*)?<output>\n")
_TERSE = 60  # characters; a program that turns a command away says why at greater length
UNKNOWN_FOLDER = "$PWD"


class Run(NamedTuple):
    """One script. A call has several where its result lists them."""

    script: str
    exit_code: int | None
    output: str
    ok: bool  # by its exit code, or else by the call's status
    folder: str = ""  # where the call asked for it to be run
    doubtful: bool = False  # it lacks the exit code that its tool gives, so it may have been turned away
    trimmed: bool = True  # its tool may have cut off the output's last line end


def runs_in(actions: Iterable[Action]) -> dict[Action, list[Run]]:
    """The runs of each call, of which one that is no shell command has none."""
    found = {action: _runs_of(action) for action in actions if action.is_call}
    coded = {action.name for action, runs in found.items() if any(run.exit_code == 0 for run in runs)}
    exact = {action.name for action, runs in found.items() if any(run.output[-1:] == "\n" for run in runs)}
    for action, runs in found.items():
        runs[:] = [run._replace(trimmed=action.name not in exact) for run in runs]
        uncoded = action.name in coded and len(runs) == 1 and runs[0].ok and runs[0].exit_code is None
        if uncoded and len(runs[0].output) > _TERSE:
            runs[0] = runs[0]._replace(ok=False, doubtful=True)
    return found


def _runs_of(action: Action) -> list[Run]:
    if not action.doings.commands:
        return []
    result, arguments = action.result, action.arguments
    listed = field_of(result, "commands") if field_of(result, "output") is not None else None
    if isinstance(listed, list) and listed and all(isinstance(each, dict) for each in listed):
        folders = set(_FOLDER_IN_CODE.findall(plain(arguments)))
        folder = (folders.pop() if len(folders) == 1 else "") or UNKNOWN_FOLDER if folders else ""
        return [_run(str(each.get("command") or ""), each, action, folder) for each in listed]
    given = (field_of(arguments, key) for key in _FOLDER_KEYS)
    return [_run(action.doings.script, result, action, next((f for f in given if isinstance(f, str)), ""))]


def printed_by(result: Any) -> str:
    """A result's text, without the fields that an importer put beside it."""
    text = field_of(result, "output")
    return text if isinstance(text, str) else plain(result)


def _run(script: str, result: Any, action: Action, folder: str) -> Run:
    output = printed_by(result)
    stated = (code for key in EXIT_KEYS if type(code := field_of(result, key)) is int)
    code = next(stated, None)
    if code is None:
        code = exit_code_in(output, of_command=True)
    if (tagged := _TAGGED.match(output)) and output.rstrip().endswith("</output>"):
        output = output[tagged.end() :].rstrip().removesuffix("</output>")
    return Run(script, code, output, action.succeeded if code is None else code == 0, folder)
