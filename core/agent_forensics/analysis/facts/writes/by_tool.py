"""What an editing tool did, from its arguments and from the diff that its program recorded."""

import shlex
from typing import Any

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.edits import PATCH_KEYS, path_in
from agent_forensics.analysis.facts.files import says_created
from agent_forensics.analysis.facts.runs import printed_by
from agent_forensics.analysis.facts.writes.diffs import hunks_in, writes_in_patch
from agent_forensics.analysis.facts.writes.kinds import (
    Delete,
    Move,
    Patch,
    Replace,
    Splice,
    Swap,
    Unseen,
    Whole,
    Write,
)
from agent_forensics.analysis.facts.writes.listings import bare_lines, numbered_lines
from agent_forensics.analysis.session.describe import field_of
from agent_forensics.analysis.words import name_words

_EDITOR_VERBS = ("view", "create", "str_replace", "insert", "undo_edit")
_EDITORS = frozenset(
    {"open", "goto", "scroll", "create", "edit", "editor", "insert", "append", "patch", "file"}
)
# Editors that say in words alone that they did nothing.
_REFUSALS = (
    "No replacement was performed", "Your proposed edit has introduced", "Your edit was not applied",
    "Invalid `", "File already exists", "The path ", "Parameter `", "No edit history", "usage: ",
)  # fmt: skip
_WINDOW = regex(r"(?m)^\[File: (.+) \(\d+ lines total\)\]$")
_LINE_EDIT = regex(r"(?s)(\d{1,7}):(\d{1,7})\n(.*?)(?:end_of_edit\s*)?")
_RANGE_KEYS = ("offset", "limit", "view_range", "start_line", "end_line", "head", "tail", "line_range")
_DESTINATIONS = ("destination", "new_path", "to", "dest", "dst", "target")
_NOT_SHOWN = "the record does not show what was written"


def writes_by_tool(action: Action) -> list[Write]:
    """Nothing for a call that failed, unless its program lists files that it had changed by then."""
    doings = action.doings
    if not (
        doings.edits or doings.shown or action.deed.changes or _EDITORS.intersection(name_words(action.name))
    ):
        return []
    operation, arguments = action.operation, _arguments(action.arguments)
    text = printed_by(action.result)
    if reported := writes_reported(action):
        return reported
    if operation.failed or operation.status == "cancelled" or was_refused(action):
        return []
    if not action.succeeded or operation.start.omitted:
        why = f"the call's input was {operation.omitted}" if action.succeeded else "the call never finished"
        return [Unseen(path, why, _swaps(action)) for path in action.deed.paths]
    if window := _WINDOW.search(text[:2000]):
        return _in_window(action, window[1], text[window.start() :])
    if arguments.get("command") in _EDITOR_VERBS and (path := path_in(arguments)):
        return _by_editor(path, arguments, text)
    if action.doings.shown:
        return _read(action, arguments, text)
    return _asked(action) or _by_name(action, arguments)


def was_refused(action: Action) -> bool:
    """Whether an editor says that it did nothing, though the call has no error."""
    return isinstance(action.result, str) and action.result[:200].lstrip().startswith(_REFUSALS)


def writes_reported(action: Action) -> list[Write]:
    """The changes that an importer put in the result. The arguments have the exact text of a single one."""
    changes = field_of(action.result, "changes") if field_of(action.result, "output") is not None else None
    listed = [each for each in changes if isinstance(each, dict)] if isinstance(changes, list) else []
    asked = _asked(action) if len(listed) == 1 and not action.doings.commands else []
    exact = asked[0] if len(asked) == 1 and path_in(_arguments(action.arguments)) else None
    writes: list[Write] = []
    for change in (each for each in listed if isinstance(each.get("path"), str) and "change" in each):
        path, kind, hunks = change["path"], change["change"], hunks_in(str(change.get("diff") or ""))
        if exact and "/" not in path:  # an older Gemini CLI gives only the file's name
            path = exact.path
        if kind == "delete":
            writes.append(Delete(path, hunks or []))
        elif isinstance(exact, Whole):
            is_new = None if kind == "write" else kind == "create"
            writes.append(Whole(path, exact.text, is_new, hunks or []))
        elif isinstance(exact, Replace) and kind != "create":
            writes.append(Replace(path, exact.swaps, hunks or []))
        elif hunks is None:
            writes.append(Unseen(path, "its diff was cut or masked"))
        elif kind != "update":
            writes.append(Whole(path, "".join(line for hunk in hunks for line in hunk.new), True))
        elif hunks:
            writes.append(Patch(path, hunks))
        elif "moved_to" not in change:
            writes.append(Unseen(path, _NOT_SHOWN))
        if isinstance(change.get("moved_to"), str):
            writes.append(Move(path, change["moved_to"]))
    return writes


