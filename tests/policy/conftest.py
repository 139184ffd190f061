import pytest

from agent_forensics import Forensics


@pytest.fixture
def policy(tmp_path, monkeypatch):
    """Saves forensics.toml in the current folder, which is the test's own."""
    monkeypatch.chdir(tmp_path)
    return lambda text: (tmp_path / "forensics.toml").write_text(text, encoding="utf-8")


@pytest.fixture
def f(db, policy):
    with Forensics("s", db_path=db) as recorder:
        yield recorder
