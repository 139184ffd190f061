"""Files of other formats opened for investigation, and left as they are."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from agent_forensics.analysis.config import Config
from agent_forensics.casefile import Casefile
from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.mirror import Mirror
from agent_forensics.model.events import Event
from agent_forensics.store import ledger


class CopyCasefile(Casefile):
    """The temporary copy behind a `Mirror`, whose chain says nothing about what it was copied from."""

    def __init__(self, mirror: Mirror, config: Config, *, priced: bool = True) -> None:
        super().__init__(mirror.path, config, priced=priced)
        self._notes = mirror.notes

    def _store(self, redacted: list[Event]) -> None:
        for entry in redacted:
            state, _, fingerprint = entry.action.partition(":")
            if (entry.event_type, state) == (ledger.TRIAGE, "resolved"):
                # The next copy has another order, so only a count can tell whether it has happened again.
                self.refresh()
                entry.input_data[ledger.RESOLVED_COUNT] = len(
                    self.engine.occurrences(fingerprint=fingerprint)
                )
        if self._notes.keeps:
            self._notes.keep(redacted)
        super()._store(redacted)

    def verify(self, *_: Any, **__: Any) -> NoReturn:
        raise ForensicsError("this is a temporary copy of a source that has no hash chain")


@contextmanager
def open_legacy(
    path: str | os.PathLike[str], config: Config, progress: Callable[[int, int], None]
) -> Iterator[Casefile]:
    """A casefile on a temporary copy, which follows the database as it grows."""
    with Mirror([path]) as mirror, CopyCasefile(mirror, config) as casefile:
        mirror.wait(progress)
        if problems := mirror.status().problems:
            raise ForensicsError(problems[0])
        yield casefile
