"""What the shipper hands to a target, and what a target has to do with it."""

import importlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from agent_forensics.analysis.assessment import Session
from agent_forensics.fleet.address import Address
from agent_forensics.model.events import Event
from agent_forensics.model.operations import Operation
from agent_forensics.retention.policy import Policy

_MODULES = {
    "clickhouse": "clickhouse.target",
    "opensearch": "opensearch",
    "elasticsearch": "opensearch",
    "otlp": "otlp",
}


@dataclass(slots=True)
class Change:
    """What one batch means for one session. The session itself may be further along than the batch."""

    session: Session
    steps: range  # those in the batch; none if only time has passed, which can change a verdict
    operations: list[Operation]  # new or changed; all of them after an erasure


@dataclass(slots=True)
class Batch:
    """A stretch of one evidence file. Sending one twice must do no harm."""

    source: str  # the file's id
    host: str
    erased: set[str]  # sessions that lost their content; they are sent again as they now are
    moved: set[str]  # sessions that lost a trace to another: delete them first; what is left is sent again
    entries: list[Event]  # notes, triage, holds and erasures
    changes: Iterable[Change]  # read as it is iterated, once


class Target(Protocol):
    """Methods raise OutageError if trying again may help, and ForensicsError if it will not."""

    batch_events: int
    erases: bool

    def connect(self) -> None:
        """Checks that the target is there, and makes whatever it needs to hold the data."""

    def send(self, batch: Batch) -> list[str]:
        """Returns once the target has confirmed all of it, with a sentence on anything it would not take."""

    def close(self) -> None:
        """Releases the connection."""


def open_target(address: Address, policy: Policy) -> Target:
    """The target at an address, not yet connected. Only ClickHouse applies the policy."""
    module = importlib.import_module(f"{__package__}.{_MODULES[address.kind]}")
    target: Target = module.open_target(address, policy)
    return target
