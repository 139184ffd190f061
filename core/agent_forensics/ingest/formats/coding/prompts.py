"""Tells a person's words from what the program added to their message."""

import re
from collections.abc import Callable

from agent_forensics.ingest.formats.coding.transcript import Transcript

_OPENING = re.compile(r"(?:^[ \t]*|(?<=>))<([A-Za-z][\w-]{2,60})(?: [^<>\n]{0,500})?>", re.M)


def without_tagged(transcript: Transcript, text: str, source_of: Callable[[str], str | None]) -> str:
    """Adds each block whose tag has a source as context, and returns the text that is left."""
    left, done, at = [], 0, 0
    while opening := _OPENING.search(text, at):
        at = opening.end()
        if source := source_of(opening[1]):
            closing = text.find(f"</{opening[1]}>", at)
            if closing < 0 and opening.start():
                break  # a tag that is only spoken of
            left.append(text[done : opening.start()])
            if content := text[at : closing if closing >= 0 else None].strip():
                transcript.context(source, content)
            done = at = len(text) if closing < 0 else closing + len(opening[1]) + 3
    return "".join([*left, text[done:]]).strip() if done else text
