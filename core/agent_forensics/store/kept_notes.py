"""Notes and triage on files that cannot hold them, such as transcripts, kept among the user's own state."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

import msgspec

from agent_forensics.errors import StoreError
from agent_forensics.model.events import Event
from agent_forensics.model.records import digest_of
from agent_forensics.store import ledger
from agent_forensics.store.database import connect, create_private
from agent_forensics.store.places import state_folder

_TABLE = """CREATE TABLE IF NOT EXISTS notes (
    id INTEGER PRIMARY KEY, -- the order in which they were made
    source TEXT NOT NULL,   -- a digest of the path that was opened
    session_id TEXT NOT NULL,
    event_type TEXT NOT NULL,
    subject TEXT NOT NULL,  -- a step's event id, or an incident's fingerprint
    entry BLOB NOT NULL     -- the redacted ledger entry, as JSON
)"""
_LISTED = "IN (SELECT value FROM json_each(?))"


class KeptNotes:
    """Those on some files or folders. Only the latest wording of each is kept. Faults raise StoreError."""

    def __init__(self, paths: Iterable[Path]) -> None:
        # A pipe has no name that would mean the same thing next time.
        real = [path.expanduser().resolve() for path in paths if not path.exists() or _is_stored(path)]
        self._named = set(map(_source, real))
        self._around = self._named | {_source(folder) for path in real for folder in path.parents}
        self._paths = real

    @property
    def keeps(self) -> bool:
        return bool(self._named)

    def keep(self, entries: Iterable[Event]) -> None:
        """Takes redacted entries."""
        replaced = (
            f"DELETE FROM notes WHERE source {_LISTED} AND (session_id, event_type, subject) = (?, ?, ?)"
        )
        with _open(create=True) as connection:
            for entry in entries:
                is_triage = entry.event_type == ledger.TRIAGE
                subject = (
                    entry.action.partition(":")[2] if is_triage else entry.parent_span_id or entry.action
                )
                key = entry.session_id, entry.event_type, subject
                connection.execute(replaced, (_json(self._named if is_triage else self._related), *key))
                connection.executemany(
                    "INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?)",
                    [(source, *key, msgspec.json.encode(entry)) for source in self._named],
                )

    def load(self, has_session: Callable[[str], bool], *, triage: bool = True) -> list[Event]:
        """A note on a step shows wherever its file does. Triage of a file does not apply to its folder."""
        sql = f"SELECT entry FROM notes WHERE source {_LISTED} AND (event_type = ?) = ? ORDER BY id"
        with _open() as connection:
            if not connection.execute("SELECT 1 FROM notes").fetchone():
                return []  # without a walk through the folders
            steps = _entries(connection, sql, (_json(self._related), ledger.TRIAGE, False))
            decisions = (
                _entries(connection, sql, (_json(self._around), ledger.TRIAGE, True)) if triage else []
            )
        return [entry for entry in steps if has_session(entry.session_id)] + decisions

    def count(self) -> int:
        """How many `erase` would erase."""
        sql = f"SELECT DISTINCT entry FROM notes WHERE source {_LISTED}"
        with _open() as connection:
            return len(_entries(connection, sql, (_json(self._named | self._within),)))

    def erase(self) -> None:
        """Also where the same note was kept for other files that were open with these."""
        sql = f"DELETE FROM notes WHERE entry IN (SELECT entry FROM notes WHERE source {_LISTED})"
        with _open() as connection:
            connection.execute(sql, (_json(self._named | self._within),))

    @cached_property
    def _within(self) -> set[str]:
        return {_source(file) for path in self._paths for file in _files_in(path)}

    @property
    def _related(self) -> set[str]:
        return self._around | self._within


def erase_on_steps(session_id: str, event_ids: Iterable[str]) -> None:
    """Erases what was noted on these steps, in whichever file they were seen."""
    with _open() as connection:
        if connection.execute("SELECT 1 FROM notes WHERE session_id = ?", (session_id,)).fetchone():
            sql = f"DELETE FROM notes WHERE session_id = ? AND subject {_LISTED}"
            connection.execute(sql, (session_id, _json(event_ids)))


@contextmanager
def _open(*, create: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction. Until there is something to keep, it is on an empty table in memory."""
    try:
        path = state_folder("notes.db")
    except RuntimeError as error:
        if create:
            raise StoreError(f"there is no folder to keep it in: {error}") from error
        path = Path(os.devnull)
    try:
        if create:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            create_private(path)
        with closing(connect(path, "rw" if os.path.isfile(path) else "memory")) as connection:  # noqa: PTH113 (never raises)
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute(_TABLE)
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.execute("COMMIT")
    except (sqlite3.Error, OSError, msgspec.DecodeError) as error:
        raise StoreError(f"cannot use {path}: {error}") from error


def _entries(connection: sqlite3.Connection, sql: str, parameters: tuple[object, ...]) -> list[Event]:
    return [msgspec.json.decode(entry, type=Event) for (entry,) in connection.execute(sql, parameters)]


def _is_stored(path: Path) -> bool:
    return path.is_file() or path.is_dir()


def _files_in(path: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(path):
        yield from (Path(folder, name) for name in (*folders, *files))


def _source(path: Path) -> str:
    return digest_of(os.fsencode(path)).hex()


def _json(values: Iterable[str]) -> str:
    return msgspec.json.encode(list(values)).decode()
