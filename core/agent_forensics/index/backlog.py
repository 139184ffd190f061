"""What an index has still to take in, and who is working on which part. It is kept in the index itself.

Evidence waits in `todo` as ranges of seq. Whoever has time turns the newest stretch into `claims` on its
sessions. A claim only saves work: one that is not renewed lapses, and storing a session twice does no harm.
"""

import os
import sqlite3
import time
from typing import NamedTuple

from agent_forensics.index.sidecar import Sidecar, insert
from agent_forensics.store import ledger
from agent_forensics.store.lists import LISTED, listed
from agent_forensics.store.reader import Reader

TABLES = """
    CREATE TABLE todo (after INTEGER, through INTEGER PRIMARY KEY);
    CREATE TABLE claims (
        session_id TEXT PRIMARY KEY, owner, renewed_at REAL,
        through INTEGER, -- the session is to be taken in up to this seq at least
        events INTEGER   -- roughly how many of the file's events that settles
    ) WITHOUT ROWID;
    CREATE TABLE taken (
        session_id TEXT PRIMARY KEY,
        events INTEGER, -- how many of its events are in
        through INTEGER -- it is all in up to this seq
    ) WITHOUT ROWID;
"""
LAPSE_SECONDS = 3.0
_MOST_EVENTS = 8000  # in a stretch
_LIVE = f"abs(renewed_at - :now) < {LAPSE_SECONDS}"  # the clock may have been set back
_RENEW = f"UPDATE claims SET owner = ?, renewed_at = ? WHERE {LISTED}"
_STRETCH = """SELECT session_id, max(seq), count(*) FROM events NOT INDEXED
              WHERE seq > ? AND seq <= ? AND NOT (ledger AND event_type IN (?, ?))
              GROUP BY 1 ORDER BY 2 DESC"""


class Step(NamedTuple):
    """Some sessions to take in, up to a seq at least."""

    session_ids: list[str]
    through: int


class Backlog:
    """One viewer's or worker's hold on it. Methods that take a connection are for a write transaction."""

    def __init__(self, sidecar: Sidecar, reader: Reader) -> None:
        self._sidecar, self._reader = sidecar, reader
        self.name = new_name()

    @property
    def _owner(self) -> str:
        return f"{self.name}-{os.getpid()}"  # a forked child is another owner

    def left(self) -> int:
        """Roughly how many events are not in yet; 0 only if none is."""
        sql = (
            "SELECT total(n) FROM (SELECT through - after AS n FROM todo UNION ALL SELECT events FROM claims)"
        )
        return int(self._sidecar.query(sql)[0][0])

    def frontier(self) -> int:
        """All that the index was last asked to take in is in, past this seq."""
        sql = "SELECT max(through) FROM (SELECT through FROM todo UNION ALL SELECT through FROM claims)"
        return self._sidecar.query(sql)[0][0] or 0

    def others_at_work(self) -> int:
        """How many other viewers and workers hold a claim."""
        sql = f"SELECT count(DISTINCT owner) FROM claims WHERE owner != :owner AND {_LIVE}"
        return int(self._sidecar.query(sql, {"owner": self._owner, "now": time.time()})[0][0])

    def is_all_claimed(self) -> bool:
        return not self._sidecar.query("SELECT 1 FROM todo LIMIT 1")

    def behind(self, latest: dict[str, int]) -> list[str]:
        """The sessions, each given with its last seq, that are not all in."""
        sql = f"SELECT session_id, through FROM taken WHERE {LISTED}"
        taken = dict(self._sidecar.query(sql, (listed(list(latest)),)))
        return [key for key, seq in latest.items() if taken.get(key, 0) < seq]

    def claim(self, sessions: int, *, ceiling: int | None = None) -> Step | None:
        """The newest work that nobody else has, which may need no session read; None if there is none.

        With a `ceiling`, newer evidence and lapsed claims are left to the viewers.
        """
        values = {"owner": self._owner, "now": time.time(), "ceiling": ceiling, "sessions": sessions}
        free = f"""SELECT session_id, through FROM claims
                   WHERE owner = :owner OR (:ceiling IS NULL AND NOT {_LIVE})
                   ORDER BY 2 DESC LIMIT :sessions"""
        newest = "SELECT * FROM todo WHERE coalesce(through <= :ceiling, 1) ORDER BY through DESC LIMIT 1"

        def claim(connection: sqlite3.Connection) -> Step | None:
            if not any(connection.execute(sql, values).fetchall() for sql in (free, newest)):
                return None  # without waiting for the lock
            with self._sidecar.transaction(connection):
                held = connection.execute(free, values).fetchall()
                for after, through in connection.execute(newest, values).fetchall():
                    if not held or through > held[0][1]:
                        return self._claim_stretch(connection, after, through, sessions)
                if not held:
                    return None
                step = Step([key for key, _ in held], held[0][1])
                connection.execute(_RENEW, (self._owner, time.time(), listed(step.session_ids)))
                return step

        return self._sidecar.run(claim)

    def renew(self, step: Step) -> None:
        """Tells others that a step is still being worked on."""
        self._sidecar.execute(_RENEW, (self._owner, time.time(), listed(step.session_ids)))

    def settle(self, connection: sqlite3.Connection, step: Step) -> None:
        """Ends the claims that a step has met, whoever holds them."""
        sql = f"DELETE FROM claims WHERE {LISTED} AND through <= ?"
        connection.execute(sql, (listed(step.session_ids), step.through))

    def release(self, name: str) -> None:
        """Lets the claims of workers that have ended lapse at once."""
        if self._sidecar.query("SELECT 1 FROM claims WHERE instr(owner, ?) LIMIT 1", (name,)):
            self._sidecar.execute("UPDATE claims SET renewed_at = 0 WHERE instr(owner, ?)", (name,))

    def _claim_stretch(self, connection: sqlite3.Connection, after: int, through: int, most: int) -> Step:
        start = max(after, through - min(_MOST_EVENTS, 50 * most + 500))
        touched = self._reader.query(_STRETCH, (start, through, ledger.SCORE, ledger.TAGS))
        keys = listed([row[0] for row in touched])
        taken, claimed = (
            dict(connection.execute(f"SELECT session_id, through FROM {table} WHERE {LISTED}", (keys,)))
            for table in ("taken", "claims")
        )
        behind = [row for row in touched if max(taken.get(row[0], 0), claimed.get(row[0], 0)) < row[1]]
        if len(behind) > most:
            start, behind = behind[most][1], behind[:most]
        else:  # a long session's claim comes to stand for all the stretches that it fills
            more = [(count, key) for key, _, count in touched if key in claimed]
            connection.executemany("UPDATE claims SET events = events + ? WHERE session_id = ?", more)
        rows = [(key, self._owner, time.time(), through, count) for key, _, count in behind]
        insert(connection, "REPLACE INTO claims", rows)
        connection.execute("DELETE FROM todo WHERE through = ?", (through,))
        if start > after:
            connection.execute("INSERT INTO todo VALUES (?, ?)", (after, start))
        return Step([row[0] for row in rows], through)


def new_name() -> str:
    """For an owner of claims, or a group of them."""
    return os.urandom(6).hex()
