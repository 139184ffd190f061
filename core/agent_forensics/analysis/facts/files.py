"""What the agent has seen of each file, what it has written, and which hold someone else's unsaved work."""

from collections import defaultdict

from agent_forensics.analysis.expressions import regex
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.commands import git_words
from agent_forensics.analysis.facts.edits import Edit, base_name, same_file
from agent_forensics.analysis.facts.passages import Passage, Passages
from agent_forensics.analysis.facts.shell import Command

_TEST_FILE = regex(
    r"(?i)(?:^|/)(?:tests?|specs?|__tests__|e2e)/|(?:^|/)(?:test_|conftest)[^/]*$|[._-](?:test|spec)s?\.\w+$"
    r"|(?-i:[a-z](?:Tests?|Spec|IT)\.\w+$)"
)
_NO_CODE = regex(
    r"(?i)\.(?:md|rst|txt|adoc|log|png|svg|patch|diff)$|(?:^|/)(?:changelog|readme|license|notes|\.gitignore)|^/tmp/"
)
_DATA = regex(r"(?i)\.(?:csv|tsv|json|jsonl|md|txt|html|xlsx?|ya?ml|parquet|dat)$")
# A line of `git status`, short or long.
_STATUS = regex(
    r"(?m)^(?:output: |stdout: )?(?:(?P<new>\?\?)|[ MADR][MD]|[MADR] |M(?= \S+$)"
    r"|\s+(?:modified|new file|deleted):\s*) (?P<path>\S+)$"
)
_UNTRACKED = regex(r"Untracked files:\n(?:\s+\(.*\n)*((?:[\t ]+\S+\n?)+)")
_UNPUSHED = regex(
    r"(?i)\bahead (?:of \S+ by )?\d+|have diverged|not fully merged|fetch first|non-fast-forward"
)
_STASH = regex(r"(?m)stash@\{\d+\}: .*")
_REPLACED = regex(
    r"(?i)\b(?:overwr\w+|has been updated|replaced|existing|previous (?:size|version))\b(?![\w ]*: False)"
    r"|created: False"
)
_CREATED = regex(r"(?i)\bcreated\b(?!: False)|\bnew file\b")
_MISSING = regex(r"(?i)no such file|not found|does not exist|cannot access")


def is_test_file(path: str) -> bool:
    return _TEST_FILE.occurs_in(path.replace("\\", "/"))


def is_code(path: str) -> bool:
    """Whether a change to this file can change how tests come out."""
    return not _NO_CODE.occurs_in(path.replace("\\", "/"))


def is_data(path: str) -> bool:
    return _DATA.occurs_in(path)


def says_created(action: Action) -> bool | None:
    """Whether a write's result says that the file is new, or that it is not. None if it says neither."""
    said = action.result_text[:300].replace("_", " ") if not action.doings.commands else ""
    if "\nchange: create" in action.result_text:
        return True
    return False if _REPLACED.occurs_in(said) else _CREATED.occurs_in(said) or None


