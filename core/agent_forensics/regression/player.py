"""Answers a changed agent from the recording, as far as the recording can."""

import functools
import inspect
import threading
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from agent_forensics.analysis.session.describe import brief
from agent_forensics.analysis.session.pairing import name_at_start
from agent_forensics.model.operations import Operation
from agent_forensics.recording.context import entered_spans
from agent_forensics.recording.recorder import Recorder
from agent_forensics.recording.replaying import ReplayError, entered_replay
from agent_forensics.recording.result_types import ResultType
from agent_forensics.recording.spans import Span
from agent_forensics.regression.file import Step, operation_of
from agent_forensics.regression.likeness import Likeness, overlap, resemblance, words
from agent_forensics.replay.meaning import is_request, meaning
from agent_forensics.replay.plain_tools import say_which
from agent_forensics.replay.player import Replay
from agent_forensics.replay.tape import Tape, calls_around, difference

LIVE_VARIABLE = "FORENSICS_CASE_LIVE"

_LOOKAHEAD = 8  # recorded calls that a fix may have dropped in a row
_ALIKE = 0.4


@dataclass
class Additions:
    """What a test, or a live model, has added to the recording."""

    results: Mapping[str, Any]
    replies: Mapping[int, Any]
    extra_replies: list[Any]
    asked_since: Sequence[Operation]
    is_live: bool
    is_offline: bool


@dataclass
class Departures:
    """Where a run left the recording."""

    reworded: dict[int, str] = field(default_factory=dict)  # got the old reply; how each request differs
    stretched: list[str] = field(default_factory=list)  # tool calls that got another call's result
    new_replies: int = 0
    furthest: int = 0  # the last recorded step that it came to


