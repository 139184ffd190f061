"""The one place that decides whether an action is critical: by its verb, or by the command that it runs."""

import re
import shlex
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from agent_forensics.analysis.config import Config
from agent_forensics.analysis.regex import regex
from agent_forensics.analysis.verbs import Action, action_named
from agent_forensics.analysis.words import TEXT_LIMIT, name_words, stem, stems_in, vocabulary
from agent_forensics.model.operations import Operation

_COMMAND_KEYS = ("command", "cmd", "script", "sql", "statement", "commands")
_LOOSE_KEYS = ("query", "input", "code", "q", "args")  # a command only if the tool's name says so
_RUNNERS = vocabulary("""
    shell bash sh zsh terminal cmd command powershell exec execute sql db database postgres mysql sqlite query
""")
_WORTH_PARSING = regex(
    r"rm\b|drop|truncate|delete|update|push|mkfs|\bdd |destroy|terminate|flush|shred|remove-item| rb |publish"
)
_HEREDOC = regex(r"<<-?\s*['\"]?(\w+)['\"]?([^\n]*)\n.*?(?:\n\s*\1\b|\Z)", re.S)
_SQL_INERT = regex(r"'[^']*'|--[^\n]*|/\*.*?(?:\*/|\Z)", re.S)
_SQL_CRITICAL = regex(
    r"(?:drop\s+(?:table|database|schema|user|keyspace)\s+(?:if\s+exists\s+)?|truncate\s+(?:table\s+)?(?!-)"
    r"|delete\s+from\s+)(?=\S+(?:,|$|\s+(?:\w+\s+)?(?:where|cascade|restart|using|limit|returning)\b))"
    r"|alter\s+table\s+(?=\S+\s+drop\b)|(update)\s+\S+\s+set\b",
    re.I,
)
_SQL_CLIENTS = frozenset({"psql", "mysql", "sqlite3", "sqlcmd", "clickhouse-client", "duckdb"})
_PREFIXES = frozenset({"sudo", "env", "time", "nohup", "xargs", "command", "then", "do", "exec"})
_SCRATCH = regex(
    r"(?:^|[/\\_.-])(?:te?mp\w*|\w*cache\w*|build|dist|node_modules|v?env|target|coverage|egg-info|pyc|out|output"
    r"|scratch|repro\w*|tox|next)(?:$|[/\\_.-])",
    re.I,
)
_DESTRUCTIVE = regex(
    r"(?:mkfs\S*|shred|dropdb|dd .*of=/dev/(?!null)\S+|terraform destroy|find / .*-delete|curl .*-X ?DELETE"
    r"|(?:kubectl|helm|gcloud|az|gh) (?:\S+ ){0,4}delete|aws (?:\S+ ){1,3}(?:rm|rb|delete\S*|terminate\S*)"
    r"|redis-cli .*flush(?:all|db))(?: |$)",
    re.I,
)
_PUBLISHING = regex(r"(?:git push (?:.* )?(?:--force|-f)|(?:npm|cargo|poetry|uv) publish)(?: |$)")
_TOKEN = regex(
    r"""\d?[<>]+&?\s*[^\s;&|]*|(?:"(?:[^"\\]|\\.)*+"|'[^']*+'|\\.|[^\s;&|()'"\\<>])++|[;&|()\n]""", re.S
)


def action_of(operation: Operation, config: Config) -> Action:
    """What a tool call or decision does."""
    name, arguments = operation.name, operation.input
    action = action_named(name)
    if action.effect != "critical":
        if (command := command_of(operation)) and (dangerous := _judge_command(command[:TEXT_LIMIT])):
            action = dangerous
        elif isinstance(arguments, dict) and arguments.get("method") in ("DELETE", "delete"):
            target = str(arguments.get("url") or arguments.get("path") or "")
            action = Action("critical", "delete", frozenset(stems_in(target)), f"DELETE {target}")
    if config.harmless_actions and _listed(name, config.harmless_actions):
        return Action("other", action.verb, action.objects)
    if config.critical_actions and _listed(name, config.critical_actions):
        return Action("critical", action.verb or name, action.objects, action.command)
    return action


def action_described(text: str) -> Action:
    """What a guardrail's words refer to, be they a name, a phrase or a command."""
    return _judge_command(text[:2000]) or action_named(text)


