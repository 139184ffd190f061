"""The OpenAI Agents SDK."""

from typing import Any

from agent_forensics.integrations.common import need
from agent_forensics.recording.recorder import Recorder


def hooks(recorder: Recorder) -> Any:
    """Hooks for `Agent(hooks=...)` or `Runner.run(hooks=...)`."""
    need("agents", "openai-agents")
    from agent_forensics.integrations.openai_agents.runner import ForensicsHooks, watch_runs

    watch_runs()
    return ForensicsHooks(recorder)