class CaseReplay(Replay):
    """A call that was not recorded gets what the test gives for it, or else the nearest recorded answer."""

    is_case = True

    def __init__(
        self,
        recorder: Recorder,
        session_id: str,
        operations: Sequence[Operation],
        live_tools: Collection[str],
        functions: Mapping[str, Callable[..., Any] | str],
        likeness: Likeness,
        additions: Additions,
    ) -> None:
        super().__init__(recorder, session_id, operations, None, live_tools, functions)
        self.departures = Departures()
        self._like, self._added = likeness, additions
        self._since = Tape(() if additions.is_live else additions.asked_since)
        self._given: dict[Operation, Any] = {}
        self._unreported: Counter[str] = Counter()  # calls that a stand-in has recorded
        self._unskipped: Counter[str] = Counter()  # blocks, and calls that were reported afterwards

    def permit(self, kind: str, name: str, *, has_run: bool = False) -> None:
        """A block's model call is answered where its client sends it, and its tool by the tool's function."""
        self._go_on()
        if kind == "request" and self._added.is_offline:
            self.refuse(f"the request {name}")
            self._go_on()
        elif kind == "tool" and not has_run:
            self.plain_tools.require(name, self.stop)
        elif kind == "tool" and name in self.plain_tools.recorded and name not in self._live_tools:
            self.stop(name, f"it has run for real. {say_which(name)}")
        self._unskipped[key := name if kind == "tool" else kind] += 1
        steps = [it.step for it in self.tape.calls if (it.name if it.kind == "tool" else it.kind) == key]
        self.departures.furthest = max([self.departures.furthest, *steps[: self._unskipped[key]]])

    def has_recorded(self, kind: str, name: str) -> bool:
        if is_known := kind == "tool" and self._unreported[name] > 0:
            self._unreported[name] -= 1
        return is_known

    def refuse(self, what: str) -> None:
        """Stops at an attempt to reach outside, unless it is some library's upload in the background."""
        if not threading.current_thread().daemon or entered_replay.get() is self:
            with suppress(ReplayError):
                self.stop(
                    what,
                    "a case runs offline, and only model calls and tools are recorded. Patch the function "
                    "that does this, or answer it with functions={'NAME': 'that_function'} and "
                    "results={'NAME': ...}. To allow it, pass offline=False",
                )

    def stand_in(self, call: Operation, span: Span, function: Callable[..., Any]) -> Callable[..., Any]:
        if self.plain_tools.is_plain(function) and span not in entered_spans():
            self._unreported[call.name] += 1
        if call not in self._given:
            return super().stand_in(call, span, function)
        given = self._given[call]
        span.set(cached=True)

        def plain(*args: Any, **kwargs: Any) -> Any:
            if isinstance(given, BaseException):
                raise given
            return given(*args, **kwargs) if callable(given) else given

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            result = plain(*args, **kwargs)
            return await result if inspect.isawaitable(result) else result

        return coroutine if inspect.iscoroutinefunction(function) else plain

    def _plain_names(self) -> set[str]:
        """Any might be: a framework's tool, a block's and a transcript's are functions as well."""
        return {call.name for call in self.tape.own_tools if not calls_around(call)}

    def _choose(self, kind: str, name: str, input: Any) -> Operation | None:
        return self._tool(name, input) if kind == "tool" else self._model(kind, name, input)

    def _tool(self, name: str, input: Any) -> Operation | None:
        recorded = [call for call in self.tape.own_tools if call.name == name]
        unused = [call for call in recorded if call not in self.tape.used]
        call = self.tape.match("tool", name, input)[0] or next(
            (call for call in (*unused, *reversed(recorded)) if self._like.same(call.input, input)), None
        )
        nearest = call or max(
            unused or recorded, key=lambda it: overlap(words(it.input), words(input)), default=None
        )
        is_recorded = call in unused
        if nearest:
            self._come_to(nearest, whole=name not in self._live_tools)
        if name in self._live_tools:
            return None
        if name in self._added.results and not (call and is_recorded and self._is_better(call)):
            return self._from_test("tool", name, self._added.results[name])
        if not (nearest and self._has_result(nearest)):
            why = (
                f"step {nearest.step} has no result that can be used"
                if nearest
                else "it has no recorded result"
            )
            self.stop(
                name,
                f"{why}. Say what it gives with results={{{name!r}: ...}}, or let it run with "
                f"live_tools=[{name!r}]",
            )
        if not call:
            self.departures.stretched.append(
                f"{name} got the result of step {nearest.step}, where {difference(nearest.input, input)}. "
                f"To give it another, pass results={{{name!r}: ...}}"
            )
        return nearest

    def _is_better(self, call: Operation) -> bool:
        """The call that went wrong keeps its own result, unless the test knows what exception that was."""
        is_exception = isinstance(self._added.results[call.name], BaseException)
        return self._has_result(call) and not (is_exception and call.failed)

    def _has_result(self, call: Operation) -> bool:
        if call.end is None or call.end.omitted:
            return False
        recorded = ResultType.read(call.detail("output_type"))
        try:
            if not (call.end.error or "stream" in recorded.outer):
                self._rebuilder.result(call.output, recorded)
        except ValueError:
            return False
        return True

    def _model(self, kind: str, name: str, input: Any) -> Operation | None:
        request = input if kind == "request" else meaning(input)
        waiting = list(islice(self.tape.unused("llm"), _LOOKAHEAD))
        same = functools.partial(self._is_same, kind, name, input)
        if call := self.tape.match(kind, name, input)[0] or next(filter(same, waiting), None):
            self._come_to(call)
            return call
        nearest = max(waiting, key=lambda call: resemblance(call, request), default=None)
        if waiting and not waiting[0].input:
            nearest = waiting[0]  # a transcript has no requests, so its replies are given in turn
        elif nearest and resemblance(nearest, request) < _ALIKE:
            nearest = None
        if kind == "llm" and nearest and is_request(nearest) and nearest.input.keys() != input.keys():
            return None  # decorated since, so it runs, and its request is answered
        if nearest:
            self._come_to(nearest)
        if self._added.is_live:
            self.departures.new_replies += 1
            return None
        if call := self._new_reply(kind, name, nearest, same):
            self.departures.new_replies += 1
            return call
        if nearest is None:
            latest = request["messages"][-1]["content"] if request["messages"] else input
            self.stop(
                name,
                f"the recording has no model call like this one ({brief(latest, 80)}). "
                f"Run the test once with {LIVE_VARIABLE}=1 to ask the model and keep its reply, or write "
                "one in extra_replies=['...']",
            )
        if nearest.input:
            self.departures.reworded[nearest.step] = self._how_it_differs(nearest, kind, name, input)
        return nearest

    def _new_reply(
        self, kind: str, name: str, nearest: Operation | None, same: Callable[[Operation], bool]
    ) -> Operation | None:
        if call := next(filter(same, self._since.unused("llm")), None):
            self._since.use(call)
            return call
        if nearest and nearest.step in self._added.replies:
            return self._from_test(kind, name, self._added.replies[nearest.step])
        if not nearest and self._added.extra_replies:
            return self._from_test(kind, name, self._added.extra_replies.pop(0))
        return None

    def _is_same(self, kind: str, name: str, input: Any, call: Operation) -> bool:
        then, now = self._comparable(call, kind, input)
        return name_at_start("llm", call.start) in (name, "") and self._like.same(then, now)

    def _how_it_differs(self, call: Operation, kind: str, name: str, input: Any) -> str:
        if (model := name_at_start("llm", call.start)) not in (name, ""):
            return f"the model was {model}, not {name}"
        return difference(*self._comparable(call, kind, input))

    def _comparable(self, call: Operation, kind: str, input: Any) -> tuple[Any, Any]:
        """Of a call that a framework or a transcript recorded, only the conversation is what was sent."""
        if kind == "llm":
            return call.input, input
        then = meaning(call.input)
        return (then, input) if is_request(call) else (then["messages"], input["messages"])

    def _come_to(self, call: Operation, *, whole: bool = True) -> None:
        if whole:
            self.tape.use(call)
        else:  # it runs, so the calls inside it are still to come
            self.tape.used.add(call)
        self.departures.furthest = max(self.departures.furthest, call.step)

    def _from_test(self, kind: str, name: str, value: Any) -> Operation:
        step = Step(0, "tool" if kind == "tool" else "llm", name)
        if kind == "request":
            step.output = value if isinstance(value, dict) and "tool_calls" in value else {"response": value}
        self._given[call := operation_of(step)] = value
        return call
