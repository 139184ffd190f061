"""CrewAI's model and tool calls."""

import ast
import sys
from contextlib import suppress
from typing import Any

from crewai.hooks import get_before_tool_call_hooks
from crewai.utilities.agent_utils import extract_tool_call_info

from agent_forensics import forks
from agent_forensics.integrations.crewai.frames import Frame
from agent_forensics.messages import (
    Message,
    Reply,
    ToolRequest,
    parsed,
    read_usage,
    text_of,
)

_SETTINGS = (
    "temperature",
    "top_p",
    "max_tokens",
    "seed",
    "stop_sequences",
    "frequency_penalty",
    "presence_penalty",
)
_FEEDBACK = "User feedback: "  # how a task with `human_input` passes on what the person said
_REPR_DEPTH = 5  # an event's messages and tools hold `repr` text in place of values nested this deep
_claiming = forks.Lock()


def exception_or(message: str) -> BaseException | str:
    """Most events carry only an error's text, but are emitted while the exception is being handled."""
    raised = sys.exception()
    return raised if raised and str(raised) in message else message


def start_model(frame: Frame, event: Any) -> None:
    sent = event.messages
    messages = [{"role": "user", "content": sent}] if isinstance(sent, str) else _restored(sent or [])
    last = text_of(messages[-1:])
    if last.startswith(_FEEDBACK) and last != frame.feedback:
        frame.feedback = last
        frame.recorder.user_message(last.removeprefix(_FEEDBACK).partition("\nInstructions: ")[0])
    settings = {name: value for name in _SETTINGS if (value := getattr(event, name, None)) not in (None, [])}
    request = {
        "messages": messages,
        **({"tools": _restored(event.tools)} if event.tools else {}),
        "_model_config": settings,
    }
    Frame("llm", frame.recorder, frame, frame.recorder.start("llm", event.model or "", request, **frame.here))


def end_model(frame: Frame, event: Any) -> None:
    if not (model := frame.around("llm")) or not model.span:
        return
    model.close()
    found = map(extract_tool_call_info, event.response if isinstance(event.response, list) else ())
    calls = [ToolRequest(id, name, parsed(arguments)) for id, name, arguments in filter(None, found)]
    if agent := model.around("agent"):
        agent.asked = list(calls)
    usage = read_usage(event.usage)
    if usage.input_tokens or usage.output_tokens:  # zeros mean that the provider sent none
        model.span.set(**usage.stated())
    reply = Reply(Message("assistant", calls=calls)) if calls else event.response
    model.span.end(reply, finish_reason=event.finish_reason)


def fail_model(frame: Frame, event: Any) -> None:
    if (model := frame.around("llm")) and model.span:  # one failure can be reported twice
        model.close()
        model.span.end(error=exception_or(event.error))


def start_tool(frame: Frame, event: Any) -> None:
    arguments = parsed(event.tool_args)
    call = _claim(frame, event.tool_name, arguments)
    span = frame.recorder.start(
        "tool", event.tool_name, arguments, call_id=call.id if call else None, **frame.here
    )
    span.by_framework = True
    Frame("tool", frame.recorder, frame, span)


def end_tool(frame: Frame, event: Any) -> None:
    if (tool := frame.around("tool")) and tool.span:
        tool.close()
        output, failure = event.output, event.failure
        if isinstance(output, str) and output.startswith(("{", "[")):
            output = _literal(output) if (data := parsed(output)) is output else data
        tool.span.end(output, cached=event.from_cache or None, error=failure and failure.message)


def fail_tool(frame: Frame, event: Any) -> None:
    if (tool := frame.around("tool")) and tool.span:
        tool.close()
        if isinstance(event.error, BaseException):
            tool.span.fail(event.error)
        else:
            tool.span.end(error=exception_or(str(event.error)))


def refuse_tool(frame: Frame, event: Any) -> None:
    """The model named a tool that does not exist, or wrote arguments that cannot be read."""
    frame.recorder.tool_call(event.tool_name, parsed(event.tool_args), error=event.error, **frame.here)


def refuse_arguments(frame: Frame, event: Any) -> None:
    """This event repeats a failure, except for a call whose arguments are not JSON, which never starts."""
    if isinstance(event.tool_args, str) and (call := _claim(frame, event.tool_name, event.tool_args)):
        frame.recorder.tool_call(
            call.name, call.arguments, call_id=call.id, error=event.failure.message, **frame.here
        )


def check_tool(frame: Frame, event: Any) -> None:
    """A hook that only logs lets every call through, so that alone approves nothing."""
    if event.interception_point != "pre_tool_call" or frame.kind != "tool" or not frame.span:
        return
    span, allowed = frame.span, event.outcome != "aborted"
    singled_out = any(
        span.name in getattr(hook, "_filter_tools", ())
        and span.start.agent_id in getattr(hook, "_filter_agents", [span.start.agent_id])
        for hook in get_before_tool_call_hooks()
    )
    if not allowed:
        span.set(status="blocked")
    if not allowed or singled_out or frame.put_to_a_person:
        reason = event.abort_reason or f"The before-tool hooks {'allowed' if allowed else 'blocked'} it"
        by = "human" if frame.put_to_a_person else None
        frame.recorder.guardrail(
            span.name, span.name, allowed, reason, by=by, call_id=span.start.call_id, **frame.here
        )


def _restored(value: Any, depth: int = 0) -> Any:
    if isinstance(value, list):
        return [_restored(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {key: _restored(item, depth + 1) for key, item in value.items()}
    return _literal(value) if depth == _REPR_DEPTH and isinstance(value, str) else value


def _literal(text: str) -> Any:
    """The value that some text is exactly the `repr` of, or else the text."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if repr(value := ast.literal_eval(text)) == text:
            return value
    return text


def _claim(frame: Frame, name: str, arguments: Any) -> ToolRequest | None:
    """Tool events have no call id, so a call is matched to what the model asked for."""
    if not (agent := frame.around("agent")):
        return None
    with _claiming:
        call = next(
            (call for call in agent.asked if (call.name, call.arguments or {}) == (name, arguments)), None
        )
        if call:
            agent.asked.remove(call)
    return call
