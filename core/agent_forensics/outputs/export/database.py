"""Events as a new evidence file. It is built from them alone, so it holds no byte of any other session."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from agent_forensics.capture.encoder import Encoder
from agent_forensics.errors import ForensicsError
from agent_forensics.model.events import Event
from agent_forensics.outputs.files import draft_of
from agent_forensics.store import schema
from agent_forensics.store.appender import Appender
from agent_forensics.store.database import connect
from agent_forensics.store.reader import Reader


def write_database(path: Path, entries: Iterable[tuple[Event, bool]]) -> None:
    """Writes one file with a chain of its own. It has no key, so that whoever receives it can verify it."""
    with _new_database(path) as connection:
        _append(connection, entries)


def copy_database(path: Path, reader: Reader, origin: Event) -> None:
    """Copies every row with its link, so that a head kept elsewhere holds for the copy too."""
    with _new_database(path) as connection:
        with reader.snapshot() as source:
            # The generation comes along, or the copy would take the source's last scrub for a later one.
            identity = source.execute("SELECT id, generation FROM file").fetchone()
            connection.execute("UPDATE file SET id = ?, generation = ?", identity)
            for table in ("events", "contents"):
                rows = source.execute(f"SELECT * FROM {table}")
                connection.executemany(
                    f"INSERT INTO {table} VALUES ({','.join('?' * len(rows.description))})", rows
                )
        _append(connection, [(origin, True)])


@contextmanager
def _new_database(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with draft_of(path) as draft, closing(connect(draft, "rw")) as connection:
            connection.execute("BEGIN")
            schema.create(connection, None)
            yield connection
            connection.execute("COMMIT")
    except sqlite3.Error as error:
        raise ForensicsError(f"cannot write {path}: {error}") from error


def _append(connection: sqlite3.Connection, entries: Iterable[tuple[Event, bool]]) -> None:
    encoder, appender = Encoder(None), Appender(None)  # what is stored has been redacted already
    for in_ledger, run in groupby(entries, key=itemgetter(1)):
        appender.append(connection, (encoder.encode(event) for event, _ in run), int(in_ledger))
