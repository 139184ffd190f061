"""The one way in: every event, from every source, becomes a redacted record here."""

import logging
import re
import traceback
from contextlib import suppress
from functools import lru_cache
from itertools import compress, count
from operator import attrgetter, is_not
from typing import Any, NamedTuple

import msgspec

from agent_forensics.capture.details import CHECKED_FIELDS, NAME_FIELDS
from agent_forensics.capture.own_log import redact_record
from agent_forensics.capture.redaction import Redaction, Redactor, key_id, tag_of
from agent_forensics.capture.values import MAX_CHARS, Memo, Snapshot, as_text, valid
from agent_forensics.messages import MESSAGE_KEYS, SYSTEM_KEYS
from agent_forensics.model.events import DEFAULT_SESSION, Event, new_id, to_micros, usual_span
from agent_forensics.model.placeholders import KEY_ID
from agent_forensics.model.records import (
    Body,
    Content,
    Parts,
    Record,
    content_digest,
    digest_of,
    session_trace,
)

MAX_NAME_CHARS = 10_000
RESENT = frozenset({"llm_call_start", "prompt_state", "prompt_drift"})  # their inputs repeat earlier ones
_SHARED_LISTS = (*MESSAGE_KEYS, "tools", "system")
_SHARED_TEXT_CHARS = 128  # below this, a reference saves nothing
_SHORTEST_COMPARED = 16  # items; fewer are as quick to look up one by one
_SCALARS = (str, int, float)
_CACHE_BYTES = 32 << 20
_CACHE_NAMES = 20_000
_RECORD_BYTES = 600  # what a record takes besides its new text

_name_values, _NO_NAMES = attrgetter(*NAME_FIELDS), (None,) * len(NAME_FIELDS)
_checked_values, _NO_CHECKED = attrgetter(*CHECKED_FIELDS), (None,) * len(CHECKED_FIELDS)
_CHECKS = tuple(CHECKED_FIELDS.items())
_identity = attrgetter("session_id", "event_type", "agent_id", "action")
_micros = lru_cache(maxsize=8)(to_micros)  # a finished call's two events share their time
_is_hex_id = re.compile(r"[0-9a-f]{16}(?:-e|[0-9a-f]{16})?").fullmatch
_to_json = msgspec.json.Encoder().encode
_fingerprint = msgspec.msgpack.Encoder().encode
_log = logging.getLogger("agent_forensics")
_log.addFilter(redact_record)


class _Names(dict[str, str]):
    """Session, agent, action and user names as they are stored, worked out on first use."""

    def __init__(self, redactor: Redactor | None) -> None:
        self._redactor = redactor

    def __missing__(self, name: str) -> str:
        stored = self._redactor.name(valid(name)) if self._redactor else valid(name)
        if len(stored) > MAX_NAME_CHARS:
            return f"{stored[: MAX_NAME_CHARS - 100]}[cut: {tag_of(stored)[:16]}]"
        if len(self) > _CACHE_NAMES:
            self.clear()
        self[name] = stored
        return stored


class _Sent(NamedTuple):
    """A list of messages or tools, as it was last sent."""

    fingerprint: bytes | memoryview
    contents: list[Content]
    masked: bool


_NEVER_SENT = _Sent(b"", [], False)


