"""Reads one input into a batch, whatever its format."""

import gzip
import io
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, cast

from agent_forensics.errors import ForensicsError, StoreError
from agent_forensics.ingest import bundles, databases
from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.folders import is_opencode_storage
from agent_forensics.ingest.formats import FORMATS
from agent_forensics.ingest.formats.base import MISSHAPEN, Format, Origin, Outcome
from agent_forensics.ingest.formats.coding import printed
from agent_forensics.ingest.formats.coding.opencode_storage import OpencodeDatabase, exports_in_folder
from agent_forensics.ingest.formats.otlp import Otlp, add_export
from agent_forensics.ingest.json_records import JsonRecords, Unreadable, read_whole
from agent_forensics.ingest.otlp import from_protobuf
from agent_forensics.ingest.pipes import WatchedPipe
from agent_forensics.ingest.subagents import SubagentFiles
from agent_forensics.ingest.unknown import why_unknown

KNOWN = ", ".join([*(kind.title for kind in FORMATS[::-1]), databases.OURS, databases.LEGACY])
_SHOWN_PROBLEMS = 20
_PROGRESS_BYTES = 1 << 16  # asking a file for its position at every line would slow short lines down
_UNKNOWN_RECORDS = 1000  # an input that shows no known record in so many is of no known format
# Protobuf's tags of fields 1 and 2; JSON never holds the second.
_PROTOBUF = re.compile(rb"\n.{0,500}?\x12", re.S)


def refusal(outcome: Outcome) -> str:
    """What to tell someone who named a file of no known format."""
    why = f": {outcome.why_unknown}" if outcome.why_unknown else ""
    return f"{outcome.file}: not in a known format{why}. Known formats: {KNOWN}."


class _UnknownFormatError(ForensicsError):
    pass


