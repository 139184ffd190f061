"""What the framework integrations share."""

import functools
import importlib
import logging
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, ParamSpec, TypedDict

from agent_forensics.errors import MissingExtraError
from agent_forensics.recording.replaying import ReplayError

P = ParamSpec("P")

_log = logging.getLogger("agent_forensics")


class Asked(NamedTuple):
    """A tool call as the model asked for it."""

    id: str | None
    name: str
    arguments: Any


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


def answer(content: Any, calls: Iterable[Asked]) -> Any:
    """A model's reply as it is recorded: its content, or a message if it asks for tools."""
    asked = [call._asdict() for call in calls]
    return {"role": "assistant", "content": content or None, "tool_calls": asked} if asked else content


def newly_said(messages: Any) -> list[Any]:
    """What the user said since the last reply. Anything earlier is history that an earlier run recorded."""
    said: list[Any] = []
    for message in reversed(messages if isinstance(messages, list) else [messages]):
        if isinstance(message, str):
            message = {"role": "user", "content": message}
        role = message.get("role") if isinstance(message, dict) else None
        if role == "user":
            said.insert(0, message.get("content"))
        elif role not in ("system", "developer"):
            break
    return list(filter(None, said))
