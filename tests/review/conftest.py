import pytest

from tests.review.support import Command


@pytest.fixture
def model(tmp_path_factory):
    return Command(tmp_path_factory.mktemp("model"))


@pytest.fixture
def review(cli, db, model):
    """Runs `forensics review` with the scripted command, whose name is judge."""
    return lambda *more: cli("review", "--db", db, "--command", model.line, "--model", "judge", *more)
