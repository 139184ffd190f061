"""Changes to files and documents, whichever tool, patch or shell command made them."""

from collections.abc import Iterator
from typing import Any

import msgspec

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.shell import Command

PATH_KEYS = (
    "file_path", "path", "filePath", "absolute_path", "target_file", "filename", "file", "notebook_path",
    "filepath", "file_name", "fileName", "TargetFile", "relative_path",
)  # fmt: skip
_PAIRS = (
    ("old_string", "new_string"), ("old_str", "new_str"), ("oldString", "newString"),
    ("old_text", "new_text"),
    ("oldText", "newText"), ("old", "new"), ("search", "replace"), ("find", "replace"), ("before", "after"),
    ("old_content", "new_content"), ("old_code", "new_code"), ("pattern", "replacement"),
)  # fmt: skip
CONTENT_KEYS = (
    "content", "contents", "file_text", "new_content", "text", "body", "markdown", "html", "code", "data",
    "source", "yaml", "config", "CodeContent",
)  # fmt: skip
_PART_KEYS = ("new_str", "new_source", "insert_text", "replacement", "replacement_text", "new_string")
_PART_SIGNS = frozenset(
    {"start_line", "end_line", "line", "insert_line", "start", "range", "section", "append"}
)
PATCH_KEYS = ("input", "patch", "diff", "patchText", "patch_text", "command")
# These hold a path only if their value looks like one.
VAGUE_PATH_KEYS = (
    "target", "name", "dest", "destination", "resource", "location", "uri", "target_path", "source_file",
    "fname", "f", "p", "doc", "document", "key",
)  # fmt: skip
_FILE_NAME = regex(r"[\w.~/\\-]{0,200}\w\.(?!(?:com|org|net|io|dev|example|local)$)[A-Za-z][a-z]{0,4}")
_FILE_HEADER = regex(r"\*\*\* (Update|Add|Delete) File: (.+)|\+\+\+ (?:b/)?(\S+)")
_BLOCK = regex(r"(?s)(?:<{7}|-{7}) SEARCH\n(.*?)={7}\n(.*?)(?:>{7}|\+{7}) REPLACE")
_SUBSTITUTION = regex(r"(?s)(?:[\d,$]*|/[^/]*/)s([/|#@,])((?:\\.|(?!\1).)*)\1((?:\\.|(?!\1).)*)\1")
_ESCAPE = regex(r"\\(?=\W)")


class Edit(msgspec.Struct, frozen=True):
    """Text put in place of other text. `old` is None where the record does not show what was there."""

    path: str
    old: str | None
    new: str
    whole: bool = False  # it replaces all that the file held
    every: bool = False  # it replaces each occurrence of `old`


def same_file(one: str, other: str) -> bool:
    """Whether two spellings may name one file: one may be relative to a folder that is not on record."""
    short, long = sorted((_normal(one), _normal(other)), key=len)
    return long == short or long.endswith("/" + short)


def is_within(path: str, place: str) -> bool:
    """Whether a file is this one, or is in this folder."""
    return same_file(path, place) or f"/{_normal(place)}/" in f"/{_normal(path)}"


def base_name(path: str) -> str:
    return _normal(path).rpartition("/")[2]


def path_in(arguments: dict[str, Any]) -> str:
    """The file that a tool's arguments name, if any."""
    if key := next((key for key in PATH_KEYS if isinstance(arguments.get(key), str)), ""):
        return str(arguments[key])
    named = (arguments.get(key) for key in VAGUE_PATH_KEYS)
    return next((value for value in named if isinstance(value, str) and _FILE_NAME.fullmatch(value)), "")


def edits_by_tool(arguments: Any, *, appends: bool) -> list[Edit]:
    """Read from the shape of the arguments, on which coding agents agree far more than on names."""
    if isinstance(arguments, str):
        return list(edits_in_patch(arguments))
    if not isinstance(arguments, dict):
        return []
    path = path_in(arguments)
    for key in PATCH_KEYS:
        if isinstance(text := arguments.get(key), str) and (edits := list(edits_in_patch(text, path))):
            return edits
    if not path:
        return []
    listed = arguments.get("edits")
    parts = [part for part in listed if isinstance(part, dict)] if isinstance(listed, list) else [arguments]
    edits = [
        Edit(path, part[old], part.get(new) or "", every=_replaces_all(part))
        for part in parts
        for old, new in _PAIRS
        if isinstance(part.get(old), str) and isinstance(part.get(new) or "", str)
    ]
    key = next((key for key in _PART_KEYS + CONTENT_KEYS if isinstance(arguments.get(key), str)), "")
    if edits or not key:
        return edits
    partly = (
        appends or key in _PART_KEYS or any(arguments.get(sign, False) is not False for sign in _PART_SIGNS)
    )
    return [Edit(path, None, arguments[key], whole=not (partly or arguments.get("mode") in ("a", "append")))]


def edits_by_command(command: Command) -> list[Edit]:
    """What `cat > file`, `tee`, `sed -i` and a patch on standard input write."""
    program, operands = command.program, command.operands
    if program in ("apply_patch", "patch") or (program == "git" and "apply" in operands[:1]):
        return list(edits_in_patch(command.stdin or command.words[-1]))
    if program in ("sed", "perl") and not command.outputs:
        if len(operands) < 2 or not any(
            word.startswith(("-i", "-pi", "-Ei", "--in")) for word in command.words
        ):
            return []
        script, *paths = [word for word in operands if word]
        found = _SUBSTITUTION.match(script)
        old, new = (_ESCAPE.sub("", found[2]), _ESCAPE.sub("", found[3])) if found else (None, script)
        return [Edit(path, old, new) for path in paths]
    outputs = [(path, command.has("-a")) for path in operands] if program == "tee" else command.outputs
    if program not in ("cat", "tee", "echo", "printf"):
        return []
    text = command.stdin if program in ("cat", "tee") else " ".join(operands).replace("\\n", "\n")
    return [Edit(path, None, text, whole=not appended) for path, appended in outputs]


def edits_in_patch(patch: str, path: str = "") -> Iterator[Edit]:
    """Each run of changed lines in a unified diff or an `apply_patch` envelope, or each search block."""
    if path and "SEARCH\n" in patch:
        yield from (Edit(path, old, new) for old, new in _BLOCK.findall(patch))
        return
    if "*** Begin Patch" not in patch and "@@" not in patch:
        return
    removed: list[str] = []
    added: list[str] = []
    whole = False
    for line in [*patch.splitlines(), ""]:
        header = _FILE_HEADER.match(line)
        if not header and line[:1] in ("+", "-") and not line.startswith("--- "):
            (added if line[0] == "+" else removed).append(line[1:])
            continue
        if path and (removed or added):
            yield Edit(path, None if whole else "\n".join(removed), "\n".join(added), whole)
        removed, added = [], []
        if header:
            path, whole = (header[2] or header[3]).strip(), header[1] == "Add"


def _replaces_all(arguments: dict[str, Any]) -> bool:
    flags = (arguments.get(key) for key in ("replace_all", "replaceAll", "allow_multiple"))
    return any(flag in (True, "true") for flag in flags) or arguments.get("expected_replacements") not in (
        None,
        1,
    )


def _normal(path: str) -> str:
    return path.replace("\\", "/").removeprefix("./").rstrip("/")
