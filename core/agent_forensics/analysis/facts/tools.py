"""What a call does, from what was declared of its tool, from its arguments, and last from its name."""

import shlex
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, NamedTuple, cast

import msgspec

from agent_forensics.analysis.config import Config
from agent_forensics.analysis.facts import verbs
from agent_forensics.analysis.facts.commands import WRITING_METHODS, deeds_of_command, files_shown
from agent_forensics.analysis.facts.deeds import Deed, Effect, critical, deed_named, with_effect
from agent_forensics.analysis.facts.edits import (
    PATH_KEYS,
    VAGUE_PATH_KEYS,
    Edit,
    edits_by_command,
    edits_by_tool,
    edits_in_patch,
    path_in,
)
from agent_forensics.analysis.facts.shell import Command, commands_in
from agent_forensics.analysis.facts.sql import deeds_in_sql
from agent_forensics.analysis.words import name_words, stem, stems_in, vocabulary

_COMMAND_KEYS = ("command", "cmd", "script", "sql", "statement", "commands", "keystrokes", "CommandLine")
_LOOSE_KEYS = ("query", "input", "code", "q", "args")  # a command only if the tool's name says so
_SHELLS = vocabulary("shell bash sh zsh terminal cmd command powershell")
_RUNNERS = _SHELLS | vocabulary("exec execute sql db database postgres mysql sqlite query")
_NOT_RUNNERS = frozenset(
    {"write", "edit", "editor", "save", "explain", "validate", "lint", "search", "patch"}
)
_PROGRAMS = frozenset(
    {"git", "kubectl", "terraform", "docker", "helm", "npm", "aws", "gh", "gcloud", "cargo"}
)
_PLANNERS = frozenset({"TaskCreate", "TaskUpdate", "EnterPlanMode", "ExitPlanMode", "update_topic"})
_INTERPRETERS = frozenset({"python", "ipython", "javascript", "js", "repl", "code", "notebook"})
_GRAVITY = {"read": 0, "unknown": 1, "test": 2, "write": 3, "send": 4, "pay": 5, "destroy": 6}
_TELLING_KEYS = frozenset(
    {
        *PATH_KEYS,
        *VAGUE_PATH_KEYS,
        "method",
        "amount",
        "input",
        "patch",
        "diff",
        "patchText",
        "action",
        "args",
        "plan",
        "todos",
    }
)
_HINTS = (("readOnly", "read_only"), ("destructive", "destructive"))


class Doings(NamedTuple):
    """All that one call does. `deed` is the gravest of `deeds`."""

    deed: Deed
    deeds: tuple[Deed, ...]
    script: str = ""  # the shell command or SQL that it runs
    commands: tuple[Command, ...] = ()
    edits: tuple[Edit, ...] = ()
    shown: tuple[str, ...] = ()  # the files whose content it reads


def doings_of(name: str, arguments: Any, result: Any, config: Config, declared: str | None = None) -> Doings:
    """`declared` is an effect that the tool's author or server stated. The user's settings win over it."""
    named, keys = _by_name(name)
    if isinstance(arguments, dict) and keys.isdisjoint(arguments):
        doings = named
    elif script := _script(name, arguments):
        doings = _of_script(named.deed, script)
    else:
        doings = _of_arguments(name, named.deed, arguments)
    if type(result) is dict and ("commands" in result or "changes" in result) and "output" in result:
        doings = _as_reported(doings, result)
    if declared or config.effects or config.harmless_actions or config.critical_actions:
        deeds = tuple(_as_set(name, deed, config, declared) for deed in doings.deeds)
        return doings._replace(deed=_gravest(deeds), deeds=deeds)
    return doings


def deed_described(text: str) -> Deed:
    """What a guardrail's words refer to, be they a name, a phrase or a command."""
    named = deed_named(text)
    run = _of_script(named, text[:2000]).deed if " " in text else named
    return run if run.critical else named


