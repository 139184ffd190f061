"""Each session's traits, in the session index. Sessions with the same prompts share their wording."""

import sqlite3
from collections.abc import Collection
from weakref import WeakKeyDictionary

import msgspec

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.traits.steps import add_traits
from agent_forensics.analysis.traits.trait import SessionTraits
from agent_forensics.analysis.traits.wording import Wording, wording_in
from agent_forensics.index.sidecar import insert
from agent_forensics.model.records import digest_of
from agent_forensics.query.engine import StoredTraits

TABLES = """
    CREATE TABLE traits (session_id TEXT PRIMARY KEY, own, shapes, fillings);
    CREATE TABLE wording_sets (id INTEGER PRIMARY KEY, steps);
    CREATE TABLE wording (key PRIMARY KEY ON CONFLICT IGNORE, sentence) WITHOUT ROWID
"""

_encode = msgspec.msgpack.Encoder().encode
_decode_own = msgspec.msgpack.Decoder(SessionTraits).decode
_decode_set = msgspec.msgpack.Decoder(dict[str, int]).decode


class Begun:
    """The traits of long sessions' first events, found a page at a time and while that page is in memory."""

    def __init__(self) -> None:
        self._found: WeakKeyDictionary[Session, tuple[SessionTraits, int]] = WeakKeyDictionary()

    def take(self, session: Session) -> tuple[SessionTraits, int]:
        """With how many events they cover, which may be none."""
        return self._found.pop(session, (SessionTraits(), 0))

    def work_on(self, session: Session, most: int) -> bool:
        """Says whether events are left."""
        # Calls that show only inside requests are matched across the whole session.
        if not any(operation.kind == "tool" for operation in session.operations[:most]):
            return False
        traits, done = self.take(session)
        until = min(done + most, len(session.events))
        add_traits(traits, session, done, until)
        self._found[session] = traits, until
        return until < len(session.events)


def write_traits(connection: sqlite3.Connection, sessions: list[tuple[Session, int]], begun: Begun) -> None:
    """Stores sessions' traits, given how many events of each are in already."""
    rows, stored = [], set[int]()
    for session, known in sessions:
        sql = "SELECT own, shapes, fillings FROM traits WHERE session_id = ?"
        own, *sets = (known and connection.execute(sql, (session.id,)).fetchone()) or (None, None, None)
        traits, done = (_decode_own(own), known) if own else begun.take(session)
        add_traits(traits, session, done)
        if session.prompts and not (own and session.prompts[-1].step <= known):
            sets = [_write_set(connection, each, stored) for each in wording_in(session.prompts)]
        rows.append((session.id, _encode(traits), *sets))
    insert(connection, "REPLACE INTO traits", rows)


def _write_set(connection: sqlite3.Connection, wording: dict[Wording, int], stored: set[int]) -> int:
    steps = _encode({each.key: step for each, step in wording.items()})
    key = int.from_bytes(digest_of(steps)[:7])
    if key not in stored:
        stored.add(key)
        if connection.execute("INSERT OR IGNORE INTO wording_sets VALUES (?, ?)", (key, steps)).rowcount:
            insert(connection, "INSERT INTO wording", list(wording))
    return key


def read_traits(session_ids: Collection[str], connection: sqlite3.Connection) -> dict[str, StoredTraits]:
    """The traits of those of these sessions that the index holds."""
    rows = [row for row in connection.execute("SELECT * FROM traits") if row[0] in session_ids]
    wanted = {row[2] for row in rows} | {row[3] for row in rows}
    stored = connection.execute("SELECT id, steps FROM wording_sets")  # quicker than looking most of them up
    sets = {key: _decode_set(steps) for key, steps in stored if key in wanted}
    sets[None] = {}
    return {
        key: StoredTraits(_decode_own(own), sets[shapes], sets[fillings])
        for key, own, shapes, fillings in rows
    }
