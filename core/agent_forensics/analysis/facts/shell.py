"""A shell script as its simple commands, by way of tree-sitter."""

import threading
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_LONGEST = 200_000  # characters of a script that are parsed
_DEEPEST = 3  # scripts inside scripts
_SHELLS = frozenset({"bash", "sh", "zsh", "dash", "powershell", "pwsh"})
# Programs that run the rest of their line, and how many plain words of their own come first.
_WRAPPERS = {
    "sudo": 0, "env": 0, "time": 0, "nohup": 0, "xargs": 0, "command": 0, "exec": 0, "nice": 0, "npx": 0,
    "bunx": 0, "uvx": 0, "timeout": 1, "ssh": 1,
}  # fmt: skip
_RUNNERS = frozenset(
    {"uv run", "poetry run", "pipenv run", "bundle exec", "pnpm exec", "hatch run", "pdm run"}
)
_TAKES_A_VALUE = frozenset(
    {"-u", "-I", "-n", "-p", "-i", "-o", "-s", "-k", "--with", "--extra", "--group", "--python"}
)
_TAKES_NONE = frozenset({"sudo -n", "sudo -i", "sudo -s", "sudo -k", "time -p", "ssh -n", "env -i"})
_local = threading.local()  # a parser must not be shared between threads


class Command(msgspec.Struct):
    """One program with its arguments, free of quotes and of wrappers such as sudo."""

    words: list[str]
    settings: list[str] = []  # NAME=value
    outputs: list[tuple[str, bool]] = []  # each file that its output goes to, and whether it is appended
    stdin: str = ""  # a here-document
    piped: bool = False  # its output goes to another command
    source: str = ""  # the script that it is written in
    at: int = 0  # and the byte at which it starts there

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2].lower()

    @property
    def line(self) -> str:
        return " ".join(self.words)[:500]

    @property
    def operands(self) -> list[str]:
        """The arguments that are not options."""
        return [word for word in self.words[1:] if not word.startswith("-")]

    def has(self, *options: str) -> bool:
        """Whether any of these options is given, also among short ones that are run together."""
        letters = {option[1] for option in options if len(option) == 2}
        return any(
            word.partition("=")[0] in options
            or (word[:1] == "-" and word[1:].isalpha() and len(word) < 6 and not letters.isdisjoint(word[1:]))
            for word in self.words[1:]
        )


@lru_cache(maxsize=512)
def commands_in(script: str, depth: int = 0) -> list[Command]:
    """Every command that a script runs, in order. Comments and quoted text are not commands."""
    found: list[Command] = []
    by_end: dict[int, Command] = {}
    stack = [syntax_of(script)]
    while stack:
        node = stack.pop()
        if node.type == "command" and (command := _command(node)):
            by_end[node.end_byte], command.source, command.at = command, script, node.start_byte
            found.append(command)
        elif node.type.endswith("_redirect") and (owner := _owner(node, by_end)):
            _redirect(owner, node)
        if node.type != "heredoc_body":
            stack += reversed(node.named_children)
    return [inner for command in found for inner in _unwrapped(command, depth)]


def syntax_of(script: str) -> "Node":
    if not hasattr(_local, "parser"):
        from tree_sitter import Parser

        _local.parser = Parser(_bash())
    root: Node = _local.parser.parse(script[:_LONGEST].encode(errors="replace")).root_node
    return root


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _command(node: "Node") -> Command | None:
    command = Command([])
    for child in node.named_children:
        if child.type == "variable_assignment":
            command.settings.append(_text(child))
        elif not child.type.endswith("_redirect"):
            command.words.append(_word(child))
    following = node.next_sibling or (node.parent.next_sibling if node.parent else None)
    command.piped = following is not None and following.type == "|"
    return command if command.words and command.words[0] else None


def _owner(redirect: "Node", by_end: dict[int, Command]) -> Command | None:
    """The grammar hangs a redirection on a whole list or pipeline; the shell gives it to the last command."""
    holder = redirect.parent
    if holder and holder.type == "heredoc_redirect":
        holder = holder.parent
    body = holder and (holder if holder.type == "command" else holder.child_by_field_name("body"))
    return by_end.get(body.end_byte) if body else None


def _redirect(command: Command, node: "Node") -> None:
    if node.type == "heredoc_redirect":
        command.stdin = next((_text(c) for c in node.named_children if c.type == "heredoc_body"), "")
    elif node.type == "herestring_redirect":
        command.stdin = " ".join(map(_word, node.named_children))
    elif (target := node.child_by_field_name("destination")) and not node.child_by_field_name("descriptor"):
        sign, path = node.children[0].type, _word(target)
        if sign in (">", ">>", "&>", ">|") and not path.startswith("/dev/"):
            command.outputs.append((path, sign == ">>"))


def _word(node: "Node") -> str:
    if node.type in ("concatenation", "command_name"):
        return "".join(map(_word, node.children))
    text = _text(node)
    if node.type == "raw_string":
        return text[1:-1]
    if node.type == "string":
        return text[1:-1].replace('\\"', '"')
    return text[2:-1] if node.type == "ansi_c_string" else text


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def _unwrapped(command: Command, depth: int) -> list[Command]:
    """The commands that a wrapper runs for its caller."""
    for _ in range(8):
        words, program = command.words, command.program
        if " ".join(words[:2]) in _RUNNERS:
            rest = _after_options(Command(words[1:], command.settings), 0)
        elif program.startswith("python") and words[1:2] == ["-m"]:
            rest = words[2:]
        elif program in _WRAPPERS:
            rest = _after_options(command, _WRAPPERS[program])
        elif words[1:2] == ["exec"] and "--" in words:
            rest = words[words.index("--") + 1 :]
        else:
            break
        if not rest or not rest[0]:
            break
        command.words = rest
    script = command.words[0] if len(command.words) == 1 and " " in command.words[0] else ""
    if command.program in _SHELLS:
        script = command.words[-1] if command.has("-c", "-Command") else command.stdin
    return commands_in(script, depth + 1) if script and depth < _DEEPEST else [command]


def _after_options(wrapper: Command, own_words: int) -> list[str]:
    words, at = wrapper.words, 1
    while at < len(words) and (words[at].startswith("-") or "=" in words[at].partition(" ")[0] or own_words):
        if words[at].startswith("-"):
            at += words[at] in _TAKES_A_VALUE and f"{wrapper.program} {words[at]}" not in _TAKES_NONE
        elif "=" in words[at]:
            wrapper.settings.append(words[at])
        else:
            own_words -= 1
        at += 1
    return words[at:]
