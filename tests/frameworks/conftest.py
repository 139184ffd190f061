import logging
import os

import pytest

from tests.frameworks.model_server import ModelServer

# Set before any framework is imported: nothing is uploaded, and no real model can be reached.
os.environ.update(
    LANGSMITH_TRACING="false",
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_TRACING_ENABLED="false",
    CREWAI_DISABLE_VERSION_CHECK="true",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    ANONYMIZED_TELEMETRY="False",
    OPENAI_API_KEY="unused",
    ANTHROPIC_API_KEY="unused",
    NO_PROXY="127.0.0.1",
)


@pytest.fixture(scope="session")
def model_server():
    with ModelServer() as server:
        nothing = server.script()
        os.environ.update(OPENAI_BASE_URL=nothing.openai_url, ANTHROPIC_BASE_URL=nothing.url)
        yield server


@pytest.fixture(autouse=True)
def _no_swallowed_errors(caplog):
    """An integration logs what it must not raise, so a log line is a failure."""
    yield
    ours = [
        r for r in caplog.get_records("call") if r.name == "agent_forensics" and r.levelno >= logging.WARNING
    ]
    assert not ours, caplog.text
