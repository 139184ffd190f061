"""What coding agents print is refused where it would be misread."""

import io
import json

import pytest

from agent_forensics.ingest.batch import Batch
from agent_forensics.ingest.importer import Importer
from agent_forensics.store.event_store import EventStore
from tests.ingest.support import event_count

NOW = "2026-03-04T05:06:07.000Z"
OPENING = {"type": "system", "subtype": "init", "uuid": "u0", "session_id": "s"}
REPLY = {
    "type": "assistant",
    "uuid": "u1",
    "session_id": "s",
    "message": {"id": "u1", "role": "assistant", "content": [{"type": "text", "text": "Sorted."}]},
}
QWEN = [OPENING | {"qwen_code_version": "0.24.4"}, REPLY]
GEMINI = [
    {"type": "init", "timestamp": NOW, "session_id": "s", "model": "gemini-2.5-pro"},
    {"type": "message", "timestamp": NOW, "role": "user", "content": "Sort the list"},
    {"type": "message", "timestamp": NOW, "role": "assistant", "content": "Sorted.", "delta": True},
]
CODEX = [{"type": "thread.started", "thread_id": "s"}, {"type": "turn.started"}]
OPENCODE = [{"type": "step_start", "timestamp": 1, "sessionID": "s", "part": {"type": "step-start"}}]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    ("text", "program", "folder"),
    [
        (lines(QWEN), "Qwen Code", "~/.qwen/projects"),
        (json.dumps(QWEN, indent=2), "Qwen Code", "~/.qwen/projects"),
        ("\ufeff" + lines(QWEN).replace("\n", "\r\n\r\n"), "Qwen Code", "~/.qwen/projects"),
        (lines(GEMINI), "Gemini CLI", "~/.gemini/tmp"),
        ("Starting up.\n" + lines(GEMINI), "Gemini CLI", "~/.gemini/tmp"),
        (json.dumps(GEMINI), "Gemini CLI", "~/.gemini/tmp"),
        (lines(CODEX), "Codex", "~/.codex/sessions"),
        (lines(OPENCODE), "opencode", "~/.local/share/opencode"),
    ],
    ids=[
        "qwen",
        "qwen as one list",
        "qwen from windows",
        "gemini",
        "gemini with stderr",
        "gemini as one list",
        "codex",
        "opencode",
    ],
)
def test_a_printed_stream_is_refused_with_the_folder_to_give(cli, db, tmp_path, text, program, folder):
    (path := tmp_path / "out.jsonl").write_bytes(text.encode())
    result = cli("import", path, "--db", db)
    assert result.exit_code == 2
    assert f"it is what {program} prints" in result.output
    assert f"from {folder} instead" in result.output
    assert not db.exists() or event_count(db) == 0


@pytest.mark.parametrize(
    ("records", "title"),
    [
        ([OPENING | {"claude_code_version": "2.1.358"}, REPLY], "Claude Code"),
        (GEMINI[1:], "chat messages"),
    ],
)
def test_what_only_looks_like_one_is_imported(cli, db, records, title):
    result = cli("import", "--db", db, input=lines(records))
    assert (result.exit_code, title in result.output) == (0, True)
    assert event_count(db) > 0


def test_a_refused_stream_is_read_to_its_end_so_that_the_agent_can_finish(db):
    stream = io.BufferedReader(io.BytesIO(lines(QWEN + [REPLY] * 3000).encode()))
    with EventStore(db) as store:
        importer = Importer(Batch(store), "-")
        importer.read(stream)
    assert "Qwen Code prints" in importer.outcome.why_unknown
    assert stream.read() == b""
