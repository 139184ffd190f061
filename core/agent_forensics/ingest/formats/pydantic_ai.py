"""pydantic-ai's message histories, as `all_messages_json()` and `new_messages_json()` write them."""

from datetime import timedelta
from typing import Any

import msgspec

from agent_forensics.ingest.conversation import Conversation
from agent_forensics.ingest.formats.base import Origin
from agent_forensics.ingest.formats.trajectories import Trajectories, add_prompt, or_unread
from agent_forensics.ingest.values import first, listing, mapping, word
from agent_forensics.messages import Message, Reply, ToolRequest, parsed, read_usage, text_of, tool_result
from agent_forensics.messages.message import Unread
from agent_forensics.model.events import Status

_LISTS = ("messages", "all_messages", "message_history", "history", "new_messages")
_OUTCOMES: dict[Any, Status | None] = {
    None: None, "success": None, "denied": "blocked", "interrupted": "cancelled", "skipped": "cancelled",
}  # fmt: skip
_CONTEXT = ("retry-prompt", "retry-feedback", "capability", "instruction", "instruction-delta")
_BOOKKEEPING = (
    "tool-availability-delta",
    "capability-load-delta",
    "model-settings-delta",
    "instruction-baseline",
)
_OUTPUT_TAKEN = "Final result processed."


