"""opencode's sessions, as it exports them: messages whose parts hold each tool call with its result."""

import re
from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.formats.base import Format
from agent_forensics.ingest.formats.coding.transcript import Transcript
from agent_forensics.ingest.tool_results import Change, Result, change, whole_file_diff
from agent_forensics.ingest.values import amount, count, first, listing, mapping, stable_id, word
from agent_forensics.messages import Message, Reply, ToolRequest, Usage, text_of

_BOOKKEEPING = ("step-start", "step-finish", "snapshot", "patch", "agent", "compaction")
_REFUSAL, _FEEDBACK = ("The user rejected permission", "The user dismissed this"), "following feedback: "
_DENIAL = "The user has specified a rule which prevents"
_OWN_ID = re.compile(r"msg_[\da-f]{12}\w{14}").fullmatch


class Opencode(Format):
    title = "opencode"

    @staticmethod
    def recognises(record: Any) -> bool:
        export = mapping(record)
        about, messages = mapping(export.get("info")), export.get("messages")
        is_shaped = isinstance(messages, list) and all("info" in mapping(one) for one in messages[:1])
        return is_shaped and "id" in about and "time" in about

    def read(self, record: Any) -> None:
        if not self.recognises(record):
            raise ForensicsError("not a session that opencode exported")
        about = record["info"]
        talk = Transcript(self.origin, str(about["id"]), "opencode")
        talk.tag(version=about.get("version"), cwd=about.get("directory"), parent=about.get("parentID"))
        began = self.moment(mapping(about["time"]).get("created"))
        try:
            for message in record["messages"]:
                info, parts = message["info"], list(map(mapping, listing(message.get("parts"))))
                created = mapping(info.get("time")).get("created")
                key = stable_id(info.get("id"), created)
                talk.begin(self.timestamp(created), key)
                talk.environment(mapping(info.get("path")).get("cwd") or about.get("directory"))
                if info.get("role") == "user":
                    self._prompt(talk, parts, speaker="opencode" if about.get("parentID") else "")
                elif info.get("role") != "assistant":
                    talk.unread(f"role {info.get('role')}", message)
                elif self.moment(created) < began and _OWN_ID(str(info.get("id"))):  # a fork's copy
                    self._inherit(talk, parts)
                else:
                    self._replies(talk, info, parts, key)
        finally:
            talk.store()

    def _prompt(self, talk: Transcript, parts: list[dict[str, Any]], speaker: str) -> None:
        said = Message("user")
        for part in parts:
            if part.get("type") == "text" and part.get("synthetic") is True:
                talk.context("opencode", part.get("text"))
            elif part.get("type") in ("text", "subtask"):
                said.extend(Message("user", text_of(first(part, "text", "prompt"))))
            else:
                self._other(talk, part, said)
        talk.say(said, speaker)

    def _inherit(self, talk: Transcript, parts: list[dict[str, Any]]) -> None:
        talk.inherit(self._said(talk, parts))
        self._results(talk, parts)

    def _replies(self, talk: Transcript, info: dict[str, Any], parts: list[dict[str, Any]], key: str) -> None:
        """Each step is a model call. Older versions put all those of a turn in one message."""
        times, steps = mapping(info.get("time")), _steps(parts)
        talk.provider, started = word(info.get("providerID")), self.timestamp(times.get("created"))
        for number, step in enumerate(steps, 1):
            finish = next((part for part in step if part.get("type") == "step-finish"), None)
            said = self._said(talk, step)
            if not (finish or times.get("completed") or info.get("error") or said.text or said.calls):
                return  # its words are still coming
            if len(steps) == 1 and (finish is None or "tokens" not in finish) and times.get("completed"):
                finish = info
            reply = Reply(said, _usage(finish or {}), word(info.get("modelID")))
            reply.finish_reason = word(first(finish or {}, "reason", "finish"))
            if number == len(steps) and (error := mapping(info.get("error"))):
                if error.get("name") == "MessageAbortedError":
                    reply.status = "cancelled"
                else:
                    reply.error = {
                        "type": error.get("name"),
                        "message": mapping(error.get("data")).get("message"),
                    }
            began = [mapping(mapping(part.get("state")).get("time")).get("start") for part in step]
            ended = next(filter(None, began), times.get("completed") if number == len(steps) else None)
            talk.begin(self.timestamp(ended) or started, key)
            talk.hear(stable_id(key, number), reply, started)
            started = self._results(talk, step) or started
            if info.get("summary") is True:
                talk.context("summary", reply.message.text)
            if reply.status == "cancelled":
                talk.interrupt(mapping(error.get("data")).get("message"))

    def _said(self, talk: Transcript, parts: list[dict[str, Any]]) -> Message:
        said = Message("assistant")
        for part in parts:
            kind, text = part.get("type"), text_of(part.get("text"))
            if kind in ("text", "reasoning"):
                said.extend(
                    Message("assistant", text) if kind == "text" else Message("assistant", thinking=text)
                )
            elif kind != "tool":
                self._other(talk, part, said)
            elif _has_begun(part):
                said.calls.append(
                    ToolRequest(word(part.get("callID")), str(part.get("tool")), part["state"].get("input"))
                )
        return said

    def _results(self, talk: Transcript, parts: list[dict[str, Any]]) -> str:
        """Returns the time of the last."""
        time = ""
        for part in filter(_has_begun, parts):
            if (state := part["state"]).get("status") in ("completed", "error"):
                time = self.timestamp(mapping(state.get("time")).get("end"))
                talk.begin(time, part.get("id"))
                talk.answer(word(part.get("callID")), result := _result(str(part.get("tool")), state))
                if result.decided_by == "human":
                    talk.say(Message("user", result.output.partition(_FEEDBACK)[2]))
        return time

    def _other(self, talk: Transcript, part: dict[str, Any], said: Message) -> None:
        kind = part.get("type")
        if kind == "file":
            said.attachments.append(
                {key: part[key] for key in ("type", "mime", "filename", "url") if key in part}
            )
        elif kind == "retry":
            talk.notice(
                "api_error", {"attempt": part.get("attempt"), "error": part.get("error")}, warning=True
            )
        elif kind in _BOOKKEEPING:
            self.pass_over(kind)
        else:
            talk.unread(kind, part)


