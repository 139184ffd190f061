"""System prompt versions, and what changed between two."""

from dataclasses import dataclass, field

from agent_forensics.model.alignment import blocks


@dataclass(slots=True, eq=False)
class PromptVersion:
    """A system prompt as one agent had it from `step` on. One with a `previous` is drift."""

    agent: str
    number: int  # 1 for the agent's first in the session
    text: str
    step: int
    previous: "PromptVersion | None" = field(default=None, repr=False)


def changed_lines(old: str, new: str) -> dict[str, list[str]]:
    """The lines `added` and `removed`; a moved line is in both."""
    changes = [block for block in blocks(old.splitlines(), new.splitlines()) if not block[0]]
    return {
        "added": [line for _, _, added in changes for line in added],
        "removed": [line for _, removed, _ in changes for line in removed],
    }
