import pytest

from agent_forensics import Forensics


@pytest.fixture
def f(db):
    with Forensics("order-1", "shopper", db) as recorder:
        yield recorder
