"""Finds a file's new findings from outside the agent, and remembers across restarts which were sent."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError
from agent_forensics.model.findings import SEVERITY_RANK
from agent_forensics.outputs.alerts.payloads import Alert, alert_of
from agent_forensics.query.engine import Occurrence
from agent_forensics.store.database import connect, create_private
from agent_forensics.store.places import state_folder
from agent_forensics.triage.incidents import open_occurrences

_APPLICATION_ID = 0x46525741  # "FRWA"
_STARTED = b"started"


def default_state(location: str, webhook: str | None) -> Path:
    """One for each file and destination. It is not in the index folder, which may be deleted at any time."""
    name = hashlib.sha256(repr((location, webhook)).encode()).hexdigest()[:24]
    return state_folder("watch") / f"{name}.db"


class Watch:
    """The state file holds only digests, so nothing that was recorded outlives its erasure there."""

    def __init__(self, casefile: Casefile, floor: int, state: Path) -> None:
        self._casefile = casefile
        self._floor = floor
        self._state = state
        self._keys: dict[tuple[str, str, str], bytes] = {}
        with self._open() as connection:
            self._seen = {key for (key,) in connection.execute("SELECT key FROM sent")}

    def skip_existing(self) -> int:
        """On the very first start, takes the findings so far as known, and says how many there were."""
        if _STARTED in self._seen:
            return 0
        existing = self._unseen()
        self._seen.update(existing)
        self._keep(existing)
        return len(existing)

    def look(self) -> list[Alert]:
        """The open findings that this has not given before, oldest first."""
        unseen = self._unseen()
        self._seen.update(unseen)
        by_session: dict[str, set[tuple[str, int]]] = {}
        for found in reversed(unseen.values()):
            by_session.setdefault(found.session_id, set()).add((found.fingerprint, found.step))
        return [
            alert_of(session_id, finding)
            for session_id, wanted in by_session.items()
            for finding in self._casefile.session(session_id).findings()
            if (finding.fingerprint, finding.step) in wanted
        ]

    def sent(self, alerts: list[Alert]) -> None:
        """Notes alerts as delivered. Any others are given again after a restart."""
        self._keep(
            self._key(alert["session_id"], alert["fingerprint"], alert["event_id"]) for alert in alerts
        )

    def _unseen(self) -> dict[bytes, Occurrence]:
        serious = (f for f in open_occurrences(self._casefile) if SEVERITY_RANK[f.severity] >= self._floor)
        keyed = ((self._key(f.session_id, f.fingerprint, f.event_id), f) for f in serious)
        return {key: found for key, found in keyed if key not in self._seen}

    def _key(self, session_id: str, fingerprint: str, event_id: str) -> bytes:
        names = session_id, fingerprint, event_id
        if names not in self._keys:
            self._keys[names] = hashlib.sha256(repr(names).encode()).digest()[:16]
        return self._keys[names]

    def _keep(self, keys: Iterable[bytes]) -> None:
        with self._open() as connection:
            connection.executemany("INSERT OR IGNORE INTO sent VALUES (?)", zip([_STARTED, *keys]))

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self._state.parent.mkdir(0o700, parents=True, exist_ok=True)
        create_private(self._state)
        try:
            with closing(connect(self._state, "rw")) as connection:
                sql = "SELECT application_id, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id"
                application, tables = connection.execute(sql).fetchone()
                if tables and application != _APPLICATION_ID:
                    raise ForensicsError(
                        f"{self._state} is some other database: give --state a file of its own"
                    )
                connection.execute("BEGIN IMMEDIATE")
                connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                connection.execute("CREATE TABLE IF NOT EXISTS sent (key BLOB PRIMARY KEY) WITHOUT ROWID")
                yield connection
                connection.execute("COMMIT")
        except sqlite3.Error as error:
            raise ForensicsError(f"cannot keep the state in {self._state}: {error}") from error
