"""LangChain and LangGraph."""

from typing import Any

from agent_forensics.integrations.common import need
from agent_forensics.recording.recorder import Recorder


def handler(recorder: Recorder) -> Any:
    """A callback handler. It registers nothing, so it lives only as long as its caller keeps it."""
    need("langchain_core", "langchain")
    from agent_forensics.integrations.langchain.callbacks import ForensicsHandler

    return ForensicsHandler(recorder)
