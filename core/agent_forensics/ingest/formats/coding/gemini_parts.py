"""The prompts and tool results of Gemini CLI, and of Qwen Code, which grew from it."""

import re
from typing import Any

from agent_forensics.ingest.formats.coding.prompts import without_tagged
from agent_forensics.ingest.formats.coding.transcript import Transcript
from agent_forensics.ingest.tool_results import Result, change
from agent_forensics.ingest.values import first, mapping
from agent_forensics.messages import Message

_PROGRAMS_TAG = re.compile(r"\w+_context|system-reminder|[\w-]+-(?:notification|context)").fullmatch
_SOURCES = {"loaded_context": "instructions"}
_PROGRAMS_OPENINGS = {
    "I ran the following shell command:": "shell",
    "This is the Gemini CLI. We are setting up the context": "session_context",
    "Here is the user's editor context": "editor",
    "Here is a summary of changes in the user's editor context": "editor",
    "System: ": "system",
    "[System]": "system",
    "You have stopped calling tools without finishing.": "system",
    "You have exceeded the ": "system",
}
_FILES = "--- Content from referenced files ---"
_INSTRUCTIONS = re.compile(r"<loaded_context>.*</loaded_context>", re.S)

# What follows a command's output. Newer versions leave out each line that has nothing to say.
_TRAILER = re.compile(
    r"(?:\nExit Code: (-?\d{1,10}|\(none\)))?(?:\nSignal: (\S+))?(?:\nBackground PIDs: .*)?"
    r"\nProcess Group PGID: \S+(?:\n</untrusted_context>)?\s*\Z"
)
_EXIT_ALONE = re.compile(r"\nExit Code: (-?\d{1,10})()(?:\n</untrusted_context>)?\s*\Z")  # on Windows
_REFUSAL = re.compile(r"\[Operation Cancelled\] Reason: User (?:denied|did not allow)").match
_DENIAL = re.compile(
    r"Tool execution (?:for .{1,200} )?(?:denied by policy|blocked: |requires user confirmation)"
    r"|Command (?:.{1,2000} is blocked by configuration|rejected because)"
).match
_TRUNCATED = re.compile(
    r"\s*(?:IMPORTANT: The file content has been truncated|Output too large|Tool output was too large"
    r"|Showing lines \d+-\d+ of \d+ total)"
).match


def own_words(talk: Transcript, text: str) -> str:
    """Adds as context what the program wrote in a user's message, and returns the rest."""
    if source := next((name for words, name in _PROGRAMS_OPENINGS.items() if text.startswith(words)), None):
        talk.context(source, text)
        return ""
    text, _, files = text.partition(_FILES)
    if text.startswith("<session_context>") and (loaded := _INSTRUCTIONS.search(text)):
        text = text.replace(loaded[0], "") + loaded[0]
    text = without_tagged(talk, text, lambda tag: _SOURCES.get(tag, tag) if _PROGRAMS_TAG(tag) else None)
    if files:
        talk.context("files", files.strip())
    return text.strip()


def result_of(response: Message, status: Any, display: Any) -> Result:
    """From the model's `functionResponse`, the status that the program gave, and what it showed its user."""
    body, shown = mapping(response.result), mapping(display)
    is_wrapped = body and body.keys() <= {"output", "error"} and len(body) == 1
    result = Result(first(body, "output", "error") or "" if is_wrapped else response.result)
    text = result.output if isinstance(result.output, str) else ""
    result.status = "error" if status == "error" or body.get("error") else "success"
    result.truncated = bool(_TRUNCATED(text)) or shown.get("truncated") is True
    if result.status == "error" and _DENIAL(text):
        result.refused("policy")
    elif _REFUSAL(text):
        result.refused("human")
    elif status == "cancelled" or text.startswith(("[Operation Cancelled]", "Command was cancelled by user")):
        result.status = "cancelled"
    elif type(shown.get("exitCode")) is int:  # the status knows that `grep` may well exit with 1
        result.exit_code = shown["exitCode"]
    elif response.name == "run_shell_command":
        _read_trailer(result, text, display)
    elif "fileDiff" in shown and result.status == "success":
        is_new = shown.get("isNewFile") is True or text.startswith(
            ("Successfully created", "Created new file")
        )
        path = first(shown, "filePath", "fileName")
        result.changes = [change(path, "create" if is_new else "update", shown["fileDiff"])]
    return result


def _read_trailer(result: Result, text: str, display: Any) -> None:
    if text.removeprefix("<untrusted_context>\n").startswith("Command was automatically cancelled"):
        result.status = "timeout"
    elif trailer := _TRAILER.search(text[-1000:]) or _EXIT_ALONE.search(text[-100:]):
        code, signal = trailer.groups()
        printed = isinstance(display, str) and display.rstrip().endswith(f"\nExit Code: {code}")
        if signal not in (None, "", "(none)", "0"):
            result.status = "error"
        elif code != "(none)":
            result.exited(0 if code is None or printed else int(code))
