"""Which replay, if any, the running code belongs to."""

from contextvars import ContextVar
from typing import TYPE_CHECKING

from agent_forensics.errors import ForensicsError

if TYPE_CHECKING:
    from agent_forensics.replay.player import Replay


class ReplayError(ForensicsError):
    """A replay met a call that it can neither answer nor safely run."""


open_replays: list["Replay"] = []
entered_replay: ContextVar["Replay | None"] = ContextVar("agent_forensics.replay", default=None)


def current_replay() -> "Replay | None":
    """A replay covers the process: threads lose their context, and their calls must not run for real."""
    replays = open_replays[:]
    if (entered := entered_replay.get()) in replays:
        return entered
    return replays[0] if len(replays) == 1 else None


def replay_for_call(name: str) -> "Replay | None":
    """Like `current_replay`, for a call that is about to run."""
    replay = current_replay()
    if replay is None and len(open_replays) > 1:
        raise ReplayError(
            f"{name} was called from a thread that could belong to any of {len(open_replays)} replays: "
            "run one at a time, or start the thread's work with contextvars.copy_context().run"
        )
    return replay