class PydanticAi(Trajectories):
    title = "pydantic-ai"

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin)
        self._turns: list[Any] = []  # the messages of a conversation that the next record may go on with
        self._turns_read = 0

    @staticmethod
    def is_step(record: Any) -> bool:
        message = mapping(record)
        parts = listing(message.get("parts"))
        return message.get("kind") in ("request", "response") and any(
            "part_kind" in mapping(p) for p in parts[:1]
        )

    @staticmethod
    def is_run(record: Any) -> bool:
        return PydanticAi.are_steps(first(mapping(record), *_LISTS))

    def read_run(self, record: Any) -> None:
        envelope = mapping(record)
        messages = list(first(envelope, *_LISTS) or record)
        name = word(
            first(envelope, "conversation_id", "session_id", "id") or messages[0].get("conversation_id")
        )
        if envelope or not name:
            self._read_conversation(name, messages, envelope)
        elif self._turns and name == self._turns[0].get("conversation_id") and messages[0] != self._turns[0]:
            self._turns += messages
        else:
            self._read_turns()
            self._turns, self._turns_read = messages, 0

    def pause(self, *, last: bool) -> None:
        super().pause(last=last)
        self._read_turns()

    def _read_turns(self) -> None:
        if len(self._turns) > self._turns_read:
            self._turns_read = len(self._turns)
            self._read_conversation(self._turns[0]["conversation_id"], self._turns, {})

    def _read_conversation(self, name: str | None, messages: list[Any], envelope: dict[str, Any]) -> None:
        talk, prompt = Conversation(self.name(name)), ""
        system: dict[str, None] = {}
        asked: dict[str | None, ToolRequest] = {}
        for index, given in enumerate(messages):
            with or_unread(talk, given):
                message = mapping(given)
                kind, parts, time = (
                    message.get("kind"),
                    listing(message.get("parts")),
                    message.get("timestamp"),
                )
                if kind != "request":
                    talk.at(self.timestamp(time), source_index=index)
                    if kind == "response":
                        asked = {call.id: call for call in self._read_response(talk, message)}
                    else:
                        talk.unread(kind or "message", given)
                    continue
                system |= {text_of(part): None for part in parts if part.get("part_kind") == "system-prompt"}
                text = text_of([*system, message.get("instructions")])
                for part in parts:
                    talk.at(self.timestamp(part.get("timestamp") or time), source_index=index)
                    # A request that only hands back results may leave out the instructions that still hold.
                    if text != prompt and (message.get("instructions") or not prompt):
                        add_prompt(talk, prompt := text)
                    self._read_request_part(talk, part, asked)
        self.store(talk, mapping(envelope.get("metadata")), envelope)

    def _read_request_part(
        self, talk: Conversation, part: dict[str, Any], asked: dict[str | None, ToolRequest]
    ) -> None:
        kind, content = part.get("part_kind"), part.get("content")
        if kind in ("user-prompt", "speech"):
            talk.add(_user_message(first(part, "content", "transcript")))
        elif kind == "tool-return" or (kind == "retry-prompt" and part.get("tool_name")):
            talk.result(result := _result(part))
            if content == _OUTPUT_TAKEN and (call := asked.get(result.call_id)):
                talk.step("final_decision", "agent_finish", None, {"response": call.arguments})
        elif kind in _CONTEXT:
            talk.context(kind, part if content is None else content)
        elif kind in _BOOKKEEPING:
            self.pass_over(kind)
        elif kind != "system-prompt":
            talk.unread(kind, part)

    def _read_response(self, talk: Conversation, message: dict[str, Any]) -> list[ToolRequest]:
        for attempt in listing(message.get("failed_attempts")):
            error = {"message": attempt.get("error") or "its answer was rejected"}
            talk.reply(
                Reply(
                    usage=read_usage(attempt.get("usage")),
                    model=attempt.get("model_name"),
                    error=error,
                    status="error",
                )
            )
        usage = {
            key: value for key, value in mapping(message.get("usage")).items() if value
        }  # 0 stands for unknown
        reply = Reply(
            usage=read_usage(usage),
            model=word(message.get("model_name")),
            finish_reason=word(message.get("finish_reason")),
        )
        reply.status = (
            "cancelled"
            if message.get("state") == "interrupted"
            else "error"
            if reply.finish_reason == "error"
            else None
        )
        for part in message["parts"]:
            kind, piece = part.get("part_kind"), Message("assistant")
            if kind in ("text", "speech"):
                piece.text = text_of(first(part, "content", "transcript"))
            elif kind == "thinking":
                piece.thinking = text_of(part)
            elif kind in ("tool-call", "builtin-tool-call"):
                piece.calls = [
                    ToolRequest(
                        word(part.get("tool_call_id")),
                        part["tool_name"],
                        _arguments(part.get("args")),
                        kind != "tool-call",
                    )
                ]
            elif kind == "builtin-tool-return":
                reply.results.append(_result(part))
            elif kind == "file":
                piece.attachments = [{"type": "file", **mapping(part.get("content"))}]
            elif kind == "compaction":
                talk.context("summary", text_of(part))
            else:
                piece.unread = [Unread(str(kind), part)]
            reply.message.extend(piece)
        started = self.timestamp(message.get("request_timestamp"))
        talk.reply(
            reply,
            started=started,
            provider=word(message.get("provider_name")),
            duration_ms=_milliseconds(message.get("duration")),
        )
        return reply.message.calls


def _user_message(content: Any) -> Message:
    said = Message("user")
    for item in content if isinstance(content, list) else [content]:
        if not isinstance(item, dict) or isinstance(item.get("content"), str):
            said.extend(Message("user", text_of(item)))
        elif item.get("kind") != "cache-point":
            said.attachments.append({"type": "file", **item})
    return said


def _result(part: dict[str, Any]) -> Message:
    status = "error" if part["part_kind"] == "retry-prompt" else _OUTCOMES.get(part.get("outcome"), "error")
    return tool_result(
        part.get("content"), word(part.get("tool_name")), word(part.get("tool_call_id")), status
    )


def _arguments(given: Any) -> Any:
    """Its first versions wrapped them."""
    if isinstance(given, dict) and list(given) in (["args_json"], ["args_dict"]):
        (given,) = given.values()
    return parsed(given) or {}


def _milliseconds(duration: Any) -> float | None:
    try:
        return msgspec.convert(duration, timedelta, strict=False).total_seconds() * 1000
    except msgspec.ValidationError:
        return None
