"""mini-swe-agent's `.traj.json` files. Version 1 has commands in the text, and version 2 has tool calls."""

import re
from collections.abc import Callable
from typing import Any

from agent_forensics.ingest.conversation import Conversation
from agent_forensics.ingest.formats.trajectories import Trajectories, add_stop, add_totals, or_unread
from agent_forensics.ingest.values import amount, first, listing, mapping, word
from agent_forensics.messages import (
    Message,
    Reply,
    ToolRequest,
    Usage,
    known_reply,
    read_reply,
    text_of,
    tool_result,
)
from agent_forensics.model.events import Status

_FENCED = r"```(?:mswea_bash_command|bash)\s*\n(.*?)\n```"
_ORDERLY = ("Submitted", "LimitsExceeded")  # a crash leaves no message
_RETURNED = re.compile(r"\s*<returncode>(-?\d{1,9})</returncode>\s*")
_NOTICES: dict[str, Status] = {
    "The last command <command>": "timeout", "Command not executed": "blocked",
    "Commands not executed": "blocked", "Interrupted by user": "cancelled",
}  # fmt: skip
_FROM_A_PERSON = ("Interrupted by user: ", "The user added a new task: ")

_Finder = Callable[[str], list[str]]


class MiniSweAgent(Trajectories):
    title = "mini-swe-agent"

    @staticmethod
    def is_run(record: Any) -> bool:
        run = mapping(record)
        stated = str(run.get("trajectory_format")).startswith("mini-swe-agent")
        has_info = {"exit_status", "model_stats"} <= mapping(run.get("info")).keys()
        return (stated or has_info) and isinstance(run.get("messages"), list)

    def read_run(self, record: Any) -> None:
        run = mapping(record)
        info, messages = mapping(run.get("info")), list(run["messages"])
        talk = Conversation(self.name(first(run, "instance_id", "id")), "mini-swe-agent")
        talk.model = word(mapping(mapping(info.get("config")).get("model")).get("model_name"))
        status = word(info.get("exit_status"))
        last = mapping(messages[-1]) if messages else {}
        # What ended the run is the last message: under a role of its own, or in version 1 as the user's.
        ended = last.get("role") == "exit" or (last.get("role") == "user" and status in _ORDERLY)
        ending = messages.pop() if ended else {}
        find = _command_finder(mapping(info.get("config")))
        waiting: list[ToolRequest] = []
        for index, message in enumerate(messages):
            with or_unread(talk, message):
                extra = mapping(message.get("extra"))
                talk.at(
                    self.timestamp(first(extra, "timestamp") or message.get("timestamp")), source_index=index
                )
                if message.get("role") == "assistant" or message.get("object") == "response":
                    talk.reply(reply := _reply(message, extra, find))
                    waiting = reply.message.calls
                else:
                    waiting = _read_message(talk, message, extra, waiting, opening=index < 2)
        extra = mapping(ending.get("extra"))
        status = status or word(extra.get("exit_status"))
        if status == "Submitted" and waiting:
            talk.result(tool_result(text_of(ending.get("content")), call_id=waiting[-1].id))
        if status:
            add_totals(talk, Usage(cost_usd=amount(mapping(info.get("model_stats")).get("instance_cost"))))
        if status and status != "Submitted":
            why = text_of(ending.get("content")) or info.get("submission")
            add_stop(talk, status, why, traceback=extra.get("traceback") or info.get("traceback"))
        tags = {"exit_status": status, "instance_id": run.get("instance_id"), "model": talk.model}
        self.store(talk, tags, run, info)


def _read_message(
    talk: Conversation,
    message: dict[str, Any],
    extra: dict[str, Any],
    waiting: list[ToolRequest],
    *,
    opening: bool,
) -> list[ToolRequest]:
    """One that is not the model's. Gives the calls that still wait for their results."""
    role, text = message.get("role"), text_of(first(message, "content", "output"))
    call_id = word(first(message, "tool_call_id", "call_id"))
    if call_id or "returncode" in extra or _RETURNED.match(text):
        talk.result(_result(text, extra, call_id))
        return [call for call in waiting if call.id != call_id]
    if opening or role != "user":
        talk.read(message)
    elif actions := listing(extra.get("actions")):  # a person typed these
        for action in actions:
            talk.call(ToolRequest(None, "bash", action), agent_id="user")
    else:
        _read_notice(talk, text, extra, waiting)
    return []


def _reply(message: dict[str, Any], extra: dict[str, Any], find: _Finder) -> Reply:
    reply = read_reply(message)
    said = reply.message
    if whole := known_reply(extra.get("response")):
        said.thinking = said.thinking or whole.message.thinking
        reply, whole.message = whole, said
    reply.usage.cost_usd = amount(extra.get("cost")) or reply.usage.cost_usd
    if not said.calls and "actions" in extra:
        said.calls = [ToolRequest(None, "bash", action) for action in listing(extra["actions"])]
    elif not said.calls and len(commands := find(said.text)) == 1:  # of several, none is run
        said.calls = [ToolRequest(None, "bash", {"command": commands[0]})]
    return reply


def _command_finder(config: dict[str, Any]) -> _Finder:
    """Finds commands in text as the run did. The pattern is the file's, so RE2 runs it, in linear time."""
    import re2

    options = re2.Options()
    options.dot_nl, options.log_errors = True, False
    stated = first(mapping(config.get("agent")) | mapping(config.get("model")), "action_regex")
    try:
        pattern = re2.compile(stated or _FENCED, options)
    except re2.error:
        pattern = re2.compile(_FENCED, options)
    return lambda text: [found.strip() for found in pattern.findall(text.encode(errors="replace").decode())]


def _result(text: str, extra: dict[str, Any], call_id: str | None) -> Message:
    code, output = extra.get("returncode"), extra.get("raw_output", text)
    if "raw_output" not in extra and (returned := _RETURNED.match(text)):
        code, output = int(returned[1]), text[returned.end() :]
        if output.startswith("<output>"):
            output = output.removeprefix("<output>").removeprefix("\n").removesuffix("</output>")
    if failure := extra.get("exception_info"):
        status: Status = "timeout" if "Timeout" in str(extra.get("exception_type")) else "error"
        status = "cancelled" if failure == "action was not executed" else status
        return tool_result({"error": failure, "output": output}, call_id=call_id, status=status)
    if code is None:
        return tool_result(output, call_id=call_id)
    return tool_result({"exit_code": code, "output": output}, None, call_id, "error" if code else "success")


def _read_notice(talk: Conversation, text: str, extra: dict[str, Any], waiting: list[ToolRequest]) -> None:
    """What the program wrote in the user's role."""
    if refused := known_reply(extra.get("response")):  # a reply in the wrong format, whose calls were not run
        refused.message.calls = []
        refused.usage.cost_usd = amount(extra.get("cost")) or refused.usage.cost_usd
        talk.reply(refused)
    status = next((status for opening, status in _NOTICES.items() if text.startswith(opening)), None)
    for call in waiting:
        talk.result(tool_result(text, call_id=call.id, status=status))
    if text.startswith(_FROM_A_PERSON):
        talk.add(Message("user", text.partition(": ")[2]))
    elif not waiting:
        talk.context("notice", text)