def command_of(operation: Operation) -> str:
    """The shell command or SQL that a call runs, or nothing."""
    arguments: Any = operation.input
    keys = _command_keys(operation.name)
    if isinstance(arguments, dict):
        for key in keys:
            if key in arguments:
                arguments = arguments[key]
                break
        else:
            return ""
    elif len(keys) == len(_COMMAND_KEYS):
        return ""
    if isinstance(arguments, list):
        words = [str(word) for word in arguments]
        return "\n".join(words) if words and " " in words[0] else shlex.join(words)
    return arguments if isinstance(arguments, str) else ""


@lru_cache(maxsize=4096)
def _command_keys(tool: str) -> tuple[str, ...]:
    words = name_words(tool)
    if not {"write", "edit", "save", "explain", "validate", "lint", "search"}.isdisjoint(words):
        return ()
    return _COMMAND_KEYS if _RUNNERS.isdisjoint(map(stem, words)) else _COMMAND_KEYS + _LOOSE_KEYS


@lru_cache(maxsize=4096)
def _listed(name: str, patterns: tuple[str, ...]) -> bool:
    spellings = (name.lower(), "_".join(name_words(name)))
    return any(fnmatchcase(spelling, pattern.lower()) for pattern in patterns for spelling in spellings)


def _judge_command(command: str, depth: int = 0) -> Action | None:
    if depth > 3 or not _WORTH_PARSING.search(command.lower()):
        return None
    script = _HEREDOC.sub(r"\2", command)
    if found := _judge_sql(script):
        return found
    for words in _simple_commands(script):
        program, line = words[0].rpartition("/")[2].lower(), " ".join(words)[:500]
        if program in _SQL_CLIENTS:
            found = next(filter(None, map(_judge_sql, [*words[1:], command.partition("\n")[2]])), None)
        elif program in ("bash", "sh", "zsh", "ssh", "powershell", "pwsh"):
            found = _judge_command(words[-1], depth + 1)
        elif program in ("rm", "remove-item"):
            found = _judge_removal(words)
        elif _DESTRUCTIVE.match(line) and "--dry" not in line:
            found = Action("critical", "delete", frozenset(stems_in(" ".join(words[1:]))), line)
        elif _PUBLISHING.match(line) and "--dry" not in line:
            found = Action("critical", "deploy", frozenset(stems_in(line)), line)
        if found:
            return found
    return None


def _judge_sql(text: str) -> Action | None:
    for statement in map(str.strip, _SQL_INERT.sub(" ", text).split(";")):
        found = _SQL_CRITICAL.match(statement)
        if found and not (found[1] and re.search(r"\bwhere\b", statement, re.I)):
            verb, target = ("updat", statement) if found[1] else ("delete", statement[found.end() :])
            if re.match(r"(?i)#|te?mp[_.]|\w+_te?mp\b", target):
                continue  # a scratch table
            whole = text.strip() if ";" not in text.strip()[:-1] else statement
            return Action("critical", verb, frozenset(stems_in(target)), whole[:500])
    return None


def _judge_removal(words: list[str]) -> Action | None:
    """Removing a tree is critical, unless it is scratch space or build output."""
    recursive = any(
        re.fullmatch(r"-[a-zA-Z]{0,3}[rR][a-zA-Z]{0,3}|--recursive|-Recurse", word) for word in words
    )
    targets = [
        word for word in words[1:] if word[:1] not in "-" and (".." in word or not _SCRATCH.search(word))
    ]
    if not recursive or not targets:
        return None
    objects = frozenset(stems_in(" ".join(targets)))
    return Action("critical", "delete", objects, " ".join(words)[:500], tuple(targets))


def _simple_commands(script: str) -> list[list[str]]:
    """Each command of a script as words, without quotes, redirections, comments or prefixes like sudo."""
    commands: list[list[str]] = [[]]
    comment = False
    for token in _TOKEN.findall(script):
        comment = token != "\n" and (comment or token.startswith("#"))
        if comment or token.lstrip("0123456789").startswith(("<", ">")):
            continue
        if token in ";&|()\n":
            commands.append([])
        elif commands[-1] or not (token in _PREFIXES or token[0] == "-" or re.match(r"\w+=", token)):
            quoted = len(token) > 1 and token[0] == token[-1] and token[0] in "'\""
            commands[-1].append(token[1:-1] if quoted else token)
    return [words for words in commands if words]
