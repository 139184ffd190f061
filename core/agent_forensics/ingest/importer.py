"""Reads one input into a store, whatever its format."""

import gzip
import io
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, cast

from agent_forensics.errors import ForensicsError, StoreError
from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.formats import FORMATS
from agent_forensics.ingest.formats.base import Format, Item, LedgerEntry, Origin, Rejected
from agent_forensics.ingest.json_records import JsonRecords, Unreadable
from agent_forensics.model.events import Event
from agent_forensics.store.event_store import EventStore

KNOWN = ", ".join(format.title for format in FORMATS)
_SHOWN_PROBLEMS = 20
_UNKNOWN_RECORDS = 200  # an input that shows no known record in so many is of no known format
_MISSHAPEN = (TypeError, ValueError, AttributeError, LookupError, ArithmeticError, RecursionError)


class UnknownFormatError(ForensicsError):
    def __init__(self) -> None:
        super().__init__(f"not in a format that can be imported. Known formats: {KNOWN}")


@dataclass(slots=True)
class Outcome:
    """What came of one input."""

    file: str
    format: str | None = None
    sessions: int = 0
    events: int = 0
    added: int = 0  # the events that the store did not have yet
    bad_records: int = 0
    problems: list[str] = field(default_factory=list)  # the first few, each with its file and line
    passed_over: Counter[str] = field(default_factory=Counter)


class Importer:
    """Reads one input. Given the same file again once it has grown, it carries on where it stopped."""

    def __init__(self, store: EventStore, file: str, progress: Callable[[], None] = lambda: None) -> None:
        self.outcome = Outcome(file)
        self.records = JsonRecords()
        self._batch = Batch(store)
        self._origin = Origin(_stem(file), self._batch, self.outcome.passed_over)
        self._progress = progress
        self._format: Format | None = None
        self._early: list[tuple[int, Any]] = []

    def read(self, stream: io.BufferedReader, *, growing: bool = False) -> None:
        """Stores all that the stream holds, noting bad records. Raises UnknownFormatError or StoreError."""
        try:
            if not self.records.offset and stream.peek(2)[:2] == b"\x1f\x8b":
                stream, growing = io.BufferedReader(cast(Any, gzip.GzipFile(fileobj=stream))), False
            self._read_json(stream, growing)
        except (StoreError, UnknownFormatError):
            raise
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self._problem(None, "the gzip data is damaged or cut short")
        except ForensicsError as error:
            self._problem(None, str(error))
        if self._format:
            self._take(None, lambda format: format.pause(last=not growing))
        self._batch.commit()
        self._count()

    def _read_json(self, stream: IO[bytes], growing: bool) -> None:
        offset = self.records.offset
        for line, value in self.records.read(stream, growing=growing):
            if self._format:
                self._record(line, value)
            else:
                self._recognise(line, value)
            self._batch.weigh(self.records.offset - offset)
            offset = self.records.offset
            self._progress()
        if self._early and not growing:
            line, first = self._early[0]
            if not (isinstance(first, Unreadable) and (self.records.is_document or len(self._early) == 1)):
                raise UnknownFormatError
            self._problem(line, f"{first.reason}. Known formats: {KNOWN}")

    def _recognise(self, line: int, value: Any) -> None:
        self._early.append((line, value))
        candidates = [value, *value[:_UNKNOWN_RECORDS]] if type(value) is list else [value]
        if kind := next((kind for item in candidates for kind in FORMATS if kind.recognises(item)), None):
            self._format, self.outcome.format = kind(self._origin), kind.title
            early, self._early = self._early, []
            for record in early:
                self._record(*record)
        elif len(self._early) >= _UNKNOWN_RECORDS:
            raise UnknownFormatError

    def _record(self, line: int, value: Any) -> None:
        assert self._format
        if isinstance(value, Unreadable):
            self._problem(line, value.reason)
        elif type(value) is list and not self._format.recognises(value):
            for number, item in enumerate(value, 1):
                self._take(line, lambda format: format.read(item), f"item {number}: ")  # noqa: B023 (called at once)
                self._progress()
        else:
            self._take(line, lambda format: format.read(value))

    def _take(self, line: int | None, step: Callable[[Format], Iterable[Item]], where: str = "") -> None:
        for item in self._guarded(step):
            if isinstance(item, Event):
                self._batch.add(item)
            elif isinstance(item, LedgerEntry):
                self._batch.add(item.event, ledger=True)
            else:
                self._problem(line, where + item.reason)

    def _guarded(self, step: Callable[[Format], Iterable[Item]]) -> Iterator[Item]:
        assert self._format
        try:
            yield from step(self._format)
        except StoreError:
            raise
        except ForensicsError as error:
            yield Rejected(str(error))
        except _MISSHAPEN:  # the exception's own words might quote a secret
            yield Rejected(f"not shaped as {self._format.title} should be")

    def _problem(self, line: int | None, reason: str) -> None:
        outcome = self.outcome
        outcome.bad_records += 1
        if len(outcome.problems) < _SHOWN_PROBLEMS:
            reason = self._batch.store.encoder.copy(reason)
            outcome.problems.append(f"{outcome.file}{f':{line}' if line else ''}: {reason}")

    def _count(self) -> None:
        outcome, batch = self.outcome, self._batch
        outcome.sessions, outcome.events, outcome.added = len(batch.sessions), batch.offered, batch.added


def _stem(file: str) -> str:
    return Path(Path(file).name.removesuffix(".gz")).stem