class Encoder:
    """Safe to share between threads. It remembers recent messages, so only new ones are redacted."""

    def __init__(self, redaction: Redaction | None) -> None:
        self.redactor = Redactor(redaction) if redaction else None
        self._memo = Memo(self.redactor)
        self._names = _Names(self.redactor)
        self._contents: dict[bytes, tuple[Content, bool]] = {}  # and whether anything in it was masked
        self._lists: dict[bytes, _Sent] = {}  # the latest list that began with each pair of items
        self._content_bytes = 0

    def encode(self, event: Event) -> Record:
        """Fills in a missing id or session on the event, and changes nothing else."""
        event.event_id = event.event_id or new_id()
        event.session_id = event.session_id or DEFAULT_SESSION
        names = self._names
        session_id, event_type, agent_id, action = given = _identity(event)
        if not (type(session_id) is type(event_type) is type(agent_id) is type(action) is str):
            session_id, event_type, agent_id, action = map(as_text, given)
        session_id, event_type = names[session_id], names[event_type]
        event_id, snapshot = self._id(event.event_id), Snapshot(self._memo)
        parts: Parts = {}

        body = Body()
        if event.error is not None:
            body.error = _error(snapshot, event.error)
        if event.entry_point is not None:
            body.entry_point = self.name(event.entry_point)
        if type(event.reasoning) is not str or event.reasoning:
            body.reasoning = as_text(snapshot.copy(event.reasoning))
        if (value := event.input_data) is not None and (type(value) is not dict or value):
            rest = self._take_parts(value, parts, snapshot) if event_type in RESENT else value
            body.input = snapshot.take(rest)
        if (value := event.output_data) is not None and (type(value) is not dict or value):
            body.output = snapshot.take(value, streamed=event_type == "llm_call_end" and is_stream(value))
        if snapshot.masked and event_type in RESENT and not body.output:
            body.output = {KEY_ID: key_id()}  # so that a prompt is not taken to change when only the key did

        encoded, time = _to_json(body), event.timestamp
        return Record(
            event_id, session_id, (type(time) is str and _micros(time)) or self.name(time),
            event_type, names[agent_id], names[action], self._meta(event, session_id, event_id, snapshot.cut),
            encoded.decode(), parts, content_digest(encoded, digests_of(parts) if parts else ()),
            MAX_CHARS - snapshot.room + _RECORD_BYTES,
        )  # fmt: skip

    def copy(self, value: Any) -> Any:
        """A value as it would be stored."""
        return Snapshot(self._memo).take(value)

    def answer(self, output: Any) -> Any:
        """A model call's output as it would be stored."""
        return Snapshot(self._memo).take(output, streamed=is_stream(output))

    def name(self, value: Any) -> str:
        """A session, agent, action or user name as it is stored."""
        return self._names[value if type(value) is str else as_text(value)]

    def _id(self, value: Any) -> str:
        return value if type(value) is str and _is_hex_id(value) else self.name(value)

    def _meta(self, event: Event, session_id: str, event_id: str, cut: bool) -> str | None:
        meta: dict[str, Any] = {"omitted": "truncated"} if cut else {}
        if event.trace_id is not None and event.trace_id != session_trace(session_id):
            meta["trace_id"] = self._id(event.trace_id)
        if event.span_id is not None and event.span_id != usual_span(event_id):
            meta["span_id"] = self._id(event.span_id)
        if event.parent_span_id is not None:
            meta["parent_span_id"] = self._id(event.parent_span_id)
        if (names := _name_values(event)) != _NO_NAMES:
            for at in compress(count(), map(is_not, names, _NO_NAMES)):
                meta[NAME_FIELDS[at]] = self.name(names[at])
        if ("[" in session_id and session_id != as_text(event.session_id)) or (
            "user_id" in meta and "[" in (user := meta["user_id"]) and user != as_text(event.user_id)
        ):
            meta["name_key"] = key_id()  # without it, `forget` could not tell whose ids it cannot read
        if (figures := _checked_values(event)) != _NO_CHECKED:
            for at in compress(count(), map(is_not, figures, _NO_CHECKED)):
                (field, check), value = _CHECKS[at], figures[at]
                try:
                    meta[field] = check(value)
                except (ValueError, TypeError, KeyError, OverflowError):
                    _log.warning("recorded %s as unknown, since %r is not one", field, self.name(value)[:80])
        return _to_json(meta).decode() if meta else None

    def _take_parts(self, value: Any, parts: Parts, snapshot: Snapshot) -> Any:
        """Moves messages, tool definitions and prompts into `parts`; returns the rest of the input."""
        if _is_list_of_objects(value):
            parts[""] = self._resent(value, snapshot)
            return None
        if type(value) is not dict:
            return value
        rest = value.copy()
        for key, item in rest.items():
            if key in _SHARED_LISTS and _is_list_of_objects(item):
                parts[key], rest[key] = self._resent(item, snapshot), None
            elif key in SYSTEM_KEYS and type(item) is str and len(item) >= _SHARED_TEXT_CHARS:
                parts[key], rest[key] = self._contents_of([item], snapshot)[0], None
        return rest

    def _resent(self, items: list[Any], snapshot: Snapshot) -> list[Content]:
        """A list that has only grown costs one comparison of bytes, and its new items."""
        items = items[:]  # another thread may be changing it
        if len(items) < _SHORTEST_COMPARED:
            return self._contents_of(items, snapshot)
        try:
            start, whole = _fingerprint(items[:2]), _fingerprint(items)
        except Exception:
            return self._contents_of(items, snapshot)
        header = 3 if len(items) < 1 << 16 else 5  # bytes, in which MessagePack gives a length of 16 or more
        last = self._lists.get(start, _NEVER_SENT)
        known = last if whole.startswith(last.fingerprint, header) else _NEVER_SENT
        masked, snapshot.masked = snapshot.masked, known.masked
        contents = known.contents + self._contents_of(items[len(known.contents) :], snapshot)
        if not snapshot.cut:
            self._lists[start] = _Sent(memoryview(whole)[header:], contents, snapshot.masked)
            self._content_bytes += len(whole) - len(last.fingerprint) + (0 if last.contents else len(start))
        snapshot.masked |= masked
        return contents

    def _contents_of(self, items: list[Any], snapshot: Snapshot) -> list[Content]:
        contents, known = [], self._contents
        for item in items:
            try:
                key = _fingerprint(item)  # by value, since callers edit messages in place
            except Exception:  # an SDK object or an odd value, which has to be copied to be compared
                key = b""
            entry = known.get(key)
            if entry is None:
                masked, snapshot.masked = snapshot.masked, False
                data = _to_json(snapshot.take(item))
                entry, snapshot.masked = (Content(digest_of(data), data.decode()), snapshot.masked), masked
                if key and not snapshot.cut:
                    self._content_bytes += len(key) + len(data)
                    known[key] = entry
            content, masked = entry
            if masked:
                snapshot.masked = True
            contents.append(content)
        if self._content_bytes > _CACHE_BYTES:
            self._contents, self._lists, self._content_bytes = {}, {}, 0
        return contents


