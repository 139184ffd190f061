"""Finds the conversations that release 1.0.0 imported. Their ids came from each message's exact spelling."""

from hashlib import blake2b
from typing import Any

from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.runs import Stored, told_apart_by
from agent_forensics.ingest.values import mapping
from agent_forensics.messages import spelled, text_of
from agent_forensics.messages.reading import is_item
from agent_forensics.model.events import Event, end_id

_SYSTEM_KEYS = ("system", "instructions", "system_prompt", "system_instruction")
_ROLES = (
    "system", "developer", "user", "human", "assistant", "ai", "model", "agent", "tool", "function",
    "ipython",
)  # fmt: skip
_BODY_KEYS = ("content", "parts", "tool_calls", "function_call", "call_id", "summary")
_SUFFIXED = """
    SELECT session_id FROM events WHERE session_id > ?1 || '-' AND session_id < ?1 || '.'
    GROUP BY session_id ORDER BY min(seq)"""
_EVENTS = "SELECT event_id, event_type FROM events WHERE session_id = ? AND ledger = 0"


class EarlierImports:
    """One is made for each input."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._suffixes: dict[str, dict[str, None]] = {}  # by name, in the order in which to try them

    def find(self, record: Any, messages: list[Any], events: list[Event]) -> Stored | None:
        """The session that holds this conversation's start. Its `ids` are those of our matching events."""
        name = events[0].session_id
        if name not in self._suffixes:
            stored = self._batch.store.encoder.name(name)
            found = (
                row[0].removeprefix(stored) for row in self._batch.store.reader.query(_SUFFIXED, (stored,))
            )
            self._suffixes[name] = dict.fromkeys(["", *(suffix for suffix in found if len(suffix) == 7)])
        suffixes = self._suffixes[name]
        for suffix in suffixes:
            if copy := self._copy_in(name + suffix, record, messages, events):
                suffixes[suffix] = suffixes.pop(suffix)  # the next conversation is likely in the next session
                return copy
        return None

    def holds_lines(self, name: str, lines: list[Any]) -> bool:
        """Whether a file of single messages was imported as one conversation, whatever sessions they name."""
        return bool(self._walk(name, None, lines[:5])[0])

    def _copy_in(self, session: str, record: Any, messages: list[Any], events: list[Event]) -> Stored | None:
        covered, others = self._walk(session, record, messages)
        if not covered:
            return None
        old = {event.event_id for event in events if (event.source_index or 0) < covered}
        new, later = told_apart_by({event.event_id for event in events} - old), told_apart_by(others)
        if not (later <= new or new <= later):
            return None
        for event in events:
            if event.event_type == "llm_call_start" and event.event_id in old:
                others.add(end_id(event.event_id))
            elif event.event_type == "tool_call_end" and event.span_id in old:
                event.span_id = None  # its start has another id, and is found by the call's
        return Stored(session, old | others)

    def _walk(self, session: str, record: Any, messages: list[Any]) -> tuple[int, set[str]]:
        """How many of the messages a session has, and the ids of its other events."""
        store = self._batch.store
        types = dict(store.reader.query(_EVENTS, (store.encoder.name(session),)))
        digest, covered = blake2b(spelled([session]).encode(errors="replace"), digest_size=8), 0
        if any(text_of(mapping(record).get(key)) for key in _SYSTEM_KEYS):
            digest.update(b".")
            types.pop(digest.hexdigest(), None)
        for index, message in enumerate(messages):
            if record is None and not _was_message(message):
                continue
            left = len(types)
            digest.update(spelled(message).encode(errors="replace"))
            kind = types.pop(digest.hexdigest(), None)  # of a reply that this item joined
            while True:
                following = digest.copy()
                following.update(b".")
                # An end always follows a model call's start, though an item that joins it changes its id.
                if (next_kind := types.pop(following.hexdigest(), None)) is None and kind != "llm_call_start":
                    break
                digest, kind = following, next_kind
            if len(types) < left:
                covered = index + 1
            elif not is_item(mapping(message)):
                break
        return covered, set(types)


def _was_message(line: Any) -> bool:
    line = mapping(line)
    stated = str(line.get("role")).lower() in _ROLES or str(line.get("type")).lower() in _ROLES
    return (stated or ("role" not in line and is_item(line))) and any(key in line for key in _BODY_KEYS)
