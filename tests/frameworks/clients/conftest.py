import pytest

import agent_forensics
from agent_forensics import Forensics
from tests.frameworks.clients.apis import BetaMessages, Chat, Messages, Responses


@pytest.fixture
def f(db):
    agent_forensics.instrument()
    with Forensics("order-1", "support", db) as recorder:
        yield recorder


@pytest.fixture(params=[Chat, Responses, Messages, BetaMessages])
def scripted(request, model_server):
    """Gives one of the APIs, whose model has these replies."""
    return lambda *replies, **options: request.param(model_server.script(*replies), **options)
