import os
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from agent_forensics.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A shell starts a background job with SIGINT ignored, which the programs that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True, scope="session")
def _own_state(tmp_path_factory):
    """For the fixtures that are made before any one test's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def _own_home(tmp_path_factory, monkeypatch):
    """No test reads or writes the settings and keys of whoever runs it."""
    monkeypatch.setenv("FORENSICS_REDACTION_KEY", "a key for tests")
    monkeypatch.delenv("FORENSICS_CHAIN_KEY", raising=False)
    for name in ("COMMAND", "URL", "MODEL", "KEY"):
        monkeypatch.delenv(f"FORENSICS_REVIEW_{name}", raising=False)
    home = tmp_path_factory.mktemp("home")
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(home / name))


@pytest.fixture
def db(tmp_path):
    """Where a test's evidence file goes."""
    return tmp_path / "evidence.db"


@pytest.fixture
def cli():
    """Runs `forensics` with these arguments; an exception that a user would see as a traceback is raised."""

    def run(*arguments, input=None):
        return CliRunner().invoke(main, [str(a) for a in arguments], input=input, catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def shared():
    """The folder of outside traces and labelled runs that tests/corpus reads."""
    folder = Path(os.environ.get("FORENSICS_CORPUS", ROOT.parent / "shared"))
    assert folder.is_dir(), f"set FORENSICS_CORPUS: {folder} is not there"
    return folder
