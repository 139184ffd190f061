"""What earlier imports stored of a session. Stored events cannot change, and must not be doubled."""

import sys
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from agent_forensics.capture.alike import is_alike
from agent_forensics.capture.redaction import NAMED_PLACEHOLDER
from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.values import mapping, stable_id
from agent_forensics.model.events import Event, from_micros, usual_span

STEP = "-s"  # ends the id of each step that is not a call; version 1.0.0 gave none such an id
CONTINUED = "llm_call_continued"
_COUNTS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "cache_write_1h_tokens")
_GONE = "gone"  # the text was pruned or erased, and must not come back
_FIRST_STEP = f"SELECT min(+seq) FROM events WHERE session_id = ? AND ledger = 0 AND event_id LIKE '%{STEP}'"
_BEFORE = """SELECT event_id, event_type, agent_id, timestamp, json_extract(meta, '$.call_id') FROM events
             WHERE session_id = ? AND ledger = 0 AND +seq < ? AND json_extract(meta, '$.trace_id') IS NULL"""


@dataclass(slots=True)
class _Memory:
    """What need not be looked up again for each file of one import."""

    session_id: str | None = None  # the latest, which may have hundreds of subagents' files
    session: "tuple[StoredReplies, FirstRelease] | None" = None
    every_reply: set[str] | None = None


_memories: WeakKeyDictionary[Batch, _Memory] = WeakKeyDictionary()


def stored_session(batch: Batch, session_id: str) -> "tuple[StoredReplies, FirstRelease]":
    """What a session holds so far."""
    memory = _memories.setdefault(batch, _Memory())
    if memory.session is None or memory.session_id != session_id:
        memory.session = StoredReplies(batch, session_id, memory), FirstRelease(batch, session_id)
        memory.session_id = session_id
    return memory.session


class StoredReplies:
    """A file may have been read in the middle of a reply. What that gains becomes an event of its own."""

    def __init__(self, batch: Batch, session_id: str, memory: _Memory) -> None:
        self._encoder, self._secrets, self._memory = batch.store.encoder, batch.store.secrets, memory
        self._with_secrets: dict[str, list[str]] = {}  # the texts that have one masked
        self._known: dict[str, tuple[dict[str, int], set[str]]] = {}  # usage, and digests of the texts
        for event in batch.stored(session_id, "llm_call_end", CONTINUED):
            self._note(event)

    def unstored(self, start: Event, end: Event) -> list[Event]:
        """The events that store as much of a model call as is not stored yet."""
        events = self._rest(start.event_id, end) if start.event_id in self._known else [start, end]
        for event in events:
            if event.event_type in ("llm_call_end", CONTINUED):
                self._note(event)
        if self._memory.every_reply is not None:
            self._memory.every_reply.add(start.event_id)
        return events

    def is_another_sessions(self, batch: Batch, reply_id: str) -> bool:
        """Whether a reply is stored, and not in this session."""
        if reply_id in self._known:
            return False
        if self._memory.every_reply is None:
            batch.commit()
            sql = "SELECT event_id FROM events WHERE event_type = 'llm_call_start'"
            self._memory.every_reply = {row[0] for row in batch.store.reader.query(sql)}
        return reply_id in self._memory.every_reply

    def _rest(self, reply_id: str, end: Event) -> list[Event]:
        usage, texts = self._known[reply_id]
        data, totals = end.output_data, [getattr(end, name) or 0 for name in _COUNTS]
        gained = {name: n - usage[name] for name, n in zip(_COUNTS, totals, strict=True) if n > usage[name]}
        spoke = bool(data["response"]) and not texts & {_digest(data), _GONE}
        if spoke or end.reasoning:
            redacted = self._encoder.copy(data)
            # What is stored already may name a secret that a new event repeats.
            self._secrets.learn(
                self._encoder.name(end.session_id), [redacted, self._encoder.copy(end.reasoning)]
            )
            alike = (is_alike(redacted["response"], text) for text in self._with_secrets.get(reply_id, ()))
            spoke = spoke and _digest(redacted) not in texts and not any(alike)
        if not (gained or spoke):
            return []

        def event(event_type: str, action: str, **fields: Any) -> Event:
            event_id = stable_id(reply_id, event_type, totals, _digest(data))
            return Event(
                end.timestamp, event_type, end.agent_id, action, {}, data if spoke else {}, "",
                end.session_id, event_id, model=end.model, provider=end.provider, **fields,
            )  # fmt: skip

        more = event(CONTINUED, "reply continued", call_id=reply_id, **gained)
        is_answer = spoke and "tool_calls" not in data
        return [more, event("final_decision", "agent_finish")] if is_answer else [more]

    def _note(self, event: Event) -> None:
        reply_id = event.call_id or usual_span(event.event_id)
        usage, texts = self._known.setdefault(reply_id, (dict.fromkeys(_COUNTS, 0), set()))
        for name in _COUNTS:
            usage[name] += getattr(event, name) or 0
        texts.add(_GONE if event.omitted else _digest(event.output_data))
        if isinstance(text := mapping(event.output_data).get("response"), str) and NAMED_PLACEHOLDER.search(
            text
        ):
            self._with_secrets.setdefault(reply_id, []).append(text)


def _digest(data: Any) -> str:
    return stable_id(mapping(data).get("response"))


class FirstRelease:
    """The part of a session that version 1.0.0 imported, as other steps with other ids. It stays as it is."""

    def __init__(self, batch: Batch, session_id: str) -> None:
        reader, name = batch.store.reader, batch.store.encoder.name(session_id)
        ((first_step,),) = reader.query(_FIRST_STEP, (name,))
        rows = reader.query(_BEFORE, (name, first_step or sys.maxsize))
        if all(row[1].startswith(("llm_call_", "tool_call_", "final_")) for row in rows):
            rows = []
        self._ids = {row[0] for row in rows}
        self._starts: dict[tuple[str, str, str | None], str] = {}
        self._periods: dict[str, tuple[str, str]] = {}  # by agent, as a subagent's file may come later
        for event_id, event_type, agent, stamp, call_id in rows:
            time = from_micros(stamp) if isinstance(stamp, int) else stamp
            self._starts.setdefault((event_type, time, call_id), event_id)
            first, last = self._periods.get(agent, (time, time))
            self._periods[agent] = min(first, time), max(last, time)

    def __bool__(self) -> bool:
        return bool(self._ids)

    def id_of(self, event_type: str, time: str, call_id: str | None, ours: str) -> str:
        """The id that a call's start has there, so that its end can follow."""
        return ours if ours in self._ids else self._starts.get((event_type, time, call_id), ours)

    def has_read_as_other_than(self, agent: str) -> bool:
        """Whether it took the file for some other format, which shows in the name that it gave the agent."""
        return agent not in self._periods and not self._periods.keys().isdisjoint(("assistant", "claude"))

    def covers(self, event: Event) -> bool:
        """Context that it left out may be older than its first step."""
        first, last = self._periods.get(event.agent_id, (None, None))
        if first is None or last is None or event.timestamp > last:
            return False
        return event.timestamp >= first or event.event_type == "context_injection"
