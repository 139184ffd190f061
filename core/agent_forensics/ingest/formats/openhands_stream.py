"""The actions and observations of OpenHands before version 1."""

from typing import Any

from agent_forensics.ingest.conversation import Conversation
from agent_forensics.ingest.formats.base import Format
from agent_forensics.ingest.formats.trajectories import add_approval, add_stop, or_unread
from agent_forensics.ingest.values import amount, first, listing, mapping, word
from agent_forensics.messages import (
    Message,
    Reply,
    ToolRequest,
    Usage,
    known_reply,
    read_usage,
    text_of,
    tool_result,
)
from agent_forensics.model.events import Status

_TOOLS = frozenset(
    {"run", "run_ipython", "read", "write", "edit", "browse", "browse_interactive", "call_tool_mcp", "think",
     "delegate", "finish", "reject", "task_tracking", "add_task", "modify_task", "kill", "push", "send_pr"}
)  # fmt: skip
_BOOKKEEPING = frozenset(
    {"null", "change_agent_state", "recall", "condensation_request", "loop_recovery", "initialize", "start",
     "pause", "resume", "stop", "agent_state_changed"}
)  # fmt: skip
_NOTICES = ("recall", "condense", "loop_detection", "success", "message", "chat", "download")
_ACTIONS = _TOOLS | _BOOKKEEPING | {"message", "system", "condensation"}
_NOT_ARGUMENTS = ("thought", "confirmation_state", "is_confirmed", "security_risk", "hidden", "impl_source")


def is_event(record: Any) -> bool:
    event = mapping(record)
    acts = word(event.get("action")) in _ACTIONS and isinstance(event.get("args"), dict)
    observes = isinstance(event.get("observation"), str) and "content" in event and "extras" in event
    return (acts or observes) and ("source" in event or "message" in event)


