"""The events of a long session, of which only the newest and a few pages are held in memory."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, overload

from agent_forensics import forks
from agent_forensics.errors import ForensicsError
from agent_forensics.model.events import Event

PAGE = 128  # events read again at a time
_ROOM = 8_000_000  # bytes of pages

_thread = threading.local()


class Source(Protocol):
    """Where a session's events can be read again."""

    def reread(self, start: int, stop: int) -> tuple[list[Event], int]:
        """A slice of the events as they are stored now, and roughly the bytes that they take in memory."""

    def positions_of(self, event_ids: Collection[str]) -> dict[str, int]:
        """Where those of these events are that have been read."""

    @property
    def edition(self) -> object:
        """Changes once the source has noticed that content was removed."""


def blank_if_unreadable() -> None:
    """Call on a thread that only draws: where others get an error, it will get empty events."""
    _thread.blanks = True


class Abandoned(BaseException):
    """Not an error, so nothing on the way that catches those may stop it."""


@contextmanager
def only_while(wanted: Callable[[], bool]) -> Iterator[None]:
    """Ends the block early, and quietly, if it has to read a page again after it has ceased to be `wanted`.

    Use it only for work on a session that has been judged, and that leaves nothing half done in it.
    """
    _thread.wanted = wanted
    try:
        yield
    except Abandoned:
        pass
    finally:
        _thread.wanted = None


class PagedEvents(Sequence[Event]):
    """Any thread may read it while one appends and releases."""

    def __init__(self, events: list[Event], source: Source) -> None:
        self.failure: ForensicsError | None = None  # why a page could not be read, if one could not
        self._source = source
        self.positions_of = source.positions_of
        self._newest = 0, events  # the position of the first that is held, and those from there on
        self.append = events.append
        self._edition = source.edition
        self._pages: OrderedDict[int, tuple[list[Event], int]] = OrderedDict()
        self._size = 0
        self._lock = forks.Lock()

    def __len__(self) -> int:
        first, held = self._newest
        return first + len(held)

    @overload
    def __getitem__(self, at: int) -> Event: ...
    @overload
    def __getitem__(self, at: slice) -> list[Event]: ...
    def __getitem__(self, at: int | slice) -> Event | list[Event]:
        if isinstance(at, slice):
            return [self[each] for each in range(len(self))[at]]
        first, held = self._newest
        if at < 0 and (at := at + first + len(held)) < 0:
            raise IndexError("the session has fewer events")
        return held[at - first] if at >= first else self._page(at // PAGE)[at % PAGE]

    def __iter__(self) -> Iterator[Event]:
        at = 0
        while at < len(self):
            first, held = self._newest
            page = held[at - first :] if at >= first else self._page(at // PAGE)
            yield from page
            at += len(page)

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, list | PagedEvents) and list(self) == list(other)

    __hash__ = None  # type: ignore[assignment]

    def release(self, count: int) -> range:
        """Lets go of the whole pages among the first events. Returns the positions that this adds."""
        first, held = self._newest
        stop = max(first, count - count % PAGE)
        held = held[stop - first :]
        self._newest, self.append = (stop, held), held.append
        return range(first, stop)

    def _page(self, number: int) -> list[Event]:
        with self._lock:
            if number in self._pages and self._edition == self._source.edition:
                self._pages.move_to_end(number)
                return self._pages[number][0]
        if (wanted := getattr(_thread, "wanted", None)) and not wanted():
            raise Abandoned
        # Not under the lock, as a thread that holds the source's may be waiting for this one.
        edition = self._source.edition
        try:
            events, size = self._source.reread(number * PAGE, (number + 1) * PAGE)
        except ForensicsError as error:
            if getattr(_thread, "blanks", False):
                return [Event("", "unread", "", "", {}, {}, "")] * PAGE
            self.failure = error
            raise
        with self._lock:
            if self._edition != (now := self._source.edition):
                self._edition, self._pages, self._size = now, OrderedDict(), 0
            if edition == now and number not in self._pages:
                self._pages[number] = events, size
                self._size += size
            while self._size > _ROOM and len(self._pages) > 3:
                self._size -= self._pages.popitem(last=False)[1][1]
        return events
