"""Record what AI agents do, and find out what went wrong."""

import importlib
from typing import TYPE_CHECKING

from agent_forensics import forks as forks  # before anything is loaded on first use

if TYPE_CHECKING:
    from agent_forensics.asgi import ForensicsMiddleware as ForensicsMiddleware
    from agent_forensics.capture.redaction import Redaction as Redaction
    from agent_forensics.capture.sampling import LLMCallLogConfig as LLMCallLogConfig
    from agent_forensics.errors import ForensicsError as ForensicsError
    from agent_forensics.errors import StoreError as StoreError
    from agent_forensics.forensics import Forensics as Forensics
    from agent_forensics.integrations.clients import instrument as instrument
    from agent_forensics.model.events import Event as Event
    from agent_forensics.reading import open as open
    from agent_forensics.recording.ambient import llm as llm
    from agent_forensics.recording.ambient import tool as tool
    from agent_forensics.recording.replaying import ReplayError as ReplayError
    from agent_forensics.recording.spans import Span as Span
    from agent_forensics.regression.case import Case as Case
    from agent_forensics.store.event_store import EventStore as EventStore

# Loaded on first use, so that the viewer, `--help` and the pytest plugin do not pay for the recorder.
_MODULES = {
    "Case": "regression.case",
    "Event": "model.events",
    "EventStore": "store.event_store",
    "Forensics": "forensics",
    "ForensicsError": "errors",
    "ForensicsMiddleware": "asgi",
    "LLMCallLogConfig": "capture.sampling",
    "Redaction": "capture.redaction",
    "ReplayError": "recording.replaying",
    "Span": "recording.spans",
    "StoreError": "errors",
    "instrument": "integrations.clients",
    "llm": "recording.ambient",
    "open": "reading",
    "tool": "recording.ambient",
}

if not TYPE_CHECKING:
    __all__ = [name for name in _MODULES if name != "open"]  # `import *` must not hide the built-in one

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_MODULES]
