"""What a line of Claude Code says of a tool call. Older versions say it only in fixed words."""

import re
from typing import Any

from agent_forensics.ingest.tool_results import Change, Result, change, whole_file_diff
from agent_forensics.ingest.values import count, first, listing, mapping
from agent_forensics.messages import Message, text_of
from agent_forensics.model.events import Authority, Event

_REFUSAL = "The user doesn't want to proceed with this tool use"
_FEEDBACK = "the user said:\n"
_DENIAL = re.compile(
    r"(?:<tool_use_error>)?(?:Permission (?:to|for) .{1,2000}?(?:has been|was) (?:auto-)?denied"
    r"|Claude requested permissions to |This command requires approval|This Bash command contains multiple"
    r"|[\w ]{1,30} (?:in|to) '[^']{1,1000}' was blocked|(?:Hook )?PreToolUse:|Execution stopped by PreToolUse"
    r"|File is in a directory that is denied)",
    re.S,
).match
_STOPPED = re.compile(
    r"(?:<tool_use_error>)?(?:\[(?:Request|Tool call) interrupted|Interrupted by user|Cancelled: "
    r"|Sibling tool call errored|The user doesn't want to take this action right now)"
).match
_EXIT = re.compile(r"Exit code (-?\d{1,10})\b(\nCommand timed out)?").match
_PRINTED_NAMES = {"non_execution_kind": "toolDenialKind", "permission_decision": "permissionDecision"}
_NO_VERDICT = ("automode-unavailable", "automode-parsing-error")  # the reviewer broke; nobody refused


def result_of(line: dict[str, Any], message: Message, start: Event | None) -> Result:
    """The result in `message`, of the call that began with `start`."""
    if printed := next(map(mapping, listing(line.get("tool_result_meta"))), None):  # by `claude -p`
        line = line | {ours: printed.get(theirs) for theirs, ours in _PRINTED_NAMES.items()}
    kept = mapping(first(line, "toolUseResult", "tool_use_result"))
    is_shell = start is not None and start.action in ("tool:Bash", "tool:PowerShell")
    is_text = is_shell and not kept.get("isImage")  # even if the command printed JSON
    result = Result(message.text if is_text else message.result, message.status or "success")
    result.decided_by = _decider(mapping(line.get("permissionDecision")))
    if message.is_error or line.get("toolDenialKind"):
        _explain(result, line, message.text)
    elif kept.get("interrupted") is True:
        result.status = "cancelled"
    else:
        unknown = kept.keys() & {"backgroundTaskId", "returnCodeInterpretation"}
        result.exit_code = 0 if is_shell and "stdout" in kept and not unknown else None
        result.changes = _changes(kept)
        file = mapping(kept.get("file"))
        is_part = (count(file.get("numLines")) or 0) < (count(file.get("totalLines")) or 0)
        result.truncated = is_part or "persistedOutputPath" in kept or kept.get("truncated") is True
    return result


def feedback_in(line: dict[str, Any], message: Message, result: Result) -> str:
    """What a person typed as they refused a call."""
    if (result.status, result.decided_by) != ("blocked", "human"):
        return ""
    return text_of(line.get("userFeedback")) or message.text.partition(_FEEDBACK)[2]


def _decider(decision: dict[str, Any]) -> Authority | None:
    return ("human" if str(decision.get("source")).startswith("user") else "policy") if decision else None


def _explain(result: Result, line: dict[str, Any], text: str) -> None:
    """An interrupted call has the words of a refusal, and a denial without a person has its kind."""
    denial, ended = line.get("toolDenialKind"), str(line.get("toolCallEnded"))
    if denial in ("interrupted", "cancelled") or ended.startswith("stopped") or _STOPPED(text):
        result.status = "cancelled"
    elif denial in _NO_VERDICT:
        result.status, result.decided_by = "error", None
    elif line.get("toolDenialByPerson") is True or text.startswith(_REFUSAL):
        result.refused(result.decided_by or "human")
    elif denial or _DENIAL(text):
        result.refused(result.decided_by or "policy")
    elif exited := _EXIT(text):
        result.exit_code, result.status = int(exited[1]), "timeout" if exited[2] else "error"


def _changes(kept: dict[str, Any]) -> list[Change]:
    if "structuredPatch" not in kept:
        return []
    path = kept.get("filePath")
    diff = "".join(map(_hunk, map(mapping, listing(kept["structuredPatch"]))))
    if kept.get("type") == "create":
        return [change(path, "create", diff or whole_file_diff(kept.get("content"), "+"))]
    is_new = kept.get("oldString") == "" and not kept.get("originalFile")
    return [change(path, "create" if is_new else "update", diff)]


def _hunk(hunk: dict[str, Any]) -> str:
    old, new = (f"{hunk.get(f'{side}Start')},{hunk.get(f'{side}Lines')}" for side in ("old", "new"))
    return f"@@ -{old} +{new} @@\n" + "".join(f"{text}\n" for text in listing(hunk.get("lines")))