def _steps(parts: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    steps: list[list[dict[str, Any]]] = [[]]
    finished = False
    for part in parts:
        if finished and part.get("type") == "step-start":
            steps.append([])
            finished = False
        finished = finished or part.get("type") == "step-finish"
        steps[-1].append(part)
    return steps


def _has_begun(part: dict[str, Any]) -> bool:
    """Whether a part is a tool call whose arguments are complete."""
    return part.get("type") == "tool" and mapping(part.get("state")).get("status", "pending") != "pending"


def _usage(finish: dict[str, Any]) -> Usage:
    """The input leaves out the cache. The output leaves out reasoning, unless the total says otherwise."""
    tokens = mapping(finish.get("tokens"))
    cache = mapping(tokens.get("cache"))
    fresh, received, reasoning = (count(tokens.get(name)) or 0 for name in ("input", "output", "reasoning"))
    read, written = count(cache.get("read")) or 0, count(cache.get("write")) or 0
    sent = fresh + read + written
    if not sent + received:  # it starts from zeros, which stay if the call fails
        return Usage()
    received += 0 if count(tokens.get("total")) == sent + received else reasoning
    return Usage(sent, received, read, written, cost_usd=amount(finish.get("cost")) or None)


def _result(tool: str, state: dict[str, Any]) -> Result:
    about = mapping(state.get("metadata"))
    if state.get("status") == "error":
        result = Result(error := text_of(state.get("error")), "error")
        words = error.removeprefix("Error: ")
        if words.startswith((*_REFUSAL, _DENIAL)):
            result.refused("policy" if words.startswith(_DENIAL) else "human")
        elif about.get("interrupted") is True or words == "Tool execution aborted":
            result.status = "cancelled"
        return result
    result = Result(state.get("output"), "error" if tool == "invalid" else "success")
    result.truncated, result.changes = about.get("truncated") is True, _changes(tool, state, about)
    result.exited(about.get("exit"))
    if tool == "bash" and result.exit_code is None:
        note = text_of(result.output)[-600:].rpartition("_metadata>\n")[2]
        if "terminated command after exceeding timeout" in note or "User aborted the command" in note:
            result.status = "timeout" if "timeout" in note else "cancelled"
    return result


def _changes(tool: str, state: dict[str, Any], about: dict[str, Any]) -> list[Change]:
    given = mapping(state.get("input"))
    if tool == "write":
        if about.get("exists") is False:
            return [change(given.get("filePath"), "create", whole_file_diff(given.get("content"), "+"))]
        return [
            change(given.get("filePath"), "update" if about.get("exists") else "write", about.get("diff"))
        ]
    if tool == "edit":
        return [change(given.get("filePath"), "update", about.get("diff"))]
    return [
        change(
            file.get("filePath"),
            "write" if file.get("type") == "add" else "delete" if file.get("type") == "delete" else "update",
            first(file, "patch", "diff"),
            file.get("movePath"),
        )
        for file in map(mapping, listing(about.get("files")) if tool == "apply_patch" else [])
    ]
