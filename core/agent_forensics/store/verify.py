"""Checks the hash chain and the content under it, and names the first thing that is wrong."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from agent_forensics.errors import ForensicsError, StoreError
from agent_forensics.model.records import content_digest, digest_of
from agent_forensics.model.text import one_line, plural
from agent_forensics.store import chain, contents, ledger
from agent_forensics.store.checkpoints import Checkpoints
from agent_forensics.store.database import MALFORMED
from agent_forensics.store.reader import Reader

PAGE = 2000  # rows
_ROWS = f"""SELECT {chain.LINKED}, digest, link, parts, body FROM events
            WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ?"""


@dataclass(frozen=True, slots=True)
class Verification:
    """`problem` is None when all is well. `head` is the hash to keep somewhere else."""

    events: int
    head: str
    keyed: bool
    problem: str | None = None
    seq: int | None = None
    session_id: str | None = None
    event_id: str | None = None

    @property
    def ok(self) -> bool:
        return self.problem is None


class MissingKeyError(ForensicsError):
    """The chain is keyed, so without the key nothing can be said of it."""


def verify(
    reader: Reader,
    head: str | None = None,
    key: str | bytes | None = None,
    progress: Callable[[int, int], None] | None = None,
    after: int = 0,
    *,
    checkpoints: bool = False,
) -> Verification:
    """Walks the file a page at a time. `head` is one noted earlier, which must still be in the chain.

    With `after`, the rows up to that `seq` are taken on trust. With `checkpoints`, a page that has passed
    before is still read, but only compared with the digest that was kept of it then.
    """
    secret, end = chain.chain_key(key), reader.head()
    ((check,),) = reader.query("SELECT key_check FROM file")
    if check and not secret:
        raise MissingKeyError(f"{reader.path} has a keyed chain: to verify it, set {chain.KEY_VARIABLE}")
    if chain.key_check(secret) != check:
        why = "was made with another key" if check else "is not keyed, though a key was given"
        return Verification(end.seq, end.link, bool(check), f"the chain {why}")

    walk = _Walk(end.file_id, secret, Checkpoints(end.file_id, secret) if checkpoints else None)
    for row in reader.query(
        "SELECT seq, CAST(link AS BLOB) FROM events WHERE seq BETWEEN 1 AND ? ORDER BY seq DESC LIMIT 1",
        (after,),
    ):
        walk.seq, walk.link = row
    wanted = head.strip().lower() if head else None
    seen_head = wanted in (None, walk.link.hex())
    result = Verification(end.seq, end.link, bool(check))
    try:
        while walk.seq < end.seq:
            with reader.snapshot() as connection:
                page = walk.seq or -(2**63), end.seq, PAGE - walk.seq % PAGE
                if not (rows := connection.execute(_ROWS, page).fetchall()):
                    return replace(result, problem=f"the events after event {walk.seq} were removed")
                if fault := walk.page(connection, rows):
                    return _failed_at(result, *fault)
            seen_head = seen_head or any(wanted == row[11].hex() for row in rows)
            if progress:
                progress(walk.seq, end.seq)
    except StoreError as error:
        return replace(result, problem=f"reading stopped after event {walk.seq}: {error}")
    finally:
        if walk.checkpoints:
            walk.checkpoints.save()
    if seen_head:
        return result
    return replace(result, problem="the given head is not in the chain: the file was cut short or rewritten")


def _failed_at(result: Verification, row: tuple[Any, ...], fault: str) -> Verification:
    session_id, event_id, event_type = str(row[3]), str(row[4]), str(row[6])
    event = f"event {row[0]} ({one_line(event_type)} {one_line(event_id)} in session {one_line(session_id)})"
    return replace(
        result, problem=fault.format(event=event), seq=row[0], session_id=session_id, event_id=event_id
    )


class _Walk:
    def __init__(self, file_id: str, key: bytes | None, checkpoints: Checkpoints | None) -> None:
        self.checkpoints = checkpoints
        self.seq = 0
        self.link = chain.first_link(file_id)
        self._key = key
        self._digests = _digest_cache()
        self._erasures: dict[str, list[tuple[int, str]]] = {}
        self._generation = None
        self._references: list[contents.Reference] = []  # those that the page has made so far

    def page(self, connection: sqlite3.Connection, rows: list[Any]) -> tuple[tuple[Any, ...], str] | None:
        """The first of the next rows that is wrong, and how."""
        self._refresh(connection)
        checkpoints, link = self.checkpoints if len(rows) == PAGE else None, self.link
        if (
            checkpoints
            and rows[0][0] == self.seq + 1
            and checkpoints.vouch_for(connection, link, rows)
            # An erasure is on record in a later page, so no checkpoint covers it.
            and all(self._was_erased(connection, row) for row in rows if row[13] is None)
        ):
            self.seq, self.link = rows[-1][0], rows[-1][11]
            return None
        self._references = []
        if checkpoints:  # one must not vouch for a message that was last read in an earlier transaction
            self._digests = _digest_cache()
        for row in rows:
            if fault := self._step(connection, row):
                return row, fault
        if checkpoints:
            checkpoints.note(connection, link, rows, self._references)
        return None

    def _refresh(self, connection: sqlite3.Connection) -> None:
        """A prune may run between two pages."""
        (generation,) = connection.execute("SELECT generation FROM file").fetchone()
        if generation != self._generation:
            self._generation, self._digests, self._erasures = generation, _digest_cache(), {}

    def _step(self, connection: sqlite3.Connection, row: tuple[Any, ...]) -> str | None:
        """What is wrong with the next row, with `{event}` where to name it."""
        columns, (digest, link, parts, body) = row[:10], row[10:]
        if row[0] > self.seq + 1:
            return f"{plural(row[0] - self.seq - 1, 'event')} removed before {{event}}"
        if not self._follows(self.link, columns, digest, link):
            return "{event} was moved" if self._was_moved(connection, row) else "{event} was edited"
        self.seq, self.link = row[0], link
        if body is None:
            return None if self._was_erased(connection, row) else "the content of {event} was removed"
        digests = []
        try:
            references = contents.decode_parts(parts) if parts else {}
            if parts:
                self._references += references.values()
                digests = list(self._digests.resolve(connection, list(references.values())))
            named = zip(references, digests, strict=True)
            intact = content_digest(_as_bytes(contents.inflate(body)), named) == digest
        except MALFORMED:
            intact = False
        if intact:
            return None
        missing = any(None in each if isinstance(each, list) else each is None for each in digests)
        return "a message of {event} was removed" if missing else "the content of {event} was edited"

    def _follows(self, previous: Any, columns: tuple[Any, ...], digest: Any, link: Any) -> bool:
        try:
            return bool(chain.next_link(previous, columns, digest, self._key) == link)
        except MALFORMED:
            return False

    def _was_moved(self, connection: sqlite3.Connection, row: tuple[Any, ...]) -> bool:
        """Whether the row, unchanged, would follow some other link a little further on."""
        later = connection.execute(
            "SELECT seq, link FROM events WHERE seq >= ? LIMIT 10000", (row[0],)
        ).fetchall()
        # It may have changed places with the very row that it followed.
        return any(
            self._follows(link, (place, *row[1:10]), row[10], row[11])
            for seq, link in later
            for place in (seq, seq + 1)
        )

    def _was_erased(self, connection: sqlite3.Connection, row: tuple[Any, ...]) -> bool:
        seq, _, is_ledger, session_id, _, _, event_type = row[:7]
        if session_id not in self._erasures:
            sql = """SELECT seq, action FROM events INDEXED BY events_by_session
                     WHERE session_id = ? AND ledger = 1 AND event_type = ?"""
            self._erasures = {session_id: connection.execute(sql, (session_id, ledger.ERASURE)).fetchall()}
        return any(
            at > seq and ledger.covers(action, seq, event_type, is_ledger)
            for at, action in self._erasures[session_id]
        )


def _digest_cache() -> contents.ContentCache:
    return contents.ContentCache(lambda json: digest_of(_as_bytes(json)), missing=None)


def _as_bytes(json: str | bytes) -> bytes:
    return json.encode() if isinstance(json, str) else json
