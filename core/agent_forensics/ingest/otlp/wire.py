"""What both encodings of OTLP are decoded to."""

from dataclasses import dataclass, field
from typing import Any

Attributes = dict[str, Any]


@dataclass(slots=True)
class WireSpan:
    """Times are epoch nanoseconds, and ids are hex."""

    trace_id: str
    span_id: str
    parent_id: str
    name: str
    start: int
    end: int
    attributes: Attributes
    events: list[tuple[str, Attributes]]
    failed: bool
    status_message: str
    scope: str
    resource: Attributes


@dataclass(slots=True)
class WireLog:
    trace_id: str
    span_id: str
    time: int
    name: str
    severity: int
    body: Any
    attributes: Attributes
    resource: Attributes


@dataclass(slots=True)
class Export:
    """One request body."""

    spans: list[WireSpan] = field(default_factory=list)
    logs: list[WireLog] = field(default_factory=list)
    is_metrics: bool = False  # which we do not read
    malformed: int = 0  # spans and log records that could not be decoded
