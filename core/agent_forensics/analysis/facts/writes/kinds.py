"""The ways in which a file is changed or shown. Every line keeps its line end."""

from typing import NamedTuple

import msgspec


class Hunk(NamedTuple):
    """Each line opens with a space, `+` or `-`."""

    lines: list[str]
    start: int | None = None  # how many lines of the old file come before it
    anchors: tuple[str, ...] = ()  # lines that come somewhere before it, where no number is given
    at_end: bool = False

    @property
    def old(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "+"]

    @property
    def new(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "-"]


class Swap(NamedTuple):
    old: str
    new: str
    every: bool = False


class Write(msgspec.Struct):
    path: str


class Whole(Write):
    """All that the file now holds. `hunks` say what it held, if the program recorded that."""

    text: str
    is_new: bool | None = None
    hunks: list[Hunk] = []


class Replace(Write):
    """Text for text, with the diff that the program recorded of it. That may have lost its indentation."""

    swaps: list[Swap]
    hunks: list[Hunk] = []


class Patch(Write):
    hunks: list[Hunk]


class Splice(Write):
    """Text in place of the lines from `start` up to `stop`, counted from 0. Without them, it is appended."""

    text: str
    start: int | None = None
    stop: int | None = None


class Sed(Write):
    """The `command` is shown if the lines that it worked on are not on record."""

    scripts: list[str]
    extended: bool
    command: str


class Delete(Write):
    """The path may be a folder, or have wildcards."""

    hunks: list[Hunk] = []


class Move(Write):
    to: str
    copies: bool = False


class Unseen(Write):
    """A change that the record does not spell out. `swaps` are what is known of it."""

    why: str
    swaps: list[Swap] = []
    command: str = ""


class Revert(Write):
    """Version control put back what is under the path. A stash does so until it is popped."""

    stash: int = 0  # 1 for a push and -1 for a pop


class Rewrite(Write):
    """A formatter or a script that may have changed any file."""

    code: str = ""


class Ran(Write):
    """A script that was run from a file."""


class Staged(Write):
    """The index was changed. After a commit, what `git diff HEAD` compares with was too."""

    commits: bool = False


class Compared(Write):
    """What `git diff` printed of a file, against the index or else the last commit."""

    hunks: list[Hunk]
    with_index: bool
    existed: bool
    exists: bool


class Enter(Write):
    """The folder in which a script left its shell."""


class Folder(Write):
    """A folder that was made."""


class Shown(Write):
    """Lines that were read, with `start` lines before them."""

    lines: list[str]
    start: int = 0
    to_end: bool = False
    end_assumed: bool = False  # it would look the same if its last line had no line end


def lines_of(text: str) -> list[str]:
    """Split at line feeds alone, as `git` does."""
    *lines, rest = text.split("\n")
    return [f"{line}\n" for line in lines] + [rest] * bool(rest)
