"""A call in progress: its start is stored before the work runs, and its end once."""

import contextvars
import functools
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import TracebackType
from typing import Any, Literal, ParamSpec, Protocol, Self, TypeVar, Unpack

from agent_forensics.capture.details import Details, apply
from agent_forensics.capture.sampling import Sampler
from agent_forensics.capture.values import snapshot
from agent_forensics.messages import Reply
from agent_forensics.model.events import Event, Status, end_id
from agent_forensics.recording.clock import Clock
from agent_forensics.recording.responses import read_response
from agent_forensics.recording.result_types import STREAM, ResultType, class_name, item_types
from agent_forensics.store.event_store import EventStore

SpanKind = Literal["llm", "tool", "agent", "span"]
P = ParamSpec("P")
T = TypeVar("T")

# For each kind: the start's type, the end's type and the end's action.
SHAPES: dict[SpanKind, tuple[str, str, str]] = {
    "llm": ("llm_call_start", "llm_call_end", "llm_response"),
    "tool": ("tool_call_start", "tool_call_end", "tool_result"),
    "agent": ("agent_start", "agent_end", "agent_result"),
    "span": ("span_start", "span_end", "span_result"),
}
_UNSET: Any = object()

current_span: contextvars.ContextVar["Span | None"] = contextvars.ContextVar(
    "agent_forensics.span", default=None
)


class SpanOwner(Protocol):
    """What a span needs of its recorder."""

    session: str
    agent: str
    clock: Clock
    entered: dict["Span", None]
    sampler: Sampler | None
    store: EventStore

    @property
    def destination(self) -> "SpanOwner": ...


