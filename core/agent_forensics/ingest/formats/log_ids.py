"""Ids for log lines: the same line always has the same one, and no two lines share one."""

import sqlite3
from functools import cached_property
from typing import Any

from agent_forensics.capture.alike import is_alike
from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.conversation import canonical
from agent_forensics.ingest.values import mapping, stable_id, word
from agent_forensics.messages import spelled
from agent_forensics.model.events import Event, end_id
from agent_forensics.model.placeholders import PLACEHOLDER

_MOST_IN_MEMORY = 200_000


class Tally:
    """Counts how often each key has come, in bounded memory."""

    def __init__(self) -> None:
        self._recent: dict[str, int] = {}
        self._older: sqlite3.Connection | None = None

    def add(self, key: str) -> int:
        """Returns 1 the first time."""
        before = self._recent.get(key)
        if before is None and self._older:
            (before,) = self._older.execute("SELECT max(n) FROM tally WHERE key = ?", (key,)).fetchone()
        times = self._recent[key] = (before or 0) + 1
        if len(self._recent) >= _MOST_IN_MEMORY:
            if self._older is None:
                self._older = sqlite3.connect("", check_same_thread=False)  # a file that SQLite deletes
                self._older.execute("CREATE TABLE tally (key PRIMARY KEY, n) WITHOUT ROWID")
            self._older.executemany("REPLACE INTO tally VALUES (?, ?)", sorted(self._recent.items()))
            self._recent = {}
        return times

    def __del__(self) -> None:
        if self._older:
            self._older.close()


class LineIds:
    """From the content, so that rotated logs may overlap; lines that are alike still count apart."""

    def __init__(self, batch: Batch, file_name: str) -> None:
        self._batch = batch
        self._file_name = file_name
        self.session: str | None = None  # for lines that name neither a session nor a trace
        self._tally = Tally()
        self._lines = 0

    def assign(self, start: Event, line: dict[str, Any], *, ends_a_call: bool) -> bool:
        """Gives an event its id and any missing session. False for a line that was delivered twice."""
        self._lines += 1
        timed = line | {"timestamp": start.timestamp}
        content = stable_id(canonical(timed).decode())
        times = self._tally.add(content)
        number = times if start.timestamp else self._lines
        start.event_id = stable_id(content, number)
        if given := word(line.get("event_id")):
            if times > 1:
                return False
            if not ends_a_call and self._is_free(given, start):
                start.event_id = given
        elif self._last_earlier:  # release 1.0.0 kept the order of nested keys
            spelling = spelled(dict(sorted(line.items())) | {"timestamp": start.timestamp})
            if self._stored(earlier := stable_id(stable_id(spelling), number), start):
                start.event_id = earlier
        self.session = self.session or self._default_session(start.event_id)
        start.session_id = start.session_id or self.session
        return True

    def of_unread(self, line: dict[str, Any]) -> str:
        """The id of a line that is no operation of ours."""
        content = stable_id(canonical(line).decode())
        return stable_id(content, self._tally.add(content))

    def _is_free(self, given: str, start: Event) -> bool:
        """Whether no other line has this id, in this file or in one that was imported before."""
        if self._tally.add(stable_id(start.session_id, given)) > 1:
            return False
        stored = self._stored(given, start)
        if stored is None:
            return True
        encoder, end = self._batch.store.encoder, self._stored(end_id(given), start)
        ours, theirs = mapping(encoder.copy(start.input_data)), mapping(stored.input_data)
        shared = ours.keys() & theirs.keys()  # a call's end need not repeat its input
        is_same = encoder.name(start.action) == stored.action and all(
            _unkeyed(ours[key]) == _unkeyed(theirs[key]) or is_alike(ours[key], theirs[key]) for key in shared
        )
        is_open = stored.event_type.endswith("_start") and end is None
        return is_same and (is_open or start.timestamp in (stored.timestamp, (end or stored).timestamp))

    def _stored(self, event_id: str, start: Event) -> Event | None:
        if not self._last_earlier:
            return None
        name, session = self._batch.store.encoder.name, start.session_id or self.session
        where = "session_id = ? AND ledger = 0 AND event_id = ? AND seq <= ?"
        keys = name(session or self._default_session(event_id)), name(event_id), self._last_earlier
        return next(iter(self._batch.store.reader.select(where, keys)), None)

    def _default_session(self, first_id: str) -> str:
        return f"{self._file_name}-{first_id[:6]}"

    @cached_property
    def _last_earlier(self) -> int:
        """The position of the last event that was there before this input."""
        self._batch.commit()
        return self._batch.store.reader.head().seq


def _unkeyed(value: Any) -> str:
    """Placeholders differ from one redaction key to the next."""
    return PLACEHOLDER.sub("", canonical(value).decode())
