"""Digests of the pages of a file that this user has verified, so that an unchanged page is checked quickly.

They are kept with the user and never beside the file, as whoever could edit it could then vouch for the edit.
"""

import hmac
import os
import sqlite3
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from agent_forensics.model.records import digest_of
from agent_forensics.store.contents import Reference, spans_of
from agent_forensics.store.places import state_folder

_CONTENTS = """SELECT contents.id, body FROM json_each(?) CROSS JOIN contents
               ON contents.id BETWEEN json_extract(value, '$[0]') AND json_extract(value, '$[1]')"""

_Spans = list[tuple[int, int]]  # the first and last ids of the contents that a page refers to
_Pages = dict[int, tuple[bytes, _Spans]]  # by the seq of each one's last row
_pack = msgspec.msgpack.Encoder().encode  # no two values share a spelling, whatever their types


class Checkpoints:
    """Only ever a help: without a usable one, a page is verified row by row."""

    def __init__(self, file_id: str, key: bytes | None) -> None:
        self._name, self._key = digest_of(file_id.encode()).hex(), key
        self._pages: _Pages = {}
        self._changed = False
        with suppress(OSError, RuntimeError, msgspec.DecodeError):
            self._pages = msgspec.msgpack.decode((_folder() / self._name).read_bytes(), type=_Pages)

    def vouch_for(self, connection: sqlite3.Connection, link: bytes, rows: list[Any]) -> bool:
        """Whether rows, their messages and the link before them are, byte for byte, as when they passed."""
        digest, spans = self._pages.get(rows[-1][0], (b"", []))
        return bool(digest) and digest == self._digest(connection, link, rows, spans)

    def note(
        self, connection: sqlite3.Connection, link: bytes, rows: list[Any], references: list[Reference]
    ) -> None:
        """Takes rows that have just passed, in the same transaction."""
        spans = spans_of(references)
        self._pages[rows[-1][0]] = self._digest(connection, link, rows, spans), spans
        self._changed = True

    def save(self) -> None:
        if self._changed:
            with (
                suppress(OSError, RuntimeError),
                tempfile.TemporaryDirectory(dir=_folder(make=True)) as drafts,
            ):
                draft = Path(drafts, self._name)
                draft.write_bytes(_pack(self._pages))
                draft.replace(_folder() / self._name)

    def _digest(self, connection: sqlite3.Connection, link: bytes, rows: list[Any], spans: _Spans) -> bytes:
        """It is keyed as the chain is, so for a keyed chain none can be made without the key."""
        digest = hmac.new(self._key or b"", b"checkpoint", "sha256")
        digest.update(_pack((link, spans, rows)))
        contents = connection.execute(_CONTENTS, (msgspec.json.encode(spans).decode(),))
        while some := contents.fetchmany(500):
            digest.update(_pack(some))
        return digest.digest()


def _folder(*, make: bool = False) -> Path:
    folder = state_folder("checkpoints")
    if make:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.lstat()
    if hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o077):
        raise PermissionError(f"{folder} is not private")
    return folder