class Span:
    """Set `output` inside a `with` block, or call `end` on one that `Forensics.start` returned."""

    def __init__(
        self, recorder: SpanOwner, kind: SpanKind, start: Event, earlier: Sequence[Event] = ()
    ) -> None:
        """`earlier` events are stored in the start's commit."""
        self.output: Any = None
        self.reply: Reply | None = None  # how a model's output reads, if that has been worked out
        self.later: Sequence[Event] = ()  # stored in the end's commit
        self.result_type: ResultType | None = None
        self.awaited = False  # a decorated plain function gave a coroutine
        self.by_framework = False
        self.kind = kind
        self.start = start
        self.span_id = start.span_id = start.span_id or start.event_id
        self.session_id = start.session_id
        # Set when this is another agent's work, and so is whatever is nested in it.
        self.delegate = start.agent_id if start.agent_id != recorder.agent else None
        self.outer: Span | None = None
        self.left_behind = False  # ended from another task, so its own task's context still names it
        self.recorder = recorder
        self._store = recorder.destination.store
        self._chunk_types: set[type] | None = None
        self._details: dict[str, Any] = {}
        self._token: contextvars.Token[Span | None] | None = None
        self._unended = [True]  # popped by the one caller that gets to end it
        self._unclaimed = [True]
        self._offered: Any = None
        self._whole_input: Any = None  # what sampling left out, in case the call fails
        self._keeps_output = True
        if kind == "llm" and recorder.sampler:
            self._whole_input, self._keeps_output = recorder.sampler.thin_start(start)
        start.status = "running"
        self._store.write(*earlier, start)
        self._began = recorder.clock.counter()

    @property
    def name(self) -> str:
        """The tool, agent or unit of work."""
        return self.start.action.removeprefix(f"{self.kind}:")

    @property
    def has_error(self) -> bool:
        """Whether `set` has given it one."""
        return self._details.get("error") is not None

    @property
    def running(self) -> bool:
        """Whether it has yet to end."""
        return bool(self._unended)

    @property
    def was_entered(self) -> bool:
        """Whether code has run inside it. A callback's span may be only begun and ended."""
        return self._token is not None

    def claim(self) -> bool:
        """True for the one request that this model call stands for, which then needs no span of its own."""
        with suppress(IndexError):
            return self._unclaimed.pop()
        return False

    def release(self) -> None:
        """Undoes `claim`."""
        self._unclaimed.append(True)

    def offer(self, output: Any, details: dict[str, Any]) -> None:
        """Gives the end an output and details, for where it has none of its own."""
        self._offered = output
        self._details = {name: value for name, value in details.items() if value is not None} | self._details

    def elapsed_ms(self) -> float:
        """How long it has been running."""
        return round((self.recorder.clock.counter() - self._began) * 1000, 3)

    def set(self, **details: Unpack[Details]) -> None:
        """Adds tokens, cost, status or other details to the end of the call."""
        self._details.update(details)

    def add_chunk(self, chunk: Any) -> None:
        """Adds a streamed piece to the output. Pieces of text are joined at the end."""
        if self._chunk_types is None:
            self.output, self._chunk_types = [], set()
            if self.kind == "llm":
                self._details.setdefault("first_token_ms", self.elapsed_ms())
        self._chunk_types.add(type(chunk))
        # Copied now, since a stream may reuse its object. Text waits: a secret can span two pieces.
        self.output.append(chunk if type(chunk) in (str, bytes) else snapshot(chunk))

    def end(self, output: Any = _UNSET, *, reasoning: str = "", **details: Unpack[Details]) -> str:
        """Stores the end and returns its event id. Only the first call does anything."""
        clock, elapsed = self.recorder.clock, self.elapsed_ms()
        try:
            self._unended.pop()
        except IndexError:
            return ""
        if output is _UNSET:
            output = self.output
            if self._chunk_types == {str}:
                output = "".join(output)
            elif self._chunk_types == {bytes}:
                output = b"".join(output)
        output = self._offered if output is None else output
        given = {name: value for name, value in (self._details | details).items() if value is not None}
        end = end_of(
            self.kind, self.start, clock.now(), output, {"duration_ms": elapsed, **given}, self.reply
        )
        end.output_type = self._output_type(end.error)
        end.reasoning = reasoning if type(reasoning) is not str or reasoning else end.reasoning
        if self.kind == "llm" and self.recorder.sampler:
            self.recorder.sampler.thin_end(end, self._whole_input, self._keeps_output)
        for event in self.later:
            event.timestamp = end.timestamp
        self._store.write(end, *self.later)
        return end.event_id

    def fail(self, error: BaseException) -> None:
        """Ends the call with an exception, which may mean that it was cancelled."""
        status = status_of(error)
        self.end(status=status, error=None if status in ("cancelled", "success") else error)

    def stop(self, error: BaseException | None) -> None:
        """Ends the call, with the exception if there was one."""
        if error is None:
            self.end()
        else:
            self.fail(error)

    def bind(self, function: Callable[P, T]) -> Callable[P, T]:
        """Wraps a function so that what it records is nested here, on whichever thread it runs."""
        context = contextvars.copy_context()
        context.run(current_span.set, self)

        @functools.wraps(function)
        def bound(*args: P.args, **kwargs: P.kwargs) -> T:
            return context.copy().run(function, *args, **kwargs)

        return bound

    def enter(self) -> None:
        """Makes this the parent of whatever the running code records next."""
        if (outer := current_span.get()) is not self:  # as it is inside a function from `bind`
            self.outer = outer
        self._token = current_span.set(self)
        if not in_pool():
            self.recorder.entered[self] = None

    def leave(self) -> None:
        """Undoes `enter`."""
        self.recorder.entered.pop(self, None)
        if self._token and current_span.get() is self:
            with suppress(ValueError):  # raised in another task, whose context is a copy of ours
                current_span.reset(self._token)
                return
        self.left_behind = True

    def _output_type(self, error: Any) -> str | None:
        kind = self.result_type
        if self._chunk_types:
            kind = ResultType(kind.outer if kind else STREAM, item_types(self._chunk_types))
        raised = isinstance(error, BaseException) and type(error).__module__ != "builtins"
        if raised or self.awaited:
            kind = (kind or ResultType())._replace(
                awaited=self.awaited, raised=class_name(type(error)) if raised else ""
            )
        return kind.spell() if kind else None

    def __enter__(self) -> Self:
        self.enter()
        return self

    def __exit__(
        self, _type: type[BaseException] | None, error: BaseException | None, _trace: TracebackType | None
    ) -> None:
        self.leave()
        self.stop(error)


def in_pool() -> bool:
    """Whether this thread is a worker of one of the standard library's pools."""
    target = getattr(threading.current_thread(), "_target", None)
    return getattr(target, "__module__", "") in ("concurrent.futures.thread", "multiprocessing.pool")


def end_of(
    kind: SpanKind,
    start: Event,
    timestamp: str,
    output: Any,
    details: dict[str, Any],
    reply: Reply | None = None,
) -> Event:
    """The event that ends the call that `start` began."""
    _, event_type, action = SHAPES[kind]
    end = Event(
        timestamp, event_type, start.agent_id, action, None, output, "", start.session_id,
        end_id(start.event_id), start.trace_id, start.span_id or start.event_id,
    )  # fmt: skip
    if details:
        apply(end, details)
    if kind == "llm":
        read_response(end, output, reply)
    return end


def status_of(error: BaseException) -> Status:
    """What an exception means for the call that it ended."""
    if isinstance(error, SystemExit):
        return "error" if error.code else "success"
    names = [kind.__name__ for kind in type(error).__mro__]
    if not isinstance(error, Exception | BaseExceptionGroup) or "CancelledError" in names:
        return "cancelled"
    return "timeout" if any("Timeout" in name for name in names) else "error"