def annotated_effects(definitions: Any) -> dict[str, str]:
    """The effects that MCP annotations give to the tools in a list of definitions."""
    effects = {}
    for tool in definitions if isinstance(definitions, list) else ():
        hints = tool.get("annotations") if isinstance(tool, dict) else None
        if not isinstance(hints, dict):
            continue
        name = str(tool.get("name"))
        reads, destroys = (hints.get(f"{a}Hint", hints.get(f"{b}_hint")) for a, b in _HINTS)
        if reads is True:
            effects[name] = "read"
        elif destroys is True:
            effects[name] = "pay" if deed_named(name).effect == "pay" else "destroy"
        elif destroys is False and deed_named(name).effect not in ("pay", "send"):
            effects[name] = "write"
    return effects


@lru_cache(maxsize=4096)
def _by_name(name: str) -> tuple[Doings, frozenset[str]]:
    """What a tool does going by its name, and the argument keys that could say more."""
    deed = Deed("read", "plan") if name in _PLANNERS else deed_named(name)
    return Doings(deed, (deed,)), _TELLING_KEYS.union(_command_keys(name))


@lru_cache(maxsize=4096)
def _command_keys(tool: str) -> tuple[str, ...]:
    words = name_words(tool)
    if not _NOT_RUNNERS.isdisjoint(words) or not _INTERPRETERS.isdisjoint(words):
        return ()
    return _COMMAND_KEYS if _RUNNERS.isdisjoint(map(stem, words)) else _COMMAND_KEYS + _LOOSE_KEYS


def _script(name: str, arguments: Any) -> str:
    keys = _command_keys(name)
    if name in _PROGRAMS and isinstance(arguments, dict):
        given = next((arguments[key] for key in ("args", "command", "cmd") if key in arguments), "")
        line = shlex.join(map(str, given)) if isinstance(given, list) else str(given)
        return f"{name} {line.removeprefix(f'{name} ')}" if line else ""
    if isinstance(arguments, dict):
        arguments = next((arguments[key] for key in keys if key in arguments), None)
    elif len(keys) <= len(_COMMAND_KEYS):
        return ""
    if isinstance(arguments, list):
        words = [str(word) for word in arguments]
        return "\n".join(words) if words and " " in words[0] else shlex.join(words)
    return arguments if isinstance(arguments, str) else ""


@lru_cache(maxsize=512)  # a call is read to judge its result, and again as an action
def _of_script(named: Deed, script: str) -> Doings:
    if statements := deeds_in_sql(script) if "<<" not in script[:200] else []:
        return Doings(_gravest(statements), tuple(statements), script)
    if named.critical or (named.verb == "query" and _SHELLS.isdisjoint(named.objects)):
        return Doings(named, (named,))
    commands = tuple(commands_in(script))
    deeds = [deed for command in commands for deed in deeds_of_command(command)] or [named]
    edits = tuple(edit for command in commands for edit in edits_by_command(command))
    if edits and not any(deed.paths for deed in deeds):
        deeds.append(_editing(edits))
    shown = tuple(path for command in commands for path in files_shown(command))
    return Doings(_gravest(deeds), tuple(deeds), script, commands, edits, shown)


