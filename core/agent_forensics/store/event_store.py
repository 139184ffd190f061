"""Low-level access to an evidence file: events in, events out."""

import logging
import os
import sqlite3
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Literal, Self

from agent_forensics.capture.encoder import encoder_for
from agent_forensics.capture.redaction import Redaction
from agent_forensics.capture.session_secrets import secrets_for
from agent_forensics.errors import LegacyFileError, StoreError
from agent_forensics.model.events import DEFAULT_PATH, Event, new_id
from agent_forensics.model.records import Record
from agent_forensics.store import chain
from agent_forensics.store.places import Scratch
from agent_forensics.store.reader import Reader
from agent_forensics.store.writer import MAX_WAIT_SECONDS, Writer
from agent_forensics.store.writer_pool import writer_pool

Durability = Literal["normal", "full"]

_DEFAULT_REDACTION = Redaction()
_EVENTS_PER_COMMIT = 2000  # few enough that an agent writing to the same file barely waits

_log = logging.getLogger("agent_forensics")


class EventStore:
    """Opens or creates the file at `db_path`, or raises StoreError saying why it cannot."""

    def __init__(
        self,
        db_path: str | os.PathLike[str] = DEFAULT_PATH,
        *,
        redact: bool | Redaction = True,
        durability: Durability = "normal",
        chain_key: str | bytes | None = None,
    ) -> None:
        if durability not in ("normal", "full"):
            raise ValueError(f'durability is "normal" or "full", not {durability!r}')
        if not isinstance(redact, bool | Redaction):
            raise TypeError(f"redact is True, False or a Redaction, not {redact!r}")
        if db_path == ":memory:":  # readers and the sidecar need a file, so this one is only short-lived
            self._scratch = Scratch()
            db_path = self._scratch.path / DEFAULT_PATH
        self.path = Path(os.path.realpath(Path(db_path).expanduser()))
        if os.access(self.path, os.F_OK) and not os.access(self.path, os.W_OK):
            raise StoreError(f"{self.path} is read-only")
        self.encoder = encoder_for(_DEFAULT_REDACTION if redact is True else redact or None)
        self.secrets = secrets_for(self.path, self.encoder.redactor)
        self.listeners: list[Callable[[list[Record]], None]] = []  # told of each recording call
        self._key = chain.chain_key(chain_key)
        self._durability = durability
        self._writer: Writer | None = None
        self._open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def writer(self) -> Writer:
        return self._writer or self._open()

    @property
    def reader(self) -> Reader:
        return self.writer.reader

    def save(self, event: Event) -> str:
        """Stores an event and returns its id, filling in an empty id or session. It never raises.

        Saving an event again adds nothing. A different one under the same id is given a new id.
        """
        with suppress(Exception):  # `write` reports whatever is wrong
            if event.event_id:
                record = self.encoder.encode(event)  # as it was stored, if its secrets were named only since
                if all(map(self.writer.lookup.holds_another, (record, self.secrets.applied(record)))):
                    event.event_id = new_id()
        return self.write(event)

    def write(self, *events: Event, ledger: bool = False) -> str:
        """Stores one call's new events in one transaction, or leaves them waiting. Returns the last id."""
        try:
            records = list(map(self.secrets.applied, map(self.encoder.encode, events)))
            for record in records if ledger else ():
                record.ledger = True
            (self._writer or self._attach()).write(records)  # unopened, so that they wait out any fault
            if not writer_pool.awake:
                writer_pool.wake()
            for listener in () if ledger else self.listeners:
                listener(records)
        except Exception:
            _log.exception("an event could not be recorded")
        return events[-1].event_id

    def append(self, events: Iterable[Event], *, ledger: bool = False) -> int:
        """Stores events in bulk, or raises StoreError. Returns how many had an id new to their session."""
        added, records = 0, map(self.secrets.applied, map(self.encoder.encode, events))
        while batch := list(islice(records, _EVENTS_PER_COMMIT)):
            added += self.writer.append(batch, int(ledger))
            writer_pool.wake()
        return added

    @contextmanager
    def edit(self, *entries: Event) -> Iterator[sqlite3.Connection]:
        """A write transaction that begins with these ledger entries, for retention and shipping."""
        writer = self.writer
        with writer.exclusive() as deadline:
            try:
                connection = writer.file.begin(deadline)
                writer.file.appender.append(connection, map(self.encoder.encode, entries), ledger=1)
                yield connection
                connection.execute("COMMIT")
            except BaseException:
                writer.file.rollback()
                raise
        writer.committed(1)
        writer_pool.wake()

    def flush(self, timeout: float = MAX_WAIT_SECONDS) -> bool:
        """Tries to store any events that are waiting, and says whether none is left."""
        return not (self._writer and self._writer.waiting) or self._writer.flush(timeout)

    def get_session_events(self, session_id: str) -> list[Event]:
        """A session's events in recorded order; empty for an unknown session."""
        self.flush()
        return self.reader.events(self.encoder.name(session_id))

    def get_all_sessions(self) -> list[str]:
        """Every session id, oldest first."""
        self.flush()
        return self.reader.session_ids()

    def last_prompt(self, session_id: str, agent_id: str) -> Event | None:
        """An agent's last prompt event in a session; None if there is none to read."""
        names = self.encoder.name(session_id), self.encoder.name(agent_id)
        try:
            event = self.writer.last_prompt(*names)
        except StoreError:
            return None
        return event if event and isinstance(event.input_data, dict) else None

    def close(self) -> None:
        """Releases the file. Using the store afterwards opens it again."""
        writer, self._writer = self._writer, None
        if writer:
            self._dropped.detach()
            writer_pool.release(self, writer)

    def _open(self) -> Writer:
        writer = self._attach()
        try:
            writer.open()
        except LegacyFileError:
            from agent_forensics.store.legacy import upgrade

            self.close()
            upgrade(self.path, self.encoder, self._key)
            return self._open()
        except StoreError:
            self.close()
            raise
        writer_pool.wake()
        return writer

    def _attach(self) -> Writer:
        writer = writer_pool.acquire(self, self.path, self._key)
        self._dropped = weakref.finalize(self, writer_pool.wake)
        self._dropped.atexit = False
        self._writer = writer
        if self._durability == "full" and not writer.file.sync_every_commit:
            writer.file.sync_every_commit = True
            writer.file.database.close()  # the setting is applied to a new connection
        return writer
