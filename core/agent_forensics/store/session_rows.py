"""One session's rows: read a page at a time as the file grows, and again whenever a part is wanted."""

from array import array
from bisect import bisect_left
from collections import deque
from collections.abc import Collection

from agent_forensics.errors import StoreError
from agent_forensics.model.events import Event
from agent_forensics.model.text import to_json
from agent_forensics.store.contents import ContentCache
from agent_forensics.store.lists import EACH_NAME, listed
from agent_forensics.store.reader import Head, Reader

PAGE = 2000  # events read at a time, at most
_FIRST_PAGE = 500  # small, as a screen may be waiting and the events may be large
_PAGE_BYTES = 3_000_000
_KEPT_BYTES = 3_000_000  # of the newest events, which the rules look back on
_WHOLE_BYTES = 16_000_000  # a session up to this size stays in memory
_EVENT_BYTES = 1100  # what an event takes beside its text
_SPARSE = 8  # with more rows than this for each of the session's, the index is quicker than the table

_OF_SESSION = "session_id = ? AND ledger = 0 AND seq > ?"
_BY_INDEX = f"FROM events INDEXED BY events_by_session WHERE {_OF_SESSION}"
_BY_TABLE = f"FROM events NOT INDEXED WHERE {_OF_SESSION}"


class SessionRows:
    """One thread reads on; any may read again."""

    def __init__(self, reader: Reader, session_id: str) -> None:
        self.reader = reader
        self.session_id = session_id
        self.left = 0  # rows up to `head` that have not been read
        self.head: Head | None = None
        self._read = array("q")  # the seq of each step
        self._listed: array[int] | None = None  # the rows that are left, last first, if they came by index
        self._after = 0  # the rows that are left come after this seq
        self._page = _FIRST_PAGE
        self._sizes: deque[tuple[int, int]] = deque()  # of each page that is held: its start, and its bytes
        self._held = 0
        self._contents = ContentCache()
        self._generation: int | None = None

    @property
    def edition(self) -> object:
        return self.reader.edition

    def read_on(self, head: Head) -> list[Event]:
        """The next events, in a snapshot at `head`. None come only if none are `left`."""
        if self.head is None or self.head.seq < head.seq:
            self._count_new(self.head.seq if self.head else 0, head.seq)
            self.head = head
        events: list[Event] = []
        while self.left and not events:  # all the rows of a page may have been moved to another session
            events, size = self._select(self._next_rows(), head)
        if events:
            self._sizes.append((len(self._read), size))
            self._held += size
            self._read.extend([event.seq or 0 for event in events])
            self._page = max(50, min(PAGE, 2 * self._page, len(events) * _PAGE_BYTES // size))
        return events

    def surplus(self) -> int:
        """How many of the first events need not stay in memory; 0 if no more than last time."""
        if not self._sizes or (self._held <= _WHOLE_BYTES and not self._sizes[0][0]):
            return 0
        if self._held - self._sizes[0][1] < _KEPT_BYTES + _PAGE_BYTES // 10:
            return 0
        while self._held - self._sizes[0][1] >= _KEPT_BYTES:
            self._held -= self._sizes.popleft()[1]
        return self._sizes[0][0]

    def reread(self, start: int, stop: int) -> tuple[list[Event], int]:
        """Events that were read before, less any content that has been removed since."""
        rows = self._read[start:stop].tolist()
        with self.reader.snapshot():
            if self.head and self.reader.has_chain_of(self.head):
                events, size = self._select(rows, self.reader.head())
                if len(events) == len(rows):
                    return events, size
        raise StoreError(f"{self.reader.path} was replaced or rearranged while a session was read: try again")

    def positions_of(self, event_ids: Collection[str]) -> dict[str, int]:
        """Where those of these events are that have been read."""
        sql = f"SELECT event_id, seq {_BY_INDEX} AND event_id IN ({EACH_NAME})"
        rows = self.reader.query(sql, (self.session_id, 0, listed(event_ids)))
        read = self._read
        return {
            key: at for key, seq in rows if (at := bisect_left(read, seq)) < len(read) and read[at] == seq
        }

    def _count_new(self, after: int, through: int) -> None:
        given = self.session_id, after
        if not self.left:
            self._after, self._listed = after, array("q")
        # Near the end, the new rows are fewer than a long session's entries in the index.
        source = _BY_TABLE if after and through - after < 5 * PAGE else _BY_INDEX
        new = [row[0] for row in self.reader.query(f"SELECT seq {source} LIMIT {PAGE}", given)]
        count = len(new)
        if count == PAGE:
            count, first, last = self._extent(source, after, through, min(new))
            if not self.left and last - first < _SPARSE * count:
                self._after, self._listed = first - 1, None
            elif self._listed is not None:
                new = [row[0] for row in self.reader.query(f"SELECT seq {source}", given)]
        if self._listed is not None:
            self._listed[:0] = array("q", sorted(new, reverse=True))
        self.left += count

    def _extent(self, source: str, after: int, through: int, one: int) -> tuple[int, int, int]:
        """How many new rows there are, given `one` of them, and two seqs that they lie within."""
        if not after and one < 5 * PAGE:  # it may fill the file, and a bare count takes a third of the time
            sql = (
                "SELECT count(*) FROM events INDEXED BY events_by_session WHERE session_id = ? AND ledger = 0"
            )
            ((count,),) = self.reader.query(sql, (self.session_id,))
            if through < _SPARSE * count:
                return count, 1, through
        sql = f"SELECT count(*), min(seq), max(seq) {source}"
        ((count, first, last),) = self.reader.query(sql, (self.session_id, after))
        return count, first, last

    def _next_rows(self) -> list[int]:
        count = min(self._page, self.left)
        if self._listed is None:
            sql = f"SELECT seq {_BY_TABLE} ORDER BY seq LIMIT {count}"
            rows = [row[0] for row in self.reader.query(sql, (self.session_id, self._after))]
        else:
            rows = self._listed[: -count - 1 : -1].tolist()
            del self._listed[-count:]
        if len(rows) < count:
            raise StoreError(f"{self.reader.path} is damaged: its index names rows that are not there")
        self._after, self.left = rows[-1], self.left - count
        return rows

    def _select(self, rows: list[int], head: Head) -> tuple[list[Event], int]:
        if head.generation != self._generation:  # an id may now be that of another content, or of none
            self._contents, self._generation = ContentCache(), head.generation
        cache = self._contents
        before = cache.bytes_read
        if rows[-1] - rows[0] < len(rows):
            events = self.reader.select("seq BETWEEN ? AND ?", (rows[0], rows[-1]), cache)
        else:
            events = self.reader.select("seq IN (SELECT value FROM json_each(?))", (to_json(rows),), cache)
        return events, cache.bytes_read - before + _EVENT_BYTES * len(events)
