import os

import pytest

from agent_forensics.demo.file import write_demo
from tests.fleet.services import OpenSearch, Seaweed


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch, tmp_path):
    """No client finds real credentials, or goes looking for them."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "OTEL_", "CLICKHOUSE_", "OPENSEARCH_", "ELASTICSEARCH_", "FSSPEC_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "127.0.0.1")


def _running(service):
    try:
        service.start()
        yield service
    finally:
        service.remove()


@pytest.fixture(scope="module")
def opensearch():
    yield from _running(OpenSearch())


@pytest.fixture(scope="module")
def seaweed():
    yield from _running(Seaweed())


@pytest.fixture
def fleet(tmp_path):
    """The address of an embedded ClickHouse."""
    return f"clickhouse://{tmp_path / 'clickhouse'}"


@pytest.fixture
def demo(db):
    write_demo(db)
    return db


@pytest.fixture
def ship(cli):
    def run(db, url, *options):
        result = cli("ship", "--db", db, "--to", url, *options)
        assert result.exit_code == 0, result.output
        return result.output

    return run