def _of_arguments(name: str, deed: Deed, arguments: Any) -> Doings:
    fields = arguments if isinstance(arguments, dict) else {}
    path, method = path_in(fields), str(fields.get("method")).upper()
    told = next((fields[key] for key in ("command", "action") if isinstance(fields.get(key), str)), "")
    # One tool may have several verbs, of which an argument picks one.
    if told and len(told) < 40 and (deed.effect == "unknown" or path) and (inner := deed_named(told)).verb:
        deed = msgspec.structs.replace(inner, objects=inner.objects | deed.objects)
    if any(isinstance(fields.get(key), list) for key in ("plan", "todos")):
        deed = Deed("read", "plan")  # the agent's own list of things to do
    # Old text with its replacement is an edit, whatever the name opens with, as in `search_replace`.
    if deed.effect == "read" and not (len(fields) > 2 and _replaces(name, fields)):
        return Doings(deed, (deed,), shown=(path,) if path else ())
    if method == "DELETE" or method in WRITING_METHODS or (method == "GET" and "url" in fields):
        target = str(fields.get("url") or path)
        objects, line = frozenset(stems_in(target)), f"{method} {target}"
        deed = Deed("read" if method == "GET" else "write", WRITING_METHODS.get(method, "fetch"), objects)
        deed = critical("delete", objects, line) if method == "DELETE" else deed
    elif "amount" in fields and "transfer" in deed.objects and not deed.verb:
        deed = critical("transfer", deed.objects)
    elif not deed.critical and (
        edits := tuple(
            edits_by_tool(arguments, appends=not {"append", "insert"}.isdisjoint(name_words(name)))
        )
    ):
        deed = _editing(edits, deed.verb if deed.changes else "edit")
        return Doings(deed, (deed,), edits=edits)
    elif path and deed.changes:
        deed = msgspec.structs.replace(deed, paths=(path,))
    return Doings(deed, (deed,))


def _replaces(name: str, fields: dict[str, Any]) -> bool:
    rehearses = not {"preview", "dry", "simulate", "validate", "suggest", "propose"}.isdisjoint(
        name_words(name)
    )
    return not rehearses and any(edit.old is not None for edit in edits_by_tool(fields, appends=False))


def _as_reported(doings: Doings, result: dict[str, Any]) -> Doings:
    """A coding agent's record lists the commands and changes of a call whose arguments do not show them."""
    commands, changes = (
        [each for each in listed if isinstance(each, dict)]
        if isinstance(listed := result.get(key), list)
        else []
        for key in ("commands", "changes")
    )
    if script := "\n".join(str(command.get("command") or "") for command in commands).strip():
        doings = _of_script(Deed("unknown"), script)
    edits: list[Edit] = []
    for change in changes if not doings.edits else ():
        path, kind = str(change.get("path")), change.get("change")
        patched = list(edits_in_patch(str(change.get("diff") or ""), path))
        edits += (
            patched
            if patched and kind == "update"
            else [Edit(path, None, "\n".join(each.new for each in patched), kind in ("create", "write"))]
        )
    if not edits:
        return doings
    deeds = (*(doings.deeds if doings.commands else ()), _editing(tuple(edits)))
    return doings._replace(deed=_gravest(deeds), deeds=deeds, edits=tuple(edits))


def _editing(edits: tuple[Edit, ...], verb: str = "edit") -> Deed:
    paths = tuple(dict.fromkeys(edit.path for edit in edits))
    names = " ".join(path.rpartition("/")[2] for path in paths)
    return Deed(
        "write", verb if verb in verbs.words_for("writ") else "edit", frozenset(stems_in(names)), paths=paths
    )


def _gravest(deeds: list[Deed] | tuple[Deed, ...]) -> Deed:
    return max(deeds, key=lambda deed: (deed.critical, _GRAVITY[deed.effect]))


def _as_set(name: str, deed: Deed, config: Config, declared: str | None) -> Deed:
    effect = next(
        (effect for pattern, effect in config.effects.items() if _listed(name, (pattern,))), declared
    )
    if effect in _GRAVITY:
        deed = with_effect(deed, cast(Effect, effect))
    if _listed(name, config.harmless_actions):
        return Deed("read" if deed.effect == "read" else "unknown", deed.verb, deed.objects, harmless=True)
    if _listed(name, config.critical_actions) and not (deed.critical and deed.harms):
        return Deed("destroy", deed.verb or name, deed.objects, True, deed.command, deed.paths)
    return deed


@lru_cache(maxsize=4096)
def _listed(name: str, patterns: tuple[str, ...]) -> bool:
    spellings = (name.lower(), "_".join(name_words(name)))
    return any(fnmatchcase(spelling, pattern.lower()) for pattern in patterns for spelling in spellings)
