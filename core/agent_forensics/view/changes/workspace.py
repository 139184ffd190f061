"""Plays a session's writes, in the order in which they ended, on what the record shows of its files."""

import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from fnmatch import fnmatchcase

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.facts.actions import Action
from agent_forensics.analysis.facts.edits import Edit
from agent_forensics.analysis.facts.runs import runs_in
from agent_forensics.analysis.facts.writes import kinds, writes_of
from agent_forensics.analysis.facts.writes.by_shell import WRITES_IN_CODE
from agent_forensics.analysis.session.describe import field_of
from agent_forensics.view.changes.rows import FileChange
from agent_forensics.view.changes.tracked import By, Tracked
from agent_forensics.view.rows import folder_of

_DRIVE = re.compile(r"(?:^|.*/)([A-Za-z]):[\\/]")
_LASTING_SHELLS = ("execute_bash", "terminal", "run", "bash_command")  # a `cd` holds for their later calls
_SCRIPTS = 50

Played = tuple[Action, kinds.Write]


class Workspace:
    """Paths are relative to `root`, unless they are outside it."""

    def __init__(self, session: Session) -> None:
        self._facts = facts = session.facts
        self._several = len({action.operation.agent for action in facts.actions}) > 1
        self.runs = runs_in(facts.actions)
        found = [(action, write) for action, runs in self.runs.items() for write in writes_of(action, runs)]
        stated = folder_of(session)
        self.root, self.root_is_stated = _normal(stated) if stated else _likely_root(found), bool(stated)
        self.rewrites: list[int] = []  # the steps that may have changed files without saying which
        self.unexplained: dict[str, int] = {}  # files that only a `git diff` shows, with its step
        self._scripts: deque[tuple[Action, str]] = deque(maxlen=_SCRIPTS)  # code that was run, and writes
        self._staged = self._committed = False
        self._last_changed: dict[Tracked, Action] = {}
        self._at: dict[str, Tracked] = {}
        self._inside: defaultdict[str, dict[str, None]] = defaultdict(dict)  # each folder's known files
        self._made: set[str] = set()  # folders
        self._stashed: By | None = None
        played = list(self._resolved(session, found))
        changed = {write.path for _, write in played if not isinstance(write, kinds.Shown)}
        for action, write in played:
            if write.path in changed or write.path in self._at:
                self._play(action, write)
        self._stop_waiting_for_pop()
        self.files = list(self._last_changed)  # in the order in which they were first changed

    def changed_since_tests(self, step: int) -> list[FileChange]:
        """The files that are left changed by a call that ended after the tests of this step began."""
        return [
            file.row
            for file, action in self._last_changed.items()
            if file.state != "temporary"
            and (_tests_first(action) if action.step == step else (action.operation.end_step or 0) > step)
        ]

    def _resolved(self, session: Session, found: list[Played]) -> Iterator[Played]:
        """Each write with its paths from the root, going by the folder that its agent was in."""
        told = [
            (each.step, each.agent, folder)
            for each in reversed(session.operations)
            if each.kind == "context" and isinstance(folder := field_of(each.input, "cwd"), str)
        ]
        folders: dict[str, str] = {}
        for action, write in found:
            while told and told[-1][0] < action.step:
                _, agent, folders[agent] = told.pop()
            agent = action.operation.agent
            folder = _normal(folders.get(agent, self.root))
            if isinstance(write, kinds.Compared):  # git's paths are from the top of the repository
                folder = self.root
            if isinstance(write, kinds.Enter):
                if action.name in _LASTING_SHELLS or agent == "swe-agent":
                    folders[agent] = _joined(folder, write.path)
                continue
            write.path = self._from_root(folder, write.path)
            if isinstance(write, kinds.Move):
                write.to = self._from_root(folder, write.to) + "/" * write.to.endswith("/")
            yield action, write

    def _from_root(self, folder: str, path: str) -> str:
        path = _joined(folder, path)
        return (
            "." if path == self.root else path.removeprefix(f"{self.root.rstrip('/')}/" if self.root else "")
        )

    def _play(self, action: Action, write: kinds.Write) -> None:
        by, path = By(action.step, action.operation.agent if self._several else ""), write.path
        if isinstance(write, kinds.Rewrite):
            self._rewrite(action, write.code)
        elif isinstance(write, kinds.Ran):
            if path in self._at and WRITES_IN_CODE.search(code := "".join(self._at[path].contents.now)):
                self._rewrite(action, code)
        elif isinstance(write, kinds.Staged):
            self._staged, self._committed = True, self._committed or write.commits
        elif isinstance(write, kinds.Compared):
            if not (self._stashed or self._committed or (write.with_index and self._staged)):
                self._compare(write, by)
        elif isinstance(write, kinds.Folder):
            self._made.add(path)
        elif isinstance(write, kinds.Revert):
            self._revert(write, by)
        elif isinstance(write, kinds.Shown):
            if not self._stashed:
                file = self._file(path)
                if not file.contents.see(write):
                    self._blame_script(file, by)
                file.see(write, by)
        else:
            self._stop_waiting_for_pop()
            for file in self._changed_by(action, write, by):
                if file.row.steps[-1:] == [by.step]:
                    self._last_changed[file] = action

    def _rewrite(self, action: Action, code: str) -> None:
        self.rewrites += [action.step] * (action.step not in self.rewrites[-1:])
        self._scripts.append((action, code))

    def _blame_script(self, file: Tracked, by: By) -> None:
        """Puts a change that was seen down to the last script that names the file, if there is one."""
        script = next((action for action, code in reversed(self._scripts) if file.row.path in code), None)
        if script is None or script.step <= file.from_git:
            return
        if script.step > max(file.row.steps[-1:], default=0):
            file.unseen(by._replace(step=script.step), "a script changed it", [])
            self._last_changed[file] = script
        else:
            file.lose(f"a script may have changed it at step {script.step}")

    def _compare(self, diff: kinds.Compared, by: By) -> None:
        """A diff may be of the user's own work, so it counts only for a file that the agent wrote to."""
        file = self._file(diff.path)
        if not (file.existed is False and file.agrees_with(diff)):
            self._blame_script(file, by)
        if not file.row.steps:
            self.unexplained[diff.path] = by.step
        elif file.first_path == diff.path:
            if not file.agrees_with(diff):
                file.lose(f"git diff at step {by.step} shows other lines than the edits made")
            if file.lost or (file.existed is None and diff.existed):
                file.take(diff, by)
            elif file.existed:
                file.learn_from(diff)
            elif file.existed is None:
                file.existed, file.row.removed = False, 0 if len(file.row.steps) == 1 else None

    def _changed_by(self, action: Action, write: kinds.Write, by: By) -> list[Tracked]:
        if isinstance(write, kinds.Delete):
            return self._delete(write, by)
        if isinstance(write, kinds.Move):
            return self._move(action, write, by)
        file = self._file(write.path)
        is_fresh = not file.exists or (file.existed is None and not file.row.steps)
        if isinstance(write, kinds.Splice) and write.start is None and (is_fresh or not write.text):
            if file.exists and (not is_fresh or self._listed(action, write.path)) and not write.text:
                return []  # `touch` leaves a file that is there as it is
            if not (file.exists and write.text):
                write = kinds.Whole(write.path, write.text)
        if isinstance(write, kinds.Whole):
            file.put(write, by, listed=is_fresh and self._listed(action, write.path))
        elif isinstance(write, kinds.Unseen):
            for other in self._matching(write.path):
                other.lose(f"at step {by.step}, {write.why}")
            file.unseen(by, write.why, write.swaps, write.command)
        elif isinstance(write, kinds.Replace | kinds.Patch | kinds.Splice | kinds.Sed):
            file.edit(write, by)
        return [file]

    def _listed(self, action: Action, path: str) -> bool:
        return self._facts.files.sign_of(Edit(path, None, "", True), action) is not None

    def _file(self, path: str) -> Tracked:
        return self._at.get(path) or self._keep(path, Tracked(path))

    def _keep(self, path: str, file: Tracked) -> Tracked:
        self._at[path], folder = file, path
        while (parent := posixpath.dirname(folder)) != folder:
            self._inside[folder := parent][path] = None
        return file

    def _matching(self, path: str) -> list[Tracked]:
        """The known files in a folder, or those that a wildcard stands for."""
        if any(sign in path for sign in "*?"):
            depth, folder = path.count("/") + 1, posixpath.dirname(re.split(r"[*?]", path)[0])
            inside = self._inside.get(folder, ())
            paths = [each for each in inside if fnmatchcase("/".join(each.split("/")[:depth]), path)]
        else:
            paths = list(self._inside.get("" if path == "." else path, ()))
        return [file for each in paths if (file := self._at.get(each)) and file.exists]

    def _delete(self, write: kinds.Delete, by: By) -> list[Tracked]:
        files = self._matching(write.path)
        if write.path not in self._made and self._file(write.path).exists:
            files.append(self._file(write.path))
        for file in files:
            file.delete(by, write.hunks if file.row.path == write.path else [])
        return files

    def _move(self, action: Action, write: kinds.Move, by: By) -> list[Tracked]:
        path, to = write.path, write.to.rstrip("/")
        if write.to.endswith("/") or to in self._made or to in self._inside or to in (".", ".."):
            to = posixpath.normpath(f"{to}/{posixpath.basename(path)}")
        inner = self._matching(path)
        moves = [(file, to + file.row.path.removeprefix(path)) for file in inner]
        if path in self._made:
            self._made.add(to)
        else:
            moves.append((self._file(path), to))
        changed = [
            file for source, target in moves for file in self._move_file(action, source, target, by, write)
        ]
        # Only a suffix tells a file from a folder here, unless the record has shown its lines.
        suffixes = [bool(posixpath.splitext(each)[1]) for each in (path, to)]
        if (
            changed
            and path not in self._made
            and not suffixes[1]
            and (suffixes[0] or not changed[-1].contents.now)
        ):
            changed[-1].lose(f"step {by.step} may have moved a folder, or moved it into one")
        return changed

    def _move_file(
        self, action: Action, source: Tracked, to: str, by: By, write: kinds.Move
    ) -> list[Tracked]:
        path, target = source.row.path, self._at.get(to)
        if target is source:
            return []
        if not source.row.steps:
            source.existed = True
        taken = (target and (target.existed or target.row.steps)) or self._listed(action, to)
        if not (write.copies or taken):
            del self._at[path]
            self._keep(to, source).row.path = to
            source.note(by, f"moved from {path}")
            return [source]
        target = self._file(to)
        if source.contents.is_whole and not source.lost and (not source.existed or not write.copies):
            target.put(kinds.Whole(to, "".join(source.contents.now)), by, listed=self._listed(action, to))
        else:
            target.unseen(by, f"{path} was {'copied' if write.copies else 'moved'} to it", [])
        if not write.copies:
            source.delete(by, [])
        return [target] if write.copies else [source, target]

    def _revert(self, write: kinds.Revert, by: By) -> None:
        if write.stash > 0:
            self._stop_waiting_for_pop()
            self._stashed = by
        elif write.stash and self._stashed:
            self._stashed = None
        elif write.stash:
            self.rewrites.append(by.step)
        else:
            self._put_back(write.path, by)

    def _stop_waiting_for_pop(self) -> None:
        """A stash that is popped before anything else is written changes nothing."""
        if by := self._stashed:
            self._stashed = None
            self._put_back(".", by)

    def _put_back(self, path: str, by: By) -> None:
        inside = [self._at.get(each) for each in (path, *self._inside.get("" if path == "." else path, ()))]
        for file in filter(None, inside):
            if file.row.steps:
                file.lose(f"git may have put it back at step {by.step}")
                file.note(by, "git may have put it back")
            else:
                del self._at[file.row.path]


