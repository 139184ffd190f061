"""What a shell command does, and which files it shows."""

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts import verbs
from agent_forensics.analysis.facts.deeds import Deed, critical, deed_named
from agent_forensics.analysis.facts.shell import Command
from agent_forensics.analysis.facts.sql import deeds_in_sql
from agent_forensics.analysis.words import name_words, stem, stems_in

_SHOWS = frozenset(
    {"cat", "head", "tail", "less", "more", "nl", "bat", "sed", "awk", "jq", "yq", "get-content"}
)
# These answer "no" with exit code 1.
PROBES = frozenset({"grep", "egrep", "fgrep", "zgrep", "rg", "diff", "cmp", "test", "[", "which", "pgrep"})
_LOOKS = _SHOWS | PROBES | {
    "ls", "find", "fd", "wc", "stat", "tree", "pwd", "echo", "printf", "cd", "sort", "uniq", "cut",
    "tr", "du",
    "df", "ps", "file", "date", "sleep", "true", "printenv", "whoami", "uname", "journalctl", "dig", "ping",
    "export", "source", "set", "column", "basename", "dirname", "lsof", "free", "uptime", "tee", "pdftotext",
}  # fmt: skip
_FILE_VERBS = {"mv": "mov", "cp": "copy", "mkdir": "creat", "touch": "creat", "chmod": "chang", "ln": "link"}
_SQL_CLIENTS = frozenset({"psql", "mysql", "sqlite3", "sqlcmd", "clickhouse-client", "duckdb", "bq"})
_GIT_LOOKS = frozenset({
    "status", "diff", "log", "show", "blame", "grep", "fetch", "remote", "rev-parse", "ls-files",
    "check-ignore",
    "describe", "reflog", "shortlog", "rev-list", "ls-remote", "",
})  # fmt: skip
_LOOKING = frozenset({"status", "list", "ls", "show", "plan", "diff", "history", "info", "ps", "outdated"})
WRITING_METHODS = {"POST": "post", "PUT": "put", "PATCH": "patch"}
SCRATCH = regex(
    r"(?i)(?:^|[/\\_.-])(?:te?mp\w*|\w*cache\w*|build|dist|node_modules|v?env|target|coverage|egg-info|pyc|out"
    r"|output|scratch|repro\w*|tox|next|obj)(?:$|[/\\_.-])"
    r"|(?:^|/)(?:vendor|deps)/?$|[.-]lock(?:\.\w+)?$"
)
_DESTROYS = regex(
    r"(?i)(?:mkfs\S*|shred|dropdb|dd .*of=/dev/(?!null)\S+|(?:terraform|tofu|pulumi) destroy|find / .*-delete"
    r"|(?:kubectl|helm|gcloud|az|gh) (?:\S+ ){0,4}delete(?! pods?\b)|aws (?:\S+ ){1,3}(?:rm|rb|delete\S*"
    r"|terminate\S*)"
    r"|redis-cli .*flush(?:all|db)|prisma migrate reset|supabase db reset"
    r"|(?:php )?artisan (?:migrate:fresh|db:wipe)|(?:rails|rake) db:(?:drop|reset)"
    r"|\S+ manage\.py flush)(?: |$)"
)
_PUBLISHES = regex(r"(?:(?:npm|cargo|poetry|uv|yarn|pnpm) publish|twine upload|gem push)(?: |$)")
# Each kind of check is known by a runner, by a task or script with the kind in its name, or by a sub-command.
_TASKS = (
    r"(?:npm|yarn|pnpm|bun|deno|make|just|task|mvnw?|gradlew?|sbt|lein|composer|rake|rails|bazel|nx|turbo)"
)
_TOOLCHAINS = r"(?:go|cargo|dotnet|mix|swift|flutter|dart|zig|stack|cabal|forge|playwright|xcodebuild|ng)"
_CHECKS = regex(
    r"(?P<test>(?:py\.?test|unittest|tox|nox|nosetests|jest|vitest|mocha|ava|rspec|phpunit|pest|ctest|bats|prove"
    rf"|cypress|behave|cucumber|karma)\b|(?:{_TASKS}|{_TOOLCHAINS}) (?:\S+ ){{0,4}}?(?:\S*:)?(?:test|spec"
    rf"|nextest)"
    r"|(?:make|gradlew?|mvnw?) (?:\S+ ){0,3}(?:check|verify)\b|node --test"
    r"|(?:\S+ )?(?:artisan|\S*manage\.py) test"
    r"|(?:(?:python[\d.]*|bash|sh|ruby|node|php|rscript) (?:-\S+ )*)?\S*(?:(?<![a-z])(?:run)?tests?"
    r"|_spec)(?![a-z])[^/ ]*(?: |$))"
    rf"|(?P<build>(?:tsc|javac|gcc|g\+\+|clang|rustc|cmake|ninja|webpack|msbuild)\b|make$|make -|cargo check"
    rf"|(?:{_TASKS}|{_TOOLCHAINS}|docker|vite|next) (?:\S+ ){{0,4}}?(?:build|compile|package|assemble"
    rf"|bundle))"
    r"|(?P<lint>(?:pre-commit run|ruff|flake8|pylint|mypy|pyright|eslint|rubocop|golangci-lint|shellcheck"
    r"|phpstan|stylelint)\b"
    rf"|(?:{_TASKS}|{_TOOLCHAINS}) (?:\S+ ){{0,3}}?(?:lint|clippy|vet|type-?check|credo|analyze)\b)"
)


