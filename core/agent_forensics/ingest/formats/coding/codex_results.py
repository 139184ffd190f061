"""What came of Codex's tool calls. Its events say so in structure, and its outputs in fixed words."""

import shlex
from typing import Any

from agent_forensics.ingest.codex_output import read_output
from agent_forensics.ingest.formats.coding.transcript import Transcript
from agent_forensics.ingest.tool_results import Change, Result, change, whole_file_diff
from agent_forensics.ingest.values import first, listing, mapping, word
from agent_forensics.messages import Message, text_of

_COMMANDS = ("CommandExecution", "exec_command_end")
_PATCHES = ("FileChange", "patch_apply_end")
_OTHERS = ("McpToolCall", "mcp_tool_call_end", "DynamicToolCall", "dynamic_tool_call_response")
_SCRIPTS = ("tool:exec", "tool:wait")  # JavaScript that calls the other tools, and waiting for it


class ToolResults:
    """Gathers what events say of each running call, until its output comes."""

    def __init__(self, transcript: Transcript) -> None:
        self._talk = transcript
        self._gathered: dict[str | None, Result] = {}
        self._over: set[str | None] = set()  # the calls and processes whose end an output has told of

    def note(self, kind: str, event: dict[str, Any]) -> bool:
        """Takes an event, and says whether it is one about a tool."""
        if kind == "guardian_assessment":
            if (result := self._result_of(word(event.get("target_item_id")))) is not None:
                if event.get("status") == "denied":
                    result.refused("policy")
                result.decided_by = "policy"
        elif kind in _COMMANDS:
            self._command(event)
        elif kind in _PATCHES or kind in _OTHERS:
            result = self._result_of(word(first(event, "call_id", "id")))
            if result and not _ended_badly(result, event) and kind in _PATCHES:
                result.changes += map(_change, mapping(event.get("changes")).items())
        else:
            return False
        return True

    def answer(self, output: Message) -> None:
        """Ends the call that an output belongs to."""
        if self._talk.has_answered(output.call_id):  # a script can send more after its result
            self._talk.context("tool", output.result)
            return
        result = self._gathered.pop(output.call_id, None) or Result()
        result.output, result.status = output.result, result.status or output.status
        read_output(result)
        if result.exit_code is not None or result.status == "cancelled":
            start = self._talk.asked(output.call_id)
            self._over.update((output.call_id, word(start.input_data.get("session_id")) if start else None))
        self._talk.answer(output.call_id, result)

    def _result_of(self, call_id: str | None) -> Result | None:
        """What a script calls has an id that the model never gave."""
        if self._talk.asked(call_id) is None:
            scripts = (start for start in self._talk.running() if start.action in _SCRIPTS)
            if self._talk.has_answered(call_id) or (script := next(scripts, None)) is None:
                return None
            call_id = script.call_id
        return self._gathered.setdefault(call_id, Result())

    def _command(self, event: dict[str, Any]) -> None:
        if event.get("source") == "user_shell":  # the person's own, which also comes as a message
            return
        call_id = word(first(event, "call_id", "id"))
        ran = {
            "command": _command_line(event.get("command")),
            "exit_code": event.get("exit_code"),
            "output": first(event, "aggregated_output", "stdout", "stderr") or "",
        }
        process_id = word(event.get("process_id"))
        if not self._talk.asked(call_id) and self._over & ({call_id, process_id} - {None}):
            return
        result = self._result_of(call_id) or self._poll_of(process_id)
        if result is None:  # it ran on after its call was answered
            late = Result("", "cancelled" if ran["exit_code"] == -1 else None, commands=[ran])
            late.exited(ran["exit_code"])
            self._talk.late_result(call_id, late)
            return
        _ended_badly(result, event)
        if event.get("status") == "declined" or (ran["exit_code"] is None and not process_id):
            return  # it never ran
        result.exited(ran["exit_code"])
        if self._talk.asked(call_id) is None:
            result.commands.append(ran)

    def _poll_of(self, process_id: str | None) -> Result | None:
        for start in self._talk.running():
            if process_id and word(start.input_data.get("session_id")) == process_id:
                return self._result_of(start.call_id)
        return None


def _ended_badly(result: Result, event: dict[str, Any]) -> bool:
    given = mapping(event.get("result"))
    flagged = "Err" in given or mapping(given.get("Ok", given)).get("isError") is True
    if event.get("status") == "declined":
        result.refused("policy")  # unless its output names the user
    elif flagged or event.get("status") == "failed" or event.get("success") is False:
        result.status = result.status or "error"
    else:
        return False
    return True


def _command_line(command: Any) -> str:
    words = list(map(str, listing(command)))
    if len(words) >= 3 and words[-2] in ("-lc", "-c", "-Command"):
        return words[-1]
    return shlex.join(words) or text_of(command)


def _change(entry: tuple[str, Any]) -> Change:
    path, made = entry[0], mapping(entry[1])
    if made.get("type") == "add":  # which overwrites a file that is there, and does not say so
        return change(path, "write", whole_file_diff(made.get("content"), "+"))
    if made.get("type") == "delete":
        return change(path, "delete", whole_file_diff(made.get("content"), "-"))
    return change(path, "update", made.get("unified_diff"), made.get("move_path"))
