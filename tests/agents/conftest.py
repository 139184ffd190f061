import json

import pytest

from tests.agents.model import Model
from tests.ingest.support import sessions


@pytest.fixture
def model():
    with Model() as server:
        yield server


@pytest.fixture
def start(tmp_path, model):
    """Sets up a program."""
    return lambda kind: kind(tmp_path / "agent", model)


@pytest.fixture
def imported(cli, db):
    """Imports all that a program wrote, twice, and gives the sessions in the order in which they ended."""

    def run(program):
        assert not any(program.model.scripts.values()), "the program did not ask for every scripted reply"
        folder = program.home / program.transcripts
        done, again = (cli("import", folder, "--db", db, "--json") for _ in range(2))
        assert done.exit_code == 0, done.stderr
        assert (json.loads(done.stdout)["unread"], json.loads(again.stdout)["added"]) == ({}, 0)
        return sorted(sessions(db).values(), key=lambda session: session.events[-1].timestamp)

    return run