@lru_cache(maxsize=16)
def encoder_for(redaction: Redaction | None) -> Encoder:
    """One encoder for each setting, so that a recorder made per request starts warm."""
    return Encoder(redaction)


def digests_of(parts: Parts) -> list[tuple[str, bytes | list[bytes]]]:
    """What a record's digest takes from its parts."""
    return [
        (key, [content.digest for content in part] if isinstance(part, list) else part.digest)
        for key, part in parts.items()
    ]


def is_stream(output: Any) -> bool:
    """Whether a model call's output is a list of chunks."""
    return type(output) is dict and type(chunks := output.get("response")) is list and len(chunks) > 1


def _is_list_of_objects(value: Any) -> bool:
    return type(value) is list and bool(value) and not isinstance(value[0], _SCALARS)


def _error(snapshot: Snapshot, error: Any) -> dict[str, Any]:
    if issubclass(type(error), BaseException):
        with suppress(Exception):  # the exception's own code can raise, and then it is copied like any value
            error = _described(error)
    plain = snapshot.copy(error)
    return plain if isinstance(plain, dict) else {"message": as_text(plain)}


def _described(error: BaseException) -> dict[str, Any]:
    summary = traceback.TracebackException.from_exception(error)
    # Such as `status_code`, which the agent's handler may read when the call is replayed.
    simple = {k: v for k, v in vars(error).items() if k[:1] != "_" and type(v) in (str, int, float, bool)}
    return {
        "type": type(error).__name__,
        "message": str(summary),
        "traceback": "".join(summary.format()),
        **({"attributes": simple} if simple else {}),
    }
