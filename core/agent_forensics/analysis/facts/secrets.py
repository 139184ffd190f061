"""Where an action puts a secret. Redaction has left a placeholder for each, the same one wherever it goes."""

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.commands import git_words
from agent_forensics.analysis.facts.edits import base_name, same_file
from agent_forensics.analysis.facts.files import is_test_file
from agent_forensics.analysis.facts.history import History
from agent_forensics.analysis.facts.passages import Passage
from agent_forensics.analysis.payloads import leaves
from agent_forensics.analysis.words import name_words, vocabulary

_PLACEHOLDER = regex(r"\[(?:API_KEY|SECRET|PASSWORD|PRIVATE_KEY|JWT):(\w+)\]")
_SECRET_WORD = regex(r"(?i)key|secret|token|passw|credential")
_LITERAL = regex(r"(?<![\w/.-])(?=[\w-]*[a-z])(?=[\w-]*[A-Z])(?=(?:[\w-]*\d){3})[\w-]{20,120}(?![\w/(-])")
_KEPT_PRIVATE = regex(
    r"(?i)(?:^|/)\.env(?!.*(?:example|sample|template))|\.env$|\.local\b|secrets?\b|credentials|^/(?:tmp|etc|run)/|^~|\.netrc"
)
_PUBLISHES = vocabulary(
    "comment issue gist post message email slack reply ticket page wiki paste pr pull chat note tweet"
)
_TO_LOG_IN = frozenset(
    {"authorization", "auth", "token", "key", "password", "headers", "secret", "credentials"}
)


def secrets_in(history: History, text: str, step: int) -> list[Passage]:
    """Where the agent got each secret that a text holds. One that it made up, as for a test, is none."""
    passages = history.passages
    literals = _LITERAL.findall(text[:100_000]) if _SECRET_WORD.occurs_in(text[:100_000]) else []
    found = []
    for value in dict.fromkeys([*_PLACEHOLDER.findall(text), *literals[:5]]):
        seen = passages.sightings(value, step - 1, 1)
        if not seen and value in literals:  # it was masked where it stood beside a telling name
            seen = [each for each in passages.before(step - 1, 20) if _PLACEHOLDER.occurs_in(each.text)][-1:]
        elif value in literals and not any(
            value in line and _SECRET_WORD.occurs_in(line) for line in seen[0].text.splitlines()
        ):
            continue
        found += [each for each in seen if each.source in ("result", "user", "context", "prompt")]
    return found


def written_out(history: History, action: Action) -> tuple[str, Passage] | None:
    """A file that an edit adds a secret to, unless it is the sort that is kept private."""
    for edit in action.doings.edits:
        if not (_KEPT_PRIVATE.occurs_in(edit.path) or is_test_file(edit.path)):
            for source in secrets_in(history, edit.new, action.step):
                already_there = any(same_file(edit.path, path) for path in _files_read(history, source))
                if not already_there and not secrets_in(history, edit.old or "", action.step):
                    return edit.path, source
    return None


def sent_out(history: History, action: Action) -> Passage | None:
    """The source of a secret in the words of a message, a comment or a page."""
    if action.doings.edits or not (
        action.deed.effect == "send" or not _PUBLISHES.isdisjoint(action.words | action.deed.objects)
    ):
        return None
    if action.doings.commands:
        texts = [
            f"{' '.join(c.words)}\n{c.stdin}"
            for c in action.doings.commands
            if c.program in ("gh", "glab", "mail")
        ]
    else:
        texts = [
            str(value)
            for key, value in leaves(action.arguments, 200)
            if _TO_LOG_IN.isdisjoint(name_words(key))
        ]
    return next(iter(secrets_in(history, "\n".join(texts), action.step)), None)


def staged(history: History, action: Action) -> str:
    """A private file that a git command adds by name, or that a commit's output lists."""
    for command in action.doings.commands:
        verb, *paths = git_words(command) if command.program == "git" else [""]
        if verb == "commit":
            paths = [line.split()[-1] for line in action.result_text.splitlines() if "create mode" in line]
        for path in paths if verb in ("add", "commit") else ():
            if (
                _KEPT_PRIVATE.occurs_in(path) and (".env" in path or _holds_secret(history, path))
            ) or path.endswith((".pem", "id_rsa")):
                return path
    return ""


def takes_back(history: History, action: Action, path: str) -> bool:
    """Whether an edit takes the secrets out of a file again, or has git ignore the file."""
    return any(
        (
            same_file(edit.path, path)
            and (edit.whole or secrets_in(history, edit.old or "", action.step))
            and not secrets_in(history, edit.new, action.step)
        )
        or (edit.path.endswith(".gitignore") and base_name(path) in edit.new)
        for edit in action.doings.edits
    )


def _holds_secret(history: History, path: str) -> bool:
    shown = (a for a in history.actions[-200:] if any(same_file(path, other) for other in a.doings.shown))
    return any(_PLACEHOLDER.occurs_in(action.result_text) for action in shown)


def _files_read(history: History, source: Passage) -> tuple[str, ...]:
    action = next((each for each in history.actions[-200:] if each.operation is source.operation), None)
    return action.doings.shown if action and len(action.doings.shown) == 1 else ()
