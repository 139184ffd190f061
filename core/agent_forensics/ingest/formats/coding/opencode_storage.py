"""What opencode stores, read as the exports that it would make."""

import codecs
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.json_records import parse, read_whole
from agent_forensics.store.database import connect, explain_error

_COLUMNS = {
    "session": {"id", "parent_id", "directory", "version", "time_created", "time_updated"},
    "message": {"id", "session_id", "time_created", "time_updated", "data"},
    "part": {"id", "message_id", "session_id", "time_updated", "data"},
}
_SESSIONS = """
    SELECT id, parent_id, directory, version, time_created,
        (SELECT count(*) || ' ' || total(time_updated) FROM message WHERE session_id = session.id),
        (SELECT count(*) || ' ' || total(time_updated) FROM part WHERE session_id = session.id)
    FROM session ORDER BY time_created, id"""
_MESSAGES = "SELECT id, CAST(data AS BLOB) FROM message WHERE session_id = ? ORDER BY time_created, id"
_PARTS = "SELECT id, message_id, CAST(data AS BLOB) FROM part WHERE session_id = ? ORDER BY id"
_OTHER_LAYOUT = """SELECT type, CAST(data AS BLOB) FROM session_message
                   WHERE session_id = ? AND type NOT LIKE '%-switched' ORDER BY id"""


class OpencodeDatabase:
    """Only its sessions are read, as other tables hold credentials, and each again only if it changes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._read: dict[str, list[str]] = {}

    def is_recognised(self) -> bool:
        with suppress(ForensicsError), self._connected() as connection:
            sql = "SELECT name FROM pragma_table_info(?)"
            found = {table: {row[0] for row in connection.execute(sql, (table,))} for table in _COLUMNS}
            return all(needed <= found[table] for table, needed in _COLUMNS.items())
        return False

    def exports(self) -> Iterator[tuple[dict[str, Any], float]]:
        """Each with the share that is then done."""
        with self._connected() as connection:
            sessions = connection.execute(_SESSIONS).fetchall()
            for number, (*about, messages, parts) in enumerate(sessions, 1):
                if self._read.get(about[0]) != [messages, parts]:
                    yield _export(connection, *about), number / len(sessions)
                    self._read[about[0]] = [messages, parts]

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(connect(self._path, "ro")) as connection:
                yield connection
        except sqlite3.Error as error:
            raise ForensicsError(str(explain_error(error, self._path))) from error


def _export(
    connection: sqlite3.Connection, session_id: str, parent: Any, directory: Any, version: Any, created: Any
) -> dict[str, Any]:
    # Messages first: a part may then be newer than its message, but a finished message lacks none.
    rows, parts = connection.execute(_MESSAGES, (session_id,)).fetchall(), defaultdict(list)
    for part_id, message_id, data in connection.execute(_PARTS, (session_id,)).fetchall():
        parts[message_id].append(parse(data) | {"id": part_id})
    info = {"id": session_id, "parentID": parent, "directory": directory, "version": version}
    messages = [{"info": parse(data) | {"id": key}, "parts": parts[key]} for key, data in rows]
    if not messages and connection.execute("SELECT 1 FROM pragma_table_info('session_message')").fetchone():
        others = connection.execute(_OTHER_LAYOUT, (session_id,))  # these end up as unread
        messages = [
            {"info": {"role": f"session_message {kind}"}, "data": parse(data)} for kind, data in others
        ]
    return {"info": info | {"time": {"created": created}}, "messages": messages}


def exports_in_folder(storage: Path) -> Iterator[tuple[dict[str, Any], float]]:
    """Before the database, every session, message and part was a file. Each comes with the share done."""
    described = {path.stem: path for path in storage.glob("session/*/*.json")}
    sessions = sorted((storage / "message").iterdir())
    for number, session in enumerate(sessions, 1):
        info = (
            _read(described[session.name]) if session.name in described else {"id": session.name, "time": {}}
        )
        messages: list[dict[str, Any]] = [
            {
                "info": _read(path),
                "parts": list(map(_read, sorted((storage / "part" / path.stem).glob("*.json")))),
            }
            for path in session.glob("*.json")
        ]
        messages.sort(key=lambda message: (message["info"]["time"]["created"], message["info"]["id"]))
        yield {"info": info, "messages": messages}, number / len(sessions)


def _read(path: Path) -> Any:
    try:
        with path.open("rb") as stream:
            return parse(read_whole(stream).removeprefix(codecs.BOM_UTF8))
    except ValueError:
        raise ForensicsError(f"{path.name} is not valid JSON") from None
