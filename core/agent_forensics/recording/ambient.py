"""The decorators that name no recorder, and record to whichever block a call runs in."""

from collections.abc import Callable
from typing import Any, Unpack, overload

from agent_forensics.capture.details import Details
from agent_forensics.recording.blocks import active_recorder
from agent_forensics.recording.decorators import F, timed
from agent_forensics.recording.handovers import follow_handovers


@overload
def tool(name: F) -> F: ...
@overload
def tool(name: str | None = None, **details: Unpack[Details]) -> Callable[[F], F]: ...
def tool(name: Any = None, **details: Unpack[Details]) -> Any:
    """Like `Forensics.tool`, for whichever `with Forensics(...)` block a call runs in."""
    follow_handovers()
    return timed(active_recorder, "tool", name, None, dict(details))


@overload
def llm(model: F) -> F: ...
@overload
def llm(model: str | None = None, **details: Unpack[Details]) -> Callable[[F], F]: ...
def llm(model: Any = None, **details: Unpack[Details]) -> Any:
    """Like `Forensics.llm`, for whichever `with Forensics(...)` block a call runs in."""
    follow_handovers()
    return timed(active_recorder, "llm", model, None, dict(details))
