"""`agent_forensics.open()`: reading evidence from Python."""

import os
import weakref
from collections.abc import AsyncGenerator
from contextlib import ExitStack, suppress
from typing import Any, Self, TypeVar, cast

import msgspec

from agent_forensics.analysis.config import load_config
from agent_forensics.analysis.patterns import finding_dict
from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError, MissingFileError
from agent_forensics.model.events import DEFAULT_PATH
from agent_forensics.opening import open_for_reading
from agent_forensics.outputs.rows import Row, session_rows, table_rows
from agent_forensics.query.language import parse
from agent_forensics.query.logs import log_record
from agent_forensics.query.search import find_sessions, search
from agent_forensics.query.sql import run_sql

T = TypeVar("T")


class EvidenceReader:
    """Answers as the commands do with `--json`, about the evidence as it stands at each call.

    It never changes the evidence. Use it from one thread at a time; closing it is optional.
    """

    def __init__(self, casefile: Casefile, held: ExitStack) -> None:
        self.casefile = casefile
        self._release = weakref.finalize(self, held.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<EvidenceReader of {self.casefile.path}>"

    def close(self) -> None:
        """Releases the files."""
        self.casefile.close()
        self._release()

    def sessions(self, query: str | None = None) -> list[Row]:
        """Every session, newest first, or those that match a query, best first."""
        found = find_sessions(self.casefile, query or "")
        return _plain(session_rows(self.casefile, found))

    def search(self, query: str) -> list[Row]:
        """Every step that matches a query, newest first."""
        hits = [hit for results in search(self.casefile, query.strip()) for hit in results.hits]
        return cast(list[Row], _plain(hits))

    def sql(self, query: str) -> list[Row]:
        """Every row of one SELECT over `agent_logs`, `sessions`, `findings`, `scores` and `tags`."""
        return _plain(table_rows(run_sql(self.casefile, query)))

    def session(self, session_id: str) -> Row:
        """A session's row, with all its `steps`, and its `findings` listed. Raises LookupError if unknown."""
        session = self.casefile.session(session_id)
        (row,) = session_rows(self.casefile, [session.summary()])
        row["findings"] = list(map(finding_dict, session.findings()))
        row["steps"] = [log_record(session, operation) for operation in session.operations]
        return _plain(row)

    def follow(self, query: str | None = None, *, from_start: bool = False) -> AsyncGenerator[Row, None]:
        """Each step that is recorded after this call, for ever. A slow call comes as it starts and ends."""
        from agent_forensics.outputs.steps import follow_steps

        if not hasattr(self.casefile, "reader"):
            raise ForensicsError("follow() needs an evidence file; for a fleet, call sessions() again")
        start = None
        with suppress(MissingFileError):
            start = None if from_start else self.casefile.head()
        own = Casefile(self.casefile.path, self.casefile.config)  # so that the loop's body can ask this one
        return follow_steps(own, start, parse(query or ""), self._step)

    def _step(self, *step: Any) -> Row:
        """A method, so that a loop keeps this object, and with it any temporary copy, alive."""
        return _plain(log_record(*step))


def open(
    path: str | os.PathLike[str] = DEFAULT_PATH,
    *,
    config: str | os.PathLike[str] | None = None,
    missing_ok: bool = False,
) -> EvidenceReader:
    """Opens an evidence file, or the `clickhouse://` address of a fleet, for reading.

    `config` is the commands' `--config`. With `missing_ok`, `follow()` waits for a file yet to be made.
    """
    held, settings = ExitStack(), load_config(None if config is None else os.fspath(config))
    try:
        casefile = held.enter_context(open_for_reading(path, settings))
    except MissingFileError:
        if not missing_ok:
            raise
        casefile = Casefile(path, settings)
    return EvidenceReader(casefile, held)


def _plain(value: T) -> T:
    """As JSON would give it. It is also a copy, so the caller may change it."""
    return cast(T, msgspec.json.decode(msgspec.json.encode(value)))
