import json
import sys

import pytest

from agent_forensics.ingest import bundles
from tests.ingest.trajectories.inputs import INSPECT_HEADER, inspect_sample, openhands_sdk

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

MEMBERS = {"samples/7_epoch_2.json": inspect_sample(), "header.json": INSPECT_HEADER, "summaries.json": []}


def packed(path, members, method=zipfile.ZIP_ZSTANDARD):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, value in members.items():
            archive.writestr(name, value if isinstance(value, str) else json.dumps(value))
    return path


@pytest.mark.parametrize("method", [None, zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_a_log(imported, tmp_path, method):
    run = imported(
        packed(tmp_path / "a.eval", MEMBERS, method)
        if method
        else INSPECT_HEADER | {"samples": [inspect_sample()]}
    )
    assert run.kinds == "prompt user llm tool tool guardrail tool context llm"
    assert [status for _, status in run.tools] == ["timeout", "success", "blocked"]
    assert [op.detail("input_tokens") for op in run.of("llm")] == [150, 100]
    assert (run.operations[-1].agent, run.operations[-1].output) == ("adder", {"response": "It is 3."})
    assert (run.row["session_id"], run.row["scores"]) == (
        "sums-7-epoch-2",
        {"match": False, "judge.tone": 0.5},
    )
    assert {"nightly", "level", "task"} <= run.row["tags"].keys() and "patch" not in run.row["tags"]


def test_a_command_has_the_exit_code_that_the_sandbox_logged(imported):
    def tool(key, **more):
        return {"event": "tool", "id": key, "function": "bash", "result": "out"} | more

    ran = {"event": "sandbox", "action": "exec"}
    events = [
        tool("a", events=[ran | {"result": 0}]),
        {"event": "span_begin", "id": "s", "type": "tool", "name": "bash"},
        tool("b"),
        ran | {"span_id": "s", "result": 2},
    ]
    run = imported(INSPECT_HEADER | {"samples": [{"id": 1, "events": events}]})
    assert [(op.output["exit_code"], op.status) for op in run.of("tool")] == [(0, "success"), (2, "error")]


def test_a_log_without_events(imported):
    messages = [
        {"role": "user", "content": "1+1?"},
        {"role": "assistant", "content": "", "tool_calls": [{"id": "a", "function": "add", "arguments": {}}]},
        {"role": "tool", "content": "", "tool_call_id": "a", "tool_error": "it broke"},
    ]
    sample = {
        "id": 1,
        "messages": messages,
        "limit": {"type": "token", "limit": 9},
        "model_usage": {"m": {"input_tokens": 9}},
    }
    run = imported(INSPECT_HEADER | {"samples": [sample]})
    assert (run.kinds, run.tools, run.tokens) == ("user llm tool other error", [("add", "error")], (9, None))


def test_a_zip_comes_through_a_pipe_and_may_hold_events(cli, db, tmp_path):
    events = {f"event_{at:06}_0a1b2c3d.json": event for at, event in enumerate(openhands_sdk())}
    for members in (MEMBERS, events | {"meta.json": {}}):
        assert (
            cli("import", "--db", db, input=packed(tmp_path / "a.zip", members).read_bytes()).exit_code == 0
        )
    assert [row["tool_calls"] for row in json.loads(cli("sessions", "--db", db, "--json").stdout)] == [5, 3]


def test_a_bad_zip_is_refused_and_what_is_sound_is_kept(cli, db, tmp_path, monkeypatch):
    def refusal(path):
        result = cli("import", path, "--db", db)
        assert result.exit_code == 2
        return result.stderr

    path = tmp_path / "a.eval"
    assert "not in a known format" in refusal(packed(path, {"1.json": {"a": 1}, "notes.txt": "hello"}))
    assert "neither deflate nor Zstandard" in refusal(packed(path, MEMBERS, zipfile.ZIP_BZIP2))
    assert "holds no samples" in refusal(packed(path, {"header.json": INSPECT_HEADER}))
    path.write_bytes(packed(path, MEMBERS).read_bytes()[:-40])
    assert "cut short" in refusal(path)
    assert "not valid JSON" in refusal(packed(path, {"samples/1_epoch_1.json": "{oops"} | MEMBERS))
    monkeypatch.setattr(bundles, "MAX_BYTES", 1000)
    assert "over the limit" in refusal(packed(path, MEMBERS))
    assert len(json.loads(cli("sessions", "--db", db, "--json").stdout)) == 1
