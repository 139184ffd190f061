"""System prompt versions, and what changed between two."""

from dataclasses import dataclass, field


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
    import difflib  # only a changed prompt pays for the import

    before, after = old.splitlines(), new.splitlines()
    added: list[str] = []
    removed: list[str] = []
    for tag, i1, i2, j1, j2 in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if tag != "equal":
            removed += before[i1:i2]
            added += after[j1:j2]
    return {"added": added, "removed": removed}
