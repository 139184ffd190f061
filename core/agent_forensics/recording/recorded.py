"""What a program has recorded itself, so that it is not rebuilt from its model's messages as well."""

import itertools
from collections import deque
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from agent_forensics.messages import ToolRequest
from agent_forensics.recording.replaying import open_replays

REBUILT = "Rebuilt from the model's messages."  # the reasoning of a tool call that nothing else recorded
_MOST_CALLS = 512  # that one session can have waiting for their results to be sent
moments = itertools.count()


class Turns:
    """One recorder's memory of the user's turns and the answers to them."""

    def __init__(self) -> None:
        self.by_hand = False  # the program records what its user says
        self.speaker: str | None = None  # the agent that the user talks to
        self.heard: dict[object, object] = {}
        self.unanswered: set[int] = set()
        self.answers = 0
        self.rebuilt_answer: tuple[str, str] | None = None  # the latest one's text and event id
        self.held_answer: str | None = None  # which is the final one only if nothing follows


class _Run(NamedTuple):
    moment: int
    name: str
    call_id: str
    values: frozenset[int]


class Asked(NamedTuple):
    """A call that a model asked for, whose result has not been sent."""

    key: object
    call: ToolRequest
    since: int  # when the request that it answers was sent
    aside: bool


class Tools:
    """One session's tool calls. It takes no lock, since a finalizer may come in at any point."""

    followed = False  # nothing is noted until a client is instrumented

    def __init__(self) -> None:
        self.asked: deque[Asked] = deque(maxlen=_MOST_CALLS)
        self.sent: dict[object, object] = {}
        self._runs: deque[_Run] = deque(maxlen=_MOST_CALLS)

    def note(self, name: str, call_id: str, arguments: Any) -> None:
        """The program has recorded a call."""
        self._runs.append(_Run(next(moments), name, call_id, _values(arguments)))

    def answer(self, key: object) -> Asked | None:
        """Takes the newest call of this key off the list."""
        for asked in reversed(list(self.asked)):
            if asked.key == key:
                with suppress(ValueError):  # another thread took it first
                    self.asked.remove(asked)
                    return asked
        return None

    def unrecorded(self, calls: list[tuple[ToolRequest, int]]) -> set[int]:
        """The positions of the calls that no run matches. Each comes with the moment it was asked for."""
        left = dict(enumerate(calls))
        for matches in (_same_id, _same_call, _same_name, _renamed) if self._runs else ():
            for position, (call, since) in list(left.items()):
                values = _values(call.arguments)
                for run in reversed(list(self._runs)):
                    if run.moment > since and matches(run, call, values):
                        del left[position]
                        with suppress(ValueError):
                            self._runs.remove(run)
                        break
        return set(left)


def is_followed() -> bool:
    """Whether the clients' calls are recorded."""
    return Tools.followed or bool(open_replays)


@lru_cache(maxsize=256)
def tools_of(path: Path, session_id: str) -> Tools:
    """Shared by a session's recorders: one request may run a tool, and the next send its result."""
    return Tools()


def _values(arguments: Any) -> frozenset[int]:
    """Stands for the arguments, without keeping them alive or running any of their code."""
    given = list(arguments.values()) if type(arguments) is dict else [arguments]
    given += [inner for value in given if type(value) is dict for inner in list(value.values())]
    return frozenset(hash(value) for value in given if type(value) in (str, int, float, bool))


def _same_id(run: _Run, call: ToolRequest, _: frozenset[int]) -> bool:
    return bool(call.id) and run.call_id == call.id


def _same_call(run: _Run, call: ToolRequest, values: frozenset[int]) -> bool:
    return run.name == call.name and values <= run.values


def _same_name(run: _Run, call: ToolRequest, _: frozenset[int]) -> bool:
    return run.name == call.name


def _renamed(run: _Run, call: ToolRequest, values: frozenset[int]) -> bool:
    """A dispatcher takes the tool's name. Equal arguments alone are too little: a tool's helper has those."""
    alike = run.name.strip("_") in call.name or call.name in run.name
    return hash(call.name) in run.values or (alike and values <= run.values)
