"""Where a command stands in its script, and whether its words are just what is written there."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.shell import Command, syntax_of

if TYPE_CHECKING:
    from tree_sitter import Node

_PLAIN_PARENTS = frozenset(
    {"program", "list", "pipeline", "redirected_statement", "subshell", "heredoc_redirect"}
)
_EXPANDS = regex(r"[$`]|\\\n")
_QUOTED = regex(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""")
_ELSEWHERE = frozenset({"ssh", "xargs", "exec"})
_DEEPEST = 200  # a chain of commands is a tree as deep as it is long


class Place(NamedTuple):
    words: list[str] | None  # the command's, as the shell reads them; None if it would expand any
    document: str | None  # its here-document; None if the shell would expand any of it
    certain: bool  # it runs here, and no condition, loop or `||` decides whether it does
    statement: int  # where the line that it is part of starts; commands that `&&` joins share it
    scope: int  # where the subshell that it runs in ends


def places_of(script: str, commands: list[Command]) -> Iterator[Place]:
    """One for each of a script's commands."""
    roots: dict[str, tuple[Node, bytes]] = {}
    # `bash -c` around the whole script changes nothing. Any other script in a script may be run elsewhere.
    inner = (
        commands[0].source
        if script.partition(" ")[0].endswith(("bash", "/sh", "zsh")) or script[:3] == "sh "
        else ""
    )
    for command in commands:
        if command.source not in roots:
            roots[command.source] = syntax_of(command.source), command.source.encode(errors="replace")
        root, source = roots[command.source]
        node = root.descendant_for_byte_range(command.at, command.at + 1)
        while node and node.type != "command":
            node = node.parent
        if (
            node is None
            or root.has_error
            or root.end_byte < len(source.rstrip())
            or command.source not in (script, inner)
        ):
            yield Place(None, None, False, command.at, len(source))
        else:
            yield _place(command, node, source)


def _place(command: Command, node: "Node", source: bytes) -> Place:
    spelled = [
        source[child.start_byte : child.end_byte].decode()
        for child in node.named_children
        if child.type != "variable_assignment" and not child.type.endswith("_redirect")
    ]
    wrappers, own = spelled[: -len(command.words)], spelled[-len(command.words) :]
    certain, scope, document = _ELSEWHERE.isdisjoint(wrappers), len(source), None
    end = node.end_byte
    for _ in range(_DEEPEST):
        if (parent := node.parent) is None or parent.type == "program":
            break
        before = node.prev_sibling
        certain &= parent.type in _PLAIN_PARENTS and not (before and before.type == "||")
        scope = min(scope, parent.end_byte) if parent.type == "subshell" else scope
        if parent.type == "redirected_statement" and node.end_byte == end:
            documents = [each for each in parent.children if each.type == "heredoc_redirect"]
            document = _document(documents[0], source) if len(documents) == 1 else document
        node = parent
    else:
        certain = False
    words = [_literal(word) for word in own]
    return Place(None if None in words else list(map(str, words)), document, certain, node.start_byte, scope)


def _literal(word: str) -> str | None:
    unquoted = _QUOTED.sub("", word)
    expanded = _QUOTED.sub(lambda part: "" if part[0][0] == "'" else part[0], word)
    if _EXPANDS.search(expanded) or any(sign in unquoted for sign in "*?[{~("):
        return None
    try:
        return "".join(shlex.split(word))
    except ValueError:
        return None


def _document(redirect: "Node", source: bytes) -> str | None:
    """Read from the script, as the grammar leaves the first line's indentation out of the body."""
    parts = {child.type: child for child in redirect.children}
    if not {"heredoc_start", "heredoc_body", "heredoc_end"} <= parts.keys():
        return None
    opener, body = parts["heredoc_start"], parts["heredoc_body"]
    before = body.prev_sibling or opener
    start = source.find(b"\n", before.end_byte - 1) + 1
    text = source[start : source.rfind(b"\n", 0, parts["heredoc_end"].start_byte) + 1].decode()
    name = source[opener.start_byte : opener.end_byte].decode()
    closing = source[start + len(text.encode()) :].partition(b"\n")[0].decode()
    if "<<-" in parts:
        text, closing = "\n".join(line.lstrip("\t") for line in text.split("\n")), closing.lstrip("\t")
    if closing != name.strip("'\"\\"):  # the grammar also ends it at a line that only opens with the name
        return None
    return (
        text if name[0] in "'\"\\" or not any(sign in text for sign in ("$", "`", "\\\\", "\\\n")) else None
    )
