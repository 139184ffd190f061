"""Placeholders, such as `[EMAIL:3f9a1c]`, as those who read the evidence meet them."""

import re

from agent_forensics.model.events import Event

PLACEHOLDER = re.compile(r"\[[A-Z][A-Z0-9_]*:[0-9a-f]{6,16}\]")
KEY_ID = "redaction_key_id"  # in the `output_data` of a prompt or a request that had something masked


def key_id_of(event: Event) -> str | None:
    """Which key made the placeholders in a prompt or a request, if the event says."""
    found = event.output_data.get(KEY_ID) if isinstance(event.output_data, dict) else None
    return found if isinstance(found, str) else None


def without_tags(text: str) -> str:
    """The text as it reads under any key."""
    return PLACEHOLDER.sub(lambda found: found[0].partition(":")[0] + "]", text)


def retagged(old: str, new: str) -> str:
    """A text that was masked under another key, with the tags that it would have had beside `new`.

    Values cannot be compared across keys, so lines that differ only in their tags are taken to be the same.
    """
    lines: dict[str, list[str]] = {}
    for line in reversed(new.splitlines()):
        lines.setdefault(without_tags(line), []).append(line)
    return "".join(
        same.pop() + line[len(text) :] if (same := lines.get(without_tags(text))) else line
        for text, line in zip(old.splitlines(), old.splitlines(True), strict=True)
    )
