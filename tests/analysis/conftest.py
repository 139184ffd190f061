import pytest

from agent_forensics import Forensics


@pytest.fixture(scope="session")
def _one_file(tmp_path_factory):
    return tmp_path_factory.mktemp("analysis") / "evidence.db"


@pytest.fixture
def f(_one_file, request, tmp_path, monkeypatch):
    """A recorder with a session of its own."""
    monkeypatch.chdir(tmp_path)
    with Forensics(
        session=f"s{abs(hash(request.node.nodeid)):x}", agent="shop", db_path=_one_file
    ) as recorder:
        yield recorder
