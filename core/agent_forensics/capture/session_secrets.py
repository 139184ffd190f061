"""Masks a secret that one event named wherever later events of its session have it."""

from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from agent_forensics.capture import streams
from agent_forensics.capture.encoder import RESENT, digests_of, is_stream
from agent_forensics.capture.redaction import (
    NAMED_PLACEHOLDER,
    Mask,
    Redactor,
    applied,
    key_id,
    named_placeholder,
)
from agent_forensics.model.placeholders import KEY_ID
from agent_forensics.model.records import (
    Content,
    Parts,
    Record,
    content_digest,
    decode_body,
    decode_json,
    digest_of,
)

_SESSIONS = 1000  # that have secrets
_SPELLINGS = 256  # of one session's secrets; past this, the first half and the latest stay
_STORED = 100_000  # messages and requests, of all sessions

_to_json = msgspec.json.Encoder().encode


class _Secrets:
    """One session's."""

    def __init__(self) -> None:
        self._known: dict[str, str] = {}  # each spelling's placeholder
        self._in_json: set[str] = set()  # those spellings, as a record has them

    def add(self, kind: str, value: str) -> None:
        for spelling in () if value in self._known else {value, quote(value, safe=""), _in_json(value)}:
            self._known[spelling] = named_placeholder(kind, value)
            self._in_json.add(_in_json(spelling))
        for spelling in list(self._known)[_SPELLINGS // 2 : -_SPELLINGS // 2]:
            self._known.pop(spelling, None)
            self._in_json.discard(_in_json(spelling))

    def are_in(self, json: str) -> bool:
        return any(map(json.__contains__, self._in_json.copy()))

    def masks(self, text: str) -> list[Mask]:
        found = []
        for spelling, placeholder in self._known.copy().items():
            end = 0
            while (start := text.find(spelling, end)) >= 0:
                end = start + len(spelling)
                found.append((start, end, placeholder))
        masks: list[Mask] = []
        for start, end, placeholder in sorted(found, key=lambda mask: (mask[0], -mask[1])):
            done = masks[-1][1] if masks else 0
            if end > done:
                masks.append((max(start, done), end, placeholder))
        return masks

    def masked(self, plain: Any) -> Any:
        if isinstance(plain, str):
            return applied(masks, [plain])[0] if (masks := self.masks(plain)) else plain
        if isinstance(plain, dict):
            return {self.masked(key): self.masked(item) for key, item in plain.items()}
        return list(map(self.masked, plain)) if isinstance(plain, list) else plain

    def masked_across(self, output: Any) -> Any:
        """A model's output, which may spell a secret over several chunks or tokens."""
        if is_stream(output) or streams.has_pieces(_to_json(output).decode()):
            streams.mask_across(output, self)
        return output


class SessionSecrets:
    """What the sessions of one file have named. The values are held in memory only. Safe between threads."""

    def __init__(self, redactor: Redactor | None) -> None:
        self._named = redactor.named if redactor else None
        self._sessions: dict[str, _Secrets] = {}
        # What a session has stored once is stored the same again, or a prompt would seem to drift.
        self._stored: dict[str, dict[bytes | int, Content | None]] = {}
        self._stored_count = 0

    def applied(self, record: Record) -> Record:
        """Learns the secrets that a record had named, and masks in it all that its session knows."""
        if self._named is None:
            return record
        if self._named:
            self._learn(record.session_id, record.body)
        if record.event_type in RESENT and (record.parts or record.body != "{}"):
            return self._request(record)
        secrets = self._sessions.get(record.session_id)
        if secrets and (secrets.are_in(record.body + record.action) or _is_in_pieces(record)):
            return _rewritten(record, secrets, record.parts)
        return record

    def learn(self, session_id: str, redacted: Any) -> None:
        """Takes note of the secrets in a value that was redacted, but is not going to be stored."""
        if self._named:
            self._learn(session_id, _to_json(redacted).decode())

    def masked(self, session_id: str, redacted: Any, *, answer: bool = False) -> Any:
        """A redacted value, without the secrets that it or its session has named."""
        self.learn(session_id, redacted)
        if (secrets := self._sessions.get(session_id)) is None:
            return redacted
        return secrets.masked(secrets.masked_across(redacted) if answer else redacted)

    def _learn(self, session_id: str, json: str) -> None:
        if named := self._named:
            for found in NAMED_PLACEHOLDER.finditer(json):
                if value := named.get(found[0]):
                    self.add(session_id, found[1], value)

    def add(self, session_id: str, kind: str, value: str) -> None:
        """Takes note of one secret."""
        self._sessions.setdefault(session_id, _Secrets()).add(kind, value)
        if len(self._sessions) > _SESSIONS:
            oldest = next(iter(self._sessions.copy()))
            self._sessions.pop(oldest, None)
            self._stored.pop(oldest, None)  # so that its history, if it is sent again, is read again

    def _request(self, record: Record) -> Record:
        if self._stored_count > _STORED:
            self._stored, self._stored_count = {}, 0
        stored = self._stored.setdefault(record.session_id, {})
        new = [
            content
            for part in record.parts.values()
            for content in (part if isinstance(part, list) else [part])
            if content.digest not in stored
        ]
        for content in new:
            self._learn(record.session_id, content.json)
        secrets, body = self._sessions.get(record.session_id), hash(_as_sent(record.body))
        for content in new:
            stored[content.digest] = _masked_content(content, secrets) if secrets else None
        self._stored_count += len(new) + (body not in stored)
        in_body = secrets if secrets and body not in stored and secrets.are_in(record.body) else None
        if not in_body:
            stored[body] = None
        if not secrets:
            return record
        parts: Parts = {
            key: [stored.get(it.digest) or it for it in part]
            if isinstance(part, list)
            else stored.get(part.digest) or part
            for key, part in record.parts.items()
        }
        return _rewritten(record, in_body, parts) if in_body or parts != record.parts else record


@lru_cache(maxsize=64)
def secrets_for(_path: Path, redactor: Redactor | None) -> SessionSecrets:
    """One for each file, as a server may make a new recorder for every request of a session."""
    return SessionSecrets(redactor)


def _as_sent(body: str) -> str:
    """A request's body without the note that only a session's first call has."""
    if '"entry_point":' not in body:
        return body
    return _to_json(msgspec.structs.replace(decode_body(body), entry_point=None)).decode()


def _in_json(text: str) -> str:
    return _to_json(text).decode()[1:-1]


def _masked_content(content: Content, secrets: _Secrets) -> Content | None:
    if not secrets.are_in(content.json):
        return None
    data = _to_json(secrets.masked(decode_json(content.json)))
    return Content(digest_of(data), data.decode())


def _is_in_pieces(record: Record) -> bool:
    json = record.body
    return record.event_type == "llm_call_end" and ('"response":[' in json or streams.has_pieces(json))


def _rewritten(record: Record, secrets: _Secrets | None, parts: Parts) -> Record:
    action, body = record.action, decode_body(record.body)
    if secrets:
        output = secrets.masked_across(body.output) if _is_in_pieces(record) else body.output
        values = secrets.masked([action, body.input, output, body.reasoning, body.error])
        action, body.input, body.output, body.reasoning, body.error = values
    if record.event_type in RESENT and not body.output:
        body.output = {KEY_ID: key_id()}
    encoded = _to_json(body)
    digest = content_digest(encoded, digests_of(parts))
    return msgspec.structs.replace(record, action=action, body=encoded.decode(), parts=parts, digest=digest)
