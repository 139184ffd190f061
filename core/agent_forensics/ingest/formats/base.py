"""What every JSON format has."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, ClassVar

from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.subagents import SubagentFiles
from agent_forensics.ingest.values import micros
from agent_forensics.model.events import from_micros

# What reading raises for a record that is not in its format's shape.
MISSHAPEN = (TypeError, ValueError, AttributeError, LookupError, ArithmeticError, RecursionError)


@dataclass(slots=True)
class Outcome:
    """What came of one input."""

    file: str
    format: str | None = None
    unknown: bool = False  # it is in no format that we know
    why_unknown: str = ""
    bad_records: int = 0
    problems: list[str] = field(default_factory=list)  # the first few, each with its file and line
    passed_over: Counter[str] = field(default_factory=Counter)  # kinds of record that are not steps
    unread_times: int = 0


@dataclass(slots=True)
class Origin:
    """The input that a format is reading, and where its events go."""

    name: str  # the file's, without folder or suffixes; it names a session that has no id of its own
    batch: Batch
    outcome: Outcome
    subagents: SubagentFiles | None = None


class Format(ABC):
    """One is made for each input. The same records must always give the same event ids."""

    title: ClassVar[str]
    among_text: ClassVar[bool] = False  # its records may stand among a program's other output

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

    def moment(self, value: Any) -> int:
        """A time in epoch microseconds, or 0. One that is there but cannot be read is counted."""
        found = micros(value)
        self.origin.outcome.unread_times += found is None and value not in (None, "")
        return found or 0

    def timestamp(self, value: Any) -> str:
        """A `moment` as events spell it."""
        return from_micros(found) if (found := self.moment(value)) else ""

    def pass_over(self, kind: object) -> None:
        """Counts a record that is left out."""
        counts, name = self.origin.outcome.passed_over, self.batch.store.encoder.name(kind)[:40]
        counts[name if name in counts or len(counts) < 100 else "others"] += 1
