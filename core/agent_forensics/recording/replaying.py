"""Which replay, if any, the running code belongs to."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NoReturn, Protocol

from agent_forensics.errors import ForensicsError
from agent_forensics.model.operations import Operation
from agent_forensics.recording.spans import Span, SpanOwner


class ReplayError(ForensicsError):
    """A replay met a call that it can neither answer nor safely run."""


class Replay(Protocol):
    """What recording asks of a replay."""

    is_case: bool  # a regression case, which leaves the agent's own evidence files alone

    @property
    def recorder(self) -> SpanOwner: ...

    def find(self, kind: str, name: str, input: Any) -> Operation | None: ...

    def find_request(self, model: str, request: dict[str, Any]) -> Operation | None: ...

    def permit(self, kind: str, name: str, *, has_run: bool = False) -> None: ...

    def has_recorded(self, kind: str, name: str) -> bool: ...

    def mark_answered(self, call: Operation, span: Span) -> None: ...

    def stop(self, name: str, why: str) -> NoReturn: ...

    def stand_in(self, call: Operation, span: Span, function: Callable[..., Any]) -> Callable[..., Any]: ...


open_replays: list[Replay] = []
entered_replay: ContextVar[Replay | None] = ContextVar("agent_forensics.replay", default=None)


def current_replay() -> Replay | None:
    """A replay covers the process: threads lose their context, and their calls must not run for real."""
    replays = open_replays[:]
    if (entered := entered_replay.get()) in replays:
        return entered
    return replays[0] if len(replays) == 1 else None


def replay_for_call(name: str) -> Replay | None:
    """Like `current_replay`, for a call that is about to run."""
    replay = current_replay()
    if replay is None and len(open_replays) > 1:
        raise ReplayError(
            f"{name} was called from a thread that could belong to any of {len(open_replays)} replays: "
            "run one at a time, or start the thread's work with contextvars.copy_context().run"
        )
    return replay


def permit(kind: str, name: str) -> None:
    """Raises ReplayError if a replay is running, and this call, which it cannot skip, must not run."""
    if open_replays and kind in ("llm", "tool") and (replay := replay_for_call(name)):
        replay.permit(kind, name)
