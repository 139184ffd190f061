"""Answers an agent's calls from a recording, and decides which may run for real."""

import dataclasses
import inspect
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from types import TracebackType
from typing import Any, NoReturn, Self

from agent_forensics import forks
from agent_forensics.model.events import Event, end_id, new_id
from agent_forensics.model.operations import Operation
from agent_forensics.recording.recorded import REBUILT
from agent_forensics.recording.recorder import Recorder
from agent_forensics.recording.replaying import ReplayError, entered_replay, open_replays
from agent_forensics.recording.result_types import ASYNC_STREAM, STREAM, ResultType
from agent_forensics.recording.spans import Span
from agent_forensics.replay.meaning import is_request, meaning
from agent_forensics.replay.plain_tools import PlainTools
from agent_forensics.replay.rebuild import Rebuilder
from agent_forensics.replay.returns import as_returned
from agent_forensics.replay.tape import Tape, calls_around

NOT_A_MODEL_CALL = (
    "only model calls are recorded, and this request would be sent. Make it in a function that is "
    "decorated with @tool, and record the session again"
)


class Replay:
    """A `with` block. Whatever any recorder records inside it goes to `recorder`'s session."""

    is_case = False

    def __init__(
        self,
        recorder: Recorder,
        session_id: str,
        operations: Sequence[Operation],
        live_from: int | None,
        live_tools: Collection[str],
        functions: Mapping[str, Callable[..., Any] | str],
    ) -> None:
        if session_id == recorder.store.encoder.name(recorder.session):
            raise ReplayError(
                f"a replay of {session_id!r} needs a Forensics with a new session to record into"
            )
        self.recorder = recorder
        self._original = session_id
        self._live_from = live_from
        self._live_tools = {live_tools} if isinstance(live_tools, str) else set(live_tools)
        self.tape = Tape(operations)
        self.has_requests = any(map(is_request, self.tape.calls))
        self.plain_tools = PlainTools(recorder, self.tape, self._plain_names(), self._live_tools, functions)
        if live_from is not None:
            self._check_reachable(live_from, operations)
        elif self._live_tools - self.plain_tools.recorded and not self.is_case:
            raise ReplayError("live_tools needs live_from, unless it names tools that were not decorated")
        self._rebuilder = Rebuilder()
        self._lock = forks.Lock()
        self._model_is_live = False
        self.stopped: ReplayError | None = None

    def __enter__(self) -> Self:
        self.plain_tools.begin(self.stop)
        self._token = entered_replay.set(self)
        open_replays.append(self)
        return self

    def __exit__(
        self, _type: type[BaseException] | None, error: BaseException | None, _trace: TracebackType | None
    ) -> None:
        open_replays.remove(self)
        entered_replay.reset(self._token)
        self.plain_tools.end()
        # An agent may catch the error, or wrap it, as it would a tool's.
        if self.stopped and not isinstance(error, ReplayError) and isinstance(error, Exception | None):
            raise self.stopped

    def find(self, kind: str, name: str, input: Any) -> Operation | None:
        """The recorded call that answers a decorated one, or None if it is to run for real."""
        encoder = self.recorder.store.encoder
        name, input = encoder.name(name), encoder.copy(input)
        with self._lock:
            self._go_on()
            call = self._choose(kind, name, meaning(input) if kind == "request" else input)
        if kind != "tool":
            self.plain_tools.before_reply(call, self.stop)
        return call

    def find_request(self, model: str, request: dict[str, Any]) -> Operation | None:
        """The same for a request that a client is about to send."""
        if call := self.find("request", model, request):
            is_partial = call.status == "cancelled" and request.get("stream")
            self._check_result(call, whole=not is_partial)
        return call

    def permit(self, kind: str, name: str, *, has_run: bool = False) -> None:
        """Stops at a call that is not decorated, and so cannot be skipped, unless it may run for real."""
        with self._lock:
            self._go_on()
            if self._may_run(kind, name):
                self._model_is_live |= kind == "llm"
                return
        if kind != "request":
            what = "it has run for real" if has_run else "its code cannot be skipped"
            self.stop(name, f"{what}, as it is not a function decorated with @{kind}")
        if self.has_requests:
            self.stop(name, NOT_A_MODEL_CALL)

    def has_recorded(self, kind: str, name: str) -> bool:
        """Whether a call that the agent reports afterwards is on record already, through its stand-in."""
        return False

    def mark_answered(self, call: Operation, span: Span) -> None:
        """Notes that a client's call cost nothing. A stream's hosted tools are not in its replayed body."""
        span.set(cached=True, cost_usd=0.0)
        if "hosted_calls" in call.output:
            self._copy_inside(call, span)

    def stop(self, name: str, why: str) -> NoReturn:
        """Raises ReplayError, now and at every later call."""
        self.stopped = self.stopped or ReplayError(
            f"the replay of {self._original!r} stopped at {name or 'a model call'}: {why}"
        )
        raise self.stopped

    def stand_in(self, call: Operation, span: Span, function: Callable[..., Any]) -> Callable[..., Any]:
        """A function of the same sort as the real one, which gives what was recorded."""
        recorded = ResultType.read(call.detail("output_type"))
        span.set(cached=True, cost_usd=0.0 if call.kind == "llm" else None)
        span.set(**{name: call.detail(name) for name in ("input_tokens", "output_tokens", "finish_reason")})

        def plain(*_: Any, **__: Any) -> Any:
            if recorded.outer in (STREAM, ASYNC_STREAM):
                return generator() if recorded.outer == STREAM else async_generator()
            value = self._output(call, span)
            self._raise_recorded(call, recorded)
            if call.start.reasoning == REBUILT or self.plain_tools.is_plain(function):
                span.set(status=call.detail("status"))
                if not call.detail("output_type"):
                    return as_returned(function, call, value)
            return self._rebuilt(call, self._rebuilder.result, value, recorded)

        async def coroutine(*_: Any, **__: Any) -> Any:
            return plain()

        def generator(*_: Any, **__: Any) -> Iterator[Any]:
            value = self._output(call, span, whole=False)
            chunks = value if isinstance(value, list) else [value] if value else []
            yield from self._rebuilt(call, self._rebuilder.items, chunks, recorded)
            self._raise_recorded(call, recorded)
            if call.status == "cancelled":
                self.stop(call.name, f"the stream at step {call.step} was not read any further")

        async def async_generator(*_: Any, **__: Any) -> AsyncIterator[Any]:
            for chunk in generator():
                yield chunk

        if inspect.isasyncgenfunction(function):
            return async_generator
        if inspect.isgeneratorfunction(function):
            return generator
        return coroutine if recorded.awaited or inspect.iscoroutinefunction(function) else plain

    def _plain_names(self) -> set[str]:
        """The recorded tools that may be plain functions."""
        return {call.name for call in self.tape.own_tools if call.start.reasoning == REBUILT}

    def _choose(self, kind: str, name: str, input: Any) -> Operation | None:
        call, secrets = self.tape.match(kind, name, input)
        for secret in secrets:
            self.recorder.store.secrets.add(self.recorder.store.encoder.name(self.recorder.session), *secret)
        if kind != "tool" and self._live_from is not None:
            if self._model_is_live or not self._is_early(self.tape.upcoming("llm")):
                self._model_is_live = True
                return None
            # Before the live step, history stands, even under a new prompt.
            call = call if self._is_early(call) else self.tape.upcoming("llm")
        if call:
            self.tape.use(call)
        elif not self._may_run(kind, name):
            self.stop(name, self.tape.why_not(kind, name, input) + self._advice(kind, name))
        return call

    def _check_reachable(self, step: int, operations: Sequence[Operation]) -> None:
        steps = {
            at: operation for operation in operations for at in (operation.step, operation.end_step) if at
        }
        if not 1 <= step <= len(steps) + 1:
            raise ReplayError(f"live_from is a step of {self._original!r}: 1 to {len(steps)}")
        first = steps.get(step)
        if (
            first
            and first.kind == "llm"
            and (around := [it for it in calls_around(first) if it.kind == "tool"])
        ):
            raise ReplayError(
                f"step {first.step} cannot go live: it is inside {around[-1].name}, which is answered whole"
            )

    def _is_early(self, call: Operation | None) -> bool:
        return call is not None and (call.end_step or call.step) < (self._live_from or 0)

    def _is_live(self, kind: str) -> bool:
        kinds = ("llm", "tool") if kind == "tool" else ("llm",)
        reached = self._model_is_live or not any(self._is_early(self.tape.upcoming(k)) for k in kinds)
        return self._live_from is not None and reached

    def _may_run(self, kind: str, name: str) -> bool:
        """A tool that the recording has already run might do its work twice, so it has to be named."""
        return self._is_live(kind) and (
            kind != "tool" or name not in self.tape.tools or name in self._live_tools
        )

    def _advice(self, kind: str, name: str) -> str:
        if self._is_live(kind):
            return f". It ran in the recording, so running it again needs live_tools=[{name!r}]"
        return ". To try something new from there, pass live_from" if self._live_from is None else ""

    def _check_result(self, call: Operation, *, whole: bool) -> None:
        if call.end is None or (whole and call.status in ("cancelled", "paused", "blocked")):
            self.stop(call.name, f"the call at step {call.step} never gave a result ({call.status})")
        if call.end.omitted and not (call.end.omitted == "sampled" and call.end.error):
            self.stop(call.name, f"the result of step {call.step} was not kept ({call.end.omitted})")

    def _output(self, call: Operation, span: Span, *, whole: bool = True) -> Any:
        self._check_result(call, whole=whole)
        self._copy_inside(call, span)
        output = call.output.get("response") if call.kind == "llm" else call.output
        return self.recorder.store.encoder.copy(output)  # the agent may change what it is given

    def _raise_recorded(self, call: Operation, recorded: ResultType) -> None:
        if call.end and call.end.error:
            raise self._rebuilder.error(call.end.error, recorded)

    def _rebuilt(self, call: Operation, rebuild: Callable[..., Any], value: Any, recorded: ResultType) -> Any:
        try:
            return rebuild(value, recorded)
        except ValueError as error:
            self.stop(call.name, f"at step {call.step}, {error}")

    def _copy_inside(self, call: Operation, span: Span) -> None:
        """Carries over what the skipped code recorded, so that the two sessions line up."""
        span_ids = {call.start.span_id: span.span_id}
        copies: list[tuple[int, Event]] = []
        for operation in self.tape.inside.get(call, ()):
            id = span_ids[operation.start.span_id] = new_id()
            copies.append((operation.step, dataclasses.replace(operation.start, event_id=id, span_id=id)))
            if operation.end and operation.end_step and operation.end_step != operation.step:
                cost = 0.0 if operation.kind == "llm" else None
                end = dataclasses.replace(
                    operation.end, event_id=end_id(id), span_id=id, cached=True, cost_usd=cost
                )
                copies.append((operation.end_step, end))
        for _, event in sorted(copies, key=lambda copy: copy[0]):
            event.session_id, event.trace_id = span.session_id, span.start.trace_id
            event.timestamp, event.duration_ms = self.recorder.clock.now(), None
            event.parent_span_id = span_ids.get(event.parent_span_id)
            self.recorder.store.write(event)

    def _go_on(self) -> None:
        if self.stopped:
            raise self.stopped