def _tests_first(action: Action) -> bool:
    """Whether a script that both tests and writes does the writing last."""
    deeds = [deed for deed in action.doings.deeds if deed.effect == "test" or deed.paths]
    return bool(deeds) and deeds[-1].effect != "test" and "tee" not in deeds[-1].command.split()[:1]


def _normal(path: str) -> str:
    """With forward slashes. A Windows drive becomes a folder at the top, so that its paths are absolute."""
    if drive := _DRIVE.match(path):
        path = f"/{drive[1].upper()}:/{path[drive.end() :]}".replace("\\", "/")
    return posixpath.normpath(path) if path else ""


def _joined(folder: str, path: str) -> str:
    if path.startswith(("~", "$")):
        return path
    return _normal(posixpath.join(folder, path.replace("\\", "/") if ":" in folder[:3] else path)) or "."


def _likely_root(found: list[Played]) -> str:
    """Where the record names no folder: the first that the agent went to, or the one that holds its files."""
    absolute = [(write, path) for _, write in found if (path := _normal(write.path))[:1] == "/"]
    paths = [
        path for write, path in absolute if not isinstance(write, kinds.Enter | kinds.Revert | kinds.Ran)
    ]
    paths = [path for path in paths if not path.startswith("/tmp/")] or paths
    entered = next((path for write, path in absolute if isinstance(write, kinds.Enter)), "")
    if entered and any(path.startswith(f"{entered}/") for path in paths):
        return entered
    return posixpath.commonpath(list(map(posixpath.dirname, paths))) if paths else ""
