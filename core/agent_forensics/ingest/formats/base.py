"""What every format has, and what it may ask of the import that runs it."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from agent_forensics.ingest.batch import Batch
from agent_forensics.model.events import Event


class LedgerEntry(NamedTuple):
    """A note, triage state or erasure, which is kept with a session but is not one of its steps."""

    event: Event


class Rejected(NamedTuple):
    """A part of a record that could not be read, while the rest could."""

    reason: str


Item = Event | LedgerEntry | Rejected


@dataclass(slots=True)
class Origin:
    """The input that a format is reading, and the store that it goes to."""

    name: str  # the file's, without folder or suffixes; names a session that has no id of its own
    batch: Batch
    passed_over: Counter[str] = field(default_factory=Counter)  # kinds of record that we do not know


class Format(ABC):
    """One is made for each input. The same records must always give the same event ids."""

    title: ClassVar[str]

    def __init__(self, origin: Origin) -> None:
        self.origin = origin

    @staticmethod
    @abstractmethod
    def recognises(record: Any) -> bool:
        """Whether a JSON value is one of this format's records."""

    @abstractmethod
    def read(self, record: Any) -> Iterable[Item]:
        """What the next record adds. For a bad one it raises ForensicsError, which must not quote it."""

    def pause(self, *, last: bool) -> Iterable[Item]:
        """What was held back, now that there is nothing more to read. Unless `last`, more may yet come."""
        return ()
