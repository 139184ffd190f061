"""What coding agents print as they work. It can pass for another format, and would then be misread."""

from collections.abc import Iterable
from typing import Any

from agent_forensics.ingest.values import mapping

_GEMINI_OPENING = {"type", "timestamp", "session_id", "model"}
_GEMINI_PROMPT = {"type", "timestamp", "role", "content"}


def why_refused(records: list[Any], earlier: Iterable[Any]) -> str | None:
    """If these records show their input to be such a stream: what that lacks, and what to import instead."""
    prompted = False
    for line in map(mapping, records):
        kind = line.get("type")
        if kind == "system" and "qwen_code_version" in line:
            return _advice("Qwen Code", "the prompt and the times", "~/.qwen/projects")
        if kind == "thread.started" and "thread_id" in line:
            return _advice("Codex", "the prompt and the times", "~/.codex/sessions")
        if kind == "step_start" and {"sessionID", "part"} <= line.keys():
            return _advice("opencode", "the prompt", "~/.local/share/opencode")
        prompted |= kind == "message" and line.keys() >= _GEMINI_PROMPT
    if prompted and any(map(_opens_geminis, [*earlier, *records])):  # either alone could be anybody's log
        return _advice("Gemini CLI", "exit codes and each reply's tokens", "~/.gemini/tmp")
    return None


def _opens_geminis(record: Any) -> bool:
    line = mapping(record)
    return line.get("type") == "init" and line.keys() == _GEMINI_OPENING


def _advice(program: str, lacks: str, folder: str) -> str:
    return f"it is what {program} prints, which leaves out {lacks}. Import the session from {folder} instead"
