import json

import pytest

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest import mirror as mirroring
from agent_forensics.ingest.mirror import Mirror
from tests.ingest.support import (
    LINES,
    REFUND_TOTALS,
    claude_code_lines,
    codex_lines,
    export,
    json_lines,
    refund_spans,
    sessions,
    totals,
    write_legacy,
    write_lines,
)  # fmt: skip
from tests.support import wait_for


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(mirroring, "_QUIET_SECONDS", 0.05)


@pytest.mark.parametrize("title", LINES)
def test_a_growing_file_is_followed_and_a_half_written_line_is_waited_for(title, tmp_path):
    text = json_lines(LINES[title]())
    (path := tmp_path / "run.jsonl").write_text(text[:-30])
    with Mirror([path]) as mirror:
        mirror.wait()
        assert totals(mirror.path) != REFUND_TOTALS or title == "OTLP"
        with path.open("a") as file:
            file.write(text[-30:])
        wait_for(lambda: totals(mirror.path) == REFUND_TOTALS)
        assert mirror.status().problems == []
    assert not mirror.path.parent.exists()
    assert list(tmp_path.iterdir()) == [path]


def test_files_that_appear_or_are_rewritten_are_read(tmp_path):
    path = write_lines(tmp_path / "run.jsonl", claude_code_lines())
    with Mirror([tmp_path]) as mirror:
        mirror.wait()
        write_lines(path, codex_lines())
        wait_for(lambda: "cx" in sessions(mirror.path))
        for length, expected in ((1, 5), (4, 6)):
            (tmp_path / "trace.json").write_text(json.dumps(export(*refund_spans()[:length]), indent=1))
            wait_for(lambda expected=expected: totals(mirror.path)[0] == expected)


def test_problems_are_there_to_show(tmp_path):
    (other := tmp_path / "other.csv").write_text("a,b\n")
    (bad := tmp_path / "bad.jsonl").write_text(json_lines(codex_lines()) + "oops\n")
    with Mirror([other, bad]) as mirror:
        wait_for(lambda: len(mirror.status().problems) == 2)
        unknown, line = mirror.status().problems
    assert "Known formats" in unknown
    assert line.startswith(f"{bad}:11: ")
    with pytest.raises(ForensicsError, match="does not exist"):
        Mirror([tmp_path / "nowhere"])


def test_an_old_database_is_tailed_and_not_changed(db):
    write_legacy(db, "first")
    with Mirror([db]) as mirror:
        mirror.wait()
        assert list(sessions(mirror.path)) == ["first"]
        write_legacy(db, "second")
        written = db.read_bytes()
        wait_for(lambda: list(sessions(mirror.path)) == ["first", "second"])
    assert (db.read_bytes(), list(db.parent.iterdir())) == (written, [db])
