"""Claude Code transcripts: a line for each block of a message, with its usage repeated and partial."""

from collections import deque
from typing import Any

from agent_forensics.errors import ForensicsError
from agent_forensics.ingest.formats.base import Format, Origin
from agent_forensics.ingest.formats.replies import Replies, Reply, result_of
from agent_forensics.ingest.values import count, mapping, stable_id, word
from agent_forensics.messages import Message, read_message, reply_data, spelled, text_of
from agent_forensics.model.events import Event, Status

_MAIN = "claude"
_REFUSAL = "The user doesn't want to proceed with this tool use"
_MOST_WAITING = 1000


class ClaudeCode(Format):
    title = "Claude Code"

    def __init__(self, origin: Origin) -> None:
        super().__init__(origin)
        self._replies = Replies(origin.batch)
        self._open: dict[tuple[str, str], Reply] = {}  # by session and agent
        self._running: dict[str | None, deque[Event]] = {}
        self._session: str | None = None
        self._time = ""

    @staticmethod
    def recognises(record: Any) -> bool:
        line = mapping(record)
        if "sessionId" in line and "type" in line:
            return "uuid" in line or "isSidechain" in line or len(line) <= 5
        snapshot = line.get("type") == "file-history-snapshot"
        return snapshot or "leafUuid" in line or ("message" in line and "uuid" in line and "type" in line)

    def read(self, record: Any) -> None:
        if not isinstance(record, dict):
            raise ForensicsError("not a JSON object")
        self._time = self.timestamp(record.get("timestamp"))
        kind, attachment = record.get("type"), mapping(record.get("attachment"))
        if kind in ("user", "assistant"):
            if not isinstance(record.get("message"), dict):
                raise ForensicsError(f"a record of type {kind} has no message")
            (self._user if kind == "user" else self._assistant)(record, record["message"])
        elif kind == "system" and (record.get("error") or str(record.get("subtype")).startswith("api_")):
            details = {
                key: value for key, value in record.items() if key.startswith(("error", "retry", "api"))
            }
            self._step(record, "notice", str(record.get("subtype")), details).level = "WARNING"
        elif attachment.get("type") == "queued_command":
            self._step(record, "user_message", "user_message", {"content": attachment.get("prompt")})
        else:
            self.pass_over(kind)

    def pause(self, *, last: bool) -> None:
        for reply in self._open.values():
            if last or reply.finish_reason or reply.following:
                self._replies.store(reply)

    def _place(self, line: dict[str, Any]) -> tuple[str, str]:
        named = word(line.get("sessionId") or line.get("session_id"))
        self._session = named or self._session or f"{self.origin.name}-{stable_id(line.get('uuid'))[:6]}"
        helper = word(line.get("agentId")) or ""
        return self._session, f"subagent {helper}".strip() if line.get("isSidechain") is True else _MAIN

    def _assistant(self, line: dict[str, Any], message: dict[str, Any]) -> None:
        place, time = self._place(line), self._time
        model, failed = word(message.get("model")), line.get("isApiErrorMessage") is True
        if model == "<synthetic>" and not failed:  # the program's own words, in the model's place
            self._step(line, "notice", "notice", {"content": text_of(message)})
            return
        key = stable_id(message.get("id") or line.get("uuid") or spelled(line))
        reply = self._open.get(place)
        if reply is None or reply.id != key:
            self._close(place)
            reply = self._open[place] = Reply(*place, key, time, model=None if failed else model)
        if failed:
            reply.error = {"message": text_of(message)}
            return
        reply.finish_reason = word(message.get("stop_reason")) or reply.finish_reason
        for name, tokens in _usage(mapping(message.get("usage"))).items():
            reply.usage[name] = max(tokens, reply.usage.get(name, 0))
        for turn in read_message({"role": "assistant", "content": message.get("content")}):
            if turn.role == "tool":  # of a tool that the provider ran
                self._result(line, turn)
                continue
            known = {call.id for call in reply.said.calls if call.id}
            turn.calls = [call for call in turn.calls if call.id not in known]
            for number, call in enumerate(turn.calls, len(reply.said.calls)):
                start = reply.call(call, stable_id(key, call.id or number), time)
                self._running.setdefault(call.id, deque()).append(start)
            reply.hear(turn, time)

    def _user(self, line: dict[str, Any], message: dict[str, Any]) -> None:
        for turn in read_message({"role": "user", "content": message.get("content")}):
            if turn.role == "tool":
                self._result(line, turn)
                continue
            said = {"content": reply_data(turn)["response"]}
            if line.get("isMeta") is True or line.get("isCompactSummary") is True:
                source = "summary" if line.get("isCompactSummary") else "claude-code"
                self._step(line, "context_injection", f"context:{source}", said)
            else:
                speaker = {"name": _MAIN} if line.get("isSidechain") is True else {}
                self._step(line, "user_message", "user_message", said | speaker)

    def _result(self, line: dict[str, Any], turn: Message) -> None:
        refused = turn.is_error and turn.text.startswith(_REFUSAL)
        status: Status = "blocked" if refused else "error" if turn.is_error else "success"
        waiting = self._running.get(turn.call_id)
        if not waiting:
            call = {"call_id": turn.call_id}
            orphan = self._step(line, "tool_result", "result of an earlier call", call, turn.result)
            orphan.status = status
            return
        start = waiting.popleft()
        if not waiting:
            del self._running[turn.call_id]
        end = result_of(start, turn.result, self._time)
        end.status = status
        if refused:
            tool = start.action.removeprefix("tool:")
            answer = {
                "intent": "",
                "action": tool,
                "arguments": start.input_data,
                "allowed": False,
                "by": "human",
            }
            self._step(line, "guardrail_block", f"guardrail:{tool}", answer)
        self._add(end)

    def _step(
        self, line: dict[str, Any], event_type: str, action: str, data: Any, output: Any = None
    ) -> Event:
        session, agent = self._place(line)
        key = stable_id(line.get("uuid"), line.get("timestamp"), event_type, spelled(data))
        event = Event(self._time, event_type, agent, action, data, output, "", session, key)
        if event_type == "user_message":
            self._close((session, agent))
        self._add(event)
        return event

    def _add(self, event: Event) -> None:
        """Results can come between two lines of one reply, so they wait until it is over."""
        reply = self._open.get((event.session_id, event.agent_id))
        if reply is None:
            self.batch.add(event)
            return
        reply.following.append(event)
        if len(reply.following) > _MOST_WAITING:
            self._replies.store(reply)

    def _close(self, place: tuple[str, str]) -> None:
        """Ends an agent's reply. When it is the main agent's, its subagents' are long over."""
        for other in [key for key in self._open if key == place or place[1] == _MAIN][::-1]:
            self._replies.store(self._open.pop(other))


def _usage(stated: dict[str, Any]) -> dict[str, int]:
    fresh, received = count(stated.get("input_tokens")), count(stated.get("output_tokens"))
    read, written = (
        count(stated.get("cache_read_input_tokens")),
        count(stated.get("cache_creation_input_tokens")),
    )
    sent = None if fresh is None else fresh + (read or 0) + (written or 0)
    usage = {
        "input_tokens": sent,
        "output_tokens": received,
        "cached_tokens": read,
        "cache_write_tokens": written,
    }
    return {name: tokens for name, tokens in usage.items() if tokens is not None}