class Importer:
    """Given a file again once it has grown, it carries on where it stopped. It raises only StoreError."""

    def __init__(self, batch: Batch, file: str, progress: Callable[[int], None] = lambda done: None) -> None:
        """`progress` is told how many of the input's bytes have been read."""
        self.outcome = Outcome(file)
        self.subagents: SubagentFiles | None = None  # where other files are imported along with this one
        self._batch = batch
        self._progress = progress
        self._database: databases.DatabaseSource | OpencodeDatabase | None = None
        self._start_afresh()

    def read_file(self, path: Path, *, growing: bool = False) -> None:
        """Reads what a file has gained; all of it, if it was rewritten."""
        try:
            if path.is_dir():
                self._start_afresh()
                if is_opencode_storage(path):
                    self._attempt(None, partial(self._read_exports, exports_in_folder(path), 0))
                else:
                    self._attempt(None, lambda: self._recognise(None, bundles.conversation_in(path)))
                return
            if bundles.is_event_file(path):
                self._problem(None, "it is one event of an OpenHands conversation: give its folder")
                return
            if not self._database:
                with path.open("rb") as stream:
                    if not (path.is_file() and stream.peek(16).startswith(databases.MAGIC)):
                        self._resume(stream)
                        self.read(stream, growing=growing)
                        return
                self._database = self._database_at(path)
            self._read_database(self._database, path.stat().st_size)
        except OSError as error:
            self._problem(None, error.strerror or "it cannot be read")

    def read(self, stream: io.BufferedReader, *, growing: bool = False) -> None:
        """Reads a stream to its end. While it is `growing`, what is half written is left for next time."""
        if stream.seekable():
            self._position: Callable[[], int] = stream.tell
        else:
            self._position = lambda: self._records.offset
            stream = io.BufferedReader(WatchedPipe(cast(io.RawIOBase, stream.raw), self._catch_up), 1 << 16)
        try:
            if not self._records.offset and stream.peek(2).startswith(b"\x1f\x8b"):
                stream = io.BufferedReader(cast(Any, gzip.GzipFile(fileobj=stream)))
                self._rereads = True
            opening = b"" if self._records.offset else stream.peek(512)
            if opening.startswith(databases.MAGIC):
                self._read_copy(stream)
            elif opening.startswith(bundles.ZIP_MAGIC):
                self._read_zip(stream)
            elif _PROTOBUF.match(opening):
                self._read_protobuf(stream)
            else:
                self._read_json(stream, growing)
        except StoreError:
            raise
        except _UnknownFormatError:
            self._rereads = True
            self._refuse()
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self._problem(None, "the gzip data is damaged or cut short")
        except ForensicsError as error:
            self._rereads = True
            self._problem(None, str(error))
        except KeyboardInterrupt:  # how a live pipe ends; what has been read from it cannot be read again
            self.settle()
            self._batch.commit()
            raise
        self._pause(last=not growing)
        if self._early and not (self.outcome.unknown or self.outcome.problems):
            line, opening = self._early[0]
            self._rereads = True
            if isinstance(opening, Unreadable) and opening.looks_like_json:
                self._problem(line, opening.reason)
            else:
                self._refuse()

    def settle(self) -> None:
        """Takes a growing input to be whole for now, so that nothing is held back."""
        self._pause(last=True)

    def _refuse(self) -> None:
        early = [value for _, value in self._early]
        self.outcome.unknown, self.outcome.why_unknown = (
            True,
            why_unknown(early, self._batch.store.encoder.name),
        )

    def _catch_up(self, silent: bool) -> None:
        if silent:
            self._pause(last=False)
        self._batch.commit()

    def _pause(self, *, last: bool) -> None:
        if self._format:
            self._attempt(None, partial(self._format.pause, last=last))

    def _start_afresh(self) -> None:
        self.outcome = Outcome(self.outcome.file)
        self._records = JsonRecords()
        self._format: Format | None = None
        self._early: list[tuple[int | None, Any]] = []
        self._rereads = False  # there is no place in it to carry on from

    def _resume(self, stream: io.BufferedReader) -> None:
        if self._rereads or not self._records.find_place(stream):
            self.settle()
            self._start_afresh()
            stream.seek(0)

    def _database_at(self, path: Path) -> databases.DatabaseSource | OpencodeDatabase:
        theirs = OpencodeDatabase(path)
        return theirs if theirs.is_recognised() else databases.DatabaseSource(path, self._batch)

    def _read_exports(self, exports: Iterable[tuple[Any, float]], size: int) -> None:
        for export, share in exports:
            (self._record if self._format else self._recognise)(None, export)
            self._progress(int(share * size))

    def _read_database(self, source: databases.DatabaseSource | OpencodeDatabase, size: int) -> None:
        if isinstance(source, OpencodeDatabase):
            self._attempt(None, partial(self._read_exports, source.exports(), size))
            return
        self._attempt(None, partial(source.read, lambda share: self._progress(int(share * size))))
        self.outcome.format, self.outcome.unknown = source.title, source.title is None

    def _read_copy(self, stream: io.BufferedReader) -> None:
        with tempfile.TemporaryDirectory(prefix="forensics-") as folder:
            with (path := Path(folder, "piped.db")).open("wb") as copy:
                shutil.copyfileobj(stream, copy)
            self._read_database(self._database_at(path), self._position())

    def _read_zip(self, stream: io.BufferedReader) -> None:
        in_place = stream.seekable() and not self._rereads  # not from a pipe, nor inside gzip
        self._rereads = True
        for weight, value in bundles.records_in_zip(stream if in_place else io.BytesIO(read_whole(stream))):
            (self._record if self._format else self._recognise)(None, value)
            self._batch.weigh(weight)
            self._progress(self._position())
        if not (self._format or self._early):
            raise _UnknownFormatError

    def _read_protobuf(self, stream: io.BufferedReader) -> None:
        self._rereads = True
        body = read_whole(stream)
        export = from_protobuf.decode_either(body)
        if export is None:
            raise _UnknownFormatError
        self.outcome.format = Otlp.title
        self._attempt(None, partial(add_export, self._batch, export, self.outcome.passed_over))
        self._batch.weigh(len(body))

    def _read_json(self, stream: io.BufferedReader, growing: bool) -> None:
        records, offset = self._records, self._records.offset
        for line, value in records.read(stream, growing=growing):
            if self._format:
                self._record(line, value)
            else:
                self._recognise(line, value)
            if records.offset - offset >= _PROGRESS_BYTES:
                self._batch.weigh(records.offset - offset)
                offset = records.offset
                self._progress(self._position())
        self._batch.weigh(records.offset - offset)
        self._progress(self._position())

    def _recognise(self, line: int | None, value: Any) -> None:
        if self.outcome.unknown:  # the rest is still read, as closing a pipe would stop the agent
            return
        self._early.append((line, value))
        candidates = [value, *value[:_UNKNOWN_RECORDS]] if type(value) is list else [value]
        if why := printed.why_refused(candidates, (early for _, early in self._early)):
            self.outcome.unknown, self.outcome.why_unknown = True, why
        elif kind := next((kind for item in candidates for kind in FORMATS if kind.recognises(item)), None):
            name = Path(Path(self.outcome.file).name.removesuffix(".gz")).stem
            self._format = kind(Origin(name, self._batch, self.outcome, self.subagents))
            self.outcome.format = kind.title
            early, self._early = self._early, []
            for record in early:
                self._record(*record)
        elif len(self._early) >= _UNKNOWN_RECORDS or self._records.offset > 64 << 20:
            raise _UnknownFormatError

    def _record(self, line: int | None, value: Any) -> None:
        assert self._format
        if isinstance(value, Unreadable):
            if self._format.among_text and not value.looks_like_json:
                self._format.pass_over("other output")
            else:
                self._problem(line, value.reason)
        elif type(value) is list and not self._format.recognises(value):
            for number, item in enumerate(value, 1):
                self._attempt(line, partial(self._format.read, item), f"item {number}: ")
                self._progress(
                    self._position() * number // len(value) if line in (None, 1) else self._position()
                )
        else:
            self._attempt(line, partial(self._format.read, value))

    def _attempt(self, line: int | None, step: Callable[[], None], where: str = "") -> None:
        try:
            step()
        except StoreError:
            raise
        except ForensicsError as error:
            self._problem(line, f"{where}{error}")
        except MISSHAPEN:  # the exception's own words might quote a secret
            self._problem(line, f"{where}not in the shape that {self.outcome.format} should have")

    def _problem(self, line: int | None, reason: str) -> None:
        outcome = self.outcome
        outcome.bad_records += 1
        if len(outcome.problems) < _SHOWN_PROBLEMS:
            place = f"{outcome.file}:{line}" if line else outcome.file
            outcome.problems.append(f"{place}: {self._batch.store.encoder.copy(reason)}")
