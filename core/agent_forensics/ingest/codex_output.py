"""The fixed words in which Codex tells the model what came of a tool call."""

import re

from agent_forensics.ingest.tool_results import Result
from agent_forensics.ingest.values import mapping
from agent_forensics.messages import text_of

_HEADER = re.compile(r"(?:Chunk ID|Exit code|Wall time)\b.{0,400}?(?:^Output:|\Z)", re.S | re.M).match
_EXIT = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,10})$", re.M).search
_SANDBOX_EXIT = re.compile(r"failed in sandbox[^\n]{0,100}?exit code: (-?\d{1,10})").match
_ABORTED = re.compile(r"(?:Wall time: [^\n]*\n)?aborted(?: by user[^\n]*)?\s*").fullmatch
_REJECTED = r'(?:exec_command failed|execution error)(?s:.*?)Rejected\(\\*"'
_REFUSAL = re.compile(
    rf"(?:{_REJECTED})?(?:(?:exec command |patch )?rejected by user(?! approval)"
    r"|user (?:rejected|cancelled) MCP tool call)"
).match
_DENIAL = re.compile(
    rf"{_REJECTED}(?!Failed to create)|(?:exec command|patch) rejected|approval policy is "
    r"|approval request failed|(?:Command|Tool call) blocked by PreToolUse|This action was rejected due to"
).match
_FAILURE = re.compile(
    r"(?:apply_patch verification|exec_command|write_stdin) failed|failed in sandbox|execution error: "
    r"|unsupported (?:custom tool )?call: |failed to parse function arguments|error: Failed to find "
).match
_TRUNCATED = re.compile(r"^(?:Warning: truncated output|Total output lines: \d)", re.M).search


def read_output(result: Result) -> None:
    """Fills in a result from its `output`."""
    wrapped = mapping(result.output)
    if "exit_code" in mapping(wrapped.get("metadata")):  # how the earlier shell tools answered
        result.output = wrapped.get("output")
        result.exited(wrapped["metadata"]["exit_code"])
    else:
        _read_words(result, text_of(result.output))


def _read_words(result: Result, text: str) -> None:
    if text.startswith("Script "):
        result.truncated = bool(_TRUNCATED(text, 0, 500))
        if text.startswith("Script terminated"):
            result.status = "cancelled"
        if not text.startswith("Script failed"):
            return
        result.status, text = result.status or "error", text.rpartition("Script error:\n")[2]
    if _ABORTED(text):
        if result.status == "blocked":
            result.refused("human")
        else:
            result.status = "cancelled"
    elif header := _HEADER(text):
        result.truncated = bool(_TRUNCATED(text, 0, 500))
        if exited := _EXIT(header[0]):
            result.exited(int(exited[1]))
    elif _REFUSAL(text):
        result.refused("human")
    elif _DENIAL(text):
        result.refused("policy")
    elif _FAILURE(text):
        result.status = result.status or "error"
        result.exited(int(exited[1]) if (exited := _SANDBOX_EXIT(text)) else None)
