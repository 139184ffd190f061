"""What every JSON format has."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from typing import Any, ClassVar

from agent_forensics.ingest.batch import Batch


@dataclass(slots=True)
class Origin:
    """The input that a format is reading, and where its events go."""

    name: str  # the file's, without folder or suffixes; it names a session that has no id of its own
    batch: Batch
    passed_over: Counter[str]  # kinds of record that are not steps, or that we do not know


class Format(ABC):
    """One is made for each input. The same records must always give the same event ids."""

    title: ClassVar[str]

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.batch = origin.batch

    @staticmethod
    @abstractmethod
    def recognises(record: Any) -> bool:
        """Whether a JSON value is one of this format's records."""

    @abstractmethod
    def read(self, record: Any) -> None:
        """Adds a record to the batch. For a bad one it raises ForensicsError, which must not quote it."""

    def pause(self, *, last: bool) -> None:  # noqa: B027 (most formats hold nothing back)
        """Adds what was held back, as there is nothing more to read. Unless `last`, more is expected soon."""

    def pass_over(self, kind: object) -> None:
        """Counts a record that is left out."""
        counts, name = self.origin.passed_over, str(kind)[:40]
        counts[name if name in counts or len(counts) < 100 else "others"] += 1