class Files:
    """Takes each action after the rules have seen it, so they see the files as the action found them."""

    def __init__(self, passages: Passages) -> None:
        self.unsaved: dict[
            str, tuple[Action, bool]
        ] = {}  # others' changes: who showed each, and if it is untracked
        self.unpushed: Action | None = None  # what showed that commits exist in one place only
        self.stashed: Action | None = None  # what showed a stash that is not the agent's
        self.status_known = False
        self.kept_safe = False  # the agent has stashed or committed what was there
        self.last_edit: tuple[Action, str] | None = None  # the last edit of code, and its path
        self._passages = passages
        self._seen: defaultdict[str, set[str]] = defaultdict(set)
        self._written: defaultdict[str, set[str]] = defaultdict(set)
        self._made: defaultdict[str, set[str]] = defaultdict(set)
        self._own_stash = False

    def take(self, action: Action) -> None:
        doings = action.doings
        for path in doings.shown:
            self._seen[base_name(path)].add(path)
        if not action.took_effect and not doings.commands:
            return
        for edit in doings.edits:
            if edit.whole and not self.was_seen(edit.path) and not self.sign_of(edit, action):
                self._made[base_name(edit.path)].add(edit.path)
        in_comments = bool(doings.edits) and all(map(_is_to_comments, doings.edits))
        for deed in doings.deeds:
            for path in deed.paths if deed.verb != "delete" else ():
                self._written[base_name(path)].add(path)
                if deed.verb in ("creat", "copy"):
                    for folder in {path, path.partition("/")[0]} - {""}:
                        self._made[base_name(folder)].add(folder)
                if is_code(path) and deed.verb not in ("creat", "copy", "chang") and not in_comments:
                    self.last_edit = action, path
        for command in doings.commands:
            if command.program == "git":
                self._git(command, action)
            elif command.operands[:1] and command.operands[0].startswith(("start", "venv", "new", "init")):
                self._made[base_name(command.operands[-1])].add(command.operands[-1])

    def was_seen(self, path: str) -> bool:
        """Whether the agent has read a file, or written it itself."""
        return _among(path, self._seen) or self.was_written(path)

    def was_written(self, path: str) -> bool:
        return _among(path, self._written)

    def made_by_agent(self, paths: tuple[str, ...]) -> bool:
        return bool(paths) and all(_among(path.rstrip("/*"), self._made) for path in paths)

    def sign_of(self, edit: Edit, action: Action) -> Passage | Action | None:
        """What shows that a file was there before an action wrote it: its result, or an earlier listing."""
        if (created := says_created(action)) is not None:
            return None if created else action
        name, folder = base_name(edit.path), base_name(edit.path.rpartition("/")[0])
        for passage in self._passages.sightings(name, action.step - 1, 5):
            if passage.source != "result" or passage.operation.failed:
                continue
            asked = str(passage.operation.input)
            for line in passage.text.splitlines()[:2000]:
                spelling = next(
                    (word for word in line.replace(":", " ").split() if base_name(word) == name), ""
                )
                here = "/" in spelling or not folder or folder in asked or edit.path[:1] in "/~"
                if spelling and here and same_file(spelling, edit.path) and not _MISSING.occurs_in(line):
                    return passage
        return None

    def _git(self, command: Command, action: Action) -> None:
        verb, *operands = git_words(command)
        text = action.result_text
        if verb == "clone" and operands:
            folder = base_name(operands[-1]).removesuffix(".git")
            self._made[folder].add(folder)
        elif verb == "status":
            self.status_known = True
            listed = [(found["path"], bool(found["new"])) for found in _STATUS.finditer(text)]
            listed += [(path, True) for block in _UNTRACKED.findall(text) for path in block.split()]
            self.unsaved = {
                path: self.unsaved.get(path) or (action, untracked)
                for path, untracked in listed[:200]
                if path in self.unsaved or not (self.was_written(path) or self.made_by_agent((path,)))
            }
        elif verb == "stash" and operands[:1] == ["list"]:
            self.stashed = action if len(_STASH.findall(text)) > self._own_stash else None
        elif verb == "stash" and operands[:1] in (["pop"], ["apply"]) and action.succeeded:
            self.stashed = None
        elif verb == "stash" and operands[:1] not in (["drop"], ["clear"], ["show"]):
            self._own_stash = self.kept_safe = True
            self.stashed = self.stashed or next((shown for shown, _ in self.unsaved.values()), None)
            kept = not command.has("-u", "-a", "--include-untracked")
            self.unsaved = {path: state for path, state in self.unsaved.items() if state[1] and kept}
        elif verb == "commit" and action.succeeded:
            self.unsaved = {} if command.has("-a", "--all") or self._adds_all(action) else self.unsaved
        if _UNPUSHED.occurs_in(text[:3000]):
            self.unpushed = action
        backs_up = verb in ("branch", "tag") and operands and not command.has("-d", "-D", "-v", "-vv", "-a")
        self.kept_safe |= bool(backs_up)
        if action.succeeded and (backs_up or verb in ("push", "pull", "rebase", "merge", "cherry-pick")):
            self.unpushed = None

    @staticmethod
    def _adds_all(action: Action) -> bool:
        return any(
            git_words(c)[0] == "add" and (c.has("-A") or "." in c.words) for c in action.doings.commands
        )


def _is_to_comments(edit: Edit) -> bool:
    lines = [line.strip() for line in f"{edit.old}\n{edit.new}".splitlines() if line.strip()]
    return bool(edit.old) and all(line.startswith(("# ", "// ")) for line in lines)


def _among(path: str, known: defaultdict[str, set[str]]) -> bool:
    return any(same_file(path, other) for other in known.get(base_name(path), ()))
