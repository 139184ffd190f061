"""An evidence file opened for investigation. The app, the commands and the reports all read through this."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from agent_forensics.analysis.assessment import Session
from agent_forensics.analysis.config import Config
from agent_forensics.errors import UnknownSessionError
from agent_forensics.index.cache import SessionCache
from agent_forensics.model.events import DEFAULT_PATH, Event
from agent_forensics.model.progress import Progress
from agent_forensics.model.records import to_event
from agent_forensics.model.summary import Order, SessionSummary
from agent_forensics.store.labels import Labels, labels_in, stored_labels
from agent_forensics.store.lists import LISTED, listed
from agent_forensics.store.reader import Head, Reader

if TYPE_CHECKING:  # browsing needs none of these, and the app's first screen would wait for them
    from agent_forensics.capture.encoder import Encoder
    from agent_forensics.index.engine import SQLiteEngine
    from agent_forensics.index.sessions import SessionIndex
    from agent_forensics.index.workers import Workers
    from agent_forensics.query.engine import Engine
    from agent_forensics.store.verify import Verification

_JUDGED_AS_READ = 500  # events; a shorter session is judged only if someone asks
_FEW = 500  # sessions


class Casefile:
    """Reading never changes the evidence file; only `annotate` does. Use each from one thread at a time."""

    def __init__(
        self,
        path: str | os.PathLike[str] = DEFAULT_PATH,
        config: Config | None = None,
        *,
        priced: bool = True,
    ) -> None:
        """With `priced=False`, the slow-loading price list waits for `enable_prices`."""
        self.config = config or Config()
        self.reader = Reader(path)
        self._cache = SessionCache(self.reader, self.config, priced=priced)
        self._index: SessionIndex | None = None
        self._engine: SQLiteEngine | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def path(self) -> Path:
        return self.reader.path

    @property
    def index(self) -> "SessionIndex":
        """Every session's summary and findings. Reading one session does not need it."""
        if self._index is None:
            from agent_forensics.index.sessions import SessionIndex

            self._index = SessionIndex(self._cache)
        return self._index

    @property
    def engine(self) -> "Engine":
        """What answers questions across sessions; the functions in `query` and `triage` use it."""
        if self._engine is None:
            from agent_forensics.index.engine import SQLiteEngine

            self._engine = SQLiteEngine(self._cache, self.index)
        return self._engine

    def close(self) -> None:
        """Releases the files; a later call opens them again."""
        if self._engine:
            self._engine.close()
        if self._index:
            self._index.sidecar.close()
        self.reader.close()

    def head(self) -> Head:
        """Where the evidence stands now. It takes microseconds, so poll it to follow the file."""
        return self.reader.head()

    def catch_up(self) -> Iterator[Progress]:
        """Brings the index up to date, newest first, in short steps. Stop iterating at any time."""
        return self.index.catch_up()

    def refresh(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Brings the index wholly up to date."""
        _finish(self.index.catch_up(whole=True), progress)

    def index_in_background(self) -> "Workers | None":
        """Leaves a large backlog to other processes, of low priority. None if that would not help."""
        return self.index.start_workers(background=True) if self.index.is_far_behind() else None

    def enable_prices(self) -> None:
        """Sessions analysed without prices are done again."""
        self._cache.enable_prices()

    def session_count(self) -> int:
        """How many sessions the index holds; `refresh` first for all of them."""
        return self.index.count()

    def session_ids(self) -> list[str]:
        """Every session, newest first. None is analysed."""
        return self.reader.session_ids()[::-1]

    def sessions(self, order: Order = "newest", offset: int = 0, limit: int = -1) -> list[SessionSummary]:
        """A page of the sessions that the index holds; `refresh` first for all of them."""
        return self.index.select(order, offset, limit)

    def summaries(
        self, session_ids: Sequence[str], progress: Callable[[int, int], None] | None = None
    ) -> list[SessionSummary]:
        """Those of some sessions, up to date and in the given order. For a few, no others are analysed."""
        if len(session_ids) > _FEW:
            self.refresh(progress)
        else:
            _finish(self.index.take_in(session_ids), progress)
        rows = self.index.select(where=LISTED, parameters=[listed(session_ids)])
        found = {summary.session_id: summary for summary in rows}
        return [found[key] for key in session_ids if key in found]

    def newest(self, count: int, progress: Callable[[int, int], None] | None = None) -> list[SessionSummary]:
        """The newest sessions, up to date. For a few, no others are analysed."""
        if count <= _FEW and self.index.waiting() > _FEW:
            return self.summaries(self.reader.newest_ids(count), progress)
        self.refresh(progress)
        return self.sessions(limit=count)

    def sessions_as_ready(self) -> Iterator[list[SessionSummary]] | None:
        """Every session, newest first, in pieces as a large backlog is analysed. None if there is none."""
        return self.index.as_ready() if self.index.is_far_behind() else None

    def session(self, session_id: str) -> Session:
        """A session with all its events so far. Asking again extends the same object, while that is valid."""
        stored_id = session_id.encode(errors="replace").decode()
        # A name that holds an address is stored as its placeholder.
        session = self._cache.get(stored_id) or self._cache.get(_encoder().name(session_id))
        if session is None:
            raise UnknownSessionError(session_id, self.reader.moved_to(stored_id))
        return session

    def session_so_far(self, session_id: str) -> Session:
        """The same, but of a long one that is being read only what there is by now, and a page more."""
        return next((session for session, _ in self.pages(session_id)), None) or self.session(session_id)

    def stored_names(self, session_ids: Collection[str]) -> dict[str, str]:
        """What each of these sessions is stored as. Unknown ones are left out, and none is read."""
        spellings = ((key, name) for key in session_ids for name in _spellings(key))
        return {key: name for key, name in spellings if self.reader.has_session(name)}

    def pages(self, session_id: str) -> Iterator[tuple[Session, Progress]]:
        """A session as it grows by a page at a time. Until it is `complete`, its verdict may be wrong."""
        for session, left in self._cache.pages(session_id):
            yield session, Progress(len(session.events), len(session.events) + left, not left)

    def load(self, session_id: str) -> Iterator[Progress]:
        """Reads and judges a long session in short steps, after which `session` returns at once."""
        for session, progress in self.pages(session_id):
            if progress.done > _JUDGED_AS_READ:
                session.catch_up()
            yield progress

    def ledger(self, session_id: str | None = None) -> list[Event]:
        """Notes, triage states and erasures in order: one session's, or all."""
        return self.reader.ledger(session_id)

    def labels(self, session_ids: Collection[str] | None = None) -> defaultdict[str, Labels]:
        """The tags and scores of some sessions, or of all."""
        return labels_in(stored_labels(self.reader, session_ids))

    def labels_of(self, session_id: str) -> Labels:
        """One session's tags and scores."""
        return self.labels([session_id])[session_id]

    def annotate(self, *entries: Event) -> None:
        """Adds ledger entries to the evidence file, or raises StoreError saying why it cannot."""
        self.head()  # a file that has gone is not to be created anew
        redacted = [to_event(_encoder().encode(entry)) for entry in entries]
        for entry, safe in zip(entries, redacted, strict=True):
            # In a file recorded without redaction, a masked name would be that of no session.
            if self.reader.has_session(entry.session_id):
                safe.session_id, safe.trace_id, safe.parent_span_id = (
                    entry.session_id,
                    None,
                    entry.parent_span_id,
                )
        self._store(redacted)

    def _store(self, redacted: list[Event]) -> None:
        from agent_forensics.store.event_store import EventStore

        with EventStore(self.path, redact=False) as store:
            store.append(redacted, ledger=True)

    def verify(
        self,
        head: str | None = None,
        progress: Callable[[int, int], None] | None = None,
        *,
        after: int = 0,
        checkpoints: bool = False,
    ) -> "Verification":
        """Checks the hash chain past a seq, with the key from the environment if it has one."""
        from agent_forensics.store.verify import verify

        return verify(self.reader, head, progress=progress, after=after, checkpoints=checkpoints)


def _finish(steps: Iterator[Progress], progress: Callable[[int, int], None] | None) -> None:
    for step in steps:
        if progress:
            progress(step.done, step.total)


def _spellings(session_id: str) -> tuple[str, str]:
    """A name that holds an address is stored as its placeholder, unless redaction was off."""
    return _encoder().name(session_id), session_id.encode(errors="replace").decode()


def _encoder() -> "Encoder":
    from agent_forensics.capture.encoder import encoder_for
    from agent_forensics.capture.redaction import Redaction

    return encoder_for(Redaction())
