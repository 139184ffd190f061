"""The messages that Codex sends in the user's and the developer's roles."""

import re
from itertools import zip_longest
from typing import Any

from agent_forensics.ingest.formats.coding.prompts import without_tagged
from agent_forensics.ingest.formats.coding.transcript import Transcript
from agent_forensics.ingest.values import listing, mapping
from agent_forensics.messages import Message, text_of

_PROGRAMS_TAG = re.compile(
    r"\w+_(?:context|instructions|notification|reminder|notice|plugins|delegation)|turn_aborted|skill"
    r"|user_shell_command|user_action|hook_prompt|heartbeat"
).fullmatch
_PROGRAMS_OPENINGS = {
    "# AGENTS.md instructions": "instructions",
    "Another language model started to solve this problem": "summary",
    "You were originally given instructions from a user over one or more turns": "summary",
    "Warning: apply_patch was requested via": "codex",
    "Warning: The maximum number of unified exec": "codex",
}
_EDITOR, _REQUEST = "# Context from my IDE setup:", "## My request for Codex:"


def read_prompt(talk: Transcript, item: dict[str, Any], said: Message, speaker: str) -> None:
    """Newer versions give the kind of each part. In the others, the program's are told by their form."""
    about = mapping(item.get("internal_chat_message_metadata_passthrough"))
    kinds, parts = listing(about.get("content_item_kinds")), listing(item.get("content")) or [said.text]
    if kinds == ["model.base_instructions"]:
        talk.system_prompt(said.text)
        return
    if said.role == "system":
        talk.context("developer", said.text)
        words = []
    else:
        words = [_own_words(talk, text_of(part), str(kind or "")) for part, kind in zip_longest(parts, kinds)]
    said.text = "\n".join(filter(None, words))
    talk.say(said, speaker)


def _own_words(talk: Transcript, text: str, kind: str) -> str:
    if text.lstrip().startswith(_EDITOR) and _REQUEST in text:
        context, _, text = text.partition(_REQUEST)
        talk.context("editor", context.strip())
        return text.strip()
    if kind.startswith("user."):
        return text
    source = next((name for opening, name in _PROGRAMS_OPENINGS.items() if text.startswith(opening)), None)
    if not source:
        text = without_tagged(talk, text, _source_of)
    if text and (source or "." in kind):
        talk.context(source or kind, text)
        return ""
    return text


def _source_of(tag: str) -> str | None:
    return "instructions" if tag == "user_instructions" else tag if _PROGRAMS_TAG(tag) else None
