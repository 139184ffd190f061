"""Events as a new evidence file. It is built from them alone, so it holds no byte of any other session."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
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


def write_database(path: Path, entries: Iterable[tuple[Event, bool]]) -> None:
    """Writes one file with a chain of its own. It has no key, so that whoever receives it can verify it."""
    encoder, appender = Encoder(None), Appender(None)  # what is stored has been redacted already
    try:
        with draft_of(path) as draft, closing(connect(draft, "rw")) as connection:
            connection.execute("BEGIN")
            schema.create(connection, None)
            for in_ledger, run in groupby(entries, key=itemgetter(1)):
                appender.append(connection, (encoder.encode(event) for event, _ in run), int(in_ledger))
            connection.execute("COMMIT")
    except sqlite3.Error as error:
        raise ForensicsError(f"cannot write {path}: {error}") from error
