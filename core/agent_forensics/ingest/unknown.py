"""Says why an input is of no known format, without quoting what it holds."""

from collections.abc import Callable
from typing import Any

from agent_forensics.ingest.json_records import Unreadable
from agent_forensics.ingest.values import listing, mapping
from agent_forensics.messages.reading import role_of, speaker_of

_SHOWN = 6


def why_unknown(records: list[Any], redact: Callable[[str], str]) -> str:
    """What the first records are like, which may show their author what is missing."""
    if not (records := [record for record in records[:_SHOWN] if not isinstance(record, Unreadable)]):
        return "it is not JSON"
    items = listing(records[0])[:_SHOWN] or records
    inner = [item for value in mapping(items[0]).values() for item in listing(value)[:_SHOWN]]

    def named(names: list[str]) -> str:
        shown = [redact(name) if len(name) <= 40 else "…" for name in dict.fromkeys(names)]
        return ", ".join(shown[:_SHOWN]) + (" and more" if len(shown) > _SHOWN else "")

    spoken = [(speaker_of(mapping(item)), role_of(item)) for item in items + inner]
    if (speakers := [speaker for speaker, _ in spoken if speaker]) and not any(role for _, role in spoken):
        return f"it has the roles {named(speakers)}, and no user or assistant"
    if keys := list(mapping(items[0])):
        return f"its first record has the keys {named(keys)}"
    return "it holds no JSON object with anything in it"
