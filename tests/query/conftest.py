import pytest

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile


@pytest.fixture
def f(db):
    with Forensics(session="s", agent="shop", db_path=db) as recorder:
        yield recorder


@pytest.fixture
def casefile(f, db):
    with Casefile(db) as opened:
        yield opened
