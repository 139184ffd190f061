"""Record what AI agents do, and find out what went wrong."""

from agent_forensics.capture.redaction import Redaction
from agent_forensics.capture.sampling import LLMCallLogConfig
from agent_forensics.errors import ForensicsError, StoreError
from agent_forensics.forensics import Forensics
from agent_forensics.model.events import Event
from agent_forensics.recording.decorators import llm, tool
from agent_forensics.recording.replaying import ReplayError
from agent_forensics.recording.spans import Span
from agent_forensics.store.event_store import EventStore

__all__ = [
    "Event",
    "EventStore",
    "Forensics",
    "ForensicsError",
    "LLMCallLogConfig",
    "Redaction",
    "ReplayError",
    "Span",
    "StoreError",
    "llm",
    "tool",
]
