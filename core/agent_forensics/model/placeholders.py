"""Placeholders, such as `[EMAIL:3f9a1c]`, as those who read the evidence meet them."""

import re
from collections import Counter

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


class AcrossKeys:
    """Rewrites one agent's prompts, taken in order, so that a change of key alone changes nothing.

    Values cannot be compared across keys. So the first time that a key shows a line, the line is taken to
    hold the values that it last held under another. From then on, a change of tag is a change of value.
    """

    def __init__(self) -> None:
        self._latest: dict[tuple[str, int], str] = {}
        self._rewritten: dict[tuple[str | None, str, int], dict[str, str]] = {}

    def read(self, prompt: str, key_id: str | None) -> str:
        if "[" not in prompt or not PLACEHOLDER.search(prompt):
            return prompt
        lines, seen = prompt.split("\n"), Counter[str]()
        for at, line in enumerate(lines):
            if (bare := without_tags(line)) != line:
                seen[bare] += 1
                place = bare, seen[bare]
                known = self._rewritten.setdefault((key_id, *place), {line: self._latest.get(place, line)})
                lines[at] = self._latest[place] = known.get(line, line)
        return "\n".join(lines)
