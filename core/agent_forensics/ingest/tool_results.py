"""A tool's result, in the one shape that every coding agent's is given."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from agent_forensics.model.events import Authority, Status

Change = dict[str, Any]
_FIRST_HUNK = re.compile(r"^@@", re.M)


@dataclass(slots=True)
class Result:
    """What the model was shown, and what else the record says of the call."""

    output: Any = None
    status: Status | None = None
    exit_code: int | None = None
    truncated: bool = False
    commands: list[dict[str, Any]] = field(default_factory=list)  # where the arguments do not name them
    changes: list[Change] = field(default_factory=list)
    decided_by: Authority | None = None  # who refused the call if it is blocked, else who allowed it

    def exited(self, code: Any) -> None:
        """Takes an exit code. The first that is not 0 stands."""
        if type(code) is int and not self.exit_code:
            self.exit_code = code
            if code and self.status in (None, "success"):
                self.status = "error"

    def refused(self, by: Authority) -> None:
        """Marks the call as one that was not allowed to run."""
        self.status, self.decided_by = "blocked", by

    def data(self) -> Any:
        """The end event's output: the text alone, unless there is more to say."""
        more = {"truncated": self.truncated, "commands": self.commands, "changes": self.changes}
        known: dict[str, Any] = {} if self.exit_code is None else {"exit_code": self.exit_code}
        known |= {key: value for key, value in more.items() if value}
        return {"output": self.output} | known if known else self.output


def change(
    path: Any, kind: Literal["create", "update", "delete", "write"], diff: Any = None, moved_to: Any = None
) -> Change:
    """A change that was made to a file. `write` says that it may or may not have existed."""
    hunk = _FIRST_HUNK.search(diff) if isinstance(diff, str) else None
    known = {"path": path, "change": kind, "diff": hunk and diff[hunk.start() :], "moved_to": moved_to}
    return {key: value for key, value in known.items() if value}


def whole_file_diff(content: Any, sign: Literal["+", "-"]) -> str | None:
    """The hunk that adds or removes all of a file."""
    if not (content and isinstance(content, str)):
        return None
    lines = content.removesuffix("\n").split("\n")
    ranges = f"-0,0 +1,{len(lines)}" if sign == "+" else f"-1,{len(lines)} +0,0"
    ending = "" if content.endswith("\n") else "\\ No newline at end of file\n"
    return f"@@ {ranges} @@\n" + "".join(f"{sign}{line}\n" for line in lines) + ending
