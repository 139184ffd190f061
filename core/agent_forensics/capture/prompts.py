"""Whether a prompt that is about to be recorded differs from the one before."""

from typing import Any

from agent_forensics.capture.alike import is_alike
from agent_forensics.capture.redaction import key_id
from agent_forensics.messages import text_of
from agent_forensics.model.events import Event
from agent_forensics.model.placeholders import PLACEHOLDER, AcrossKeys, key_id_of
from agent_forensics.model.prompts import changed_lines


def prompt_change(previous: Event | None, prompt: Any) -> dict[str, list[str]] | None:
    """The lines that a redacted prompt adds to that of an earlier event and removes, if it differs."""
    before = previous.input_data.get("system_prompt") if previous else None
    if previous is None or before is None or is_alike(before, prompt):
        return None
    old, new = text_of(before), text_of(prompt)
    if PLACEHOLDER.search(new):
        keys = AcrossKeys()
        new, old = keys.read(new, key_id()), keys.read(old, key_id_of(previous))
        if old == new:
            return None
    return changed_lines(old, new)
