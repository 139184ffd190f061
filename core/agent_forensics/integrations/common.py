"""What the framework integrations share."""

import functools
import importlib
import logging
from collections.abc import Callable
from typing import Any, ParamSpec, TypedDict

from agent_forensics.errors import MissingExtraError
from agent_forensics.messages import Reply, content_of, read_message, tool_result
from agent_forensics.messages.values import fields, listing
from agent_forensics.recording.recorder import Recorder
from agent_forensics.recording.replaying import ReplayError
from agent_forensics.recording.spans import Span

P = ParamSpec("P")

_log = logging.getLogger("agent_forensics")


class Place(TypedDict, total=False):
    """Whose an event is, and what it is nested in."""

    agent_id: str
    parent_span_id: str | None


def need(module: str, package: str) -> None:
    """Imports a framework, or says how to get it."""
    try:
        importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(f"this needs {package}: run pip install {package}") from error


def guarded(callback: Callable[P, None]) -> Callable[P, None]:
    """Logs a fault in recording, which must never reach the framework. Only a replay may stop a run."""

    @functools.wraps(callback)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            callback(*args, **kwargs)
        except ReplayError:
            raise
        except Exception:
            _log.exception("a step of the framework's run could not be recorded")

    return wrapper


def end_model_call(recorder: Recorder, span: Span, reply: Reply) -> None:
    """Records a reply, after the tools that the provider ran inside the call."""
    inside: Place = {"agent_id": span.start.agent_id, "parent_span_id": span.span_id}
    results = {result.call_id: result for result in reply.results}
    for call in (call for call in reply.message.calls if call.hosted):
        result = results.get(call.id) or tool_result(None)
        recorder.tool_call(
            call.name, call.arguments, result.result, call_id=call.id, status=result.status, **inside
        )
        if call.name == "file_search" and (found := listing(fields(result.result).get("results"))):
            documents = [
                {"document": it.get("filename"), "similarity_score": it.get("score"), "text": it.get("text")}
                for it in map(fields, found)
            ]
            recorder.context_injection(call.name, {"query": call.arguments, "documents": documents}, **inside)
    span.end(reply)


def newly_said(messages: Any) -> list[Any]:
    """What the user said since the last reply. Anything earlier is history that an earlier run recorded."""
    said: list[Any] = []
    for given in reversed(messages if isinstance(messages, list) else [messages]):
        for message in reversed(read_message(given)):
            if message.role not in ("user", "system"):
                return said
            if message.role == "user" and (content := content_of(message)):
                said.insert(0, content)
    return said
