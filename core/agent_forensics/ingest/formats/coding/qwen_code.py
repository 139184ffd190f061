"""Qwen Code's chats: lines like Claude Code's, around messages like Gemini's."""

from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.formats.base import Origin
from agent_forensics.ingest.formats.coding import gemini_parts
from agent_forensics.ingest.formats.coding.lines import SessionLines
from agent_forensics.ingest.formats.coding.transcript import Transcript
from agent_forensics.ingest.values import count, listing, mapping, stable_id, word
from agent_forensics.messages import Message, Reply, Usage, content_of, read_message, spelled, text_of
from agent_forensics.model.events import Authority

_BOOKKEEPING = (
    "attribution_snapshot", "file_history_snapshot", "at_command", "slash_command", "custom_title", "agent_",
    "session_", "parent_session", "branch_checkpoint", "goal_", "turn_result", "user_text_elements",
    "background_task_completed", "omni_recall",
)  # fmt: skip
_SPOKEN = (None, "mid_turn_user_message", "realtime_message")  # the subtypes of what a person says
_DECIDERS: dict[str, Authority] = {"accept": "human", "modify": "human", "auto_accept": "policy"}


class QwenCode(SessionLines):
    title, agent = "Qwen Code", "qwen"

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin)
        self._decisions: dict[Any, Any] = {}  # by call id
        self._rounds: dict[str, str] = {}  # each subagent's latest reply

    @staticmethod
    def recognises(record: Any) -> bool:
        line = mapping(record)
        is_ours = "parts" in mapping(line.get("message")) or "systemPayload" in line
        return is_ours and {"sessionId", "uuid", "type"} <= line.keys()

    def read_line(self, line: dict[str, Any]) -> None:
        kind = str(line.get("type"))
        if kind == "system":
            self._system(line, str(line.get("subtype")), mapping(line.get("systemPayload")))
            return
        talk = self.transcript_of(line)
        if kind not in ("user", "assistant", "tool_result"):
            talk.unread(kind, line)
            return
        if kind != "assistant" and not isinstance(line.get("message"), dict):
            raise ForensicsError(f"a record of type {kind} has no message")
        talk.tag(version=line.get("version"), cwd=line.get("cwd"), branch=line.get("gitBranch"))
        talk.environment(line.get("cwd"))
        role = "model" if kind == "assistant" else "user"
        for read in read_message({"role": role, "parts": mapping(line.get("message")).get("parts")}):
            if read.role == "assistant":
                self._reply(talk, line, read)
            elif read.role == "tool":
                self._result(talk, read, mapping(line.get("toolCallResult")))
            elif kind == "tool_result":
                talk.context("tool", content_of(read))
            elif line.get("subtype") not in _SPOKEN or line.get("provenance", "real_user") != "real_user":
                talk.context(str(line.get("subtype") or line["provenance"]), content_of(read))
            else:
                read.text = gemini_parts.own_words(talk, read.text)
                talk.say(read, speaker="" if talk.agent == self.agent else self.agent)

    def _reply(self, talk: Transcript, line: dict[str, Any], said: Message) -> None:
        if self.is_copied(line):
            talk.inherit(said)
            return
        reply_id, usage = stable_id(line.get("uuid") or spelled(line)), mapping(line.get("usageMetadata"))
        if talk.agent != self.agent:  # a subagent's calls have lines of their own, after its words and usage
            if said.calls and not (usage or said.text or "agentRound" in line):
                reply_id = self._rounds.get(talk.agent, reply_id)
            self._rounds[talk.agent] = reply_id
        talk.hear(reply_id, Reply(said, _usage(usage), word(line.get("model"))))

    def _result(self, talk: Transcript, response: Message, about: dict[str, Any]) -> None:
        result = gemini_parts.result_of(response, about.get("status"), about.get("resultDisplay"))
        decision = self._decisions.pop(response.call_id, None)
        if decision == "reject":
            result.refused("human")
        elif about.get("errorType") == "execution_denied":
            result.refused("policy")
        elif result.status != "blocked":
            result.decided_by = _DECIDERS.get(str(decision))
        talk.answer(response.call_id, result)

    def _system(self, line: dict[str, Any], kind: str, payload: dict[str, Any]) -> None:
        event = mapping(payload.get("uiEvent"))
        name = str(event.get("event.name")).rpartition(".")[2]
        if name == "tool_call":
            self._decisions[word(event.get("call_id"))] = event.get("decision")
        elif name == "api_error" and not (self.is_copied(line) or event.get("subagent_name")):
            self.transcript_of(line).error(event.get("error_message") or event.get("error"))
        elif kind == "chat_compression":
            history = listing(payload.get("compressedHistory"))
            self.transcript_of(line).context("summary", text_of(history[:1]))
        elif kind == "rewind":
            self.transcript_of(line).notice("rewound", payload)
        elif kind == "ui_telemetry" or kind.startswith(_BOOKKEEPING):  # telemetry repeats the usage
            self.pass_over(kind)
        else:
            self.transcript_of(line).unread(kind, line)


def _usage(stated: dict[str, Any]) -> Usage:
    """The output includes the thoughts, unless the total shows that a Gemini model counted them apart."""
    sent, received, thoughts, total = (
        count(stated.get(f"{name}TokenCount")) for name in ("prompt", "candidates", "thoughts", "total")
    )
    if sent is not None and received is not None and thoughts and total == sent + received + thoughts:
        received += thoughts
    return Usage(sent, received, count(stated.get("cachedContentTokenCount")))
