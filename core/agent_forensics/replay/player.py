"""Answers an agent's decorated calls from a recording, and decides which may run for real."""

import dataclasses
import inspect
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from types import TracebackType
from typing import Any, NoReturn, Self

from agent_forensics import forks
from agent_forensics.analysis.assessment import Session
from agent_forensics.model.events import Event, end_id, new_id
from agent_forensics.model.operations import Operation
from agent_forensics.recording.recorder import Recorder
from agent_forensics.recording.replaying import ReplayError, entered_replay, open_replays
from agent_forensics.recording.result_types import ASYNC_STREAM, STREAM, ResultType
from agent_forensics.recording.spans import Span
from agent_forensics.replay.rebuild import Rebuilder
from agent_forensics.replay.tape import Tape, calls_around


class Replay:
    """A `with` block. Whatever any recorder records inside it goes to `recorder`'s session."""

    def __init__(
        self,
        recorder: Recorder,
        session: Session,
        live_from: int | None = None,
        live_tools: Collection[str] = (),
    ) -> None:
        if session.id == recorder.store.encoder.name(recorder.session):
            raise ReplayError(
                f"a replay of {session.id!r} needs a Forensics with a new session to record into"
            )
        if live_from is not None and not 1 <= live_from <= len(session.events) + 1:
            raise ReplayError(f"live_from is a step of {session.id!r}: 1 to {len(session.events)}")
        if live_tools and live_from is None:
            raise ReplayError("live_tools needs live_from")
        self.recorder = recorder
        self._original = session.id
        self._live_from = live_from
        self._live_tools = {live_tools} if isinstance(live_tools, str) else set(live_tools)
        self._tape = Tape(session)
        if live_from and live_from <= len(session.events):
            self._check_reachable(session.operation_at(live_from))
        self._rebuilder = Rebuilder()
        self._lock = forks.Lock()
        self._model_is_live = False
        self._stopped: ReplayError | None = None

    def __enter__(self) -> Self:
        self._token = entered_replay.set(self)
        open_replays.append(self)
        return self

    def __exit__(
        self, _type: type[BaseException] | None, error: BaseException | None, _trace: TracebackType | None
    ) -> None:
        open_replays.remove(self)
        entered_replay.reset(self._token)
        # An agent may catch the error, or wrap it, as it would a tool's.
        if self._stopped and not isinstance(error, ReplayError) and isinstance(error, Exception | None):
            raise self._stopped

    def find(self, kind: str, name: str, input: Any) -> Operation | None:
        """The recorded call that answers a decorated one, or None if it is to run for real."""
        encoder = self.recorder.store.encoder
        name, input = encoder.name(name), encoder.copy(input)
        with self._lock:
            self._go_on()
            call, secrets = self._tape.match(kind, name, input)
            for secret in secrets:
                self.recorder.store.secrets.add(encoder.name(self.recorder.session), *secret)
            if kind == "llm" and self._live_from is not None:
                if self._model_is_live or not self._is_early(self._tape.upcoming("llm")):
                    self._model_is_live = True
                    return None
                # Before the live step, history stands, even under a new prompt.
                call = call if self._is_early(call) else self._tape.upcoming("llm")
            if call:
                self._tape.use(call)
            elif not self._may_run(kind, name):
                self._stop(name, self._tape.why_not(kind, name, input) + self._advice(kind, name))
            return call

    def permit(self, kind: str, name: str, *, has_run: bool = False) -> None:
        """Stops at a call that is not decorated, and so cannot be skipped, unless it may run for real."""
        with self._lock:
            self._go_on()
            if self._may_run(kind, name):
                self._model_is_live |= kind == "llm"
                return
        what = "it has run for real" if has_run else "its code cannot be skipped"
        self._stop(name, f"{what}, as it is not a function decorated with @{kind}")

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
            return self._rebuilt(call, self._rebuilder.result, value, recorded)

        async def coroutine(*_: Any, **__: Any) -> Any:
            return plain()

        def generator(*_: Any, **__: Any) -> Iterator[Any]:
            value = self._output(call, span, whole=False)
            chunks = value if isinstance(value, list) else [value] if value else []
            yield from self._rebuilt(call, self._rebuilder.items, chunks, recorded)
            self._raise_recorded(call, recorded)
            if call.status == "cancelled":
                self._stop(call.name, f"the stream at step {call.step} was not read any further")

        async def async_generator(*_: Any, **__: Any) -> AsyncIterator[Any]:
            for chunk in generator():
                yield chunk

        if inspect.isasyncgenfunction(function):
            return async_generator
        if inspect.isgeneratorfunction(function):
            return generator
        return coroutine if recorded.awaited or inspect.iscoroutinefunction(function) else plain

    def _check_reachable(self, first: Operation) -> None:
        around = [call for call in calls_around(first) if call.kind == "tool"]
        if first.kind == "llm" and around:
            raise ReplayError(
                f"step {first.step} cannot go live: it is inside {around[-1].name}, which is answered whole"
            )

    def _is_early(self, call: Operation | None) -> bool:
        return call is not None and (call.end_step or call.step) < (self._live_from or 0)

    def _is_live(self, kind: str) -> bool:
        kinds = ("llm", "tool") if kind == "tool" else ("llm",)
        reached = self._model_is_live or not any(self._is_early(self._tape.upcoming(k)) for k in kinds)
        return self._live_from is not None and reached

    def _may_run(self, kind: str, name: str) -> bool:
        """A tool that the recording has already run might do its work twice, so it has to be named."""
        return self._is_live(kind) and (
            kind == "llm" or name not in self._tape.tools or name in self._live_tools
        )

    def _advice(self, kind: str, name: str) -> str:
        if self._is_live(kind):
            return f". It ran in the recording, so running it again needs live_tools=[{name!r}]"
        return ". To try something new from there, pass live_from" if self._live_from is None else ""

    def _output(self, call: Operation, span: Span, *, whole: bool = True) -> Any:
        if call.end is None or (whole and call.status in ("cancelled", "paused", "blocked")):
            self._stop(call.name, f"the call at step {call.step} never gave a result ({call.status})")
        if call.end.omitted and not (call.end.omitted == "sampled" and call.end.error):
            self._stop(call.name, f"the result of step {call.step} was not kept ({call.end.omitted})")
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
            self._stop(call.name, f"at step {call.step}, {error}")

    def _copy_inside(self, call: Operation, span: Span) -> None:
        """Carries over what the skipped code recorded, so that the two sessions line up."""
        span_ids = {call.start.span_id: span.span_id}
        copies: list[tuple[int, Event]] = []
        for operation in self._tape.inside.get(call, ()):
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
        if self._stopped:
            raise self._stopped

    def _stop(self, name: str, why: str) -> NoReturn:
        self._stopped = ReplayError(
            f"the replay of {self._original!r} stopped at {name or 'a model call'}: {why}"
        )
        raise self._stopped
