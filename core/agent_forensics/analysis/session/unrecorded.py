"""Tool calls that have no events of their own, and show only inside a model call's messages."""

from typing import Any

from agent_forensics.analysis.outcome import judge
from agent_forensics.messages import Message, ToolRequest, messages_of, read_message, role_of
from agent_forensics.model.events import Event
from agent_forensics.model.operations import Operation

_MESSAGES_READ = 64


class UnrecordedCalls:
    """Takes model calls in order, and gives each tool call once."""

    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._last: list[Any] = []

    def within(self, call: Operation) -> list[Operation]:
        """The new tool calls since the user last spoke, placed at the model call's step."""
        messages = messages_of(call.start.input_data)
        if not messages or not _may_be_result(messages[-1]) or messages == self._last:
            return []
        self._last = messages
        results: list[Message] = []
        requests: dict[str | None, ToolRequest] = {}
        for turn in (t for m in reversed(messages[-_MESSAGES_READ:]) for t in _last_first(m)):
            if turn.role == "tool":
                if requests and (not turn.call_id or turn.call_id in self._ids):
                    break  # an earlier round, which an earlier request may have shown
                results.append(turn)
            elif turn.calls:
                requests = {request.id: request for request in turn.calls} | requests
            elif turn.role == "user" and (requests or not results):
                break
        self._ids.update(result.call_id for result in results if result.call_id)
        return [_operation(call, requests.get(result.call_id), result) for result in reversed(results)]


def _last_first(message: Any) -> list[Message]:
    """A message may hold a remark beside its results; the results count."""
    turns = read_message(message)[::-1]
    return [turn for turn in turns if turn.role == "tool"] or turns


def _may_be_result(message: Any) -> bool:
    if role_of(message) == "tool":
        return True
    return isinstance(message, dict) and isinstance(message.get("content", message.get("parts")), list)


def _operation(call: Operation, request: ToolRequest | None, result: Message) -> Operation:
    name, arguments = (request.name, request.arguments) if request else (result.name or "tool", {})
    start = Event("", "tool_call_start", call.agent, name, arguments, {}, "", event_id=call.start.event_id)
    end = Event("", "tool_call_end", call.agent, name, {}, result.result, "", omitted=call.start.omitted)
    end.status = "error" if result.is_error else None
    operation = Operation(call.index, "tool", name, call.step, start, end, call.step)
    operation.status, operation.failure = judge(operation)
    return operation
