"""Keeps a replay from running a recorded tool that no decorator marks."""

from collections.abc import Callable, Collection, Mapping
from types import FunctionType
from typing import Any, NoReturn

from agent_forensics.messages import ToolRequest, parsed, stored_reply
from agent_forensics.model.operations import Operation
from agent_forensics.recording.decorators import Timed, renamed_tools
from agent_forensics.recording.recorder import Recorder
from agent_forensics.recording.spans import Span, SpanKind
from agent_forensics.replay.meaning import is_request
from agent_forensics.replay.swap import Swaps
from agent_forensics.replay.tape import Tape

Stop = Callable[[str, str], NoReturn]


class PlainTools:
    """Decorates their functions for as long as the replay lasts, and stops before one that it cannot find."""

    def __init__(
        self,
        recorder: Recorder,
        tape: Tape,
        recorded: set[str],
        live: Collection[str],
        functions: Mapping[str, Callable[..., Any] | str],
    ) -> None:
        self.recorded = recorded
        self._has_replied = False
        self._recorder, self._tape, self._live = recorder, tape, live
        # A tool has run but left no step if its result was never sent, as when it ended the run.
        unsent = {it.name for call in tape.calls if is_request(call) for it in asked_by(call)} - tape.tools
        self._swaps = Swaps((recorded | unsent).difference(live), functions, self._decorated)
        self.is_plain, self.cover, self.end = self._swaps.is_original, self._swaps.cover, self._swaps.restore

    def begin(self, stop: Stop) -> None:
        def too_early(name: str) -> NoReturn:
            stop(name, "it would run for real, as it was defined after the replay began. Import it first")

        self.cover()
        self._swaps.watch(too_early)

    def before_run(self, agent: object, stop: Stop) -> None:
        """Comes when the agent has been imported. Nothing announces a tool that no reply asks for."""
        self._swaps.spared = agent
        self.cover()
        asked = {it.name for call in self._tape.calls for it in asked_by(call)}
        for name in sorted(self.recorded - asked):
            self.require(name, stop)

    def before_reply(self, call: Operation | None, stop: Stop) -> None:
        """Comes before the agent learns which tools to run. `call` is None if the model is live."""
        asked = {it.name for it in asked_by(call)} if call else self.recorded
        if asked & self._swaps.names and (self._swaps.may_be_stale or not self._has_replied):
            self._has_replied = True
            self.cover()
        for name in sorted(asked):
            self.require(name, stop)

    def require(self, name: str, stop: Stop) -> None:
        """Stops unless a recorded tool has a stand-in, or may run."""
        if name in self.recorded and not self.is_safe(name):
            self.cover()
        if name in self.recorded and not self.is_safe(name):
            stop(name, f"it would run for real, as no function of yours has that name. {say_which(name)}")

    def is_safe(self, name: str) -> bool:
        return name in self._swaps.covered or name in self._live or name in renamed_tools

    def _decorated(self, function: FunctionType, names: list[str]) -> Callable[..., Any]:
        starter = _AsAsked(self._recorder, self._tape, names)
        return Timed(lambda _: starter, "tool", None, None, {})(function)


class _AsAsked:
    """Begins a call under the name and arguments that the model gave, however the function takes them."""

    def __init__(self, recorder: Recorder, tape: Tape, names: list[str]) -> None:
        self._recorder, self._tape, self._names = recorder, tape, names
        self.start = recorder.start

    def start_decorated(
        self, kind: SpanKind, name: str, input: Any, function: Callable[..., Any], options: dict[str, Any]
    ) -> tuple[Span | None, Callable[..., Any]]:
        given = self._recorder.store.encoder.copy(input)
        # A dispatcher is told the name.
        names = [it for it in self._names if it in _leaves(given)] or self._names
        recorded = [call for call in self._tape.own_tools if call.name in names]
        recorded.sort(key=lambda call: call in self._tape.used)
        alike = (call for call in recorded if _fits(call.input, given))
        if call := next(alike, None):
            options = options | {"agent_id": call.agent}
            return self._recorder.start_decorated(kind, call.name, call.input, function, options)
        name = recorded[0].name if recorded else names[0]
        return self._recorder.start_decorated(kind, name, input, function, options)


def say_which(name: str) -> str:
    return (
        f"Name the function that runs it with functions={{{name!r}: 'your_function'}}, or let it run with "
        f"live_tools=[{name!r}]"
    )


def asked_by(call: Operation) -> list[ToolRequest]:
    """The tools that a model's reply asks the agent to run."""
    asked = stored_reply(call.end).message.calls if call.kind == "llm" and call.end else []
    return [it for it in asked if not it.hosted]


def _fits(recorded: Any, given: dict[str, Any]) -> bool:
    """Whether a function was given the recorded arguments, by their names or inside one of its own."""
    if isinstance(recorded, dict) and recorded.keys() <= given.keys():
        return all(_fits(value, {"": given[key]}) for key, value in recorded.items())
    leaves = _leaves(given)
    return all(leaf in leaves for leaf in _leaves(recorded))


def _leaves(value: Any) -> list[Any]:
    value = parsed(value)
    if isinstance(value, dict | list):
        return [
            leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in _leaves(item)
        ]
    return [] if value is None else [value]
