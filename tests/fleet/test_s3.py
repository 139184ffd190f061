import pytest
import s3fs

from tests.retention.support import as_json, omissions, record


@pytest.fixture
def bucket(seaweed, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", seaweed.endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", seaweed.KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", seaweed.SECRET)
    files = s3fs.S3FileSystem(endpoint_url=seaweed.endpoint, skip_instance_cache=True)
    files.makedirs("audit", exist_ok=True)
    return files


def test_an_archive_on_s3_imports(db, cli, bucket, tmp_path):
    record(db, "cold", 100)
    location = as_json(cli("prune", "--db", db, "--yes", "--json", "--archive", "s3://audit/shop"))["archive"]
    bucket.get(location, str(fetched := tmp_path / "archive.jsonl.gz"))
    assert cli("import", fetched, "--db", restored := tmp_path / "restored.db").exit_code == 0
    assert omissions(restored, "cold") == omissions(db, "cold") == {("llm", "pruned"), ("tool", "pruned")}


def test_nothing_is_pruned_when_s3_refuses(db, cli, bucket, monkeypatch):
    record(db, "cold", 100)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    result = cli("prune", "--db", db, "--yes", "--archive", "s3://audit/shop")
    assert (result.exit_code, "nothing was pruned" in result.output, "hunter2" in result.output) == (
        2,
        True,
        False,
    )
    assert omissions(db, "cold") == {("llm", None), ("tool", None)}
