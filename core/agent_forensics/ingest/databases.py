"""Reads another database, one of ours or of agent-forensics 0.4, and never changes it."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from agent_forensics.errors import ForensicsError, LegacyFileError, MissingFileError, StoreError
from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.values import stable_id
from agent_forensics.model.events import Event
from agent_forensics.outputs.export.origin import BROKEN, UNVERIFIED, origin_entry
from agent_forensics.store import chain, legacy
from agent_forensics.store.database import connect, explain_error
from agent_forensics.store.reader import Head, Reader
from agent_forensics.store.schema import APPLICATION_ID
from agent_forensics.store.verify import verify

OURS, LEGACY = "forensics databases", "agent-forensics 0.4 databases"
MAGIC = b"SQLite format 3\0"
_PAGE = 500

Progress = Callable[[float], None]  # takes the share that is done
_Pages = Iterator[
    tuple[list[tuple[Event, bool]], float]
]  # events, whether each is a ledger entry, and progress


class DatabaseSource:
    """Remembers its place, so that a database that has grown is read from there."""

    def __init__(self, path: Path, batch: Batch) -> None:
        self.title: str | None = OURS  # None for a database of something else
        self._reader = Reader(path)
        self._batch = batch
        self._head: Head | None = None
        self._last_row: tuple[int, str] | None = None

    def read(self, progress: Progress) -> None:
        """Adds what is new to the batch. A fault of the source is a ForensicsError, never a StoreError."""
        for page, done in self._guarded_pages():
            for event, ledger in page:
                self._batch.add(event, ledger=ledger)
            progress(done)

    def _guarded_pages(self) -> _Pages:
        try:
            yield from self._pages()
        except (StoreError, sqlite3.Error) as error:
            raise ForensicsError(str(explain_error(error, self._reader.path))) from error
        finally:
            self._reader.close()

    def _pages(self) -> _Pages:
        reader = self._reader
        try:
            head = reader.head()
        except MissingFileError:
            return
        except LegacyFileError:
            self.title = LEGACY
            yield from self._legacy_pages()
            return
        except StoreError:
            with closing(connect(reader.path, "ro")) as connection:
                if connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID:
                    raise
            self.title = None
            return
        known = after = self._head.seq if self._head and reader.continues(self._head) else 0
        while after < head.seq:
            with reader.snapshot():
                events = reader.select("seq > ? AND seq <= ?", (after, head.seq), limit=_PAGE)
                through = (events[-1].seq if events else None) or head.seq
                sql = "SELECT seq FROM events WHERE seq > ? AND seq <= ? AND ledger = 1"
                entries = {seq for (seq,) in reader.query(sql, (after, through))}
            after = through
            yield [(event, event.seq in entries) for event in events], after / head.seq
        self._head = head
        yield from self._check_chain(head, known)

    def _check_chain(self, head: Head, after: int) -> _Pages:
        """The events are kept whatever it shows, but their new chain must not vouch for them."""
        ((key_check,),) = self._reader.query("SELECT key_check FROM file")
        if key_check != chain.key_check(chain.chain_key()):
            yield [(origin_entry(UNVERIFIED, stable_id(head.file_id, UNVERIFIED)), True)], 1
        elif problem := verify(self._reader, after=after).problem:
            yield [(origin_entry(BROKEN, stable_id(head.file_id, BROKEN)), True)], 1
            raise ForensicsError(f"its events were read, but its hash chain is broken: {problem}")

    def _legacy_pages(self) -> _Pages:
        with closing(connect(self._reader.path, "ro")) as connection:
            (last,) = connection.execute("SELECT max(rowid) FROM events").fetchone()
            rowid = 0
            if self._last_row:  # rowids are used again after a delete
                there = legacy.events_after(connection, self._last_row[0] - 1)[:1]
                rowid = self._last_row[0] if [(n, e.event_id) for n, e in there] == [self._last_row] else 0
            while page := legacy.events_after(connection, rowid):
                rowid = page[-1][0]
                yield [(event, False) for _, event in page], min(1, rowid / (last or rowid))
                self._last_row = rowid, page[-1][1].event_id
