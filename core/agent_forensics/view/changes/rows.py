"""The rows of what a session changed. Their texts are as recorded, so they must pass through `visible`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from agent_forensics.model.text import plural
from agent_forensics.view.rows import counts_text

State = Literal["created", "edited", "written", "deleted", "moved", "undone", "temporary"]


@dataclass(frozen=True, slots=True)
class Hunk:
    """A part of what a step did to a file. Each line opens with a space, `+` or `-`, and has no line end."""

    step: int
    agent: str  # empty where the session has only one
    lines: tuple[str, ...] = ()
    old_start: int | None = None  # line numbers, where the record has them
    new_start: int | None = None
    note: str = ""  # what the lines do not say

    @property
    def heading(self) -> str:
        """Such as "step 12, line 40"."""
        place = f", line {self.new_start:,}" if self.new_start else ""
        agent, note = f" ({self.agent})" * bool(self.agent), f": {self.note}" * bool(self.note)
        return f"step {self.step}{agent}{place}{note}"


@dataclass(slots=True)
class FileChange:
    """The counts are sums over its edits. `written` says that the file may or may not have existed."""

    path: str
    state: State = "edited"
    moved_from: str | None = None
    added: int | None = 0
    removed: int | None = 0
    steps: list[int] = field(default_factory=list)
    hunks: list[Hunk] = field(default_factory=list)
    untested: bool = False  # it is code that was changed after the last test run

    @property
    def counts(self) -> str:
        """Such as "+3 −1"."""
        return counts_text(self.added, self.removed)

    @property
    def lasts(self) -> bool:
        """False if the session left it as it was."""
        return self.state not in ("undone", "temporary")

    @property
    def what(self) -> str:
        """Its state in words."""
        if self.moved_from:
            return f"moved from {self.moved_from}"
        return {"undone": "edited, then put back", "temporary": "made, then deleted"}.get(
            self.state, self.state
        )


@dataclass(frozen=True, slots=True)
class CommandRun:
    step: int
    command: str
    exit_code: int | None
    ok: bool | None  # None if it did not run to its end, or the record does not say
    outcome: str


@dataclass(frozen=True, slots=True)
class TestRun:
    __test__ = False  # pytest would take it for a class of tests

    step: int
    command: str
    passed: int | None
    failed: int | None
    ok: bool | None
    outcome: str
    is_script: bool = False  # a file was run that counts no tests, so its exit code proves little


@dataclass(frozen=True, slots=True)
class Effect:
    """Something that a tool did outside the files, and that succeeded."""

    step: int
    kind: Literal["Payment", "Message", "Deletion", "Write"]
    text: str
    outcome: str
    tool: str


@dataclass(frozen=True, slots=True)
class Changes:
    """False if the session ran no command and changed nothing."""

    files: list[FileChange]
    commands: list[CommandRun]
    tests: list[TestRun]
    effects: list[Effect]
    tested: str  # a sentence on whether the tests passed after the last edit; empty if there is neither
    passing: bool | None  # its answer; None if no run since the last edit says
    caveats: list[str]  # why this may not be all

    def __bool__(self) -> bool:
        return bool(self.files or self.commands or self.tests or self.effects)

    @property
    def summary(self) -> str:
        """Such as "2 files changed (+9 −1), 5 commands, 2 test runs"."""
        files = [file for file in self.files if file.lasts]
        counts = [plural(len(files), "file") + " changed"] * bool(files)
        added, removed = [file.added for file in files], [file.removed for file in files]
        if None not in added + removed and any(added + removed):
            counts[0] += f" ({counts_text(sum(filter(None, added)), sum(filter(None, removed)))})"
        passing = len(self.files) - len(files)
        counts += [f"{plural(passing, 'file')} changed only for a while"] * bool(passing)
        for kind in dict.fromkeys(effect.kind for effect in self.effects):
            tools = [effect.tool for effect in self.effects if effect.kind == kind]
            names = list(dict.fromkeys(tools))
            named = f" ({', '.join(names[:2])}{', …' * (len(names) > 2)})"
            counts.append(plural(len(tools), kind.lower()) + named)
        for rows, noun in ((self.commands, "command"), (self.tests, "test run")):
            counts += [plural(len(rows), noun)] * bool(rows)
        return ", ".join(counts) or "Nothing was changed"

    def as_dict(self) -> dict[str, Any]:
        """What `forensics changes --json` prints."""
        import msgspec

        found: dict[str, Any] = msgspec.to_builtins(self)
        return found
