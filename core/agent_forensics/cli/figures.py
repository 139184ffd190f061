"""Times and series as the query verbs print them, and the wait for the operation index."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from agent_forensics.cli.common import progress
from agent_forensics.model.events import to_iso

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile

_BARS = "▁▂▃▄▅▆▇█"


def index_operations(casefile: "Casefile") -> None:
    """Brings `agent_logs` up to date, with progress if that takes a while."""
    with progress("Indexing") as update:
        for step in casefile.engine.catch_up():
            update(step.done, step.total)


def minute(at: float) -> str:
    """A moment in UTC, to the minute."""
    return to_iso(at)[:16].replace("T", " ")


def sparkline(values: Sequence[float]) -> str:
    """One bar a value, scaled to the largest; a dot is nothing at all."""
    top = max(values, default=0)
    return "".join(_BARS[round(value / top * (len(_BARS) - 1))] if value > 0 else "·" for value in values)