class Stream:
    """An action and its observation both carry the model's whole response, which counts once."""

    def __init__(self, format: Format, talk: Conversation) -> None:
        self._format, self._talk = format, talk
        self._waiting: dict[str | None, ToolRequest] = {}  # by call id
        self._causes: dict[Any, ToolRequest] = {}  # by the action's id
        self._latest: ToolRequest | None = None
        self._asked: ToolRequest | None = None  # it was put to the user, and comes again with the answer
        self._response: Any = None
        self._spent = Usage()

    def read(self, events: list[Any]) -> None:
        for index, event in enumerate(events):
            with or_unread(self._talk, event):
                self._talk.at(self._format.timestamp(mapping(event).get("timestamp")), source_index=index)
                if "action" in mapping(event):
                    self._read_action(event["action"], event, mapping(event.get("args")))
                elif "observation" in mapping(event):
                    self._read_observation(event["observation"], event, mapping(event.get("extras")))
                else:
                    self._talk.unread("event", event)

    def _read_action(self, kind: str, event: dict[str, Any], given: dict[str, Any]) -> None:
        talk, text = self._talk, text_of(given.get("content"))
        if kind == "message" and event.get("source") == "agent":
            talk.reply(Reply(Message("assistant", text), self._usage_since(event)))
        elif kind == "message":
            images = [{"type": "image_url", "image_url": url} for url in listing(given.get("image_urls"))]
            talk.add(Message("user", text, attachments=images))
        elif kind == "system":
            talk.add(Message("system", text))
        elif kind in ("condensation", "summarize") and given.get("summary"):
            talk.context("summary", given["summary"])
        elif kind in _TOOLS or event.get("tool_call_metadata"):
            self._read_call(kind, event, given)
        elif kind in _BOOKKEEPING or kind == "condensation":
            self._format.pass_over(kind)
        else:
            talk.unread(kind, event)

    def _read_call(self, kind: str, event: dict[str, Any], given: dict[str, Any]) -> None:
        talk, about = self._talk, mapping(event.get("tool_call_metadata"))
        call_id, response = word(about.get("tool_call_id")), about.get("model_response")
        state = first(given, "confirmation_state", "is_confirmed")
        arguments = {
            key: value for key, value in given.items() if key not in _NOT_ARGUMENTS and value is not None
        }
        call = ToolRequest(
            call_id or f"action-{event.get('id', len(talk.events))}",
            word(about.get("function_name")) or kind,
            arguments,
        )
        if (
            call.id in self._waiting and response == self._response
        ):  # asked for beside others, or now confirmed
            call = self._waiting[call.id]
        elif (asked := self._asked) and asked.id in self._waiting and asked.arguments == arguments:
            call = asked
        elif event.get("source", "agent") != "agent":  # typed by the user, or run to set things up
            talk.call(call, agent_id=event["source"])
        else:
            reply = known_reply(response) or Reply(Message("assistant", text_of(given.get("thought"))))
            since = self._usage_since(event)
            reply.usage = reply.usage if reply.usage.stated() else since
            reply.usage.cost_usd, talk.model = since.cost_usd, reply.model or talk.model
            reply.message.calls = reply.message.calls or [call]
            call = next((it for it in reply.message.calls if it.id == call.id), reply.message.calls[0])
            self._waiting.update((it.id, it) for it in reply.message.calls)
            self._response = response
            talk.reply(reply)
        self._waiting[call.id] = self._causes[event.get("id")] = self._latest = call
        if state == "awaiting_confirmation":
            add_approval(talk, call, None)
            self._asked = call
        elif kind in ("finish", "reject"):
            self._end(call, given.get("outputs") or None, None)
            answer = first(given, "final_thought", "thought") or mapping(given.get("outputs")).get("content")
            talk.step("final_decision", "agent_finish", None, {"response": answer or ""})

    def _usage_since(self, event: dict[str, Any]) -> Usage:
        """Later versions put the totals so far on each action."""
        if not (metrics := mapping(event.get("llm_metrics"))):
            return Usage()
        spent, before = read_usage(metrics.get("accumulated_token_usage")), self._spent.stated()
        spent.cost_usd, self._spent = amount(metrics.get("accumulated_cost")), spent
        gains = {name: round(total - before.get(name, 0), 9) for name, total in spent.stated().items()}
        return Usage(**{name: gain for name, gain in gains.items() if gain > 0})

    def _read_observation(self, kind: str, event: dict[str, Any], extras: dict[str, Any]) -> None:
        talk, text, state = self._talk, event.get("content"), extras.get("agent_state")
        call = self._call_behind(kind, event)
        if state == "error":
            add_stop(talk, None, extras.get("reason"))
        elif state in ("user_confirmed", "user_rejected") and self._latest:
            add_approval(talk, self._latest, state == "user_confirmed")
        elif kind in ("null", "agent_state_changed"):
            self._format.pass_over(kind)
        elif call:
            self._end(call, *_outcome(kind, text, extras))
        elif kind == "error":  # such as a reply that names no known tool
            talk.step("error", word(extras.get("error_id")) or "error", None, {"error": text})
        elif kind in _NOTICES or kind in _TOOLS:
            known = {key: value for key, value in extras.items() if value}
            talk.context(
                "summary" if kind == "condense" else kind, {"text": text, **known} if known else text
            )
        else:
            talk.unread(kind, event)

    def _call_behind(self, kind: str, event: dict[str, Any]) -> ToolRequest | None:
        call = self._waiting.get(mapping(event.get("tool_call_metadata")).get("tool_call_id"))
        if call is None and event.get("cause") is not None:
            call = self._causes.get(event["cause"])
        elif call is None and kind == "delegate":
            call = next((it for it in self._waiting.values() if it.name.startswith("delegate")), None)
        elif call is None and kind not in _NOTICES:
            call = self._latest
        return call if call and call.id in self._waiting else None

    def _end(self, call: ToolRequest, result: Any, status: Status | None) -> None:
        del self._waiting[call.id]
        self._talk.result(tool_result(result, call.name, call.id, status))


def _outcome(kind: str, text: Any, extras: dict[str, Any]) -> tuple[Any, Status | None]:
    if kind == "run":
        return command_outcome(text, extras)
    if kind == "user_rejected":
        return text, "blocked"
    if kind == "delegate" and extras.get("outputs"):
        return {"output": text, **extras["outputs"]}, None
    failed = (
        kind == "error"
        or extras.get("error") is True
        or (kind in ("read", "edit") and str(text).startswith("ERROR:"))
    )
    return text, "error" if failed else None


def command_outcome(text: Any, about: dict[str, Any]) -> tuple[Any, Status | None]:
    """A command's result and status. The exit code -1 means that it had not ended when the wait did."""
    metadata = mapping(about.get("metadata"))
    code = about["exit_code"] if about.get("exit_code") is not None else metadata.get("exit_code")
    if code == -1 and (note := word(metadata.get("suffix"))):
        return {"output": text, "note": note.strip()}, "timeout"
    if type(code) is not int:
        return text, None
    return {"exit_code": code, "output": text}, "error" if code else "success"
