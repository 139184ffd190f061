"""The events of the OpenHands SDK, on which version 1 is built."""

from collections import defaultdict
from typing import Any

from agent_forensics.ingest.conversation import Conversation
from agent_forensics.ingest.formats.base import Format
from agent_forensics.ingest.formats.openhands_stream import command_outcome
from agent_forensics.ingest.formats.trajectories import add_stop, or_unread
from agent_forensics.ingest.values import amount, first, listing, mapping, word
from agent_forensics.messages import (
    Message,
    Reply,
    ToolRequest,
    content_of,
    read_call,
    read_message,
    read_usage,
    text_of,
    tool_result,
)

_BOOKKEEPING = frozenset(
    {"ConversationStateUpdateEvent", "CondensationRequest", "Condensation", "LLMCompletionLogEvent",
     "SecurityAnalysisEvent", "StreamingDeltaEvent", "TokenEvent", "PauseEvent", "InterruptEvent",
     "HookExecutionEvent"}
)  # fmt: skip
_STEPS = ("SystemPromptEvent", "MessageEvent", "ActionEvent", "ObservationEvent", "AgentErrorEvent")
_SOURCES = ("agent", "user", "environment", "hook")


def is_event(record: Any) -> bool:
    kind = word(mapping(record).get("kind"))
    return (kind in _STEPS or kind in _BOOKKEEPING) and record.get("source") in _SOURCES


def read_events(format: Format, talk: Conversation, events: list[Any], run: dict[str, Any]) -> None:
    """`run` is the evaluation's line or the conversation's state, which has each response's usage."""
    states = [mapping(event.get("value")) for event in map(mapping, events)]
    figures = _figures([run, *states])
    replies = _replies(events)
    running: set[Any] = set()
    for index, given in enumerate(events):
        with or_unread(talk, given):
            event = mapping(given)
            kind, response_id = event.get("kind"), first(event, "llm_response_id", "id")
            talk.at(format.timestamp(event.get("timestamp")), source_index=index)
            if kind == "ActionEvent":
                if actions := replies.get(index):
                    said = Message(
                        "assistant",
                        text_of(event.get("thought")),
                        thinking=event.get("reasoning_content") or "",
                    )
                    said.calls = list(map(_call, actions))
                    _add_reply(talk, said, figures.get(response_id, {}))
            elif kind == "MessageEvent":
                _read_message(talk, event, figures.get(response_id, {}))
            elif kind == "ACPToolCallEvent":
                _read_foreign_call(talk, event, running)
            elif not _read_other(talk, kind, event):
                if kind in _BOOKKEEPING:
                    format.pass_over(kind)
                else:
                    talk.unread(kind or "event", given)
            if added := text_of(first(event, "extended_content", "additional_context")):
                talk.context("extension", added)


def _figures(holders: list[dict[str, Any]]) -> dict[Any, dict[str, Any]]:
    """Tokens, model and latency by response."""
    found: dict[Any, dict[str, Any]] = defaultdict(dict)
    for holder in holders:
        by_use = mapping(
            first(mapping(holder.get("stats", holder)), "usage_to_metrics", "service_to_metrics")
        )
        for metrics in map(mapping, (holder.get("metrics"), *by_use.values())):
            usages, costs = listing(metrics.get("token_usages")), listing(metrics.get("costs"))
            for entry in (*usages, *listing(metrics.get("response_latencies"))):
                found[entry.get("response_id")].update(entry)
            for usage, cost in zip(usages, costs, strict=True) if len(usages) == len(costs) else ():
                found[usage.get("response_id")]["cost"] = cost.get("cost")
    return found


def _replies(events: list[Any]) -> dict[int, list[Any]]:
    """Each reply's calls, which are an event each, by the position of the first."""
    replies: dict[int, list[Any]] = {}
    actions: list[Any] = []
    response_id = None
    for index, event in enumerate(map(mapping, events)):
        if event.get("kind") == "ActionEvent":
            if not response_id or event.get("llm_response_id") != response_id:
                actions = replies[index] = []
            actions.append(event)
        if word(event.get("kind")) not in _BOOKKEEPING:  # some gateways give every response one id
            response_id = event.get("llm_response_id")
    return replies


def _add_reply(talk: Conversation, said: Message, figures: dict[str, Any]) -> None:
    seconds = amount(figures.get("latency"))
    talk.reply(
        Reply(said, read_usage(figures), word(figures.get("model"))), duration_ms=seconds and seconds * 1000
    )


def _call(event: dict[str, Any]) -> ToolRequest:
    if event.get("tool_call"):
        return read_call(event["tool_call"])
    return ToolRequest(event["tool_call_id"], event["tool_name"], event.get("action") or {})


def _read_message(talk: Conversation, event: dict[str, Any], figures: dict[str, Any]) -> None:
    for message in read_message(event["llm_message"]):
        if message.role == "assistant":
            _add_reply(talk, message, figures)
        elif event.get("source") == "user" or message.unread:
            talk.add(message)
        else:
            talk.context(str(event.get("source")), content_of(message))


def _read_other(talk: Conversation, kind: Any, event: dict[str, Any]) -> bool:
    """Says whether the event was a step."""
    call = word(event.get("tool_name")), word(event.get("tool_call_id"))
    if kind == "SystemPromptEvent":
        talk.add(Message("system", text_of([event.get("system_prompt"), event.get("dynamic_context")])))
    elif kind == "ObservationEvent":
        _read_observation(talk, event["observation"], *call)
    elif kind == "UserRejectObservation":
        talk.result(tool_result(event.get("rejection_reason"), *call, "blocked"))
    elif kind == "AgentErrorEvent":
        talk.result(tool_result(event.get("error"), *call, "error"))
    elif kind == "ConversationErrorEvent":
        add_stop(talk, word(event.get("code")), event.get("detail"))
    elif (event.get("key"), event.get("value")) == ("execution_status", "stuck"):
        add_stop(talk, "stuck", "OpenHands stopped the agent, which was stuck in a loop.")
    elif kind in ("Condensation", "CondensationSummaryEvent") and event.get("summary"):
        talk.context("summary", event["summary"])
    else:
        return False
    return True


def _read_observation(
    talk: Conversation, seen: dict[str, Any], name: str | None, call_id: str | None
) -> None:
    content = first(seen, "content", "output", "message")
    if isinstance(content, list):
        content = content_of(read_message({"role": "user", "content": content})[0])
    if not content:
        content = first(seen, "error") or (
            "" if "exit_code" in seen else {k: v for k, v in seen.items() if v and k != "kind"}
        )
    result, status = command_outcome(content, seen) if "exit_code" in seen else (content, None)
    if status in (None, "success") and (seen.get("is_error") or seen.get("error")):
        status = "error"
    talk.result(tool_result(result, name, call_id, status))
    if seen.get("kind") == "FinishObservation":
        talk.step("final_decision", "agent_finish", None, {"response": content})


def _read_foreign_call(talk: Conversation, event: dict[str, Any], running: set[Any]) -> None:
    """Another agent, run through the Agent Client Protocol, reports each change of a call's state."""
    call_id, state = event["tool_call_id"], event.get("status")
    if call_id not in running:
        running.add(call_id)
        talk.call(
            ToolRequest(
                call_id,
                first(event, "tool_kind", "title"),
                event.get("raw_input") or {"title": event.get("title")},
            )
        )
    if state in ("completed", "failed"):
        failed = state == "failed" or event.get("is_error")
        talk.result(
            tool_result(first(event, "raw_output", "content"), None, call_id, "error" if failed else None)
        )
