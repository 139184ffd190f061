"""One public file of each further format gives its totals, however it was saved."""

import gzip
import io
import json
import zipfile

import pytest

from tests.ingest.support import sessions

FORMATS = [
    "gemini-cli", "opencode", "qwen-code",
    "atif", "google-adk", "inspect", "mini-swe-agent", "openhands", "pydantic-ai", "swe-agent", "vercel-ui",
    "langsmith", "mlflow", "otel-flat",
]  # fmt: skip


def reversed_keys(value):
    if isinstance(value, dict):
        return {key: reversed_keys(value[key]) for key in reversed(value)}
    return list(map(reversed_keys, value)) if isinstance(value, list) else value


def rewritten(data, write):
    """A document in another layout. JSON lines become a list if they are to be indented."""
    try:
        return write(json.loads(data)).encode()
    except json.JSONDecodeError:
        records = [json.loads(line) for line in data.splitlines() if line.strip()]
        return (write(records) if "\n" in write([1]) else "\n".join(map(write, records))).encode()


WAYS = {
    "as it is": lambda data: data,
    "BOM": lambda data: b"\xef\xbb\xbf" + data,
    "CRLF": lambda data: data.replace(b"\n", b"\r\n") + b"\r\n\r\n",
    "pretty": lambda data: rewritten(data, lambda value: json.dumps(value, indent=3, ensure_ascii=False)),
    "reordered keys": lambda data: rewritten(data, lambda value: json.dumps(reversed_keys(value))),
}


def saved(path, way):
    if not zipfile.is_zipfile(path):
        return way(path.read_bytes())
    with zipfile.ZipFile(path) as given, zipfile.ZipFile(packed := io.BytesIO(), "w") as copy:
        for name in given.namelist():
            copy.writestr(name, way(given.read(name)))
    return packed.getvalue()


def test_no_format_is_left_out(shared):
    assert sorted(FORMATS) == sorted(
        path.name for path in (shared / "more-samples").iterdir() if path.is_dir()
    )


@pytest.mark.parametrize("way", [*WAYS, "gzip"])
@pytest.mark.parametrize("folder", FORMATS)
def test_a_sample_gives_its_totals_and_adds_nothing_the_second_time(cli, db, shared, tmp_path, folder, way):
    (original,) = (shared / "more-samples" / folder).iterdir()
    expected = json.loads((shared / "more-samples/expected.json").read_bytes())[f"{folder}/{original.name}"]
    copy = tmp_path / original.name
    copy.write_bytes(gzip.compress(original.read_bytes()) if way == "gzip" else saved(original, WAYS[way]))

    first, again = (cli("import", path, "--db", db, "--json") for path in (copy, original))

    assert (first.exit_code, json.loads(again.stdout)["added"]) == (0, 0), first.stderr
    listed = json.loads(cli("sessions", "--db", db, "--json").stdout)
    says = expected.pop("says")
    assert {name: sum(row[name] or 0 for row in listed) for name in expected} == expected
    assert json.loads(cli("search", f'"{says}"', "--db", db, "--json").stdout)
    assert not [op for session in sessions(db).values() for op in session.operations if op.kind == "unread"]