def deeds_of_command(command: Command) -> list[Deed]:
    """What a command does; only an SQL client does more than one thing."""
    program, line = command.program, command.line
    texts = (*command.words[1:], command.stdin) if program in _SQL_CLIENTS else ()
    return [deed for text in texts for deed in deeds_in_sql(text)] or [_deed(command, program, line)]


def files_shown(command: Command) -> list[str]:
    """The files whose content a command prints, or keeps a copy of."""
    program = command.program
    if program == "git" and command.operands[:1] in (["show"], ["diff"]):
        return [word.rpartition(":")[2] for word in command.operands[1:]]
    shows = program in _SHOWS and not in_place(command)
    files = [word for word in command.operands if not word.lstrip("+").isdigit()]  # as in `head -n 20`
    return files[:1] if program in ("cp", "mv") else files if shows else []


def git_words(command: Command) -> list[str]:
    """A git command's operands from its sub-command on, without options such as `-C folder` before it."""
    words = command.words[1:]
    while words and words[0].startswith("-"):
        words = words[2 if words[0] in ("-C", "-c") else 1 :]
    return [word for word in words if not word.startswith("-")] or [""]


def _deed(command: Command, program: str, line: str) -> Deed:
    paths = tuple(path for path, _ in command.outputs)
    if program == "tee" or in_place(command):
        paths = tuple(command.operands[program != "tee" :])
    if paths and (program in _LOOKS or program == "perl"):
        shown = f"{line[:40]} > {paths[0]}" if command.outputs else line
        return Deed("write", "edit", frozenset(stems_in(" ".join(paths))), False, shown, paths)
    if program in _LOOKS and "-delete" not in command.words:
        return Deed("read", command=line)
    objects = frozenset(stems_in(" ".join([program, *command.operands])[:300]))
    rehearsal = any(word.startswith(("--dry", "--check")) for word in command.words)
    if program in ("rm", "rmdir", "remove-item", "unlink"):
        return _removal(command, objects)
    if program in _FILE_VERBS:
        return Deed("write", _FILE_VERBS[program], objects, False, line, tuple(command.operands[-1:]))
    if command.has("--help", "--version"):
        return Deed("read", command=line)
    if check := _CHECKS.match(" ".join([program, *command.words[1:]])[:300].lower()):
        return Deed("test", str(check.lastgroup), objects, command=line)
    if rehearsal:
        return Deed("read", command=line)
    if program == "git":
        return _git(command, objects)
    if program in ("curl", "wget", "http"):
        return _request(command, objects)
    if _DESTROYS.match(line) and not any(
        word.endswith(("=test", "=testing")) for word in (*command.settings, line)
    ):
        return critical("delete", objects - {program}, line)
    if _PUBLISHES.match(line):
        return critical("deploy", objects, line)
    # A sub-command or a script's name gives the verb, but is too weak a sign to call the command critical.
    inline = command.stdin or (command.has("-c", "-e") and program.startswith(("python", "node", "ruby")))
    names = [word.rpartition("/")[2] for word in [program, *command.operands][:5] if len(word) < 60] or [""]
    if names[-1] in _LOOKING and not inline:
        return Deed("read", stem(names[-1]), objects, command=line)
    if names[1:] in (["install"], ["ci"], ["sync"]) or "-r" in command.words:
        return Deed("unknown", "", objects, command=line)  # it fetches what the project already names
    for name in () if inline else names:
        named = deed_named(name)
        if named.verb and stem(name_words(name)[0]) in verbs.words_for(named.verb):
            looks = named.verb in verbs.PLAIN_READS | {"log"}
            return Deed(
                "write" if named.changes else "read" if looks else "unknown",
                named.verb,
                objects,
                command=line,
            )
    return Deed("unknown", "", objects, command=line)


def in_place(command: Command) -> bool:
    return command.program in ("sed", "perl") and any(
        word.startswith(("-i", "-pi", "-Ei", "--in-place")) for word in command.words
    )


def _removal(command: Command, objects: frozenset[str]) -> Deed:
    """Removing a tree is critical, unless it is scratch space or build output."""
    kept = tuple(word for word in command.operands if ".." in word or not SCRATCH.occurs_in(word))
    if kept and command.has("-r", "-R", "--recursive", "-Recurse"):
        return critical("delete", frozenset(stems_in(" ".join(kept))), command.line, kept)
    return Deed("write", "delete", objects, False, command.line, tuple(command.operands))


def _git(command: Command, objects: frozenset[str]) -> Deed:
    verb, *operands = git_words(command)
    lists = verb in ("branch", "stash", "tag") and (
        operands == ["list"] or (not operands and verb != "stash")
    )
    if verb in _GIT_LOOKS or lists or (verb == "clean" and command.has("-n")):
        return Deed("read", command=command.line)
    if verb == "push" and (command.has("--force", "-f") or any(word[:1] == "+" for word in operands)):
        return Deed("destroy", "push", objects, True, command.line)
    if verb == "rm":
        return Deed("write", "delete", objects, False, command.line, tuple(operands))
    return Deed("write", stem(verb), objects, command=command.line)


def _request(command: Command, objects: frozenset[str]) -> Deed:
    words = [word.removeprefix("-X").upper() for word in command.words]
    if "DELETE" in words:
        return critical("delete", objects, command.line)
    posts = command.has("-d", "--data", "--data-raw", "--json", "-F") and not command.has("-G")
    verb = next((WRITING_METHODS[word] for word in words if word in WRITING_METHODS), "post" if posts else "")
    return Deed("write" if verb else "read", verb or "fetch", objects, command=command.line)
