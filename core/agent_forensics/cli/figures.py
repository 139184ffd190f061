"""What the verbs that look across sessions share."""

from typing import TYPE_CHECKING

from agent_forensics.cli.common import progress
from agent_forensics.model.events import to_iso

if TYPE_CHECKING:
    from agent_forensics.casefile import Casefile


def index_operations(casefile: "Casefile", *, findings: bool = False) -> None:
    """Brings `agent_logs` up to date, and perhaps the findings, with progress if that takes a while."""
    with progress("Indexing") as update:
        for step in casefile.engine.catch_up(findings=findings):
            update(step.done, step.total)


def minute(at: float) -> str:
    """A moment in UTC, to the minute."""
    return to_iso(at)[:16].replace("T", " ")