def _asked(action: Action) -> list[Write]:
    """What the arguments say is to be done."""
    arguments = _arguments(action.arguments)
    texts = [action.arguments, *(arguments.get(key) for key in PATCH_KEYS)]
    for text in texts if action.deed.changes else ():
        if isinstance(text, str) and (writes := writes_in_patch(text)):
            return writes
    edits, path = action.doings.edits, path_in(arguments)
    if not (edits and path):
        return []
    first = edits[0]
    if "notebook_path" in arguments:
        return [
            Unseen(
                path, "a notebook's cell was edited, and the file's lines are not on record", _swaps(action)
            )
        ]
    if first.whole or (len(edits) == 1 and first.old == ""):
        return [Whole(path, first.new, says_created(action) if first.whole else None)]
    if first.old is not None and not any(isinstance(text, str) and "@@" in text for text in texts):
        return [Replace(path, _swaps(action))]
    if (
        "append" in name_words(action.name)
        or arguments.get("append")
        or arguments.get("mode") in ("a", "append")
    ):
        return [Splice(path, first.new)]
    return [Unseen(path, "the record does not say where in the file the text went", _swaps(action))]


def _swaps(action: Action) -> list[Swap]:
    return [Swap(edit.old or "", edit.new, edit.every) for edit in action.doings.edits]


def _arguments(given: Any) -> dict[str, Any]:
    """SWE-agent gives its editor a command line."""
    line = field_of(given, "arguments")
    if not (isinstance(line, str) and line.startswith(_EDITOR_VERBS)):
        return given if isinstance(given, dict) else {}
    verb, path, *rest = [*_words(line), "", ""]
    options = {key[2:]: value for key, value in zip(rest[::2], rest[1::2], strict=False) if key[:2] == "--"}
    return options | {"command": verb, "path": path}


def _words(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:
        return []


def _by_editor(path: str, arguments: dict[str, Any], text: str) -> list[Write]:
    """The one tool with several verbs that Anthropic's API, OpenHands and SWE-agent share."""
    verb, line = arguments["command"], str(arguments.get("insert_line"))
    old, new, content = (arguments.get(key) or "" for key in ("old_str", "new_str", "file_text"))
    new = new or arguments.get("insert_text") or ""
    if verb == "view":
        shown = numbered_lines(path, text, whole=not arguments.get("view_range"))
        return [shown] if shown else []
    if not all(isinstance(each, str) for each in (old, new, content)):
        return [Unseen(path, _NOT_SHOWN)]
    if verb == "create":
        return [Whole(path, content, True)]
    if verb == "undo_edit":
        return [Unseen(path, "the editor undid an edit")]
    # These editors differ on the line end after an insertion, so it is known only where the text has none.
    if verb == "insert" and (new.endswith("\n") or not (line.isdecimal() and len(line) < 8)):
        return [Unseen(path, "the record does not say how the inserted text was ended", [Swap("", new)])]
    if verb == "insert":
        return [Splice(path, f"{new}\n", int(line), int(line))]
    return [Replace(path, [Swap(old, new)])]


def _in_window(action: Action, path: str, window: str) -> list[Write]:
    """SWE-agent's commands work on the open file, which only their result names."""
    line, shown = (
        str(field_of(action.arguments, "arguments") or ""),
        numbered_lines(path, window, whole=False),
    )
    words = _words(line) if action.name == "edit" else []
    writes: list[Write] = []
    if action.name == "create":
        writes = [Whole(path, "\n", True)]
    elif action.name == "edit" and (edit := _LINE_EDIT.fullmatch(line)):
        text = edit[3] if edit[3].endswith("\n") or not edit[3] else f"{edit[3]}\n"
        writes = [Splice(path, text, max(int(edit[1]) - 1, 0), int(edit[2]))]
    elif len(words) > 1:
        writes = [Replace(path, [Swap(words[0], words[1], "true" in "".join(words[2:]).lower())])]
    elif action.name in ("edit", "insert", "append"):
        writes = [Unseen(path, "the record does not say where in the file the text went", [Swap("", line)])]
    return [*writes, *([shown] if shown else [])]


def _read(action: Action, arguments: dict[str, Any], text: str) -> list[Write]:
    words = name_words(action.name)
    if not {"read", "view", "cat"} & set(words) or action.operation.omitted:
        return []
    path = action.doings.shown[0]
    whole = not (any(arguments.get(key) for key in _RANGE_KEYS) or field_of(action.result, "truncated"))
    shown = numbered_lines(path, text, whole=whole, splits=action.name == "Read")
    # A tool that numbers its lines has only a notice to give when it shows none.
    if not shown and whole and "file" in words and isinstance(action.result, str):
        shown = bare_lines(path, text)
    return [shown] if shown else []


def _by_name(action: Action, arguments: dict[str, Any]) -> list[Write]:
    """Tools such as `delete_file` and `move_file`. A path alone may be that of a URL or a record."""
    words, source = set(name_words(action.name)), arguments.get("source") or arguments.get("old_path")
    path = source if isinstance(source, str) else path_in(arguments)
    if not (path and action.deed.changes and words & {"file", "files"}):
        return []
    to = next((arguments[key] for key in _DESTINATIONS if isinstance(arguments.get(key), str)), "")
    if to and words & {"move", "rename", "copy"}:
        return [Move(path, to, "copy" in words)]
    if words & {"delete", "remove"}:
        return [Delete(path)]
    return [Unseen(path, _NOT_SHOWN)] if words & {"write", "edit", "create", "update", "save"} else []
