"""CrewAI."""

from typing import Any

from agent_forensics.integrations.common import need
from agent_forensics.recording.recorder import Recorder


def hooks(recorder: Recorder) -> Any:
    """Callbacks for an `Agent`, `Task` or `Crew`; also a `with` block that records a whole flow."""
    need("crewai", "crewai")
    from agent_forensics.integrations.crewai.bus import watch_events
    from agent_forensics.integrations.crewai.frames import ForensicsHooks

    watch_events()
    return ForensicsHooks(recorder)
