import shutil
from pathlib import Path

import pytest

from agent_forensics import Forensics
from agent_forensics.casefile import Casefile
from agent_forensics.demo.file import write_demo
from forensics_tui import app, clock, services
from tests.tui.support import DEMO_EVENING


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Reports go into the current folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NO_COLOR", raising=False)


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """However slow the machine, keys wait for what they are meant for, and a message waits to be read."""
    monkeypatch.setattr(app, "_TYPE_AHEAD_SECONDS", 60)
    monkeypatch.setattr(services, "_MESSAGE_SECONDS", 600)


@pytest.fixture(scope="session")
def _indexed_demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FORENSICS_REDACTION_KEY", "a key for tests")
        patch.delenv("FORENSICS_CHAIN_KEY", raising=False)
        write_demo(folder / "demo.db")
        with Casefile(folder / "demo.db") as casefile:
            casefile.refresh()
            list(casefile.engine.catch_up())
    return folder


@pytest.fixture
def demo(_indexed_demo, tmp_path, monkeypatch):
    """The shop's bad afternoon, seen on the same evening."""
    monkeypatch.setattr(clock, "now", lambda: DEMO_EVENING)
    return Path(shutil.copytree(_indexed_demo, tmp_path / "evidence"), "demo.db")


@pytest.fixture
def f(db):
    with Forensics(session="order-1", agent="shop", db_path=db) as recorder:
        yield recorder
