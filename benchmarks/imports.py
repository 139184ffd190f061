"""How fast `forensics import` reads each format, and its peak memory beside that for a tenth of the input."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from google.protobuf.json_format import MessageToDict

from benchmarks import spans, workload
from benchmarks.support import Row, print_rows

SESSIONS = 3000  # of ten model calls and ten tool calls each
_MEASURED = """
import resource, sys, time
from agent_forensics.cli import main
main(sys.argv[1:], standalone_mode=False)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.process_time(), peak)
"""
_LAUNCHER = "import subprocess, sys; subprocess.run(sys.argv[1:], check=True)"  # a child starts from our peak

Lines = Iterator[Any]


def _turns(session: int) -> Iterator[tuple[str, str, dict[str, Any], dict[str, Any]]]:
    calls = [keywords for _, keywords in workload.calls(session)]
    for turn in range(10):
        yield f"{session}-{turn}", f"2026-01-01T00:00:{turn:02}Z", calls[2 * turn], calls[2 * turn + 1]


def _otlp(session: int) -> Lines:
    return map(MessageToDict, spans.requests(range(session, session + 1), 512))


def _claude_code(session: int) -> Lines:
    for key, time, llm, tool in _turns(session):
        line = {"sessionId": f"run-{session}", "timestamp": time, "uuid": key}
        use = {"type": "tool_use", "id": key, "name": tool["action"], "input": tool["input"]}
        for block in ({"type": "text", "text": llm["output"]}, use):
            usage = {"input_tokens": 900, "output_tokens": 60}
            yield line | {"type": "assistant", "message": {"id": key, "content": [block], "usage": usage}}
        result = {"type": "tool_result", "tool_use_id": key, "content": json.dumps(tool["output"])}
        yield line | {"type": "user", "message": {"content": [result]}}


def _codex(session: int) -> Lines:
    for number, (key, time, llm, tool) in enumerate(_turns(session), session * 10 + 1):
        for item in (
            {"type": "message", "role": "assistant", "content": llm["output"]},
            {"type": "function_call", "call_id": key, "name": tool["action"], "arguments": tool["input"]},
            {"type": "function_call_output", "call_id": key, "output": json.dumps(tool["output"])},
        ):
            yield {"timestamp": time, "type": "response_item", "payload": item}
        info = {"total_token_usage": {"input_tokens": 900 * number, "output_tokens": 60 * number}}
        yield {"timestamp": time, "type": "event_msg", "payload": {"type": "token_count", "info": info}}


def _langfuse(session: int) -> Lines:
    for key, time, llm, tool in _turns(session):
        line = {"trace_id": f"run-{session}", "start_time": time, "end_time": time}
        yield line | llm | {"id": key, "type": "GENERATION"}
        yield line | tool | {"id": f"{key}-tool", "type": "TOOL", "name": tool["action"]}


def _log_lines(session: int) -> Lines:
    for _, time, llm, tool in _turns(session):
        line = {"session_id": f"run-{session}", "timestamp": time, "status": "success"}
        yield line | llm | {"operation": "llm_call"}
        yield line | tool | {"operation": "tool_call", "tool_name": tool["action"]}


def _chat(session: int) -> Lines:
    *_, (_, _, llm, _) = _turns(session)
    yield {"id": f"run-{session}", "messages": llm["input"]["messages"]}


FORMATS: dict[str, Callable[[int], Lines]] = {
    "OTLP JSON": _otlp, "Claude Code": _claude_code, "Codex": _codex, "Langfuse": _langfuse,
    "agent log lines": _log_lines, "chat messages": _chat,
}  # fmt: skip


def rows() -> Iterator[Row]:
    for title, lines in FORMATS.items():
        (_, _, small_peak), (size, seconds, peak) = (_measure(lines, n) for n in (SESSIONS // 10, SESSIONS))
        speed = f"{size / 1e6:.0f} MB in {seconds:.1f} s of CPU ({size / 1e6 / seconds:.0f} MB/s)"
        yield Row(f"Import {title}", f"{speed}, {peak >> 20} MiB", f"a tenth of it: {small_peak >> 20} MiB")


def _measure(lines: Callable[[int], Lines], sessions: int) -> tuple[int, float, int]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input.jsonl")
        with path.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(line) + "\n" for session in range(sessions) for line in lines(session))
        command = [sys.executable, "-c", _MEASURED, "import", str(path), "--db", f"{folder}/out.db"]
        printed = subprocess.check_output(
            [sys.executable, "-c", _LAUNCHER, *command], stderr=subprocess.DEVNULL
        )
        seconds, peak = printed.split()
        return path.stat().st_size, float(seconds), int(peak)


if __name__ == "__main__":
    print_rows(rows())
